//! The macro-parallel IR to the loop IR.
//!
//! It assumes a verified program whose captures are set. It guarantees that results do not depend on the number of
//! threads or on the grain, and that a loop is marked independent only if its trips may run side by side.
//!
//! A register becomes a few machine words, a processor space a nest of loops, and a port the state that those loops
//! carry. Every function takes the worker first.
//!
//! | Files | Lower |
//! |---|---|
//! | `steps`, `arithmetic`, `collectives`, `failures` | blocks, and the steps that are no loops |
//! | `procedures`, `frames`, `slots`, `tables` | calls and memory |
//! | `axes`, `spaces`, `iteration`, `interior` | loops |
//! | `collectors`, `merges`, `scans`, `contractions` | what combines many values |
//! | `wavefronts`, `bands`, `skew`, `systolic` | space-time mappings |
//! | `work`, `tasks` | any of those loops onto threads |

/// Names a function of the runtime's ABI.
macro_rules! runtime {
    ($name:ident) => {
        crystal_loops::External {
            name: stringify!($name),
            address: crystal_runtime::abi::$name as *const () as usize,
            pure: false,
        }
    };
    (pure $name:ident) => {
        crystal_loops::External { pure: true, ..runtime!($name) }
    };
}

mod arithmetic;
mod axes;
mod bands;
mod collectives;
mod collectors;
mod contractions;
mod failures;
mod frames;
mod interior;
mod iteration;
mod merges;
mod procedures;
mod scans;
mod skew;
mod slots;
mod spaces;
mod steps;
mod systolic;
mod tables;
mod tasks;
mod wavefronts;
mod work;

use crystal_core::Scalar;
use crystal_loops::{Address, External, FunctionId, Module, Op, Ty, Value};
use crystal_machine::{Atom, Kind, Port, ProcId, Program, Reg};
use crystal_runtime::abi::worker;
use crystal_source::Span;
use crystal_value::Type;
use rustc_hash::FxHashMap;

use crate::Options;
use crate::builder::{Builder, at, field};
use crate::facts::Facts;
use crate::shorten::Biases;
use crate::sites::Sites;
use crate::statics::{Static, Statics};
use crate::words::{Row, cells};

pub struct Lowered {
    pub module: Module,
    /// The entry `(worker, static area)`.
    pub main: FunctionId,
    pub statics: Statics,
    pub sites: Sites,
}

pub fn lower(program: &Program, biases: &Biases, options: &Options) -> Lowered {
    let (code, facts) = (Builder::default(), Facts::new(program));
    let mut lowerer = Lowerer {
        program,
        biases,
        options,
        facts: &facts,
        archives: if options.traced { Default::default() } else { systolic::find_archives(program, &facts) },
        code: &code,
        statics: Statics::default(),
        sites: Sites::default(),
        functions: FxHashMap::default(),
        pending: Vec::new(),
        costs: FxHashMap::default(),
        scope: Scope::default(),
    };
    let main = lowerer.procedures();
    let Lowerer { statics, sites, .. } = lowerer;
    Lowered { module: code.finish(), main, statics, sites }
}

struct Lowerer<'a> {
    program: &'a Program,
    biases: &'a Biases,
    options: &'a Options,
    facts: &'a Facts<'a>,
    archives: systolic::Archives<'a>,
    code: &'a Builder,
    statics: Statics,
    sites: Sites,
    functions: FxHashMap<(ProcId, procedures::Convention), FunctionId>,
    /// The functions that are declared but not written yet.
    pending: Vec<(ProcId, procedures::Convention)>,
    /// The estimated work of each procedure.
    costs: FxHashMap<ProcId, f64>,
    scope: Scope<'a>,
}

/// The state of the function that is being written.
#[derive(Default)]
struct Scope<'a> {
    name: String,
    worker: Option<Value>,
    values: FxHashMap<Reg, Vec<Value>>,
    sinks: FxHashMap<Port, collectors::Sink<'a>>,
    /// The slots of the innermost block that have to be closed.
    slots: Vec<Value>,
    diagonals: Option<systolic::Diagonals>,
    batch: Option<systolic::Computed>,
    /// For the first index of each innermost loop, the position of its processor.
    positions: FxHashMap<Reg, Value>,
    /// The words of the registers that the survey of the present interior has found.
    settled: FxHashMap<Reg, Vec<Value>>,
    span: Span,
    /// Whether the innermost frame has anything on the hyper-stack so far.
    allocated: bool,
    /// Whether the trips of the innermost loop share any memory so far.
    ordered: bool,
    in_loop: bool,
    in_space: bool,
    in_task: bool,
    /// Whether this is the interior of a loop, whose lanes go across any loops inside it.
    in_lanes: bool,
}

/// Registers.
impl Lowerer<'_> {
    /// The leaves of an atom as it lies in a row. The words of a table or slot count as ints.
    fn leaves(&self, atom: Atom) -> Vec<Type> {
        match self.program.kind(atom) {
            Kind::Value(ty) => vec![ty],
            Kind::Table(table) => {
                vec![Type::Int; tables::word_count(&self.program[table], self.archives.contains_key(&table))]
            }
            Kind::Lazy(_) | Kind::System(_) => vec![Type::Int],
        }
    }

    fn row<T: Into<Atom> + Copy>(&self, atoms: &[T]) -> Row {
        Row::of(atoms.iter().flat_map(|&atom| self.leaves(atom.into())))
    }

    fn holds_table(&self, atoms: &[Atom]) -> bool {
        atoms.iter().any(|&atom| matches!(self.program.kind(atom), Kind::Table(_)))
    }

    fn scalar(&self, scalar: Scalar) -> Value {
        match scalar {
            Scalar::Bool(value) => self.code.value(value),
            Scalar::Int(value) => self.code.value(value),
            Scalar::Float(bits) => self.code.value(f64::from_bits(bits)),
            Scalar::Char(value) => self.code.value(value as i64),
        }
    }

    fn words(&mut self, atom: impl Into<Atom>) -> Vec<Value> {
        match atom.into() {
            Atom::Scalar(scalar) => vec![self.scalar(scalar)],
            Atom::Reg(reg) => self.scope.values.get(&reg).cloned().unwrap_or_else(|| self.load_global(reg)),
        }
    }

    fn word(&mut self, atom: impl Into<Atom>) -> Value {
        self.words(atom)[0]
    }

    fn all_words<T: Into<Atom> + Copy>(&mut self, atoms: &[T]) -> Vec<Value> {
        atoms.iter().flat_map(|&atom| self.words(atom)).collect()
    }

    /// Gives each register its share of the words.
    fn bind(&mut self, regs: &[Reg], mut words: &[Value]) {
        for &reg in regs {
            let count = self.leaves(reg.into()).iter().map(|leaf| cells(leaf).len()).sum();
            let own = words.split_off(..count).expect("there are words for every register");
            self.scope.values.insert(reg, own.to_vec());
        }
        debug_assert!(words.is_empty(), "words are left over after {regs:?}");
    }

    fn load_global(&mut self, reg: Reg) -> Vec<Value> {
        assert!(self.facts.shared.contains(&reg), "{reg:?} is not visible in {}", self.scope.name);
        let row = self.row(&[reg]);
        row.load(self.code, self.static_address(Static::Global(reg), row.size))
    }

    /// Lets other procedures see those of these registers that they read.
    fn share(&mut self, regs: &[Reg]) {
        for &reg in regs.iter().filter(|reg| self.facts.shared.contains(reg)) {
            let row = self.row(&[reg]);
            row.store(self.code, self.static_address(Static::Global(reg), row.size), &self.words(reg));
        }
    }
}

/// The runtime.
impl Lowerer<'_> {
    fn worker(&self) -> Value {
        self.scope.worker.expect("code is written inside a function")
    }

    fn worker_field(&self, offset: i32) -> Address {
        field(self.worker(), offset)
    }

    fn static_address(&mut self, thing: Static, size: usize) -> Address {
        at(self.code.load_int(self.worker_field(worker::GLOBALS)), self.statics.offset(thing, size))
    }

    /// The address of something that lies outside the code.
    fn referent(&mut self, thing: Static) -> Value {
        self.code.load_int(self.static_address(thing, 8))
    }

    fn shape(&mut self, row: &Row) -> Value {
        self.referent(Static::Shape(row.ty.clone()))
    }

    /// Memory in the native frame. All the trips of a loop have the same.
    fn scratch(&mut self, bytes: usize) -> Value {
        self.scope.ordered = true;
        self.code.local(bytes)
    }

    /// The address of a copy of a row.
    fn spill(&mut self, row: &Row, words: &[Value]) -> Value {
        let address = self.scratch(row.size);
        row.store(self.code, at(address, 0), words);
        address
    }

    fn external(&self, function: External, args: &[Value], result: Ty) -> Value {
        self.code.one(Op::CallExternal(function, args.to_vec()), result)
    }

    /// Calls a function of the worker and these arguments that cannot fail.
    fn tell(&self, function: External, args: &[Value]) {
        self.code.emit(Op::CallExternal(function, [&[self.worker()], args].concat()), &[]);
    }

    /// Calls a function of the worker and these arguments, and fails if it does.
    fn ask(&self, function: External, args: &[Value]) {
        let failed = self.external(function, &[&[self.worker()], args].concat(), Ty::Bool);
        self.code.check(self.code.not(failed), Default::default());
    }
}

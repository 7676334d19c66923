//! Builds IR, simplifying as it goes: it folds constants, reuses a value that a dominating step has computed, drops
//! the checks that intervals prove, and turns small conditionals into selections.

use crystal_core::{Cause, Comparison, Prim, Scalar};
use crystal_source::Span;
use crystal_value::Type;
use rustc_hash::FxHashMap;

use crate::*;

/// Both arms of a conditional are computed if together they have no more steps than this.
const SPECULATED_STEPS: usize = 8;

pub struct Builder {
    pub program: Program,
    /// Given to each new step.
    pub span: Span,
    /// Whether one step may stand for the same step in both arms of a conditional, and so have the span of either.
    pub merges_arms: bool,
    open: Vec<OpenBlock>,
}

#[derive(Default)]
struct OpenBlock {
    steps: Vec<Step>,
    known: FxHashMap<(Operation, Vec<Atom>), Vec<Reg>>,
    starts_proc: bool,
}

/// The inner blocks, set aside while steps are added to an outer one.
pub struct Suspended(Vec<OpenBlock>);

/// What a step does to its operands, if doing it twice gives the same.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Operation {
    Compute(Prim),
    Select,
    Check,
    Call(ProcId),
    Size,
    Fetch,
    Literal(LiteralId),
    Force,
    Read(usize),
}

fn identify(op: &Op) -> Option<(Operation, Vec<Atom>)> {
    let operation = match *op {
        Op::Compute { prim, .. } => Operation::Compute(prim),
        Op::Select(..) => Operation::Select,
        Op::Check { condition, .. } => return Some((Operation::Check, vec![condition])),
        Op::Call { proc, .. } => Operation::Call(proc),
        Op::Size(_) => Operation::Size,
        Op::Fetch { .. } => Operation::Fetch,
        Op::Literal(literal) => Operation::Literal(literal),
        Op::Force(_) => Operation::Force,
        Op::Read { equation, .. } => Operation::Read(equation),
        _ => return None,
    };
    let (atoms, regs) = op.operands();
    Some((operation, atoms.into_iter().copied().chain(regs.into_iter().map(|&reg| reg.into())).collect()))
}

impl Failure {
    pub fn showing_ints(cause: Cause, ints: &[Atom]) -> Failure {
        Failure::Undefined(cause, ints.iter().map(|&int| Shown { ty: Type::Int, leaves: vec![int] }).collect())
    }
}

impl Builder {
    pub fn new(program: Program) -> Builder {
        Builder { program, span: Span::default(), merges_arms: false, open: Vec::new() }
    }

    pub fn begin(&mut self) {
        self.open.push(OpenBlock::default());
    }

    /// Begins a block that computes its own values rather than capture those of the blocks around it.
    pub fn begin_proc(&mut self) {
        self.open.push(OpenBlock { starts_proc: true, ..OpenBlock::default() });
    }

    pub fn end(&mut self, results: Vec<Atom>) -> Block {
        Block { steps: self.open.pop().expect("a block is open").steps, results }
    }

    pub fn block(&mut self, build: impl FnOnce(&mut Self) -> Vec<Atom>) -> Block {
        self.begin();
        let results = build(self);
        self.end(results)
    }

    /// How many blocks are open.
    pub fn depth(&self) -> usize {
        self.open.len()
    }

    /// Leaves only the outermost `depth` blocks open. New steps then come before everything under construction.
    pub fn suspend(&mut self, depth: usize) -> Suspended {
        Suspended(self.open.split_off(depth))
    }

    pub fn resume(&mut self, inner: Suspended) {
        self.open.extend(inner.0);
    }

    pub fn value_regs(&mut self, types: impl IntoIterator<Item = Type>) -> Vec<Reg> {
        types.into_iter().map(|ty| self.program.new_reg(Kind::Value(ty), None)).collect()
    }

    /// Adds a step whose result registers exist already.
    pub fn push(&mut self, results: Vec<Reg>, op: Op) {
        let step = Step { results, op, span: self.span };
        self.innermost().steps.push(step);
    }

    /// Adds a step with results of these kinds, unless an earlier one has computed them.
    pub fn emit(&mut self, op: Op, kinds: impl IntoIterator<Item = Kind>) -> Vec<Reg> {
        let identity = identify(&op);
        if let Some(identity) = &identity {
            for block in self.open.iter().rev() {
                if let Some(results) = block.known.get(identity) {
                    return results.clone();
                }
                if block.starts_proc {
                    break;
                }
            }
        }
        let results: Vec<_> = kinds.into_iter().map(|kind| self.program.new_reg(kind, None)).collect();
        // A call with no results is made for its effect on a table.
        let for_effect = results.is_empty() && matches!(op, Op::Call { .. });
        if let Some(identity) = identity.filter(|_| !for_effect) {
            self.innermost().known.insert(identity, results.clone());
        }
        self.push(results.clone(), op);
        results
    }

    /// Adds a step that gives the leaves of a value of this type.
    pub fn value(&mut self, op: Op, ty: &Type) -> Vec<Atom> {
        self.emit(op, ty.leaves().into_iter().map(Kind::Value)).into_iter().map(Atom::Reg).collect()
    }

    /// Adds a step that gives one scalar, tuple or set.
    pub fn leaf(&mut self, op: Op, ty: Type) -> Reg {
        self.emit(op, [Kind::Value(ty)])[0]
    }

    pub fn range(&self, atom: Atom) -> Interval {
        match atom {
            Atom::Reg(reg) => self.program[reg].range,
            Atom::Scalar(Scalar::Int(value)) => Interval::point(value),
            Atom::Scalar(_) => Interval::ANY,
        }
    }

    /// A local computation, checked unless it provably has a value.
    pub fn compute(&mut self, prim: Prim, args: &[Atom]) -> Atom {
        self.computation(prim, args, true)
    }

    /// A local computation that the caller knows to have a value, wherever it is moved.
    pub fn compute_total(&mut self, prim: Prim, args: &[Atom]) -> Atom {
        self.computation(prim, args, false)
    }

    fn computation(&mut self, prim: Prim, args: &[Atom], may_fail: bool) -> Atom {
        if let Some(simpler) = self.simplify(prim, args) {
            return simpler;
        }
        let operand = self.program.ty(args[0]);
        let ranges: Vec<_> = args.iter().map(|&arg| self.range(arg)).collect();
        let (range, total) = match (prim, &operand) {
            (Prim::ToInt, Type::Bool) => (Interval { low: 0, high: 1 }, true),
            (Prim::ToInt, _) => (Interval { low: 0, high: u32::from(char::MAX).into() }, true),
            (_, Type::Int) => Interval::of(prim, &ranges),
            _ => (Interval::ANY, false),
        };
        let checked = may_fail && prim.can_fail(&operand) && !total;
        let result = self.leaf(Op::Compute { prim, args: args.to_vec(), checked }, prim.result_type(&operand));
        self.program[result].range = range;
        result.into()
    }

    fn simplify(&mut self, prim: Prim, args: &[Atom]) -> Option<Atom> {
        let constants = args.iter().map(|&arg| if let Atom::Scalar(scalar) = arg { Some(scalar) } else { None });
        if let Some(value) = constants.collect::<Option<Vec<_>>>().and_then(|operands| fold(prim, &operands)) {
            return Some(Atom::Scalar(value));
        }
        let &[a, b] = args else { return None };
        let (range_a, range_b) = (self.range(a), self.range(b));
        match prim {
            Prim::Add | Prim::Subtract if b.int() == Some(0) => Some(a),
            Prim::Add if a.int() == Some(0) => Some(b),
            Prim::Multiply | Prim::Div if b.int() == Some(1) => Some(a),
            Prim::Multiply if a.int() == Some(1) => Some(b),
            Prim::Min | Prim::Max if a == b => Some(a),
            Prim::Min | Prim::Max if range_a.high <= range_b.low => Some(if prim == Prim::Min { a } else { b }),
            Prim::Min | Prim::Max if range_b.high <= range_a.low => Some(if prim == Prim::Min { b } else { a }),
            Prim::And | Prim::Or => {
                let (constant, other) = a.bool().map(|a| (a, b)).or(b.bool().map(|b| (b, a)))?;
                Some(if constant == (prim == Prim::And) { other } else { constant.into() })
            }
            Prim::Compare(comparison) => Interval::decide(comparison, range_a, range_b).map(Atom::from),
            _ => None,
        }
    }

    pub fn compare(&mut self, a: Atom, comparison: Comparison, b: Atom) -> Atom {
        self.compute(Prim::Compare(comparison), &[a, b])
    }

    pub fn select(&mut self, condition: Atom, then: Atom, otherwise: Atom) -> Atom {
        match (condition.bool(), then.bool(), otherwise.bool()) {
            (Some(true), ..) => then,
            (Some(false), ..) => otherwise,
            _ if then == otherwise => then,
            (_, _, Some(false)) => self.compute(Prim::And, &[condition, then]),
            (_, Some(true), _) => self.compute(Prim::Or, &[condition, otherwise]),
            _ => {
                let result = self.emit(Op::Select(condition, then, otherwise), [self.program.kind(then)])[0];
                self.program[result].range = self.range(then).hull(self.range(otherwise));
                result.into()
            }
        }
    }

    pub fn check(&mut self, condition: Atom, failure: Failure) {
        if condition.bool() != Some(true) {
            self.emit(Op::Check { condition, failure }, []);
        }
    }

    /// Checks that `0 <= value < count`: twice rather than by one unsigned comparison, so that either half can be
    /// proved or hoisted alone.
    pub fn check_below(&mut self, value: Atom, count: Atom, cause: Cause) {
        for (low, comparison, high) in [(0.into(), Comparison::LessEqual, value), (value, Comparison::Less, count)] {
            let inside = self.compare(low, comparison, high);
            self.check(inside, Failure::showing_ints(cause.clone(), &[value, count]));
        }
    }

    /// The results of a lazy constant.
    pub fn force(&mut self, slot: Reg) -> Vec<Reg> {
        let results = self.program.slot_procs(slot).into_iter().flat_map(|proc| &self.program[proc].body.results);
        let kinds: Vec<_> = results.map(|&result| self.program.kind(result)).collect();
        self.emit(Op::Force(slot), kinds)
    }

    /// Opens a slot for the results of a block.
    pub fn open_lazy(&mut self, name: String, body: Block) -> Reg {
        let proc = self.program.new_proc(Proc { name: name.clone(), body, ..Proc::default() });
        let slot = self.program.new_reg(Kind::Lazy(proc), Some(name));
        self.push(vec![slot], Op::Open);
        slot
    }

    /// Declares a table, and allocates it as [`Op::Allocate`] describes.
    pub fn allocate(
        &mut self,
        table: Table,
        low: Vec<Atom>,
        high: Vec<Atom>,
        window: Option<Atom>,
        too_large: Replay,
    ) -> Reg {
        let (id, name) = (TableId(self.program.tables.len() as u32), table.name.clone());
        self.program.tables.push(table);
        let reg = self.program.new_reg(Kind::Table(id), Some(name));
        self.push(vec![reg], Op::Allocate { low, high, window, too_large });
        reg
    }

    /// Some value of a leaf type, for state that is not read before it is set. A tuple or set is empty.
    pub fn blank(&mut self, leaf: &Type) -> Atom {
        match leaf {
            Type::Bool => false.into(),
            Type::Int => 0.into(),
            Type::Float => Atom::Scalar(Scalar::float(0.0)),
            Type::Char => Atom::Scalar(Scalar::Char('\0')),
            _ => {
                let element = leaf.element().cloned().unwrap_or(Type::Never);
                let literal = LiteralId(self.program.literals.len() as u32);
                self.program.literals.push(Literal { element, length: 0, leaves: Vec::new() });
                self.leaf(Op::Literal(literal), leaf.clone()).into()
            }
        }
    }

    pub fn size(&mut self, tuple: Reg) -> Atom {
        let size = self.leaf(Op::Size(tuple), Type::Int);
        self.program[size].range = Interval::LENGTH;
        size.into()
    }

    /// The leaves of an element whose index is known to be inside the tuple or set.
    pub fn fetch(&mut self, source: Reg, index: Atom) -> Vec<Atom> {
        let element = self.program.ty(source.into()).element().cloned().unwrap_or(Type::Never);
        self.value(Op::Fetch { source, index, route: Route::General }, &element)
    }

    /// An axis with a new index.
    pub fn axis(&mut self, name: Option<String>, low: End, high: End, down: bool) -> Axis {
        let axis = Axis { index: self.program.new_reg(Kind::Value(Type::Int), name), low, high, down };
        self.bound_index(&axis);
        axis
    }

    /// Sets the range of an axis's index from those of its ends.
    pub fn bound_index(&mut self, &Axis { index, low, high, .. }: &Axis) {
        let least = self.range(low.value).low.saturating_add(low.strict.into());
        let greatest = self.range(high.value).high.saturating_sub(high.strict.into());
        self.program[index].range = Interval { low: least, high: greatest.max(least) };
    }

    /// The axis of `count` indices from 0.
    pub fn axis_below(&mut self, count: Atom) -> Axis {
        self.axis(None, End { value: 0.into(), strict: false }, End { value: count, strict: true }, false)
    }

    pub fn port(&mut self) -> Port {
        self.program.ports += 1;
        Port(self.program.ports - 1)
    }

    /// A conditional between two finished blocks, whose results have the same kinds.
    pub fn branch(&mut self, condition: Atom, mut then: Block, mut otherwise: Block) -> Vec<Atom> {
        if let Some(holds) = condition.bool() {
            return self.splice(if holds { then } else { otherwise });
        }
        if let [Step { op: Op::Fail(failure), span, .. }] = &otherwise.steps[..] {
            let outer = std::mem::replace(&mut self.span, *span);
            self.check(condition, failure.clone());
            self.span = outer;
            return self.splice(then);
        }
        if self.merges_arms {
            self.hoist_common_steps(&mut then, &mut otherwise);
        }
        let steps = || then.steps.iter().chain(&otherwise.steps);
        let scalar = |&atom: &Atom| matches!(self.program.kind(atom), Kind::Value(ty) if ty.element().is_none());
        if steps().count() <= SPECULATED_STEPS && steps().all(is_trivial) && then.results.iter().all(scalar) {
            let (then, otherwise) = (self.splice(then), self.splice(otherwise));
            return then.into_iter().zip(otherwise).map(|(a, b)| self.select(condition, a, b)).collect();
        }
        let mut results = Vec::new();
        for (&a, &b) in then.results.iter().zip(&otherwise.results) {
            let result = self.program.new_reg(self.program.kind(a), None);
            self.program[result].range = self.range(a).hull(self.range(b));
            results.push(result);
        }
        self.push(results.clone(), Op::If { condition, then, otherwise });
        results.into_iter().map(Atom::Reg).collect()
    }

    /// Moves the steps that both arms begin with to the open block.
    fn hoist_common_steps(&mut self, then: &mut Block, otherwise: &mut Block) {
        let mut same = FxHashMap::default();
        let common = then.steps.iter().zip(&otherwise.steps).take_while(|(first, second)| {
            let Some((identity, (operation, operands))) = identify(&first.op).zip(identify(&second.op)) else {
                return false;
            };
            let operands = operands.into_iter().map(|atom| same.get(&atom).copied().unwrap_or(atom)).collect();
            let is_checked = |step: &Step| matches!(step.op, Op::Compute { checked: true, .. });
            let alike = identity == (operation, operands)
                && !first.results.is_empty()
                && is_checked(first) == is_checked(second);
            if alike {
                same.extend(
                    second.results.iter().zip(&first.results).map(|(&old, &new)| (Atom::Reg(old), Atom::Reg(new))),
                );
            }
            alike
        });
        let count = common.count();
        // A procedure that one arm opens or calls may have captured its registers.
        if count > 0 && !otherwise.any(|step| matches!(step.op, Op::Open | Op::Call { .. })) {
            otherwise.steps.drain(..count);
            otherwise.substitute(&|atom| same.get(&atom).copied().unwrap_or(atom));
            self.splice(Block { steps: then.steps.drain(..count).collect(), results: Vec::new() });
        }
    }

    /// Moves a finished block's steps into the open one.
    pub fn splice(&mut self, block: Block) -> Vec<Atom> {
        let open = self.innermost();
        for step in block.steps {
            if let Some(identity) = identify(&step.op).filter(|_| !step.results.is_empty()) {
                open.known.entry(identity).or_insert_with(|| step.results.clone());
            }
            open.steps.push(step);
        }
        block.results
    }

    fn innermost(&mut self) -> &mut OpenBlock {
        self.open.last_mut().expect("a block is open")
    }
}

/// Whether a step cannot fail and costs less than a mispredicted branch.
fn is_trivial(step: &Step) -> bool {
    use Prim::*;
    match step.op {
        Op::Compute { prim, checked, .. } => {
            !checked && !matches!(prim, Divide | Div | Mod | Power | MultiplyMod | PowerMod | Elementary(_) | Random)
        }
        Op::Select(..) | Op::Size(_) => true,
        _ => false,
    }
}

//! The static area: one block of words for each run, which generated code finds through its worker.
//!
//! It holds the inputs and outputs, the globals, and the addresses of what lies outside the code, so that the code
//! itself is the same from one compilation to the next.

use crystal_core::Scalar;
use crystal_loops::FunctionId;
use crystal_machine::{Literal, LiteralId, LiteralLeaf, Program, Reg, StartKind, SystemId};
use crystal_native::Code;
use crystal_runtime::{self as runtime, Shape};
use crystal_value::Type;
use rustc_hash::FxHashMap;

/// Something that has a place in the static area.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Static {
    Inputs,
    Outputs,
    Global(Reg),
    Shape(Type),
    Literal(LiteralId),
    System(SystemId),
}

#[derive(Default)]
pub struct Statics {
    offsets: FxHashMap<Static, usize>,
    size: usize,
    pub systems: FxHashMap<SystemId, SystemEntries>,
}

pub struct SystemEntries {
    pub site: usize,
    pub equations: Vec<EquationEntries>,
}

pub struct EquationEntries {
    pub element: FunctionId,
    pub start: Option<(StartKind, FunctionId)>,
    pub bounds: Option<FunctionId>,
}

/// The static area as a run finds it, with all that it points to but the literals.
pub struct Image {
    pub words: Vec<u64>,
    pub inputs: usize,
    pub outputs: usize,
    _referents: Vec<Box<dyn Send + Sync>>,
}

/// The elements of each literal. Results may point into them.
pub type Literals = Vec<Vec<u64>>;

impl Statics {
    /// Where a thing of this size lies, in bytes.
    pub fn offset(&mut self, thing: Static, size: usize) -> usize {
        *self.offsets.entry(thing).or_insert_with(|| {
            let offset = self.size;
            self.size += size.next_multiple_of(8);
            offset
        })
    }

    pub fn link(&self, program: &Program, code: &Code, literals: &Literals) -> Image {
        let mut words = vec![0; self.size / 8];
        let mut referents = Vec::new();
        for (thing, &offset) in &self.offsets {
            let referent: Box<dyn Send + Sync> = match thing {
                Static::Inputs | Static::Outputs | Static::Global(_) => continue,
                Static::Literal(literal) => {
                    words[offset / 8] = address(literals[literal.0 as usize].as_ptr());
                    continue;
                }
                Static::Shape(ty) => Box::new(Shape::new(ty)),
                Static::System(system) => Box::new(self.systems[system].link(&program[*system], code)),
            };
            words[offset / 8] = address((&raw const *referent).cast::<u8>());
            referents.push(referent);
        }
        let [inputs, outputs] = [Static::Inputs, Static::Outputs].map(|row| self.offsets[&row]);
        Image { words, inputs, outputs, _referents: referents }
    }
}

impl SystemEntries {
    fn link(&self, system: &crystal_machine::System, code: &Code) -> runtime::System {
        // SAFETY: each of these functions was lowered as an entry with the four parameters of an `Entry`.
        let entry = |function| unsafe { std::mem::transmute::<usize, runtime::Entry>(code.address(function)) };
        let kind = |kind| match kind {
            StartKind::Default => runtime::StartKind::Default,
            StartKind::From => runtime::StartKind::From,
        };
        let equations = system.equations.iter().zip(&self.equations).map(|(equation, entries)| runtime::Equation {
            key: Shape::new(&Type::record(equation.params.iter().cloned())),
            value: Shape::new(&equation.result),
            element: entry(entries.element),
            start: entries.start.map(|(start, function)| (kind(start), entry(function))),
            bounds: entries.bounds.map(entry),
        });
        runtime::System::new(self.site, equations.collect())
    }
}

fn address<T>(pointer: *const T) -> u64 {
    pointer.expose_provenance() as u64
}

/// Vector loads may read this many words past a tuple.
const SLACK_WORDS: usize = 8;

pub fn lay_out_literals(program: &Program) -> Literals {
    let mut done = Literals::new();
    for Literal { element, length, leaves } in &program.literals {
        let layout = element.layout();
        let mut words = vec![0; (layout.size * length).div_ceil(8) + SLACK_WORDS];
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut words);
        let offsets =
            (0..*length).flat_map(|row| layout.leaves.iter().map(move |leaf| row * layout.size + leaf.offset));
        for (leaf, offset) in leaves.iter().zip(offsets) {
            let mut write = |value: &[u8]| bytes[offset..][..value.len()].copy_from_slice(value);
            match *leaf {
                LiteralLeaf::Scalar(Scalar::Bool(value)) => write(&[value.into()]),
                LiteralLeaf::Scalar(Scalar::Int(value)) => write(&value.to_ne_bytes()),
                LiteralLeaf::Scalar(Scalar::Float(bits)) => write(&bits.to_ne_bytes()),
                LiteralLeaf::Scalar(Scalar::Char(value)) => write(&u32::from(value).to_ne_bytes()),
                LiteralLeaf::Tuple(inner) => {
                    let tuple = [address(done[inner.0 as usize].as_ptr()), program[inner].length as u64];
                    write(bytemuck::cast_slice(&tuple));
                }
            }
        }
        done.push(words);
    }
    done
}

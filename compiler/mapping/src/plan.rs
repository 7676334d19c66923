//! How one system is swept, or why it is not.

pub mod choose;
pub mod fusion;
mod narrow;
pub mod placement;
pub mod schedule;
pub mod slopes;
mod storage;

use crystal_machine::{Narrow, Op, Program, Reg, System, SystemKey};
use crystal_value::Type;

use crate::Target;
use crate::analysis::affine::Affine;
use crate::analysis::density::Density;
use crate::analysis::domain::Domain;
use crate::analysis::reads::{Position, Read};
use crate::plan::fusion::Fused;
use crate::plan::schedule::{Dependence, Direction, Nest};
use crate::sweep::blocks::Tiling;

/// Stands for the end of a domain that has none. No run lasts for so many steps.
pub const NEVER: i128 = 1 << 62;

pub struct Plan {
    pub system: System,
    pub slot: Reg,
    pub open: Position,
    /// The systems that must be swept too, or else a cell that nothing needs could recurse without end.
    pub sources: Vec<SystemKey>,
    pub domains: Vec<Domain>,
    pub dependences: Vec<Dependence>,
    /// The reads from outside, but for those of `fused`.
    pub reads: Vec<Read>,
    pub fused: Option<Fused>,
    /// The step before which it runs; `None` for a lazy slot.
    pub place: Option<Position>,
    pub nests: Vec<Nest>,
    /// For each equation, the axes of its table.
    pub axes: Vec<Vec<TableAxis>>,
    pub storage: Storage,
    /// The longest shifts of an outermost wavefront whose values flow from diagonal to diagonal.
    pub systolic: Option<[u32; 2]>,
    pub narrow: Option<Narrow>,
    /// Whether each cell says if it is defined.
    pub has_holes: bool,
    /// Whether many of its elements are known to be needed.
    pub is_probed: bool,
    pub density: Density,
    pub tiling: Option<Tiling>,
    pub target: Target,
}

pub struct TableAxis {
    /// Which of the equation's indices it is.
    pub index: usize,
    pub low: Affine,
    pub high: Affine,
}

pub enum Storage {
    Whole,
    /// The table has so many `steps`, of which consumers read the last `kept`.
    Window {
        steps: i64,
        kept: i64,
    },
    /// There is no table: the loop carries the last `steps` in its state, of which consumers read `kept`.
    Carried {
        steps: usize,
        kept: usize,
    },
    /// The sweep goes on as consumers ask for later steps. A cell reads at most `reach` steps back.
    Resumable {
        reach: Option<i64>,
        at_least: i64,
    },
}

/// Why a system stays on demand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Asked,
    Replayed,
    TooLarge,
    IndexTypes,
    /// It has a schedule, but a table cannot hold its cells.
    CellTypes,
    HiddenRead,
    IrregularDomain,
    MayRecurse,
    Sparse,
    NoOrder,
    Unbounded,
}

impl Plan {
    /// The direction of the outermost loop, if there is just one.
    pub fn time(&self) -> Option<&Direction> {
        match &self.nests[..] {
            [Nest::Sequential(time, _) | Nest::Wavefront(time, ..)] => Some(time),
            _ => None,
        }
    }

    pub fn name_of(&self, program: &Program, direction: &Direction) -> Option<String> {
        let (&equation, &index) = direction.indices.first()?;
        program[self.domains[equation].params[index]].name.clone()
    }

    /// What the tables take for one point of space, over all the steps that they keep.
    pub fn bytes_per_cell(&self) -> i64 {
        let bytes = |leaf: Type| match leaf {
            Type::Bool => 1,
            Type::Char => 4,
            Type::Int if self.narrow.is_some() => 4,
            _ => 8,
        };
        let one_step: i64 = self.system.equations.iter().flat_map(|equation| equation.result.leaves()).map(bytes).sum();
        one_step.saturating_mul(if let Storage::Window { steps, .. } = self.storage { steps } else { 1 })
    }

    pub fn is_own_read(&self, op: &Op) -> bool {
        matches!(op, Op::Read { slot, .. } if *slot == self.slot)
    }
}

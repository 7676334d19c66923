//! Finds a schedule and storage for each system, and replaces its evaluation on demand by a sweep.
//!
//! It takes a program in which every system is computed on demand, and gives one with the same results. A sweep may
//! compute cells that nothing needs and rest on guesses, so any failure in one is a [`Replay`] and never an error.
//!
//! ```text
//! D = open                               D = sweep { allocate; wavefront i, j { put D[i, j] = … get D[i - 1, j] … } }
//! x = read D(n, m)             ->        x = get D[n, m]
//! ```
//!
//! [`Replay`]: crystal_machine::Replay

mod analysis;
mod passes;
mod plan;
mod report;
mod rewrite;
mod sweep;
mod target;

use crystal_machine::{Builder, Kind, Op, Program, SystemId, SystemKey};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::reads;
use crate::analysis::terms::Terms;
pub use crate::passes::sliding::fuse_packs;
use crate::passes::{early_reads, hints, invariants, prove, siblings, views};
use crate::plan::Refusal;
pub use crate::report::{Mapping, Rung};
use crate::sweep::consumers;
pub use crate::target::Target;

/// What the runs so far have shown to be wrong.
#[derive(Clone, Debug, Default)]
pub struct Lessons {
    /// Whether every system stays on demand.
    pub all_on_demand: bool,
    pub on_demand: FxHashSet<SystemKey>,
    /// The systems with no `over` that turn out to stay on demand, though others would be swept if they were.
    pub unswept: FxHashSet<SystemKey>,
    /// The systems in which a sweep has met an undefined cell.
    pub with_holes: FxHashSet<SystemKey>,
    /// The systems that have proved to need more than a few elements.
    pub probed: FxHashSet<SystemKey>,
    /// The systems whose cells need 64 bits.
    pub wide: FxHashSet<SystemKey>,
    /// How many steps a system has to keep.
    pub kept: FxHashMap<SystemKey, u64>,
}

/// Also gives the mapping of each system, in the order of their keys.
pub fn map(program: Program, lessons: &Lessons, target: Target) -> (Program, Vec<Mapping>) {
    let mut lessons = lessons.clone();
    let (program, mut mappings) = loop {
        let (swept, mappings, sources) = sweep_systems(program.clone(), &lessons, target);
        let is_unswept = |mapping: &&Mapping| mapping.rung == Rung::Demand && sources.contains(&mapping.key);
        let before = lessons.unswept.len();
        lessons.unswept.extend(mappings.iter().filter(is_unswept).map(|mapping| mapping.key));
        if lessons.unswept.len() == before {
            break (swept, mappings);
        }
    };
    let mut program = prove::remove_proved(program);
    program.prune();
    let program = views::share_rows(invariants::hoist(program));
    let mut program = siblings::pair_calls(program, target);
    program.prune();
    mappings.sort_by_key(|mapping| mapping.key);
    (program, mappings)
}

/// Also gives the mappings, and the systems that those sweeps count on being swept.
fn sweep_systems(mut program: Program, lessons: &Lessons, target: Target) -> (Program, Vec<Mapping>, Vec<SystemKey>) {
    let (mut mappings, mut sources) = (Vec::new(), Vec::new());
    // Consumers go first: the loops of their sweeps tell what they demand of the systems that they read.
    for system in opened(&program).into_iter().rev() {
        let mut terms = Terms::new(&program);
        let Some(uses) = reads::find(&program, &mut terms, system) else { continue };
        let plan = plan::choose::plan(&program, &mut terms, system, &uses, lessons, target);
        mappings.push(report::describe(&program, &terms, system, &plan));
        let mut builder = Builder::new(program);
        match plan {
            Ok(plan) => {
                consumers::install(&mut builder, &mut terms, &plan);
                sources.extend(plan.sources);
            }
            Err(refusal) => {
                hints::add_bounds(&mut builder, &mut terms, system, &uses.open);
                if refusal == Refusal::CellTypes {
                    early_reads::hoist(&mut builder, &mut terms, system, &uses);
                }
            }
        }
        program = builder.program;
        program.prune();
    }
    (program, mappings, sources)
}

/// The systems, each after those that are open where it is.
fn opened(program: &Program) -> Vec<SystemId> {
    let mut systems = Vec::new();
    for proc in program.reachable() {
        program[proc].body.walk(&mut |step| {
            if let Op::Open = step.op
                && let Kind::System(system) = program[step.results[0]].kind
            {
                systems.push(system);
            }
        });
    }
    systems
}

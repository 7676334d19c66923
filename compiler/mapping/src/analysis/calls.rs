//! What a step may run besides itself, and whether that is safe to run unasked.

use crystal_machine::{Kind, Op, ProcId, Program, Reg, Step, SystemKey};
use rustc_hash::FxHashSet;

/// The procedures that may run during a step, not counting its blocks.
pub fn callees(program: &Program, step: &Step) -> Vec<ProcId> {
    match step.op {
        Op::Call { proc, .. } => vec![proc],
        Op::Force(slot) | Op::Read { slot, .. } => program.slot_procs(slot),
        _ => Vec::new(),
    }
}

/// The roots, and all that they lead to by these edges.
pub fn reached(
    program: &Program,
    roots: impl IntoIterator<Item = ProcId>,
    edges: impl Fn(&Step) -> Vec<ProcId>,
) -> FxHashSet<ProcId> {
    let (mut pending, mut seen) = (Vec::from_iter(roots), FxHashSet::default());
    while let Some(proc) = pending.pop() {
        if seen.insert(proc) {
            program[proc].body.walk(&mut |step| pending.extend(edges(step)));
        }
    }
    seen
}

pub fn calls_itself(program: &Program, proc: ProcId) -> bool {
    let mut called = Vec::new();
    program[proc].body.walk(&mut |step| called.extend(program.supplied(step)));
    reached(program, called, |step| program.supplied(step)).contains(&proc)
}

/// Whether a loop may go on for ever.
pub fn is_unbounded(op: &Op) -> bool {
    matches!(op, Op::Iterate { axis, .. } if axis.is_none_or(|axis| axis.high.value.int() == Some(i64::MAX)))
}

/// The systems with no `over` that cells read, and whose own sweeps would have to confine them. `None` if a cell that
/// nothing needs could recurse without end anyway. `home` is the procedure that opens the slot.
pub fn inferred_sources(program: &Program, slot: Reg, home: ProcId) -> Option<Vec<SystemKey>> {
    let elements = program.slot_procs(slot);
    if reached(program, elements.iter().copied(), |step| callees(program, step)).contains(&home) {
        return None;
    }
    // A constant is the same for every cell, so the cells that are needed are all but sure to need it too.
    let per_cell = |step: &Step| if let Op::Force(_) = step.op { Vec::new() } else { callees(program, step) };
    let (procs, mut sources) =
        (reached(program, elements, |step| [per_cell(step), program.supplied(step)].concat()), Vec::new());
    for &proc in &procs {
        program[proc].body.walk(&mut |step| {
            if let Op::Read { slot: other, equation, .. } = step.op
                && let Kind::System(system) = program[other].kind
                && other != slot
                && !program[system].equations[equation].declared
            {
                sources.push(program[system].key);
            }
        });
    }
    (!procs.into_iter().any(|proc| calls_itself(program, proc))).then_some(sources)
}

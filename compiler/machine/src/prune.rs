//! Removes the steps whose results nothing reads.
//!
//! A step that may fail stays, so that what the source calls undefined is reported. It takes two passes over a
//! procedure, since a register that it defines may be read only by another that captures it.

use rustc_hash::FxHashSet;

use crate::*;

impl Program {
    /// Also sets the captures of procedures.
    pub fn prune(&mut self) {
        let procs = self.reachable();
        let mut live = FxHashSet::default();
        for &proc in &procs {
            live.extend(self.free_regs(&self[proc].body));
        }
        for &proc in &procs {
            prune(&mut self[proc].body, &mut live);
        }
        self.find_captures();
    }
}

fn prune(block: &mut Block, live: &mut FxHashSet<Reg>) {
    live.extend(block.results.iter().filter_map(|atom| atom.reg()));
    let mut kept = Vec::with_capacity(block.steps.len());
    for mut step in block.steps.drain(..).rev() {
        if !step.results.iter().any(|reg| live.contains(reg)) && is_harmless(&step.op) {
            continue;
        }
        step.op.blocks_mut().into_iter().for_each(|inner| prune(inner, live));
        live.extend(step.op.uses());
        kept.push(step);
    }
    kept.reverse();
    block.steps = kept;
}

fn is_harmless(op: &Op) -> bool {
    match op {
        Op::Compute { checked, .. } => !checked,
        Op::Select(..) | Op::Size(_) | Op::Fetch { .. } | Op::Literal(_) | Op::Open => true,
        Op::Get { .. } | Op::Row { .. } | Op::Collective(Collective::Make(_), _) => true,
        Op::If { then, otherwise, .. } => then.steps.iter().chain(&otherwise.steps).all(|step| is_harmless(&step.op)),
        _ => false,
    }
}

//! Computes a costly step once for all the turns of the loops that do not change it.
//!
//! It moves to a lazy slot outside those loops, so it still runs only where it did first, under the same guards.
//!
//! ```text
//! forall i {                          total = open lazy { collect + { … u[t - 1, k] … } }
//!   s = collect + { … }         ->    forall i { s = force total … }
//! ```

use crystal_machine::{Block, Builder, Collective, Op, Program, Reg, Step};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::reads::repeats;
use crate::rewrite::copy::{Copier, Verbatim};
use crate::rewrite::edits::split_map;

/// The captures of procedures must be up to date.
pub fn hoist(program: Program) -> Program {
    let mut builder = Builder::new(program);
    // A step that has moved may hold loops with invariants of their own.
    loop {
        let before = builder.program.procs.len();
        for proc in builder.program.reachable() {
            let mut body = std::mem::take(&mut builder.program[proc].body);
            Hoister { builder: &mut builder, levels: FxHashMap::default(), loops: Vec::new() }.block(&mut body);
            builder.program[proc].body = body;
        }
        if builder.program.procs.len() == before {
            return builder.program;
        }
        builder.program.prune();
    }
}

struct Hoister<'a> {
    builder: &'a mut Builder,
    /// For a register, how many of the loops around it, from the outermost, it takes to fix its value.
    levels: FxHashMap<Reg, usize>,
    loops: Vec<Loop>,
}

#[derive(Default)]
struct Loop {
    /// The steps that open slots just before it.
    slots: Vec<Step>,
    /// The cheap steps in it so far that some loop does not change.
    invariants: Vec<Step>,
}

fn is_cheap(step: &Step) -> bool {
    match &step.op {
        Op::Compute { .. } | Op::Select(..) | Op::Check { .. } | Op::Fail(_) | Op::Literal(_) | Op::Size(_) => true,
        Op::Fetch { .. } | Op::Get { .. } | Op::Row { .. } | Op::Force(_) | Op::Read { .. } => true,
        Op::Collective(collective, _) => matches!(collective, Collective::Slice | Collective::Make(_)),
        Op::If { .. } | Op::Trace { .. } => step.op.blocks().into_iter().flat_map(|block| &block.steps).all(is_cheap),
        _ => false,
    }
}

/// Whether a step gives values, and does nothing else.
fn is_pure(step: &Step) -> bool {
    let (mut ports, mut tables, mut pure) =
        (Vec::new(), Vec::new(), !matches!(step.op, Op::Open | Op::Allocate { .. }));
    step.walk(&mut |step| match step.op {
        Op::Collect { port, .. } => ports.push(port),
        Op::Allocate { .. } => tables.push(step.results[0]),
        Op::Send { port, .. } => pure &= ports.contains(&port),
        Op::Put { table, .. } => pure &= tables.contains(&table),
        Op::Call { .. } => pure &= !step.results.is_empty(),
        _ => {}
    });
    pure && !step.results.is_empty()
}

impl Hoister<'_> {
    fn block(&mut self, block: &mut Block) {
        for mut step in std::mem::take(&mut block.steps) {
            let (depth, level) = (self.loops.len(), self.level(&step));
            if level < depth && !is_cheap(&step) {
                step.op = Op::Force(self.open(&step, level));
            }
            self.levels.extend(step.results.iter().map(|&result| (result, level)));
            if level < depth {
                self.loops[depth - 1].invariants.push(step.clone());
            }
            let slots = self.inside(&mut step);
            block.steps.extend(slots.into_iter().chain([step]));
        }
    }

    fn level(&self, step: &Step) -> usize {
        if self.loops.is_empty() || !is_pure(step) {
            return self.loops.len();
        }
        self.reads(step).iter().filter_map(|reg| self.levels.get(reg).copied()).max().unwrap_or(0)
    }

    fn reads(&self, step: &Step) -> Vec<Reg> {
        self.builder.program.free_regs_of(std::slice::from_ref(step))
    }

    /// Goes through a step's blocks, and gives the slots to open before it.
    fn inside(&mut self, step: &mut Step) -> Vec<Step> {
        let (depth, mut slots) = (self.loops.len(), Vec::new());
        // Only a map can be split between its axes.
        let axes = if let Op::Map { space, .. } = &step.op { space.len() } else { 1 };
        let bound = step.op.bound().into_iter().enumerate();
        self.levels.extend(bound.map(|(nth, &reg)| (reg, depth + 1 + nth.min(axes - 1))));
        for which in 0..step.op.blocks().len() {
            self.loops.extend((0..if repeats(&step.op, which) { axes } else { 0 }).map(|_| Loop::default()));
            self.block(step.op.blocks_mut().remove(which));
            for (outer, inner) in self.loops.split_off(depth).into_iter().enumerate().rev() {
                match outer {
                    0 => slots.extend(inner.slots),
                    _ if inner.slots.is_empty() => {}
                    _ => split_map(&mut self.builder.program, step, outer, inner.slots),
                }
            }
        }
        slots
    }

    /// Opens a slot for a step, and for all that it needs from the loops that it leaves.
    fn open(&mut self, step: &Step, level: usize) -> Reg {
        let (mut needed, mut steps) = (FxHashSet::from_iter(self.reads(step)), vec![step.clone()]);
        for earlier in self.loops[level..].iter().flat_map(|left| &left.invariants).rev() {
            if earlier.results.iter().any(|result| needed.contains(result)) {
                needed.extend(self.reads(earlier));
                steps.push(earlier.clone());
            }
        }
        steps.reverse();
        let slice = Block { steps, results: step.results.iter().map(|&result| result.into()).collect() };
        let builder = &mut *self.builder;
        builder.span = step.span;
        builder.begin();
        builder.begin_proc();
        let results = Copier::default().steps(builder, &slice, &mut Verbatim);
        let body = builder.end(results);
        let slot = builder.open_lazy("invariant".into(), body);
        self.loops[level].slots.extend(builder.end(Vec::new()).steps);
        self.levels.insert(slot, level);
        slot
    }
}

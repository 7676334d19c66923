//! A sweep that goes on as its consumers ask for later steps: the report's unbounded iteration.
//!
//! Its slot holds a window of steps and a record of progress. Before it reads, a consumer calls `advance` with the
//! earliest and the latest step that it wants. If one has left the window the sweep starts over, and if that keeps
//! happening the run is replayed with a larger window.

use crystal_core::Prim;
use crystal_machine::{Atom, Block, Builder, Failure, Op, Proc, ProcId, Program, Reg, Replay, Route, Step, Table};
use crystal_value::Type;
use rustc_hash::FxHashSet;

use crate::analysis::affine::Affine;
use crate::analysis::calls::{callees, reached};
use crate::analysis::reads::{Position, Read, Visible};
use crate::analysis::terms::{Bindings, Node, Terms};
use crate::plan::placement::certain_from;
use crate::plan::schedule::Nest;
use crate::plan::{NEVER, Plan};
use crate::rewrite::arithmetic::{Arithmetic, between};
use crate::sweep::{Sweep, speculate};

/// A table of this many cells is kept whole.
const SMALL_TABLE: i64 = 1 << 21;
/// Otherwise the window has about this many, which stay in the cache.
const WINDOW_CELLS: i64 = 1 << 15;
const RESTARTS: i64 = 4;

/// The cells of the record of progress.
const DONE: i64 = 0;
const RESTARTED: i64 = 1;

/// Whether a step, or what it runs, may read the system from another procedure.
fn reads_indirectly(program: &Program, step: &Step, reads: &[Read], except: &FxHashSet<Reg>) -> bool {
    let mut roots = Vec::new();
    step.walk(&mut |step| match step.op {
        Op::Force(slot) if except.contains(&slot) => {}
        Op::Read { .. } if reads.iter().any(|read| read.result == step.results.first().copied()) => {}
        _ => roots.extend(callees(program, step)),
    });
    let procs = reached(program, roots, |step| callees(program, step));
    reads.iter().any(|read| procs.contains(&read.position.proc))
}

/// The tiles of a wavefront run at once, so none of them may advance a sweep.
pub fn is_possible(program: &Program, reads: &[Read]) -> bool {
    let is_wavefront = |step: &Step| matches!(step.op, Op::Wavefront(_));
    let indirect = |step: &Step| is_wavefront(step) && reads_indirectly(program, step, reads, &FxHashSet::default());
    !reads.iter().any(|read| read.position.steps(program).into_iter().any(is_wavefront))
        && !program.reachable().into_iter().any(|proc| program[proc].body.any(indirect))
}

/// The body of the slot: the tables, the record of progress and the size of the window.
pub fn start(builder: &mut Builder, terms: &mut Terms, plan: &Plan, reach: Option<i64>, at_least: i64) -> Vec<Reg> {
    let mut sweep = Sweep::new(plan, terms);
    speculate(builder, &plan.system, |builder| {
        let (steps, plane) = (sweep.extent(builder, 0, 0), sweep.plane(builder));
        let plane = builder.greatest(plane, 1);
        let [few, all] = [WINDOW_CELLS, SMALL_TABLE].map(|cells| builder.div(cells, plane));
        let is_small = builder.at_most(steps, all);
        let affordable = if reach.is_some() { builder.select(is_small, steps, few) } else { all };
        let window = builder.greatest(affordable, at_least.max(reach.unwrap_or(1) + 1));
        sweep.allocate(builder, Some(window));

        let table = Table { name: "progress".into(), rank: 1, windowed: false, leaves: vec![Type::Int], narrow: None };
        let progress =
            builder.allocate(table, vec![DONE.into()], vec![RESTARTED.into()], None, Replay::Demand(plan.system.key));
        let first = sweep.end(builder, 0, Prim::Min);
        let before_first = builder.sub(first, 1);
        record(builder, progress, before_first, 0.into());
        sweep.tables.iter().chain([&progress]).map(|&table| table.into()).chain([window]).collect()
    })
}

fn record(builder: &mut Builder, progress: Reg, done: Atom, restarted: Atom) {
    for (cell, value) in [(DONE, done), (RESTARTED, restarted)] {
        builder.push(Vec::new(), Op::Put { table: progress, index: vec![cell.into()], values: vec![value] });
    }
}

/// The procedure that brings the steps from its first argument to its second into the window.
pub fn advance(builder: &mut Builder, terms: &mut Terms, plan: &Plan, slot: Reg, reach: Option<i64>) -> ProcId {
    let [Nest::Sequential(time, inner)] = &plan.nests[..] else { unreachable!("only a loop index is resumed") };
    let params = builder.value_regs([Type::Int, Type::Int]);
    let mut sweep = Sweep::new(plan, terms);
    builder.begin_proc();
    sweep.tables = builder.force(slot);
    let [progress, window] = sweep.tables.split_off(plan.axes.len())[..] else { unreachable!("`start` gives these") };
    speculate(builder, &plan.system, |builder| {
        let [first, last] = [Prim::Min, Prim::Max].map(|prim| sweep.end(builder, 0, prim));
        let earliest = if reach.is_some() { builder.greatest(params[0], first) } else { first };
        if plan.axes.iter().any(|axes| axes[0].high == Affine::constant(NEVER)) {
            let reachable = builder.at_most(params[1], NEVER as i64);
            builder.check(reachable, plan.demand());
        }
        let latest = builder.least(params[1], last);
        let [done, restarted] = [DONE, RESTARTED].map(|cell| {
            builder.value(Op::Get { table: progress, index: vec![cell.into()], route: Route::Broadcast }, &Type::Int)[0]
        });
        let age = builder.sub(done, earliest);
        let (dropped, ahead) = (builder.at_most(window, age), builder.less(done, latest));
        let (missing, wanted) = (builder.compute(Prim::Or, &[dropped, ahead]), builder.at_most(earliest, latest));
        let needed = builder.both(missing, wanted);
        let steps = builder.block(|builder| {
            let keep = |steps| Failure::Replay(Replay::Keep(plan.system.key, steps));
            let span = builder.sub(latest, earliest);
            let fits = builder.less(span, window);
            builder.check(fits, keep(span));
            let again = builder.compute(Prim::ToInt, &[dropped]);
            let restarted = builder.add(restarted, again);
            let patient = builder.at_most(restarted, RESTARTS);
            builder.check(patient, keep(age));

            let next = builder.add(done, 1);
            let from = builder.select(dropped, first, next);
            // The first step is no earlier, but this says so to the analysis of the cells.
            let from = builder.greatest(from, first);
            let axis = between(builder, plan.name_of(&builder.program, time), from, latest, false);
            let steps = builder.sub(latest, from);
            sweep.probe_if_vast(builder, steps);
            sweep.steps(builder, time, axis, inner);
            record(builder, progress, latest, restarted);
            Vec::new()
        });
        builder.branch(needed, steps, Block::default())
    });
    let (name, body) = (format!("{}.advance", plan.system.equations[0].name), builder.end(Vec::new()));
    builder.program.new_proc(Proc { name, params, captures: Vec::new(), body })
}

/// A place where one call of `advance` serves all the reads in a loop.
#[derive(Clone, PartialEq, Eq)]
pub struct Stop {
    pub position: Position,
    /// Whether it is between the first axis of a `Map` and the others, rather than before the step.
    pub inside_map: bool,
    steps: Vec<Affine>,
}

/// The outermost stop for a read, or `None` if it has to advance the sweep for itself.
pub fn stop_for(program: &Program, terms: &mut Terms, plan: &Plan, read: &Read) -> Option<Stop> {
    let time = plan.time()?;
    for (nth, around) in read.loops.iter().enumerate() {
        let earlier: Vec<_> = read.loops[..nth].iter().filter(|outer| outer.depth == around.depth).collect();
        if earlier.len() > 1 {
            continue;
        }
        let position = read.position.outer(around.depth);
        let inside: Vec<_> = plan.reads.iter().filter(|other| other.position.is_within(&position)).collect();
        let steps: Vec<_> = inside.iter().map(|read| read.index[time.indices[&read.equation]].clone()).collect();
        let visible = Visible::at(program, terms, &position);
        let outer_axis = earlier.first().and_then(|outer| outer.axis).map(|axis| axis.index);
        let regs: FxHashSet<_> =
            steps.iter().flat_map(Affine::terms).flat_map(|term| terms.regs(term)).copied().collect();
        // A constant that every step is computed from has been forced by the time that the sweep advances.
        let always_forced = |term| if let Node::Force(slot, _) = *terms.node(term) { Some(slot) } else { None };
        let forced = steps.iter().flat_map(Affine::terms).filter_map(always_forced).collect();
        if regs.iter().all(|&reg| visible.has(terms, reg) || Some(reg) == outer_axis)
            && !reads_indirectly(program, position.step(program), &plan.reads, &forced)
            && inside.iter().all(|read| certain_from(program, terms, read, around.depth) == around.depth)
        {
            return Some(Stop { position, inside_map: outer_axis.is_some(), steps });
        }
    }
    None
}

impl Stop {
    pub fn call(&self, builder: &mut Builder, terms: &mut Terms, plan: &Plan, advance: ProcId) {
        speculate(builder, &plan.system, |builder| {
            let ends = [Prim::Min, Prim::Max].map(|prim| {
                let end = terms.extreme(prim, self.steps.iter().cloned()).expect("a stop has a read");
                terms.compute(&end, &Bindings::default(), builder)
            });
            builder.push(Vec::new(), Op::Call { proc: advance, args: ends.into() });
            Vec::new()
        });
    }
}

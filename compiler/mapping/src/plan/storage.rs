//! How many steps of a sweep its consumers need, and when they need them.

use crystal_machine::{Kind, Op, Program};

use crate::analysis::affine::Affine;
use crate::analysis::domain::{Demand, Domain, outermost};
use crate::analysis::reads::{Position, Read, Visible};
use crate::analysis::terms::{Node, Terms};
use crate::plan::schedule::Direction;

/// Reads that lie further apart than this are served one after another, not from one window.
const WIDEST_WINDOW: i128 = 64;

/// How many of the last steps along a direction hold all that is read, if they are few. `has_fused` tells whether
/// other consumers run inside the sweep.
pub fn last_steps(
    terms: &mut Terms,
    domains: &[Domain],
    demand: &Demand,
    time: &Direction,
    has_fused: bool,
) -> Option<i128> {
    let (mut kept, mut reads) = (0, Vec::new());
    for read in demand.reads {
        match steps_to_edge(terms, &domains[read.equation], read, time) {
            Some(steps) => kept = kept.max(steps),
            None => reads.push(read.clone()),
        }
    }
    if reads.is_empty() {
        return Some(kept);
    }
    let demand = Demand { reads: &reads, visible: demand.visible };
    let [far, near] = [time.clone(), time.reversed()].map(|side| {
        let limits: Vec<_> = demand.limits(terms, &side).into_iter().collect::<Option<_>>()?;
        terms.extreme(outermost(side.sign()), limits)
    });
    let (far, near) = (far?, near?);
    let steps = (&far - &near).as_constant()? * time.sign() + 1;
    // Beside reads of edges and fused consumers, which may take the sweep further, only its very end is safe.
    let covers = |limit: &Affine| {
        time.indices.iter().all(|(&equation, &index)| domains[equation].stays_within(terms, index, time.sign(), limit))
    };
    (steps <= WIDEST_WINDOW && (kept == 0 && !has_fused || covers(&far))).then_some(steps.max(kept).max(1))
}

/// In a domain that shrinks with time, as in elimination, a point's last value is never overwritten. This is how many
/// steps a read may lie from the last that has its point, that one included.
fn steps_to_edge(terms: &Terms, domain: &Domain, read: &Read, time: &Direction) -> Option<i128> {
    let step = domain.indices[time.indices[&read.equation]];
    let is_edge = |edge: &&Affine| {
        edge.coefficient(step) == -time.sign()
            && edge.terms().any(|term| term != step && domain.indices.contains(&term))
    };
    let edges = || domain.constraints.iter().filter(is_edge);
    (1..=2).find(|&steps| edges().any(|edge| domain.admits(terms, &read.facts, &(-edge + (steps - 1)), &read.index)))
}

/// How the step that a read asks for changes while the system lasts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    /// It is one step.
    Fixed,
    /// It goes forwards in a search, which may stop early.
    Searching,
    /// It goes forwards, and the read is a plain copy of all that it passes.
    Copying,
    /// It goes forwards.
    Streaming,
    Erratic,
}

pub fn pace(program: &Program, terms: &Terms, open: &Position, read: &Read, time: &Direction) -> Pace {
    let proc = read.position.proc;
    let runs_once = |info: &crystal_machine::RegInfo| info.kind == Kind::Lazy(proc);
    if proc != open.proc && !program.regs.iter().any(runs_once) {
        return Pace::Erratic;
    }
    let Some(outermost) = read.loops.first() else { return Pace::Fixed };
    let position = read.position.outer(outermost.depth);
    let before = Visible::at(program, terms, &position);
    let step = &read.index[time.indices[&read.equation]];
    let varying: Vec<_> = step.parts.iter().filter(|part| !before.has_term(terms, part.0)).collect();
    match (&varying[..], outermost.axis) {
        ([], _) => Pace::Fixed,
        (&[&(term, factor)], Some(axis))
            if *terms.node(term) == Node::Opaque(axis.index) && (factor < 0) == axis.down =>
        {
            match &position.step(program).op {
                _ if outermost.is_search => Pace::Searching,
                Op::Map { space, .. } if factor.abs() == 1 && space.len() == read.index.len() => Pace::Copying,
                Op::Wavefront(_) => Pace::Erratic,
                _ if factor.abs() == 1 && read.index.len() == 1 => Pace::Copying,
                _ => Pace::Streaming,
            }
        }
        _ => Pace::Erratic,
    }
}

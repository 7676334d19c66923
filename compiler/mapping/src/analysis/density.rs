//! Whether enough of the hull is needed for a sweep of it to beat evaluation on demand.

use crate::analysis::affine::Affine;
use crate::analysis::domain::Demand;
use crate::analysis::reads::Read;
use crate::analysis::terms::{Node, Term, Terms};
use crate::plan::schedule::{Dependence, Direction};

/// A sweep is some tens of times faster for each cell, so it may skip along in steps of this size.
const SHORT_STEP: i128 = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Density {
    Dense,
    /// It is dense if there are steps enough for the dependences to spread over a whole plane.
    Spreading,
    Sparse,
}

pub fn estimate(terms: &mut Terms, dependences: &[Dependence], demand: &Demand, sides: &[Direction]) -> Density {
    let covered = demand.reads.iter().any(|read| covers_a_block(terms, read, demand));
    if dependences.is_empty() {
        let mut bounded = |side| demand.limits(terms, side).iter().all(Option::is_some);
        let is_searched = demand.reads.iter().any(|read| read.loops.iter().any(|around| around.is_search));
        return if covered && !is_searched && sides.iter().all(&mut bounded) {
            Density::Dense
        } else {
            Density::Sparse
        };
    }
    if covered || dependences.iter().any(|dependence| dependence.repeated) {
        return Density::Dense;
    }
    let distances = || dependences.iter().flat_map(|read| sides.iter().map(|side| side.distance(read).as_constant()));
    let exclusive = |(at, one): (usize, &Dependence)| {
        dependences[..at].iter().all(|other| one.reader != other.reader || one.position.excludes(&other.position))
    };
    let moving = |side: &&Direction| dependences.iter().any(|read| side.distance(read) != Affine::default());
    let is_path = sides.iter().filter(moving).count() > 2 && dependences.iter().enumerate().all(exclusive);
    if is_path || !distances().flatten().any(|distance| (1..=SHORT_STEP).contains(&distance)) {
        Density::Sparse
    } else if distances().all(|distance| distance.is_some_and(|distance| distance.abs() <= SHORT_STEP)) {
        Density::Dense
    } else {
        Density::Spreading
    }
}

/// Whether some of a read's indices vary, and each that does has a loop of its own.
fn covers_a_block(terms: &Terms, read: &Read, demand: &Demand) -> bool {
    let mut axes: Vec<_> = read.loops.iter().filter_map(|around| Some(Node::Opaque(around.axis?.index))).collect();
    let mut varying = read.index.iter().filter(|index| !demand.visible.has_form(terms, index)).peekable();
    let mut takes_axis = |index: &Affine| {
        let follows = |axis: &Node| {
            let is_axis = |&(term, factor): &(Term, i128)| factor.abs() <= SHORT_STEP && terms.node(term) == axis;
            index.parts.iter().any(is_axis)
                || terms.cyclic(index).is_some_and(|(inner, _)| inner.parts.iter().any(is_axis))
        };
        axes.iter().position(follows).map(|at| axes.remove(at)).is_some()
    };
    varying.peek().is_some() && varying.all(&mut takes_axis)
}

//! Cuts domains down to the hull of what is demanded, and infers those that have no `over`.

use crate::analysis::affine::Affine;
use crate::analysis::domain::{Demand, Domain, Ground, end_of, outermost};
use crate::analysis::facts::Facts;
use crate::analysis::terms::Terms;
use crate::plan::schedule::{Dependence, Direction};

/// How many places beyond a guard its base cases are looked for.
const MOST_SLACK: i128 = 4;

pub struct Hull<'a> {
    pub terms: &'a mut Terms,
    pub domains: &'a mut [Domain],
    pub dependences: &'a [Dependence],
    pub demand: &'a Demand<'a>,
    /// Whether none of the equations has an `over`.
    pub inferred: bool,
}

impl Hull<'_> {
    /// Bounds the domains on both sides of each direction. `time` is the loop index, if there is one.
    pub fn find(&mut self, sides: &[Direction], time: Option<&Direction>) {
        let mut open = Vec::new();
        for side in sides {
            // No source lies further out than its reader, so nothing beyond the demand is needed.
            if side.advances(self.terms, self.dependences, 0) {
                if let Some(limit) = self.demand.limit(self.terms, self.domains, side) {
                    self.restrict(side, Ground::Proved, |_, _| limit.clone());
                }
            } else {
                open.push(side);
            }
        }
        self.follow_readers();
        self.keep_invariants();
        if self.inferred {
            self.stop_at_diagonals();
            // One index may be bounded only once another is.
            for _ in 0..sides.len() / 2 {
                open.retain(|side| self.stop_at_guards(side).is_none());
            }
        }
        for side in open {
            if time.and_then(|time| self.cone(side, time)).is_none() && self.inferred {
                self.hope(side);
            }
        }
    }

    /// Beside equations with an `over`, one without is needed only where something reads it.
    fn follow_readers(&mut self) {
        for equation in 0..self.domains.len() {
            if self.inferred || !self.domains[equation].declared.is_empty() {
                continue;
            }
            let within =
                |read: &Dependence| read.facts.with(self.terms, self.domains[read.reader].all_constraints().cloned());
            let own =
                self.dependences.iter().filter(|read| read.source == equation).map(|read| (&read.index, within(read)));
            let outside = self.demand.reads.iter().filter(|read| read.equation == equation);
            let reads: Vec<_> = own.chain(outside.map(|read| (&read.index, read.facts.clone()))).collect();
            for (index, side) in (0..self.domains[equation].indices.len()).flat_map(|index| [(index, -1), (index, 1)]) {
                let is_visible = |terms: &Terms, term| self.demand.visible.has_term(terms, term);
                let ends: Option<Vec<_>> =
                    reads.iter().map(|(at, facts)| facts.bound(self.terms, &at[index], side, is_visible)).collect();
                if let Some(end) = ends.and_then(|ends| self.terms.extreme(outermost(side), ends)) {
                    let domain = &mut self.domains[equation];
                    domain.hull.push(((&end - &domain.indices[index].into()).times(side), Ground::Proved));
                }
            }
        }
    }

    /// Leaves out the far side of a guard such as `i < j`, if no dependence crosses to it. Its cells may be undefined,
    /// as when an interval recurrence is declared over a square, or nearly all there are, as outside a band.
    fn keep_invariants(&mut self) {
        let ([domain], terms) = (&mut *self.domains, &*self.terms) else { return };
        let is_diagonal = |gap: &&Affine| {
            let (indices, others): (Vec<_>, Vec<_>) = gap.terms().partition(|term| domain.indices.contains(term));
            indices.len() > 1 && others.into_iter().all(|term| self.demand.visible.has_term(terms, term))
        };
        let guards = self.dependences.iter().flat_map(|read| read.facts.holds.iter().chain(&read.facts.differs));
        let sides = guards.filter(is_diagonal).flat_map(|gap| [gap.clone(), -gap]);
        let mut candidates: Vec<_> =
            sides.flat_map(|side| (0..MOST_SLACK).map(move |slack| side.clone() + slack)).collect();
        candidates.sort();
        candidates.dedup();
        // A read that leaves the declared domain fails before it needs a cell.
        let keeps = |bound: &Affine, facts: &Facts, index: &[Affine], own: Option<&Affine>| {
            let declared = domain.constraints.iter().filter_map(|constraint| domain.at(terms, constraint, index));
            domain.admits(terms, &facts.with(terms, declared.chain(own.cloned())), bound, index)
        };
        let ground = |bound: &Affine| {
            let (own, demanded) = (self.dependences, self.demand.reads);
            if !own.iter().all(|read| keeps(bound, &read.facts, &read.index, Some(bound))) {
                None
            } else if demanded.iter().all(|read| keeps(bound, &read.facts, &read.index, None)) {
                Some((bound.clone(), Ground::Proved))
            } else {
                let ends_there = own.iter().all(|read| read.facts.proves(terms, bound));
                (ends_there && demanded.iter().all(|read| read.loops.is_empty()))
                    .then(|| (bound.clone(), Ground::Guards))
            }
        };
        let is_new = |alike: &&[Affine]| domain.constraints.iter().all(|declared| declared.parts != alike[0].parts);
        let groups = candidates.chunk_by(|a, b| a.parts == b.parts).filter(is_new);
        let bounds: Vec<_> = groups.filter_map(|alike| alike.iter().find_map(ground)).collect();
        // Shifts run so much faster over a whole box that halving it does not pay.
        let is_shift =
            |read: &Dependence| read.own.iter().zip(&read.index).all(|(own, index)| own.parts == index.parts);
        if bounds.len() > 1 || !self.dependences.iter().all(is_shift) {
            domain.hull.extend(bounds);
        }
    }

    /// Guesses that the indices stay on the side of a guard such as `i = j` from which the recursion moves towards it.
    fn stop_at_diagonals(&mut self) {
        for (equation, domain) in self.domains.iter_mut().enumerate() {
            let own = || self.dependences.iter().filter(|read| read.reader == equation && read.source == equation);
            for gap in own().flat_map(|read| &read.facts.differs) {
                let (indices, others): (Vec<_>, Vec<_>) = gap.terms().partition(|term| domain.indices.contains(term));
                let shrinks = |gap: &Affine| {
                    let shrinks_in = |read: &Dependence| {
                        let later = domain.at(self.terms, gap, &read.index);
                        later.is_some_and(|later| read.facts.proves(self.terms, &(gap - &later)))
                    };
                    own().all(shrinks_in)
                };
                if indices.len() > 1
                    && others.into_iter().all(|term| self.demand.visible.has_term(self.terms, term))
                    && let Some(side) = [gap.clone(), -gap].into_iter().find(shrinks)
                    && !domain.hull.contains(&(side.clone(), Ground::Guards))
                {
                    domain.hull.push((side, Ground::Guards));
                }
            }
        }
    }

    fn restrict(&mut self, side: &Direction, ground: Ground, limit: impl Fn(usize, &Domain) -> Affine) {
        for (&equation, &index) in &side.indices {
            let domain = &mut self.domains[equation];
            let slack = &limit(equation, domain) - &domain.indices[index].into();
            domain.hull.push((slack.times(side.sign()), ground));
        }
    }

    /// If each step back in time moves at most so far outwards, the needed elements form a cone.
    fn cone(&mut self, side: &Direction, time: &Direction) -> Option<()> {
        if side.indices == time.indices {
            return None;
        }
        let slope = side.reversed().reach(self.terms, self.dependences).filter(|slope| *slope < 1 << 20)?;
        let limit = self.demand.limit(self.terms, self.domains, side)?;
        let last = end_of(self.terms, self.domains, time)?;
        self.restrict(side, Ground::Proved, |equation, domain| {
            let steps_left = (&last - &domain.indices[time.indices[&equation]].into()).times(time.sign());
            limit.plus_times(&steps_left, slope * side.sign())
        });
        Some(())
    }

    /// Guesses that the recursion ends where its guards say: `n < 2 -> …` or `k = 0 -> …`.
    fn stop_at_guards(&mut self, side: &Direction) -> Option<()> {
        let (sign, visible) = (side.sign(), self.demand.visible);
        let mut ends = Vec::new();
        for dependence in self.dependences {
            if side.advances(self.terms, std::slice::from_ref(dependence), 0) {
                continue;
            }
            let own = &dependence.own[side.indices[&dependence.reader]];
            let mut facts =
                dependence.facts.with(self.terms, self.domains[dependence.reader].all_constraints().cloned());
            // An index that has not met its guard yet is still on the near side of it.
            for gap in &facts.differs {
                let toward = own.terms().map(|index| gap.coefficient(index)).sum::<i128>().signum() * sign;
                facts.holds.extend((toward != 0).then(|| gap.times(-toward) + -1));
            }
            let source = &dependence.index[side.indices[&dependence.source]];
            let mut bound = |form| facts.bound(self.terms, form, sign, |terms, term| visible.has_term(terms, term));
            ends.push(bound(source).or_else(|| bound(own))?);
        }
        // A demand that lies beyond the guards is a base case, unless another index recurses from it.
        if self.domains.iter().any(|domain| domain.params.len() > 1) {
            ends.extend(self.demand.limits(self.terms, side).into_iter().flatten());
        }
        let end = self.terms.extreme(outermost(sign), ends)?;
        self.restrict(side, Ground::Guards, |_, _| end.clone());
        Some(())
    }

    /// Guesses that a step such as `room - weight[k]` goes the way that its sign suggests.
    fn hope(&mut self, side: &Direction) {
        let inward = |dependence: &Dependence| looks_forward(&side.distance(dependence), self.domains);
        if self.dependences.iter().all(inward)
            && let Some(limit) = self.demand.limit(self.terms, self.domains, side)
        {
            self.restrict(side, Ground::Hoped, |_, _| limit.clone());
        }
    }
}

/// Whether a distance is at least 0 if the data in it are.
pub fn looks_forward(distance: &Affine, domains: &[Domain]) -> bool {
    let is_index = |term| domains.iter().any(|domain| domain.indices.contains(&term));
    distance.constant >= 0 && distance.parts.iter().all(|&(term, factor)| factor > 0 && !is_index(term))
}

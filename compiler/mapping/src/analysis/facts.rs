//! What is known of the ints at a point of the program, as a polyhedron, and the questions that the mapping asks of it.
//!
//! Questions are answered by Fourier-Motzkin elimination with integer tightening. The systems that programs give are
//! tiny; one that grows large loses constraints, which only makes fewer things provable.

use crystal_core::{Comparison, Prim, Scalar};
use crystal_machine::Axis;

use crate::analysis::affine::Affine;
use crate::analysis::terms::{Node, Term, Terms};

const MOST_CONSTRAINTS: usize = 120;
/// Only the latest facts are consulted, which keeps a long block of checks from taking quadratic time.
const RECENT: usize = 64;
/// Looser bounds on a register are those of its type, and would only lengthen loop bounds.
const TELLING_BOUND: i64 = 1 << 32;
/// Stands for the form whose bounds are sought.
const SUBJECT: Term = Term(u32::MAX);

#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// Forms that are at least 0.
    pub holds: Vec<Affine>,
    /// Forms that are not 0, and whose sign is not known.
    pub differs: Vec<Affine>,
}

/// What a condition says, if it compares two ints.
enum Relation {
    AtLeastZero(Affine),
    Zero(Affine),
    NotZero(Affine),
}

fn relation(terms: &Terms, condition: Term, outcome: bool) -> Option<Relation> {
    let Node::Compute(Prim::Compare(comparison), sides) = terms.node(condition) else { return None };
    if !terms.is_int(sides[0]) {
        return None;
    }
    let gap = terms.affine(sides[1]) - terms.affine(sides[0]);
    Some(match (comparison, outcome) {
        (Comparison::Equal, true) | (Comparison::NotEqual, false) => Relation::Zero(gap),
        (Comparison::NotEqual, true) | (Comparison::Equal, false) => Relation::NotZero(gap),
        (Comparison::Less, true) | (Comparison::GreaterEqual, false) => Relation::AtLeastZero(gap + -1),
        (Comparison::LessEqual, true) | (Comparison::Greater, false) => Relation::AtLeastZero(gap),
        (Comparison::Greater, true) | (Comparison::LessEqual, false) => Relation::AtLeastZero(-&gap + -1),
        (Comparison::GreaterEqual, true) | (Comparison::Less, false) => Relation::AtLeastZero(-&gap),
    })
}

/// The forms that are at least 0 exactly when a condition holds, if it is that simple.
pub fn as_constraints(terms: &Terms, condition: Term) -> Option<Vec<Affine>> {
    match relation(terms, condition, true)? {
        Relation::AtLeastZero(form) => Some(vec![form]),
        Relation::Zero(form) => Some(vec![-&form, form]),
        Relation::NotZero(_) => None,
    }
}

/// A condition as `a and b` (true) or `a or b` (false).
fn connective(terms: &Terms, condition: Term) -> Option<(bool, Term, Term)> {
    let is = |term, value| *terms.node(term) == Node::Scalar(Scalar::Bool(value));
    match *terms.node(condition) {
        Node::Compute(prim @ (Prim::And | Prim::Or), ref args) => Some((prim == Prim::And, args[0], args[1])),
        Node::Choose(first, second, otherwise) if is(otherwise, false) => Some((true, first, second)),
        Node::Choose(first, then, second) if is(then, true) => Some((false, first, second)),
        _ => None,
    }
}

impl Facts {
    pub fn of(holds: Vec<Affine>) -> Facts {
        Facts { holds, differs: Vec::new() }
    }

    /// Adds what follows from a condition having this outcome.
    pub fn assume(&mut self, terms: &Terms, condition: Term, outcome: bool) {
        if let Some((conjunction, a, b)) = connective(terms, condition) {
            if conjunction == outcome {
                self.assume(terms, a, outcome);
                self.assume(terms, b, outcome);
            }
        } else if let Node::Compute(Prim::Not, args) = terms.node(condition) {
            self.assume(terms, args[0], !outcome);
        }
        match relation(terms, condition, outcome) {
            Some(Relation::AtLeastZero(form)) => {
                // A bound on `abs(x)` is two bounds on `x`.
                for &(term, factor) in form.parts.iter().filter(|part| part.1 < 0) {
                    if let Node::Compute(Prim::Abs, args) = terms.node(term) {
                        let rest = form.plus_times(&term.into(), -factor);
                        self.holds
                            .extend([factor, -factor].map(|factor| rest.plus_times(terms.affine(args[0]), factor)));
                    }
                }
                self.holds.push(form);
            }
            Some(Relation::Zero(form)) => self.assume_zero(form),
            Some(Relation::NotZero(form)) => self.assume_not_zero(terms, form),
            None => {}
        }
    }

    fn assume_not_zero(&mut self, terms: &Terms, form: Affine) {
        match [form.clone(), -&form].into_iter().find(|side| self.proves(terms, side)) {
            Some(side) => self.holds.push(side + -1),
            None => self.differs.push(form),
        }
    }

    /// These facts and some more, which may settle the sign of what was only known not to be 0.
    pub fn with(&self, terms: &Terms, more: impl IntoIterator<Item = Affine>) -> Facts {
        let mut facts = Facts::of(self.holds.iter().cloned().chain(more).collect());
        self.differs.iter().for_each(|form| facts.assume_not_zero(terms, form.clone()));
        facts
    }

    pub fn assume_zero(&mut self, form: Affine) {
        self.holds.extend([-&form, form]);
    }

    pub fn assume_on(&mut self, terms: &mut Terms, axis: &Axis) {
        let [index, low, high] = [axis.index.into(), axis.low.value, axis.high.value].map(|atom| terms.affine_of(atom));
        self.holds.push(&index - &low + -i128::from(axis.low.strict));
        // The end of an unbounded search bounds nothing.
        if axis.high.value.int() != Some(i64::MAX) {
            self.holds.push(&high - &index + -i128::from(axis.high.strict));
        }
    }

    /// Runs `inner`, and then forgets what it assumed.
    pub fn scoped<T>(&mut self, inner: impl FnOnce(&mut Facts) -> T) -> T {
        let (holds, differs) = (self.holds.len(), self.differs.len());
        let result = inner(self);
        self.holds.truncate(holds);
        self.differs.truncate(differs);
        result
    }

    /// Whether a condition is sure to have this outcome.
    pub fn implies(&self, terms: &Terms, condition: Term, outcome: bool) -> bool {
        if let Some((conjunction, a, b)) = connective(terms, condition) {
            let mut parts = [a, b].into_iter().map(|part| self.implies(terms, part, outcome));
            return if conjunction == outcome { parts.all(|sure| sure) } else { parts.any(|sure| sure) };
        }
        match (relation(terms, condition, outcome), terms.node(condition)) {
            (Some(Relation::AtLeastZero(form)), _) => self.proves(terms, &form),
            (Some(Relation::Zero(form)), _) => self.proves(terms, &form) && self.proves(terms, &-&form),
            (Some(Relation::NotZero(form)), _) => {
                self.proves(terms, &(-&form + -1)) || self.proves(terms, &(form + -1))
            }
            (None, Node::Compute(Prim::Not, args)) => self.implies(terms, args[0], !outcome),
            (None, node) => *node == Node::Scalar(Scalar::Bool(outcome)),
        }
    }

    /// Whether `form >= 0`.
    pub fn proves(&self, terms: &Terms, form: &Affine) -> bool {
        if let Some(constant) = form.as_constant() {
            return constant >= 0;
        }
        if self.recent().iter().any(|fact| fact.parts == form.parts && fact.constant <= form.constant) {
            return true;
        }
        let mut system = self.relevant(terms, vec![-form + -1]);
        eliminate(&mut system, |_| false) || self.proves_by_cases(terms, form)
    }

    /// A polyhedron cannot say that a minimum or maximum is one of its operands.
    fn proves_by_cases(&self, terms: &Terms, form: &Affine) -> bool {
        let extremes = form.parts.iter().filter_map(|&(term, factor)| match terms.node(term) {
            Node::Compute(prim @ (Prim::Min | Prim::Max), args) => Some((term, factor, *prim, args)),
            _ => None,
        });
        // With more, the cases would multiply.
        let [(term, factor, prim, args)] = extremes.collect::<Vec<_>>()[..] else { return false };
        let mut cases = args.iter().map(|&arg| form.plus_times(&(terms.affine(arg) - &term.into()), factor));
        let holds = |case: Affine| case.is_modest() && self.proves(terms, &case);
        if (prim == Prim::Min) == (factor > 0) { cases.all(holds) } else { cases.any(holds) }
    }

    /// Forms that `form` never exceeds, made only of the terms that `keep` accepts.
    pub fn upper_bounds(&self, terms: &mut Terms, form: &Affine, keep: impl Fn(&Terms, Term) -> bool) -> Vec<Affine> {
        if form.terms().all(|term| keep(terms, term)) {
            return vec![form.clone()];
        }
        let mut system = self.relevant(terms, vec![form - &SUBJECT.into()]);
        if eliminate(&mut system, |term| term == SUBJECT || keep(terms, term)) {
            // Nothing satisfies the facts, so anything is a bound.
            return vec![Affine::constant(-1)];
        }
        let bound = |constraint: &Affine| match -constraint.coefficient(SUBJECT) {
            ..=0 => None,
            1 => Some(constraint.plus_times(&SUBJECT.into(), 1)),
            factor => {
                Some(terms.apply(Prim::Div, &constraint.plus_times(&SUBJECT.into(), factor), &Affine::constant(factor)))
            }
        };
        system.iter().filter_map(bound).collect()
    }

    /// The least of the [`Facts::upper_bounds`] of `form`; or with a `side` of -1, the greatest lower bound.
    pub fn bound(
        &self,
        terms: &mut Terms,
        form: &Affine,
        side: i128,
        keep: impl Fn(&Terms, Term) -> bool,
    ) -> Option<Affine> {
        let bounds = self.upper_bounds(terms, &form.times(side), keep);
        terms.extreme(if side > 0 { Prim::Min } else { Prim::Max }, bounds.iter().map(|bound| bound.times(side)))
    }

    fn recent(&self) -> &[Affine] {
        &self.holds[self.holds.len().saturating_sub(RECENT)..]
    }

    /// Adds the facts that share terms with the system, directly or not, and what those terms' own definitions say.
    fn relevant(&self, terms: &Terms, mut system: Vec<Affine>) -> Vec<Affine> {
        let mut unused: Vec<_> = self.recent().iter().collect();
        let (mut seen, mut next) = (vec![SUBJECT], 0);
        while next < system.len() && system.len() < MOST_CONSTRAINTS {
            for position in 0..system[next].parts.len() {
                let term = system[next].parts[position].0;
                if !seen.contains(&term) {
                    seen.push(term);
                    system.extend(unused.extract_if(.., |fact| fact.coefficient(term) != 0).cloned());
                    self.describe(terms, term, &mut system);
                }
            }
            next += 1;
        }
        system
    }

    fn describe(&self, terms: &Terms, term: Term, system: &mut Vec<Affine>) {
        let (own, range) = (Affine::from(term), terms.range(term));
        if range.low > -TELLING_BOUND {
            system.push(own.clone() + -i128::from(range.low));
        }
        if range.high < TELLING_BOUND && !matches!(terms.node(term), Node::Opaque(_)) {
            system.push(-&own + range.high.into());
        }
        let Node::Compute(prim, args) = terms.node(term) else { return };
        let (a, b) = (terms.affine(args[0]), terms.affine(args[args.len() - 1]));
        match (prim, b.as_constant()) {
            (Prim::Min, _) => system.extend([a - &own, b - &own]),
            (Prim::Max, _) => system.extend([&own - a, &own - b]),
            (Prim::Div, Some(divisor @ 1..0x1_0000_0000)) => {
                let remainder = a.plus_times(&own, -divisor);
                system.extend([-&remainder + (divisor - 1), remainder]);
            }
            // A remainder exists only if its modulus is not 0.
            (Prim::Mod, _) if terms.range(args[1]).low >= 0 || self.without(term).proves(terms, b) => {
                system.extend([b - &own + -1, own]);
            }
            _ => {}
        }
    }

    /// The facts about terms older than this one, which cannot lead back to it.
    fn without(&self, term: Term) -> Facts {
        Facts::of(self.recent().iter().filter(|fact| fact.terms().all(|other| other < term)).cloned().collect())
    }
}

/// Projects away the terms that `keep` refuses. Gives true if the constraints prove to have no solution.
fn eliminate(system: &mut Vec<Affine>, keep: impl Fn(Term) -> bool) -> bool {
    loop {
        system.retain(Affine::is_modest);
        *system = system.drain(..).map(Affine::tightened).collect();
        system.sort_unstable();
        system.dedup_by(|weaker, kept| weaker.parts == kept.parts);
        if system.first().and_then(Affine::as_constant).is_some_and(|constant| constant < 0) {
            return true;
        }
        system.truncate(MOST_CONSTRAINTS);
        // For each term, how many constraints bound it from above and from below.
        let mut counts: Vec<(Term, [isize; 2])> = Vec::new();
        for &(term, coefficient) in system.iter().flat_map(|constraint| &constraint.parts) {
            let at = counts.iter().position(|count| count.0 == term).unwrap_or_else(|| {
                counts.push((term, [0; 2]));
                counts.len() - 1
            });
            counts[at].1[usize::from(coefficient > 0)] += 1;
        }
        let growth = |&(_, [above, below]): &(Term, [isize; 2])| above * below - above - below;
        let Some((term, _)) = counts.into_iter().filter(|count| !keep(count.0)).min_by_key(growth) else {
            return false;
        };
        let above: Vec<_> = system.extract_if(.., |constraint| constraint.coefficient(term) < 0).collect();
        let below: Vec<_> = system.extract_if(.., |constraint| constraint.coefficient(term) > 0).collect();
        for upper in &above {
            let combine =
                |lower: &Affine| upper.times(lower.coefficient(term)).plus_times(lower, -upper.coefficient(term));
            system.extend(below.iter().map(combine));
        }
    }
}

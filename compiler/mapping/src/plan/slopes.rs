//! Bounds how far the dependences of a stencil reach along each axis, which is how far its tiles must lean.

use crystal_core::Prim;
use crystal_machine::{Atom, Builder, Collector, Grouping, Merge, Op};
use crystal_value::Type;

use crate::analysis::affine::Affine;
use crate::analysis::facts::Facts;
use crate::analysis::reads::Visible;
use crate::analysis::terms::{Bindings, Node, Term, Terms};
use crate::plan::Plan;
use crate::plan::schedule::Nest;
use crate::rewrite::arithmetic::{Arithmetic, at_once};

const TILED_AXES: usize = 2;
/// No table is this long, so a longer shift need not be known exactly.
const FAR: i64 = 1 << 48;

/// A bound on how far the dependences reach along an axis.
#[derive(Clone, Default)]
pub struct Slope {
    constant: i64,
    /// Tuples whose elements are shifts, each with the leaf that is.
    data: Vec<(Term, usize)>,
}

/// The slopes of the leading space axes that have one, if each step is a sequence of parallel nests of one rank.
pub fn slopes(terms: &Terms, plan: &Plan, visible: &Visible) -> Option<Vec<Slope>> {
    let ([Nest::Sequential(_, stages)], rank) = (&plan.nests[..], plan.axes[0].len()) else { return None };
    if !stages.iter().all(Nest::is_parallel) || plan.axes.iter().any(|axes| axes.len() != rank) {
        return None;
    }
    let slopes = Vec::from_iter((1..rank).take(TILED_AXES).map_while(|axis| slope(terms, plan, visible, axis)));
    (!slopes.is_empty()).then_some(slopes)
}

fn slope(terms: &Terms, plan: &Plan, visible: &Visible, axis: usize) -> Option<Slope> {
    let (first, mut slope) = (&plan.axes[0][axis], Slope::default());
    let is_shared = plan.axes.iter().all(|axes| (&axes[axis].low, &axes[axis].high) == (&first.low, &first.high));
    let length = is_shared.then(|| &first.high - &first.low + 1);
    for read in &plan.dependences {
        let own = &read.own[plan.axes[read.reader][axis].index];
        let source = &read.index[plan.axes[read.source][axis].index];
        let shift = source - own;
        if let [(term, 1 | -1)] = shift.parts[..]
            && let Node::Fetch(tuple, _, leaf) = *terms.node(term)
        {
            slope.data.push((visible.has_term(terms, tuple).then_some(tuple)?, leaf));
            slope.constant = slope.constant.max(shift.constant.abs().min(FAR.into()) as i64);
        } else {
            let reach = Reach { terms, own, length: length.as_ref() };
            slope.constant = slope.constant.max(reach.of(source, &read.facts)?.min(FAR.into()) as i64);
        }
    }
    slope.data.sort_unstable();
    slope.data.dedup();
    Some(slope)
}

/// Measures how far an index lies from the reader's own, around a ring if all the tables have one length.
struct Reach<'a> {
    terms: &'a Terms,
    own: &'a Affine,
    length: Option<&'a Affine>,
}

impl Reach<'_> {
    fn of(&self, index: &Affine, facts: &Facts) -> Option<i128> {
        let terms = self.terms;
        let turned = |turns| Some((index - self.own).plus_times(self.length.filter(|_| turns != 0)?, turns));
        let shifts = || [index - self.own].into_iter().chain([-1, 1].into_iter().filter_map(turned));
        if let Some(shift) = shifts().filter_map(|shift| shift.as_constant()).map(i128::abs).min() {
            return Some(shift);
        }
        for &(term, _) in index.parts.iter().filter(|part| part.1 == 1) {
            let instead = |value: Term| index.plus_times(&(terms.affine(value) - &term.into()), 1);
            let cases = match *terms.node(term) {
                Node::Compute(Prim::Mod, ref args) if Some(terms.affine(args[1])) == self.length => {
                    vec![(args[0], facts.clone())]
                }
                Node::Compute(prim @ (Prim::Min | Prim::Max), ref args) => {
                    let wins = |one: Term, other: Term| {
                        let lead =
                            (terms.affine(one) - terms.affine(other)).times(if prim == Prim::Max { 1 } else { -1 });
                        (one, facts.with(terms, [lead]))
                    };
                    vec![wins(args[0], args[1]), wins(args[1], args[0])]
                }
                Node::Choose(condition, then, otherwise) => {
                    Vec::from([(then, true), (otherwise, false)].map(|(arm, holds)| {
                        let mut facts = facts.clone();
                        facts.assume(terms, condition, holds);
                        (arm, facts)
                    }))
                }
                _ => continue,
            };
            return cases
                .into_iter()
                .try_fold(0, |most, (value, facts)| Some(most.max(self.of(&instead(value), &facts)?)));
        }
        let is_within = |limit: i128, shift: &Affine| {
            [1, -1].into_iter().all(|sign| facts.proves(terms, &(shift.times(sign) + limit)))
        };
        [1, 2, 4, 16].into_iter().find(|&limit| shifts().any(|shift| is_within(limit, &shift)))
    }
}

impl Slope {
    pub fn compute(&self, builder: &mut Builder, terms: &Terms) -> Atom {
        let mut longest = 0.into();
        for &(tuple, leaf) in &self.data {
            let tuple = terms.compute_term(tuple, &Bindings::default(), builder).reg().expect("a tuple is a register");
            let (port, size) = (builder.port(), builder.size(tuple));
            builder.begin();
            at_once(builder, "shift", size, |builder, position| {
                let shift = builder.fetch(tuple, position)[leaf];
                let shift = builder.clamp(shift, -FAR, FAR);
                let values = vec![builder.compute(Prim::Abs, &[shift])];
                builder.push(Vec::new(), Op::Send { port, values });
            });
            let collector = Collector::Merge { merge: Merge::Leafwise(vec![Prim::Max]), grouping: Grouping::Free };
            let op = Op::Collect { port, collector, body: builder.end(Vec::new()) };
            let greatest = builder.value(op, &Type::record([Type::Bool, Type::Int]))[1];
            longest = builder.greatest(longest, greatest);
        }
        let slope = builder.add(longest, self.constant);
        builder.greatest(slope, 1)
    }
}

//! The index set that a sweep covers, and what its consumers demand of it.

use crystal_core::{Cause, Prim};
use crystal_machine::{Atom, Equation, Failure, Op, Program, Reg, Step};

use crate::analysis::affine::Affine;
use crate::analysis::facts::{Facts, as_constraints};
use crate::analysis::reads::{Read, Visible};
use crate::analysis::terms::{Bindings, Term, Terms};
use crate::plan::schedule::Direction;

#[derive(Clone)]
pub struct Domain {
    pub params: Vec<Reg>,
    /// The same, as terms.
    pub indices: Vec<Term>,
    /// The conditions of the `over`, in order, each with the step that checks it.
    pub declared: Vec<(Term, Step)>,
    /// The affine ones among them, as forms that are at least 0.
    pub constraints: Vec<Affine>,
    /// The others.
    pub filters: Vec<Term>,
    /// More constraints, which every element that is needed satisfies.
    pub hull: Vec<(Affine, Ground)>,
}

/// Why a constraint of the hull holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ground {
    Proved,
    /// An element beyond it is guessed to be a base case.
    Guards,
    /// No read is expected to go beyond it.
    Hoped,
}

/// Whether a step of an element's procedure checks the equation's own `over`.
pub fn is_domain_check(step: &Step, equation: &Equation, params: &[Reg]) -> bool {
    let Op::Check { failure: Failure::Undefined(Cause::OutsideDomain { equation: name }, shown), .. } = &step.op else {
        return false;
    };
    let arguments = shown.iter().flat_map(|value| &value.leaves).copied();
    equation.declared && *name == equation.name && arguments.eq(params.iter().map(|&param| Atom::from(param)))
}

impl Domain {
    pub fn declared(program: &Program, terms: &mut Terms, equation: &Equation) -> Domain {
        let proc = &program[equation.element];
        let indices = proc.params.iter().map(|&param| terms.of(param.into())).collect();
        let (mut declared, mut constraints, mut filters) = (Vec::new(), Vec::new(), Vec::new());
        for step in proc.body.steps.iter().filter(|step| is_domain_check(step, equation, &proc.params)) {
            let Op::Check { condition, .. } = step.op else { continue };
            let condition = terms.of(condition);
            declared.push((condition, step.clone()));
            // After a filter, an affine condition may be undefined where the filter fails.
            match as_constraints(terms, condition).filter(|_| filters.is_empty()) {
                Some(forms) => constraints.extend(forms),
                None => filters.push(condition),
            }
        }
        Domain { params: proc.params.clone(), indices, declared, constraints, filters, hull: Vec::new() }
    }

    /// Whether its conditions can be tested away from the element's own procedure.
    pub fn is_portable(&self, terms: &Terms, visible: &Visible) -> bool {
        let known = |&reg: &Reg| self.params.contains(&reg) || visible.has(terms, reg);
        self.declared.iter().all(|(condition, _)| terms.regs(*condition).iter().all(known))
    }

    pub fn all_constraints(&self) -> impl Iterator<Item = &Affine> {
        self.constraints.iter().chain(self.hull.iter().map(|constraint| &constraint.0))
    }

    /// Whether the facts show that an index satisfies one of the constraints.
    pub fn admits(&self, terms: &Terms, facts: &Facts, constraint: &Affine, index: &[Affine]) -> bool {
        self.at(terms, constraint, index).is_some_and(|form| facts.proves(terms, &form))
    }

    /// A form over the indices, at other values of them.
    pub fn at(&self, terms: &Terms, form: &Affine, index: &[Affine]) -> Option<Affine> {
        let mut value = Affine::constant(form.constant);
        for &(term, factor) in &form.parts {
            match self.indices.iter().position(|&own| own == term) {
                Some(at) => value = value.plus_times(&index[at], factor),
                None if terms.regs(term).iter().any(|reg| self.params.contains(reg)) => return None,
                None => value = value.plus_times(&term.into(), factor),
            }
        }
        Some(value).filter(Affine::is_modest)
    }

    pub fn bindings(&self, index: &[Atom]) -> Bindings {
        self.indices.iter().copied().zip(index.iter().copied()).collect()
    }

    fn facts(&self) -> Facts {
        Facts::of(self.all_constraints().cloned().collect())
    }

    /// The greatest value of an index, or the least for a `side` of -1, given those at the positions `outer`.
    pub fn bound(&self, terms: &mut Terms, index: usize, side: i128, outer: &[usize]) -> Option<Affine> {
        let inner: Vec<_> = (0..self.params.len()).filter(|at| !outer.contains(at)).map(|at| self.params[at]).collect();
        let keep = |terms: &Terms, term| !terms.regs(term).iter().any(|reg| inner.contains(reg));
        self.facts().bound(terms, &self.indices[index].into(), side, keep)
    }

    /// Whether no index of the domain lies beyond `limit` on this side.
    pub fn stays_within(&self, terms: &Terms, index: usize, side: i128, limit: &Affine) -> bool {
        self.facts().proves(terms, &(limit - &self.indices[index].into()).times(side))
    }

    /// If it is a box, its constraints written in other indices: `names[k]` for the one at position `order[k]`.
    pub fn as_box(&self, terms: &Terms, order: &[usize], names: &[Term]) -> Option<Vec<Affine>> {
        let rename = |constraint: &Affine| {
            let own = |term: Term| terms.regs(term).iter().any(|reg| self.params.contains(reg));
            match constraint.parts.iter().filter(|part| own(part.0)).collect::<Vec<_>>()[..] {
                [] => Some(constraint.clone()),
                [&(index, coefficient)] => {
                    let name = names[order.iter().position(|&at| self.indices[at] == index)?];
                    Some(constraint.plus_times(&(&Affine::from(name) - &index.into()), coefficient))
                }
                _ => None,
            }
        };
        let mut constraints: Vec<_> = self.all_constraints().map(rename).collect::<Option<_>>()?;
        constraints.sort();
        self.filters.is_empty().then_some(constraints)
    }
}

/// The furthest that any equation's domain goes along a direction.
pub fn end_of(terms: &mut Terms, domains: &[Domain], direction: &Direction) -> Option<Affine> {
    let side = direction.sign();
    let ends = direction.indices.iter().map(|(&equation, &index)| domains[equation].bound(terms, index, side, &[]));
    let ends: Vec<_> = ends.collect::<Option<_>>()?;
    terms.extreme(outermost(side), ends)
}

pub fn outermost(side: i128) -> Prim {
    if side > 0 { Prim::Max } else { Prim::Min }
}

/// What is demanded of a system from outside, in terms of what is `visible` where its sweep will run.
pub struct Demand<'a> {
    pub reads: &'a [Read],
    pub visible: &'a Visible,
}

impl Demand<'_> {
    /// For each read, how far it may go along a direction.
    pub fn limits(&self, terms: &mut Terms, direction: &Direction) -> Vec<Option<Affine>> {
        let limit = |read: &Read| {
            let index = &read.index[direction.indices[&read.equation]];
            read.facts.bound(terms, index, direction.sign(), |terms, term| self.visible.has_term(terms, term))
        };
        self.reads.iter().map(limit).collect()
    }

    /// How far the reads go along a direction, if that is known and may be short of where the domains end.
    pub fn limit(&self, terms: &mut Terms, domains: &[Domain], direction: &Direction) -> Option<Affine> {
        let limits: Vec<_> = self.limits(terms, direction).into_iter().collect::<Option<_>>()?;
        let side = direction.sign();
        let covers = |limit: &Affine| {
            direction
                .indices
                .iter()
                .all(|(&equation, &index)| domains[equation].stays_within(terms, index, side, limit))
        };
        if limits.iter().any(covers) { None } else { terms.extreme(outermost(side), limits) }
    }
}

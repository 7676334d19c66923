//! Removes the checks, guards and remainders that the loops and guards around them make needless, and classes the
//! communications that are not classed yet.

use crystal_core::Prim;
use crystal_machine::{Atom, Block, Op, Program, Reg, Route, Step};
use rustc_hash::FxHashMap;

use crate::affine::Affine;
use crate::edits::rename;
use crate::facts::Facts;
use crate::reads::{assume, assume_inside};
use crate::routes;
use crate::terms::Terms;

pub fn remove_proved(program: &mut Program) {
    let mut prover = Prover { terms: Terms::new(program), renames: FxHashMap::default(), space: Vec::new() };
    for proc in prover.terms.procs.clone() {
        prover.block(&mut program[proc].body, &mut Facts::default());
    }
    rename(program, &prover.renames);
}

struct Prover {
    terms: Terms,
    renames: FxHashMap<Reg, Atom>,
    /// The indices of the processor spaces around the step.
    space: Vec<Affine>,
}

impl Prover {
    fn block(&mut self, block: &mut Block, facts: &mut Facts) {
        for step in std::mem::take(&mut block.steps) {
            self.step(step, &mut block.steps, facts);
        }
    }

    fn step(&mut self, mut step: Step, kept: &mut Vec<Step>, facts: &mut Facts) {
        let terms = &mut self.terms;
        match &mut step.op {
            Op::Check { condition, .. } => {
                let term = terms.of(*condition);
                if facts.implies(terms, term, true) {
                    return;
                }
                assume(*condition, true, terms, facts);
            }
            Op::If { condition, then, otherwise } => {
                let term = terms.of(*condition);
                if let Some(holds) = [true, false].into_iter().find(|&outcome| facts.implies(terms, term, outcome)) {
                    let arm = std::mem::take(if holds { then } else { otherwise });
                    self.renames.extend(step.results.into_iter().zip(arm.results));
                    return arm.steps.into_iter().for_each(|inner| self.step(inner, kept, facts));
                }
            }
            Op::Compute { prim: Prim::Mod, args, .. } => {
                let (term, [value, modulus]) = (terms.of(args[0]), [args[0], args[1]].map(|arg| terms.affine_of(arg)));
                if terms.is_int(term) && facts.proves(terms, &value) && facts.proves(terms, &(&modulus - &value + -1)) {
                    self.renames.insert(step.results[0], args[0]);
                    return;
                }
            }
            Op::Fetch { index, route, .. } => {
                let source = [terms.affine_of(*index)];
                *route = routes::classify(terms, &self.space, &source);
            }
            Op::Get { index, route: route @ Route::General, .. } => {
                let source: Vec<_> = index.iter().map(|&atom| terms.affine_of(atom)).collect();
                *route = routes::classify(terms, &self.space, &source);
            }
            _ => {}
        }
        let outer = self.space.len();
        if !matches!(step.op, Op::Iterate { .. }) {
            self.space.extend(step.op.axes().into_iter().map(|axis| self.terms.affine_of(axis.index.into())));
        }
        for which in 0..step.op.blocks().len() {
            facts.scoped(|facts| {
                assume_inside(&step.op, which, &mut self.terms, facts);
                self.block(step.op.blocks_mut().remove(which), facts);
            });
        }
        self.space.truncate(outer);
        kept.push(step);
    }
}

//! Removes the checks, guards and remainders that the loops and guards around them make needless, and classes the
//! communications that are not classed yet.

use crystal_core::Prim;
use crystal_machine::{Atom, Block, Builder, Op, Program, Reg, Route, Step};
use crystal_value::Type;
use rustc_hash::FxHashMap;

use crate::analysis::affine::Affine;
use crate::analysis::facts::Facts;
use crate::analysis::reads::{assume, assume_inside};
use crate::analysis::routes;
use crate::analysis::terms::Terms;
use crate::rewrite::arithmetic::Arithmetic;
use crate::rewrite::edits::rename;

pub fn remove_proved(program: Program) -> Program {
    let (terms, builder) = (Terms::new(&program), Builder::new(program));
    let mut prover = Prover { builder, terms, renames: FxHashMap::default(), space: Vec::new() };
    for proc in prover.terms.procs.clone() {
        let mut body = std::mem::take(&mut prover.builder.program[proc].body);
        prover.block(&mut body, &mut Facts::default());
        prover.builder.program[proc].body = body;
    }
    rename(&mut prover.builder.program, &prover.renames);
    prover.builder.program
}

struct Prover {
    builder: Builder,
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
            Op::Compute { prim: Prim::Mod, args, .. } if self.builder.program.ty(args[0]) == Type::Int => {
                let [mut value, modulus] = [args[0], args[1]].map(|arg| terms.affine_of(arg));
                let reduced = &value - &modulus;
                // `(i - 1 + n) mod n` is the habit of languages whose remainder can be negative.
                if reduced.parts.len() <= value.parts.len()
                    && reduced.terms().all(|term| value.coefficient(term) == reduced.coefficient(term))
                    && (reduced.parts.len() < value.parts.len() || reduced.constant.abs() < value.constant / 8)
                    && self.builder.range(args[1]).low >= 0
                    && self.builder.range(args[0]).low > i64::MIN / 2
                    && self.builder.range(args[1]).high < i64::MAX / 2
                {
                    self.builder.span = step.span;
                    self.builder.begin();
                    (args[0], value) = (self.builder.sub(args[0], args[1]), reduced);
                    kept.extend(self.builder.end(Vec::new()).steps);
                }
                if facts.proves(terms, &value) && facts.proves(terms, &(&modulus - &value + -1)) {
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

//! Lets a cell be undefined without ending the sweep, for a domain with holes that nothing needs.
//!
//! A block gains a last result that says whether it has a value. A failed check skips the rest of its block, and a
//! merge takes that flag as one more leaf. The flag is stored with the cell, and a read checks it in turn. Whatever else
//! fails, such as an overflow or a call, still ends the sweep.

use crystal_core::Prim;
use crystal_machine::{Atom, Block, Builder, Collector, Failure, Kind, Merge, Op, Port, Replay, Step, SystemKey};
use crystal_value::Type;

pub fn tolerate(builder: &mut Builder, block: Block, system: SystemKey) -> Block {
    Tolerance { builder, system, merges: Vec::new() }.block(block)
}

struct Tolerance<'a> {
    builder: &'a mut Builder,
    system: SystemKey,
    /// The merges around the step that take a flag, each with the types of its other leaves.
    merges: Vec<(Port, Vec<Type>)>,
}

impl Tolerance<'_> {
    fn is_hole(&self, failure: &Failure) -> bool {
        match failure {
            Failure::Undefined(..) => true,
            Failure::Replay(replay) => matches!(replay, Replay::Demand(system) if *system == self.system),
        }
    }

    fn block(&mut self, Block { steps, mut results }: Block) -> Block {
        let types: Vec<_> = results.iter().map(|&result| self.builder.program.kind(result)).collect();
        results.push(true.into());
        // The block so far, cut wherever a flag decides whether it goes on.
        let (mut parts, mut last) = (Vec::new(), Vec::new());
        for step in steps {
            let span = step.span;
            if matches!(&step.op, Op::Fail(failure) if self.is_hole(failure)) {
                let nothing = self.nothing(&types);
                last.extend(nothing.steps);
                results = nothing.results;
                break;
            }
            if let Some(defined) = self.step(step, &mut last) {
                parts.push((std::mem::take(&mut last), defined, span));
            }
        }
        parts.into_iter().rev().fold(Block { steps: last, results }, |then, (mut steps, condition, span)| {
            let otherwise = self.nothing(&types);
            let kinds = types.iter().cloned().chain([Kind::Value(Type::Bool)]);
            let results: Vec<_> = kinds.map(|kind| self.builder.program.new_reg(kind, None)).collect();
            steps.push(Step { results: results.clone(), op: Op::If { condition, then, otherwise }, span });
            Block { steps, results: results.into_iter().map(Atom::Reg).collect() }
        })
    }

    fn nothing(&mut self, kinds: &[Kind]) -> Block {
        self.builder.block(|builder| {
            let types = kinds.iter().filter_map(|kind| if let Kind::Value(ty) = kind { Some(ty) } else { None });
            types.map(|ty| builder.blank(ty)).chain([false.into()]).collect()
        })
    }

    /// Adds the step, or what replaces it, and gives the flag that the steps after it depend on.
    fn step(&mut self, mut step: Step, steps: &mut Vec<Step>) -> Option<Atom> {
        let mut has_flag = true;
        match &mut step.op {
            Op::Check { condition, failure } if self.is_hole(failure) => return Some(*condition),
            Op::If { then, otherwise, .. } => {
                [then, otherwise].into_iter().for_each(|arm| *arm = self.block(std::mem::take(arm)));
            }
            Op::Trace { body, .. } => *body = self.block(std::mem::take(body)),
            Op::Collect { port, collector: Collector::Merge { merge: Merge::Leafwise(prims), .. }, body } => {
                let types = step.results[1..].iter().map(|&leaf| self.builder.program.ty(leaf.into())).collect();
                prims.push(Prim::And);
                self.merges.push((*port, types));
                self.sending(body);
                self.merges.pop();
            }
            op => {
                has_flag = false;
                match op {
                    Op::Forall { body, .. } if !self.merges.is_empty() => self.sending(body),
                    Op::Send { port, values } if self.merges.iter().any(|merge| merge.0 == *port) => {
                        values.push(true.into())
                    }
                    _ => {}
                }
            }
        }
        let flag = has_flag.then(|| self.builder.value_regs([Type::Bool])[0]);
        step.results.extend(flag);
        steps.push(step);
        flag.map(Atom::Reg)
    }

    /// Makes a block that gives nothing tell the innermost merge if it fails.
    fn sending(&mut self, block: &mut Block) {
        let Block { steps, results } = self.block(std::mem::take(block));
        let (port, types) = self.merges.last().cloned().expect("it is in a merge");
        let values = self.nothing(&Vec::from_iter(types.into_iter().map(Kind::Value))).results;
        let span = self.builder.span;
        let otherwise = Block {
            steps: vec![Step { results: Vec::new(), op: Op::Send { port, values }, span }],
            results: Vec::new(),
        };
        block.steps = steps;
        block.steps.push(Step {
            results: Vec::new(),
            op: Op::If { condition: results[0], then: Block::default(), otherwise },
            span,
        });
    }
}

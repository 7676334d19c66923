//! Gives an independent loop a *kernel*: a function that runs the same trips a vector at a time.
//!
//! ```text
//! forall start <= i < end { body }   =>   done = if there are enough trips and the kernel does not fail
//!                                                then as far as it went, else start
//!                                         forall done <= i < end { body }
//! ```
//!
//! A kernel fails wherever the body would, and wherever one of its own guesses is wrong, such as that an int fits a
//! narrow lane. The scalar loop then does every trip again, and alone tells what went wrong. Each lane does the
//! body's own operations in their own order, so results have the same bits at any width.
//!
//! Loops inside the body stay loops, with a trip of the outer loop in each lane. That is how ordered sums of floats
//! get lanes.

mod arithmetic;
mod checks;
mod control;
mod elementary;
mod kernel;
mod memory;
mod parity;
mod permutations;
mod plans;
mod reductions;
mod shapes;

use crate::build::Builder;
use crate::ir::*;
use crate::prune::prune;

use kernel::{Kernel, RESULT_BYTES};
use reductions::Reduction;

pub struct Vectoriser {
    bits: u32,
    first_kernel: usize,
    kernels: Vec<Function>,
    /// How many loops have got kernels that gather nothing.
    streaming: usize,
}

/// A loop as it was before the pass that is under way.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub function: &'a Function,
    pub each: &'a For,
    /// What has become of the values that it reads from outside.
    pub values: &'a [Option<Value>],
}

impl Vectoriser {
    /// Kernels are numbered from `first_kernel`.
    pub fn new(bits: u32, first_kernel: usize) -> Vectoriser {
        Vectoriser { bits, first_kernel, kernels: Vec::new(), streaming: 0 }
    }

    pub fn into_kernels(self) -> Vec<Function> {
        self.kernels
    }

    /// Changes whenever a loop gets a kernel that lanes on an outer loop could not better.
    pub fn progress(&self) -> usize {
        self.streaming
    }

    /// Emits `each`, which is what has become of the source, after the launch of its kernel if it can have one.
    pub fn emit_loop(&mut self, code: &mut Builder, mut each: For, source: Source) -> Vec<Value> {
        if let Some(reductions) = reductions::find(source.function, source.each) {
            let plans =
                plans::plans(self.bits, &source.each.body, code.facts().difference(each.end, each.start), &reductions);
            if let Some(kernel) = kernel::write(code, &each, source, &reductions, &plans) {
                self.streaming += usize::from(!kernel.gathers);
                each.initial = self.launch_if_long(code, &each, &reductions, kernel);
                each.start = each.initial.remove(0);
            }
        }
        let types = code.types_of(&each.state);
        code.emit(Op::For(Box::new(each)), &types)
    }

    /// Gives the index and the state that are reached.
    fn launch_if_long(
        &mut self,
        code: &mut Builder,
        each: &For,
        reductions: &[Reduction],
        kernel: Kernel,
    ) -> Vec<Value> {
        let end = code.binary(Binary::Max, each.end, each.start);
        let trips = code.binary(Binary::Subtract, end, each.start);
        let fewest = kernel.plans.last().map_or(0, |plan| plan.fewest_trips());
        let enough = code.compare(Comparison::LessEqual, i64::from(fewest), trips);
        if code.known(enough) == Some(1) {
            return self.launch(code, each, reductions, kernel, trips);
        }
        code.open();
        let reached = self.launch(code, each, reductions, kernel, trips);
        let launched = code.close(reached);
        code.open();
        let skipped = code.close([&[each.start], &each.initial[..]].concat());
        code.branch(enough, launched, skipped)
    }

    fn launch(
        &mut self,
        code: &mut Builder,
        each: &For,
        reductions: &[Reduction],
        kernel: Kernel,
        mut trips: Value,
    ) -> Vec<Value> {
        let Kernel { mut function, plans, arguments, results, .. } = kernel;
        if !reductions.iter().all(Reduction::is_idempotent) {
            // The widest version that can have whole vectors.
            trips = plans.iter().rev().fold(trips, |fewer, plan| {
                let whole = code.binary(Binary::And, trips, -i64::from(plan.lanes));
                let fits = code.compare(Comparison::LessEqual, i64::from(plan.lanes), trips);
                code.select(fits, whole, fewer)
            });
        }
        prune(&mut function);
        let offset = |inst: &Inst| match inst.op {
            Op::Load(address, _) | Op::Broadcast(address) if address.base == function.params[0] => Some(address.offset),
            _ => None,
        };
        let mut read = Vec::new();
        function.body.walk(&mut |inst| read.extend(offset(inst)));
        let word = |number: usize| kernel::argument_offset(results.len(), number);
        let block = code.emit(Op::Local(word(arguments.len() + 1) as u32), &[Ty::Int])[0];
        for (number, &argument) in
            [trips].iter().chain(&arguments).enumerate().filter(|&(number, _)| read.contains(&word(number)))
        {
            let (cell, argument) = match code.type_of(argument) {
                Ty::Float => (Cell::Float, argument),
                Ty::Bool => (Cell::Int, code.unary(Unary::BoolToInt, argument)),
                _ => (Cell::Int, argument),
            };
            code.store(Address::at(block, word(number)), cell, argument);
        }
        let id = FunctionId((self.first_kernel + self.kernels.len()) as u32);
        self.kernels.push(function);
        let mut failed = code.emit(Op::Launch(id, block), &[Ty::Bool])[0];

        let mut reached = vec![code.binary(Binary::Add, each.start, trips)];
        for (number, ((reduction, &cell), &initial)) in reductions.iter().zip(&results).zip(&each.initial).enumerate() {
            let result = code.load(Address::at(block, number as i32 * RESULT_BYTES), cell);
            let (total, overflowed) = reduction.finish(code, initial, result);
            failed = code.binary(Binary::Or, failed, overflowed);
            reached.push(total);
        }
        let before = [each.start].into_iter().chain(each.initial.iter().copied());
        before.zip(reached).map(|(before, after)| code.select(failed, before, after)).collect()
    }
}

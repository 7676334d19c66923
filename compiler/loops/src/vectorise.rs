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
mod reductions;
mod shapes;

use crate::build::Builder;
use crate::ir::*;
use crate::prune::prune;

use kernel::{Kernel, Plan, RESULT_BYTES};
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

/// A larger body takes longer to compile than is likely to be saved.
const MOST_INSTRUCTIONS: usize = 1000;

/// Floating-point units want about eight independent chains, and the sums need not all come from one state.
const MOST_INTERLEAVED: u32 = 4;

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
            let plans = self.plans(code, &each, source, &reductions);
            let write = |plan| kernel::write(code, &each, source, &reductions, plan);
            let mut kernels: Vec<_> = plans.iter().copied().map_while(write).collect();
            if kernels.first().is_some_and(|kernel| kernel.wants_more_lanes) {
                kernels.splice(..0, write(Plan { lanes: 2 * plans[0].lanes, ..plans[0] }));
            }
            self.streaming += usize::from(kernels.first().is_some_and(|kernel| !kernel.gathers));
            if !kernels.is_empty() {
                let mut reached = self.choose(code, &each, &reductions, &mut kernels.into_iter());
                each.start = reached.remove(0);
                each.initial = reached;
            }
        }
        let types = code.types_of(&each.state);
        code.emit(Op::For(Box::new(each)), &types)
    }

    /// The kernels that are worth trying, the widest first.
    fn plans(&self, code: &Builder, each: &For, source: Source, reductions: &[Reduction]) -> Vec<Plan> {
        let body = &source.each.body;
        if self.bits < 128 || !control::is_supported(body) || body.size() > MOST_INSTRUCTIONS {
            return Vec::new();
        }
        let trips = code.facts().difference(each.end, each.start);
        let has = |lane| body.any(|op| op.cell().is_some_and(|cell| cell.lane() == lane));
        let narrowest = [Lane::I16, Lane::I32].into_iter().find(|&lane| has(lane)).unwrap_or(Lane::I64);
        let lanes = self.bits / 8 / narrowest.bytes();

        // A chain from trip to trip runs at the speed of its latency, unless others run beside it.
        let mut chains = reductions.iter().filter(|reduction| reduction.ty == Ty::Float).count();
        body.walk(&mut |inst| {
            if matches!(inst.op, Op::For(_) | Op::While { .. }) {
                chains = chains.max(inst.results.len());
            }
        });
        let registers = if self.bits == 512 { 24 } else { 12 };
        let room = u32::checked_div(registers, chains as u32).unwrap_or(1).clamp(1, MOST_INTERLEAVED);
        let copies = (0..=room.ilog2()).rev().map(|log| 1 << log).find(|copies| trips.high >= (copies * lanes).into());

        let plan = |copies| Plan { bits: self.bits, lanes: copies * lanes, narrowest };
        match copies {
            Some(copies) if copies > 1 && trips.low < (copies * lanes).into() => vec![plan(copies), plan(1)],
            _ => copies.map(plan).into_iter().collect(),
        }
    }

    /// Launches the first kernel that there are enough trips for. Gives the index and the state that are reached.
    fn choose(
        &mut self,
        code: &mut Builder,
        each: &For,
        reductions: &[Reduction],
        kernels: &mut dyn Iterator<Item = Kernel>,
    ) -> Vec<Value> {
        let Some(kernel) = kernels.next() else { return [&[each.start], &each.initial[..]].concat() };
        let end = code.binary(Binary::Max, each.end, each.start);
        let trips = code.binary(Binary::Subtract, end, each.start);
        let enough = code.compare(Comparison::LessEqual, i64::from(kernel.lanes), trips);
        if code.known(enough) == Some(1) {
            return self.launch(code, each, reductions, kernel, trips);
        }
        code.open();
        let reached = self.launch(code, each, reductions, kernel, trips);
        let launched = code.close(reached);
        code.open();
        let reached = self.choose(code, each, reductions, kernels);
        let otherwise = code.close(reached);
        code.branch(enough, launched, otherwise)
    }

    fn launch(
        &mut self,
        code: &mut Builder,
        each: &For,
        reductions: &[Reduction],
        kernel: Kernel,
        mut trips: Value,
    ) -> Vec<Value> {
        let Kernel { mut function, lanes, arguments, results, .. } = kernel;
        if !reductions.iter().all(Reduction::is_idempotent) {
            trips = code.binary(Binary::And, trips, -i64::from(lanes));
        }
        prune(&mut function);
        let offset = |inst: &Inst| match inst.op {
            Op::Load(address, _) | Op::Broadcast(address) if address.base == function.params[0] => Some(address.offset),
            _ => None,
        };
        let read: Vec<_> = function.body.insts.iter().filter_map(offset).collect();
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

//! How many trips a kernel runs at once. It has a version for each plan, and takes the first that has trips enough.

use super::control::is_supported;
use super::reductions::Reduction;
use crate::ir::*;
use crate::range::Range;

#[derive(Clone, Copy)]
pub struct Plan {
    /// Of a register.
    pub bits: u32,
    /// How many trips run at once. A value takes as many registers as that needs.
    pub lanes: u32,
    /// The narrowest lane that ints may have.
    pub narrowest: Lane,
    /// Whether it is for fewer trips than that, with the other lanes masked off.
    pub partial: bool,
}

/// A larger body takes longer to compile than is likely to be saved.
const MOST_INSTRUCTIONS: usize = 1000;

/// Floating-point units want about eight independent chains, and the sums need not all come from one state.
const MOST_INTERLEAVED: u32 = 4;

/// A launch costs about as much as this many scalar trips.
const FEWEST_TRIPS: u32 = 6;

impl Plan {
    pub fn fewest_trips(&self) -> u32 {
        if self.partial { FEWEST_TRIPS } else { self.lanes }
    }
}

/// The plans that are worth trying, the widest first.
pub fn plans(bits: u32, body: &Block, trips: Range, reductions: &[Reduction]) -> Vec<Plan> {
    if bits < 128 || !is_supported(body) || body.size() > MOST_INSTRUCTIONS {
        return Vec::new();
    }
    let has = |lane| body.any(|op| op.cell().is_some_and(|cell| cell.lane() == lane));
    let narrowest = [Lane::I16, Lane::I32].into_iter().find(|&lane| has(lane)).unwrap_or(Lane::I64);
    let single = Plan { bits, lanes: bits / 8 / narrowest.bytes(), narrowest, partial: false };
    let fits = |plan: &Plan| trips.high >= plan.fewest_trips().into();

    // A chain from trip to trip runs at the speed of its latency, unless others run beside it.
    let mut chains = reductions.iter().filter(|reduction| reduction.ty == Ty::Float).count() as u32;
    body.walk(&mut |inst| {
        if matches!(inst.op, Op::For(_)) {
            chains = chains.max(inst.results.len() as u32);
        }
    });
    // But every lane waits for the slowest in a loop that may run for any time.
    let has_open_loop = body.any(|op| matches!(op, Op::While { .. }));
    let registers: u32 = if bits == 512 { 24 } else { 12 };
    let room =
        registers.checked_div(chains).filter(|_| !has_open_loop).map_or(1, |room| room.clamp(1, MOST_INTERLEAVED));
    let interleaved = (1..=room.ilog2()).rev().map(|log| Plan { lanes: single.lanes << log, ..single }).find(fits);

    // Only 512 bits have cheap masks for every cell.
    let has_partial = bits == 512
        && single.lanes >= 2 * FEWEST_TRIPS
        && reductions.iter().all(Reduction::is_idempotent)
        && !body.any(|op| matches!(op, Op::For(_) | Op::While { .. }));
    let partial = has_partial.then_some(Plan { partial: true, ..single });

    let mut plans: Vec<_> = [interleaved, Some(single), partial].into_iter().flatten().filter(fits).collect();
    if let Some(always) = plans.iter().position(|plan| trips.low >= plan.fewest_trips().into()) {
        plans.truncate(always + 1);
    }
    plans
}

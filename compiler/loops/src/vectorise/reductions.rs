//! Reductions. The body runs with the identity for its state, and so gives what one trip contributes. Each lane keeps
//! a total of those, in the narrowest lane that holds it.

use rustc_hash::FxHashMap;

use super::kernel::Writer;
use super::shapes::{Lanes, MASK, NARROW, Shape};
use crate::build::Builder;
use crate::ir::*;
use crate::range::Range;

#[derive(Clone, Copy)]
pub struct Reduction {
    pub op: Binary,
    pub ty: Ty,
    /// Whether it is a sum that fails on overflow.
    checked: bool,
}

/// The vectors that a loop carries from trip to trip.
pub struct Carried {
    pub initial: Vec<Value>,
    pub state: Vec<Value>,
    pub next: Vec<Value>,
    /// How they are grouped.
    pub like: Vec<Lanes>,
}

impl Carried {
    pub fn new(initial: &[Lanes], state: Vec<Lanes>, next: &[Lanes]) -> Carried {
        Carried {
            initial: Lanes::flatten(initial),
            state: Lanes::flatten(&state),
            next: Lanes::flatten(next),
            like: state,
        }
    }
}

/// The reduction that each value of a loop's state is, if all are and may be regrouped.
pub fn find(function: &Function, each: &For) -> Option<Vec<Reduction>> {
    let mut finder =
        Finder { partial: each.state.iter().copied().zip(0..).collect(), ops: vec![None; each.state.len()] };
    finder.block(&each.body)?;
    let reduction = |(number, next): (usize, &Value)| {
        let ty = function.type_of(*next);
        let (op, checked) = finder.ops[number].unwrap_or((Binary::Max, false));
        let op = match (ty, op) {
            (Ty::Bool, Binary::Min) => Binary::And,
            (Ty::Bool, Binary::Max) => Binary::Or,
            (Ty::Float, Binary::Add | Binary::Multiply) => return None,
            _ => op,
        };
        let regroups = op.is_commutative() && (!checked || op == Binary::Add);
        // `state or true` has been folded.
        let is_set = op == Binary::Or
            && function.body.insts.iter().any(|inst| matches!(inst.op, Op::Bool(true)) && inst.results == [*next]);
        (regroups && (is_set || finder.of(*next) == Some(number))).then_some(Reduction { op, ty, checked })
    };
    each.body.results.iter().enumerate().map(reduction).collect()
}

struct Finder {
    /// The values that hold part of a reduction, and which.
    partial: FxHashMap<Value, usize>,
    ops: Vec<Option<(Binary, bool)>>,
}

impl Finder {
    fn of(&self, value: Value) -> Option<usize> {
        self.partial.get(&value).copied()
    }

    /// Notes that `result` is one of two values, which must be alike.
    fn either(&mut self, result: Value, first: Value, second: Value) -> Option<()> {
        let which = self.of(first);
        self.partial.extend(which.map(|which| (result, which)));
        (which == self.of(second)).then_some(())
    }

    fn block(&mut self, block: &Block) -> Option<()> {
        block.insts.iter().try_for_each(|inst| self.inst(inst))
    }

    fn inst(&mut self, Inst { results, op }: &Inst) -> Option<()> {
        let mut partial = Vec::new();
        op.operands(|value| partial.extend(self.of(value)));
        match (op, &partial[..]) {
            (&Op::Binary(combine, ..) | &Op::Checked { op: combine, .. }, &[which]) => {
                let (found, checked) = self.ops[which].get_or_insert((combine, false));
                *checked |= matches!(op, Op::Checked { .. });
                self.partial.insert(results[0], which);
                (*found == combine).then_some(())
            }
            (&Op::Select(condition, then, otherwise), _) if self.of(condition).is_none() => {
                self.either(results[0], then, otherwise)
            }
            (Op::If { then, otherwise, .. }, []) => {
                self.block(then).and(self.block(otherwise))?;
                let arms = then.results.iter().zip(&otherwise.results);
                results.iter().zip(arms).try_for_each(|(&result, (&a, &b))| self.either(result, a, b))
            }
            (Op::Try { body, .. }, _) => {
                self.block(body)?;
                results.iter().zip(&body.results).try_for_each(|(&result, &value)| self.either(result, value, value))
            }
            (Op::For(each), _) if self.of(each.start).or(self.of(each.end)).is_none() => {
                each.state
                    .iter()
                    .zip(&each.initial)
                    .try_for_each(|(&state, &first)| self.either(state, first, first))?;
                self.block(&each.body)?;
                let ends = each.initial.iter().zip(&each.body.results);
                results.iter().zip(ends).try_for_each(|(&result, (&first, &next))| self.either(result, first, next))
            }
            (Op::While { body, .. }, []) => {
                self.block(body)?;
                body.results.iter().all(|&value| self.of(value).is_none()).then_some(())
            }
            _ => partial.is_empty().then_some(()),
        }
    }
}

impl Reduction {
    /// Whether a trip may be counted twice.
    pub fn is_idempotent(&self) -> bool {
        matches!(self.op, Binary::Min | Binary::Max | Binary::And | Binary::Or)
    }

    fn identity(&self) -> i64 {
        self.op.identity(self.ty).expect("a commutative operation has an identity")
    }

    /// Combines the caller's state with a lane that the kernel gave. Also tells whether that overflowed.
    pub fn finish(&self, code: &mut Builder, initial: Value, lane: Value) -> (Value, Value) {
        let result = if self.ty == Ty::Bool { code.compare(Comparison::NotEqual, lane, 0) } else { lane };
        let total = code.binary(self.op, initial, result);
        if !self.checked || total == result {
            return (total, code.boolean(false));
        }
        let [first, second] = [initial, result].map(|term| code.binary(Binary::Xor, term, total));
        let signs = code.binary(Binary::And, first, second);
        (total, code.compare(Comparison::Less, signs, 0))
    }
}

/// With at most this many trips, sums of 32-bit ints need no check, and counts fit in 32 bits.
const MOST_SUMMED: i64 = 1 << 30;

impl Writer<'_> {
    /// Writes the body of a loop that runs at least once and at most `trips` times.
    pub fn accumulate(&mut self, each: &For, reductions: &[Reduction], trips: Value) -> Option<Carried> {
        let (contributions, initial): (Vec<_>, Vec<_>) =
            self.contributions(each, reductions, trips)?.into_iter().unzip();
        let state = self.fresh(&initial);
        let combine = |((reduction, total), contribution)| self.combine(reduction, total, contribution);
        let next: Vec<_> = reductions.iter().zip(&state).zip(&contributions).map(combine).collect();
        self.settle();
        Some(Carried::new(&initial, state, &next))
    }

    /// Runs one trip of such a loop. Gives what it adds to each total, and the identity, in the lanes of that total.
    pub fn contributions(&mut self, each: &For, reductions: &[Reduction], trips: Value) -> Option<Vec<(Lanes, Lanes)>> {
        let identities: Vec<_> =
            reductions.iter().map(|reduction| self.constant(reduction.ty, reduction.identity())).collect();
        self.bind(&each.state, identities);
        let contributions = self.block(&each.body)?;
        let mut pairs = Vec::new();
        for (reduction, contribution) in reductions.iter().zip(&contributions) {
            let range = self.total_range(reduction, contribution, trips);
            let lane = self.common_lane(&[contribution]).max(self.lane_for(range));
            let identity = match (reduction.ty, lane) {
                (Ty::Bool, _) => -reduction.identity(),
                (_, Lane::I16) => reduction.identity().clamp(i16::MIN.into(), i16::MAX.into()),
                (_, Lane::I32) => reduction.identity().clamp(i32::MIN.into(), i32::MAX.into()),
                _ => reduction.identity(),
            };
            let contribution = self.lanes(contribution, lane);
            if lane == Lane::F64 {
                self.refuse_nans(&contribution);
            }
            pairs.push((contribution, Lanes { range, ..self.filled(lane, identity) }));
        }
        Some(pairs)
    }

    /// The range of the total of any of the contributions.
    fn total_range(&mut self, reduction: &Reduction, contribution: &Shape, trips: Value) -> Range {
        let range = contribution.range();
        match reduction.op {
            _ if reduction.ty == Ty::Bool => MASK,
            Binary::Min | Binary::Max => range,
            Binary::Add if range.within(NARROW) => {
                let few = self.code.compare(Comparison::LessEqual, trips, MOST_SUMMED);
                self.require(few);
                Range::exact(Binary::Multiply, range, Range::new(0, MOST_SUMMED.into()))
            }
            Binary::Add | Binary::Multiply => Range::FULL,
            _ => Range::signed(range.bits()),
        }
    }

    fn combine(&mut self, reduction: &Reduction, total: &Lanes, other: &Lanes) -> Lanes {
        if reduction.ty == Ty::Float {
            return self.zip(total, other, total.range, |this, a, b| {
                this.vector(VectorOp::Extreme(reduction.op, a, b), Lane::F64)
            });
        }
        if reduction.checked && total.range == Range::FULL {
            return Lanes { range: total.range, ..self.checked_lanes(reduction.op, total, other) };
        }
        self.lanewise(reduction.op, total, other, total.range)
    }

    /// A vector with the total of all the lanes in each.
    pub fn across(&mut self, reduction: &Reduction, totals: Lanes) -> Option<Value> {
        let one = |part| Lanes { parts: vec![part], ..totals };
        let mut total = totals.parts.iter().map(|&part| one(part)).reduce(|a, b| self.combine(reduction, &a, &b))?;
        for log in 0..self.width(total.lane).ilog2() {
            let other = one(self.vector(VectorOp::Exchange(total.parts[0], 1 << log), total.lane));
            total = self.combine(reduction, &total, &other);
        }
        Some(total.parts[0])
    }
}

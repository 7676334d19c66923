//! Arms that every other trip takes, as on a checkerboard. Under a mask, half of their lanes would idle. Instead they
//! run with half as many lanes, all of them wanted.

use rustc_hash::{FxHashMap, FxHashSet};

use super::kernel::Writer;
use super::shapes::{Lanes, Line, MASK, Shape};
use crate::ir::*;
use crate::range::Range;

/// A shorter arm costs less than the permutations around it.
const FEWEST_INSTRUCTIONS: usize = 16;

impl Writer<'_> {
    /// If a condition holds in every other lane, the first of those: 0 or 1.
    pub fn parity(&mut self, condition: Value) -> Option<Value> {
        let &Op::Compare(op @ (Comparison::Equal | Comparison::NotEqual), left, right) = self.definition(condition)?
        else {
            return None;
        };
        let (line, bit) = [(left, right), (right, left)].into_iter().find_map(|(low_bit, other)| {
            let &Op::Binary(Binary::And, int, one) = self.definition(low_bit)? else { return None };
            let (line, one, other) = (self.get(int).line()?, self.get(one), self.get(other));
            let alternates =
                line.stride % 2 != 0 && one.range() == Range::point(1) && other.range().within(Range::BOOL);
            Some((line, other.uniform().filter(|_| alternates)?))
        })?;
        let first = self.first_lane(line);
        let differs = self.code.binary(Binary::Xor, first, bit);
        let fails = self.code.binary(Binary::Xor, differs, i64::from(op == Comparison::NotEqual));
        Some(self.code.binary(Binary::And, fails, 1))
    }

    /// Whether an arm is better with half the lanes. If there are too few for that, the kernel asks for more.
    pub fn halves(&mut self, arm: &Block) -> bool {
        let gains = self.mask.is_none()
            && self.plan.narrowest > Lane::I16
            && arm.size() >= FEWEST_INSTRUCTIONS
            && !arm.any(|op| matches!(op, Op::Store(..)));
        let fits = self.part_count(self.plan.narrowest) >= 2;
        self.wants_more_lanes |= gains && !fits;
        gains && fits
    }

    /// Runs an arm in every other lane from `first`. Each of its results fills both lanes of a pair.
    pub fn alternately(&mut self, first: Value, arm: &Block) -> Option<Vec<Shape>> {
        let (mut outside, mut inside) = (arm.results.clone(), FxHashSet::<Value>::default());
        arm.walk(&mut |inst| {
            inside.extend(&inst.results);
            match &inst.op {
                Op::For(each) => inside.extend(each.state.iter().chain([&each.index])),
                Op::While { state, .. } => inside.extend(state),
                _ => {}
            }

            inst.op.operands(|value| outside.push(value));
            outside.extend(inst.op.blocks().flat_map(|block| &block.results));
        });
        outside.retain(|value| !inside.contains(value));
        let halved = |value| {
            let shape = self.get(value);
            (value, self.every_other(&shape, first))
        };
        let shapes: FxHashMap<_, _> = outside.into_iter().map(halved).collect();

        let zero = self.code.int(0);
        let outer = (std::mem::replace(&mut self.shapes, shapes), std::mem::replace(&mut self.offset, zero));
        self.plan.lanes /= 2;
        // Only what the arm defines has been halved, so nothing may look further back.
        let hidden: Vec<_> = self.definitions.extract_if(|value, _| !inside.contains(value)).collect();
        let results = self.sometimes(None, |this| this.block(arm));
        self.definitions.extend(hidden);
        let in_lanes = |shape: &Shape| match shape {
            Shape::Lanes(Lanes { range: MASK, .. }) => self.lanes(shape, self.plan.narrowest),
            _ => self.lanes(shape, self.common_lane(&[shape])),
        };
        let results: Option<Vec<_>> = results.map(|results| results.iter().map(in_lanes).collect());
        self.plan.lanes *= 2;
        (self.shapes, self.offset) = outer;
        Some(results?.iter().map(|lanes| self.doubled(lanes).into()).collect())
    }

    fn every_other(&mut self, shape: &Shape, first: Value) -> Shape {
        match shape {
            &Shape::Line(line) => {
                let (start, skipped) = (self.first_lane(line), self.code.binary(Binary::Multiply, first, line.stride));
                let origin = if line.stride == 0 { start } else { self.code.binary(Binary::Add, start, skipped) };
                Line { origin, stride: line.stride.wrapping_mul(2), ..line }.into()
            }
            Shape::Lanes(lanes) => {
                let order = self.order(lanes.lane, |this, number, unit| {
                    let (even, first) = (this.code.binary(Binary::Add, number, number), this.splat(first, unit));
                    this.code.binary(Binary::Add, even, first)
                });
                let pick = |pair: &[Value]| self.pick(pair[0], pair[1], order);
                Lanes { parts: lanes.parts.chunks(2).map(pick).collect(), ..*lanes }.into()
            }
        }
    }

    fn doubled(&mut self, lanes: &Lanes) -> Lanes {
        let orders = [0, self.width(lanes.lane) / 2].map(|skipped| {
            self.order(lanes.lane, |this, number, unit| {
                let pair = this.vector(VectorOp::Shift(Binary::ShiftRightLogical, number, 1), unit);
                let skipped = this.full(unit, skipped.into());
                this.code.binary(Binary::Add, pair, skipped)
            })
        });
        let parts = lanes.parts.iter().flat_map(|&part| orders.map(|order| self.permute(part, order)));
        Lanes { parts: parts.collect(), ..*lanes }
    }
}

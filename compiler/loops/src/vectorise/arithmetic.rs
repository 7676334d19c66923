//! Arithmetic on lines and on lanes. An int has 32-bit lanes where its range allows.

use super::kernel::Writer;
use super::shapes::{Lanes, Line, MASK, NARROW, Shape};
use crate::ir::*;
use crate::range::Range;

/// An int from outside that meets narrow cells is guessed to have this many bits, which leaves room for a few sums.
const GUESSED_BITS: u32 = 28;

/// Adding this to a whole float of the range [`EXACT`] leaves the int in the low bits.
const MAGIC: f64 = (3u64 << 51) as f64;
const EXACT: Range = Range::signed(51);

impl Writer<'_> {
    pub fn unary(&mut self, op: Unary, value: &Shape) -> Option<Shape> {
        let simple = matches!(op, Unary::Not | Unary::BoolToInt);
        if let Some(value) = value.uniform().filter(|_| simple) {
            let result = self.code.unary(op, value);
            return Some(self.uniform(result));
        }
        if let (Unary::BoolToInt, Shape::Lanes(mask)) = (op, value)
            && let Some(ints) = self.truths.get(&mask.parts)
        {
            return Some(ints.clone().into());
        }
        let float = value.lane() == Some(Lane::F64);
        let lanes = match op {
            Unary::Negate if !float => {
                let zero = self.constant(Ty::Int, 0);
                return self.binary(Binary::Subtract, Ty::Int, &zero, value);
            }
            Unary::Abs if !float => {
                let negated = self.unary(Unary::Negate, value)?;
                let greater = self.binary(Binary::Max, Ty::Int, value, &negated)?;
                return Some(greater.within(value.range().abs().wrapped()));
            }
            Unary::Popcount => self.popcount(value),
            Unary::TrailingZeros => {
                // The zeros are the bits that subtracting 1 sets.
                let (int, ones) = (self.lanes(value, Lane::I64), self.filled(Lane::I64, -1));
                let [less, flipped] = [Binary::Add, Binary::Xor].map(|op| self.lanewise(op, &int, &ones, Range::FULL));
                let zeros = self.lanewise(Binary::And, &less, &flipped, Range::FULL);
                self.popcount(&zeros.into())
            }
            Unary::Elementary(function) => {
                let argument = self.lanes(value, Lane::F64);
                self.elementary(function, &argument)
            }
            Unary::IntToFloat => self.float_of(value),
            Unary::FloatToInt => {
                let whole = self.lanes(value, Lane::F64);
                let size = self.map(&whole, Range::FULL, |this, part| this.code.unary(Unary::Abs, part));
                let limit = self.filled(Lane::F64, (EXACT.high as f64).to_bits() as i64);
                let large = self.zip(&limit, &size, MASK, |this, a, b| this.code.compare(Comparison::Less, a, b));
                self.alarm(&large);
                self.int_of(&whole, EXACT)
            }
            _ => {
                let (op, range) = match op {
                    Unary::BoolToInt => (Unary::Negate, Range::BOOL),
                    _ => (op, value.range()),
                };
                let lanes = self.lanes(value, value.lane()?);
                self.map(&lanes, range, |this, part| this.code.unary(op, part))
            }
        };
        Some(lanes.into())
    }

    fn shifted(&mut self, op: Binary, lanes: &Lanes, count: u8, range: Range) -> Lanes {
        self.map(lanes, range, |this, part| this.vector(VectorOp::Shift(op, part, count), lanes.lane))
    }

    /// Adds neighbouring fields of 1, 2, 4 and more bits. From bytes on, no sum can reach the next field.
    fn popcount(&mut self, int: &Shape) -> Lanes {
        let (mut counts, any) = (self.lanes(int, Lane::I64), Range::FULL);
        for width in [1, 2, 4, 8, 16, 32] {
            let mut upper = self.shifted(Binary::ShiftRightLogical, &counts, width, any);
            if width < 8 {
                let fields = self.filled(Lane::I64, (u64::MAX / ((1 << width) + 1)) as i64);
                [counts, upper] = [&counts, &upper].map(|half| self.lanewise(Binary::And, half, &fields, any));
            }
            counts = self.lanewise(Binary::Add, &counts, &upper, any);
        }
        let byte = self.filled(Lane::I64, 0xFF);
        self.lanewise(Binary::And, &counts, &byte, Range::new(0, 64))
    }

    fn float_of(&mut self, int: &Shape) -> Lanes {
        let int = self.lanes(int, Lane::I64);
        if !int.range.within(EXACT) || self.plan.bits == 512 {
            return self.map(&int, Range::FULL, |this, part| this.vector(VectorOp::ToFloat(part), Lane::F64));
        }
        let [bits, magic] = [Lane::I64, Lane::F64].map(|lane| self.filled(lane, MAGIC.to_bits() as i64));
        let raised = self.lanewise(Binary::Add, &int, &bits, Range::FULL);
        let raised = self.reinterpret(&raised, Lane::F64, Range::FULL);
        self.lanewise(Binary::Subtract, &raised, &magic, Range::FULL)
    }

    fn int_of(&mut self, whole: &Lanes, range: Range) -> Lanes {
        let [bits, magic] = [Lane::I64, Lane::F64].map(|lane| self.filled(lane, MAGIC.to_bits() as i64));
        let raised = self.lanewise(Binary::Add, whole, &magic, Range::FULL);
        let raised = self.reinterpret(&raised, Lane::I64, Range::FULL);
        self.lanewise(Binary::Subtract, &raised, &bits, range)
    }

    /// Keeps an operation between narrow lanes and a line in narrow lanes, if that is a fair guess.
    pub fn guess_narrow(&mut self, left: &Shape, right: &Shape) -> (Shape, Shape) {
        let mut guess = |shape: &Shape, other: &Shape| match shape {
            Shape::Line(line)
                if self.stores_narrow && other.lane() == Some(Lane::I32) && line.range.single().is_none() =>
            {
                self.confine(shape, GUESSED_BITS)
            }
            _ => shape.clone(),
        };
        (guess(left, right), guess(right, left))
    }

    fn linear(&mut self, op: Binary, left: Line, right: Line) -> Option<Shape> {
        let factor = |line: Line| line.range.single().filter(|_| line.stride == 0);
        let stride = match op {
            Binary::FloorDiv | Binary::FloorMod => return None,
            _ if left.stride == 0 && right.stride == 0 => 0,
            Binary::Add => left.stride.wrapping_add(right.stride),
            Binary::Subtract => left.stride.wrapping_sub(right.stride),
            Binary::Multiply => left.stride.wrapping_mul(factor(right)?),
            Binary::ShiftLeft => left.stride.wrapping_shl(factor(right)? as u32),
            _ => return None,
        };
        let (origin, range) =
            (self.code.binary(op, left.origin, right.origin), Range::exact(op, left.range, right.range));
        let range = if stride == 0 { self.code.range(origin).meet(range.wrapped()) } else { range.wrapped() };
        Some(Line { origin, stride, range }.into())
    }

    pub fn binary(&mut self, op: Binary, ty: Ty, left: &Shape, right: &Shape) -> Option<Shape> {
        use Binary::*;
        if let Some(shape) = left.line().zip(right.line()).and_then(|(left, right)| self.linear(op, left, right)) {
            return Some(shape);
        }
        for (operand, other) in [(left, right), (right, left)] {
            if operand
                .uniform()
                .and_then(|value| self.code.known(value))
                .is_some_and(|known| op.identity(ty) == Some(known))
            {
                return Some(other.clone());
            }
        }
        if ty != Ty::Int {
            let (op, range) = match (ty, op) {
                (Ty::Float, _) => (op, Range::FULL),
                (_, Min) => (And, MASK),
                (_, Max) => (Or, MASK),
                _ => (op, MASK),
            };
            let lane = self.common_lane(&[left, right]);
            let (left, right) = (self.lanes(left, lane), self.lanes(right, lane));
            return Some(self.lanewise(op, &left, &right, range).into());
        }
        let (left, right) = match op {
            Add | Subtract | Multiply | Min | Max => self.guess_narrow(left, right),
            FloorDiv | FloorMod => return self.divide(op, left, right),
            _ => (left.clone(), right.clone()),
        };
        let range = Range::exact(op, left.range(), right.range()).wrapped();
        let lane = self.lane_for(range).max(match op {
            // The low bits of these results depend only on the low bits of the operands.
            Add | Subtract | And | Or | Xor => left.lane().max(right.lane()).unwrap_or(Lane::I16),
            Multiply => left.lane().max(right.lane()).unwrap_or(Lane::I32).max(Lane::I32),
            Min | Max => self.common_lane(&[&left, &right]),
            _ => self.common_lane(&[&left, &right]).max(Lane::I32),
        });
        // A count must be less than the width of the lane.
        let shifts = matches!(op, ShiftLeft | ShiftRightLogical | ShiftRightArithmetic);
        let lane = if shifts && !right.range().within(Range::new(0, 31)) { Lane::I64 } else { lane };
        let first = self.lanes(&left, lane);
        let op = if op == ShiftRightArithmetic && first.range.low >= 0 { ShiftRightLogical } else { op };
        if let Some(count) = right.range().single().filter(|_| shifts) {
            return Some(self.shifted(op, &first, count as u8 % 64, range).into());
        }
        let second = self.lanes(&right, lane);
        if op == Multiply && lane == Lane::I64 && first.range.hull(second.range).within(NARROW) {
            let multiply = |this: &mut Self, a, b| this.vector(VectorOp::ShortMultiply(a, b), lane);
            return Some(self.zip(&first, &second, range, multiply).into());
        }
        Some(self.lanewise(op, &first, &second, range).into())
    }

    /// The rounded quotient of two exact floats has the same floor as the true one.
    fn divide(&mut self, op: Binary, left: &Shape, right: &Shape) -> Option<Shape> {
        let (left, right) = (self.confine(left, 50), self.confine(right, 50));
        let (dividend, divisor) = (self.float_of(&left), self.float_of(&right));
        let quotient = self.lanewise(Binary::Divide, &dividend, &divisor, Range::FULL);
        let mut result = self.map(&quotient, Range::FULL, |this, part| this.code.unary(Unary::Floor, part));
        if op == Binary::FloorMod {
            let product = self.lanewise(Binary::Multiply, &result, &divisor, Range::FULL);
            result = self.lanewise(Binary::Subtract, &dividend, &product, Range::FULL);
        }
        let range = EXACT.meet(Range::exact(op, left.range(), right.range()));
        Some(self.int_of(&result, range).into())
    }

    /// An operation that fails on overflow.
    pub fn checked(&mut self, op: Binary, left: &Shape, right: &Shape) -> Option<Shape> {
        let (left, right) = self.guess_narrow(left, right);
        if Range::exact(op, left.range(), right.range()).within(Range::FULL) {
            return self.binary(op, Ty::Int, &left, &right);
        }
        if op == Binary::Multiply {
            // Each factor has half the bits, or all that the other leaves.
            let left = self.confine(&left, 62 - right.range().bits().min(31));
            let right = self.confine(&right, 62 - left.range().bits());
            return self.binary(op, Ty::Int, &left, &right);
        }
        if left.line().and(right.line()).is_some() {
            let (left, right) = (self.confine(&left, 61), self.confine(&right, 61));
            return self.binary(op, Ty::Int, &left, &right);
        }
        let (left, right) = (self.lanes(&left, Lane::I64), self.lanes(&right, Lane::I64));
        Some(self.checked_lanes(op, &left, &right).into())
    }

    /// A sum overflows if its sign is that of neither term.
    pub fn checked_lanes(&mut self, op: Binary, left: &Lanes, right: &Lanes) -> Lanes {
        let result = self.lanewise(op, left, right, Range::FULL.meet(Range::exact(op, left.range, right.range)));
        let (sum, term) = if op == Binary::Add { (&result, left) } else { (left, &result) };
        let [first, second] = [term, right].map(|term| self.lanewise(Binary::Xor, sum, term, Range::FULL));
        let overflowed = self.lanewise(Binary::And, &first, &second, Range::FULL);
        self.alarm(&overflowed);
        result
    }

    pub fn compare(&mut self, op: Comparison, ty: Ty, left: &Shape, right: &Shape) -> Shape {
        if let Some((left, right)) = left.uniform().zip(right.uniform()) {
            let holds = self.code.compare(op, left, right);
            return self.uniform(holds);
        }
        // As masks, bools are in the opposite order.
        let (left, right) = if ty == Ty::Bool { (right.clone(), left.clone()) } else { self.guess_narrow(left, right) };
        let lane = self.common_lane(&[&left, &right]);
        let (left, right) = (self.lanes(&left, lane), self.lanes(&right, lane));
        self.zip(&left, &right, MASK, |this, left, right| this.code.compare(op, left, right)).into()
    }

    pub fn select(&mut self, condition: &Shape, then: &Shape, otherwise: &Shape) -> Shape {
        if let (Some(condition), Some(a), Some(b)) = (condition.uniform(), then.line(), otherwise.line())
            && a.stride == b.stride
        {
            let origin = self.code.select(condition, a.origin, b.origin);
            return Line { origin, stride: a.stride, range: a.range.hull(b.range) }.into();
        }
        let (then, otherwise) = self.guess_narrow(then, otherwise);
        let lane = self.common_lane(&[&then, &otherwise]);
        let [mask, then, otherwise] =
            [(condition, lane.mask()), (&then, lane), (&otherwise, lane)].map(|(shape, lane)| self.lanes(shape, lane));
        self.blend(&mask, &then, &otherwise).into()
    }
}

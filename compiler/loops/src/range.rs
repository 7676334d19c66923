//! Interval arithmetic on ints, and on bools as 0 and 1.

use crate::ir::{Binary, Cell, Ty};

/// The numbers from `low` to `high` inclusive. The ends are wide, so that the exact result of an operation on two
/// ints is a range too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub low: i128,
    pub high: i128,
}

impl Range {
    pub const FULL: Range = Range::signed(63);
    pub const BOOL: Range = Range::new(0, 1);

    pub const fn new(low: i128, high: i128) -> Range {
        Range { low, high }
    }

    pub const fn point(value: i64) -> Range {
        Range::new(value as i128, value as i128)
    }

    /// `-2^bits <= v < 2^bits`
    pub const fn signed(bits: u32) -> Range {
        Range::new(-(1 << bits), (1 << bits) - 1)
    }

    pub fn at_least(low: i128) -> Range {
        Range { low, ..Range::FULL }
    }

    pub fn at_most(high: i128) -> Range {
        Range { high, ..Range::FULL }
    }

    pub fn of_type(ty: Ty) -> Range {
        if ty == Ty::Bool { Range::BOOL } else { Range::FULL }
    }

    pub fn of_cell(cell: Cell) -> Range {
        match cell {
            Cell::Bool => Range::BOOL,
            Cell::Short { limit } => Range::new(-i128::from(limit), i128::from(limit) - 1),
            Cell::Narrow { bits } => Range::signed(bits.into()),
            Cell::Int | Cell::Float => Range::FULL,
        }
    }

    pub fn single(self) -> Option<i64> {
        (self.low == self.high).then_some(self.low as i64)
    }

    pub fn within(self, outer: Range) -> bool {
        outer.low <= self.low && self.high <= outer.high
    }

    pub fn hull(self, other: Range) -> Range {
        Range::new(self.low.min(other.low), self.high.max(other.high))
    }

    /// The common part. There is none only in code that never runs, where `self` is as good as anything.
    pub fn meet(self, other: Range) -> Range {
        let common = Range::new(self.low.max(other.low), self.high.min(other.high));
        if common.low <= common.high { common } else { self }
    }

    pub fn shifted(self, by: i128) -> Range {
        Range::new(self.low + by, self.high + by)
    }

    /// The least `bits` for which it lies within [`Range::signed`].
    pub fn bits(self) -> u32 {
        128 - self.high.max(!self.low).max(0).leading_zeros()
    }

    /// What is left of an exact result once it has wrapped to 64 bits.
    pub fn wrapped(self) -> Range {
        if self.within(Range::FULL) { self } else { Range::FULL }
    }

    pub fn abs(self) -> Range {
        Range::new(self.low.max(-self.high).max(0), self.high.max(-self.low))
    }

    /// The results of an operation, if it did not wrap.
    pub fn exact(op: Binary, left: Range, right: Range) -> Range {
        // Right for any operation that is monotone in each operand while the other is fixed.
        let corners = |apply: fn(i128, i128) -> i128| {
            let along = |a| {
                let (x, y) = (apply(a, right.low), apply(a, right.high));
                Range::new(x.min(y), x.max(y))
            };
            along(left.low).hull(along(left.high))
        };
        let count = right.within(Range::new(0, 63));
        let natural = left.low >= 0 && right.low >= 0;
        let bitwise = Range::signed(left.hull(right).bits());
        match op {
            Binary::Add => Range::new(left.low + right.low, left.high + right.high),
            Binary::Subtract => Range::new(left.low - right.high, left.high - right.low),
            Binary::Multiply => corners(|a, b| a * b),
            Binary::FloorDiv if right.low > 0 => corners(i128::div_euclid),
            Binary::FloorMod if right.low >= 0 => Range::new(0, (right.high - 1).max(0)),
            Binary::FloorMod => right.hull(Range::point(0)),
            Binary::Min => Range::new(left.low.min(right.low), left.high.min(right.high)),
            Binary::Max => Range::new(left.low.max(right.low), left.high.max(right.high)),
            Binary::And if natural => Range::new(0, left.high.min(right.high)),
            Binary::And if left.low >= 0 => Range::new(0, left.high),
            Binary::And if right.low >= 0 => Range::new(0, right.high),
            Binary::Or | Binary::Xor if natural => Range::new(0, bitwise.high),
            Binary::And | Binary::Or | Binary::Xor => bitwise,
            Binary::ShiftLeft if count => corners(|a, b| a << b),
            Binary::ShiftRightArithmetic if count => corners(|a, b| a >> b),
            Binary::ShiftRightLogical if count && natural => corners(|a, b| a >> b),
            Binary::ShiftRightLogical if count && right.low > 0 => Range::new(0, (u64::MAX >> right.low).into()),
            // Wider than any int, so that nothing is concluded from it.
            _ => Range::signed(64),
        }
    }
}

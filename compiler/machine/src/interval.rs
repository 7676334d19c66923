//! Bounds on ints, which show that most index arithmetic cannot overflow.

use crystal_core::{Comparison, Prim};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    pub low: i64,
    pub high: i64,
}

impl Interval {
    pub const ANY: Interval = Interval { low: i64::MIN, high: i64::MAX };
    /// No address space holds a longer tuple.
    pub const LENGTH: Interval = Interval { low: 0, high: 1 << 56 };

    pub fn point(value: i64) -> Interval {
        Interval { low: value, high: value }
    }

    pub fn hull(self, other: Interval) -> Interval {
        Interval { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    /// The bounds on the result of an int operation, and whether it is defined for all such operands.
    pub(crate) fn of(prim: Prim, operands: &[Interval]) -> (Interval, bool) {
        let wide: Vec<_> = operands.iter().map(|range| (i128::from(range.low), i128::from(range.high))).collect();
        let (low, high) = match (prim, &wide[..]) {
            (Prim::Add, &[a, b]) => (a.0 + b.0, a.1 + b.1),
            (Prim::Subtract, &[a, b]) => (a.0 - b.1, a.1 - b.0),
            (Prim::Multiply, &[a, b]) => {
                let corners = [a.0 * b.0, a.0 * b.1, a.1 * b.0, a.1 * b.1];
                corners.into_iter().fold((i128::MAX, i128::MIN), |(low, high), x| (low.min(x), high.max(x)))
            }
            (Prim::Negate, &[a]) => (-a.1, -a.0),
            (Prim::Abs, &[a]) => (0, a.1.max(-a.0)),
            (Prim::Min, &[a, b]) => (a.0.min(b.0), a.1.min(b.1)),
            (Prim::Max, &[a, b]) => (a.0.max(b.0), a.1.max(b.1)),
            (Prim::Div, &[a, b]) if b.0 > 0 => (a.0.min(0), a.1.max(0)),
            (Prim::Mod, &[_, m]) | (Prim::MultiplyMod, &[_, _, m]) if m.0 >= 0 => {
                return (Interval { low: 0, high: (m.1 as i64 - 1).max(0) }, m.0 > 0);
            }
            (Prim::And, &[a, b]) if a.0 >= 0 && b.0 >= 0 => (0, a.1.min(b.1)),
            (Prim::And, &[a, _] | &[_, a]) if a.0 >= 0 => (0, a.1),
            (Prim::Popcount, _) => (0, 64),
            (Prim::Log, _) => return (Interval { low: 0, high: 62 }, false),
            _ => return (Interval::ANY, false),
        };
        let clamp = |value: i128| value.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        let range = Interval { low: clamp(low), high: clamp(high) };
        (range, i128::from(range.low) == low && i128::from(range.high) == high)
    }

    /// The outcome of a comparison, if the bounds decide it.
    pub(crate) fn decide(comparison: Comparison, a: Interval, b: Interval) -> Option<bool> {
        match comparison {
            Comparison::Less if a.high < b.low => Some(true),
            Comparison::Less if a.low >= b.high => Some(false),
            Comparison::Equal if a.high < b.low || b.high < a.low => Some(false),
            Comparison::Less | Comparison::Equal => None,
            Comparison::Greater => Interval::decide(Comparison::Less, b, a),
            Comparison::LessEqual => Interval::decide(Comparison::Less, b, a).map(|holds| !holds),
            Comparison::GreaterEqual => Interval::decide(Comparison::Less, a, b).map(|holds| !holds),
            Comparison::NotEqual => Interval::decide(Comparison::Equal, a, b).map(|holds| !holds),
        }
    }
}

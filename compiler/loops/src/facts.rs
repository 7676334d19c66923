//! What is known about ints and bools at one point of a function.
//!
//! Each value has a range. It may also be an exact offset from a *root*, and the difference of two roots may have a
//! bound: so `j < n` proves `j - 1 < n`. Each change is logged, so that leaving a branch can take it back.

use rustc_hash::FxHashMap;

use crate::ir::{Comparison, Value};
use crate::range::Range;

#[derive(Default)]
pub struct Facts {
    values: Vec<Fact>,
    /// The most by which the first root exceeds the second.
    differences: FxHashMap<(Value, Value), i128>,
}

#[derive(Clone, Copy)]
pub struct Fact {
    range: Range,
    root: Value,
    offset: i64,
}

/// What a change replaced.
pub enum Undo {
    Value(Value, Fact),
    Difference((Value, Value), Option<i128>),
}

pub type Log = Vec<Undo>;

impl Facts {
    /// Adds the next value.
    pub fn push(&mut self, range: Range) {
        self.values.push(Fact { range, root: Value(self.values.len() as u32), offset: 0 });
    }

    fn fact(&self, value: Value) -> Fact {
        self.values[value.0 as usize]
    }

    fn set(&mut self, value: Value, fact: Fact, log: &mut Log) {
        log.push(Undo::Value(value, std::mem::replace(&mut self.values[value.0 as usize], fact)));
    }

    pub fn undo(&mut self, log: Log) {
        for change in log.into_iter().rev() {
            match change {
                Undo::Value(value, fact) => self.values[value.0 as usize] = fact,
                Undo::Difference(roots, Some(bound)) => _ = self.differences.insert(roots, bound),
                Undo::Difference(roots, None) => _ = self.differences.remove(&roots),
            }
        }
    }

    pub fn range(&self, value: Value) -> Range {
        let Fact { range, root, offset } = self.fact(value);
        range.meet(self.fact(root).range.shifted(offset.into()))
    }

    /// The range of `left - right`, without wrapping.
    pub fn difference(&self, left: Value, right: Value) -> Range {
        let (a, b) = (self.fact(left), self.fact(right));
        let offset = i128::from(a.offset) - i128::from(b.offset);
        if a.root == b.root {
            return Range::new(offset, offset);
        }
        let (left, right) = (self.range(left), self.range(right));
        let (low, high) = (left.low - right.high, left.high - right.low);
        let bound = |roots| self.differences.get(&roots);
        Range::new(low, high).meet(Range::new(
            bound((b.root, a.root)).map_or(low, |most| offset - most),
            bound((a.root, b.root)).map_or(high, |most| offset + most),
        ))
    }

    pub fn decide(&self, op: Comparison, left: Value, right: Value) -> Option<bool> {
        decide_sign(op, self.difference(left, right))
    }

    pub fn refine(&mut self, value: Value, range: Range, log: &mut Log) {
        let fact = self.fact(value);
        if !fact.range.within(range) {
            self.set(value, Fact { range: fact.range.meet(range), ..fact }, log);
            if fact.root != value {
                self.refine(fact.root, range.shifted(-i128::from(fact.offset)), log);
            }
        }
    }

    /// Notes that `value = base + offset`, without wrapping.
    pub fn offset(&mut self, value: Value, base: Value, offset: i64, log: &mut Log) {
        let base = self.fact(base);
        if let Some(offset) = base.offset.checked_add(offset).filter(|_| base.root < value) {
            self.set(value, Fact { root: base.root, offset, ..self.fact(value) }, log);
        }
    }

    /// Notes that `left - right <= most`, but leaves both ranges as they are.
    pub fn relate(&mut self, left: Value, right: Value, most: i128, log: &mut Log) {
        if most < self.difference(left, right).high {
            let (a, b) = (self.fact(left), self.fact(right));
            let (roots, most) = ((a.root, b.root), most - i128::from(a.offset) + i128::from(b.offset));
            log.push(Undo::Difference(roots, self.differences.insert(roots, most)));
        }
    }

    fn bound(&mut self, left: Value, right: Value, most: i128, log: &mut Log) {
        self.refine(left, Range::at_most(self.range(right).high + most), log);
        self.refine(right, Range::at_least(self.range(left).low - most), log);
        self.relate(left, right, most, log);
    }

    /// Notes the outcome of a comparison of ints or bools.
    pub fn assume(&mut self, op: Comparison, left: Value, right: Value, holds: bool, log: &mut Log) {
        use Comparison::*;
        match (op, holds) {
            (Less, true) | (GreaterEqual, false) => self.bound(left, right, -1, log),
            (LessEqual, true) | (Greater, false) => self.bound(left, right, 0, log),
            (Greater, true) | (LessEqual, false) => self.bound(right, left, -1, log),
            (GreaterEqual, true) | (Less, false) => self.bound(right, left, 0, log),
            (Equal, true) | (NotEqual, false) => {
                self.bound(left, right, 0, log);
                self.bound(right, left, 0, log);
            }
            (NotEqual, true) | (Equal, false) => match self.difference(left, right) {
                Range { high: 0, .. } => self.bound(left, right, -1, log),
                Range { low: 0, .. } => self.bound(right, left, -1, log),
                _ => {}
            },
        }
    }
}

/// The outcome of a comparison, if the range of the difference of its operands settles it.
fn decide_sign(op: Comparison, difference: Range) -> Option<bool> {
    let Range { low, high } = difference;
    let (always, never) = match op {
        Comparison::Equal => (low == 0 && high == 0, low > 0 || high < 0),
        Comparison::NotEqual => (low > 0 || high < 0, low == 0 && high == 0),
        Comparison::Less => (high < 0, low >= 0),
        Comparison::LessEqual => (high <= 0, low > 0),
        Comparison::Greater => (low > 0, high <= 0),
        Comparison::GreaterEqual => (low >= 0, high < 0),
    };
    (always || never).then_some(always)
}

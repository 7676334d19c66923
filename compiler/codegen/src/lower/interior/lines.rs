//! Ints that are linear in the position, and the positions at which they lie within bounds.

use crystal_core::{Comparison, Prim};
use crystal_loops::Value;
use crystal_machine::{Atom, Interval, Reg};

use super::guards::mirrored;
use super::{FEW, Settled, Survey};
use crate::lower::axes::Line;

/// A line is a sum of at most `MOST_TERMS` terms within `TERM`, and so lies well within `BEYOND`.
const TERM: i64 = 1 << 57;
const MOST_TERMS: usize = 6;
const BEYOND: i64 = 1 << 61;

impl Survey<'_, '_> {
    /// Of two ints, the one that is linear in the position, and the other if it is fixed.
    pub(super) fn line_and_point(&mut self, a: Atom, b: Atom) -> Option<(Line, Atom)> {
        let (moving, point) = if self.is_fixed(b) { (a, b) } else { (b, a) };
        (self.is_fixed(point) && self.is_linear(moving)).then(|| (self.line(moving), point))
    }

    pub(super) fn is_linear(&self, atom: Atom) -> bool {
        self.is_sum(atom, MOST_TERMS)
    }

    fn is_sum(&self, atom: Atom, terms: usize) -> bool {
        match self.computation(atom) {
            _ if terms == 0 || self.is_fixed(atom) => false,
            Some((Prim::Mod, _)) => {
                self.resolve(atom).reg().is_some_and(|reg| self.interior.settled.contains_key(&reg))
            }
            Some((Prim::Add | Prim::Subtract, &[a, b])) if self.is_fixed(b) => self.is_sum(a, terms - 1),
            Some((Prim::Add | Prim::Subtract, &[a, b])) => self.is_fixed(a) && self.is_sum(b, terms - 1),
            _ => self.indices.iter().any(|&(index, _)| self.resolve(atom) == index.into()),
        }
    }

    /// The line of an atom that [`Survey::is_linear`]. In the interior it cannot overflow.
    pub(super) fn line(&mut self, atom: Atom) -> Line {
        let (code, reg) = (self.code, self.resolve(atom).reg().expect("a constant is not linear"));
        if let Some(Settled::Line(line)) = self.interior.settled.get(&reg) {
            return *line;
        }
        let line = if let Some((prim, &[a, b])) = self.computation(atom) {
            let (moving, fixed) = if self.is_fixed(b) { (a, b) } else { (b, a) };
            let (Line { start, down }, term) = (self.line(moving), self.word(fixed));
            self.require_term(fixed, term);
            match prim {
                Prim::Add => Line { start: code.add(start, term), down },
                _ if fixed == b => Line { start: code.sub(start, term), down },
                _ => Line { start: code.sub(term, start), down: !down },
            }
        } else {
            let &(_, line) = self.indices.iter().find(|&&(index, _)| index == reg).expect("a line starts at an index");
            self.require_term(reg.into(), line.start);
            line
        };
        self.interior.settled.insert(reg, Settled::Line(line));
        line
    }

    /// Makes the remainder of a line a line, by keeping to the turn of the modulus in which the interior's middle lies.
    pub(super) fn unwrap(&mut self, result: Reg, value: Atom, modulus: Atom) -> bool {
        if !self.is_fixed(modulus) || !self.is_linear(value) {
            return false;
        }
        let (code, mut line, size) = (self.code, self.line(value), self.word(modulus));
        self.require_term(modulus, size);
        let is_near =
            self.lowerer.facts.as_offset(value).is_some_and(|(reg, offset)| {
                offset.abs() <= FEW && self.indices.iter().any(|&(index, _)| index == reg)
            });
        // An index that is nearly as it was is taken to be in the first turn.
        if !is_near {
            let (low, high) = self.interior.positions;
            let middle = line.at(code, code.add(low, code.shr(code.min(code.max(code.sub(high, low), 0), TERM), 1)));
            line.start = code.sub(line.start, code.sub(middle, code.modulo(middle, code.max(size, 1))));
        }
        self.bound(line, Comparison::GreaterEqual, 0.into());
        self.bound(line, Comparison::Less, modulus);
        self.interior.settled.insert(result, Settled::Line(line));
        self.interior.has_border = true;
        true
    }

    /// No loop gets as far as a position of that size, either.
    pub(super) fn require_term(&mut self, atom: Atom, value: Value) {
        let (code, Interval { low, high }) = (self.code, self.lowerer.range(atom));
        let above = if low < -TERM { code.le(-TERM, value) } else { code.value(true) };
        self.require(if high > TERM { code.and(above, code.le(value, TERM)) } else { above });
    }

    pub(super) fn require(&mut self, condition: Value) {
        let (low, high) = self.interior.positions;
        self.interior.positions.1 = self.code.select(condition, high, low);
    }

    pub(super) fn bound(&mut self, Line { start, down }: Line, comparison: Comparison, point: Atom) {
        let (code, (low, high), range) = (self.code, self.interior.positions, self.lowerer.range(point));
        let mut point = self.word(point);
        if range.low < -BEYOND || range.high > BEYOND {
            point = code.min(code.max(point, -BEYOND), BEYOND);
        }
        let meeting = if down { code.sub(start, point) } else { code.sub(point, start) };
        let after = code.add(meeting, 1);
        self.interior.positions = match if down { mirrored(comparison) } else { comparison } {
            Comparison::Less => (low, code.min(high, meeting)),
            Comparison::LessEqual => (low, code.min(high, after)),
            Comparison::Greater => (code.max(low, after), high),
            Comparison::GreaterEqual => (code.max(low, meeting), high),
            // The longer side of the point is kept.
            _ => {
                let is_early = code.lt(code.sub(meeting, low), code.sub(high, meeting));
                (code.select(is_early, code.max(low, after), low), code.select(is_early, high, code.min(high, meeting)))
            }
        };
    }
}

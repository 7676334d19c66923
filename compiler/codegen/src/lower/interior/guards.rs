//! Which way a guard usually goes, and the interior in which it does.

use crystal_core::{Comparison, Prim};
use crystal_machine::{Atom, Block, Op, Step};
use crystal_value::Type;

use super::{FEW, Survey, size};

impl Survey<'_, '_> {
    /// A branch is the usual one if it is much the longer.
    pub(super) fn usual_branch(&mut self, condition: Atom, then: &Block, otherwise: &Block) -> Option<bool> {
        let (then, otherwise) = (size(then), size(otherwise));
        if self.may_split && self.truth(condition).is_none() && then.max(otherwise) > 2 * then.min(otherwise) {
            let before = self.interior.positions;
            self.assume(condition, then > otherwise);
            self.interior.has_border |= self.interior.positions != before;
        }
        self.truth(condition)
    }

    /// Whether a computation is needless, perhaps in a narrower interior.
    pub(super) fn settle(&mut self, step: &Step) -> bool {
        match &step.op {
            Op::Compute { prim: Prim::Mod, args, .. }
                if self.may_split && args[1].int().is_none_or(|modulus| modulus > FEW) =>
            {
                // A mask costs less than a border, and such a modulus is seldom as long as the axis.
                !self.lowerer.facts.is_power_of_two(args[1]) && self.unwrap(step.results[0], args[0], args[1])
            }
            Op::Compute { prim, args, .. } => {
                self.simplify(*prim, args).map(|same| self.equate(step.results[0], same)).is_some()
            }
            _ => false,
        }
    }

    /// An atom that a computation equals, perhaps in a narrower interior.
    fn simplify(&mut self, prim: Prim, args: &[Atom]) -> Option<Atom> {
        let &[a, b] = args else { return None };
        let same = match prim {
            Prim::And | Prim::Or => {
                let (known, other) = self.truth(a).map(|a| (a, b)).or_else(|| Some((self.truth(b)?, a)))?;
                return Some(if known == (prim == Prim::And) { other } else { known.into() });
            }
            _ if !self.may_split || self.lowerer.program.ty(a) != Type::Int => return None,
            Prim::Compare(comparison @ (Comparison::Equal | Comparison::NotEqual)) => {
                if self.is_fixed(a) && self.is_fixed(b) && (self.is_outer_index(a) || self.is_outer_index(b)) {
                    let (a, b) = (self.word(a), self.word(b));
                    self.require(self.code.ne(a, b));
                } else {
                    let (line, point) = self.line_and_point(a, b)?;
                    // A point at one end of all that the line can reach has only one side.
                    let (all, at) = (self.lowerer.range(if point == b { a } else { b }), self.lowerer.range(point));
                    let side = match () {
                        _ if at.high <= all.low => Comparison::Greater,
                        _ if at.low >= all.high => Comparison::Less,
                        _ => Comparison::NotEqual,
                    };
                    self.bound(line, side, point);
                }
                (comparison == Comparison::NotEqual).into()
            }
            Prim::Min | Prim::Max => {
                let (line, limit) = self.line_and_point(a, b)?;
                self.bound(
                    line,
                    if prim == Prim::Min { Comparison::LessEqual } else { Comparison::GreaterEqual },
                    limit,
                );
                if limit == b { a } else { b }
            }
            _ => return None,
        };
        self.interior.has_border = true;
        Some(same)
    }

    /// Narrows the interior to where a condition has this value, as far as it can, and tells whether it could.
    pub(super) fn assume(&mut self, condition: Atom, truth: bool) -> bool {
        if let Some(known) = self.truth(condition) {
            return known == truth;
        }
        let Some((prim, args)) = self.computation(condition) else { return false };
        let holds = match (prim, args) {
            (Prim::Not, &[operand]) => self.assume(operand, !truth),
            (Prim::And | Prim::Or, &[a, b]) if truth == (prim == Prim::And) => {
                self.assume(a, truth) & self.assume(b, truth)
            }
            (Prim::Compare(comparison), &[a, b]) if self.lowerer.program.ty(a) == Type::Int => {
                let comparison = if truth { comparison } else { negated(comparison) };
                if comparison == Comparison::Equal {
                    return false;
                } else if self.is_fixed(a) && self.is_fixed(b) && (self.is_outer_index(a) || self.is_outer_index(b)) {
                    let holds = self.word(condition);
                    self.require(if truth { holds } else { self.code.not(holds) });
                } else {
                    let Some((line, point)) = self.line_and_point(a, b) else { return false };
                    self.bound(line, if point == b { comparison } else { mirrored(comparison) }, point);
                }
                true
            }
            _ => false,
        };
        if holds {
            self.fix_truth(condition, truth);
        }
        holds
    }
}

fn negated(comparison: Comparison) -> Comparison {
    use Comparison::*;
    match comparison {
        Equal => NotEqual,
        NotEqual => Equal,
        Less => GreaterEqual,
        LessEqual => Greater,
        Greater => LessEqual,
        GreaterEqual => Less,
    }
}

/// The same relation with its operands exchanged.
pub fn mirrored(comparison: Comparison) -> Comparison {
    use Comparison::*;
    match comparison {
        Less => Greater,
        LessEqual => GreaterEqual,
        Greater => Less,
        GreaterEqual => LessEqual,
        Equal | NotEqual => comparison,
    }
}

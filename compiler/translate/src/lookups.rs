//! An elementary function of an int that takes few values is computed once for each, and then looked up.
//!
//! ```text
//! exp(-J * energy)     ->     [exp(-J * e) | -8 <= e <= 8][energy + 8]
//! ```
//!
//! Float functions cannot fail, so the values that never occur are harmless.

use crystal_core::{DefKind, Expr, ExprKind, Prim};
use crystal_machine::Atom;
use crystal_value::Type;

use crate::Translator;
use crate::scope::Home;

const MOST_VALUES: i64 = 64;

impl<'a> Translator<'a> {
    /// Adds the ints that a float is computed from. False if it needs anything else but literals.
    fn is_of_ints(&self, float: &'a Expr, ints: &mut Vec<&'a Expr>) -> bool {
        match &float.kind {
            ExprKind::Scalar(_) => true,
            ExprKind::Prim(Prim::ToFloat, operands) => {
                ints.push(&operands[0]);
                operands[0].ty == Type::Int
            }
            ExprKind::Prim(_, operands) => operands.iter().all(|it| it.ty == Type::Float && self.is_of_ints(it, ints)),
            ExprKind::Call(def, _) => {
                matches!(self.core[*def].kind, DefKind::Constant)
                    && matches!(self.core[*def].body.kind, ExprKind::Scalar(_))
            }
            _ => false,
        }
    }

    /// The value of an elementary function whose operands depend on just one int.
    pub(crate) fn function_of_int(&mut self, float: &'a Expr) -> Option<Atom> {
        let mut ints = Vec::new();
        let (true, &[int]) = (self.scopes.in_space() && self.is_of_ints(float, &mut ints), &ints[..]) else {
            return None;
        };
        let int = self.scalar(int, Type::Int);
        let range = self.builder.range(int);
        let Some(span @ 1..MOST_VALUES) = range.high.checked_sub(range.low) else {
            return Some(self.float_at(float, int));
        };
        let table = self.at_depth(Home::TOP.depth, |this| {
            this.tabulate((span + 1).into(), &Type::tuple(Type::Float), |this, place| {
                let int = this.builder.compute(Prim::Add, &[place, range.low.into()]);
                vec![this.float_at(float, int)]
            })
        });
        let place = self.builder.compute(Prim::Subtract, &[int, range.low.into()]);
        Some(self.builder.fetch(table, place)[0])
    }

    fn float_at(&mut self, float: &'a Expr, int: Atom) -> Atom {
        match &float.kind {
            ExprKind::Prim(Prim::ToFloat, _) => self.builder.compute(Prim::ToFloat, &[int]),
            ExprKind::Prim(prim, operands) => {
                let operands: Vec<_> = operands.iter().map(|operand| self.float_at(operand, int)).collect();
                self.builder.compute(*prim, &operands)
            }
            _ => self.scalar(float, Type::Float),
        }
    }
}

//! Traversals that may change what they visit.

use crystal_core::Expr;

use super::DraftDef;
use crate::with_stack;

/// The domain, the start value and the body.
pub fn parts(def: &mut DraftDef) -> impl Iterator<Item = &mut Expr> {
    def.domain.iter_mut().chain(&mut def.start).chain([&mut def.body])
}

/// Visits an expression, and then all within what it has become.
pub fn each_expr(expr: &mut Expr, visit: &mut impl FnMut(&mut Expr)) {
    visit(expr);
    expr.for_each_child_mut(|child| with_stack(|| each_expr(child, visit)));
}

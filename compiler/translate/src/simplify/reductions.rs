//! Makes one reduction of a reduction of reductions, where the grouping cannot matter.

use crystal_core::{Expr, ExprKind, Generator};

use super::{Simplifier, take};
use crate::few::turns;
use crate::merges::exact_operator;
use crate::summary::{bound_by, reads_any};

impl Simplifier<'_> {
    pub(super) fn flatten(&self, reduction: &mut Expr) {
        let ExprKind::Reduce(fold, operand, empty) = &mut reduction.kind else { return };
        let ExprKind::Comprehension(outer, row) = &mut operand.kind else { return };
        let ExprKind::Reduce(row_fold, row_operand, row_empty) = &mut row.kind else { return };
        let ExprKind::Comprehension(inner, element) = &mut row_operand.kind else { return };
        let is_same = exact_operator(fold).is_some() && exact_operator(fold) == exact_operator(row_fold);
        // A short row is better unrolled.
        if !is_same || element.ty != fold.body.ty || turns(self.source, inner).is_some() {
            return;
        }
        // An empty row must still be undefined, and is so if all rows are then empty.
        let vars: Vec<_> = outer.iter().chain(&*inner).filter_map(bound_by).collect();
        let is_rectangle = |generator: &Generator| {
            let mut is_fixed = true;
            generator.for_each_expr(|part| is_fixed &= !reads_any(self.source, part, &vars));
            is_fixed
        };
        let keeps_empty = match (&empty.kind, &row_empty.kind) {
            (ExprKind::Scalar(value), ExprKind::Scalar(row_value)) => value == row_value,
            (ExprKind::Undefined(..), ExprKind::Undefined(..)) => inner.iter().all(is_rectangle),
            _ => false,
        };
        if keeps_empty {
            outer.append(inner);
            **row = take(element);
        }
    }
}

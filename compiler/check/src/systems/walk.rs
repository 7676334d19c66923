//! Traversals that may change what they visit.

use crystal_core::{BetaForm, Expr, ExprKind, Generator, Var};

use super::DraftDef;
use crate::with_stack;

/// The domain, the start value and the body.
pub fn parts(def: &mut DraftDef) -> impl Iterator<Item = &mut Expr> {
    def.domain.iter_mut().chain(&mut def.start).chain([&mut def.body])
}

/// Visits an expression, and then all within what it has become.
pub fn each_expr(expr: &mut Expr, visit: &mut impl FnMut(&mut Expr)) {
    use ExprKind::*;
    visit(expr);
    let mut inner = |expr: &mut Expr| with_stack(|| each_expr(expr, visit));
    match &mut expr.kind {
        Scalar(_) | Var(_) => {}
        Prim(_, all) | Builtin(_, all) | Call(_, all) | Undefined(_, all) | Record(all) | Tuple(all) => {
            all.iter_mut().for_each(inner);
        }
        If(condition, then, otherwise) => [condition, then, otherwise].into_iter().for_each(|e| inner(e)),
        Let(_, value, body) => [value, body].into_iter().for_each(|e| inner(e)),
        Field(record, _) => inner(record),
        Comprehension(generators, element) => operands(generators).chain([&mut **element]).for_each(inner),
        Reduce(fold, operand, empty) => [&mut **operand, &mut fold.body, empty].into_iter().for_each(inner),
        Scan(fold, operand) => [&mut **operand, &mut fold.body].into_iter().for_each(inner),
        Beta(beta) => {
            [&mut beta.keys, &mut beta.values, &mut beta.fold.body].into_iter().for_each(&mut inner);
            if let BetaForm::Dense { count, empty } = &mut beta.form {
                [count, empty].into_iter().for_each(inner);
            }
        }
        Search { generators, found, otherwise } => {
            operands(generators).chain([&mut **found, otherwise]).for_each(inner)
        }
    }
}

fn operands(generators: &mut [Generator]) -> impl Iterator<Item = &mut Expr> {
    let of_one = generators.iter_mut().flat_map(|generator| match generator {
        Generator::Range { low, high, .. } => [Some(&mut low.value), high.as_mut().map(|high| &mut high.value)],
        Generator::Each(_, value) | Generator::Let(_, value) | Generator::Filter(value) => [Some(value), None],
    });
    of_one.flatten()
}

/// Visits the variables that an expression itself binds, outermost first.
pub fn each_binder(expr: &Expr, mut visit: impl FnMut(Var)) {
    match &expr.kind {
        ExprKind::Let(var, ..) => visit(*var),
        ExprKind::Comprehension(generators, _) | ExprKind::Search { generators, .. } => {
            for generator in generators {
                if let Generator::Range { index: var, .. } | Generator::Each(var, _) | Generator::Let(var, _) =
                    generator
                {
                    visit(*var);
                }
            }
        }
        ExprKind::Reduce(fold, ..) | ExprKind::Scan(fold, _) => [fold.left, fold.right].into_iter().for_each(visit),
        ExprKind::Beta(beta) => [beta.fold.left, beta.fold.right].into_iter().for_each(visit),
        _ => {}
    }
}

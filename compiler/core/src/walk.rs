//! Traversals that may change what they visit.

use crate::*;

impl Def {
    /// Visits the domain, the start value and the body.
    pub fn for_each_expr_mut(&mut self, mut visit: impl FnMut(&mut Expr)) {
        if let DefKind::Equation(equation) = &mut self.kind {
            equation.domain.iter_mut().for_each(&mut visit);
            if let Start::Default(start) | Start::From(start) = &mut equation.start {
                visit(start);
            }
        }
        visit(&mut self.body);
    }
}

impl Generator {
    pub fn for_each_expr_mut(&mut self, mut visit: impl FnMut(&mut Expr)) {
        match self {
            Generator::Range { low, high, .. } => {
                std::iter::once(low).chain(high).for_each(|end| visit(&mut end.value));
            }
            Generator::Each(_, value) | Generator::Let(_, value) | Generator::Filter(value) => visit(value),
        }
    }
}

impl Expr {
    pub fn for_each_child_mut(&mut self, mut visit: impl FnMut(&mut Expr)) {
        use ExprKind::*;
        match &mut self.kind {
            Scalar(_) | Var(_) => {}
            Prim(_, all) | Builtin(_, all) | Call(_, all) | Undefined(_, all) | Record(all) | Tuple(all) => {
                all.iter_mut().for_each(visit);
            }
            If(condition, then, otherwise) => [condition, then, otherwise].into_iter().for_each(|e| visit(e)),
            Let(_, value, body) => [value, body].into_iter().for_each(|e| visit(e)),
            Field(record, _) => visit(record),
            Comprehension(generators, element) => {
                generators.iter_mut().for_each(|generator| generator.for_each_expr_mut(&mut visit));
                visit(element);
            }
            Reduce(fold, operand, empty) => [&mut **operand, &mut fold.body, empty].into_iter().for_each(visit),
            Scan(fold, operand) => [&mut **operand, &mut fold.body].into_iter().for_each(visit),
            Beta(beta) => {
                [&mut beta.keys, &mut beta.values, &mut beta.fold.body].into_iter().for_each(&mut visit);
                if let BetaForm::Dense { count, empty } = &mut beta.form {
                    [count, empty].into_iter().for_each(visit);
                }
            }
            Search { generators, found, otherwise } => {
                generators.iter_mut().for_each(|generator| generator.for_each_expr_mut(&mut visit));
                [found, otherwise].into_iter().for_each(|e| visit(e));
            }
        }
    }

    /// Visits the variables that it binds itself, outermost first.
    pub fn for_each_binder_mut(&mut self, mut visit: impl FnMut(&mut Var)) {
        match &mut self.kind {
            ExprKind::Let(var, ..) => visit(var),
            ExprKind::Comprehension(generators, _) | ExprKind::Search { generators, .. } => {
                for generator in generators {
                    if let Generator::Range { index: var, .. } | Generator::Each(var, _) | Generator::Let(var, _) =
                        generator
                    {
                        visit(var);
                    }
                }
            }
            ExprKind::Reduce(fold, ..) | ExprKind::Scan(fold, _) => {
                [&mut fold.left, &mut fold.right].into_iter().for_each(visit);
            }
            ExprKind::Beta(beta) => [&mut beta.fold.left, &mut beta.fold.right].into_iter().for_each(visit),
            _ => {}
        }
    }
}

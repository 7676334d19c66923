//! Copies of the source's expressions, with new variables.

use crystal_core::{DefKind, Expr, ExprKind, Var, VarInfo, build};
use rustc_hash::FxHashMap;

use super::Simplifier;

impl Simplifier<'_> {
    /// A simplified copy in which some variables are replaced. `None` if it binds the anchor of a definition.
    pub(super) fn copy(&mut self, expr: &Expr, replaced: &[(Var, Expr)]) -> Option<Expr> {
        self.renamed(expr, replaced).map(|copy| self.simplified(copy))
    }

    pub(super) fn renamed(&mut self, expr: &Expr, replaced: &[(Var, Expr)]) -> Option<Expr> {
        let mut copy = expr.clone();
        let mut is_closed = replaced.iter().all(|(var, _)| !self.anchors.contains(var));
        self.rename(&mut copy, &mut replaced.iter().cloned().collect(), &mut is_closed);
        is_closed.then_some(copy)
    }

    pub(super) fn simplified(&mut self, mut copy: Expr) -> Expr {
        let outer = std::mem::replace(&mut self.in_copy, true);
        self.expr(&mut copy);
        self.in_copy = outer;
        copy
    }

    fn rename(&mut self, expr: &mut Expr, replaced: &mut FxHashMap<Var, Expr>, is_closed: &mut bool) {
        let span = expr.span;
        if let ExprKind::Var(var) = expr.kind {
            return replaced.get(&var).into_iter().for_each(|value| *expr = value.clone());
        }
        expr.for_each_binder_mut(|var| {
            *is_closed &= !self.anchors.contains(var);
            let (old, new) = (*var, self.variable(self.vars[var.0 as usize].clone()));
            replaced.insert(old, Expr { kind: ExprKind::Var(new), ty: self.vars[new.0 as usize].ty.clone(), span });
            *var = new;
        });
        expr.for_each_child_mut(|child| self.rename(child, replaced, is_closed));
        if let ExprKind::Field(record, position) = &mut expr.kind
            && matches!(record.kind, ExprKind::Record(_))
        {
            *expr = build::component(super::take(record), *position, span);
        }
    }

    fn variable(&mut self, info: VarInfo) -> Var {
        self.vars.push(info);
        Var(self.vars.len() as u32 - 1)
    }

    /// An expression for a value that may be copied freely. It is evaluated by what this adds to `lets`.
    pub(super) fn share(&mut self, value: Expr, lets: &mut build::Lets) -> Expr {
        if build::is_place(&value) {
            return value;
        }
        let var = self.variable(VarInfo { name: None, ty: value.ty.clone() });
        let place = Expr { kind: ExprKind::Var(var), ty: value.ty.clone(), span: value.span };
        lets.push((var, value));
        place
    }

    /// A new variable with the name of an index, and an expression that reads it.
    pub(super) fn index_like(&mut self, index: Var, like: &Expr) -> (Var, Expr) {
        let var = self.variable(self.vars[index.0 as usize].clone());
        (var, Expr { kind: ExprKind::Var(var), ty: like.ty.clone(), span: like.span })
    }

    pub(super) fn is_constant(&self, expr: &Expr) -> bool {
        matches!(expr.kind, ExprKind::Call(def, _) if matches!(self.source[def].kind, DefKind::Constant))
    }
}

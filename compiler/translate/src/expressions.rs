//! The cases of the translation, one for each form of expression.

use std::ops::Range;

use crystal_core::{Cause, Expr, ExprKind, Prim};
use crystal_machine::{Atom, Failure, Op, Reg, Shown};
use crystal_value::Type;

use crate::{Leaves, Translator};

/// Which of a record's leaves belong to one of its fields.
pub fn field_leaves(record: &Type, position: usize) -> Range<usize> {
    let Type::Record(fields) = record else { return 0..0 };
    let start = fields[..position].iter().map(|field| field.leaves().len()).sum();
    start..start + fields[position].leaves().len()
}

/// Whether no value has this type, so that what follows its expression is never reached.
fn is_void(ty: &Type) -> bool {
    match ty {
        Type::Never => true,
        Type::Record(fields) => fields.iter().any(is_void),
        _ => false,
    }
}

/// The register of a tuple or set.
pub fn sequence(leaves: &[Atom]) -> Reg {
    leaves[0].reg().expect("a tuple or set is never a scalar")
}

impl<'a> Translator<'a> {
    pub(crate) fn expr(&mut self, expr: &'a Expr) -> Leaves {
        let outer = std::mem::replace(&mut self.builder.span, expr.span);
        let value = self.translate(expr).unwrap_or_else(|| self.unreachable(&expr.ty));
        self.builder.span = outer;
        value
    }

    /// Translates an expression with a note that the open block evaluates it, so that what it needs can go first.
    pub(crate) fn certain(&mut self, expr: &'a Expr) -> Leaves {
        self.certain_as(expr, &expr.ty)
    }

    /// The same where a value of this type is wanted, as an expression with no value may stand for any.
    pub(crate) fn certain_as(&mut self, expr: &'a Expr, ty: &Type) -> Leaves {
        self.scoped(|this| {
            this.scopes.expect(expr);
            match &expr.kind {
                ExprKind::Undefined(cause, values) => this.undefined(cause, values, expr, ty),
                _ => this.operand(expr),
            }
            .unwrap_or_else(|| this.unreachable(ty))
        })
    }

    /// `None` if the expression can have no value.
    pub(crate) fn operand(&mut self, expr: &'a Expr) -> Option<Leaves> {
        Some(self.expr(expr)).filter(|_| !is_void(&expr.ty))
    }

    pub(crate) fn operands(&mut self, exprs: &'a [Expr]) -> Option<Vec<Leaves>> {
        exprs.iter().map(|expr| self.operand(expr)).collect()
    }

    pub(crate) fn scalar(&mut self, expr: &'a Expr, ty: Type) -> Atom {
        self.operand(expr).unwrap_or_else(|| self.unreachable(&ty))[0]
    }

    /// Stands for a value at a point that control never reaches.
    pub(crate) fn unreachable(&mut self, ty: &Type) -> Leaves {
        self.builder.value(Op::Fail(Failure::Undefined(Cause::NoGuard, Vec::new())), ty)
    }

    fn undefined(&mut self, cause: &Cause, values: &'a [Expr], at: &Expr, ty: &Type) -> Option<Leaves> {
        let leaves = self.operands(values)?;
        let shown = values.iter().zip(leaves).map(|(value, leaves)| Shown { ty: value.ty.clone(), leaves }).collect();
        let outer = std::mem::replace(&mut self.builder.span, at.span);
        let value = self.builder.value(Op::Fail(Failure::Undefined(cause.clone(), shown)), ty);
        self.builder.span = outer;
        Some(value)
    }

    fn translate(&mut self, expr: &'a Expr) -> Option<Leaves> {
        let ty = &expr.ty;
        Some(match &expr.kind {
            ExprKind::Scalar(scalar) => vec![Atom::Scalar(*scalar)],
            ExprKind::Var(var) => self.scopes.value(*var).clone(),
            ExprKind::Prim(Prim::Elementary(_), _) if let Some(value) = self.function_of_int(expr) => vec![value],
            ExprKind::Prim(prim, args) => {
                let args = self.operands(args)?.concat();
                vec![self.builder.compute(*prim, &args)]
            }
            ExprKind::Builtin(builtin, args) => self.builtin(*builtin, args, expr)?,
            ExprKind::If(condition, then, otherwise) => {
                let condition = self.operand(condition)?[0];
                self.branch(condition, |this, holds| this.certain_as(if holds { then } else { otherwise }, ty))
            }
            ExprKind::Let(var, value, body) => {
                let value = self.operand(value)?;
                self.scoped(|this| {
                    this.scopes.bind(*var, value);
                    this.certain_as(body, ty)
                })
            }
            ExprKind::Call(def, args) => {
                let args = self.operands(args)?;
                Some(self.call(*def, args)).filter(|_| !is_void(&self.core[*def].body.ty))?
            }
            ExprKind::Undefined(cause, values) => self.undefined(cause, values, expr, ty)?,
            ExprKind::Record(fields) => self.operands(fields)?.concat(),
            ExprKind::Field(record, position) => self.operand(record)?[field_leaves(&record.ty, *position)].to_vec(),
            ExprKind::Tuple(elements) => match self.literal(expr) {
                Some(literal) => literal,
                None => {
                    let leaves = self.operands(elements)?.concat();
                    vec![self.make(elements.len(), leaves, ty)]
                }
            },
            ExprKind::Comprehension(generators, element) => vec![self.comprehension(generators, element, ty)],
            ExprKind::Reduce(fold, operand, empty) => self.reduce(fold, operand, empty, expr),
            ExprKind::Scan(fold, operand) => {
                let source = sequence(&self.operand(operand)?);
                let merge = self.scan_merge(fold);
                self.builder.value(Op::Scan { source, merge }, ty)
            }
            ExprKind::Beta(beta) => vec![self.beta(beta, ty)?],
            ExprKind::Search { generators, found, otherwise } => self.search(generators, found, otherwise, expr),
        })
    }
}

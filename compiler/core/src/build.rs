//! Constructors of core expressions. Each assumes that its operands have the types that the core asks for.

use crystal_source::Span;
use crystal_value::Type;

use crate::{Builtin, Cause, Comparison, End, Expr, ExprKind, Generator, Prim, Scalar, Var};

/// Values to evaluate in order before an expression that reads them.
pub type Lets = Vec<(Var, Expr)>;

pub fn scalar(value: Scalar, span: Span) -> Expr {
    Expr { kind: ExprKind::Scalar(value), ty: value.ty(), span }
}

pub fn int(value: i64, span: Span) -> Expr {
    scalar(Scalar::Int(value), span)
}

pub fn float(value: f64, span: Span) -> Expr {
    scalar(Scalar::float(value), span)
}

pub fn truth(value: bool, span: Span) -> Expr {
    scalar(Scalar::Bool(value), span)
}

pub fn prim(prim: Prim, operands: Vec<Expr>, span: Span) -> Expr {
    Expr { ty: prim.result_type(&operands[0].ty), kind: ExprKind::Prim(prim, operands), span }
}

pub fn builtin(builtin: Builtin, operands: Vec<Expr>, span: Span) -> Expr {
    let first = &operands[0].ty;
    let element = || first.element().cloned().unwrap_or(Type::Never);
    let ty = match builtin {
        Builtin::Size | Builtin::Order => Type::Int,
        Builtin::Compare(_) | Builtin::Member => Type::Bool,
        Builtin::Index => element(),
        Builtin::ToSet => Type::set(element()),
        Builtin::Sorted => Type::tuple(element()),
        Builtin::Concat | Builtin::Union | Builtin::Intersect | Builtin::Minus | Builtin::Update => first.clone(),
    };
    Expr { kind: ExprKind::Builtin(builtin, operands), ty, span }
}

pub fn size(all: Expr, span: Span) -> Expr {
    builtin(Builtin::Size, vec![all], span)
}

pub fn compare(a: Expr, comparison: Comparison, b: Expr, span: Span) -> Expr {
    match a.ty.is_scalar() {
        true => prim(Prim::Compare(comparison), vec![a, b], span),
        false => builtin(Builtin::Compare(comparison), vec![a, b], span),
    }
}

pub fn choose(condition: Expr, then: Expr, otherwise: Expr, span: Span) -> Expr {
    Expr { ty: then.ty.clone(), kind: ExprKind::If(condition.into(), then.into(), otherwise.into()), span }
}

pub fn and(a: Expr, b: Expr, span: Span) -> Expr {
    choose(a, b, truth(false, span), span)
}

pub fn undefined(cause: Cause, shown: Vec<Expr>, ty: Type, span: Span) -> Expr {
    Expr { kind: ExprKind::Undefined(cause, shown), ty, span }
}

/// Stands where control never arrives.
pub fn unreachable(ty: Type, span: Span) -> Expr {
    undefined(Cause::NoGuard, Vec::new(), ty, span)
}

/// `value` if two lengths are equal, else undefined. The lengths are evaluated twice.
pub fn if_equal(lengths: [Expr; 2], cause: Cause, value: Expr, span: Span) -> Expr {
    let failure = undefined(cause, lengths.to_vec(), value.ty.clone(), span);
    let [a, b] = lengths;
    choose(compare(a, Comparison::Equal, b, span), value, failure, span)
}

pub fn within(lets: Lets, body: Expr) -> Expr {
    lets.into_iter().rfold(body, |body, (var, value)| Expr {
        ty: body.ty.clone(),
        span: body.span,
        kind: ExprKind::Let(var, value.into(), body.into()),
    })
}

pub fn record(fields: Vec<Expr>, span: Span) -> Expr {
    Expr { ty: Type::record(fields.iter().map(|field| field.ty.clone())), kind: ExprKind::Record(fields), span }
}

pub fn tuple(elements: Vec<Expr>, element: Type, span: Span) -> Expr {
    Expr { kind: ExprKind::Tuple(elements), ty: Type::tuple(element), span }
}

pub fn empty_set(element: Type, span: Span) -> Expr {
    builtin(Builtin::ToSet, vec![tuple(Vec::new(), element, span)], span)
}

pub fn comprehension(generators: Vec<Generator>, element: Expr, span: Span) -> Expr {
    Expr { ty: Type::tuple(element.ty.clone()), kind: ExprKind::Comprehension(generators, element.into()), span }
}

/// Runs from 0 to just below `count`.
pub fn below(index: Var, count: Expr) -> Generator {
    let low = End { value: int(0, count.span), strict: false };
    Generator::Range { index, low, high: Some(End { value: count, strict: true }), down: false }
}

/// The element at a known position of a record, or of a tuple.
pub fn component(whole: Expr, position: usize, span: Span) -> Expr {
    match (&whole.kind, &whole.ty) {
        (ExprKind::Record(fields), _) if is_place(&whole) => Expr { span, ..fields[position].clone() },
        (_, Type::Record(fields)) => {
            Expr { ty: fields[position].clone(), kind: ExprKind::Field(whole.into(), position), span }
        }
        _ => builtin(Builtin::Index, vec![whole, int(position as i64, span)], span),
    }
}

/// Whether it costs nothing and cannot fail, so that it may be copied or dropped.
pub fn is_place(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Scalar(_) | ExprKind::Var(_) => true,
        ExprKind::Field(record, _) => is_place(record),
        ExprKind::Record(fields) => fields.iter().all(is_place),
        _ => false,
    }
}

/// Whether it is written out in full.
pub fn is_literal(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Scalar(_) => true,
        ExprKind::Record(parts) | ExprKind::Tuple(parts) | ExprKind::Builtin(Builtin::ToSet, parts) => {
            parts.iter().all(is_literal)
        }
        _ => false,
    }
}

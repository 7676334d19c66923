//! Reduce, scan, `beta`, `census`, and the binders.

use crystal_core::{self as core, Beta, BetaForm, Cause, Comparison, Expr, ExprKind, Fold, FoldKind, Generator, Prim};
use crystal_source::{Diagnostic, Span};
use crystal_syntax::ast::{self, Binder, Collection, Operator};
use crystal_value::Type;

use super::Specialiser;
use super::calls::{Function, Operand};
use super::convert::{element_of, element_of_tuple, mismatch};
use super::operators::{Extreme, displaces};
use super::scope::Scope;
use crate::Checked;
use crate::build::{self, Lets};
use crate::builtin::Builtin;
use crate::limits::MAX_DEEPENINGS;
use crate::types::{depth, describe, is_number, join};

impl Specialiser<'_> {
    pub(super) fn reduce(
        &mut self,
        function: &ast::Expr,
        source: &ast::Expr,
        scope: Scope,
        span: Span,
    ) -> Checked<Expr> {
        let (function, mut all) = (self.operand(function, scope), self.expr(source, scope));
        let function = function.into_function()?;
        let written = format!("\\{}", self.name_of(function));
        if let ast::ExprKind::Comprehension(Collection::Set, ..) = source.without_parentheses().kind {
            all = if is_idempotent(function) { unsorted(all) } else { without_sorting(all) };
            if matches!(all.ty, Type::Set(_)) && distinct_index(&all).is_none() {
                return Err(Diagnostic::new(format!("should `{written}` take each term, or each distinct term?"))
                    .at(source.span, "a set drops the terms that repeat")
                    .help(format!("write `{written} […]` for each term, or `{written} set([…])` for each distinct one"))
                    .into());
            }
        }
        let mut element = element_of(&all, &format!("`{written}` takes a tuple or a set"))?;
        let is_arithmetic = matches!(function, Function::Operator(Operator::Add | Operator::Multiply));
        if element == Type::Never && is_arithmetic && self.may_guess(span) {
            element = Type::Int;
        }
        let (fold, all) = self.fold(function, all, element, &Type::Never, span)?;
        let ty = fold.body.ty.clone();
        let nothing = || build::undefined(Cause::EmptyReduction(written), Vec::new(), ty.clone(), span);
        let empty = self.identity(function, &ty, span).unwrap_or_else(nothing);
        Ok(match ty {
            Type::Never => self.after([all], empty),
            _ => Expr { kind: ExprKind::Reduce(fold.into(), all.into(), empty.into()), ty, span },
        })
    }

    pub(super) fn scan(&mut self, function: &ast::Expr, source: &ast::Expr, scope: Scope, span: Span) -> Checked<Expr> {
        let (function, all) = (self.operand(function, scope), self.expr(source, scope));
        let element = element_of_tuple(&all, "a scan takes a tuple")?;
        let (fold, all) = self.fold(function.into_function()?, all, element, &Type::Never, span)?;
        Ok(match fold.body.ty {
            Type::Never => all,
            _ => Expr { ty: all.ty.clone(), kind: ExprKind::Scan(fold.into(), all.into()), span },
        })
    }

    /// `operands` are the keys and values, then the count and the empty value if the form has them.
    pub(super) fn beta(&mut self, form: Builtin, function: Function, operands: Vec<Expr>, span: Span) -> Checked<Expr> {
        let mut operands = operands.into_iter();
        let mut pair = || operands.next().zip(operands.next());
        let ((keys, values), dense) = (pair().expect("the arguments have been counted"), pair());
        let rule = format!("`{}` takes its keys and values as tuples", form.name());
        let (mut key, element) = (element_of_tuple(&keys, &rule)?, element_of_tuple(&values, &rule)?);
        let mut least = Type::Never;
        if let Some((_, empty)) = &dense {
            let sample = build::unreachable(key, keys.span);
            key = self.integer(sample, "the keys of a `beta` with a count must be ints")?.ty;
            let error =
                || mismatch("the value for no elements does not fit the others", (&values.ty, values.span), empty);
            least = join(&element, &empty.ty).map(|_| empty.ty.clone()).ok_or_else(error)?;
        }
        let (fold, values) = self.fold(function, values, element, &least, span)?;
        let (keys, result, mut lets) = (self.sequence(keys, &key), fold.body.ty.clone(), Lets::new());
        let (keys, values) = (self.share(keys, &mut lets), self.share(values, &mut lets));
        let lengths = [&keys, &values].map(|tuple| build::size(tuple.clone(), span));
        let make = |form, element| Expr {
            kind: ExprKind::Beta(Box::new(Beta { fold, keys, values, form })),
            ty: Type::tuple(element),
            span,
        };
        let beta = match dense {
            Some((count, empty)) => {
                let count = self.integer(count, "the number of groups must be an int")?;
                let (count, empty) = (self.share(count, &mut lets), self.convert(empty, &result));
                let beta = make(BetaForm::Dense { count: count.clone(), empty }, result);
                let negative = build::undefined(Cause::NegativeCount, vec![count.clone()], beta.ty.clone(), span);
                build::choose(
                    build::compare(count, Comparison::GreaterEqual, build::int(0, span), span),
                    beta,
                    negative,
                    span,
                )
            }
            None if form == Builtin::Census => make(BetaForm::Census, result),
            None => make(BetaForm::Sparse, Type::record([key, result])),
        };
        Ok(build::within(lets, build::if_equal(lengths, Cause::LengthsDiffer, beta, span)))
    }

    /// The function at the least type that holds the elements, `least` and its own results; and `all` at that type.
    fn fold(
        &mut self,
        function: Function,
        all: Expr,
        element: Type,
        least: &Type,
        span: Span,
    ) -> Checked<(Fold, Expr)> {
        let is_logical =
            matches!(function, Function::Operator(Operator::And | Operator::Or) | Function::Builtin(Builtin::Xor));
        let (all, element) = match is_logical && element != Type::Bool {
            true => {
                let all = self.sequence(all, &element);
                (self.map(all, &mut Self::condition)?, Type::Bool)
            }
            false => (all, element),
        };
        let name = self.name_of(function);
        let (mut ty, deepest) = (join(&element, least).unwrap_or(element), depth(&all.ty) + MAX_DEEPENINGS as usize);
        loop {
            let [(left, a), (right, b)] = [(); 2].map(|()| self.var(None, ty.clone(), all.span));
            let body = self.apply(function, vec![Operand::Value(a), Operand::Value(b)], span)?;
            let wider = join(&ty, &body.ty).filter(|wider| depth(wider) <= deepest).ok_or_else(|| {
                Diagnostic::new(format!("`{name}` cannot fold these elements"))
                    .at(span, format!("each is {}, and of two it makes {}", describe(&ty), describe(&body.ty)))
                    .help("a fold's function takes two values of one type, and gives that type")
            })?;
            if wider == ty {
                let fold = Fold { kind: self.kind(function), left, right, body: self.convert(body, &ty) };
                return Ok((fold, self.sequence(all, &ty)));
            }
            ty = wider;
        }
    }

    fn kind(&self, function: Function) -> FoldKind {
        match function {
            Function::Operator(Operator::Add) => FoldKind::Sum,
            Function::Operator(Operator::Concat) => FoldKind::Concat,
            Function::Operator(Operator::Union) => FoldKind::Union,
            Function::Operator(Operator::Multiply) | Function::Builtin(Builtin::Xor | Builtin::BitXor) => {
                FoldKind::Associative
            }
            _ if is_idempotent(function) => FoldKind::Associative,
            _ if self.written(function).is_some_and(|(_, written)| written.associative) => FoldKind::Associative,
            _ => FoldKind::Ordered,
        }
    }

    /// The value of a reduction of nothing.
    fn identity(&mut self, function: Function, ty: &Type, span: Span) -> Option<Expr> {
        let value = match function {
            Function::Operator(Operator::Add) if is_number(ty) => build::int(0, span),
            Function::Operator(Operator::Multiply) if is_number(ty) => build::int(1, span),
            Function::Operator(Operator::And) => build::truth(true, span),
            Function::Operator(Operator::Or) => build::truth(false, span),
            Function::Operator(Operator::Union) => build::empty_set(Type::Never, span),
            Function::Operator(Operator::Concat) => build::tuple(Vec::new(), Type::Never, span),
            Function::Builtin(Builtin::Min) if *ty == Type::Float => build::float(f64::INFINITY, span),
            Function::Builtin(Builtin::Max) if *ty == Type::Float => build::float(f64::NEG_INFINITY, span),
            _ => return None,
        };
        Some(self.convert(value, ty))
    }

    pub(super) fn binder(
        &mut self,
        binder: Binder,
        generators: &ast::Generators,
        body: &ast::Expr,
        scope: Scope,
        span: Span,
    ) -> Checked<Expr> {
        let generated = self.generators(generators, binder == Binder::First, scope)?;
        let (mut generators, scope) = (generated.list, generated.scope);
        let index = self.one_index(generated.indices, span)?;
        let nothing = |ty: &Type| build::undefined(Cause::NothingFound(binder.keyword()), Vec::new(), ty.clone(), span);
        let (found, otherwise) = match binder {
            Binder::Exists => (build::truth(true, span), build::truth(false, span)),
            Binder::Forall => (build::truth(false, span), build::truth(true, span)),
            Binder::First => (index.clone(), nothing(&index.ty)),
            Binder::Argmin | Binder::Argmax => {
                let pair = build::record(vec![self.expr(body, scope), index], span);
                let (ty, key_is_void) = (pair.ty.clone(), matches!(&pair.ty, Type::Record(f) if f[0] == Type::Never));
                let [(left, a), (right, b)] = [(); 2].map(|()| self.var(None, ty.clone(), span));
                let [x, y] = [&a, &b].map(|pair| build::component(pair.clone(), 0, span));
                let extreme = if binder == Binder::Argmin { Extreme::Least } else { Extreme::Greatest };
                let body = if key_is_void { a } else { build::choose(displaces(extreme, &x, &y, span), b, a, span) };
                let fold = Fold { kind: FoldKind::Associative, left, right, body };
                let pairs = build::comprehension(generators, pair, span);
                let kind = ExprKind::Reduce(fold.into(), pairs.into(), nothing(&ty).into());
                return Ok(build::component(Expr { kind, ty, span }, 1, span));
            }
        };
        let test = self.test(body, scope);
        generators.push(Generator::Filter(match binder {
            Binder::Forall => build::prim(Prim::Not, vec![test], body.span),
            _ => test,
        }));
        let ty = found.ty.clone();
        Ok(Expr { kind: ExprKind::Search { generators, found: found.into(), otherwise: otherwise.into() }, ty, span })
    }
}

/// Whether neither repeats nor order matter to a fold with this function.
fn is_idempotent(function: Function) -> bool {
    matches!(
        function,
        Function::Operator(Operator::And | Operator::Or | Operator::Union | Operator::Intersect)
            | Function::Builtin(Builtin::Min | Builtin::Max | Builtin::BitAnd | Builtin::BitOr)
    )
}

/// The generator of a set such as `{i | a <= i < b : p}`, whose element is the one index of a chain or a set.
fn distinct_index(set: &Expr) -> Option<&Generator> {
    let ExprKind::Builtin(core::Builtin::ToSet, operands) = &set.kind else { return None };
    let ExprKind::Comprehension(generators, element) = &operands[0].kind else { return None };
    let mut walks = generators.iter().filter(|g| matches!(g, Generator::Range { .. } | Generator::Each(..)));
    let walk = walks.next().filter(|_| walks.next().is_none())?;
    let index = match walk {
        Generator::Range { index, .. } => index,
        Generator::Each(index, source) if matches!(source.ty, Type::Set(_)) || element.ty == Type::Never => index,
        Generator::Each(..) | Generator::Let(..) | Generator::Filter(_) => return None,
    };
    matches!(element.kind, ExprKind::Var(var) if var == *index).then_some(walk)
}

/// The tuple that a set is made from, if that already ascends without repeats.
pub fn without_sorting(set: Expr) -> Expr {
    match distinct_index(&set) {
        None | Some(Generator::Range { down: true, .. }) => set,
        Some(_) => unsorted(set),
    }
}

fn unsorted(set: Expr) -> Expr {
    match set.kind {
        ExprKind::Builtin(core::Builtin::ToSet, mut operands) => operands.remove(0),
        _ => set,
    }
}

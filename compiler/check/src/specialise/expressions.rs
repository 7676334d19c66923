//! The cases of the translation, one for each form of expression.

use crystal_core::{Builtin, Cause, Expr, ExprKind, Prim, Scalar};
use crystal_source::Span;
use crystal_syntax::ast::{self, Collection, ExprKind as Ast, Operator, Subscript};
use crystal_value::Type;

use super::Specialiser;
use super::convert::{common, element_of_tuple, unfit};
use super::generators::Generated;
use super::scope::Scope;
use crate::build::{self, Lets};
use crate::{Checked, types, with_stack};

/// A large written-out tuple with this many elements is kept in memory, not field by field, if no number has to widen.
const SHORTEST_TABLE: usize = 5;

impl Specialiser<'_> {
    pub(super) fn expr(&mut self, expr: &ast::Expr, scope: Scope) -> Expr {
        self.depth += 1;
        let value = self.spend(1, expr.span).and_then(|()| with_stack(|| self.translate_expr(expr, scope)));
        self.depth -= 1;
        self.recover(value, expr.span)
    }

    pub(super) fn test(&mut self, expr: &ast::Expr, scope: Scope) -> Expr {
        let value = self.expr(expr, scope);
        let condition = self.condition(value);
        let condition = self.recover(condition, expr.span);
        self.convert(condition, &Type::Bool)
    }

    fn translate_expr(&mut self, expr: &ast::Expr, scope: Scope) -> Checked<Expr> {
        let span = expr.span;
        Ok(match &expr.kind {
            Ast::Bool(value) => build::truth(*value, span),
            Ast::Int(value) => build::int(*value, span),
            Ast::Float(value) => build::float(*value, span),
            Ast::Char(value) => build::scalar(Scalar::Char(*value), span),
            Ast::Text(text) => {
                self.spend(text.len(), span)?;
                build::tuple(text.chars().map(|c| build::scalar(Scalar::Char(c), span)).collect(), Type::Char, span)
            }
            Ast::Name(_) | Ast::Operator(_) | Ast::Lambda(..) => self.operand(expr, scope).into_value()?,
            Ast::Parenthesised(inner) => self.expr(inner, scope),
            Ast::Negate(inner) => {
                let inner = self.expr(inner, scope);
                self.negate(inner, span)?
            }
            Ast::Not(inner) => build::prim(Prim::Not, vec![self.test(inner, scope)], span),
            Ast::Binary(Operator::And, a, b) => build::and(self.test(a, scope), self.test(b, scope), span),
            Ast::Binary(Operator::Or, a, b) => {
                build::choose(self.test(a, scope), build::truth(true, span), self.test(b, scope), span)
            }
            Ast::Binary(operator, a, b) => {
                let (a, b) = (self.expr(a, scope), self.expr(b, scope));
                self.binary(*operator, a, b, span)?
            }
            Ast::Compare(first, links) => {
                let first = self.expr(first, scope);
                self.comparisons(first, links, scope)?
            }
            Ast::Reduce(function, operand) => self.reduce(function, operand, scope, span)?,
            Ast::Scan(function, operand) => self.scan(function, operand, scope, span)?,
            Ast::Call(function, arguments) => {
                let function = self.operand(function, scope);
                let arguments = arguments.iter().map(|argument| self.operand(argument, scope)).collect();
                self.apply(function.into_function()?, arguments, span)?
            }
            Ast::Index(base, subscripts) => {
                let base = self.operand(base, scope).into_value();
                let base = base.map_err(|error| error.help("a function's arguments go in parentheses: `f(x)`"))?;
                self.subscripts(base, subscripts, scope, span)?
            }
            Ast::Size(inner) => {
                let inner = self.expr(inner, scope);
                self.size(inner, span)?
            }
            Ast::Written(collection, elements) => {
                let elements = elements.iter().map(|element| self.expr(element, scope)).collect();
                match collection {
                    Collection::Tuple => self.written_tuple(elements, span)?,
                    Collection::Set => self.written_set(elements, span)?,
                }
            }
            Ast::Comprehension(collection, element, generators) => {
                let generated = self.generators(generators, false, scope)?;
                let tuple = build::comprehension(generated.list, self.expr(element, generated.scope), span);
                if *collection == Collection::Set { build::builtin(Builtin::ToSet, vec![tuple], span) } else { tuple }
            }
            Ast::Conditional(branches, otherwise) => self.conditional(branches, otherwise.as_deref(), scope, span)?,
            Ast::Binder(binder, generators, body) => self.binder(*binder, generators, body, scope, span)?,
        })
    }

    /// `a < b < c` is `a < b and b < c`, with `b` evaluated once.
    fn comparisons(&mut self, left: Expr, links: &[(Operator, ast::Expr)], scope: Scope) -> Checked<Expr> {
        let [(operator, right), rest @ ..] = links else { unreachable!("a comparison has an operator") };
        let span = left.span.to(right.span);
        let right = self.expr(right, scope);
        if rest.is_empty() {
            return self.binary(*operator, left, right, span);
        }
        let mut lets = Lets::new();
        let left = if build::is_place(&right) { left } else { self.share(left, &mut lets) };
        let right = self.share(right, &mut lets);
        let first = self.binary(*operator, left, right.clone(), span)?;
        let rest = with_stack(|| self.comparisons(right, rest, scope))?;
        let span = span.to(rest.span);
        Ok(build::within(lets, build::and(first, rest, span)))
    }

    fn conditional(
        &mut self,
        branches: &[(ast::Expr, ast::Expr)],
        otherwise: Option<&ast::Expr>,
        scope: Scope,
        span: Span,
    ) -> Checked<Expr> {
        let branches: Vec<_> =
            branches.iter().map(|(p, value)| (self.test(p, scope), self.expr(value, scope))).collect();
        let otherwise = match otherwise {
            Some(value) => self.expr(value, scope),
            None => build::undefined(Cause::NoGuard, Vec::new(), Type::Never, span),
        };
        let values = branches.iter().map(|(_, value)| value).chain([&otherwise]);
        let ty = common(values, "the branches of this conditional share no type")?;
        let otherwise = self.convert(otherwise, &ty);
        Ok(branches
            .into_iter()
            .rfold(otherwise, |rest, (p, value)| build::choose(p, self.convert(value, &ty), rest, span)))
    }

    pub(super) fn written_tuple(&mut self, elements: Vec<Expr>, span: Span) -> Checked<Expr> {
        if elements.is_empty() {
            return Ok(build::tuple(elements, Type::Never, span));
        }
        let types = || elements.iter().map(|element| &element.ty);
        let shared = (elements.len() >= SHORTEST_TABLE && types::are_large(types()))
            .then(|| types().try_fold(Type::Never, |all, ty| types::join(&all, ty)))
            .flatten()
            .filter(|shared| types().all(|ty| types::keeps_scalars(ty, shared)));
        let tuple = match shared {
            Some(shared) => build::tuple(self.convert_all(elements, &shared), shared, span),
            None => build::record(elements, span),
        };
        self.check_type(&tuple.ty, span)?;
        Ok(tuple)
    }

    fn written_set(&mut self, elements: Vec<Expr>, span: Span) -> Checked<Expr> {
        let ty = common(&elements, "the elements of a set must share a type")?;
        Ok(build::builtin(Builtin::ToSet, vec![build::tuple(self.convert_all(elements, &ty), ty, span)], span))
    }

    fn size(&mut self, all: Expr, span: Span) -> Checked<Expr> {
        Ok(match &all.ty {
            Type::Record(fields) => {
                let size = build::int(fields.len() as i64, span);
                if self.literal_behind(&all).is_some() { size } else { self.after([all], size) }
            }
            Type::Never => self.after([all], build::unreachable(Type::Int, span)),
            Type::Tuple(_) | Type::Set(_) => build::size(super::folds::without_sorting(all), span),
            _ => {
                let error = unfit("only a tuple or a set has a size", &all);
                return Err(error.help("the absolute value of a number is `abs(x)`").into());
            }
        })
    }

    /// `T[a <= i < b, j]` is `[T[i][j] | a <= i < b]`, with `T` evaluated once.
    fn subscripts(&mut self, base: Expr, subscripts: &[Subscript], scope: Scope, span: Span) -> Checked<Expr> {
        let (base, rest, generated, lets) = match subscripts {
            [] => return Ok(base),
            [Subscript::At(index), rest @ ..] => {
                let index = self.expr(index, scope);
                let element = self.index(base, index, span)?;
                return with_stack(|| self.subscripts(element, rest, scope, span));
            }
            [Subscript::Slice(chain), rest @ ..] => {
                let element = element_of_tuple(&base, "only a tuple can be sliced")?;
                let (mut lets, mut generated) = (Lets::new(), Generated::new(scope));
                let base = self.sequence(base, &element);
                // A constant is read only if the slice has an element.
                let is_constant = matches!(&base.kind, ExprKind::Call(def, _) if self.is_constant(*def));
                let base = if is_constant { base } else { self.share(base, &mut lets) };
                self.chain(chain, &mut generated)?;
                (base, rest, generated, lets)
            }
        };
        let element = self.index(base, generated.indices[0].clone(), span)?;
        let element = with_stack(|| self.subscripts(element, rest, generated.scope, span))?;
        Ok(build::within(lets, build::comprehension(generated.list, element, span)))
    }

    fn index(&mut self, tuple: Expr, index: Expr, span: Span) -> Checked<Expr> {
        let index = self.integer(index, "an index must be an int")?;
        if let (Type::Record(fields), &ExprKind::Scalar(Scalar::Int(position))) = (&tuple.ty, &index.kind) {
            let length = fields.len() as i64;
            if !(0..length).contains(&position) {
                let shown = vec![index, build::int(length, span)];
                return Ok(self.after([tuple], build::undefined(Cause::IndexOutside, shown, Type::Never, span)));
            }
            return Ok(match self.literal_behind(&tuple).map(|literal| &literal.kind) {
                Some(ExprKind::Record(fields)) if fields[position as usize].ty.is_scalar() => {
                    Expr { span, ..fields[position as usize].clone() }
                }
                _ => build::component(tuple, position as usize, span),
            });
        }
        let element = element_of_tuple(&tuple, "only a tuple can be indexed")?;
        Ok(build::builtin(Builtin::Index, vec![self.sequence(tuple, &element), index], span))
    }
}

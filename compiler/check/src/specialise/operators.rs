//! Operators, on numbers, tuples and sets.

use crystal_core::{Builtin, Cause, Comparison, Expr, ExprKind, Prim, Scalar};
use crystal_source::{Diagnostic, Span};
use crystal_syntax::ast::Operator;
use crystal_value::Type;

use super::Specialiser;
use super::convert::{common, element_of, element_of_tuple, mismatch, unfit};
use crate::Checked;
use crate::build::{self, Lets};
use crate::types::{describe, is_number, is_tuple, join, may_hold_nan};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extreme {
    Least,
    Greatest,
}

impl Specialiser<'_> {
    /// Evaluates both operands, even of `and` and `or`.
    pub(super) fn binary(&mut self, operator: Operator, a: Expr, b: Expr, span: Span) -> Checked<Expr> {
        use Operator::*;
        match operator {
            Add | Subtract | Multiply | Divide | Div | Mod | Power => self.arithmetic(operator, a, b, span),
            And => self.logical(Prim::And, a, b, span),
            Or => self.logical(Prim::Or, a, b, span),
            Equal => self.compare(a, Comparison::Equal, b, span),
            NotEqual => self.compare(a, Comparison::NotEqual, b, span),
            Less => self.compare(a, Comparison::Less, b, span),
            LessEqual => self.compare(a, Comparison::LessEqual, b, span),
            Greater => self.compare(a, Comparison::Greater, b, span),
            GreaterEqual => self.compare(a, Comparison::GreaterEqual, b, span),
            In => self.member(a, b, span),
            NotIn => Ok(build::prim(Prim::Not, vec![self.member(a, b, span)?], span)),
            Concat => self.concat(a, b, span),
            Union => self.on_sets(Builtin::Union, operator, [a, b], span),
            Intersect => self.on_sets(Builtin::Intersect, operator, [a, b], span),
            Minus => self.on_sets(Builtin::Minus, operator, [a, b], span),
        }
    }

    pub(super) fn logical(&mut self, prim: Prim, a: Expr, b: Expr, span: Span) -> Checked<Expr> {
        Ok(build::prim(prim, vec![self.condition(a)?, self.condition(b)?], span))
    }

    pub(super) fn negate(&mut self, value: Expr, span: Span) -> Checked<Expr> {
        match value.kind {
            ExprKind::Scalar(Scalar::Int(int)) if int != i64::MIN => Ok(build::int(-int, span)),
            ExprKind::Scalar(Scalar::Float(bits)) => Ok(build::float(-f64::from_bits(bits), span)),
            _ if is_tuple(&value.ty) => Err(unfit("`-` negates a number", &value).help("write `-1 * T`").into()),
            _ => self.signed(Prim::Negate, value, "`-` negates a number", span),
        }
    }

    /// An operation on one int or one float.
    pub(super) fn signed(&mut self, prim: Prim, value: Expr, rule: &str, span: Span) -> Checked<Expr> {
        let ty = if value.ty == Type::Float { Type::Float } else { Type::Int };
        Ok(build::prim(prim, vec![self.number(value, &ty, rule)?], span))
    }

    fn arithmetic(&mut self, operator: Operator, a: Expr, b: Expr, span: Span) -> Checked<Expr> {
        use Operator::*;
        self.spend(0, span)?;
        let (adds, scales) = (matches!(operator, Add | Subtract), matches!(operator, Multiply | Divide));
        let is_scalar = |value: &Expr| is_number(&value.ty) || value.ty == Type::Never;
        match (&a.ty, &b.ty) {
            // An operand with no type yet may prove to be a number or a tuple.
            (Type::Never, Type::Never) if adds => Ok(self.never([a, b], span)),
            (Type::Never, _) | (_, Type::Never) if scales => Ok(self.never([a, b], span)),
            (Type::Never, other) | (other, Type::Never) if adds && is_tuple(other) => {
                let ty = other.clone();
                let (a, b) = (self.convert(a, &ty), self.convert(b, &ty));
                self.pairwise(operator, a, b, span)
            }
            _ if is_scalar(&a) && is_scalar(&b) => self.on_numbers(operator, a, b, span),
            (x, y) if x.is_text() || y.is_text() => Err(no_arithmetic(operator, &a, &b, span)),
            (x, y) if adds && is_tuple(x) && is_tuple(y) => self.pairwise(operator, a, b, span),
            (x, y) if scales && (is_tuple(x) && is_number(y) || is_number(x) && is_tuple(y)) => {
                self.scale(operator, a, b, span)
            }
            _ => Err(no_arithmetic(operator, &a, &b, span)),
        }
    }

    fn on_numbers(&mut self, operator: Operator, a: Expr, b: Expr, span: Span) -> Checked<Expr> {
        let prim = match operator {
            Operator::Add => Prim::Add,
            Operator::Subtract => Prim::Subtract,
            Operator::Multiply => Prim::Multiply,
            Operator::Divide => Prim::Divide,
            Operator::Mod => Prim::Mod,
            Operator::Power => Prim::Power,
            _ => {
                if let Some(float) = [&a, &b].into_iter().find(|operand| operand.ty == Type::Float) {
                    return Err(unfit("`div` takes ints", float).help("write `floor(a / b)`").into());
                }
                Prim::Div
            }
        };
        let is_float = prim == Prim::Divide || a.ty == Type::Float || b.ty == Type::Float;
        let ty = if is_float { Type::Float } else { Type::Int };
        let (a, b) = (self.convert(a, &ty), self.convert(b, &ty));
        Ok(match a.kind {
            ExprKind::Prim(inner @ (Prim::Multiply | Prim::Power), mut operands) if prim == Prim::Mod && !is_float => {
                operands.push(b);
                build::prim(if inner == Prim::Power { Prim::PowerMod } else { Prim::MultiplyMod }, operands, span)
            }
            _ => build::prim(prim, vec![a, b], span),
        })
    }

    fn pairwise(&mut self, operator: Operator, a: Expr, b: Expr, span: Span) -> Checked<Expr> {
        let mut lets = Lets::new();
        if matches!((&a.ty, &b.ty), (Type::Record(x), Type::Record(y)) if x.len() == y.len()) {
            let pairs = self.fields(a, &mut lets).into_iter().zip(self.fields(b, &mut lets));
            let fields = pairs.map(|(a, b)| self.arithmetic(operator, a, b, span)).collect::<Checked<_>>()?;
            return Ok(build::within(lets, build::record(fields, span)));
        }
        let (x, y) = (element_of(&a, "")?, element_of(&b, "")?);
        let [a, b] = [(a, x), (b, y)].map(|(tuple, element)| {
            let tuple = self.sequence(tuple, &element);
            self.share(tuple, &mut lets)
        });
        let (var, index) = self.var(None, Type::Int, span);
        let [x, y] =
            [&a, &b].map(|tuple| build::builtin(Builtin::Index, vec![tuple.clone(), index.clone()], tuple.span));
        let lengths = [a, b].map(|tuple| build::size(tuple, span));
        let element = self.arithmetic(operator, x, y, span)?;
        let result = build::comprehension(vec![build::below(var, lengths[0].clone())], element, span);
        Ok(build::within(lets, build::if_equal(lengths, Cause::LengthsDiffer, result, span)))
    }

    /// One operand is a tuple, and the other a number.
    fn scale(&mut self, operator: Operator, a: Expr, b: Expr, span: Span) -> Checked<Expr> {
        let (mut lets, tuple_first) = (Lets::new(), is_tuple(&a.ty));
        let (tuple, factor) = if tuple_first { (a, b) } else { (b, a) };
        let factor = self.share(factor, &mut lets);
        let mut scale = |this: &mut Self, element| match tuple_first {
            true => this.arithmetic(operator, element, factor.clone(), span),
            false => this.arithmetic(operator, factor.clone(), element, span),
        };
        let scaled = match tuple.ty {
            Type::Record(_) => {
                let fields = self.fields(tuple, &mut lets).into_iter().map(|field| scale(self, field));
                build::record(fields.collect::<Checked<_>>()?, span)
            }
            _ => Expr { span, ..self.map(tuple, &mut scale)? },
        };
        Ok(build::within(lets, scaled))
    }

    fn compare(&mut self, a: Expr, comparison: Comparison, b: Expr, span: Span) -> Checked<Expr> {
        Ok(match common([&a, &b], "these values cannot be compared")? {
            Type::Never => self.after([a, b], build::unreachable(Type::Bool, span)),
            ty => build::compare(self.convert(a, &ty), comparison, self.convert(b, &ty), span),
        })
    }

    /// The type at which a value is looked for in a tuple or set.
    pub(super) fn member_type(&self, item: &Expr, all: &Expr) -> Checked<Type> {
        let element = element_of(all, "`in` searches a tuple or a set")?;
        let error = || mismatch("this cannot be an element of that", (&all.ty, all.span), item).into();
        join(&element, &item.ty).ok_or_else(error)
    }

    pub(super) fn member(&mut self, item: Expr, all: Expr, span: Span) -> Checked<Expr> {
        let ty = self.member_type(&item, &all)?;
        let all_type = if let Type::Set(_) = all.ty { Type::set(ty.clone()) } else { Type::tuple(ty.clone()) };
        Ok(build::builtin(Builtin::Member, vec![self.convert(item, &ty), self.convert(all, &all_type)], span))
    }

    fn concat(&mut self, a: Expr, b: Expr, span: Span) -> Checked<Expr> {
        let element = |part: &Expr| match part.ty {
            Type::Set(_) => Err(unfit("`::` joins tuples", part).help("sets are joined by `union`").into()),
            _ if part.ty.is_scalar() => {
                Err(unfit("`::` joins tuples", part).help("put one element in brackets: `[x] :: T`").into())
            }
            _ => element_of_tuple(part, "`::` joins tuples"),
        };
        let error = || mismatch("the elements of these tuples share no type", (&a.ty, a.span), &b);
        let ty = Type::tuple(join(&element(&a)?, &element(&b)?).ok_or_else(error)?);
        Ok(build::builtin(Builtin::Concat, self.convert_all(vec![a, b], &ty), span))
    }

    fn on_sets(&mut self, builtin: Builtin, operator: Operator, sets: [Expr; 2], span: Span) -> Checked<Expr> {
        if let Some(other) = sets.iter().find(|set| !matches!(set.ty, Type::Set(_) | Type::Never)) {
            let help = if is_tuple(&other.ty) { "`set(T)` makes a set of a tuple" } else { "a set of one is `{x}`" };
            return Err(unfit(format!("`{operator}` takes two sets"), other).help(help).into());
        }
        let ty = common(&sets, "the elements of these sets share no type")?;
        let ty = if ty == Type::Never { Type::set(ty) } else { ty };
        Ok(build::builtin(builtin, self.convert_all(sets.into(), &ty), span))
    }

    /// `min` or `max` of two values of one type.
    pub(super) fn extreme(&mut self, extreme: Extreme, a: Expr, b: Expr, span: Span) -> Expr {
        match a.ty {
            Type::Never => self.never([a, b], span),
            _ if a.ty.is_scalar() => {
                build::prim(if extreme == Extreme::Least { Prim::Min } else { Prim::Max }, vec![a, b], span)
            }
            _ => {
                let mut lets = Lets::new();
                let (a, b) = (self.share(a, &mut lets), self.share(b, &mut lets));
                build::within(lets, build::choose(displaces(extreme, &a, &b, span), b, a, span))
            }
        }
    }
}

/// Whether the later of two places is the more extreme. The first NaN wins.
pub fn displaces(extreme: Extreme, earlier: &Expr, later: &Expr, span: Span) -> Expr {
    let compare = |a: &Expr, comparison, b: &Expr| build::compare(a.clone(), comparison, b.clone(), span);
    let beats = compare(later, if extreme == Extreme::Least { Comparison::Less } else { Comparison::Greater }, earlier);
    if !may_hold_nan(&earlier.ty) {
        return beats;
    }
    let wins = build::prim(Prim::Or, vec![compare(later, Comparison::NotEqual, later), beats], span);
    build::prim(Prim::And, vec![compare(earlier, Comparison::Equal, earlier), wins], span)
}

fn no_arithmetic(operator: Operator, a: &Expr, b: &Expr, span: Span) -> Box<Diagnostic> {
    let message = format!("`{operator}` does not take {} and {}", describe(&a.ty), describe(&b.ty));
    let either = |test: fn(&Type) -> bool| test(&a.ty) || test(&b.ty);
    let help = match operator {
        _ if either(|ty| *ty == Type::Char) && !either(Type::is_text) => "`ord` gives the code of a char",
        _ if either(Type::is_text) => "text is joined by `::`",
        _ if either(|ty| matches!(ty, Type::Set(_))) => "sets take `union`, `intersect` and `minus`",
        Operator::Add | Operator::Subtract => {
            "it takes two numbers or two tuples; write `[x + 1 | x in T]` for each element, or `T :: [x]` to append"
        }
        Operator::Multiply | Operator::Divide => {
            "it scales a tuple by a number; to pair elements, write `[A[i] * B[i] | 0 <= i < ||A||]`"
        }
        _ => "it takes numbers; to work on each element, write `[… | x in T]`",
    };
    Diagnostic::new(message).at(span, "").help(help).into()
}

//! Widening, and the coercions that operations ask of their operands.
//!
//! A conversion is pushed into the expression that makes the value wherever it can be, so that no tuple is built
//! only to be copied, and a comprehension stays directly under its consumer.

use crystal_core::{Builtin, Comparison, DefId, Expr, ExprKind, Generator, Prim, Scalar};
use crystal_source::{Diagnostic, Span};
use crystal_value::Type;

use super::Specialiser;
use crate::build::{self, Lets};
use crate::systems::{DraftDef, Nature};
use crate::types::{self, describe, join};
use crate::{Checked, with_stack};

/// The error of a value that does not go with an earlier one.
pub fn mismatch(message: &str, earlier: (&Type, Span), later: &Expr) -> Diagnostic {
    let error = Diagnostic::new(message).at(later.span, format!("this is {}", describe(&later.ty)));
    let error = error.label(earlier.1, format!("this is {}", describe(earlier.0)));
    let is_element = |a: &Type, b: &Type| !a.is_scalar() && types::element(a).is_some_and(|a| join(&a, b).is_some());
    match (earlier.0, &later.ty) {
        (Type::Char, other) | (other, Type::Char) if other.is_text() => {
            error.help("a char has single quotes, as in `'a'`, and text has double quotes")
        }
        (Type::Char, other) | (other, Type::Char) if types::is_number(other) => {
            error.help("`ord` gives the code of a char, and `chr` the char of a code")
        }
        (Type::Set(_), other) | (other, Type::Set(_)) if types::is_tuple(other) => {
            error.help("`set(T)` makes a set of a tuple, and `sorted(S)` a tuple of a set")
        }
        (a, b) if is_element(a, b) || is_element(b, a) => error.note("one is a tuple or set, and the other an element"),
        _ => error,
    }
}

/// The error of an operand of the wrong type. `rule` says what is wanted.
pub fn unfit(rule: impl Into<String>, operand: &Expr) -> Diagnostic {
    Diagnostic::new(rule).at(operand.span, format!("this is {}", describe(&operand.ty)))
}

/// The least type that all these values widen to.
pub fn common<'e>(values: impl IntoIterator<Item = &'e Expr>, message: &str) -> Checked<Type> {
    let (mut ty, mut widest) = (Type::Never, Span::default());
    for value in values {
        let wider = join(&ty, &value.ty).ok_or_else(|| mismatch(message, (&ty, widest), value))?;
        if wider != ty {
            (ty, widest) = (wider, value.span);
        }
    }
    Ok(ty)
}

/// The type of the elements of a tuple or set. `rule` says what is wanted.
pub fn element_of(all: &Expr, rule: &str) -> Checked<Type> {
    types::element(&all.ty).ok_or_else(|| match all.ty {
        Type::Record(_) => unfit("the elements of this tuple share no type", all)
            .help("only a literal index or a pattern can take apart a tuple with a type for each position")
            .into(),
        _ => unfit(rule, all).into(),
    })
}

/// The same where a set will not do.
pub fn element_of_tuple(tuple: &Expr, rule: &str) -> Checked<Type> {
    match tuple.ty {
        Type::Set(_) => Err(unfit(rule, tuple).help("`sorted(S)` gives the elements of a set as a tuple").into()),
        _ => element_of(tuple, rule),
    }
}

impl Specialiser<'_> {
    /// The value's type must widen to `to`.
    pub(super) fn convert(&mut self, value: Expr, to: &Type) -> Expr {
        if value.ty == *to {
            return value;
        }
        let Expr { kind, ty, span } = value;
        let kind = with_stack(|| match (kind, to) {
            (kind @ ExprKind::Undefined(..), _) => kind,
            (ExprKind::If(condition, then, otherwise), _) => {
                ExprKind::If(condition, self.convert(*then, to).into(), self.convert(*otherwise, to).into())
            }
            (ExprKind::Let(var, value, body), _) => ExprKind::Let(var, value, self.convert(*body, to).into()),
            (ExprKind::Record(fields), Type::Record(types)) => {
                ExprKind::Record(fields.into_iter().zip(types.iter()).map(|(f, ty)| self.convert(f, ty)).collect())
            }
            (ExprKind::Record(items) | ExprKind::Tuple(items), Type::Tuple(element)) => {
                ExprKind::Tuple(self.convert_all(items, element))
            }
            (ExprKind::Builtin(Builtin::Concat, parts), _) => {
                ExprKind::Builtin(Builtin::Concat, self.convert_all(parts, to))
            }
            (ExprKind::Builtin(Builtin::ToSet, parts), Type::Set(element)) => {
                ExprKind::Builtin(Builtin::ToSet, self.convert_all(parts, &Type::Tuple(element.clone())))
            }
            (ExprKind::Call(def, _), _) if self.is_constant(def) && ty != Type::Never && !ty.is_scalar() => {
                ExprKind::Call(self.converted_constant(def, ty, to, span), Vec::new())
            }
            (kind, _) => self.rebuild(Expr { kind, ty, span }, to).kind,
        });
        Expr { kind, ty: to.clone(), span }
    }

    pub(super) fn convert_all(&mut self, values: Vec<Expr>, to: &Type) -> Vec<Expr> {
        values.into_iter().map(|value| self.convert(value, to)).collect()
    }

    /// Converts a value after it has been made.
    fn rebuild(&mut self, value: Expr, to: &Type) -> Expr {
        let span = value.span;
        match (&value.kind, &value.ty, to) {
            _ if self.exhausted.is_some() => build::unreachable(to.clone(), span),
            (_, Type::Never, _) => self.after([value], build::unreachable(to.clone(), span)),
            (&ExprKind::Scalar(Scalar::Bool(truth)), ..) => self.convert(build::int(truth.into(), span), to),
            (&ExprKind::Scalar(Scalar::Int(int)), ..) => build::float(int as f64, span),
            (_, Type::Bool, _) => self.convert(build::prim(Prim::ToInt, vec![value], span), to),
            (_, Type::Int, _) => build::prim(Prim::ToFloat, vec![value], span),
            (_, Type::Record(_), _) => {
                let mut lets = Lets::new();
                let fields = self.fields(value, &mut lets);
                build::within(lets, self.convert(build::record(fields, span), to))
            }
            (_, _, Type::Set(element)) => build::builtin(Builtin::ToSet, vec![self.listed(value, element)], span),
            _ => self.listed(value, to.element().expect("only a tuple is left")),
        }
    }

    /// The fields of a record, in order.
    pub(super) fn fields(&mut self, record: Expr, lets: &mut Lets) -> Vec<Expr> {
        let Type::Record(types) = record.ty.clone() else { unreachable!("only a record has fields") };
        // Running out is reported at the end, whoever notices it.
        _ = self.spend(types.len(), record.span);
        if let ExprKind::Record(fields) = record.kind {
            return fields;
        }
        let record = self.share(record, lets);
        (0..types.len()).map(|position| build::component(record.clone(), position, record.span)).collect()
    }

    pub(super) fn is_constant(&self, def: DefId) -> bool {
        self.instances[def.0 as usize].draft.nature == Nature::Constant
    }

    /// The right side of the constant that this expression reads, if that is written out in full.
    pub(super) fn literal_behind(&self, value: &Expr) -> Option<&Expr> {
        let ExprKind::Call(def, _) = value.kind else { return None };
        let draft = &self.instances[def.0 as usize].draft;
        (self.is_constant(def) && draft.start.is_none() && build::is_literal(&draft.body)).then_some(&draft.body)
    }

    /// A constant is converted once, rather than at each use.
    fn converted_constant(&mut self, def: DefId, from: Type, to: &Type, span: Span) -> DefId {
        let key = (def, from.clone(), to.clone());
        if let Some(&converted) = self.conversions.get(&key) {
            return converted;
        }
        let read = Expr { kind: ExprKind::Call(def, Vec::new()), ty: from, span };
        let body = match self.literal_behind(&read) {
            Some(literal) => self.convert(literal.clone(), to),
            None => self.rebuild(read, to),
        };
        let original = &self.instances[def.0 as usize].draft;
        let draft = DraftDef::new(original.name.clone(), Nature::Constant, body);
        let converted =
            self.add_instance(DraftDef { span: original.span, owner: original.owner, is_copy: true, ..draft }, None);
        self.conversions.insert(key, converted);
        converted
    }

    /// The tuple of what `change` makes of each element of a tuple or set that is not a record.
    pub(super) fn map(&mut self, all: Expr, change: &mut dyn FnMut(&mut Self, Expr) -> Checked<Expr>) -> Checked<Expr> {
        let span = all.span;
        let (generators, element) = match all.kind {
            ExprKind::Comprehension(generators, element) => (generators, *element),
            _ => {
                let (var, element) = self.var(None, all.ty.element().cloned().unwrap_or(Type::Never), span);
                (vec![Generator::Each(var, all)], element)
            }
        };
        Ok(build::comprehension(generators, change(self, element)?, span))
    }

    fn listed(&mut self, all: Expr, element: &Type) -> Expr {
        self.map(all, &mut |this, item| Ok(this.convert(item, element))).expect("conversion does not fail")
    }

    /// A tuple or set as one with these elements, for an operation that takes either. A set that has to widen
    /// becomes a tuple, so that it keeps all its elements.
    pub(super) fn sequence(&mut self, all: Expr, element: &Type) -> Expr {
        match &all.ty {
            Type::Set(own) if **own == *element => all,
            Type::Set(_) => self.listed(all, element),
            _ => self.convert(all, &Type::tuple(element.clone())),
        }
    }

    pub(super) fn condition(&mut self, value: Expr) -> Checked<Expr> {
        let span = value.span;
        let help = match &value.ty {
            Type::Never | Type::Bool => return Ok(self.convert(value, &Type::Bool)),
            Type::Int => return Ok(build::compare(value, Comparison::NotEqual, build::int(0, span), span)),
            Type::Float | Type::Char => "compare it with something, as in `x != 0`",
            _ => "to ask whether it has elements, write `||T|| > 0`",
        };
        Err(unfit("a condition must be a bool or an int", &value).help(help).into())
    }

    /// `rule` says what is wanted.
    pub(super) fn integer(&mut self, value: Expr, rule: &str) -> Checked<Expr> {
        match value.ty {
            Type::Float => Err(unfit(rule, &value)
                .help("`/` always gives a float: divide with `div`, or use `floor`, `ceil` or `round`")
                .into()),
            _ => self.number(value, &Type::Int, rule),
        }
    }

    /// Widens a number to `to`.
    pub(super) fn number(&mut self, value: Expr, to: &Type, rule: &str) -> Checked<Expr> {
        let error = match value.ty {
            _ if types::widens_to(&value.ty, to) => return Ok(self.convert(value, to)),
            Type::Char => unfit(rule, &value).help("`ord` gives the code of a char"),
            Type::Set(_) | Type::Tuple(_) | Type::Record(_) if !value.ty.is_text() => {
                unfit(rule, &value).help("to work on each element, write `[… | x in T]`")
            }
            _ => unfit(rule, &value),
        };
        Err(error.into())
    }
}

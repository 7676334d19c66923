//! Patterns. A name in one stands for a path into the matched value, so matching binds no variable.

use crystal_core::{Cause, Expr};
use crystal_source::{Diagnostic, Span};
use crystal_syntax::ast::Pattern;
use crystal_value::Type;

use super::Specialiser;
use super::calls::Operand;
use super::scope::Scope;
use crate::build::{self, Lets};
use crate::types::describe;
use crate::{Checked, count};

/// Tuples whose lengths are known only at run time, each with the length and the place of its pattern.
pub type Lengths = Vec<(Expr, usize, Span)>;

/// `body` if all the lengths are right, else undefined.
pub fn checked(lengths: &Lengths, body: Expr) -> Expr {
    lengths.iter().rfold(body, |body, &(ref tuple, length, span)| {
        let lengths = [build::int(length as i64, span), build::size(tuple.clone(), span)];
        build::if_equal(lengths, Cause::PatternLength, body, span)
    })
}

impl Specialiser<'_> {
    /// A value must be one that may be copied.
    pub(super) fn bind_pattern(
        &mut self,
        pattern: &Pattern,
        operand: Operand,
        scope: Scope,
        lengths: &mut Lengths,
    ) -> Checked<Scope> {
        match pattern {
            Pattern::Ignore(_) => Ok(scope),
            Pattern::Name(name) => Ok(self.bind(self.names.binders[&name.span], operand, scope)),
            Pattern::Tuple(parts, span) => {
                let values = split(operand.into_value()?, parts.len(), *span, lengths)?;
                let bind = |scope, (part, value)| self.bind_pattern(part, Operand::Value(value), scope, lengths);
                parts.iter().zip(values).try_fold(scope, bind)
            }
        }
    }

    /// Rejects a pattern that no value of this type can match.
    pub(super) fn check_pattern(&self, pattern: &Pattern, ty: &Type) -> Checked<()> {
        let Pattern::Tuple(parts, span) = pattern else { return Ok(()) };
        let values = split(build::unreachable(ty.clone(), *span), parts.len(), *span, &mut Lengths::new())?;
        parts.iter().zip(values).try_for_each(|(part, value)| self.check_pattern(part, &value.ty))
    }

    /// The part of a value that lies at the end of this path through a pattern.
    pub(super) fn select(&mut self, whole: Expr, pattern: &Pattern, path: &[usize]) -> Expr {
        let (Pattern::Tuple(parts, at), [position, rest @ ..]) = (pattern, path) else { return whole };
        let (span, mut lets) = (whole.span, Lets::new());
        let part = match &whole.ty {
            Type::Record(fields) if fields.len() == parts.len() => build::component(whole, *position, span),
            Type::Tuple(_) => {
                let whole = self.share(whole, &mut lets);
                checked(&vec![(whole.clone(), parts.len(), *at)], build::component(whole, *position, span))
            }
            // The definition itself reports a value that cannot match.
            _ => return self.never([whole], span),
        };
        self.select(build::within(lets, part), &parts[*position], rest)
    }
}

/// The parts of a value that a pattern of this length matches.
pub fn split(whole: Expr, length: usize, span: Span, lengths: &mut Lengths) -> Checked<Vec<Expr>> {
    let found = match &whole.ty {
        Type::Never => return Ok(vec![whole; length]),
        Type::Record(fields) if fields.len() != length => format!("a tuple of {}", fields.len()),
        Type::Record(_) | Type::Tuple(_) => {
            lengths.extend(matches!(whole.ty, Type::Tuple(_)).then(|| (whole.clone(), length, span)));
            return Ok((0..length).map(|position| build::component(whole.clone(), position, span)).collect());
        }
        other => describe(other),
    };
    let error = Diagnostic::new(format!("a pattern of {} cannot match {found}", count(length, "part"))).at(span, "");
    Err(error.help("a pattern has a name or `_` for each element of a tuple").into())
}

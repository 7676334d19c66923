//! Names and calls. Functions exist only here, while the program is checked.

use crystal_core::{Expr, ExprKind, Var};
use crystal_source::{Diagnostic, Span};
use crystal_syntax::ast::{self, Operator};

use super::Specialiser;
use super::scope::Scope;
use crate::builtin::Builtin;
use crate::names::{DefinitionId, Form, Meaning, Origin, SymbolId};
use crate::types::{describe, is_number, is_tuple};
use crate::{Checked, build, count};

/// What may be passed as an argument.
#[derive(Clone)]
pub enum Operand {
    Value(Expr),
    Function(Function, Span),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Function {
    /// With the scope in which it is defined.
    Named(SymbolId, Scope),
    Lambda(DefinitionId, Scope),
    Builtin(Builtin),
    Operator(Operator),
}

impl Operand {
    pub fn at(self, span: Span) -> Operand {
        match self {
            Operand::Value(value) => Operand::Value(Expr { span, ..value }),
            Operand::Function(function, _) => Operand::Function(function, span),
        }
    }

    pub fn value(self) -> Option<Expr> {
        if let Operand::Value(value) = self { Some(value) } else { None }
    }

    pub fn into_value(self) -> Checked<Expr> {
        match self {
            Operand::Value(value) => Ok(value),
            Operand::Function(function, span) => Err(Diagnostic::new("a function is not a value")
                .at(span, "this is a function")
                .note("a function may be called or passed as an argument, but not returned, stored or chosen")
                .help(match function {
                    Function::Lambda(..) => "to name a function, write `f(x) = …`",
                    _ => "to call it, give its arguments in parentheses: `f(x)`",
                })
                .into()),
        }
    }

    pub fn into_function(self) -> Checked<Function> {
        let value = match self {
            Operand::Function(function, _) => return Ok(function),
            Operand::Value(value) => value,
        };
        let error = Diagnostic::new("this is not a function").at(value.span, format!("it is {}", describe(&value.ty)));
        Err(Box::new(match &value.ty {
            ty if is_tuple(ty) => error.help("a subscript goes in square brackets: `T[i]`"),
            ty if is_number(ty) => error.help("a product needs its `*`; a name of your own hides a built-in one"),
            _ => error,
        }))
    }
}

impl<'a> Specialiser<'a> {
    pub(super) fn operand(&mut self, expr: &ast::Expr, scope: Scope) -> Operand {
        let (inner, span) = (expr.without_parentheses(), expr.span);
        let function = match inner.kind {
            ast::ExprKind::Operator(operator) => Function::Operator(operator),
            ast::ExprKind::Lambda(..) => {
                let id = self.names.lambdas[&inner.span];
                let closed = matches!(self.names[id].form, Form::Lambda { closed: true, .. });
                Function::Lambda(id, if closed { Scope::TOP } else { scope })
            }
            ast::ExprKind::Name(_) => {
                let named = self.name(inner.span, scope);
                return named.unwrap_or_else(|error| Operand::Value(self.recover(Err(error), span)));
            }
            _ => return Operand::Value(self.expr(expr, scope)),
        };
        Operand::Function(function, span)
    }

    /// What the name at this place stands for.
    pub(super) fn name(&mut self, span: Span, scope: Scope) -> Checked<Operand> {
        match self.names.uses[&span] {
            Meaning::Local(local) => self.local(local, scope, span),
            Meaning::Symbol(symbol) => self.symbol(symbol, scope, span),
            Meaning::Builtin(builtin) => Ok(match builtin.constant() {
                Some(value) => Operand::Value(build::float(value, span)),
                None => Operand::Function(Function::Builtin(builtin), span),
            }),
        }
    }

    pub(super) fn symbol(&mut self, symbol: SymbolId, scope: Scope, span: Span) -> Checked<Operand> {
        match self.names[symbol].origin {
            Origin::Input(position) => {
                let ty = self.names.inputs[position].1.clone();
                Ok(Operand::Value(Expr { kind: ExprKind::Var(Var(position as u32)), ty, span }))
            }
            Origin::Defined(definition, _) => {
                let function = Function::Named(symbol, self.home(definition, scope));
                match self.names[definition].params() {
                    Some(_) => Ok(Operand::Function(function, span)),
                    None => self.apply(function, Vec::new(), span).map(Operand::Value),
                }
            }
            Origin::Missing => unreachable!("resolution gives every input an origin"),
        }
    }

    pub(super) fn apply(&mut self, function: Function, arguments: Vec<Operand>, span: Span) -> Checked<Expr> {
        let (id, home, path) = match function {
            Function::Builtin(builtin) => return self.builtin(builtin, arguments, span),
            Function::Operator(operator) => {
                let [a, b] = <[Operand; 2]>::try_from(arguments)
                    .map_err(|arguments| wrong_arity(&operator.to_string(), 2, arguments.len(), span))?;
                return self.binary(operator, a.into_value()?, b.into_value()?, span);
            }
            Function::Lambda(id, home) => (id, home, &[][..]),
            Function::Named(symbol, home) => match &self.names[symbol].origin {
                Origin::Defined(id, path) => (*id, home, &path[..]),
                _ => unreachable!("an input is no function"),
            },
        };
        let definition = &self.names[id];
        let params = definition.params().unwrap_or_default();
        if params.len() != arguments.len() {
            let error = wrong_arity(&self.name_of(function), params.len(), arguments.len(), span);
            return Err(error.label(definition.span(), "defined here").into());
        }
        let whole = self.instantiate(id, home, arguments, span)?;
        Ok(match definition.written() {
            Some(written) => self.select(whole, &written.target, path),
            None => whole,
        })
    }

    pub(super) fn name_of(&self, function: Function) -> String {
        match function {
            Function::Named(symbol, _) => self.names[symbol].name.into(),
            Function::Lambda(..) => "fn".into(),
            Function::Builtin(builtin) => builtin.name().into(),
            Function::Operator(operator) => operator.to_string(),
        }
    }

    /// The definition of a named function, as written.
    pub(super) fn written(&self, function: Function) -> Option<(DefinitionId, &'a ast::Definition)> {
        let Function::Named(symbol, _) = function else { return None };
        let id = self.names.definition_of(Meaning::Symbol(symbol))?;
        Some((id, self.names[id].written()?))
    }
}

fn wrong_arity(name: &str, wanted: usize, given: usize, span: Span) -> Diagnostic {
    Diagnostic::new(format!("`{name}` takes {}", count(wanted, "argument")))
        .at(span, format!("here it is given {given}"))
}

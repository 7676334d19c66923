//! Calls of the built-in functions.

use crystal_core::{self as core, Cause, Expr, ExprKind, Prim, Scalar};
use crystal_source::{Diagnostic, Span};
use crystal_value::Type;

use super::Specialiser;
use super::calls::Operand;
use super::convert::{common, element_of, element_of_tuple, mismatch, unfit};
use super::operators::Extreme;
use crate::build::{self, Lets};
use crate::builtin::Builtin;
use crate::types::{join, widens_to};
use crate::{Checked, count};

impl Specialiser<'_> {
    pub(super) fn builtin(&mut self, builtin: Builtin, mut arguments: Vec<Operand>, span: Span) -> Checked<Expr> {
        let name = builtin.name();
        if !builtin.takes(arguments.len()) {
            let error = Diagnostic::new(format!("`{name}` does not take {}", count(arguments.len(), "argument")));
            return Err(error.at(span, "").help(format!("write {}", builtin.usage())).into());
        }
        let takes_function = matches!(builtin, Builtin::Table | Builtin::Beta | Builtin::Census);
        let function = takes_function.then(|| arguments.remove(0).into_function()).transpose();
        let function = function.map_err(|error| error.help(format!("write {}", builtin.usage())))?;
        let values = arguments.into_iter().map(Operand::into_value).collect::<Checked<Vec<_>>>()?;
        match (builtin, function) {
            (Builtin::Table, Some(equation)) => self.table(equation, span),
            (_, Some(function)) => self.beta(builtin, function, values, span),
            (_, None) => self.on_values(builtin, values, span),
        }
    }

    fn on_values(&mut self, builtin: Builtin, mut values: Vec<Expr>, span: Span) -> Checked<Expr> {
        let name = builtin.name();
        let on_ints = |this: &mut Self, prim, values: Vec<Expr>| {
            let rule = format!("`{name}` takes ints");
            Ok(build::prim(prim, values.into_iter().map(|v| this.integer(v, &rule)).collect::<Checked<_>>()?, span))
        };
        let numbers = || format!("`{name}` takes numbers");
        match builtin {
            Builtin::Min | Builtin::Max => {
                let ty = common(&values, &format!("the arguments of `{name}` share no type"))?;
                let extreme = if builtin == Builtin::Min { Extreme::Least } else { Extreme::Greatest };
                let values = self.convert_all(values, &ty).into_iter();
                Ok(values.reduce(|a, b| self.extreme(extreme, a, b, span)).expect("there are two or more"))
            }
            Builtin::Abs => self.signed(Prim::Abs, values.remove(0), &numbers(), span),
            Builtin::Xor => self.logical(Prim::Xor, values.remove(0), values.remove(0), span),
            Builtin::Elementary(function) => {
                let floats = values.into_iter().map(|value| self.number(value, &Type::Float, &numbers()));
                Ok(build::prim(Prim::Elementary(function), floats.collect::<Checked<_>>()?, span))
            }
            Builtin::Log if values[0].ty == Type::Float => Err(unfit("`log` takes an int power of two", &values[0])
                .help("write `ln(x)` for the natural logarithm, or `log2(x)` for base 2")
                .into()),
            Builtin::Log => on_ints(self, Prim::Log, values),
            Builtin::Floor if values[0].ty == Type::Float => Ok(build::prim(Prim::Floor, values, span)),
            Builtin::Ceil if values[0].ty == Type::Float => Ok(build::prim(Prim::Ceil, values, span)),
            Builtin::Round if values[0].ty == Type::Float => Ok(build::prim(Prim::Round, values, span)),
            Builtin::Floor | Builtin::Ceil | Builtin::Round => self.number(values.remove(0), &Type::Int, &numbers()),
            Builtin::Float => self.number(values.remove(0), &Type::Float, &numbers()),
            Builtin::Int if values[0].ty == Type::Float => {
                Err(unfit("`int` takes a bool", &values[0]).help("a float needs `floor`, `ceil` or `round`").into())
            }
            Builtin::Int => self.number(values.remove(0), &Type::Int, "`int` takes a bool"),
            Builtin::Ord if widens_to(&values[0].ty, &Type::Char) => {
                Ok(build::prim(Prim::ToInt, self.convert_all(values, &Type::Char), span))
            }
            Builtin::Ord => Err(unfit("`ord` takes a char", &values[0]).help("a char is written `'a'`").into()),
            Builtin::Chr => on_ints(self, Prim::Chr, values),
            Builtin::BitAnd => on_ints(self, Prim::And, values),
            Builtin::BitOr => on_ints(self, Prim::Or, values),
            Builtin::BitXor => on_ints(self, Prim::Xor, values),
            Builtin::Popcount => on_ints(self, Prim::Popcount, values),
            Builtin::Random => on_ints(self, Prim::Random, values),
            Builtin::Set if matches!(values[0].ty, Type::Set(_)) => Ok(values.remove(0)),
            Builtin::Set | Builtin::Sorted => {
                let element = element_of(&values[0], &format!("`{name}` takes a tuple or a set"))?;
                let operation = if builtin == Builtin::Set { core::Builtin::ToSet } else { core::Builtin::Sorted };
                Ok(build::builtin(operation, vec![self.sequence(values.remove(0), &element)], span))
            }
            Builtin::Update => self.update(values.remove(0), values.remove(0), values.remove(0), span),
            Builtin::Fail => {
                let text = Type::tuple(Type::Char);
                if !widens_to(&values[0].ty, &text) {
                    return Err(unfit("`fail` takes text", &values[0]).help("write `fail(\"why\")`").into());
                }
                Ok(build::undefined(Cause::Fail, self.convert_all(values, &text), Type::Never, span))
            }
            Builtin::Pi | Builtin::Inf | Builtin::Table | Builtin::Beta | Builtin::Census => {
                unreachable!("`{name}` is no function of values")
            }
        }
    }

    fn update(&mut self, tuple: Expr, index: Expr, item: Expr, span: Span) -> Checked<Expr> {
        let index = self.integer(index, "an index must be an int")?;
        if let (Type::Record(fields), &ExprKind::Scalar(Scalar::Int(position))) = (&tuple.ty, &index.kind)
            && (0..fields.len() as i64).contains(&position)
        {
            let mut lets = Lets::new();
            let tuple = self.share(tuple, &mut lets);
            let mut fields = self.fields(tuple, &mut lets);
            fields[position as usize] = item;
            return Ok(build::within(lets, self.written_tuple(fields, span)?));
        }
        let element = element_of_tuple(&tuple, "`update` takes a tuple")?;
        let error = || mismatch("the new element does not fit the tuple", (&tuple.ty, tuple.span), &item);
        let element = join(&element, &item.ty).ok_or_else(error)?;
        let operands = vec![self.sequence(tuple, &element), index, self.convert(item, &element)];
        Ok(build::builtin(core::Builtin::Update, operands, span))
    }
}

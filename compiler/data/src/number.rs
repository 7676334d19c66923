//! Numbers as files hold them, and the conversions that keep their values.

use crystal_value::{Type, View};

use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Bool(bool),
    Int(i128),
    Float(f64),
}

/// The ints up to this size are all floats, so a decimal that rounds to one of them lost no digit of its whole part.
const EXACT_INTS: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

impl Number {
    pub fn of(value: View<'_>) -> Option<Number> {
        match value {
            View::Bool(value) => Some(Number::Bool(value)),
            View::Int(value) => Some(Number::Int(value.into())),
            View::Float(value) => Some(Number::Float(value)),
            _ => None,
        }
    }

    /// Reads a decimal with a point, `inf`, `nan`, `true` or `false`, in either case.
    pub fn parse(text: &str) -> Option<Number> {
        if text.contains(['−', '∞']) {
            return Number::parse(&text.replace('−', "-").replace('∞', "inf"));
        }
        if let Ok(int) = text.parse::<i128>() {
            return Some(if int == 0 && text.starts_with('-') { Number::Float(-0.0) } else { Number::Int(int) });
        }
        match text.parse::<f64>() {
            Ok(float) if float.is_infinite() && text.contains(|c: char| c.is_ascii_digit()) => None,
            Ok(float) => Some(Number::Float(float)),
            Err(_) => text.to_ascii_lowercase().parse().ok().map(Number::Bool),
        }
    }

    /// Adapts a number that was written in decimal. As a float it is the nearest one, and as an int it must be sure.
    pub fn decimal_as(self, ty: &Type) -> Result<Number> {
        match (self, ty) {
            (Number::Int(int), Type::Float) => Ok(Number::Float(int as f64)),
            (Number::Float(float), Type::Int) if float.is_finite() && float.abs() >= EXACT_INTS => {
                Err(Error::new(format!("{self} has too few digits to be read as an int")))
            }
            _ => Ok(self),
        }
    }

    pub fn ty(self) -> Type {
        match self {
            Number::Bool(_) => Type::Bool,
            Number::Int(_) => Type::Int,
            Number::Float(_) => Type::Float,
        }
    }

    pub fn to_bool(self) -> Result<bool> {
        match self.to_int() {
            Ok(int @ (0 | 1)) => Ok(int == 1),
            _ => Err(Error::new(format!("{self} is not a bool")).help("a bool is true, false, 0 or 1")),
        }
    }

    pub fn to_int(self) -> Result<i64> {
        let whole = match self {
            Number::Bool(value) => value.into(),
            Number::Int(int) => int,
            Number::Float(float) if float.fract() == 0.0 => float as i128,
            Number::Float(_) => {
                return Err(Error::new(format!("{self} is not an int")).help("declare the input with `float`"));
            }
        };
        whole.try_into().map_err(|_| Error::new(format!("{self} does not fit in an int")))
    }

    pub fn to_float(self) -> Result<f64> {
        match self {
            Number::Bool(value) => Ok(value.into()),
            Number::Int(int) if int as f64 as i128 == int => Ok(int as f64),
            Number::Int(_) => Err(Error::new(format!("{self} would change as a float"))),
            Number::Float(float) => Ok(float),
        }
    }
}

impl std::fmt::Display for Number {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {
            Number::Bool(value) => value.fmt(f),
            Number::Int(int) => int.fmt(f),
            Number::Float(float) => View::Float(float).fmt(f),
        }
    }
}

//! Constant folding of the arithmetic that sizes and coefficients are written in.

use std::cmp::Ordering;

use crystal_core::{Comparison, Prim, Scalar};

/// The value of a simple operation on constants. `None` leaves it, and any failure, to the generated code.
pub fn fold(prim: Prim, operands: &[Scalar]) -> Option<Scalar> {
    use Scalar::{Bool, Char, Float, Int};
    Some(match (prim, operands) {
        (Prim::Compare(comparison), &[a, b]) => Bool(holds(comparison, order(a, b)?)),
        (_, &[Int(a), Int(b)]) => Int(match prim {
            Prim::Add => a.checked_add(b)?,
            Prim::Subtract => a.checked_sub(b)?,
            Prim::Multiply => a.checked_mul(b)?,
            Prim::Div if b > 0 => a.div_euclid(b),
            Prim::Mod if b > 0 => a.rem_euclid(b),
            Prim::Power => a.checked_pow(b.try_into().ok()?)?,
            Prim::Min => a.min(b),
            Prim::Max => a.max(b),
            _ => return None,
        }),
        (_, &[Float(a), Float(b)]) => {
            let (a, b) = (f64::from_bits(a), f64::from_bits(b));
            Scalar::float(match prim {
                Prim::Add => a + b,
                Prim::Subtract => a - b,
                Prim::Multiply => a * b,
                Prim::Divide => a / b,
                _ => return None,
            })
        }
        (Prim::Negate, &[Int(a)]) => Int(a.checked_neg()?),
        (Prim::Negate, &[Float(a)]) => Scalar::float(-f64::from_bits(a)),
        (Prim::Not, &[Bool(a)]) => Bool(!a),
        (Prim::ToInt, &[Bool(a)]) => Int(a.into()),
        (Prim::ToInt, &[Char(a)]) => Int(u32::from(a).into()),
        (Prim::ToFloat, &[Int(a)]) => Scalar::float(a as f64),
        _ => return None,
    })
}

fn order(a: Scalar, b: Scalar) -> Option<Ordering> {
    match (a, b) {
        (Scalar::Int(a), Scalar::Int(b)) => Some(a.cmp(&b)),
        (Scalar::Char(a), Scalar::Char(b)) => Some(a.cmp(&b)),
        (Scalar::Float(a), Scalar::Float(b)) => f64::from_bits(a).partial_cmp(&f64::from_bits(b)),
        _ => None,
    }
}

fn holds(comparison: Comparison, order: Ordering) -> bool {
    match comparison {
        Comparison::Equal => order.is_eq(),
        Comparison::NotEqual => order.is_ne(),
        Comparison::Less => order.is_lt(),
        Comparison::LessEqual => order.is_le(),
        Comparison::Greater => order.is_gt(),
        Comparison::GreaterEqual => order.is_ge(),
    }
}

//! Operations on scalars.

use std::cmp::Ordering;

use crystal_core::{Comparison, Elementary, Prim};
use crystal_elementary::Function;

use crate::datum::Datum::{self, Bool, Char, Float, Int};

/// `None` if the result is undefined.
pub fn apply(prim: Prim, operands: &[Datum]) -> Option<Datum> {
    Some(match (prim, operands) {
        (Prim::Compare(comparison), [a, b]) => Bool(holds(comparison, a.compare(b))),
        (Prim::Min | Prim::Max, &[Float(a), Float(b)]) if a.is_nan() || b.is_nan() => Float(f64::NAN),
        (Prim::Min, &[Float(a), Float(b)]) => Float(std::cmp::min_by(a, b, f64::total_cmp)),
        (Prim::Max, &[Float(a), Float(b)]) => Float(std::cmp::max_by(a, b, f64::total_cmp)),
        (Prim::Min, [a, b]) => a.min(b).clone(),
        (Prim::Max, [a, b]) => a.max(b).clone(),

        (Prim::Not, &[Bool(a)]) => Bool(!a),
        (Prim::And, &[Bool(a), Bool(b)]) => Bool(a & b),
        (Prim::Or, &[Bool(a), Bool(b)]) => Bool(a | b),
        (Prim::Xor, &[Bool(a), Bool(b)]) => Bool(a ^ b),

        (Prim::Add, &[Int(a), Int(b)]) => Int(a.checked_add(b)?),
        (Prim::Subtract, &[Int(a), Int(b)]) => Int(a.checked_sub(b)?),
        (Prim::Multiply, &[Int(a), Int(b)]) => Int(a.checked_mul(b)?),
        (Prim::Negate, &[Int(a)]) => Int(a.checked_neg()?),
        (Prim::Abs, &[Int(a)]) => Int(a.checked_abs()?),
        (Prim::Div, &[Int(a), Int(b)]) => {
            Int(((i128::from(a) - i128::from(modulo(a.into(), b)?)) / i128::from(b)).try_into().ok()?)
        }
        (Prim::Mod, &[Int(a), Int(b)]) => Int(modulo(a.into(), b)?),
        (Prim::Power, &[Int(a), Int(e)]) => Int(power(a, e, 1, i64::checked_mul)?),
        (Prim::MultiplyMod, &[Int(a), Int(b), Int(m)]) => Int(multiply_modulo(a, b, m)?),
        (Prim::PowerMod, &[Int(a), Int(e), Int(m)]) => {
            Int(power(a, e, modulo(1, m)?, |a, b| multiply_modulo(a, b, m))?)
        }
        (Prim::And, &[Int(a), Int(b)]) => Int(a & b),
        (Prim::Or, &[Int(a), Int(b)]) => Int(a | b),
        (Prim::Xor, &[Int(a), Int(b)]) => Int(a ^ b),
        (Prim::Popcount, &[Int(a)]) => Int(a.count_ones().into()),
        (Prim::Log, &[Int(a)]) => Int(a.checked_ilog2().filter(|_| a.count_ones() == 1)?.into()),

        (Prim::Add, &[Float(a), Float(b)]) => Float(a + b),
        (Prim::Subtract, &[Float(a), Float(b)]) => Float(a - b),
        (Prim::Multiply, &[Float(a), Float(b)]) => Float(a * b),
        (Prim::Divide, &[Float(a), Float(b)]) => Float(a / b),
        (Prim::Negate, &[Float(a)]) => Float(-a),
        (Prim::Abs, &[Float(a)]) => Float(a.abs()),
        (Prim::Mod, &[Float(a), Float(b)]) => Float(float_modulo(a, b)),
        (Prim::Power, &[Float(a), Float(3.0)]) => Float(a * a * a),
        (Prim::Power, &[Float(a), Float(b)]) => Float(libm::pow(a, b)),
        (Prim::Elementary(Elementary::Atan2), &[Float(y), Float(x)]) => Float(libm::atan2(y, x)),
        (Prim::Elementary(function), &[Float(x)]) => Float(elementary(function, x)),

        (Prim::Floor, &[Float(x)]) => Int(whole(x.floor())?),
        (Prim::Ceil, &[Float(x)]) => Int(whole(x.ceil())?),
        (Prim::Round, &[Float(x)]) => Int(whole(x.round_ties_even())?),
        (Prim::ToInt, &[Bool(a)]) => Int(a.into()),
        (Prim::ToInt, &[Char(c)]) => Int(u32::from(c).into()),
        (Prim::ToFloat, &[Int(a)]) => Float(a as f64),
        (Prim::Chr, &[Int(code)]) => Char(char::from_u32(code.try_into().ok()?)?),
        (Prim::Random, arguments) => Float(random(arguments.iter().map(Datum::int))),
        _ => unreachable!("{prim:?} does not take {operands:?}"),
    })
}

/// `order` is `None` for operands that a NaN makes incomparable.
pub fn holds(comparison: Comparison, order: Option<Ordering>) -> bool {
    order.map_or(
        comparison == Comparison::NotEqual,
        match comparison {
            Comparison::Equal => Ordering::is_eq,
            Comparison::NotEqual => Ordering::is_ne,
            Comparison::Less => Ordering::is_lt,
            Comparison::LessEqual => Ordering::is_le,
            Comparison::Greater => Ordering::is_gt,
            Comparison::GreaterEqual => Ordering::is_ge,
        },
    )
}

/// The remainder that has the sign of `m`.
fn modulo(a: i128, m: i64) -> Option<i64> {
    let m = i128::from(m);
    ((a.checked_rem(m)? + m) % m).try_into().ok()
}

fn multiply_modulo(a: i64, b: i64, m: i64) -> Option<i64> {
    modulo(i128::from(a) * i128::from(b), m)
}

fn float_modulo(a: f64, m: f64) -> f64 {
    let remainder = a % m;
    if remainder == 0.0 {
        0f64.copysign(m)
    } else if (remainder < 0.0) != (m < 0.0) {
        remainder + m
    } else {
        remainder
    }
}

/// Squares from the top bit down, so that no partial power is larger than the result.
fn power(base: i64, exponent: i64, one: i64, multiply: impl Fn(i64, i64) -> Option<i64>) -> Option<i64> {
    let bits = u64::BITS - u64::try_from(exponent).ok()?.leading_zeros();
    (0..bits).rev().try_fold(one, |power, bit| {
        let squared = multiply(power, power)?;
        if exponent >> bit & 1 == 1 { multiply(squared, base) } else { Some(squared) }
    })
}

fn whole(x: f64) -> Option<i64> {
    let lowest = i64::MIN as f64;
    (lowest..-lowest).contains(&x).then_some(x as i64)
}

fn elementary(function: Elementary, x: f64) -> f64 {
    match function {
        Elementary::Sqrt => libm::sqrt(x),
        Elementary::Exp => Function::Exp.scalar()(x),
        Elementary::Ln => Function::Ln.scalar()(x),
        Elementary::Log2 => libm::log2(x),
        Elementary::Log10 => libm::log10(x),
        Elementary::Sin => Function::Sin.scalar()(x),
        Elementary::Cos => Function::Cos.scalar()(x),
        Elementary::Tan => libm::tan(x),
        Elementary::Asin => libm::asin(x),
        Elementary::Acos => libm::acos(x),
        Elementary::Atan => libm::atan(x),
        Elementary::Sinh => libm::sinh(x),
        Elementary::Cosh => libm::cosh(x),
        Elementary::Tanh => Function::Tanh.scalar()(x),
        Elementary::Erf => Function::Erf.scalar()(x),
        Elementary::Atan2 => unreachable!("atan2 takes two floats"),
    }
}

fn random(arguments: impl Iterator<Item = i64>) -> f64 {
    let hash = arguments.fold(0x243F_6A88_85A3_08D3, |hash: u64, argument| {
        let z = hash.wrapping_add((argument as u64).wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15));
        let z = (z ^ z >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let z = (z ^ z >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        z ^ z >> 31
    });
    (hash >> 11) as f64 / (1u64 << 53) as f64
}

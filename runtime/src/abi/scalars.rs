//! Operations on scalars that are too long to generate inline. All are pure, and none fails or traps: where the
//! language leaves one undefined, it gives 0.

fn checked_power(base: i64, exponent: i64) -> Option<i64> {
    // Past 64, only the parity matters to the bases that do not overflow.
    base.checked_pow(u32::try_from(exponent.min(64 + (exponent & 1))).ok()?)
}

/// Whether `base ^ exponent` is an int: the exponent is not negative, and the result fits.
pub extern "C" fn power_is_defined(base: i64, exponent: i64) -> bool {
    checked_power(base, exponent).is_some()
}

pub extern "C" fn power(base: i64, exponent: i64) -> i64 {
    checked_power(base, exponent).unwrap_or(0)
}

/// `a * b mod modulus`, exactly. Undefined if the modulus is 0.
pub extern "C" fn multiply_mod(a: i64, b: i64, modulus: i64) -> i64 {
    let remainder = match a.checked_mul(b) {
        Some(product) => product.checked_rem(modulus).unwrap_or(0),
        None => (i128::from(a) * i128::from(b)).checked_rem(modulus.into()).unwrap_or(0) as i64,
    };
    if remainder != 0 && (remainder < 0) != (modulus < 0) { remainder + modulus } else { remainder }
}

/// `base ^ exponent mod modulus`, exactly. Undefined if the exponent is negative or the modulus is 0.
pub extern "C" fn power_mod(mut base: i64, mut exponent: i64, modulus: i64) -> i64 {
    let mut result = multiply_mod((exponent >= 0).into(), 1, modulus);
    while exponent > 0 {
        if exponent & 1 == 1 {
            result = multiply_mod(result, base, modulus);
        }
        base = multiply_mod(base, base, modulus);
        exponent >>= 1;
    }
    result
}

/// The remainder with the sign of the modulus.
pub extern "C" fn float_mod(value: f64, modulus: f64) -> f64 {
    let remainder = libm::fmod(value, modulus);
    if remainder == 0.0 {
        0f64.copysign(modulus)
    } else if (remainder < 0.0) != (modulus < 0.0) {
        remainder + modulus
    } else {
        remainder
    }
}

pub extern "C" fn float_power(base: f64, exponent: f64) -> f64 {
    if exponent == 3.0 { base * base * base } else { libm::pow(base, exponent) }
}

pub extern "C" fn atan2(y: f64, x: f64) -> f64 {
    libm::atan2(y, x)
}

macro_rules! elementary {
    ($($name:ident)*) => {$(
        pub extern "C" fn $name(x: f64) -> f64 {
            libm::$name(x)
        }
    )*};
}

elementary!(log2 log10 tan asin acos atan sinh cosh);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn powers_of_small_bases_take_any_exponent() {
        assert_eq!([power(0, 0), power(-1, i64::MAX), power(-1, 1 << 40), power(0, 1 << 40)], [1, -1, 1, 0]);
        assert_eq!(power(-2, 63), i64::MIN);
        assert!(!power_is_defined(2, 63) && !power_is_defined(1, -1) && !power_is_defined(2, 1 << 32));
    }

    #[test]
    fn remainders_are_exact_and_round_down() {
        assert_eq!(multiply_mod(i64::MAX, i64::MAX, i64::MAX - 1), 1);
        assert_eq!([multiply_mod(-3, 5, 4), multiply_mod(3, 5, -4), multiply_mod(i64::MIN, 1, -1)], [1, -1, 0]);
        assert_eq!([power_mod(3, (1 << 61) - 2, (1 << 61) - 1), power_mod(5, 0, 1), power_mod(5, 0, -3)], [1, 0, -2]);
        assert_eq!([float_mod(-1.0, 4.0), float_mod(1.0, -4.0)], [3.0, -3.0]);
    }
}

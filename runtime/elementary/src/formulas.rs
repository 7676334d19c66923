//! Each function reduces its argument to a short interval, evaluates a polynomial there, and adds the largest term
//! last. Constants that are split (Cody and Waite) have leading parts whose products with a small int are exact.

use std::array::from_fn;
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, LOG2_E};

use crate::Real;

/// Adding this rounds a small float to an int, which the low bits of the sum then hold.
const MAGIC: f64 = (3u64 << 51) as f64;

const LN_2: [f64; 2] = [0.6931471803691238, 1.9082149292705877e-10];
const HALF_PI: [f64; 4] = [1.5707963267341256, 6.077100506303966e-11, 2.0222662487111665e-21, 8.4784276603689e-32];

/// Below this, an angle has at most 2^20 quarter turns.
pub const WIDEST_ANGLE: f64 = 1.6e6;

const MANTISSA_BITS: u8 = 52;
const EXPONENT_BIAS: u64 = 1023;

const INVERSE_FACTORIALS: [f64; 18] = {
    let (mut inverses, mut factorial, mut n) = ([1.0; 18], 1.0, 1);
    while n < inverses.len() {
        factorial *= n as f64;
        inverses[n] = 1.0 / factorial;
        n += 1;
    }
    inverses
};

/// From the constant term up. The even and the odd terms are two chains, which run side by side.
#[inline(always)]
fn polynomial<R: Real, const N: usize>(x: R, coefficients: [f64; N]) -> R {
    let square = x * x;
    let mut chains: [R; 2] = from_fn(|parity| x.constant(coefficients[N - 2 + (N + parity) % 2]));
    for power in (0..N - 2).rev() {
        chains[power % 2] = chains[power % 2] * square + x.constant(coefficients[power]);
    }
    chains[0] + x * chains[1]
}

/// The size and the sign bit.
fn unsigned<R: Real>(x: R) -> (R, R) {
    let sign = x.and(x.constant(-0.0));
    (x.xor(sign), sign)
}

/// A NaN stays.
fn at_most<R: Real>(x: R, limit: f64) -> R {
    x.constant(limit).less(x).choose(x.constant(limit), x)
}

/// `2^k`, from `k + MAGIC`.
fn power_of_two<R: Real>(shifted: R) -> R {
    shifted.add_bits(EXPONENT_BIAS).shift_left(MANTISSA_BITS)
}

/// `e^x` as a factor near 1, and `k + MAGIC` for a factor `2^k`.
#[inline(always)]
fn exp_factors<R: Real>(x: R) -> (R, R) {
    let constant = |value| x.constant(value);
    let shifted = x * constant(LOG2_E) + constant(MAGIC);
    let k = shifted - constant(MAGIC);
    let (high, low) = (x - k * constant(LN_2[0]), k * constant(LN_2[1]));
    let r = high - low;
    let rest = r * r * polynomial::<R, 12>(r, from_fn(|n| INVERSE_FACTORIALS[n + 2]));
    let rough = constant(1.0) + high;
    (rough + (constant(1.0) - rough + high + (rest - low)), shifted)
}

/// Of an argument that is far from overflow and underflow.
#[inline(always)]
fn modest_exp<R: Real>(x: R) -> R {
    let (factor, shifted) = exp_factors(x);
    factor * power_of_two(shifted)
}

#[inline(always)]
pub fn exp<R: Real>(x: R) -> R {
    let (size, sign) = unsigned(x);
    let (factor, shifted) = exp_factors(at_most(size, 750.0).xor(sign));
    // `2^k` itself may be out of range, so it comes in two halves.
    let magic = x.constant(MAGIC);
    let half = (shifted - magic) * x.constant(0.5) + magic;
    factor * power_of_two(half) * power_of_two(shifted - (half - magic))
}

/// With `x = 2^k (1 + f)` and `s = f / (2 + f)`, `ln(1 + f) = 2 artanh s`.
#[inline(always)]
pub fn ln<R: Real>(x: R) -> R {
    let constant = |value| x.constant(value);
    let (least, unit) = (FRAC_1_SQRT_2.to_bits(), (1u64 << MANTISSA_BITS) as f64);
    let raised = x.add_bits(1.0_f64.to_bits() - least);
    let k = raised.shift_right(MANTISSA_BITS).add_bits(unit.to_bits()) - constant(unit + EXPONENT_BIAS as f64);
    let f = raised.and(constant(f64::from_bits((1 << MANTISSA_BITS) - 1))).add_bits(least) - constant(1.0);
    let (s, half_square) = (f / (constant(2.0) + f), constant(0.5) * f * f);
    let rest = s * s * polynomial::<R, 10>(s * s, from_fn(|n| 2.0 / (2 * n + 3) as f64));
    s * (half_square + rest) + k * constant(LN_2[1]) - half_square + f + k * constant(LN_2[0])
}

/// The sine of an angle plus some quarter turns.
#[inline(always)]
fn turned_sine<R: Real>(x: R, quarters: u64) -> R {
    let constant = |value| x.constant(value);
    let shifted = x * constant(FRAC_2_PI) + constant(MAGIC);
    let [first, second, third, last] = HALF_PI.map(|part| (shifted - constant(MAGIC)) * constant(part));
    let subtract = |left: R, right: R| (left - right, left - (left - right) - right);
    let (rough, first_error) = subtract(x - first, second);
    let (rough, second_error) = subtract(rough, third);
    let (r, tail) = subtract(rough, last - (first_error + second_error));

    let term = |power: usize| INVERSE_FACTORIALS[power] * if power % 4 < 2 { 1.0 } else { -1.0 };
    let (z, half_z) = (r * r, constant(0.5) * r * r);
    let near_one = constant(1.0) - half_z;
    let sine = r + (r * z * polynomial::<R, 8>(z, from_fn(|n| term(2 * n + 3))) + tail * near_one);
    let rest = z * z * polynomial::<R, 7>(z, from_fn(|n| term(2 * n + 4))) - r * tail;
    let cosine = near_one + (constant(1.0) - near_one - half_z + rest);

    let quadrant = shifted.add_bits(quarters);
    let is_even = quadrant.shift_left(63).shift_right(63).add_bits(u64::MAX);
    is_even.choose(sine, cosine).xor(quadrant.shift_right(1).shift_left(63))
}

#[inline(always)]
pub fn sin<R: Real>(x: R) -> R {
    let (size, sign) = unsigned(x);
    turned_sine(size, 0).xor(sign)
}

#[inline(always)]
pub fn cos<R: Real>(x: R) -> R {
    turned_sine(x, 1)
}

/// A Chebyshev fit to `(tanh x - x) / x^3` in `x^2`, for `x` up to 0.75.
#[rustfmt::skip]
const TANH: [f64; 14] = [
    -0.3333333333333333, 0.13333333333333294, -0.0539682539682076, 0.021869488534033452, -0.008863235479105364,
    0.003592127305771337, -0.0014558275482916571, 0.0005899837682081133, -0.0002389332673687292, 9.628953316427487e-5,
    -3.784864316675998e-5, 1.3601729022897116e-5, -3.833589294501544e-6, 5.985399672039163e-7,
];

#[inline(always)]
pub fn tanh<R: Real>(x: R) -> R {
    let (constant, (size, sign)) = (|value| x.constant(value), unsigned(x));
    let size = at_most(size, 20.0);
    let near = size + size * (size * size) * polynomial(size * size, TANH);
    let far = constant(1.0) - constant(2.0) / (modest_exp(size + size) + constant(1.0));
    size.less(constant(0.75)).choose(near, far).xor(sign)
}

/// A Chebyshev fit to `erf(x) / x - 1` in `x^2`, for `x` up to 1.
#[rustfmt::skip]
const ERF: [f64; 13] = [
    0.1283791670955126, -0.3761263890318375, 0.11283791670954879, -0.026866170645076792, 0.0052239776248180145,
    -0.000854832698083379, 0.0001205533111164271, -1.4925595266831182e-5, 1.6461000484121368e-6,
    -1.6350312701054695e-7, 1.4659775274047436e-8, -1.1372848856791674e-9, 5.957176147748911e-11,
];

/// One to `exp(x^2) erfc(x)` in `(x - 2.5) / (x + 2.5)`, for `x` from 1 to 6.
#[rustfmt::skip]
const SCALED_ERFC: [f64; 15] = [
    0.2108063640611436, -0.37173673394897294, 0.2517131932174488, -0.12503305237891782, 0.03992253907546523,
    -0.003993701160123029, -0.0026423659518134547, 0.0008759152875774328, 0.0002283799633257643,
    -0.00012887483134837842, -3.4175718896856294e-5, 1.8596747731144528e-5, 7.499735050763299e-6,
    -2.2328516517555215e-6, -1.587633893127344e-6,
];

#[inline(always)]
pub fn erf<R: Real>(x: R) -> R {
    let (constant, (size, sign)) = (|value| x.constant(value), unsigned(x));
    let size = at_most(size, 6.0);
    let near = size + size * polynomial(size * size, ERF);
    let scaled = polynomial((size - constant(2.5)) / (size + constant(2.5)), SCALED_ERFC);
    let far = constant(1.0) - modest_exp(constant(0.0) - size * size) * scaled;
    size.less(constant(1.0)).choose(near, far).xor(sign)
}

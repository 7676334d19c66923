//! Local computations. Each test for an undefined result is a `Check` or a `Checked` of its own, so that the loop
//! passes can prove it, hoist it or make it once for a whole vector.

use crystal_core::{Cause, Comparison, Elementary, Prim};
use crystal_loops::{self as loops, Binary, Op, Ty, Unary, Value};
use crystal_value::Type;

use super::Lowerer;
use crate::builder::{Builder, HUGE};

/// One application of a primitive.
struct Computation<'l, 'a> {
    lowerer: &'l mut Lowerer<'a>,
    code: &'a Builder,
    prim: Prim,
    operand: &'l Type,
    args: &'l [Value],
    checked: bool,
}

impl Lowerer<'_> {
    pub(super) fn compute(&mut self, prim: Prim, operand: &Type, args: &[Value], checked: bool) -> Value {
        let checked = checked && prim.can_fail(operand);
        Computation { code: self.code, lowerer: self, prim, operand, args, checked }.result()
    }
}

pub fn comparison(comparison: Comparison) -> loops::Comparison {
    match comparison {
        Comparison::Equal => loops::Comparison::Equal,
        Comparison::NotEqual => loops::Comparison::NotEqual,
        Comparison::Less => loops::Comparison::Less,
        Comparison::LessEqual => loops::Comparison::LessEqual,
        Comparison::Greater => loops::Comparison::Greater,
        Comparison::GreaterEqual => loops::Comparison::GreaterEqual,
    }
}

impl Computation<'_, '_> {
    fn result(&mut self) -> Value {
        let (code, args, is_float) = (self.code, self.args, *self.operand == Type::Float);
        let (a, b) = (args[0], args[args.len().min(2) - 1]);
        match self.prim {
            Prim::Add => self.arithmetic(Binary::Add, a, b),
            Prim::Subtract => self.arithmetic(Binary::Subtract, a, b),
            Prim::Multiply => self.arithmetic(Binary::Multiply, a, b),
            Prim::Negate if is_float => code.unary(Unary::Negate, a),
            Prim::Negate => self.arithmetic(Binary::Subtract, code.value(0), a),
            Prim::Abs => {
                self.require(|| code.ne(a, i64::MIN));
                code.unary(Unary::Abs, a)
            }
            Prim::Divide => code.binary(Binary::Divide, a, b),
            Prim::Div => {
                self.require(|| code.ne(b, 0));
                self.require(|| code.or(code.ne(a, i64::MIN), code.ne(b, -1)));
                code.div(a, b)
            }
            Prim::Mod if is_float => self.external(runtime!(pure float_mod), Ty::Float),
            Prim::Mod => {
                self.require(|| code.ne(b, 0));
                code.modulo(a, b)
            }
            Prim::Power if is_float => match code.known_float(b) {
                // These products have the very bits of `float_power`.
                Some(2.0) => code.mul(a, a),
                Some(3.0) => code.mul(code.mul(a, a), a),
                _ => self.external(runtime!(pure float_power), Ty::Float),
            },
            Prim::Power => self.power(a, b),
            Prim::MultiplyMod => self.multiply_mod(a, b, args[2]),
            Prim::PowerMod => {
                self.require(|| code.and(code.le(0, b), code.ne(args[2], 0)));
                self.external(runtime!(pure power_mod), Ty::Int)
            }
            Prim::Min => code.min(a, b),
            Prim::Max => code.max(a, b),
            Prim::Compare(op) => code.compare(comparison(op), a, b),
            Prim::Not => code.not(a),
            Prim::And => code.and(a, b),
            Prim::Or => code.or(a, b),
            Prim::Xor => code.xor(a, b),
            Prim::Popcount => code.unary(Unary::Popcount, a),
            Prim::Log => {
                self.require(|| code.and(code.lt(0, a), code.eq(code.and(a, code.sub(a, 1)), 0)));
                code.unary(Unary::TrailingZeros, a)
            }
            Prim::Elementary(function) => self.elementary(function),
            Prim::Floor => self.whole(Unary::Floor),
            Prim::Ceil => self.whole(Unary::Ceil),
            Prim::Round => self.whole(Unary::Nearest),
            Prim::ToInt if *self.operand == Type::Bool => code.unary(Unary::BoolToInt, a),
            Prim::ToInt => a,
            Prim::ToFloat => code.unary(Unary::IntToFloat, a),
            Prim::Chr => {
                self.require(|| code.and(code.le(0, a), code.le(a, char::MAX as i64)));
                self.require(|| code.or(code.lt(a, 0xD800), code.lt(0xDFFF, a)));
                a
            }
            Prim::Random => random(code, args),
        }
    }

    fn on_failure(&mut self) -> loops::Block {
        self.lowerer.undefined(Cause::Prim(self.prim), vec![self.operand.clone(); self.args.len()], self.args)
    }

    fn require(&mut self, condition: impl FnOnce() -> Value) {
        if self.checked {
            self.code.check(condition(), self.on_failure());
        }
    }

    fn arithmetic(&mut self, op: Binary, left: Value, right: Value) -> Value {
        if !self.checked {
            return self.code.binary(op, left, right);
        }
        self.code.one(Op::Checked { op, left, right, on_failure: self.on_failure() }, Ty::Int)
    }

    fn external(&self, function: loops::External, result: Ty) -> Value {
        self.lowerer.external(function, self.args, result)
    }

    fn power(&mut self, base: Value, exponent: Value) -> Value {
        let code = self.code;
        match (code.known(base), code.known(exponent)) {
            (_, Some(0)) => code.value(1),
            // From the highest bit down, no partial power overflows unless the result does.
            (_, Some(exponent @ 1..64)) => (0..exponent.ilog2()).rev().fold(base, |power, bit| {
                let square = self.arithmetic(Binary::Multiply, power, power);
                if exponent >> bit & 1 == 1 { self.arithmetic(Binary::Multiply, square, base) } else { square }
            }),
            (Some(base @ 2..), _) if base.count_ones() == 1 => {
                let bits = i64::from(base.ilog2());
                self.require(|| code.le(0, exponent));
                self.require(|| code.le(exponent, 62 / bits));
                code.shl(1, code.mul(exponent, bits))
            }
            (Some(-1), _) => {
                self.require(|| code.le(0, exponent));
                code.sub(1, code.mul(code.and(exponent, 1), 2))
            }
            _ => {
                if self.checked {
                    code.check(self.external(runtime!(pure power_is_defined), Ty::Bool), self.on_failure());
                }
                self.external(runtime!(pure power), Ty::Int)
            }
        }
    }

    fn multiply_mod(&mut self, a: Value, b: Value, modulus: Value) -> Value {
        let code = self.code;
        self.require(|| code.ne(modulus, 0));
        // The remainder by a power of two has only the low bits of the product.
        if let Some(modulus @ 1..) = code.known(modulus)
            && modulus.count_ones() == 1
        {
            return code.and(code.mul(a, b), modulus - 1);
        }
        let fits = code.lt(code.unary(Unary::Abs, code.rough_product(a, b)), 1.99 * HUGE as f64);
        let narrow = code.block(|| vec![code.modulo(code.mul(a, b), modulus)]);
        code.branch(fits, narrow, code.block(|| vec![self.external(runtime!(pure multiply_mod), Ty::Int)]))[0]
    }

    fn whole(&mut self, rounding: Unary) -> Value {
        let (code, limit) = (self.code, -(i64::MIN as f64));
        let whole = code.unary(rounding, self.args[0]);
        self.require(|| code.and(code.le(-limit, whole), code.lt(whole, limit)));
        code.unary(Unary::FloatToInt, whole)
    }

    fn elementary(&self, function: Elementary) -> Value {
        let in_lanes = |function| self.code.unary(Unary::Elementary(function), self.args[0]);
        let function = match function {
            Elementary::Sqrt => return self.code.unary(Unary::Sqrt, self.args[0]),
            Elementary::Exp => return in_lanes(loops::Elementary::Exp),
            Elementary::Ln => return in_lanes(loops::Elementary::Ln),
            Elementary::Log2 => runtime!(pure log2),
            Elementary::Log10 => runtime!(pure log10),
            Elementary::Sin => return in_lanes(loops::Elementary::Sin),
            Elementary::Cos => return in_lanes(loops::Elementary::Cos),
            Elementary::Tan => runtime!(pure tan),
            Elementary::Asin => runtime!(pure asin),
            Elementary::Acos => runtime!(pure acos),
            Elementary::Atan => runtime!(pure atan),
            Elementary::Atan2 => runtime!(pure atan2),
            Elementary::Sinh => runtime!(pure sinh),
            Elementary::Cosh => runtime!(pure cosh),
            Elementary::Tanh => return in_lanes(loops::Elementary::Tanh),
            Elementary::Erf => return in_lanes(loops::Elementary::Erf),
        };
        self.external(function, Ty::Float)
    }
}

/// `Div` or `Mod`, neither of which can then fail.
pub fn by_power_of_two(code: &Builder, prim: Prim, value: Value, power: Value) -> Value {
    match prim {
        Prim::Div => {
            code.binary(Binary::ShiftRightArithmetic, value, code.and(code.unary(Unary::TrailingZeros, power), 63))
        }
        _ => code.and(value, code.sub(power, 1)),
    }
}

/// The language's hash of ints to a float, with SplitMix64's finaliser. Inline, the part for the leading arguments
/// leaves the loops over the later ones.
fn random(code: &Builder, args: &[Value]) -> Value {
    let bits = |constant: u64| constant as i64;
    let fold_down = |hash, shift: i64| code.xor(hash, code.shr(hash, shift));
    let hash = args.iter().fold(code.value(bits(0x243F_6A88_85A3_08D3)), |hash, &arg| {
        let hash = code.add(hash, code.mul(code.add(arg, 1), bits(0x9E37_79B9_7F4A_7C15)));
        let hash = code.mul(fold_down(hash, 30), bits(0xBF58_476D_1CE4_E5B9));
        fold_down(code.mul(fold_down(hash, 27), bits(0x94D0_49BB_1331_11EB)), 31)
    });
    code.mul(code.unary(Unary::IntToFloat, code.shr(hash, 11)), 1.0 / (1u64 << 53) as f64)
}

//! Selects instructions for arithmetic on vectors. Where AVX2 lacks one that AVX-512 has, a few others stand in.

use crystal_loops::{Binary, Comparison, Lane, Op, Unary, Value};
use iced_x86::Code::{self, *};

use super::code::*;
use super::opcodes::*;
use super::select::Selector;

impl Selector<'_> {
    pub fn code(&self, codes: Codes) -> Code {
        codes[usize::from(self.program.is_wide())]
    }

    pub fn apply(&mut self, codes: Codes, operands: &[Operand]) -> Virtual {
        self.make(Class::Vector, self.code(codes), operands)
    }

    pub fn lane(&self, value: Value) -> Lane {
        self.function.type_of(value).lane().expect("it is a vector")
    }

    /// The constant that has these bits in each lane. It is loaded once, before everything else.
    pub fn constant(&mut self, lane: Lane, bits: impl Fn(i64) -> i64) -> Virtual {
        let lanes = 0..i64::from(self.program.bytes / lane.bytes());
        let bytes = lanes.flat_map(|number| bits(number).to_le_bytes().into_iter().take(lane.bytes() as usize));
        *self.constants.entry(bytes.collect()).or_insert_with_key(|bytes| {
            let (register, offset) = (self.program.fresh(Class::Vector), self.program.constants.len() as u32);
            self.program.constants.extend(bytes);
            self.prologue.push(self.program.load(register, Operand::Constant(offset)));
            register
        })
    }

    /// A register with these bits in each lane, which may be overwritten.
    pub fn filled(&mut self, lane: Lane, bits: i64) -> Virtual {
        let constant = self.constant(lane, |_| bits);
        self.duplicate(constant)
    }

    pub fn with_constant(&mut self, op: Binary, lane: Lane, vector: Virtual, bits: i64) -> Virtual {
        let constant = self.constant(lane, |_| bits);
        self.apply(binary_codes(op, lane), &[vector.read(), constant.source()])
    }

    pub fn vector(&mut self, result: Value, op: &Op, lane: Lane) -> Virtual {
        if let Some(mask) = self.program.is_wide().then(|| self.make_mask(op, lane)).flatten() {
            self.masks.insert(result, mask);
            return self.make(
                Class::Vector,
                by_size(lane, [EVEX_Vpmovm2w_zmm_kr, EVEX_Vpmovm2d_zmm_kr, EVEX_Vpmovm2q_zmm_kr]),
                &[mask.read()],
            );
        }
        match *op {
            Op::Unary(op, value) => {
                let value = self.get(value);
                self.unary(op, lane, value)
            }
            Op::Binary(op, left, right) => match (self.get(left), self.masks.get(&right)) {
                // To subtract a mask is to count.
                (left, Some(&mask)) if op == Binary::Subtract => {
                    let (result, one) = (self.duplicate(left), self.constant(lane, |_| 1));
                    let under = Operand::Under { mask, role: Role::Read, zeroing: false };
                    self.emit(
                        binary_codes(Binary::Add, lane)[1],
                        &[result.update(), result.read(), one.source(), under],
                    );
                    result
                }
                (left, _) => {
                    let right = self.get(right);
                    self.binary(op, lane, left, right)
                }
            },
            Op::Compare(op, left, right) => {
                let (lane, left, right) = (self.lane(left), self.get(left), self.get(right));
                self.compare_to_vector(op, lane, left, right)
            }
            Op::Select(mask, then, otherwise) if self.program.is_wide() => {
                let (then, otherwise, under) = (self.get(then), self.get(otherwise), self.under(mask, false));
                let code = by_size(
                    lane,
                    [
                        EVEX_Vpblendmw_zmm_k1z_zmm_zmmm512,
                        EVEX_Vpblendmd_zmm_k1z_zmm_zmmm512b32,
                        EVEX_Vpblendmq_zmm_k1z_zmm_zmmm512b64,
                    ],
                );
                self.make(Class::Vector, code, &[otherwise.read(), then.source(), under])
            }
            Op::Select(mask, then, otherwise) => {
                let [mask, then, otherwise] = [mask, then, otherwise].map(|value| self.get(value));
                self.blend(lane, mask, then, otherwise)
            }
            Op::Vector(op) => self.special(op, lane),
            Op::Broadcast(address) => {
                let memory = self.memory(address);
                self.broadcast(lane, memory)
            }
            Op::LoadVector(access) => self.load_vector(access, lane),
            _ => unreachable!("{op:?} gives no vector"),
        }
    }

    fn unary(&mut self, op: Unary, lane: Lane, value: Virtual) -> Virtual {
        const ROUND: Codes = [VEX_Vroundpd_ymm_ymmm256_imm8, EVEX_Vrndscalepd_zmm_k1z_zmmm512b64_imm8_sae];
        match (op, lane) {
            (Unary::Not, _) => self.with_constant(Binary::Xor, lane, value, -1),
            (Unary::Negate, Lane::F64) => self.with_constant(Binary::Xor, lane, value, i64::MIN),
            (Unary::Negate, _) => {
                let zero = self.constant(lane, |_| 0);
                self.binary(Binary::Subtract, lane, zero, value)
            }
            (Unary::Abs, Lane::F64) => self.with_constant(Binary::And, lane, value, i64::MAX),
            (Unary::Sqrt, _) => {
                self.apply([VEX_Vsqrtpd_ymm_ymmm256, EVEX_Vsqrtpd_zmm_k1z_zmmm512b64_er], &[value.source()])
            }
            (Unary::Nearest, _) => self.apply(ROUND, &[value.source(), Operand::byte(8)]),
            (Unary::Floor, _) => self.apply(ROUND, &[value.source(), Operand::byte(9)]),
            (Unary::Ceil, _) => self.apply(ROUND, &[value.source(), Operand::byte(10)]),
            _ => unreachable!("a kernel has no {op:?} of {lane:?}"),
        }
    }

    /// The processor's `Min` or `Max` of floats, either way round. They differ only for a NaN or for zeros.
    pub fn both_orders(&mut self, op: Binary, left: Virtual, right: Virtual) -> [Virtual; 2] {
        [(left, right), (right, left)].map(|(a, b)| self.apply(binary_codes(op, Lane::F64), &[a.read(), b.source()]))
    }

    pub fn binary(&mut self, op: Binary, lane: Lane, left: Virtual, right: Virtual) -> Virtual {
        let codes = binary_codes(op, lane);
        match (op, lane) {
            // `or` gives the NaN or -0.0.
            (Binary::Min | Binary::Max, Lane::F64) => {
                let [first, second] = self.both_orders(op, left, right);
                let either = self.binary(Binary::Or, lane, first, second);
                if op == Binary::Min {
                    return either;
                }
                let difference = self.binary(Binary::Xor, lane, first, second);
                self.binary(Binary::Subtract, lane, either, difference)
            }
            _ if self.code(codes) != INVALID => self.apply(codes, &[left.read(), right.source()]),
            (Binary::ShiftRightArithmetic, _) => {
                let zero = self.constant(lane, |_| 0);
                let signs = self.compare_to_vector(Comparison::Less, lane, left, zero);
                let natural = self.binary(Binary::Xor, lane, left, signs);
                let shifted = self.binary(Binary::ShiftRightLogical, lane, natural, right);
                self.binary(Binary::Xor, lane, shifted, signs)
            }
            (Binary::Multiply, _) => {
                let [left_high, right_high] =
                    [left, right].map(|factor| self.shift(Binary::ShiftRightLogical, lane, factor, 32));
                let [low, first, second] = [(left, right), (left_high, right), (right_high, left)]
                    .map(|(a, b)| self.make(Class::Vector, VEX_Vpmuludq_ymm_ymm_ymmm256, &[a.read(), b.source()]));
                let middle = self.binary(Binary::Add, lane, first, second);
                let middle = self.shift(Binary::ShiftLeft, lane, middle, 32);
                self.binary(Binary::Add, lane, low, middle)
            }
            _ => {
                let less = self.compare_to_vector(Comparison::Less, lane, left, right);
                if op == Binary::Min {
                    self.blend(lane, less, left, right)
                } else {
                    self.blend(lane, less, right, left)
                }
            }
        }
    }

    pub fn shift(&mut self, op: Binary, lane: Lane, value: Virtual, count: u8) -> Virtual {
        let codes = shift_codes(op, lane);
        if self.code(codes) != INVALID {
            return self.apply(codes, &[value.read(), Operand::byte(count)]);
        }
        let (shifted, sign) = (self.shift(Binary::ShiftRightLogical, lane, value, count), 1 << (63 - count));
        let flipped = self.with_constant(Binary::Xor, lane, shifted, sign);
        self.with_constant(Binary::Subtract, lane, flipped, sign)
    }

    /// Each half of the int becomes the mantissa of a float, exactly. Only their sum is rounded.
    pub fn float_of_halves(&mut self, int: Virtual) -> Virtual {
        let bits = |float: f64| float.to_bits() as i64;
        let (low_unit, high_unit, sign) = (2_f64.powi(52), 2_f64.powi(84), 2_f64.powi(63));
        let exponent = self.constant(Lane::I64, |_| bits(low_unit));
        let low = self.make(
            Class::Vector,
            VEX_Vpblendd_ymm_ymm_ymmm256_imm8,
            &[int.read(), exponent.source(), Operand::byte(0xAA)],
        );
        let high = self.shift(Binary::ShiftRightLogical, Lane::I64, int, 32);
        let high = self.with_constant(Binary::Xor, Lane::I64, high, bits(high_unit + sign));
        let high = self.with_constant(Binary::Subtract, Lane::F64, high, bits(high_unit + sign + low_unit));
        self.binary(Binary::Add, Lane::F64, high, low)
    }
}

//! Selects instructions for vectors. Where AVX2 lacks one that AVX-512 has, a few others stand in for it.

use crystal_loops::{Access, Binary, Cell, Comparison, Lane, Op, Unary, Value, VectorOp};
use iced_x86::Code::{self, *};

use super::code::*;
use super::scalars::Flags;
use super::select::Selector;

/// For 256 and for 512 bits.
type Codes = [Code; 2];

const AND: Codes = [VEX_Vpand_ymm_ymm_ymmm256, EVEX_Vpandd_zmm_k1z_zmm_zmmm512b32];
const PERMUTE: Codes = [VEX_Vpermd_ymm_ymm_ymmm256, EVEX_Vpermd_zmm_k1z_zmm_zmmm512b32];
const OR: Codes = [VEX_Vpor_ymm_ymm_ymmm256, EVEX_Vpord_zmm_k1z_zmm_zmmm512b32];
const XOR: Codes = [VEX_Vpxor_ymm_ymm_ymmm256, EVEX_Vpxord_zmm_k1z_zmm_zmmm512b32];

/// The instruction for an operation, where `INVALID` stands for none. `Min` and `Max` of floats give their second
/// operand if the two are equal or unordered.
fn binary_codes(op: Binary, lane: Lane) -> Codes {
    match (op, lane) {
        (Binary::And, _) => AND,
        (Binary::Or, _) => OR,
        (Binary::Xor, _) => XOR,
        (Binary::Add, Lane::I16) => [VEX_Vpaddw_ymm_ymm_ymmm256, EVEX_Vpaddw_zmm_k1z_zmm_zmmm512],
        (Binary::Add, Lane::I32) => [VEX_Vpaddd_ymm_ymm_ymmm256, EVEX_Vpaddd_zmm_k1z_zmm_zmmm512b32],
        (Binary::Add, Lane::I64) => [VEX_Vpaddq_ymm_ymm_ymmm256, EVEX_Vpaddq_zmm_k1z_zmm_zmmm512b64],
        (Binary::Add, Lane::F64) => [VEX_Vaddpd_ymm_ymm_ymmm256, EVEX_Vaddpd_zmm_k1z_zmm_zmmm512b64_er],
        (Binary::Subtract, Lane::I16) => [VEX_Vpsubw_ymm_ymm_ymmm256, EVEX_Vpsubw_zmm_k1z_zmm_zmmm512],
        (Binary::Subtract, Lane::I32) => [VEX_Vpsubd_ymm_ymm_ymmm256, EVEX_Vpsubd_zmm_k1z_zmm_zmmm512b32],
        (Binary::Subtract, Lane::I64) => [VEX_Vpsubq_ymm_ymm_ymmm256, EVEX_Vpsubq_zmm_k1z_zmm_zmmm512b64],
        (Binary::Subtract, Lane::F64) => [VEX_Vsubpd_ymm_ymm_ymmm256, EVEX_Vsubpd_zmm_k1z_zmm_zmmm512b64_er],
        (Binary::Multiply, Lane::I16) => [VEX_Vpmullw_ymm_ymm_ymmm256, EVEX_Vpmullw_zmm_k1z_zmm_zmmm512],
        (Binary::Multiply, Lane::I32) => [VEX_Vpmulld_ymm_ymm_ymmm256, EVEX_Vpmulld_zmm_k1z_zmm_zmmm512b32],
        (Binary::Multiply, Lane::I64) => [INVALID, EVEX_Vpmullq_zmm_k1z_zmm_zmmm512b64],
        (Binary::Multiply, Lane::F64) => [VEX_Vmulpd_ymm_ymm_ymmm256, EVEX_Vmulpd_zmm_k1z_zmm_zmmm512b64_er],
        (Binary::Divide, _) => [VEX_Vdivpd_ymm_ymm_ymmm256, EVEX_Vdivpd_zmm_k1z_zmm_zmmm512b64_er],
        (Binary::Min, Lane::I16) => [VEX_Vpminsw_ymm_ymm_ymmm256, EVEX_Vpminsw_zmm_k1z_zmm_zmmm512],
        (Binary::Min, Lane::I32) => [VEX_Vpminsd_ymm_ymm_ymmm256, EVEX_Vpminsd_zmm_k1z_zmm_zmmm512b32],
        (Binary::Min, Lane::I64) => [INVALID, EVEX_Vpminsq_zmm_k1z_zmm_zmmm512b64],
        (Binary::Min, Lane::F64) => [VEX_Vminpd_ymm_ymm_ymmm256, EVEX_Vminpd_zmm_k1z_zmm_zmmm512b64_sae],
        (Binary::Max, Lane::I16) => [VEX_Vpmaxsw_ymm_ymm_ymmm256, EVEX_Vpmaxsw_zmm_k1z_zmm_zmmm512],
        (Binary::Max, Lane::I32) => [VEX_Vpmaxsd_ymm_ymm_ymmm256, EVEX_Vpmaxsd_zmm_k1z_zmm_zmmm512b32],
        (Binary::Max, Lane::I64) => [INVALID, EVEX_Vpmaxsq_zmm_k1z_zmm_zmmm512b64],
        (Binary::Max, Lane::F64) => [VEX_Vmaxpd_ymm_ymm_ymmm256, EVEX_Vmaxpd_zmm_k1z_zmm_zmmm512b64_sae],
        (Binary::ShiftLeft, Lane::I32) => [VEX_Vpsllvd_ymm_ymm_ymmm256, EVEX_Vpsllvd_zmm_k1z_zmm_zmmm512b32],
        (Binary::ShiftLeft, _) => [VEX_Vpsllvq_ymm_ymm_ymmm256, EVEX_Vpsllvq_zmm_k1z_zmm_zmmm512b64],
        (Binary::ShiftRightLogical, Lane::I32) => [VEX_Vpsrlvd_ymm_ymm_ymmm256, EVEX_Vpsrlvd_zmm_k1z_zmm_zmmm512b32],
        (Binary::ShiftRightLogical, _) => [VEX_Vpsrlvq_ymm_ymm_ymmm256, EVEX_Vpsrlvq_zmm_k1z_zmm_zmmm512b64],
        (Binary::ShiftRightArithmetic, Lane::I32) => [VEX_Vpsravd_ymm_ymm_ymmm256, EVEX_Vpsravd_zmm_k1z_zmm_zmmm512b32],
        (Binary::ShiftRightArithmetic, _) => [INVALID, EVEX_Vpsravq_zmm_k1z_zmm_zmmm512b64],
        (Binary::FloorDiv | Binary::FloorMod, _) => unreachable!("a kernel divides no ints"),
    }
}

/// Likewise for a shift by an immediate.
fn shift_codes(op: Binary, lane: Lane) -> Codes {
    match (op, lane) {
        (Binary::ShiftLeft, Lane::I32) => [VEX_Vpslld_ymm_ymm_imm8, EVEX_Vpslld_zmm_k1z_zmmm512b32_imm8],
        (Binary::ShiftLeft, _) => [VEX_Vpsllq_ymm_ymm_imm8, EVEX_Vpsllq_zmm_k1z_zmmm512b64_imm8],
        (Binary::ShiftRightLogical, Lane::I32) => [VEX_Vpsrld_ymm_ymm_imm8, EVEX_Vpsrld_zmm_k1z_zmmm512b32_imm8],
        (Binary::ShiftRightLogical, _) => [VEX_Vpsrlq_ymm_ymm_imm8, EVEX_Vpsrlq_zmm_k1z_zmmm512b64_imm8],
        (_, Lane::I32) => [VEX_Vpsrad_ymm_ymm_imm8, EVEX_Vpsrad_zmm_k1z_zmmm512b32_imm8],
        _ => [INVALID, EVEX_Vpsraq_zmm_k1z_zmmm512b64_imm8],
    }
}

/// The first for 32-bit lanes, and the second for 64-bit lanes.
fn sized<T>(lane: Lane, narrow: T, wide: T) -> T {
    if lane == Lane::I32 { narrow } else { wide }
}

/// For lanes of 16, 32 and 64 bits.
fn by_size<T: Copy>(lane: Lane, choices: [T; 3]) -> T {
    choices[lane.bytes().ilog2() as usize - 1]
}

const UNORDERED: u8 = 3;

/// The immediate of a comparison. Its opposite has bit 2 the other way.
fn predicate(op: Comparison) -> u8 {
    match op {
        Comparison::Equal => 0,
        Comparison::Less => 1,
        Comparison::LessEqual => 2,
        Comparison::NotEqual => 4,
        Comparison::Greater | Comparison::GreaterEqual => unreachable!("a kernel has its comparisons the other way"),
    }
}

impl Selector<'_> {
    fn code(&self, codes: Codes) -> Code {
        codes[usize::from(self.program.is_wide())]
    }

    fn apply(&mut self, codes: Codes, operands: &[Operand]) -> Virtual {
        self.make(Class::Vector, self.code(codes), operands)
    }

    fn lane(&self, value: Value) -> Lane {
        self.function.type_of(value).lane().expect("it is a vector")
    }

    /// The constant that has these bits in each lane. It is loaded once, before everything else.
    fn constant(&mut self, lane: Lane, bits: impl Fn(i64) -> i64) -> Virtual {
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
    fn filled(&mut self, lane: Lane, bits: i64) -> Virtual {
        let constant = self.constant(lane, |_| bits);
        self.duplicate(constant)
    }

    fn loaded(&mut self, memory: Operand) -> Virtual {
        let register = self.program.fresh(Class::Vector);
        self.copy(register, memory);
        register
    }

    fn with_constant(&mut self, op: Binary, lane: Lane, vector: Virtual, bits: i64) -> Virtual {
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

    /// The result in a mask register, if it is a comparison or is made of masks that have such registers.
    fn make_mask(&mut self, op: &Op, lane: Lane) -> Option<Virtual> {
        let mask = |value| self.masks.get(&value).map(|mask| mask.read());
        let (code, operands) = match *op {
            Op::Compare(op, left, right) => return Some(self.compare_to_mask(predicate(op), left, right)),
            Op::Vector(VectorOp::Unordered(left, right)) => return Some(self.compare_to_mask(UNORDERED, left, right)),
            Op::Unary(Unary::Not, inner) => match self.definition(inner) {
                Some(&Op::Compare(op, left, right)) => {
                    return Some(self.compare_to_mask(predicate(op) ^ 4, left, right));
                }
                _ => (by_size(lane, [VEX_Knotd_kr_kr, VEX_Knotw_kr_kr, VEX_Knotb_kr_kr]), vec![mask(inner)?]),
            },
            Op::Binary(Binary::And, left, right) => (VEX_Kandd_kr_kr_kr, vec![mask(left)?, mask(right)?]),
            Op::Binary(Binary::Or, left, right) => (VEX_Kord_kr_kr_kr, vec![mask(left)?, mask(right)?]),
            Op::Binary(Binary::Xor, left, right) => (VEX_Kxord_kr_kr_kr, vec![mask(left)?, mask(right)?]),
            Op::Vector(VectorOp::Widen(value, 0)) => {
                (sized(lane, VEX_Kmovw_kr_km16, VEX_Kmovb_kr_km8), vec![mask(value)?])
            }
            Op::Vector(VectorOp::Widen(value, _)) => {
                (VEX_Kshiftrd_kr_kr_imm8, vec![mask(value)?, Operand::byte(sized(lane, 16, 8))])
            }
            Op::Vector(VectorOp::Narrow(low, high)) => (
                if lane == Lane::I16 { VEX_Kunpckwd_kr_kr_kr } else { VEX_Kunpckbw_kr_kr_kr },
                vec![mask(high)?, mask(low)?],
            ),
            _ => return None,
        };
        Some(self.make(Class::Mask, code, &operands))
    }

    fn compare_to_mask(&mut self, predicate: u8, left: Value, right: Value) -> Virtual {
        let code = match self.lane(left) {
            Lane::I16 => EVEX_Vpcmpw_kr_k1_zmm_zmmm512_imm8,
            Lane::I32 => EVEX_Vpcmpd_kr_k1_zmm_zmmm512b32_imm8,
            Lane::I64 => EVEX_Vpcmpq_kr_k1_zmm_zmmm512b64_imm8,
            Lane::F64 => EVEX_Vcmppd_kr_k1_zmm_zmmm512b64_imm8_sae,
        };
        let operands = [self.get(left).read(), self.get(right).source(), Operand::byte(predicate)];
        self.make(Class::Mask, code, &operands)
    }

    /// The signs of a vector, in a mask register.
    fn mask(&mut self, value: Value) -> Virtual {
        self.masks.get(&value).copied().unwrap_or_else(|| {
            let (code, vector) = (
                by_size(self.lane(value), [EVEX_Vpmovw2m_kr_zmm, EVEX_Vpmovd2m_kr_zmm, EVEX_Vpmovq2m_kr_zmm]),
                self.get(value),
            );
            self.make(Class::Mask, code, &[vector.read()])
        })
    }

    fn under(&mut self, mask: Value, zeroing: bool) -> Operand {
        Operand::Under { mask: self.mask(mask), role: Role::Read, zeroing }
    }

    pub fn test_signs(&mut self, value: Value) -> Flags {
        let lane = self.lane(value);
        if self.program.is_wide() {
            let signs = self.mask(value);
            self.emit(VEX_Kortestd_kr_kr, &[signs.read(), signs.read()]);
        } else {
            let (vector, signs) = (self.get(value), self.constant(lane, |_| 1 << (8 * lane.bytes() - 1)));
            self.emit(VEX_Vptest_ymm_ymmm256, &[vector.read(), signs.source()]);
        }
        Flags(Comparison::NotEqual)
    }

    fn compare_to_vector(&mut self, op: Comparison, lane: Lane, left: Virtual, right: Virtual) -> Virtual {
        let (code, operands) = match (lane, op) {
            (Lane::F64, _) => {
                (VEX_Vcmppd_ymm_ymm_ymmm256_imm8, vec![left.read(), right.source(), Operand::byte(predicate(op))])
            }
            (_, Comparison::Equal) => (
                by_size(
                    lane,
                    [VEX_Vpcmpeqw_ymm_ymm_ymmm256, VEX_Vpcmpeqd_ymm_ymm_ymmm256, VEX_Vpcmpeqq_ymm_ymm_ymmm256],
                ),
                vec![left.read(), right.source()],
            ),
            _ => (
                by_size(
                    lane,
                    [VEX_Vpcmpgtw_ymm_ymm_ymmm256, VEX_Vpcmpgtd_ymm_ymm_ymmm256, VEX_Vpcmpgtq_ymm_ymm_ymmm256],
                ),
                vec![right.read(), left.source()],
            ),
        };
        self.make(Class::Vector, code, &operands)
    }

    fn blend(&mut self, lane: Lane, mask: Virtual, then: Virtual, otherwise: Virtual) -> Virtual {
        let code = by_size(
            lane,
            [VEX_Vpblendvb_ymm_ymm_ymmm256_ymm, VEX_Vblendvps_ymm_ymm_ymmm256_ymm, VEX_Vblendvpd_ymm_ymm_ymmm256_ymm],
        );
        self.make(Class::Vector, code, &[otherwise.read(), then.source(), mask.read()])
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
    fn both_orders(&mut self, op: Binary, left: Virtual, right: Virtual) -> [Virtual; 2] {
        [(left, right), (right, left)].map(|(a, b)| self.apply(binary_codes(op, Lane::F64), &[a.read(), b.source()]))
    }

    fn binary(&mut self, op: Binary, lane: Lane, left: Virtual, right: Virtual) -> Virtual {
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

    fn shift(&mut self, op: Binary, lane: Lane, value: Virtual, count: u8) -> Virtual {
        let codes = shift_codes(op, lane);
        if self.code(codes) != INVALID {
            return self.apply(codes, &[value.read(), Operand::byte(count)]);
        }
        let (shifted, sign) = (self.shift(Binary::ShiftRightLogical, lane, value, count), 1 << (63 - count));
        let flipped = self.with_constant(Binary::Xor, lane, shifted, sign);
        self.with_constant(Binary::Subtract, lane, flipped, sign)
    }

    fn broadcast(&mut self, lane: Lane, from: Operand) -> Virtual {
        const CODES: [Codes; 3] = [
            [VEX_Vpbroadcastw_ymm_xmmm16, EVEX_Vpbroadcastw_zmm_k1z_xmmm16],
            [VEX_Vpbroadcastd_ymm_xmmm32, EVEX_Vpbroadcastd_zmm_k1z_xmmm32],
            [VEX_Vpbroadcastq_ymm_xmmm64, EVEX_Vpbroadcastq_zmm_k1z_xmmm64],
        ];
        self.apply(by_size(lane, CODES), &[from])
    }

    /// The upper half of a vector, in the lower half of a register.
    fn upper(&mut self, vector: Virtual) -> Virtual {
        let code = self.code([VEX_Vextracti128_xmmm128_ymm_imm8, EVEX_Vextracti64x4_ymmm256_k1z_zmm_imm8]);
        let half = self.program.fresh(Class::Vector);
        self.emit(code, &[half.write().low(self.program.bytes / 2), vector.read(), Operand::byte(1)]);
        half
    }

    fn special(&mut self, op: VectorOp, lane: Lane) -> Virtual {
        let (wide, mut operands) = (self.program.is_wide(), Vec::new());
        Op::Vector(op).operands(|value| operands.push(self.get(value)));
        match (op, &operands[..]) {
            (VectorOp::Constant(bits), _) => self.constant(lane, |_| bits),
            (VectorOp::Ramp, _) => self.constant(lane, |number| number),
            (VectorOp::Splat(_), [int]) if wide => {
                let code = by_size(
                    lane,
                    [EVEX_Vpbroadcastw_zmm_k1z_r32, EVEX_Vpbroadcastd_zmm_k1z_r32, EVEX_Vpbroadcastq_zmm_k1z_r64],
                );
                self.make(Class::Vector, code, &[int.read().low(lane.bytes().max(4))])
            }
            (VectorOp::Splat(_), [int]) => {
                let first = self.program.fresh(Class::Vector);
                self.emit(VEX_Vmovq_xmm_rm64, &[first.write().low(16), int.source()]);
                self.broadcast(lane, first.source().low(16))
            }
            (VectorOp::Widen(_, half), &[vector]) => {
                let half = if half == 0 { vector } else { self.upper(vector) };
                let from_shorts = [VEX_Vpmovsxwd_ymm_xmmm128, EVEX_Vpmovsxwd_zmm_k1z_ymmm256];
                let codes = sized(lane, from_shorts, [VEX_Vpmovsxdq_ymm_xmmm128, EVEX_Vpmovsxdq_zmm_k1z_ymmm256]);
                self.apply(codes, &[half.source().low(self.program.bytes / 2)])
            }
            (VectorOp::Narrow(..), [low, high]) if wide => {
                let evens = self.constant(lane, |number| 2 * number);
                let result = self.duplicate(evens);
                let code = if lane == Lane::I16 {
                    EVEX_Vpermi2w_zmm_k1z_zmm_zmmm512
                } else {
                    EVEX_Vpermi2d_zmm_k1z_zmm_zmmm512b32
                };
                self.emit(code, &[result.update(), low.read(), high.source()]);
                result
            }
            (VectorOp::Narrow(..), &[low, high]) => {
                let pairs = if lane == Lane::I16 {
                    let [low, high] = [low, high].map(|ints| self.with_constant(Binary::And, Lane::I32, ints, 0xFFFF));
                    self.make(Class::Vector, VEX_Vpackusdw_ymm_ymm_ymmm256, &[low.read(), high.source()])
                } else {
                    let operands = [low.read(), high.source(), Operand::byte(0b10_00_10_00)];
                    self.make(Class::Vector, VEX_Vshufps_ymm_ymm_ymmm256_imm8, &operands)
                };
                self.make(Class::Vector, VEX_Vpermq_ymm_ymmm256_imm8, &[pairs.source(), Operand::byte(0b11_01_10_00)])
            }
            (VectorOp::Exchange(_, distance), &[vector]) => {
                self.exchange(vector, i64::from(distance) * i64::from(lane.bytes()))
            }
            (VectorOp::Permute(..), [vector, order]) => {
                let codes = sized(lane, PERMUTE, [INVALID, EVEX_Vpermq_zmm_k1z_zmm_zmmm512b64]);
                self.apply(codes, &[order.read(), vector.source()])
            }
            (VectorOp::Pick(..), &[low, high, order]) => {
                let code = sized(lane, EVEX_Vpermi2d_zmm_k1z_zmm_zmmm512b32, EVEX_Vpermi2q_zmm_k1z_zmm_zmmm512b64);
                let result = self.duplicate(order);
                self.emit(code, &[result.update(), low.read(), high.source()]);
                result
            }
            (VectorOp::Extreme(op, ..), [left, right]) if wide => {
                let operands = [left.read(), right.source(), Operand::byte(0b100 | u8::from(op == Binary::Max))];
                self.make(Class::Vector, EVEX_Vrangepd_zmm_k1z_zmm_zmmm512b64_imm8_sae, &operands)
            }
            (VectorOp::Extreme(op, ..), &[left, right]) => {
                let [first, second] = self.both_orders(op, left, right);
                self.binary(if op == Binary::Min { Binary::Or } else { Binary::And }, lane, first, second)
            }
            (VectorOp::Unordered(..), [left, right]) => self.make(
                Class::Vector,
                VEX_Vcmppd_ymm_ymm_ymmm256_imm8,
                &[left.read(), right.source(), Operand::byte(UNORDERED)],
            ),
            (VectorOp::Shift(op, _, count), &[vector]) => self.shift(op, lane, vector, count),
            (VectorOp::ShortMultiply(..), [left, right]) => self.apply(
                [VEX_Vpmuldq_ymm_ymm_ymmm256, EVEX_Vpmuldq_zmm_k1z_zmm_zmmm512b64],
                &[left.read(), right.source()],
            ),
            (VectorOp::ToFloat(_), [int]) if wide => {
                self.make(Class::Vector, EVEX_Vcvtqq2pd_zmm_k1z_zmmm512b64_er, &[int.source()])
            }
            (VectorOp::ToFloat(_), &[int]) => self.float_of_halves(int),
            (VectorOp::Reinterpret(_), &[vector]) => vector,
            _ => unreachable!("{op:?} gives no vector"),
        }
    }

    /// Byte `i` takes byte `i xor distance`, for an even distance.
    fn exchange(&mut self, mut vector: Virtual, distance: i64) -> Virtual {
        if distance % 4 != 0 && self.program.is_wide() {
            let order = self.constant(Lane::I16, |number| number ^ (distance / 2));
            return self.make(Class::Vector, EVEX_Vpermw_zmm_k1z_zmm_zmmm512, &[order.read(), vector.source()]);
        }
        if distance % 4 != 0 {
            let order = self.constant(Lane::I16, |number| ((number % 8) ^ 1) * 0x0202 + 0x0100);
            vector = self.make(Class::Vector, VEX_Vpshufb_ymm_ymm_ymmm256, &[vector.read(), order.source()]);
        }
        let order = self.constant(Lane::I32, |number| number ^ (distance / 4));
        self.apply(PERMUTE, &[order.read(), vector.source()])
    }

    /// Each half of the int becomes the mantissa of a float, exactly. Only their sum is rounded.
    fn float_of_halves(&mut self, int: Virtual) -> Virtual {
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

    fn load_vector(&mut self, Access { address, cell, mask }: Access, lane: Lane) -> Virtual {
        let memory = self.memory(address);
        if address.index.is_some_and(|index| self.function.type_of(index).lane().is_some()) {
            return self.gather(memory, mask, lane);
        }
        match mask {
            _ if cell == Cell::Bool => {
                self.apply([VEX_Vpmovzxbd_ymm_xmmm64, EVEX_Vpmovzxbd_zmm_k1z_xmmm128], &[memory])
            }
            None => self.loaded(memory),
            Some(mask) if self.program.is_wide() => {
                let code = sized(lane, EVEX_Vmovdqu32_zmm_k1z_zmmm512, EVEX_Vmovdqu64_zmm_k1z_zmmm512);
                let under = self.under(mask, true);
                self.make(Class::Vector, code, &[memory, under])
            }
            Some(mask) => {
                let (code, mask) =
                    (sized(lane, VEX_Vpmaskmovd_ymm_ymm_m256, VEX_Vpmaskmovq_ymm_ymm_m256), self.get(mask));
                self.make(Class::Vector, code, &[mask.read(), memory])
            }
        }
    }

    /// A gather clears its mask as it goes, so it gets a copy.
    fn gather(&mut self, memory: Operand, mask: Option<Value>, lane: Lane) -> Virtual {
        let wide = self.program.is_wide();
        let mask = match mask.map(|mask| if wide { self.mask(mask) } else { self.get(mask) }) {
            Some(mask) => self.duplicate(mask),
            None if wide => {
                let ones = self.constant(lane, |_| -1);
                self.make(Class::Mask, EVEX_Vpmovd2m_kr_zmm, &[ones.read()])
            }
            None => self.filled(lane, -1),
        };
        let result = self.filled(lane, 0);
        let narrow = [VEX_Vpgatherdd_ymm_vm32y_ymm, EVEX_Vpgatherdd_zmm_k1_vm32z];
        let code = self.code(sized(lane, narrow, [VEX_Vpgatherqq_ymm_vm64y_ymm, EVEX_Vpgatherqq_zmm_k1_vm64z]));
        let mask = if wide { Operand::Under { mask, role: Role::Update, zeroing: false } } else { mask.update() };
        self.emit(code, &[result.update(), memory, mask]);
        result
    }

    pub fn store_vector(&mut self, Access { address, cell, mask }: Access, value: Value) {
        let (lane, memory, vector) = (self.lane(value), self.memory(address), self.get(value));
        match (mask, self.program.is_wide()) {
            (_, true) if cell == Cell::Bool => self.emit(EVEX_Vpmovdb_xmmm128_k1z_zmm, &[memory, vector.read()]),
            (_, false) if cell == Cell::Bool => {
                let (upper, packed) = (self.upper(vector), self.program.fresh(Class::Vector));
                let [write, read, lower, upper] =
                    [packed.write(), packed.read(), vector.read(), upper.read()].map(|part| part.low(16));
                self.emit(VEX_Vpackssdw_xmm_xmm_xmmm128, &[write, lower, upper]);
                self.emit(VEX_Vpacksswb_xmm_xmm_xmmm128, &[write, read, read]);
                self.emit(VEX_Vmovq_xmmm64_xmm, &[memory, read]);
            }
            (None, _) => self.program.lines.push(self.program.store(memory, vector)),
            (Some(mask), true) => {
                let code = sized(lane, EVEX_Vmovdqu32_zmmm512_k1z_zmm, EVEX_Vmovdqu64_zmmm512_k1z_zmm);
                let under = self.under(mask, false);
                self.emit(code, &[memory, vector.read(), under]);
            }
            (Some(mask), false) => {
                let (code, mask) =
                    (sized(lane, VEX_Vpmaskmovd_m256_ymm_ymm, VEX_Vpmaskmovq_m256_ymm_ymm), self.get(mask));
                self.emit(code, &[memory, mask.read(), vector.read()]);
            }
        }
    }
}

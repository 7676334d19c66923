//! Selects instructions for the operations that only vectors have, most of which move lanes about.

use crystal_loops::{Binary, Lane, Op, VectorOp};
use iced_x86::Code::*;

use super::code::*;
use super::opcodes::*;
use super::select::Selector;

impl Selector<'_> {
    pub fn broadcast(&mut self, lane: Lane, from: Operand) -> Virtual {
        const CODES: [Codes; 3] = [
            [VEX_Vpbroadcastw_ymm_xmmm16, EVEX_Vpbroadcastw_zmm_k1z_xmmm16],
            [VEX_Vpbroadcastd_ymm_xmmm32, EVEX_Vpbroadcastd_zmm_k1z_xmmm32],
            [VEX_Vpbroadcastq_ymm_xmmm64, EVEX_Vpbroadcastq_zmm_k1z_xmmm64],
        ];
        self.apply(by_size(lane, CODES), &[from])
    }

    /// The upper half of a vector, in the lower half of a register.
    pub fn upper(&mut self, vector: Virtual) -> Virtual {
        let code = self.code([VEX_Vextracti128_xmmm128_ymm_imm8, EVEX_Vextracti64x4_ymmm256_k1z_zmm_imm8]);
        let half = self.program.fresh(Class::Vector);
        self.emit(code, &[half.write().low(self.program.bytes / 2), vector.read(), Operand::byte(1)]);
        half
    }

    pub fn special(&mut self, op: VectorOp, lane: Lane) -> Virtual {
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
}

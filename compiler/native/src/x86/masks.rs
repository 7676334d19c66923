//! Selects instructions for comparisons and masks. AVX2 keeps a mask in a vector, and AVX-512 in a register of its own.

use crystal_loops::{Binary, Comparison, Lane, Op, Unary, Value, VectorOp};
use iced_x86::Code::*;

use super::code::*;
use super::opcodes::*;
use super::scalars::Flags;
use super::select::Selector;

impl Selector<'_> {
    /// The result in a mask register, if it is a comparison or is made of masks that have such registers.
    pub fn make_mask(&mut self, op: &Op, lane: Lane) -> Option<Virtual> {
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
    pub fn mask(&mut self, value: Value) -> Virtual {
        self.masks.get(&value).copied().unwrap_or_else(|| {
            let (code, vector) = (
                by_size(self.lane(value), [EVEX_Vpmovw2m_kr_zmm, EVEX_Vpmovd2m_kr_zmm, EVEX_Vpmovq2m_kr_zmm]),
                self.get(value),
            );
            self.make(Class::Mask, code, &[vector.read()])
        })
    }

    pub fn under(&mut self, mask: Value, zeroing: bool) -> Operand {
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

    pub fn compare_to_vector(&mut self, op: Comparison, lane: Lane, left: Virtual, right: Virtual) -> Virtual {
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

    pub fn blend(&mut self, lane: Lane, mask: Virtual, then: Virtual, otherwise: Virtual) -> Virtual {
        let code = by_size(
            lane,
            [VEX_Vpblendvb_ymm_ymm_ymmm256_ymm, VEX_Vblendvps_ymm_ymm_ymmm256_ymm, VEX_Vblendvpd_ymm_ymm_ymmm256_ymm],
        );
        self.make(Class::Vector, code, &[otherwise.read(), then.source(), mask.read()])
    }
}

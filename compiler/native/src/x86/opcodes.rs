//! Tables of vector instructions.

use crystal_loops::{Binary, Comparison, Lane};
use iced_x86::Code::{self, *};

/// For 256 and for 512 bits.
pub type Codes = [Code; 2];

const AND: Codes = [VEX_Vpand_ymm_ymm_ymmm256, EVEX_Vpandd_zmm_k1z_zmm_zmmm512b32];
pub const PERMUTE: Codes = [VEX_Vpermd_ymm_ymm_ymmm256, EVEX_Vpermd_zmm_k1z_zmm_zmmm512b32];
const OR: Codes = [VEX_Vpor_ymm_ymm_ymmm256, EVEX_Vpord_zmm_k1z_zmm_zmmm512b32];
const XOR: Codes = [VEX_Vpxor_ymm_ymm_ymmm256, EVEX_Vpxord_zmm_k1z_zmm_zmmm512b32];

/// The instruction for an operation, where `INVALID` stands for none. `Min` and `Max` of floats give their second
/// operand if the two are equal or unordered.
pub fn binary_codes(op: Binary, lane: Lane) -> Codes {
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
pub fn shift_codes(op: Binary, lane: Lane) -> Codes {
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
pub fn sized<T>(lane: Lane, narrow: T, wide: T) -> T {
    if lane == Lane::I32 { narrow } else { wide }
}

/// For lanes of 16, 32 and 64 bits.
pub fn by_size<T: Copy>(lane: Lane, choices: [T; 3]) -> T {
    choices[lane.bytes().ilog2() as usize - 1]
}

pub const UNORDERED: u8 = 3;

/// The immediate of a comparison. Its opposite has bit 2 the other way.
pub fn predicate(op: Comparison) -> u8 {
    match op {
        Comparison::Equal => 0,
        Comparison::Less => 1,
        Comparison::LessEqual => 2,
        Comparison::NotEqual => 4,
        Comparison::Greater | Comparison::GreaterEqual => unreachable!("a kernel has its comparisons the other way"),
    }
}

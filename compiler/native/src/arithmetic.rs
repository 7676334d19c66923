//! Scalar arithmetic in Cranelift's instructions. A bool is a byte that holds 0 or 1.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F64, I64};
use cranelift_codegen::ir::{AbiParam, InstBuilder, InstructionData, Signature, Type, Value, ValueDef};
use cranelift_codegen::isa::CallConv;
use cranelift_frontend::FunctionBuilder;
use crystal_loops::{Binary, Comparison, Unary};

fn lane_type(builder: &FunctionBuilder, value: Value) -> Type {
    builder.func.dfg.value_type(value).lane_type()
}

pub(crate) fn unary(builder: &mut FunctionBuilder, op: Unary, value: Value, call_conv: CallConv) -> Value {
    let float = lane_type(builder, value) == F64;
    let vector = builder.func.dfg.value_type(value).is_vector();
    let ins = builder.ins();
    match op {
        Unary::Not if vector => ins.bnot(value),
        Unary::Not => ins.icmp_imm_u(IntCC::Equal, value, 0),
        Unary::Negate if float => ins.fneg(value),
        Unary::Negate => ins.ineg(value),
        Unary::Abs if float => ins.fabs(value),
        Unary::Abs => ins.iabs(value),
        Unary::Sqrt => ins.sqrt(value),
        Unary::Elementary(function) => {
            let address = ins.iconst(I64, function.scalar() as usize as i64);
            let float = vec![AbiParam::new(F64)];
            let signature = builder.import_signature(Signature { params: float.clone(), returns: float, call_conv });
            let call = builder.ins().call_indirect(signature, address, &[value]);
            builder.inst_results(call)[0]
        }
        Unary::Floor => ins.floor(value),
        Unary::Ceil => ins.ceil(value),
        Unary::Nearest => ins.nearest(value),
        Unary::Popcount => ins.popcnt(value),
        Unary::TrailingZeros => ins.ctz(value),
        Unary::BoolToInt => ins.uextend(I64, value),
        Unary::IntToFloat => ins.fcvt_from_sint(F64, value),
        Unary::FloatToInt => ins.fcvt_to_sint_sat(I64, value),
    }
}

pub(crate) fn binary(builder: &mut FunctionBuilder, op: Binary, left: Value, right: Value) -> Value {
    let float = lane_type(builder, left) == F64;
    let counts = builder.func.dfg.value_type(right);
    match op {
        // Cranelift shifts all lanes by one count.
        Binary::ShiftLeft | Binary::ShiftRightLogical | Binary::ShiftRightArithmetic if counts.is_vector() => {
            (0..counts.lane_count() as u8).fold(left, |result, lane| {
                let [value, count] = [left, right].map(|vector| builder.ins().extractlane(vector, lane));
                let shifted = binary(builder, op, value, count);
                builder.ins().insertlane(result, shifted, lane)
            })
        }
        Binary::Add if float => builder.ins().fadd(left, right),
        Binary::Add => builder.ins().iadd(left, right),
        Binary::Subtract if float => builder.ins().fsub(left, right),
        Binary::Subtract => builder.ins().isub(left, right),
        Binary::Multiply if float => builder.ins().fmul(left, right),
        Binary::Multiply => builder.ins().imul(left, right),
        Binary::Divide => builder.ins().fdiv(left, right),
        Binary::FloorDiv => floor_div(builder, left, right),
        Binary::FloorMod => floor_mod(builder, left, right),
        Binary::Min if float => builder.ins().fmin(left, right),
        Binary::Min => builder.ins().smin(left, right),
        Binary::Max if float => builder.ins().fmax(left, right),
        Binary::Max => builder.ins().smax(left, right),
        Binary::And => builder.ins().band(left, right),
        Binary::Or => builder.ins().bor(left, right),
        Binary::Xor => builder.ins().bxor(left, right),
        Binary::ShiftLeft => builder.ins().ishl(left, right),
        Binary::ShiftRightLogical => builder.ins().ushr(left, right),
        Binary::ShiftRightArithmetic => builder.ins().sshr(left, right),
    }
}

/// The wrapped result, and whether it overflowed.
pub(crate) fn overflowing(builder: &mut FunctionBuilder, op: Binary, left: Value, right: Value) -> (Value, Value) {
    match op {
        Binary::Add => builder.ins().sadd_overflow(left, right),
        Binary::Subtract => builder.ins().ssub_overflow(left, right),
        Binary::Multiply => builder.ins().smul_overflow(left, right),
        _ => unreachable!("{op:?} has no checked form"),
    }
}

pub(crate) fn compare(builder: &mut FunctionBuilder, op: Comparison, left: Value, right: Value) -> Value {
    let (int, float) = match op {
        Comparison::Equal => (IntCC::Equal, FloatCC::Equal),
        Comparison::NotEqual => (IntCC::NotEqual, FloatCC::NotEqual),
        Comparison::Less => (IntCC::SignedLessThan, FloatCC::LessThan),
        Comparison::LessEqual => (IntCC::SignedLessThanOrEqual, FloatCC::LessThanOrEqual),
        Comparison::Greater => (IntCC::SignedGreaterThan, FloatCC::GreaterThan),
        Comparison::GreaterEqual => (IntCC::SignedGreaterThanOrEqual, FloatCC::GreaterThanOrEqual),
    };
    if lane_type(builder, left) == F64 {
        builder.ins().fcmp(float, left, right)
    } else {
        builder.ins().icmp(int, left, right)
    }
}

fn positive_constant(builder: &FunctionBuilder, value: Value) -> Option<i64> {
    let ValueDef::Result(inst, _) = builder.func.dfg.value_def(value) else { return None };
    let InstructionData::UnaryImm { imm, .. } = builder.func.dfg.insts[inst] else { return None };
    Some(imm.bits()).filter(|&constant| constant > 0)
}

fn floor_div(builder: &mut FunctionBuilder, left: Value, right: Value) -> Value {
    match positive_constant(builder, right) {
        Some(divisor) if divisor.count_ones() == 1 => builder.ins().sshr_imm_u(left, i64::from(divisor.ilog2())),
        // For a negative x, floor(x / d) = !(!x / d). Cranelift turns the unsigned division into a multiplication.
        Some(divisor) => {
            let sign = builder.ins().sshr_imm_u(left, 63);
            let magnitude = builder.ins().bxor(left, sign);
            let quotient = builder.ins().udiv_imm_u(magnitude, divisor);
            builder.ins().bxor(quotient, sign)
        }
        None => {
            // The processor traps on a divisor of 0, and may on -1.
            let (next, negated) = (builder.ins().iadd_imm_s(right, 1), builder.ins().ineg(left));
            let traps = builder.ins().icmp_imm_u(IntCC::UnsignedLessThan, next, 2);
            let one = builder.ins().iconst(I64, 1);
            let (left, right) = (builder.ins().select(traps, negated, left), builder.ins().select(traps, one, right));
            let quotient = builder.ins().sdiv(left, right);
            let product = builder.ins().imul(quotient, right);
            let remainder = builder.ins().isub(left, product);
            let rounded_up = signs_differ(builder, remainder, right);
            builder.ins().iadd(quotient, rounded_up)
        }
    }
}

fn floor_mod(builder: &mut FunctionBuilder, left: Value, right: Value) -> Value {
    match positive_constant(builder, right) {
        Some(divisor) if divisor.count_ones() == 1 => builder.ins().band_imm_u(left, divisor - 1),
        Some(_) => {
            let quotient = floor_div(builder, left, right);
            let product = builder.ins().imul(quotient, right);
            builder.ins().isub(left, product)
        }
        None => variable_mod(builder, left, right),
    }
}

/// Cyclic shifts and sums of residues lie within one modulus of the result, so they need no division.
fn variable_mod(builder: &mut FunctionBuilder, left: Value, modulus: Value) -> Value {
    let (divide, done) = (builder.create_block(), builder.create_block());
    let result = builder.append_block_param(done, I64);

    // As unsigned numbers, whichever of the three lies in `0..modulus` is the least.
    let below = builder.ins().isub(left, modulus);
    let above = builder.ins().iadd(left, modulus);
    let near = builder.ins().umin(left, below);
    let near = builder.ins().umin(near, above);
    // Above 2^62, those sums could wrap into the range.
    let zero = builder.ins().iconst(I64, 0);
    let modest = builder.ins().icmp_imm_u(IntCC::UnsignedLessThan, modulus, 1 << 62);
    let limit = builder.ins().select(modest, modulus, zero);
    let inside = builder.ins().icmp(IntCC::UnsignedLessThan, near, limit);
    builder.ins().brif(inside, done, &[near.into()], divide, &[]);

    builder.switch_to_block(divide);
    let one = builder.ins().iconst(I64, 1);
    let modulus = builder.ins().select(modulus, modulus, one);
    let remainder = builder.ins().srem(left, modulus);
    let wrong_sign = signs_differ(builder, remainder, modulus);
    let correction = builder.ins().band(wrong_sign, modulus);
    let remainder = builder.ins().iadd(remainder, correction);
    builder.ins().jump(done, &[remainder.into()]);

    builder.switch_to_block(done);
    result
}

/// -1 if the remainder is not 0 and has the other sign than the divisor, else 0.
fn signs_differ(builder: &mut FunctionBuilder, remainder: Value, divisor: Value) -> Value {
    let signs = builder.ins().bxor(remainder, divisor);
    let differ = builder.ins().sshr_imm_u(signs, 63);
    builder.ins().select(remainder, differ, remainder)
}

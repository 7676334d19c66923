//! Vector operations in Cranelift's instructions, which have 128 bits on every processor.

use cranelift_codegen::ir::types::{F64, I8X16, I16, I32, I32X4, I64};
use cranelift_codegen::ir::{self as clif, Endianness, InstBuilder, MemFlagsData, Type};
use crystal_loops::*;

use crate::scalar::{MEMORY, Translator};

pub(crate) fn lane_type(lane: Lane) -> Type {
    match lane {
        Lane::I16 => I16,
        Lane::I32 => I32,
        Lane::I64 => I64,
        Lane::F64 => F64,
    }
}

impl Translator<'_> {
    fn type_of(&self, value: clif::Value) -> Type {
        self.builder.func.dfg.value_type(value)
    }

    fn reinterpret(&mut self, value: clif::Value, ty: Type) -> clif::Value {
        if self.type_of(value) == ty {
            return value;
        }
        self.builder.ins().bitcast(ty, MemFlagsData::new().with_endianness(Endianness::Little), value)
    }

    fn constant(&mut self, ty: Type, lane: impl Fn(i64) -> i64) -> clif::Value {
        let bytes = |number| lane(number).to_le_bytes().into_iter().take(ty.lane_type().bytes() as usize);
        let bytes: Vec<_> = (0..ty.lane_count().into()).flat_map(bytes).collect();
        let constant = self.builder.func.dfg.constants.insert(bytes.into());
        self.builder.ins().vconst(ty, constant)
    }

    /// Each byte of the result is the one that `source` names, among those of both vectors.
    fn shuffle(&mut self, vectors: [Value; 2], ty: Type, source: impl Fn(u8) -> u8) -> clif::Value {
        let [first, second] = vectors.map(|vector| self.reinterpret(self.get(vector), I8X16));
        let pattern = self.builder.func.dfg.immediates.push((0..16).map(source).collect::<Vec<_>>().into());
        let shuffled = self.builder.ins().shuffle(first, second, pattern);
        self.reinterpret(shuffled, ty)
    }

    pub(crate) fn blend(&mut self, mask: clif::Value, then: clif::Value, otherwise: clif::Value) -> clif::Value {
        let mask = self.reinterpret(mask, self.type_of(then));
        self.builder.ins().bitselect(mask, then, otherwise)
    }

    pub(crate) fn vector(&mut self, op: VectorOp, ty: Type) -> clif::Value {
        let mut first = None;
        Op::Vector(op).operands(|value| _ = first.get_or_insert(self.get(value)));
        let operand = || first.expect("only constants have no operands");
        match op {
            VectorOp::Constant(bits) => self.constant(ty, |_| bits),
            VectorOp::Ramp => self.constant(ty, |number| number),
            VectorOp::Splat(_) => {
                let lane = if ty.lane_type() == I64 {
                    operand()
                } else {
                    self.builder.ins().ireduce(ty.lane_type(), operand())
                };
                self.builder.ins().splat(ty, lane)
            }
            VectorOp::Widen(_, 0) => self.builder.ins().swiden_low(operand()),
            VectorOp::Widen(..) => self.builder.ins().swiden_high(operand()),
            VectorOp::Narrow(low, high) => {
                let size = ty.lane_type().bytes() as u8;
                self.shuffle([low, high], ty, |byte| byte / size * 2 * size + byte % size)
            }
            VectorOp::Exchange(value, distance) => {
                self.shuffle([value; 2], ty, |byte| byte ^ (distance * ty.lane_type().bytes() as u8))
            }
            VectorOp::Permute(_, indices) => {
                let [last, spread, steps] = [3, 0x0404_0404, 0x0302_0100].map(|bits| self.constant(ty, |_| bits));
                let indices = self.get(indices);
                let indices = self.builder.ins().band(indices, last);
                let starts = self.builder.ins().imul(indices, spread);
                let order = self.builder.ins().iadd(starts, steps);
                let [bytes, order] = [operand(), order].map(|vector| self.reinterpret(vector, I8X16));
                let permuted = self.builder.ins().swizzle(bytes, order);
                self.reinterpret(permuted, ty)
            }
            VectorOp::Pick(..) => unreachable!("only 512 bits have {op:?}"),
            VectorOp::Extreme(op, _, right) => {
                let right = self.get(right);
                crate::arithmetic::binary(&mut self.builder, op, operand(), right)
            }
            VectorOp::Unordered(_, right) => {
                let right = self.get(right);
                self.builder.ins().fcmp(clif::condcodes::FloatCC::Unordered, operand(), right)
            }
            VectorOp::Shift(op, _, count) => {
                let count = self.builder.ins().iconst(I32, i64::from(count));
                crate::arithmetic::binary(&mut self.builder, op, operand(), count)
            }
            VectorOp::ShortMultiply(_, right) => {
                let right = self.get(right);
                self.builder.ins().imul(operand(), right)
            }
            VectorOp::ToFloat(_) => self.builder.ins().fcvt_from_sint(ty, operand()),
            VectorOp::Reinterpret(_) => self.reinterpret(operand(), ty),
            VectorOp::Any(_) => {
                let signs = self.builder.ins().vhigh_bits(I32, operand());
                self.builder.ins().icmp_imm_u(clif::condcodes::IntCC::NotEqual, signs, 0)
            }
        }
    }

    pub(crate) fn broadcast(&mut self, address: Address, ty: Type) -> clif::Value {
        let base = self.indexed(address);
        let lane = self.builder.ins().load(ty.lane_type(), MEMORY, base, address.offset);
        self.builder.ins().splat(ty, lane)
    }

    /// The address of each lane, unless they are consecutive and all run. One that does not run gets a word of zeros.
    fn lane_addresses(&mut self, Access { address, cell, mask }: Access, ty: Type) -> Option<Vec<clif::Value>> {
        let indices = address.index.map(|index| self.get(index)).filter(|&index| self.type_of(index).is_vector());
        let mask = mask.map(|mask| (self.get(mask), self.local(8)));
        if let Some((_, spare)) = mask {
            let zero = self.builder.ins().iconst(I64, 0);
            self.builder.ins().store(MEMORY, zero, spare, 0);
        } else {
            indices?;
        }
        let base = if indices.is_some() { self.get(address.base) } else { self.indexed(address) };
        let lane_address = |lane: u8| {
            let distance = match indices.map(|indices| self.builder.ins().extractlane(indices, lane)) {
                Some(index) => {
                    let index = if ty == I32X4 { self.builder.ins().sextend(I64, index) } else { index };
                    self.builder.ins().imul_imm_u(index, i64::from(address.scale))
                }
                None => self.builder.ins().iconst(I64, i64::from(u32::from(lane) * cell.bytes())),
            };
            let place = self.builder.ins().iadd(base, distance);
            let place = self.builder.ins().iadd_imm_s(place, i64::from(address.offset));
            mask.map_or(place, |(mask, spare)| {
                let runs = self.builder.ins().extractlane(mask, lane);
                self.builder.ins().select(runs, place, spare)
            })
        };
        Some((0..ty.lane_count() as u8).map(lane_address).collect())
    }

    pub(crate) fn load_vector(&mut self, access: Access, ty: Type) -> clif::Value {
        if let Some(addresses) = self.lane_addresses(access, ty) {
            return (0..).zip(addresses).fold(self.constant(ty, |_| 0), |vector, (lane, address)| {
                let value = self.builder.ins().load(ty.lane_type(), MEMORY, address, 0);
                self.builder.ins().insertlane(vector, value, lane)
            });
        }
        let base = self.indexed(access.address);
        if access.cell != Cell::Bool {
            return self.builder.ins().load(ty, MEMORY, base, access.address.offset);
        }
        let bytes = self.builder.ins().load(I32, MEMORY, base, access.address.offset);
        let bytes = self.builder.ins().scalar_to_vector(I32X4, bytes);
        let bytes = self.reinterpret(bytes, I8X16);
        let halves = self.builder.ins().uwiden_low(bytes);
        self.builder.ins().uwiden_low(halves)
    }

    pub(crate) fn store_vector(&mut self, access: Access, value: Value) {
        let mut vector = self.get(value);
        if let Some(addresses) = self.lane_addresses(access, self.type_of(vector)) {
            for (lane, address) in (0..).zip(addresses) {
                let value = self.builder.ins().extractlane(vector, lane);
                self.builder.ins().store(MEMORY, value, address, 0);
            }
            return;
        }
        if access.cell == Cell::Bool {
            let bytes = self.shuffle([value; 2], I32X4, |byte| byte % 4 * 4);
            vector = self.builder.ins().extractlane(bytes, 0);
        }
        let base = self.indexed(access.address);
        self.builder.ins().store(MEMORY, vector, base, access.address.offset);
    }
}

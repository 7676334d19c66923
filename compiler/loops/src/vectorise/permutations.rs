//! Gathers that a permutation of loaded vectors can replace, which is several times faster. Whether it can is known
//! only as the kernel runs, so the gather stays beside it.

use super::kernel::Writer;
use super::shapes::{Line, Shape};
use crate::ir::*;

impl Writer<'_> {
    /// The operands of an index `i xor g`, where `i` ascends and `g` is uniform: a dimension of a hypercube.
    pub fn partners(&mut self, index: Value) -> Option<(Line, Value)> {
        let &Op::Binary(Binary::Xor, left, right) = *self.definitions.get(&index)? else { return None };
        let (left, right) = (self.get(left), self.get(right));
        let partners = |line: &Shape, other: &Shape| line.line().filter(|line| line.stride == 1).zip(other.uniform());
        partners(&left, &right).or(partners(&right, &left)).filter(|_| self.mask.is_none())
    }

    /// If `i` starts at a multiple of the width, the partners of a vector's lanes are a vector too.
    pub fn exchange(
        &mut self,
        array: Address,
        index: &Shape,
        cell: Cell,
        (line, distance): (Line, Value),
    ) -> Vec<Value> {
        let (lane, width) = (cell.lane(), i64::from(self.width(cell.lane())));
        let (first, parts) = (self.first_lane(line), self.part_count(lane) as i64);
        let skew = self.code.binary(Binary::And, first, width - 1);
        let aligned = self.code.compare(Comparison::Equal, skew, 0);
        let exchange = |this: &mut Self| {
            let unit = if this.plan.bits == 512 { lane.mask() } else { Lane::I32 };
            let near = this.code.binary(Binary::Multiply, distance, i64::from(lane.bytes() / unit.bytes()));
            let [ramp, near] = [VectorOp::Ramp, VectorOp::Splat(near)].map(|op| this.vector(op, unit));
            let (order, far) =
                (this.code.binary(Binary::Xor, ramp, near), this.code.binary(Binary::And, distance, -width));
            let load = |part: i64| {
                let own = this.code.binary(Binary::Add, first, part * width);
                let address = Address { index: Some(this.code.binary(Binary::Xor, own, far)), ..array };
                let access = Access { address, cell: unit.cell(), mask: None };
                let vector = this.code.emit(Op::LoadVector(access), &[this.vector_type(unit)])[0];
                let vector = this.vector(VectorOp::Permute(vector, order), unit);
                this.vector(VectorOp::Reinterpret(vector), lane)
            };
            (0..parts).map(load).collect()
        };
        self.settle();
        self.either(aligned, exchange, |this| this.gather(array, index, cell))
    }

    /// An array of at most two vectors is a table in registers.
    pub fn look_up(&mut self, array: Address, index: &Shape, cell: Cell, length: Value) -> Vec<Value> {
        if self.plan.bits < 512 || array.offset % array.scale as i32 != 0 {
            return self.gather(array, index, cell);
        }
        let (lane, ints, width) = (cell.lane(), cell.lane().mask(), i64::from(self.width(cell.lane())));
        let is_short = self.code.compare(Comparison::LessEqual, length, 2 * width);
        let look_up = |this: &mut Self| {
            let ramp = this.vector(VectorOp::Ramp, ints);
            let [low, high] = [0, width].map(|skipped| {
                let left = this.code.binary(Binary::Subtract, length, skipped);
                let left = this.vector(VectorOp::Splat(left), ints);
                let mask = Some(this.code.compare(Comparison::Less, ramp, left));
                let address = Address::at(array.base, skipped as i32 * array.scale as i32);
                this.code.emit(Op::LoadVector(Access { address, cell, mask }), &[this.vector_type(lane)])[0]
            });
            let [shift, half] =
                [(array.offset / array.scale as i32).into(), width].map(|int| this.filled(ints, int).parts[0]);
            let indices = this.lanes(index, ints);
            let entry = |index| {
                let index = this.code.binary(Binary::Add, index, shift);
                let is_low = this.code.compare(Comparison::Less, index, half);
                let [low, high] = [low, high].map(|table| this.vector(VectorOp::Permute(table, index), lane));
                this.code.select(is_low, low, high)
            };
            indices.parts.into_iter().map(entry).collect()
        };
        self.either(is_short, look_up, |this| this.gather(array, index, cell))
    }
}

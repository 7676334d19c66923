//! Gathers that a permutation of loaded vectors can replace, which is several times faster. Where that is known
//! only as the kernel runs, the gather stays beside it.

use super::kernel::Writer;
use super::shapes::{Line, Shape};
use crate::ir::*;

impl Writer<'_> {
    /// The indices of a permutation, from a function of the vector of each lane's number, whose lanes it is told. Below
    /// 512 bits, 64-bit lanes move as pairs of 32-bit ones.
    pub fn order(&mut self, lane: Lane, source: impl FnOnce(&mut Self, Value, Lane) -> Value) -> Value {
        let unit = if self.plan.bits == 512 { lane.mask() } else { Lane::I32 };
        let ramp = self.vector(VectorOp::Ramp, unit);
        if unit == lane.mask() {
            return source(self, ramp, unit);
        }
        let number = self.vector(VectorOp::Shift(Binary::ShiftRightLogical, ramp, 1), unit);
        let (source, one) = (source(self, number, unit), self.full(unit, 1));
        let (pair, half) = (self.code.binary(Binary::Add, source, source), self.code.binary(Binary::And, ramp, one));
        self.code.binary(Binary::Add, pair, half)
    }

    fn retyped(&mut self, vector: Value, ty: Ty) -> Value {
        if self.code.type_of(vector) == ty { vector } else { self.code.vector(VectorOp::Reinterpret(vector), ty) }
    }

    pub fn permute(&mut self, vector: Value, order: Value) -> Value {
        let (ty, units) = (self.code.type_of(vector), self.code.type_of(order));
        let vector = self.retyped(vector, units);
        let permuted = self.code.vector(VectorOp::Permute(vector, order), units);
        self.retyped(permuted, ty)
    }

    /// Permutes the lanes of two vectors.
    pub fn pick(&mut self, low: Value, high: Value, order: Value) -> Value {
        let (ty, units) = (self.code.type_of(low), self.code.type_of(order));
        if self.plan.bits == 512 {
            return self.code.vector(VectorOp::Pick(low, high, order), ty);
        }
        let [low, high] = [low, high].map(|vector| {
            let vector = self.retyped(vector, units);
            self.permute(vector, order)
        });
        let width = self.full(Lane::I32, self.width(Lane::I32).into());
        let is_low = self.code.compare(Comparison::Less, order, width);
        let picked = self.code.select(is_low, low, high);
        self.retyped(picked, ty)
    }

    /// Loads every other cell. The second vector of each pair starts a cell early, to end at the last that is wanted.
    pub fn load_alternate(&mut self, first: Address, cell: Cell) -> Option<Vec<Value>> {
        let (lane, width) = (cell.lane(), self.width(cell.lane()) as i32);
        let order = self.order(lane, |this, number, unit| {
            let even = this.code.binary(Binary::Add, number, number);
            let late = this.vector(VectorOp::Shift(Binary::ShiftRightLogical, even, width.ilog2() as u8), unit);
            this.code.binary(Binary::Add, even, late)
        });
        self.costs.vector += self.costs.weight * 3 * self.part_count(lane) as u64;
        let parts = 0..self.part_count(lane) as i32;
        let load = |part: i32| {
            let [low, high] = [0, width - 1].map(|skipped| {
                let offset = first.offset.checked_add((2 * part * width + skipped) * cell.bytes() as i32)?;
                let access = Access { address: Address { offset, ..first }, cell, mask: None };
                Some(self.code.emit(Op::LoadVector(access), &[self.vector_type(lane)])[0])
            });
            Some(self.pick(low?, high?, order))
        };
        parts.map(load).collect()
    }

    /// The operands of an index `i xor g`, where `i` ascends and `g` is uniform: a dimension of a hypercube.
    pub fn partners(&mut self, index: Value) -> Option<(Line, Value)> {
        let &Op::Binary(Binary::Xor, left, right) = self.definition(index)? else { return None };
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
            let order = this.order(lane, |this, number, unit| {
                let distance = this.splat(distance, unit);
                this.code.binary(Binary::Xor, number, distance)
            });
            let far = this.code.binary(Binary::And, distance, -width);
            let load = |part: i64| {
                let own = this.code.binary(Binary::Add, first, part * width);
                let address = Address { index: Some(this.code.binary(Binary::Xor, own, far)), ..array };
                let access = Access { address, cell, mask: None };
                let vector = this.code.emit(Op::LoadVector(access), &[this.vector_type(lane)])[0];
                this.permute(vector, order)
            };
            (0..parts).map(load).collect()
        };
        self.settle();
        let usual = self.costs.scattered;
        let parts = self.either(aligned, exchange, |this| this.gather(array, index, cell));
        self.costs.scattered = usual;
        parts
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
            let shift = this.full(ints, (array.offset / array.scale as i32).into());
            let indices = this.lanes(index, ints);
            let entry = |index| {
                let index = this.code.binary(Binary::Add, index, shift);
                this.pick(low, high, index)
            };
            indices.parts.into_iter().map(entry).collect()
        };
        self.either(is_short, look_up, |this| this.gather(array, index, cell))
    }
}

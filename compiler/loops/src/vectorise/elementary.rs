//! Elementary functions, by running their formulas on a type that writes an instruction for each operation.

use std::cell::RefCell;
use std::ops;

use crystal_elementary::Real;

use super::kernel::Writer;
use super::shapes::{Lanes, MASK};
use crate::build::Builder;
use crate::ir::*;
use crate::range::Range;

/// The operations in a typical formula.
const COST: u64 = 50;

/// A vector of floats or of their bits.
#[derive(Clone, Copy)]
struct Traced<'a, 'b> {
    value: Value,
    code: &'a RefCell<&'b mut Builder>,
    count: u8,
}

impl Traced<'_, '_> {
    fn write(self, write: impl FnOnce(&mut Builder) -> Value) -> Self {
        Traced { value: write(&mut self.code.borrow_mut()), ..self }
    }

    fn vector(self, op: VectorOp, lane: Lane) -> Self {
        self.write(|code| code.vector(op, Ty::Vector(lane, self.count)))
    }

    fn in_lanes(self, lane: Lane) -> Value {
        let is_so = self.code.borrow().type_of(self.value).lane() == Some(lane);
        if is_so { self.value } else { self.vector(VectorOp::Reinterpret(self.value), lane).value }
    }

    fn binary(self, op: Binary, lane: Lane, other: Self) -> Self {
        let (left, right) = (self.in_lanes(lane), other.in_lanes(lane));
        self.write(|code| code.binary(op, left, right))
    }

    fn shift(self, op: Binary, count: u8) -> Self {
        self.vector(VectorOp::Shift(op, self.in_lanes(Lane::I64), count), Lane::I64)
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $op:ident),*) => {$(
        impl ops::$name for Traced<'_, '_> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                self.binary(Binary::$op, Lane::F64, other)
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide);

impl Real for Traced<'_, '_> {
    fn constant(self, value: f64) -> Self {
        self.vector(VectorOp::Constant(value.to_bits() as i64), Lane::F64)
    }

    fn less(self, other: Self) -> Self {
        let (left, right) = (self.in_lanes(Lane::F64), other.in_lanes(Lane::F64));
        self.write(|code| code.compare(Comparison::Less, left, right))
    }

    fn choose(self, then: Self, otherwise: Self) -> Self {
        let (mask, then, otherwise) =
            (self.in_lanes(Lane::I64), then.in_lanes(Lane::F64), otherwise.in_lanes(Lane::F64));
        self.write(|code| code.select(mask, then, otherwise))
    }

    fn and(self, other: Self) -> Self {
        self.binary(Binary::And, Lane::I64, other)
    }

    fn xor(self, other: Self) -> Self {
        self.binary(Binary::Xor, Lane::I64, other)
    }

    fn add_bits(self, bits: u64) -> Self {
        self.binary(Binary::Add, Lane::I64, self.vector(VectorOp::Constant(bits as i64), Lane::I64))
    }

    fn shift_left(self, count: u8) -> Self {
        self.shift(Binary::ShiftLeft, count)
    }

    fn shift_right(self, count: u8) -> Self {
        self.shift(Binary::ShiftRightLogical, count)
    }
}

impl Writer<'_> {
    pub fn elementary(&mut self, function: Elementary, argument: &Lanes) -> Lanes {
        let (count, mut holds) = (self.width(Lane::F64) as u8, Vec::new());
        self.costs.scalar += self.costs.weight * COST * u64::from(self.plan.lanes);
        self.costs.vector += self.costs.weight * COST * argument.parts.len() as u64;
        let result = self.map(argument, Range::FULL, |this, value| {
            let code = RefCell::new(&mut *this.code);
            let (result, mask) = function.formula(Traced { value, code: &code, count });
            holds.extend(mask.map(|mask| mask.in_lanes(Lane::I64)));
            result.in_lanes(Lane::F64)
        });
        if !holds.is_empty() {
            self.expect(&Lanes { parts: holds, lane: Lane::I64, range: MASK });
        }
        result
    }
}

//! The algebra of the [`Builder`]: constants, identities, and whatever the known facts settle.

use crate::build::{Builder, Expression};
use crate::ir::*;
use crate::range::Range;

/// A value, or an int that stands for its constant.
pub trait Operand {
    fn value(self, code: &mut Builder) -> Value;
}

impl Operand for Value {
    fn value(self, code: &mut Builder) -> Value {
        code.known(self).map_or(self, |constant| code.constant(code.type_of(self), constant))
    }
}

impl Operand for i64 {
    fn value(self, code: &mut Builder) -> Value {
        code.int(self)
    }
}

impl Builder {
    /// A bool, an int, or the float with these bits.
    pub fn constant(&mut self, ty: Ty, bits: i64) -> Value {
        let op = match ty {
            Ty::Bool => Op::Bool(bits != 0),
            Ty::Float => Op::Float(f64::from_bits(bits as u64)),
            _ => Op::Int(bits),
        };
        self.number(Expression::Constant(bits), ty, op)
    }

    pub fn int(&mut self, value: i64) -> Value {
        self.constant(Ty::Int, value)
    }

    pub fn boolean(&mut self, value: bool) -> Value {
        self.constant(Ty::Bool, value.into())
    }

    pub fn float(&mut self, value: f64) -> Value {
        self.constant(Ty::Float, value.to_bits() as i64)
    }

    /// The bits of a constant, or of each lane of one.
    pub fn bits(&self, value: Value) -> Option<i64> {
        match self.expression(value) {
            Some(Expression::Constant(bits) | Expression::Vector(VectorOp::Constant(bits))) => Some(bits),
            _ => self.known(value),
        }
    }

    fn known_float(&self, value: Value) -> Option<f64> {
        self.bits(value).filter(|_| self.type_of(value) == Ty::Float).map(|bits| f64::from_bits(bits as u64))
    }

    /// An int as the wrapping sum of another and a constant.
    pub fn split(&mut self, value: Value) -> (Value, i64) {
        match (self.known(value), self.expression(value)) {
            (Some(constant), _) => (self.int(0), constant),
            (_, Some(Expression::Binary(Binary::Add, rest, last) | Expression::Checked(Binary::Add, rest, last))) => {
                self.known(last).map_or((value, 0), |constant| (rest, constant))
            }
            _ => (value, 0),
        }
    }

    /// Moves the constant part of the index into the offset.
    pub fn address(&mut self, address: Address) -> Address {
        let Some(index) = address.index else { return Address { scale: 1, ..address } };
        let (index, constant) = self.split(index);
        match i32::try_from(i128::from(constant) * i128::from(address.scale) + i128::from(address.offset)) {
            Ok(offset) if self.known(index) == Some(0) => Address { index: None, scale: 1, offset, ..address },
            Ok(offset) => Address { index: Some(index), offset, ..address },
            Err(_) => address,
        }
    }

    pub fn vector(&mut self, op: VectorOp, ty: Ty) -> Value {
        self.number(Expression::Vector(op), ty, Op::Vector(op))
    }

    fn ranged(&mut self, expression: Expression, ty: Ty, op: Op, range: Range) -> Value {
        let value = self.number(expression, ty, op);
        if matches!(ty, Ty::Bool | Ty::Int) {
            self.refine(value, range);
        }
        value.value(self)
    }

    pub fn not(&mut self, value: Value) -> Value {
        self.unary(Unary::Not, value)
    }

    pub fn unary(&mut self, op: Unary, value: Value) -> Value {
        let (from, range) = (self.type_of(value), self.range(value));
        match (op, self.known(value), self.known_float(value)) {
            (Unary::Not, Some(known), _) => return self.boolean(known == 0),
            (Unary::IntToFloat, Some(known), _) => return self.float(known as f64),
            (Unary::Elementary(function), _, Some(known)) => return self.float(function.scalar()(known)),
            (Unary::Negate, _, Some(known)) => return self.float(-known),
            (Unary::Abs, ..) if from == Ty::Int && range.low >= 0 => return value,
            _ => {}
        }
        match (op, self.expression(value)) {
            (Unary::Not | Unary::Negate, Some(Expression::Unary(inner, value))) if inner == op => return value,
            (Unary::Not, Some(Expression::Compare(op, left, right)))
                if matches!(self.type_of(left), Ty::Bool | Ty::Int) =>
            {
                match op {
                    Comparison::Equal => return self.compare(Comparison::NotEqual, left, right),
                    Comparison::NotEqual => return self.compare(Comparison::Equal, left, right),
                    Comparison::Less => return self.compare(Comparison::LessEqual, right, left),
                    Comparison::LessEqual => return self.compare(Comparison::Less, right, left),
                    _ => {}
                }
            }
            _ => {}
        }
        let (ty, range) = match op {
            Unary::BoolToInt => (Ty::Int, range),
            Unary::IntToFloat => (Ty::Float, Range::FULL),
            Unary::FloatToInt => (Ty::Int, Range::FULL),
            Unary::Negate => (from, Range::new(-range.high, -range.low).wrapped()),
            Unary::Abs => (from, range.abs().wrapped()),
            Unary::Popcount | Unary::TrailingZeros => (from, Range::new(0, 64)),
            _ => (from, Range::FULL),
        };
        self.ranged(Expression::Unary(op, value), ty, Op::Unary(op, value), range)
    }

    /// Puts the operands of a commutative operation in order, with a constant last.
    fn ordered(&self, left: Value, right: Value) -> (Value, Value) {
        let rank = |value| (self.known(value).is_some(), value);
        if rank(left) > rank(right) { (right, left) } else { (left, right) }
    }

    fn exact_range(&self, op: Binary, left: Value, right: Value) -> Range {
        match op {
            Binary::Subtract => self.facts().difference(left, right),
            _ => Range::exact(op, self.range(left), self.range(right)),
        }
    }

    /// Rewrites an operation on ints or bools to the one form that all its spellings share.
    fn canonical(&mut self, op: Binary, left: Value, right: Value) -> (Binary, Value, Value) {
        let (left, right) = if op.is_commutative() { self.ordered(left, right) } else { (left, right) };
        match (op, self.known(right)) {
            (Binary::Subtract, Some(constant)) if constant != i64::MIN => (Binary::Add, left, self.int(-constant)),
            (Binary::FloorDiv, Some(divisor @ 1..)) if divisor.count_ones() == 1 => {
                (Binary::ShiftRightArithmetic, left, self.int(divisor.ilog2().into()))
            }
            (Binary::FloorMod, Some(divisor @ 1..)) if divisor.count_ones() == 1 => {
                (Binary::And, left, self.int(divisor - 1))
            }
            _ => (op, left, right),
        }
    }

    pub fn binary(&mut self, op: Binary, left: impl Operand, right: impl Operand) -> Value {
        let (left, right) = (left.value(self), right.value(self));
        let ty = self.type_of(left);
        if !matches!(ty, Ty::Bool | Ty::Int) {
            return self.float_binary(op, left, right);
        }
        let (op, left, right) = self.canonical(op, left, right);
        if let Some(value) = self.reduce(op, left, right) {
            return value;
        }
        let exact = self.exact_range(op, left, right);
        let (mut first, mut second) = (left, right);
        if let (Binary::Add, Some(outer)) = (op, self.known(right)) {
            let (rest, inner) = self.split(left);
            if inner.wrapping_add(outer) == 0 {
                return rest;
            }
            (first, second) = (rest, self.int(inner.wrapping_add(outer)));
        }
        let value =
            self.ranged(Expression::Binary(op, first, second), ty, Op::Binary(op, first, second), exact.wrapped());
        if exact.within(Range::FULL) {
            self.relate(value, op, left, right);
        }
        value
    }

    /// Notes how the result of an operation that did not wrap compares with its operands.
    pub fn relate(&mut self, value: Value, op: Binary, left: Value, right: Value) {
        let (constant, positive) = (self.known(right), self.range(right).low > 0);
        self.learn(|facts, log| match (op, constant) {
            (Binary::Add, Some(constant)) => facts.offset(value, left, constant, log),
            (Binary::FloorMod, None) if positive => facts.relate(value, right, -1, log),
            (Binary::Min, _) => [left, right].into_iter().for_each(|operand| facts.relate(value, operand, 0, log)),
            (Binary::Max, _) => [left, right].into_iter().for_each(|operand| facts.relate(operand, value, 0, log)),
            _ => {}
        });
    }

    /// The result of a canonical operation on ints or bools, if it is a constant or an operand.
    fn reduce(&mut self, op: Binary, left: Value, right: Value) -> Option<Value> {
        use Binary::*;
        let ty = self.type_of(left);
        let constant = self.known(right);
        if let Some(result) = self.known(left).zip(constant).and_then(|(a, b)| evaluate(op, a, b)) {
            return Some(self.constant(ty, result));
        }
        let ones = if ty == Ty::Bool { 1 } else { -1 };
        let ordered = |op| self.facts().decide(op, left, right) == Some(true);
        match (op, constant) {
            (_, Some(_)) if constant == op.identity(ty) => Some(left),
            (ShiftLeft | ShiftRightLogical | ShiftRightArithmetic, Some(0)) => Some(left),
            (Multiply | And, Some(0)) => Some(right),
            (Or, Some(constant)) if constant == ones => Some(right),
            (Xor, Some(1)) if ty == Ty::Bool => Some(self.not(left)),
            (And | Or, _) if left == right => Some(left),
            (FloorMod, _) if self.range(left).low >= 0 && ordered(Comparison::Less) => Some(left),
            (Min | Max, _) if ordered(Comparison::LessEqual) => Some(if op == Min { left } else { right }),
            (Min | Max, _) if ordered(Comparison::GreaterEqual) => Some(if op == Min { right } else { left }),
            _ => None,
        }
    }

    /// Of floats or vectors.
    fn float_binary(&mut self, op: Binary, left: Value, right: Value) -> Value {
        let float = matches!(self.type_of(left), Ty::Float | Ty::Vector(Lane::F64, _));
        if float && self.bits(left).is_some() && self.bits(left) == op.identity(Ty::Float) {
            return right;
        }
        let (op, right) = match (op, self.known_float(left), self.known_float(right)) {
            (Binary::Add, Some(a), Some(b)) => return self.float(a + b),
            (Binary::Subtract, Some(a), Some(b)) => return self.float(a - b),
            (Binary::Multiply, Some(a), Some(b)) => return self.float(a * b),
            (Binary::Divide, Some(a), Some(b)) => return self.float(a / b),
            // The reciprocal of a power of two is exact.
            (Binary::Divide, _, Some(b)) if b.to_bits() << 12 == 0 && b.is_normal() && b.recip().is_normal() => {
                (Binary::Multiply, self.float(b.recip()))
            }
            _ => match (op, self.expression(right)) {
                // A mask is the negated int of its bools.
                (Binary::Add, Some(Expression::Unary(Unary::Negate, negated))) if !float => (Binary::Subtract, negated),
                _ => (op, right),
            },
        };
        self.number(Expression::Binary(op, left, right), self.type_of(left), Op::Binary(op, left, right))
    }

    /// A checked operation, if it cannot overflow or has been done already.
    pub fn proven(&mut self, op: Binary, left: Value, right: Value) -> Option<Value> {
        let (op, left, right) = self.canonical(op, left, right);
        if self.exact_range(op, left, right).within(Range::FULL) {
            return Some(self.binary(op, left, right));
        }
        self.find(Expression::Checked(op, left, right), Ty::Int)
    }

    pub fn checked(&mut self, op: Binary, left: Value, right: Value, on_failure: Block) -> Value {
        if let Some(value) = self.proven(op, left, right) {
            return value;
        }
        let (op, left, right) = self.canonical(op, left, right);
        let range = Range::FULL.meet(self.exact_range(op, left, right));
        let expression = Expression::Checked(op, left, right);
        let value = self.ranged(expression, Ty::Int, Op::Checked { op, left, right, on_failure }, range);
        self.relate(value, op, left, right);
        value
    }

    pub fn compare(&mut self, op: Comparison, left: impl Operand, right: impl Operand) -> Value {
        let (left, right) = (left.value(self), right.value(self));
        let (op, (left, right)) = match op {
            Comparison::Greater => (Comparison::Less, (right, left)),
            Comparison::GreaterEqual => (Comparison::LessEqual, (right, left)),
            Comparison::Equal | Comparison::NotEqual => (op, self.ordered(left, right)),
            _ => (op, (left, right)),
        };
        let ty = match self.type_of(left) {
            Ty::Vector(Lane::I16 | Lane::I32 | Lane::I64, _)
                if matches!(op, Comparison::NotEqual | Comparison::LessEqual) =>
            {
                let opposite = if op == Comparison::NotEqual { Comparison::Equal } else { Comparison::Greater };
                let fails = self.compare(opposite, left, right);
                return self.not(fails);
            }
            Ty::Vector(lane, count) => Ty::Vector(lane.mask(), count),
            Ty::Float => Ty::Bool,
            Ty::Bool | Ty::Int => match (self.facts().decide(op, left, right), self.expression(left)) {
                (Some(holds), _) => return self.boolean(holds),
                (_, Some(Expression::Unary(Unary::BoolToInt, condition)))
                    if op == Comparison::NotEqual && self.known(right) == Some(0) =>
                {
                    return condition;
                }
                _ => Ty::Bool,
            },
        };
        let value = self.number(Expression::Compare(op, left, right), ty, Op::Compare(op, left, right));
        value.value(self)
    }

    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        let ty = self.type_of(then);
        match (self.known(condition), self.expression(condition)) {
            (Some(0), _) => return otherwise,
            (Some(_), _) => return then,
            _ if then == otherwise => return then,
            (_, Some(Expression::Unary(Unary::Not, inner))) => return self.select(inner, otherwise, then),
            _ => {}
        }
        match (ty, self.known(then), self.known(otherwise)) {
            (Ty::Bool, Some(1), _) => self.binary(Binary::Or, condition, otherwise),
            (Ty::Bool, _, Some(0)) => self.binary(Binary::And, condition, then),
            (Ty::Bool, Some(_), _) => {
                let fails = self.not(condition);
                self.binary(Binary::And, fails, otherwise)
            }
            (Ty::Bool, _, Some(_)) => {
                let fails = self.not(condition);
                self.binary(Binary::Or, fails, then)
            }
            (Ty::Int, Some(1), Some(0)) => self.unary(Unary::BoolToInt, condition),
            _ => {
                let range = self.range(then).hull(self.range(otherwise));
                self.ranged(
                    Expression::Select(condition, then, otherwise),
                    ty,
                    Op::Select(condition, then, otherwise),
                    range,
                )
            }
        }
    }

    /// Whether an int lies in a range.
    pub fn inside(&mut self, value: Value, range: Range) -> Value {
        let above = self.compare(Comparison::LessEqual, range.low as i64, value);
        let below = self.compare(Comparison::LessEqual, value, range.high as i64);
        self.binary(Binary::And, above, below)
    }
}

fn evaluate(op: Binary, a: i64, b: i64) -> Option<i64> {
    Some(match op {
        Binary::Add => a.wrapping_add(b),
        Binary::Subtract => a.wrapping_sub(b),
        Binary::Multiply => a.wrapping_mul(b),
        Binary::FloorDiv if b > 0 => a.div_euclid(b),
        Binary::FloorMod if b > 0 => a.rem_euclid(b),
        Binary::Min => a.min(b),
        Binary::Max => a.max(b),
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::ShiftLeft => a.wrapping_shl(b as u32),
        Binary::ShiftRightLogical => (a as u64).wrapping_shr(b as u32) as i64,
        Binary::ShiftRightArithmetic => a.wrapping_shr(b as u32),
        Binary::Divide | Binary::FloorDiv | Binary::FloorMod => return None,
    })
}

impl Binary {
    pub fn is_commutative(self) -> bool {
        use Binary::*;
        matches!(self, Add | Multiply | Min | Max | And | Or | Xor)
    }

    /// The bits of the scalar that leaves the other operand of a commutative operation as it is.
    pub(crate) fn identity(self, ty: Ty) -> Option<i64> {
        let float = |value: f64| Some(value.to_bits() as i64);
        match (self, ty) {
            (Binary::Add, Ty::Float) => float(-0.0),
            (Binary::Multiply, Ty::Float) => float(1.0),
            (Binary::Min, Ty::Float) => float(f64::INFINITY),
            (Binary::Max, Ty::Float) => float(f64::NEG_INFINITY),
            (Binary::Min | Binary::And, Ty::Bool) | (Binary::Multiply, _) => Some(1),
            (Binary::Max, Ty::Bool) | (Binary::Add | Binary::Or | Binary::Xor, _) => Some(0),
            (Binary::Min, _) => Some(i64::MAX),
            (Binary::Max, _) => Some(i64::MIN),
            (Binary::And, _) => Some(-1),
            _ => None,
        }
    }
}

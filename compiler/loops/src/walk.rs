//! The operands and nested blocks of each operation, for passes that treat most operations alike.

use crate::ir::*;

/// Expands to the same `match` for shared and for mutable references.
macro_rules! operands {
    ($op:expr, $visit:ident, $($reference:tt)+) => {
        match $op {
            Op::Bool(_) | Op::Int(_) | Op::Float(_) | Op::Fail | Op::Try { .. } => {}
            Op::Local(_) | Op::AddressOf(_) | Op::StackPointer => {}
            Op::Unary(_, value) | Op::Check { condition: value, .. } | Op::If { condition: value, .. } => $visit(value),
            Op::Binary(_, left, right) | Op::Compare(_, left, right) | Op::Checked { left, right, .. } => {
                [left, right].into_iter().for_each($visit)
            }
            Op::Select(condition, then, otherwise) => [condition, then, otherwise].into_iter().for_each($visit),
            Op::For(each) => {
                let For { start, end, initial, .. } = $($reference)+ **each;
                [start, end].into_iter().chain(initial).for_each($visit)
            }
            Op::Load(Address { base, index, .. }, _)
            | Op::LoadAcquire(Address { base, index, .. })
            | Op::Broadcast(Address { base, index, .. }) => [base].into_iter().chain(index).for_each($visit),
            Op::LoadVector(Access { address: Address { base, index, .. }, mask, .. }) => {
                [base].into_iter().chain(index).chain(mask).for_each($visit)
            }
            Op::StoreVector(Access { address: Address { base, index, .. }, mask, .. }, value) => {
                [base, value].into_iter().chain(index).chain(mask).for_each($visit)
            }
            Op::Fetch { address: Address { base, index, .. }, length, .. } => {
                [base, length].into_iter().chain(index).for_each($visit)
            }
            Op::Launch(_, value) => $visit(value),
            Op::Vector(op) => match op {
                VectorOp::Constant(_) | VectorOp::Ramp => {}
                VectorOp::Pick(low, high, order) => [low, high, order].into_iter().for_each($visit),
                VectorOp::Extreme(_, left, right)
                | VectorOp::Unordered(left, right)
                | VectorOp::Narrow(left, right)
                | VectorOp::Permute(left, right) | VectorOp::ShortMultiply(left, right) => {
                    [left, right].into_iter().for_each($visit)
                }
                VectorOp::Splat(value)
                | VectorOp::Widen(value, _)
                | VectorOp::Exchange(value, _)
                | VectorOp::Shift(_, value, _)
                | VectorOp::ToFloat(value)
                | VectorOp::Reinterpret(value)
                | VectorOp::Any(value) => $visit(value),
            },
            Op::Store(Address { base, index, .. }, _, value) => [base, value].into_iter().chain(index).for_each($visit),
            Op::While { initial: values, .. } | Op::Call(_, values) | Op::CallExternal(_, values) => {
                values.into_iter().for_each($visit)
            }
        }
    };
}

macro_rules! blocks {
    ($op:expr, $($reference:tt)+) => {
        match $op {
            Op::Checked { on_failure, .. } | Op::Check { on_failure, .. } => [Some(on_failure), None],
            Op::Try { body, on_failure } => [Some(body), Some(on_failure)],
            Op::If { then, otherwise, .. } => [Some(then), Some(otherwise)],
            Op::For(each) => [Some($($reference)+ each.body), None],
            Op::While { body, .. } => [Some(body), None],
            _ => [None, None],
        }
        .into_iter()
        .flatten()
    };
}

impl Op {
    /// Visits the values that it reads itself, but not those that its blocks read.
    pub fn operands(&self, mut visit: impl FnMut(Value)) {
        let mut visit = |value: &Value| visit(*value);
        operands!(self, visit, &)
    }

    pub fn operands_mut(&mut self, mut visit: impl FnMut(&mut Value)) {
        operands!(self, visit, &mut)
    }

    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        blocks!(self, &)
    }

    pub fn blocks_mut(&mut self) -> impl Iterator<Item = &mut Block> {
        blocks!(self, &mut)
    }

    /// The cell that it loads or stores, as a scalar.
    pub fn cell(&self) -> Option<Cell> {
        if let Op::Load(_, cell) | Op::Fetch { cell, .. } | Op::Store(_, cell, _) = *self { Some(cell) } else { None }
    }

    /// Whether it may fail, leaving its blocks aside.
    pub fn can_fail(&self) -> bool {
        matches!(self, Op::Checked { .. } | Op::Check { .. } | Op::Fail | Op::Call(..))
    }

    /// Whether a load after it may differ from one before it, leaving its blocks aside.
    pub fn changes_memory(&self) -> bool {
        match self {
            Op::Store(..) | Op::StoreVector(..) | Op::LoadAcquire(_) | Op::Call(..) | Op::Launch(..) => true,
            Op::CallExternal(external, _) => !external.pure,
            _ => false,
        }
    }
}

impl Block {
    /// Visits every instruction, each before those that it holds.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Inst)) {
        for inst in &self.insts {
            visit(inst);
            inst.op.blocks().for_each(|block| block.walk(visit));
        }
    }

    /// Whether any operation passes the test, at any depth but outside handlers.
    pub fn any(&self, test: impl Fn(&Op) -> bool + Copy) -> bool {
        self.insts.iter().any(|Inst { op, .. }| match op {
            Op::Check { .. } | Op::Checked { .. } => test(op),
            Op::Try { body, .. } => test(op) || body.any(test),
            _ => test(op) || op.blocks().any(|block| block.any(test)),
        })
    }

    /// The number of instructions, at any depth.
    pub fn size(&self) -> usize {
        let mut size = 0;
        self.walk(&mut |_| size += 1);
        size
    }
}

impl Function {
    pub fn type_of(&self, value: Value) -> Ty {
        self.types[value.0 as usize]
    }

    /// The width of its vectors, if it is a kernel.
    pub fn vector_bits(&self) -> Option<u32> {
        self.types.iter().find_map(|ty| match ty {
            Ty::Vector(lane, count) => Some(8 * lane.bytes() * u32::from(*count)),
            _ => None,
        })
    }
}

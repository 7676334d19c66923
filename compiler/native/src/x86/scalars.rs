//! Selects instructions for a kernel's ints, bools and addresses. A bool in a register is 0 or 1.

use crystal_loops::{Address, Binary, Cell, Comparison, Op, Unary, Value, VectorOp};
use iced_x86::{Code, OpKind};

use super::code::*;
use super::select::Selector;

/// What the flags must say for a condition to hold.
#[derive(Clone, Copy)]
pub struct Flags(pub Comparison);

impl Flags {
    pub fn opposite(self) -> Flags {
        use Comparison::*;
        Flags(match self.0 {
            Equal => NotEqual,
            NotEqual => Equal,
            Less => GreaterEqual,
            LessEqual => Greater,
            Greater => LessEqual,
            GreaterEqual => Less,
        })
    }

    /// The conditional jump, move and set.
    fn codes(self) -> [Code; 3] {
        use Code::*;
        match self.0 {
            Comparison::Equal => [Je_rel32_64, Cmove_r64_rm64, Sete_rm8],
            Comparison::NotEqual => [Jne_rel32_64, Cmovne_r64_rm64, Setne_rm8],
            Comparison::Less => [Jl_rel32_64, Cmovl_r64_rm64, Setl_rm8],
            Comparison::LessEqual => [Jle_rel32_64, Cmovle_r64_rm64, Setle_rm8],
            Comparison::Greater => [Jg_rel32_64, Cmovg_r64_rm64, Setg_rm8],
            Comparison::GreaterEqual => [Jge_rel32_64, Cmovge_r64_rm64, Setge_rm8],
        }
    }

    pub fn jump(self) -> Code {
        self.codes()[0]
    }
}

fn immediate(value: i32) -> Operand {
    Operand::Immediate(OpKind::Immediate32to64, value.into())
}

impl Selector<'_> {
    fn small(&self, value: Value) -> Option<i32> {
        match *self.definition(value)? {
            Op::Int(int) => int.try_into().ok(),
            Op::Bool(truth) => Some(truth.into()),
            _ => None,
        }
    }

    fn integer(&mut self, int: i64) -> Virtual {
        match i32::try_from(int) {
            Ok(small) => self.make(Class::General, Code::Mov_rm64_imm32, &[immediate(small)]),
            Err(_) => self.make(Class::General, Code::Mov_r64_imm64, &[Operand::Immediate(OpKind::Immediate64, int)]),
        }
    }

    /// Puts a constant or a condition in a register.
    pub fn materialise(&mut self, value: Value) -> Virtual {
        match self.definition(value) {
            Some(&Op::Int(int)) => self.integer(int),
            Some(&Op::Bool(truth)) => self.integer(truth.into()),
            _ => {
                let (set, byte) = (self.test(value).codes()[2], self.program.fresh(Class::General));
                self.emit(set, &[byte.write().low(1)]);
                self.make(Class::General, Code::Movzx_r64_rm8, &[byte.source().low(1)])
            }
        }
    }

    pub fn compare(&mut self, left: Virtual, right: Value) {
        match self.small(right) {
            Some(small) => self.emit(Code::Cmp_rm64_imm32, &[left.source(), immediate(small)]),
            None => {
                let right = self.get(right);
                self.emit(Code::Cmp_r64_rm64, &[left.read(), right.source()]);
            }
        }
    }

    /// Sets the flags by a bool.
    pub fn test(&mut self, condition: Value) -> Flags {
        match self.definition(condition) {
            Some(&Op::Unary(Unary::Not, inner)) => self.test(inner).opposite(),
            Some(&Op::Compare(op, left, right)) => {
                let left = self.get(left);
                self.compare(left, right);
                Flags(op)
            }
            Some(&Op::Vector(VectorOp::Any(signs))) => self.test_signs(signs),
            _ => {
                let register = self.get(condition);
                self.emit(Code::Cmp_rm64_imm32, &[register.source(), immediate(0)]);
                Flags(Comparison::NotEqual)
            }
        }
    }

    pub fn memory(&mut self, Address { base, index, scale, offset }: Address) -> Operand {
        let (base, index) = (self.get(base), index.map(|index| self.get(index)));
        match index {
            Some(index) if !matches!(scale, 1 | 2 | 4 | 8) => {
                let scale = self.integer(scale.into());
                self.emit(Code::Imul_r64_rm64, &[scale.update(), index.source()]);
                Operand::Memory { base, index: Some(scale), scale: 1, offset }
            }
            _ => Operand::Memory { base, index, scale, offset },
        }
    }

    pub fn store(&mut self, address: Address, cell: Cell, value: Value) {
        let (memory, value) = (self.memory(address), self.get(value));
        let code = match cell.bytes() {
            1 => Code::Mov_rm8_r8,
            2 => Code::Mov_rm16_r16,
            4 => Code::Mov_rm32_r32,
            _ => Code::Mov_rm64_r64,
        };
        self.emit(code, &[memory, value.read().low(cell.bytes())]);
    }

    /// None if [`Self::materialise`] does it.
    pub fn scalar(&mut self, op: &Op) -> Option<Virtual> {
        Some(match *op {
            Op::Int(_) | Op::Bool(_) | Op::Compare(..) | Op::Unary(Unary::Not, _) | Op::Vector(_) => return None,
            Op::Unary(Unary::BoolToInt, value) => self.get(value),
            Op::Binary(op, left, right) => self.arithmetic(op, left, right),
            Op::Select(condition, then, otherwise) => {
                let (then, otherwise) = (self.get(then), self.get(otherwise));
                let (result, flags) = (self.duplicate(otherwise), self.test(condition));
                self.emit(flags.codes()[1], &[result.update(), then.source()]);
                result
            }
            Op::Load(address, cell) => {
                let code = match cell.bytes() {
                    1 => Code::Movzx_r64_rm8,
                    2 => Code::Movsx_r64_rm16,
                    4 => Code::Movsxd_r64_rm32,
                    _ => Code::Mov_r64_rm64,
                };
                let memory = self.memory(address);
                self.make(Class::General, code, &[memory])
            }
            // Every load has that ordering here.
            Op::LoadAcquire(address) => return self.scalar(&Op::Load(address, Cell::Int)),
            Op::Local(bytes) => {
                let room = self.program.reserve(bytes);
                self.make(Class::General, Code::Lea_r64_m, &[room])
            }
            _ => unreachable!("a kernel has no {op:?}"),
        })
    }

    fn arithmetic(&mut self, op: Binary, left: Value, right: Value) -> Virtual {
        use Code::*;
        let (left, small) = (self.get(left), self.small(right));
        let sum = |index, offset| [Operand::Memory { base: left, index, scale: 1, offset }];
        match (op, small) {
            (Binary::Add, Some(offset)) => return self.make(Class::General, Lea_r64_m, &sum(None, offset)),
            (Binary::Multiply, Some(factor)) => {
                return self.make(Class::General, Imul_r64_rm64_imm32, &[left.source(), immediate(factor)]);
            }
            _ => {}
        }
        let right = self.get(right);
        let shift = |this: &mut Self, code| this.make(Class::General, code, &[left.source(), right.read()]);
        let code = match op {
            Binary::Add => return self.make(Class::General, Lea_r64_m, &sum(Some(right), 0)),
            Binary::ShiftLeft => return shift(self, VEX_Shlx_r64_rm64_r64),
            Binary::ShiftRightLogical => return shift(self, VEX_Shrx_r64_rm64_r64),
            Binary::ShiftRightArithmetic => return shift(self, VEX_Sarx_r64_rm64_r64),
            Binary::Subtract => Sub_r64_rm64,
            Binary::Multiply => Imul_r64_rm64,
            Binary::And => And_r64_rm64,
            Binary::Or => Or_r64_rm64,
            Binary::Xor => Xor_r64_rm64,
            Binary::Min => Cmovg_r64_rm64,
            Binary::Max => Cmovl_r64_rm64,
            Binary::Divide | Binary::FloorDiv | Binary::FloorMod => unreachable!("a kernel divides no scalars"),
        };
        let result = self.duplicate(left);
        if matches!(op, Binary::Min | Binary::Max) {
            self.emit(Cmp_r64_rm64, &[result.read(), right.source()]);
        }
        self.emit(code, &[result.update(), right.source()]);
        result
    }
}

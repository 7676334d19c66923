//! Machine instructions on virtual registers. A register may be written more than once, and a jump backwards closes
//! a loop.

use iced_x86::{Code, OpKind};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Virtual(pub u32);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Label(pub u32);

/// Labels of the kernel's two ways out.
pub const SUCCESS: Label = Label(0);
pub const FAILURE: Label = Label(1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    General,
    Vector,
    /// AVX-512 has a bit for each lane in these.
    Mask,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Read,
    /// Read, and memory would do as well.
    Source,
    Write,
    Update,
}

#[derive(Clone, Copy)]
pub enum Operand {
    /// The whole register, or this many of its low bytes.
    Register(Virtual, Role, Option<u32>),
    Memory {
        base: Virtual,
        index: Option<Virtual>,
        scale: u32,
        offset: i32,
    },
    /// At this offset in the frame.
    Frame(u32),
    /// At this offset among the constants.
    Constant(u32),
    Immediate(OpKind, i64),
    Label(Label),
    /// The register of the kernel's parameter.
    Parameter,
    /// The mask of the instruction. It comes after the other operands. Other lanes become 0 if `zeroing`.
    Under {
        mask: Virtual,
        role: Role,
        zeroing: bool,
    },
}

#[derive(Clone)]
pub struct Instruction {
    pub code: Code,
    pub operands: Vec<Operand>,
}

#[derive(Clone)]
pub enum Line {
    Instruction(Instruction),
    Label(Label),
}

pub struct Program {
    /// Of a vector.
    pub bytes: u32,
    pub classes: Vec<Class>,
    pub lines: Vec<Line>,
    pub constants: Vec<u8>,
    pub frame_bytes: u32,
}

impl Role {
    pub fn writes(self) -> bool {
        matches!(self, Role::Write | Role::Update)
    }
}

impl Virtual {
    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub fn read(self) -> Operand {
        Operand::Register(self, Role::Read, None)
    }

    pub fn source(self) -> Operand {
        Operand::Register(self, Role::Source, None)
    }

    pub fn write(self) -> Operand {
        Operand::Register(self, Role::Write, None)
    }

    pub fn update(self) -> Operand {
        Operand::Register(self, Role::Update, None)
    }
}

impl Operand {
    pub fn byte(value: u8) -> Operand {
        Operand::Immediate(OpKind::Immediate8, value.into())
    }

    pub fn registers_mut(&mut self, mut visit: impl FnMut(&mut Virtual, Role)) {
        match self {
            Operand::Register(register, role, _) | Operand::Under { mask: register, role, .. } => {
                visit(register, *role)
            }
            Operand::Memory { base, index, .. } => {
                [base].into_iter().chain(index).for_each(|part| visit(part, Role::Read))
            }
            _ => {}
        }
    }

    pub fn low(self, bytes: u32) -> Operand {
        if let Operand::Register(register, role, _) = self {
            Operand::Register(register, role, Some(bytes))
        } else {
            self
        }
    }
}

impl Line {
    pub fn operands_mut(&mut self) -> &mut [Operand] {
        if let Line::Instruction(instruction) = self { &mut instruction.operands } else { &mut [] }
    }

    pub fn operands(&self) -> &[Operand] {
        if let Line::Instruction(instruction) = self { &instruction.operands } else { &[] }
    }

    pub fn registers(&self, mut visit: impl FnMut(Virtual, Role)) {
        self.operands()
            .iter()
            .copied()
            .for_each(|mut operand| operand.registers_mut(|register, role| visit(*register, role)));
    }

    /// The register that it is there to set.
    fn target(&self) -> Option<Virtual> {
        if let [Operand::Register(target, Role::Write | Role::Update, _), ..] = *self.operands() {
            Some(target)
        } else {
            None
        }
    }

    /// The target and the source, if it copies a whole register.
    pub fn as_move(&self) -> Option<(Virtual, Virtual)> {
        let Line::Instruction(Instruction { code, operands }) = self else { return None };
        match operands[..] {
            [Operand::Register(to, Role::Write, None), Operand::Register(from, _, None)] if MOVES.contains(code) => {
                Some((to, from))
            }
            _ => None,
        }
    }
}

/// Into a general register, a mask, and vectors of 256 and 512 bits.
const MOVES: [Code; 4] =
    [Code::Mov_r64_rm64, Code::VEX_Kmovd_kr_km32, Code::VEX_Vmovdqu_ymm_ymmm256, Code::EVEX_Vmovdqu32_zmm_k1z_zmmm512];

/// Out of them.
const STORES: [Code; 4] =
    [Code::Mov_rm64_r64, Code::VEX_Kmovd_m32_kr, Code::VEX_Vmovdqu_ymmm256_ymm, Code::EVEX_Vmovdqu32_zmmm512_k1z_zmm];

impl Program {
    pub fn is_wide(&self) -> bool {
        self.bytes == 64
    }

    pub fn class(&self, register: Virtual) -> Class {
        self.classes[register.index()]
    }

    pub fn fresh(&mut self, class: Class) -> Virtual {
        self.classes.push(class);
        Virtual(self.classes.len() as u32 - 1)
    }

    pub fn size(&self, class: Class) -> u32 {
        if class == Class::Vector { self.bytes } else { 8 }
    }

    /// Room in the frame, aligned as a vector if it is as large as one.
    pub fn reserve(&mut self, bytes: u32) -> Operand {
        let offset = self.frame_bytes.next_multiple_of(if bytes < self.bytes { 8 } else { self.bytes });
        self.frame_bytes = offset + bytes;
        Operand::Frame(offset)
    }

    fn kind(&self, register: Virtual) -> usize {
        match self.class(register) {
            Class::General => 0,
            Class::Mask => 1,
            Class::Vector => 2 + usize::from(self.is_wide()),
        }
    }

    pub fn load(&self, to: Virtual, from: Operand) -> Line {
        Line::Instruction(Instruction { code: MOVES[self.kind(to)], operands: vec![to.write(), from] })
    }

    pub fn store(&self, to: Operand, from: Virtual) -> Line {
        Line::Instruction(Instruction { code: STORES[self.kind(from)], operands: vec![to, from.read()] })
    }

    /// Drops the instructions whose target nothing reads.
    pub fn prune(&mut self) {
        let mut reads = vec![0; self.classes.len()];
        let count = |reads: &mut [i32], line: &Line, change| {
            let skipped = usize::from(line.target().is_some());
            for mut operand in line.operands()[skipped..].iter().copied() {
                operand.registers_mut(|register, _| reads[register.index()] += change);
            }
        };
        self.lines.iter().for_each(|line| count(&mut reads, line, 1));
        self.lines.reverse();
        self.lines.retain(|line| match line.target() {
            Some(target) if reads[target.index()] == 0 => {
                count(&mut reads, line, -1);
                false
            }
            _ => true,
        });
        self.lines.reverse();
    }
}

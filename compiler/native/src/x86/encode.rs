//! Puts a frame around the instructions, and encodes them with the constants behind.

use std::fmt::Write;

use iced_x86::{Code, Encoder, FastFormatter, IcedError, Instruction as Encodable, MemoryOperand, OpKind, Register};
use rustc_hash::FxHashMap;

use super::code::*;
use crate::{Error, Routine};

const CALLEE_SAVED: [u8; 5] = [3, 12, 13, 14, 15];
const PAGE_BYTES: u32 = 4096;

/// An instruction whose jump or constant still lacks its address.
enum Item {
    Plain(Encodable),
    Jump(Encodable, Label),
    Constant(Encodable, u32),
    Label(Label),
}

pub fn encode(program: &Program, numbers: &[u8], listing: bool) -> Result<Routine, Error> {
    let mut items = frame(program, numbers).map_err(Error::new)?;
    // Every jump and constant has a 32-bit distance, so the first pass finds the addresses that the second needs.
    let (mut labels, mut constants) = (FxHashMap::default(), 0);
    let (mut encoder, mut bytes, mut text) = (Encoder::new(64), Vec::new(), String::new());
    for is_final in [false, true] {
        let mut address = 0;
        for item in &mut items {
            match item {
                Item::Label(label) => _ = labels.insert(*label, address),
                Item::Jump(jump, label) => jump.set_near_branch64(labels.get(label).copied().unwrap_or(0)),
                Item::Constant(reader, offset) => reader.set_memory_displacement64(constants + u64::from(*offset)),
                Item::Plain(_) => {}
            }
            let (Item::Plain(instruction) | Item::Jump(instruction, _) | Item::Constant(instruction, _)) = item else {
                continue;
            };
            if listing && is_final {
                _ = write!(text, "{address:6x}  ");
                let mut formatter = FastFormatter::new();
                formatter.options_mut().set_space_after_operand_separator(true);
                formatter.format(instruction, &mut text);
                text.push('\n');
            }
            address += encoder.encode(instruction, address).map_err(Error::new)? as u64;
        }
        (bytes, constants) = (encoder.take_buffer(), address.next_multiple_of(program.bytes.into()));
    }
    bytes.resize(constants as usize, 0);
    bytes.extend(&program.constants);
    Ok(Routine { bytes, relocations: Vec::new(), listing: text })
}

fn frame(program: &Program, numbers: &[u8]) -> Result<Vec<Item>, IcedError> {
    let is_used = |saved: &&u8| program.classes.iter().zip(numbers).any(|pair| pair == (&Class::General, saved));
    let saved = CALLEE_SAVED.iter().filter(is_used).map(|&number| Register::RAX + u32::from(number));
    let (mut enter, mut leave) = (Vec::new(), Vec::new());
    for register in saved.chain((program.frame_bytes > 0).then_some(Register::RBP)) {
        enter.push(Encodable::with1(Code::Push_r64, register)?);
        leave.push(Encodable::with1(Code::Pop_r64, register)?);
    }
    if program.frame_bytes > 0 {
        enter.push(Encodable::with2(Code::Mov_r64_rm64, Register::RBP, Register::RSP)?);
        leave.push(Encodable::with2(Code::Mov_r64_rm64, Register::RSP, Register::RBP)?);
        // A large frame must not step over the guard page.
        for _ in 0..program.frame_bytes / PAGE_BYTES {
            enter.push(Encodable::with2(Code::Sub_rm64_imm32, Register::RSP, PAGE_BYTES as i32)?);
            enter.push(Encodable::with2(Code::Mov_rm64_r64, MemoryOperand::with_base(Register::RSP), Register::RAX)?);
        }
        enter.push(Encodable::with2(Code::Sub_rm64_imm32, Register::RSP, (program.frame_bytes % PAGE_BYTES) as i32)?);
        enter.push(Encodable::with2(Code::And_rm64_imm8, Register::RSP, -(program.bytes as i32))?);
    }

    let mut items: Vec<_> = enter.into_iter().map(Item::Plain).collect();
    for line in &program.lines {
        items.push(match line {
            Line::Label(label) => Item::Label(*label),
            Line::Instruction(instruction) => item(program, numbers, instruction)?,
        });
    }
    for (label, failed) in [(SUCCESS, 0), (FAILURE, 1)] {
        let result =
            [Encodable::with2(Code::Mov_r32_imm32, Register::EAX, failed)?, Encodable::with(Code::VEX_Vzeroupper)];
        let exit = result.into_iter().chain(leave.iter().rev().copied()).chain([Encodable::with(Code::Retnq)]);
        items.extend([Item::Label(label)].into_iter().chain(exit.map(Item::Plain)));
    }
    Ok(items)
}

fn item(program: &Program, numbers: &[u8], instruction: &Instruction) -> Result<Item, IcedError> {
    let name = |register: Virtual, bytes: Option<u32>| {
        let (class, number) = (program.class(register), u32::from(numbers[register.index()]));
        let first = match (class, bytes.unwrap_or(program.size(class))) {
            // The second bytes of the first four registers come between.
            (Class::General, 1) if number >= 4 => Register::AH,
            (Class::General, 1) => Register::AL,
            (Class::General, 2) => Register::AX,
            (Class::General, 4) => Register::EAX,
            (Class::General, _) => Register::RAX,
            (Class::Vector, 64) => Register::ZMM0,
            (Class::Vector, 32) => Register::YMM0,
            (Class::Vector, _) => Register::XMM0,
            (Class::Mask, _) => Register::K0,
        };
        first + number
    };
    let mut encodable = Encodable::default();
    encodable.set_code(instruction.code);
    for (position, operand) in (0..).zip(&instruction.operands) {
        let mut memory = |base, index, scale, offset: i32| {
            encodable.set_op_kind(position, OpKind::Memory);
            encodable.set_memory_base(base);
            encodable.set_memory_index(index);
            encodable.set_memory_index_scale(scale);
            encodable.set_memory_displacement64(offset as u64);
            // The encoder lengthens a displacement that does not fit.
            encodable.set_memory_displ_size(if base == Register::RIP { 8 } else { u32::from(offset != 0) });
        };
        match *operand {
            Operand::Memory { base, index, scale, offset } => {
                memory(name(base, None), index.map_or(Register::None, |index| name(index, None)), scale, offset);
            }
            Operand::Frame(offset) => memory(Register::RSP, Register::None, 1, offset as i32),
            Operand::Constant(_) => memory(Register::RIP, Register::None, 1, 0),
            Operand::Register(register, _, bytes) => encodable.set_op_register(position, name(register, bytes)),
            Operand::Parameter => encodable.set_op_register(position, Register::RDI),
            Operand::Immediate(kind, value) => {
                encodable.set_op_kind(position, kind);
                encodable.try_set_immediate_i64(position, value)?;
            }
            Operand::Under { mask, zeroing, .. } => {
                encodable.set_op_mask(name(mask, None));
                encodable.set_zeroing_masking(zeroing);
            }
            Operand::Label(label) => return Ok(Item::Jump(Encodable::with_branch(instruction.code, 0)?, label)),
        }
    }
    let constant = instruction.operands.iter().find_map(|operand| match operand {
        Operand::Constant(offset) => Some(*offset),
        _ => None,
    });
    Ok(constant.map_or(Item::Plain(encodable), |offset| Item::Constant(encodable, offset)))
}

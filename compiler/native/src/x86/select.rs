//! Selects instructions for the blocks and the control flow of a kernel.

use crystal_loops::{Block, For, Function, Inst, Op, Ty, Value};
use iced_x86::{Code, OpKind};
use rustc_hash::FxHashMap;

use super::code::*;

pub struct Selector<'a> {
    pub function: &'a Function,
    pub program: Program,
    pub definitions: Vec<Option<&'a Op>>,
    /// None for the scalars that are cheaper to make at each use: constants and conditions.
    pub registers: Vec<Option<Virtual>>,
    /// With AVX-512, the masks that also have a mask register. Pruning drops the form that nothing reads.
    pub masks: FxHashMap<Value, Virtual>,
    pub constants: FxHashMap<Vec<u8>, Virtual>,
    pub prologue: Vec<Line>,
    labels: u32,
}

pub fn select(function: &Function, bits: u32) -> Program {
    let program =
        Program { bytes: bits / 8, classes: Vec::new(), lines: Vec::new(), constants: Vec::new(), frame_bytes: 0 };
    let (definitions, registers) = (vec![None; function.types.len()], vec![None; function.types.len()]);
    let (masks, constants, prologue) = Default::default();
    let mut selector = Selector { function, program, definitions, registers, masks, constants, prologue, labels: 2 };
    let parameter = selector.define(&function.params)[0];
    selector.copy(parameter, Operand::Parameter);
    selector.block(&function.body);
    selector.program.lines.splice(..0, selector.prologue);
    selector.program
}

impl<'a> Selector<'a> {
    pub fn emit(&mut self, code: Code, operands: &[Operand]) {
        self.program.lines.push(Line::Instruction(Instruction { code, operands: operands.to_vec() }));
    }

    /// An instruction whose first operand is a new register.
    pub fn make(&mut self, class: Class, code: Code, operands: &[Operand]) -> Virtual {
        let target = self.program.fresh(class);
        self.emit(code, &[&[target.write()], operands].concat());
        target
    }

    pub fn copy(&mut self, to: Virtual, from: Operand) {
        self.program.lines.push(self.program.load(to, from));
    }

    pub fn duplicate(&mut self, register: Virtual) -> Virtual {
        let copy = self.program.fresh(self.program.class(register));
        self.copy(copy, register.source());
        copy
    }

    pub fn definition(&self, value: Value) -> Option<&'a Op> {
        self.definitions[value.0 as usize]
    }

    pub fn get(&mut self, value: Value) -> Virtual {
        self.registers[value.0 as usize].unwrap_or_else(|| self.materialise(value))
    }

    fn bind(&mut self, values: &[Value], registers: &[Virtual]) {
        values.iter().zip(registers).for_each(|(value, &register)| self.registers[value.0 as usize] = Some(register));
    }

    fn define(&mut self, values: &[Value]) -> Vec<Virtual> {
        let class = |&value| if self.function.type_of(value).lane().is_some() { Class::Vector } else { Class::General };
        let classes: Vec<_> = values.iter().map(class).collect();
        let registers: Vec<_> = classes.into_iter().map(|class| self.program.fresh(class)).collect();
        self.bind(values, &registers);
        registers
    }

    /// The registers of some values, which an assignment to the targets in order leaves intact for long enough.
    fn sources(&mut self, targets: &[Virtual], values: &[Value]) -> Vec<Virtual> {
        let source = |(number, &value)| match self.get(value) {
            register if targets[..number].contains(&register) => self.duplicate(register),
            register => register,
        };
        values.iter().enumerate().map(source).collect()
    }

    fn copy_all(&mut self, targets: &[Virtual], sources: Vec<Virtual>) {
        targets.iter().zip(sources).for_each(|(&target, source)| self.copy(target, source.source()));
    }

    fn assign(&mut self, targets: &[Virtual], values: &[Value]) {
        let sources = self.sources(targets, values);
        self.copy_all(targets, sources);
    }

    fn label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels - 1)
    }

    fn place(&mut self, label: Label) {
        self.program.lines.push(Line::Label(label));
    }

    fn jump_unless(&mut self, condition: Value, label: Label) {
        let jump = self.test(condition).opposite().jump();
        self.emit(jump, &[Operand::Label(label)]);
    }

    fn block(&mut self, block: &'a Block) {
        block.insts.iter().for_each(|inst| self.inst(inst));
    }

    fn inst(&mut self, Inst { results, op }: &'a Inst) {
        match op {
            Op::Check { condition, .. } => self.jump_unless(*condition, FAILURE),
            Op::If { condition, then, otherwise } => {
                let (results, [second, end]) = (self.define(results), [self.label(), self.label()]);
                self.jump_unless(*condition, second);
                self.block(then);
                self.assign(&results, &then.results);
                if !otherwise.insts.is_empty() || !results.is_empty() {
                    self.emit(Code::Jmp_rel32_64, &[Operand::Label(end)]);
                }
                self.place(second);
                self.block(otherwise);
                self.assign(&results, &otherwise.results);
                self.place(end);
            }
            Op::For(each) => self.count(results, each),
            Op::While { state, initial, body } => {
                let (state, head) = (self.define(state), self.label());
                self.assign(&state, initial);
                self.place(head);
                self.block(body);
                let next = self.sources(&state, &body.results[1..]);
                // Moves leave the flags as they are.
                let jump = self.test(body.results[0]).jump();
                self.copy_all(&state, next);
                self.emit(jump, &[Operand::Label(head)]);
                self.bind(results, &state);
            }
            &Op::Store(address, cell, value) => self.store(address, cell, value),
            &Op::StoreVector(access, value) => self.store_vector(access, value),
            _ => {
                let result = results[0];
                self.definitions[result.0 as usize] = Some(op);
                self.registers[result.0 as usize] = match self.function.type_of(result) {
                    Ty::Vector(lane, _) => Some(self.vector(result, op, lane)),
                    _ => self.scalar(op),
                };
            }
        }
    }

    fn count(&mut self, results: &[Value], each: &'a For) {
        let (index, state, [head, exit]) =
            (self.define(&[each.index]), self.define(&each.state), [self.label(), self.label()]);
        self.assign(&state, &each.initial);
        self.assign(&index, &[each.start]);
        self.compare(index[0], each.end);
        self.emit(Code::Jge_rel32_64, &[Operand::Label(exit)]);
        self.place(head);
        self.block(&each.body);
        self.assign(&state, &each.body.results);
        self.emit(Code::Add_rm64_imm8, &[index[0].update(), Operand::Immediate(OpKind::Immediate8to64, 1)]);
        self.compare(index[0], each.end);
        self.emit(Code::Jl_rel32_64, &[Operand::Label(head)]);
        self.place(exit);
        self.bind(results, &state);
    }
}

//! Checks the invariants that [`crate::ir`] states, in every procedure that `main` reaches.
//!
//! - A register is defined once, and read only where it is visible. Captures are visible where they are supplied.
//! - Each step has operands and results of the right number and kinds: see [`kinds`].
//! - A `Send` is inside the `Collect` of its port, and sends what that collects.
//! - A local computation reads only scalars in its own registers. Tuples, sets, tables and slots lie on other
//!   processors, so only a communication may look inside one.
//!
//! It does not check what the mapping proves: that indices are in range, and that a cell is stored before it is read.

mod kinds;
#[cfg(test)]
mod tests;

use rustc_hash::FxHashSet;

use crate::*;

type Checked<T = ()> = Result<T, String>;

/// Describes the first fault that it finds, with the step and the procedure that it is in.
pub fn verify(program: &Program) -> Result<(), String> {
    let mut verifier = Verifier {
        program,
        globals: program.globals(),
        defined: FxHashSet::default(),
        visible: FxHashSet::default(),
        ports: Vec::new(),
    };
    for proc in program.reachable() {
        verifier.proc(proc).map_err(|fault| format!("{fault}\n  in proc {}", program.proc_name(proc)))?;
    }
    verifier.interface()
}

struct Verifier<'a> {
    program: &'a Program,
    globals: FxHashSet<Reg>,
    defined: FxHashSet<Reg>,
    visible: FxHashSet<Reg>,
    /// Those of the enclosing `Collect`s, each with the kinds of what is sent to it.
    ports: Vec<(Port, Vec<Kind>)>,
}

impl Verifier<'_> {
    fn proc(&mut self, id: ProcId) -> Checked {
        let proc = &self.program[id];
        self.visible.clear();
        if id != self.program.main {
            self.visible.extend(self.globals.iter().chain(&proc.captures));
        }
        proc.params.iter().try_for_each(|&param| self.define(param))?;
        self.block(&proc.body)
    }

    fn block(&mut self, block: &Block) -> Checked {
        for step in &block.steps {
            self.step(step).map_err(|fault| format!("{fault}\n  in `{}`", self.program.heading(step)))?;
        }
        block.results.iter().filter_map(|atom| atom.reg()).try_for_each(|reg| self.read(reg))?;
        block.steps.iter().flat_map(|step| &step.results).for_each(|reg| _ = self.visible.remove(reg));
        Ok(())
    }

    fn step(&mut self, step: &Step) -> Checked {
        step.op.uses().try_for_each(|reg| self.read(reg))?;
        self.kinds(step)?;
        self.blocks(step)?;
        if let Op::Call { .. } = step.op {
            self.supply(step)?;
        }
        step.results.iter().try_for_each(|&result| self.define(result))?;
        // A slot's procedures may read the slot itself.
        if let Op::Open = step.op { self.supply(step) } else { Ok(()) }
    }

    fn blocks(&mut self, step: &Step) -> Checked {
        let mut blocks = step.op.blocks().into_iter();
        // The body of a `Collect` sees its port, but not the operands of its merge function.
        if let Op::Collect { port, collector, .. } = &step.op {
            if port.0 >= self.program.ports || self.ports.iter().any(|(open, _)| open == port) {
                return Err(format!("port{} is not numbered, or is open already", port.0));
            }
            let outer = self.ports.len();
            self.ports.extend(self.sent_to(collector, step).map(|kinds| (*port, kinds)));
            blocks.by_ref().take(1).try_for_each(|body| self.block(body))?;
            self.ports.truncate(outer);
        }
        let bound = step.op.bound();
        bound.iter().try_for_each(|&&reg| self.define(reg))?;
        blocks.try_for_each(|block| self.block(block))?;
        bound.into_iter().for_each(|reg| _ = self.visible.remove(reg));
        Ok(())
    }

    fn supply(&self, step: &Step) -> Checked {
        for proc in self.program.supplied(step) {
            let captured = |fault| format!("{fault}, but {} captures it", self.program.proc_name(proc));
            self.program[proc].captures.iter().try_for_each(|&reg| self.read(reg)).map_err(captured)?;
        }
        Ok(())
    }

    fn define(&mut self, reg: Reg) -> Checked {
        if !self.defined.insert(reg) {
            return Err(format!("{} is defined twice", self.program.name(reg)));
        }
        if matches!(&self.program[reg].kind, Kind::Value(ty) if !ty.is_scalar() && ty.element().is_none()) {
            return Err(format!("{} is not a leaf", self.program.name(reg)));
        }
        self.visible.insert(reg);
        Ok(())
    }

    fn read(&self, reg: Reg) -> Checked {
        if self.visible.contains(&reg) { Ok(()) } else { Err(format!("{} is not visible", self.program.name(reg))) }
    }
}

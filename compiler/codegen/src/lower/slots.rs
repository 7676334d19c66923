//! Lazy constants, and systems on demand.
//!
//! A slot lies in the native frame. The runtime's part comes first, then a lazy constant's results, and then the
//! environment: what its procedures capture. A value that is ready is read without a call.

use crystal_loops::{Cell, Value};
use crystal_machine::{Atom, Block, Equation, Kind, Op, ProcId, Reg, SystemId};
use crystal_runtime::Shape;
use crystal_runtime::abi::{READY, cell_size, slot_layout, worker};
use crystal_value::Type;

use super::Lowerer;
use super::procedures::Convention;
use crate::builder::{Builder, at, field, item};
use crate::sites::Site;
use crate::statics::{EquationEntries, Static, SystemEntries};
use crate::words::Row;

const LAZY_RESULTS: usize = slot_layout::LAZY_SIZE as usize;

/// Where the value lies in a cell of a system's table.
const CELL_VALUE: usize = 8;

impl<'a> Lowerer<'a> {
    /// Runs the steps of a block, and closes the slots that they open.
    pub(super) fn closing_slots(
        &mut self,
        results: &Row,
        block: &Block,
        steps: impl FnOnce(&mut Self) -> Vec<Value>,
    ) -> Vec<Value> {
        if !block.steps.iter().any(|step| matches!(step.op, Op::Open)) {
            return steps(self);
        }
        let (code, mark, outer) = (self.code, self.top(), std::mem::take(&mut self.scope.slots));
        let words = steps(self);
        let slots = std::mem::replace(&mut self.scope.slots, outer);
        let Some(&first) = slots.first() else { return words };
        self.keeping(results, words, block, |this, kept| {
            if kept.is_some() {
                this.note_allocation();
            }
            let (row, shape) = kept.unwrap_or((code.value(0), code.value(0)));
            let states = slots.iter().map(|&slot| code.load_int(field(slot, slot_layout::STATE)));
            let unused = code.eq(states.fold(code.value(0), |all, state| code.or(all, state)), 0);
            let unlink = code.effects(|| {
                code.store(
                    this.worker_field(worker::SLOTS),
                    Cell::Int,
                    code.load_int(field(first, slot_layout::OUTER)),
                );
            });
            code.branch(unused, unlink, code.effects(|| this.ask(runtime!(close_slots), &[first, mark, row, shape])));
        })
    }

    pub(super) fn open(&mut self, reg: Reg) -> Value {
        let (captures, offset) = match self.program[reg].kind {
            Kind::Lazy(proc) => (self.program[proc].captures.clone(), self.lazy_environment(proc)),
            Kind::System(system) => (self.system_captures(system), slot_layout::SYSTEM_SIZE as usize),
            _ => unreachable!("only a slot is opened"),
        };
        let (code, environment) = (self.code, self.row(&captures));
        let slot = self.scratch(offset + environment.size);
        self.bind(&[reg], &[slot]);
        environment.store(code, at(slot, offset), &self.all_words(&captures));
        match self.program[reg].kind {
            Kind::System(system) => {
                let args = [slot, self.system(system), code.add(slot, offset)];
                self.tell(runtime!(open_system), &args);
            }
            Kind::Lazy(proc) => {
                code.store(field(slot, slot_layout::STATE), Cell::Int, 0);
                let results = &self.program[proc].body.results;
                if self.row(results).is_flat() && !self.holds_table(results) {
                    return slot;
                }
                let innermost = self.worker_field(worker::SLOTS);
                code.store(field(slot, slot_layout::OUTER), Cell::Int, code.load_int(innermost));
                code.store(innermost, Cell::Int, slot);
            }
            _ => {}
        }
        self.scope.slots.push(slot);
        slot
    }

    fn lazy_environment(&self, proc: ProcId) -> usize {
        LAZY_RESULTS + self.row(&self.program[proc].body.results).size.next_multiple_of(8)
    }

    pub(super) fn force(&mut self, reg: Reg) -> Vec<Value> {
        let Kind::Lazy(proc) = self.program[reg].kind else { unreachable!("only a lazy constant is forced") };
        let (code, slot, results) = (self.code, self.word(reg), &self.program[proc].body.results);
        let row = self.row(results);
        code.when(code.ne(code.load_acquire(field(slot, slot_layout::STATE)), READY), || {
            let thunk = code.address_of(self.function(proc, Convention::Thunk));
            let shape = if self.holds_table(results) { code.value(0) } else { self.shape(&row) };
            let environment = code.add(slot, self.lazy_environment(proc));
            self.ask(runtime!(force), &[slot, thunk, environment, code.add(slot, LAZY_RESULTS), shape]);
        });
        row.load(code, at(slot, LAZY_RESULTS))
    }

    /// The address of the runtime's description of a system.
    fn system(&mut self, id: SystemId) -> Value {
        if !self.statics.systems.contains_key(&id) {
            let equations = &self.program[id].equations;
            let site = self.sites.add(Site::System(equations.clone()));
            let mut entry = |proc| self.function(proc, Convention::Element(id));
            let entries = |equation: &Equation| EquationEntries {
                element: entry(equation.element),
                start: equation.start.map(|(kind, proc)| (kind, entry(proc))),
                bounds: equation.bounds.map(&mut entry),
            };
            let equations = equations.iter().map(entries).collect();
            self.statics.systems.insert(id, SystemEntries { site, equations });
        }
        self.referent(Static::System(id))
    }

    pub(super) fn read(&mut self, reg: Reg, number: usize, index: &[Atom]) -> Vec<Value> {
        let Kind::System(system) = self.program[reg].kind else { unreachable!("only a system is read") };
        let (code, slot, key) = (self.code, self.word(reg), self.all_words(index));
        let value = Row::new(self.program[system].equations[number].result.clone());
        let is_dense = !index.is_empty() && index.iter().all(|&atom| self.program.ty(atom) == Type::Int);
        let found = if is_dense { self.finished_element(slot, number, &key, &value) } else { code.value(0) };
        let computed = code.block(|| {
            let (key, result) = (self.spill(&self.row(index), &key), self.scratch(value.size));
            self.ask(runtime!(read), &[slot, code.value(number), key, result]);
            vec![result]
        });
        value.load(code, at(code.branch(code.ne(found, 0), Builder::giving(&[found]), computed)[0], 0))
    }

    /// The address of an element's value, if it is ready and in the dense part of its table, and otherwise 0.
    fn finished_element(&self, slot: Value, equation: usize, key: &[Value], value: &Row) -> Value {
        let code = self.code;
        let view = code.load_acquire(at(code.load_acquire(field(slot, slot_layout::VIEWS)), 8 * equation));
        let (mut inside, mut place) = (code.value(true), code.value(0));
        for (&index, axis) in key.iter().zip((slot_layout::VIEW_AXES..).step_by(16)) {
            let [low, extent] = [axis, axis + 8].map(|word| code.load_int(field(view, word)));
            let offset = code.sub(index, low);
            inside = code.and(inside, code.and(code.le(0, offset), code.lt(offset, extent)));
            place = code.add(code.mul(place, extent), offset);
        }
        let ready = code.block(|| {
            let (cells, size) =
                (code.load_int(field(view, slot_layout::VIEW_CELLS)), cell_size(&Shape::new(&value.ty)));
            let is_ready = code.eq(code.load_acquire(item(cells, place, size)), READY);
            vec![code.select(is_ready, code.add(code.add(cells, code.mul(place, size)), CELL_VALUE), 0)]
        });
        code.branch(inside, ready, code.block(|| vec![code.value(0)]))[0]
    }
}

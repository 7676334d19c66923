//! Frames on the hyper-stack.
//!
//! The bodies of procedures and loops are frames, but one costs nothing unless it allocates. It closes by a single
//! store if its results are scalars. Otherwise the runtime moves the tuples that they reach down to its start.

use crystal_loops::{self as loops, Cell, Ty, Value};
use crystal_machine::Block;
use crystal_runtime::abi::worker;

use super::Lowerer;
use crate::builder::{Operand, at};
use crate::words::{Row, cells, has_pointers};

impl<'a> Lowerer<'a> {
    pub(super) fn top(&self) -> Value {
        self.code.load_int(self.worker_field(worker::TOP))
    }

    /// Frees all that was allocated since the top was at `mark`.
    pub(super) fn release(&self, mark: Value) {
        self.code.store(self.worker_field(worker::TOP), Cell::Int, mark);
    }

    pub(super) fn note_allocation(&mut self) {
        (self.scope.allocated, self.scope.ordered) = (true, true);
    }

    pub(super) fn allocate(&mut self, count: impl Operand, size: impl Operand) -> Value {
        self.allocate_or(count, size, loops::Block::default())
    }

    pub(super) fn allocate_or(&mut self, count: impl Operand, size: impl Operand, on_failure: loops::Block) -> Value {
        let code = self.code;
        let room = self.external(runtime!(allocate), &[self.worker(), code.value(count), code.value(size)], Ty::Int);
        code.check(code.ne(room, 0), on_failure);
        self.note_allocation();
        room
    }

    /// Runs code that needs what it allocates only until it ends.
    pub(super) fn temporarily<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        let (mark, outer) = (self.top(), std::mem::take(&mut self.scope.allocated));
        let results = body(self);
        if std::mem::replace(&mut self.scope.allocated, outer) {
            self.release(mark);
        }
        results
    }

    /// Runs a block, and frees all above `mark` that neither its results nor its ports need.
    pub(super) fn frame(&mut self, block: &'a Block, mark: Value) -> Vec<Value> {
        let outer = std::mem::take(&mut self.scope.allocated);
        let mut words = self.block(block);
        // A table cannot move, so it keeps its frame open.
        if self.scope.allocated && !self.holds_table(&block.results) {
            words = self.keeping(&self.row(&block.results), words, block, |this, kept| match kept {
                Some((row, shape)) => this.tell(runtime!(close), &[mark, row, shape]),
                None => {
                    this.release(mark);
                    this.scope.allocated = false;
                }
            });
        }
        self.scope.allocated |= outer;
        words
    }

    /// Hands `close` the address and shape of a row of the tuples that outlive a block, if there are any: those of its
    /// results, and those that its ports hold. Gives the results, and updates the ports, as `close` leaves that row.
    pub(super) fn keeping(
        &mut self,
        results: &Row,
        words: Vec<Value>,
        block: &Block,
        close: impl FnOnce(&mut Self, Option<(Value, Value)>),
    ) -> Vec<Value> {
        let ports = self.ports_of([block]);
        let leaves = [results.ty.leaves(), self.port_row(&ports).ty.leaves()].concat();
        let mut words = [words, self.port_state(&ports)].concat();
        let is_kept = leaves.iter().flat_map(|leaf| cells(leaf).iter().map(|_| has_pointers(leaf)));
        let mut kept: Vec<&mut Value> =
            words.iter_mut().zip(is_kept).filter_map(|(word, kept)| kept.then_some(word)).collect();
        if kept.is_empty() {
            close(self, None);
        } else {
            let row = Row::of(leaves.iter().filter(|leaf| has_pointers(leaf)).cloned());
            let (address, shape) =
                (self.spill(&row, &kept.iter().map(|word| **word).collect::<Vec<_>>()), self.shape(&row));
            close(self, Some((address, shape)));
            kept.iter_mut().zip(row.load(self.code, at(address, 0))).for_each(|(word, moved)| **word = moved);
        }
        self.resume_ports(&ports, words)
    }
}

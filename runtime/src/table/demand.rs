//! Evaluates an element when it is first asked for.
//!
//! [`Tables::demand`] is on the native stack once for each level of a recursion, so all that it can do without is in
//! functions that are never inlined. Each unsafe function here needs the task to hold the tables, and needs `key` and
//! `value` to be rows of the equation in question.

use std::sync::atomic::Ordering::Release;

use super::store::{Cell, Status};
use super::{State, Tables};
use crate::memory::{Age, Copier, Exhausted, Grow, List};
use crate::worker::{Failed, checked};
use crate::{Reason, Worker};

enum Found {
    /// The value has been stored.
    Ready,
    /// It has just opened, with this row as its key.
    New(*const u8),
    Open(usize),
}

impl Tables {
    #[inline]
    pub(super) unsafe fn demand(
        &self,
        worker: &mut Worker,
        equation: usize,
        key: *const u8,
        value: *mut u8,
    ) -> Result<(), Failed> {
        // SAFETY: the caller's promise; the element's entry takes such rows.
        unsafe {
            match self.find(worker, equation, key, value)? {
                Found::Ready => Ok(()),
                Found::New(key) => {
                    let mark = worker.arena.top;
                    let failed = (self.system().equations[equation].element)(worker, self.environment, key, value);
                    self.conclude(worker, checked(failed), mark, value)
                }
                Found::Open(node) => self.consult(worker, node, value),
            }
        }
    }

    #[inline(never)]
    unsafe fn find(&self, worker: &mut Worker, number: usize, key: *const u8, value: *mut u8) -> Result<Found, Failed> {
        let equation = &self.system().equations[number];
        // SAFETY: the caller's promise; a cell that is ready or standing has a value.
        unsafe {
            let dense = self.state.borrow().stores[number].dense_cell(key, equation);
            let (cell, key) = dense.map_or_else(|| self.other_cell(worker, number, key), |cell| Ok((cell, key)))?;
            let open = &mut self.state.borrow_mut().open;
            match cell.status() {
                Status::Ready => {}
                Status::Standing(node) if open.is_settled_around(node) => worker.recorded(open.add_reader(node))?,
                Status::Open(node) | Status::Standing(node) => return Ok(Found::Open(node)),
                Status::Empty => {
                    worker.check_stack()?;
                    return worker.recorded(open.push(cell, key, number)).map(|()| Found::New(key));
                }
            }
            equation.value.copy_row(cell.value(), value);
            Ok(Found::Ready)
        }
    }

    /// The cell of an element that is not in a dense table yet, with a key that lasts while it is evaluated.
    #[inline(never)]
    unsafe fn other_cell(
        &self,
        worker: &mut Worker,
        number: usize,
        key: *const u8,
    ) -> Result<(Cell, *const u8), Failed> {
        if self.state.borrow().stores[number].wants_bounds {
            self.find_bounds(worker, number)?;
        }
        let State { stores, pile, open } = &mut *self.state.borrow_mut();
        let (store, equation) = (&mut stores[number], &self.system().equations[number]);
        if store.should_densify()
            && let Some(view) = store.densify(equation, |node, cell| open.nodes[node].cell = cell)
        {
            self.views[number].store(view, Release);
        }
        // SAFETY: the caller's promise.
        unsafe {
            let dense = store.dense_cell(key, equation);
            dense.map_or_else(|| worker.recorded(store.hashed_cell(key, equation, pile)), |cell| Ok((cell, key)))
        }
    }

    /// The bounds are only a hint, so if they are undefined the run goes on without them.
    #[inline(never)]
    fn find_bounds(&self, worker: &mut Worker, number: usize) -> Result<(), Failed> {
        self.state.borrow_mut().stores[number].wants_bounds = false;
        let equation = &self.system().equations[number];
        let Some(entry) = equation.bounds else { return Ok(()) };
        let mut bounds = worker.recorded(List::gather(equation.key.leaves.iter().map(|_| [0i64; 2])))?;
        let before = (worker.arena.top, worker.slots);
        worker.check_stack()?;
        // SAFETY: the entry ignores its key, and stores two ints for each index.
        if !unsafe { entry(worker, self.environment, std::ptr::null(), bounds.as_mut_ptr().cast()) } {
            self.state.borrow_mut().stores[number].set_bounds(&bounds, equation);
        } else if worker.failure.as_ref().is_some_and(|it| matches!(it.reason, Reason::Memory { .. } | Reason::Stack)) {
            return Err(Failed);
        }
        (worker.arena.top, worker.slots) = before;
        worker.failure = None;
        Ok(())
    }

    /// Follows the first evaluation of an element, which has left its tuples above `mark`.
    #[inline(never)]
    unsafe fn conclude(
        &self,
        worker: &mut Worker,
        evaluated: Result<(), Failed>,
        mark: usize,
        value: *mut u8,
    ) -> Result<(), Failed> {
        let mut state = self.state.borrow_mut();
        let node = *state.open.path.last().expect("the evaluation is on the path") as usize;
        state.open.leave();
        // SAFETY: the caller's promise, and a successful evaluation has stored the value.
        let result = evaluated.and_then(|()| unsafe {
            if state.open.head(node).is_none() {
                let finished = self.finish(&mut state, mark..worker.arena.top, value);
                worker.arena.top = mark;
                worker.recorded(finished)
            } else {
                drop(state);
                self.conclude_member(worker, node, mark, value)
            }
        });
        result.inspect_err(|_| self.abandon(worker, node))
    }

    /// Gives the last node, which is in no cycle, its value.
    unsafe fn finish(&self, state: &mut State, frame: std::ops::Range<usize>, value: *mut u8) -> Result<(), Exhausted> {
        let node = state.open.nodes.last().expect("the element is open");
        let shape = &self.system().equations[node.equation as usize].value;
        // What the value reaches outside the frame is in these tables, or was there before they opened.
        let age = |address| if frame.contains(&address) { Age::Doomed } else { Age::Lasting };
        // SAFETY: the caller's promise, and the cell has room for the value.
        unsafe {
            if !shape.flat {
                Copier::new(age, |bytes| state.pile.allocate(bytes)).rescue(value, shape)?;
            }
            shape.copy_row(value, node.cell.value());
        }
        node.cell.set(Status::Ready);
        state.open.nodes.pop();
        Ok(())
    }

    /// Leaves the tables fit for use after a failure, which another worker or a retry may then meet again.
    #[cold]
    fn abandon(&self, worker: &mut Worker, node: usize) {
        let open = &mut self.state.borrow_mut().open;
        let head = open.head(node);
        if head.is_none_or(|head| head >= node) {
            if head.is_some() {
                worker.settle_failure();
            }
            open.close_from(node, Status::Empty);
        }
    }
}

//! Systems whose elements are computed on demand, each once, with fixed points where they need each other.
//!
//! [`store`] finds an element's cell. [`demand`] evaluates it on the native stack, and notices when it leads back to an
//! element in progress. [`cycle`] keeps the members of such cycles, and [`rounds`] solves them.

mod cycle;
mod demand;
mod rounds;
mod store;
mod system;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::ops::Range;
use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

pub use store::cell_size;
pub use system::{Entry, Equation, StartKind, System};

use self::cycle::Open;
use self::store::Store;
use crate::Worker;
use crate::memory::{Exhausted, Grow, Heap, List, Owned, Pile};
use crate::pool::{Backoff, Task};
use crate::slot::{Slot, TABLES};
use crate::worker::Failed;

#[repr(C)]
pub struct SystemSlot {
    slot: Slot,
    /// Leads to the view of each equation.
    pub(crate) views: AtomicPtr<AtomicPtr<i64>>,
    system: *const System,
    environment: *mut u8,
}

/// The contents of a system's slot.
pub(crate) struct Tables {
    system: *const System,
    environment: *mut u8,
    /// The address of the task that may use the state, or 0.
    holder: AtomicUsize,
    views: List<AtomicPtr<i64>>,
    /// Never borrowed across a call of generated code.
    state: RefCell<State>,
}

struct State {
    /// For each equation.
    stores: List<Store>,
    /// The hashed cells, and what the keys and the finished values reach.
    pile: Pile,
    open: Open,
}

impl SystemSlot {
    pub(crate) fn new(outer: *const Slot, system: &System, environment: *mut u8) -> SystemSlot {
        SystemSlot { slot: Slot::new(outer), views: system.empty_views.as_ptr().cast_mut().into(), system, environment }
    }

    fn tables(&self) -> Option<&Tables> {
        // SAFETY: `fill` put the tables there, and they last until the slot closes.
        unsafe { self.slot.contents.load(Acquire).cast::<Tables>().as_ref() }
    }

    /// Workers may race to do this, and one wins.
    fn fill(&self) -> Result<&Tables, Exhausted> {
        // SAFETY: systems outlive the run.
        let system = unsafe { &*self.system };
        let stores = List::gather(system.equations.iter().map(Store::new))?;
        let tables = Owned::into_raw(Heap::own(Tables {
            system,
            environment: self.environment,
            holder: AtomicUsize::new(0),
            views: List::gather(system.empty_views.iter().map(|view| view.load(Relaxed).into()))?,
            state: RefCell::new(State { stores, pile: Pile::default(), open: Open::new() }),
        })?);
        // SAFETY: the winner's tables last until the slot closes, and nothing else has seen a loser's.
        unsafe {
            if let Err(winner) = self.slot.contents.compare_exchange(ptr::null_mut(), tables.cast(), AcqRel, Acquire) {
                Tables::free(tables);
                return Ok(&*winner.cast());
            }
            self.views.store((*tables).views.as_ptr().cast_mut(), Release);
            self.slot.state.store(TABLES, Release);
            Ok(&*tables)
        }
    }
}

impl Tables {
    fn system(&self) -> &System {
        // SAFETY: systems outlive the run.
        unsafe { &*self.system }
    }

    /// Adds the addresses at which it holds tuples.
    pub fn list_tuples(&self, list: &mut List<Range<usize>>) -> Result<(), Exhausted> {
        self.state.borrow().pile.addresses().try_for_each(|range| list.add(range))
    }

    /// # Safety
    /// They came from a slot, and nothing uses them or their tuples again.
    pub unsafe fn free(tables: *mut Tables) {
        // SAFETY: the caller's promise.
        drop(unsafe { Owned::from_raw_in(tables, Heap) });
    }

    /// Gives the last holder. A task may take the tables from one that it descends from, as that is waiting for it.
    /// Definitions that need each other are one system, so no holder ever needs what a waiting task holds.
    fn acquire(&self, task: &Task) -> usize {
        let mut holder = 0;
        Backoff::wait_until(|| {
            holder = self.holder.load(Relaxed);
            (holder == 0 || task.descends_from(holder as *const Task))
                && self.holder.compare_exchange(holder, ptr::from_ref(task) as usize, Acquire, Relaxed).is_ok()
        });
        holder
    }
}

/// # Safety
/// As for [`crate::abi::read`].
#[inline]
pub(crate) unsafe fn read(
    worker: &mut Worker,
    slot: &SystemSlot,
    equation: usize,
    key: *const u8,
    value: *mut u8,
) -> Result<(), Failed> {
    // SAFETY: the caller's promise, and this task holds the tables.
    unsafe {
        match slot.tables() {
            Some(tables) if tables.holder.load(Relaxed) == worker.task as usize => {
                tables.demand(worker, equation, key, value)
            }
            _ => enter(worker, slot, equation, key, value),
        }
    }
}

/// An outermost read.
#[inline(never)]
unsafe fn enter(
    worker: &mut Worker,
    slot: &SystemSlot,
    equation: usize,
    key: *const u8,
    value: *mut u8,
) -> Result<(), Failed> {
    let tables = worker.recorded(slot.tables().map_or_else(|| slot.fill(), Ok))?;
    // SAFETY: a worker's task lasts while it is the worker's.
    let outer = tables.acquire(unsafe { &*worker.task });
    // SAFETY: the caller's promise, and this task now holds the tables.
    let result = unsafe { tables.demand(worker, equation, key, value) };
    tables.holder.store(outer, Release);
    result
}

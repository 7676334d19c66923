//! Slots: the frames of the hyper-stack's downward phase, which hold nothing until something asks for a value.
//!
//! A slot's memory is apart from the hyper-stack, because it fills while frames younger than the slot are open, and
//! perhaps on another worker. Each worker chains the slots that it has open, so that it can tell what they own.

use std::ops::Range;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use crate::memory::{Age, Copier, Exhausted, Grow, Heap, List, Pin};
use crate::table::Tables;
use crate::{Shape, Worker};

/// The states of a slot. Any other is an address on the native stack of the worker that is forcing it.
pub(crate) const EMPTY: usize = 0;
pub(crate) const READY: usize = 1;
/// A system that has been read.
pub(crate) const TABLES: usize = 2;

#[repr(C)]
pub struct Slot {
    pub(crate) state: AtomicUsize,
    pub(crate) outer: *const Slot,
    /// Uninitialised while the slot is empty. Then a lazy constant's [`Pin`] or null, or a system's [`Tables`].
    pub(crate) contents: AtomicPtr<()>,
}

enum Contents {
    Nothing,
    Pin(*const Pin),
    Tables(*mut Tables),
}

impl Slot {
    pub(crate) fn new(outer: *const Slot) -> Slot {
        Slot { state: EMPTY.into(), outer, contents: AtomicPtr::default() }
    }

    fn contents(&self) -> Contents {
        match self.state.load(Acquire) {
            READY if !self.contents.load(Relaxed).is_null() => Contents::Pin(self.contents.load(Relaxed).cast()),
            TABLES => Contents::Tables(self.contents.load(Relaxed).cast()),
            _ => Contents::Nothing,
        }
    }
}

/// The contents of the worker's slots that are inside `outer`.
///
/// # Safety
/// `outer` is in the worker's chain, or is the null that ends it. No other worker is using those inside it.
unsafe fn contents_inside(worker: &Worker, outer: *const Slot) -> impl Iterator<Item = Contents> + use<> {
    // SAFETY: the slots in the chain are open.
    let slot = move |slot: *const Slot| (!ptr::eq(slot, outer)).then(|| unsafe { &*slot });
    std::iter::successors(slot(worker.slots), move |inner| slot(inner.outer)).map(Slot::contents)
}

/// The memory that some slots or packs own.
pub(crate) struct Property {
    ascending: List<Range<usize>>,
}

impl Property {
    /// # Safety
    /// As for [`contents_inside`].
    pub unsafe fn inside(worker: &Worker, outer: *const Slot) -> Result<Property, Exhausted> {
        let mut ascending = List::new_in(Heap);
        // SAFETY: the caller's promise; an open slot's contents are live.
        unsafe {
            for contents in contents_inside(worker, outer) {
                match contents {
                    Contents::Nothing => {}
                    Contents::Pin(pin) => ascending.add((*pin).addresses())?,
                    Contents::Tables(tables) => (*tables).list_tuples(&mut ascending)?,
                }
            }
        }
        Ok(Property::sorted(ascending))
    }

    pub fn of(mut ranges: impl Iterator<Item = Range<usize>>) -> Result<Property, Exhausted> {
        let mut list = List::new_in(Heap);
        ranges.try_for_each(|range| list.add(range))?;
        Ok(Property::sorted(list))
    }

    fn sorted(mut ranges: List<Range<usize>>) -> Property {
        ranges.sort_unstable_by_key(|range| range.start);
        Property { ascending: ranges }
    }

    pub fn contains(&self, address: usize) -> bool {
        let next = self.ascending.partition_point(|range| range.end <= address);
        self.ascending.get(next).is_some_and(|range| range.contains(&address))
    }
}

/// # Safety
/// As for [`crate::abi::close_slots`].
pub(crate) unsafe fn close(
    worker: &mut Worker,
    first: &Slot,
    mark: usize,
    results: *mut u8,
    shape: Option<&Shape>,
) -> Result<(), Exhausted> {
    // SAFETY: the block that opened the slots has ended, so all that used them has. Once the results are rescued,
    // nothing points into them.
    unsafe {
        if let Some(shape) = shape.filter(|shape| !shape.flat) {
            let (doomed, frame) = (Property::inside(worker, first.outer)?, mark..worker.arena.top);
            let age = |address| match address {
                _ if frame.contains(&address) => Age::Young,
                _ if doomed.contains(address) => Age::Doomed,
                _ => Age::Lasting,
            };
            if !doomed.ascending.is_empty() {
                Copier::new(age, |bytes| worker.allocate(bytes, 1)).rescue(results, shape)?;
            }
        }
        let mut unpinned = false;
        for contents in contents_inside(worker, first.outer) {
            match contents {
                Contents::Nothing => {}
                Contents::Pin(pin) => {
                    Pin::release(pin);
                    unpinned = true;
                }
                Contents::Tables(tables) => Tables::free(tables),
            }
        }
        if unpinned {
            worker.tidy_spares();
        }
    }
    worker.slots = first.outer;
    Ok(())
}

//! Copies the tuples that a row reaches out of memory that is about to go.

use hashbrown::HashMap;
use rustc_hash::FxBuildHasher;

use super::{Exhausted, Heap};
use crate::{Shape, Slice};

/// What becomes of the tuple at some address.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Age {
    /// It lasts, and so does all that it reaches.
    Lasting,
    /// It lasts, but may reach what does not. No other worker can see it, so its rows are updated in place.
    Young,
    Doomed,
}

pub(crate) struct Copier<A, R> {
    age: A,
    room: R,
    /// The new start of each tuple that is worth sharing, by its old start and its length.
    visited: HashMap<(usize, usize), *mut u8, FxBuildHasher, Heap>,
}

impl<A: Fn(usize) -> Age, R: FnMut(usize) -> Result<*mut u8, Exhausted>> Copier<A, R> {
    /// A flat tuple below this size is cheaper to copy again than to look up.
    const WORTH_SHARING: usize = 256;

    /// `room` allocates the copies.
    pub fn new(age: A, room: R) -> Self {
        Copier { age, room, visited: HashMap::default() }
    }

    /// Updates the row so that it reaches nothing doomed.
    ///
    /// # Safety
    /// There is a row of this shape at `row`, which no other worker can see.
    #[inline]
    pub unsafe fn rescue(&mut self, row: *mut u8, shape: &Shape) -> Result<(), Exhausted> {
        if shape.flat {
            return Ok(());
        }
        // SAFETY: the shape tells where the row's tuples are.
        shape.tuples(row).try_for_each(|(tuple, element)| unsafe { self.tuple(&mut *tuple, element) })
    }

    unsafe fn tuple(&mut self, tuple: &mut Slice, element: &Shape) -> Result<(), Exhausted> {
        let (bytes, identity) = (tuple.bytes(element), (tuple.start as usize, tuple.length));
        let age = if bytes == 0 { Age::Lasting } else { (self.age)(identity.0) };
        if age == Age::Lasting || (age == Age::Young && element.flat) {
            return Ok(());
        }
        let shared = !element.flat || bytes >= Self::WORTH_SHARING;
        if shared && let Some(&start) = self.visited.get(&identity) {
            tuple.start = start;
            return Ok(());
        }
        if age == Age::Doomed {
            let copy = (self.room)(bytes)?;
            // SAFETY: the tuple has this many bytes, and the room is new.
            unsafe { copy.copy_from_nonoverlapping(tuple.start, bytes) };
            tuple.start = copy;
        }
        if shared {
            self.visited.try_reserve(1).map_err(|_| Exhausted(self.visited.allocation_size()))?;
            self.visited.insert(identity, tuple.start);
        }
        if !element.flat {
            // SAFETY: the tuple is a new copy or is young, so its rows are this worker's to change.
            tuple.rows(element).try_for_each(|row| unsafe { self.rescue(row, element) })?;
        }
        Ok(())
    }
}

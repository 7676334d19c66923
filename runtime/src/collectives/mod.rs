//! Operations on whole tuples and sets, driven by shapes. Large ones run in parallel, with the same results.
//!
//! Each unsafe function here needs its tuples and rows to be live and to have the shape that it is given.

pub(crate) mod group;
pub(crate) mod relations;
pub(crate) mod sets;
pub(crate) mod sort;
#[cfg(test)]
mod tests;
pub(crate) mod tuples;

use std::ops::Range;

use crate::memory::Exhausted;
use crate::{Slice, Worker, pool};

/// Room on the hyper-stack that the parts of a parallel step share. Each part touches only its own elements.
struct Array<T> {
    start: *mut T,
    length: usize,
}

impl<T> Clone for Array<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Array<T> {}

impl<T: Copy> Array<T> {
    fn new(worker: &mut Worker, length: usize) -> Result<Array<T>, Exhausted> {
        Ok(Array { start: worker.allocate(length, size_of::<T>())?.cast(), length })
    }

    fn from_fn(worker: &mut Worker, length: usize, element: impl Fn(usize) -> T) -> Result<Array<T>, Exhausted> {
        let array = Array::new(worker, length)?;
        // SAFETY: the parts are disjoint.
        in_parts(worker, length, |part| part.for_each(|index| unsafe { array.set(index, element(index)) }));
        Ok(array)
    }

    /// # Safety
    /// No other part touches this element.
    unsafe fn set(self, index: usize, value: T) {
        assert!(index < self.length);
        // SAFETY: the index is inside the room.
        unsafe { self.start.add(index).write(value) };
    }

    /// # Safety
    /// These elements have been set, and nothing else touches them while the result lives.
    unsafe fn part<'a>(self, range: Range<usize>) -> &'a mut [T] {
        assert!(range.start <= range.end && range.end <= self.length);
        // SAFETY: the range is inside the room.
        unsafe { std::slice::from_raw_parts_mut(self.start.add(range.start), range.len()) }
    }

    /// # Safety
    /// All the elements have been set, and nothing changes them while the result lives.
    unsafe fn all<'a>(self) -> &'a [T] {
        // SAFETY: the caller's promise.
        unsafe { self.tuple().elements() }
    }

    fn tuple(self) -> Slice {
        Slice { start: self.start.cast(), length: self.length }
    }
}

/// Divides this many simple operations among the workers.
fn in_parts(worker: &mut Worker, length: usize, body: impl Fn(Range<usize>)) {
    match pool::parts_for(worker, length) {
        1 => body(0..length),
        parts => pool::each_part(worker, length, parts, |_, part| body(part)),
    }
}

/// Frees all that is above the end of a result, which lies in the top frame.
fn free_above(worker: &mut Worker, result: Slice, size: usize) {
    worker.arena.top = (result.start as usize + result.length * size).next_multiple_of(8);
}

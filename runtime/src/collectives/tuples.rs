//! Joining, updating and searching tuples.

use std::cmp::Ordering;

use super::in_parts;
use crate::memory::Exhausted;
use crate::shape::Kind;
use crate::{Shape, Slice, Worker};

pub(crate) unsafe fn concat(worker: &mut Worker, parts: &[Slice], shape: &Shape) -> Result<Slice, Exhausted> {
    let length = parts.iter().fold(0usize, |length, part| length.saturating_add(part.length));
    if length > isize::MAX as usize {
        return Err(Exhausted(length));
    }
    match parts.iter().find(|part| part.length == length) {
        Some(&whole) => Ok(whole),
        // SAFETY: the caller's promise.
        None => unsafe { copy(worker, parts, length, shape) },
    }
}

/// A new tuple of the `length` elements of the parts.
pub(super) unsafe fn copy(
    worker: &mut Worker,
    parts: &[Slice],
    length: usize,
    shape: &Shape,
) -> Result<Slice, Exhausted> {
    let result = Slice { start: worker.allocate(length, shape.size)?, length };
    in_parts(worker, length, |wanted| {
        let mut first = 0;
        for part in parts {
            let overlap = wanted.start.max(first)..wanted.end.min(first + part.length);
            if !overlap.is_empty() {
                let (from, to) = (part.row(overlap.start - first, shape), result.row(overlap.start, shape));
                // SAFETY: the overlap is inside both the part and this worker's share of the result.
                unsafe { to.copy_from_nonoverlapping(from, overlap.len() * shape.size) };
            }
            first += part.length;
        }
    });
    Ok(result)
}

pub(crate) unsafe fn update(
    worker: &mut Worker,
    tuple: Slice,
    index: usize,
    element: *const u8,
    shape: &Shape,
) -> Result<Slice, Exhausted> {
    // SAFETY: the caller's promise, which includes that the index is inside the tuple.
    unsafe {
        let result = copy(worker, &[tuple], tuple.length, shape)?;
        shape.copy_row(element, result.row(index, shape));
        Ok(result)
    }
}

/// By `=`, so a NaN is in no tuple.
pub(crate) unsafe fn contains(tuple: Slice, element: *const u8, shape: &Shape) -> bool {
    // SAFETY: the caller's promise; a row of one scalar is that scalar.
    unsafe {
        match shape.only_leaf() {
            Some(Kind::Int) => tuple.elements::<i64>().contains(&*element.cast()),
            Some(Kind::Float) => tuple.elements::<f64>().contains(&*element.cast()),
            Some(Kind::Char) => tuple.elements::<u32>().contains(&*element.cast()),
            _ => tuple.rows(shape).any(|row| shape.compare(row, element, true) == Some(Ordering::Equal)),
        }
    }
}

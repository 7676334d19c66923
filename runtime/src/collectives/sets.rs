//! Sets, which are tuples whose elements strictly ascend.

use std::cmp::Ordering;

use super::{free_above, sort};
use crate::memory::Exhausted;
use crate::shape::Kind;
use crate::{Shape, Slice, Worker};

/// Which elements a merge keeps: those of only the left set, of both, and of only the right.
#[derive(Clone, Copy)]
pub(crate) struct Keep {
    left: bool,
    both: bool,
    right: bool,
}

pub(crate) const UNION: Keep = Keep { left: true, both: true, right: true };
pub(crate) const INTERSECT: Keep = Keep { left: false, both: true, right: false };
pub(crate) const MINUS: Keep = Keep { left: true, both: false, right: false };

/// Evaluates the body with `$order` bound to the order of two rows, in a copy of its own for ints.
macro_rules! with_order {
    ($shape:ident, |$order:ident| $body:expr) => {
        if let Some(Kind::Int) = $shape.only_leaf() {
            let $order = |left: *const u8, right: *const u8| (*left.cast::<i64>()).cmp(&*right.cast());
            $body
        } else {
            let $order = |left: *const u8, right: *const u8| $shape.order(left, right);
            $body
        }
    };
}

pub(crate) unsafe fn contains(set: Slice, element: *const u8, shape: &Shape) -> bool {
    // SAFETY: the caller's promise; the search stays inside the set.
    unsafe {
        with_order!(shape, |order| {
            let place = sort::partition_point(0..set.length, |index| order(set.row(index, shape), element).is_lt());
            place < set.length && order(set.row(place, shape), element).is_eq()
        })
    }
}

/// Of equal elements, the first stays.
pub(crate) unsafe fn from_tuple(worker: &mut Worker, tuple: Slice, shape: &Shape) -> Result<Slice, Exhausted> {
    // SAFETY: the caller's promise; the sorted copy is new, so it may be changed.
    unsafe {
        with_order!(shape, |order| {
            if tuple.rows(shape).is_sorted_by(|&left, &right| order(left, right).is_lt()) {
                return Ok(tuple);
            }
            let sorted = sort::sorted_copy(worker, tuple, shape)?;
            let mut set = Slice { length: 1, ..sorted };
            for row in sorted.rows(shape).skip(1) {
                if order(set.row(set.length - 1, shape), row).is_ne() {
                    shape.copy_row(row, set.row(set.length, shape));
                    set.length += 1;
                }
            }
            free_above(worker, set, shape.size);
            Ok(set)
        })
    }
}

/// Of equal elements, the left one stays.
pub(crate) unsafe fn merge(
    worker: &mut Worker,
    left: Slice,
    right: Slice,
    shape: &Shape,
    keep: Keep,
) -> Result<Slice, Exhausted> {
    if right.length == 0 {
        return Ok(if keep.left { left } else { Slice::EMPTY });
    } else if left.length == 0 {
        return Ok(if keep.right { right } else { Slice::EMPTY });
    }
    let most =
        if keep.left { left.length + if keep.right { right.length } else { 0 } } else { left.length.min(right.length) };
    let mark = worker.arena.top;
    let start = worker.allocate(most, shape.size)?;
    // SAFETY: the caller's promise, and there is room for the most that can be kept.
    let result = unsafe { with_order!(shape, |order| merge_into(start, left, right, shape, keep, order)) };
    // Each of the three operations gives a subset or a superset of the left set.
    if result.length == left.length {
        worker.arena.top = mark;
        return Ok(left);
    }
    free_above(worker, result, shape.size);
    Ok(result)
}

unsafe fn merge_into(
    start: *mut u8,
    mut left: Slice,
    mut right: Slice,
    shape: &Shape,
    keep: Keep,
    order: impl Fn(*const u8, *const u8) -> Ordering,
) -> Slice {
    let mut result = Slice { start, length: 0 };
    let mut take = |set: &mut Slice, count: usize, keep: bool| {
        if keep {
            let end = result.row(result.length, shape);
            // SAFETY: the set has this many rows, and the caller has room for all that are kept.
            unsafe {
                if count == 1 { shape.copy_row(set.start, end) } else { end.copy_from(set.start, count * shape.size) }
            };
            result.length += count;
        }
        *set = Slice { start: set.row(count, shape), length: set.length - count };
    };
    // Galloping makes the number of comparisons follow the smaller set.
    let run_below = |set: Slice, bound: *const u8| {
        let below = |index| order(set.row(index, shape), bound).is_lt();
        let mut end = 1;
        while end < set.length && below(end) {
            end *= 2;
        }
        sort::partition_point(end / 2 + 1..end.min(set.length), below)
    };
    while left.length > 0 && right.length > 0 {
        match order(left.start, right.start) {
            Ordering::Less => {
                let count = run_below(left, right.start);
                take(&mut left, count, keep.left);
            }
            Ordering::Greater => {
                let count = run_below(right, left.start);
                take(&mut right, count, keep.right);
            }
            Ordering::Equal => {
                take(&mut left, 1, keep.both);
                take(&mut right, 1, false);
            }
        }
    }
    for (mut rest, keep) in [(left, keep.left), (right, keep.right)] {
        let count = rest.length;
        take(&mut rest, count, keep);
    }
    result
}

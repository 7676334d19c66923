//! Sorting: each worker sorts a run, and then all share each merge.

use std::cmp::Ordering;
use std::ops::Range;

use super::{Array, free_above, in_parts, tuples};
use crate::memory::Exhausted;
use crate::shape::Kind;
use crate::{Shape, Slice, Worker, pool};

/// A position in a tuple, with a number that decides most comparisons of its element without a look at it.
#[derive(Clone, Copy)]
pub(super) struct Ranked {
    pub rank: u64,
    pub position: usize,
}

pub(crate) unsafe fn sorted(worker: &mut Worker, tuple: Slice, shape: &Shape) -> Result<Slice, Exhausted> {
    // SAFETY: the caller's promise.
    unsafe {
        let ascends = tuple.rows(shape).is_sorted_by(|&left, &right| shape.order(left, right).is_le());
        if ascends { Ok(tuple) } else { sorted_copy(worker, tuple, shape) }
    }
}

/// Equal elements keep their order. The result is new, and nothing is left above it.
pub(super) unsafe fn sorted_copy(worker: &mut Worker, tuple: Slice, shape: &Shape) -> Result<Slice, Exhausted> {
    // Only these floats equal others that have different bits.
    let ambiguous = |value: &f64| value.is_nan() || value.to_bits() == (-0f64).to_bits();
    // SAFETY: the caller's promise; a row of one scalar is that scalar.
    let result = unsafe {
        match shape.only_leaf() {
            Some(Kind::Int) => scalars(worker, tuple, shape, i64::cmp)?,
            Some(Kind::Char) => scalars(worker, tuple, shape, u32::cmp)?,
            Some(Kind::Bool) => scalars(worker, tuple, shape, u8::cmp)?,
            Some(Kind::Float) if !tuple.elements().iter().any(ambiguous) => {
                scalars(worker, tuple, shape, f64::total_cmp)?
            }
            _ => {
                let result = Slice { start: worker.allocate(tuple.length, shape.size)?, length: tuple.length };
                let order = ranking(worker, tuple, shape)?;
                in_parts(worker, tuple.length, |part| {
                    part.for_each(|to| shape.copy_row(tuple.row(order[to].position, shape), result.row(to, shape)));
                });
                result
            }
        }
    };
    free_above(worker, result, shape.size);
    Ok(result)
}

unsafe fn scalars<T: Copy>(
    worker: &mut Worker,
    tuple: Slice,
    shape: &Shape,
    order: impl Fn(&T, &T) -> Ordering,
) -> Result<Slice, Exhausted> {
    // SAFETY: the caller's promise, which includes that the elements are `T`s.
    unsafe {
        let copy = tuples::copy(worker, &[tuple], tuple.length, shape)?;
        sort(worker, Array { start: copy.start.cast(), length: copy.length }, order).map(|()| copy)
    }
}

/// The positions of a tuple in the order of their elements, and ascending among equal ones. It is in the top frame.
pub(super) unsafe fn ranking<'a>(worker: &mut Worker, tuple: Slice, shape: &Shape) -> Result<&'a [Ranked], Exhausted> {
    // SAFETY: the caller's promise; each position is inside the tuple.
    unsafe {
        let ranked = |position| Ranked { rank: shape.prefix_rank(tuple.row(position, shape)), position };
        let array = Array::from_fn(worker, tuple.length, ranked)?;
        if shape.flat && shape.leaves.len() <= 1 {
            sort(worker, array, |left, right| (left.rank, left.position).cmp(&(right.rank, right.position)))?;
        } else {
            sort(worker, array, |left, right| {
                let elements = || shape.order(tuple.row(left.position, shape), tuple.row(right.position, shape));
                left.rank.cmp(&right.rank).then_with(elements).then(left.position.cmp(&right.position))
            })?;
        }
        Ok(array.all())
    }
}

/// Equal elements must be indistinguishable. Scratch is left in the top frame.
unsafe fn sort<T: Copy>(
    worker: &mut Worker,
    array: Array<T>,
    order: impl Fn(&T, &T) -> Ordering,
) -> Result<(), Exhausted> {
    let length = array.length;
    let runs = pool::parts_for(worker, length).min(worker.threads).next_power_of_two();
    let merges = runs.ilog2();
    let (mut from, mut to) = (array, if merges == 0 { array } else { Array::new(worker, length)? });
    // The runs start wherever the last merge then ends in the array.
    if merges % 2 == 1 {
        (from, to) = (to, from);
    }
    // SAFETY: the caller has set the array's elements, and the runs are disjoint.
    pool::each_part(worker, length, runs, |_, run| unsafe {
        if from.start != array.start {
            from.start.add(run.start).copy_from_nonoverlapping(array.start.add(run.start), run.len());
        }
        from.part(run).sort_unstable_by(&order);
    });
    for width in (0..merges).map(|level| 1 << level) {
        pool::each_part(worker, length, runs, |run, wanted| {
            let boundary = |run: usize| if run == runs { length } else { pool::part(length, runs, run).start };
            let [start, middle, end] = [0, width, 2 * width].map(|offset| boundary(run - run % (2 * width) + offset));
            // SAFETY: this step only reads `from`, and each worker sets its own part of `to`.
            unsafe {
                let (left, right) = from.all()[start..end].split_at(middle - start);
                let [first, last] = [wanted.start, wanted.end].map(|end| split(left, right, end - start, &order));
                merge(&left[first.0..last.0], &right[first.1..last.1], to, wanted.start, &order);
            }
        });
        (from, to) = (to, from);
    }
    Ok(())
}

/// How many of the `count` least elements of two runs come from each.
fn split<T>(left: &[T], right: &[T], count: usize, order: impl Fn(&T, &T) -> Ordering) -> (usize, usize) {
    let possible = count.saturating_sub(right.len())..count.min(left.len());
    let taken = partition_point(possible, |taken| order(&left[taken], &right[count - taken - 1]).is_le());
    (taken, count - taken)
}

unsafe fn merge<T: Copy>(left: &[T], right: &[T], to: Array<T>, start: usize, order: impl Fn(&T, &T) -> Ordering) {
    let (mut i, mut j) = (0, 0);
    // SAFETY: the caller owns this part of the destination.
    unsafe {
        while i < left.len() && j < right.len() {
            let from_left = order(&left[i], &right[j]).is_le();
            to.set(start + i + j, std::hint::select_unpredictable(from_left, left[i], right[j]));
            (i, j) = (i + usize::from(from_left), j + usize::from(!from_left));
        }
        left[i..].iter().chain(&right[j..]).zip(start + i + j..).for_each(|(&value, index)| to.set(index, value));
    }
}

/// The first index of the range that fails a test which only its earlier indices pass, or else its end.
pub(super) fn partition_point(Range { mut start, mut end }: Range<usize>, test: impl Fn(usize) -> bool) -> usize {
    while start < end {
        let middle = start + (end - start) / 2;
        (start, end) = if test(middle) { (middle + 1, end) } else { (start, middle) };
    }
    start
}

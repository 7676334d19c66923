//! Operations on whole tuples and sets. A result is on the hyper-stack or shares an operand's memory, and its
//! elements share the tuples inside the operands' elements.

use crate::collectives::{group as grouping, relations, sets, sort, tuples};
use crate::memory::Exhausted;
use crate::{Shape, Slice, Worker};

/// Stores a result, or records that memory ran out.
pub(super) unsafe fn give<T>(value: Result<T, Exhausted>, worker: &mut Worker, result: *mut T) -> bool {
    // SAFETY: the caller has room for the result.
    worker.recorded(value).map(|value| unsafe { result.write(value) }).is_err()
}

/// Joins the `count` tuples at `parts`.
pub unsafe extern "C" fn concat(
    worker: &mut Worker,
    parts: *const Slice,
    count: usize,
    shape: &Shape,
    result: *mut Slice,
) -> bool {
    // SAFETY: the module's contract.
    unsafe { give(tuples::concat(worker, std::slice::from_raw_parts(parts, count), shape), worker, result) }
}

/// A copy of the tuple, with the row at `element` in place of the one at `index`, which is inside it.
pub unsafe extern "C" fn update(
    worker: &mut Worker,
    start: *mut u8,
    length: usize,
    index: usize,
    element: *const u8,
    shape: &Shape,
    result: *mut Slice,
) -> bool {
    // SAFETY: the module's contract.
    unsafe { give(tuples::update(worker, Slice { start, length }, index, element, shape), worker, result) }
}

/// What [`compare`] gives when a NaN decides.
pub const UNORDERED: i64 = 2;

/// Compares two tuples, or two sets if `sets`, as `<` and `=` do: -1, 0, 1 or [`UNORDERED`].
pub unsafe extern "C" fn compare(
    left: *mut u8,
    left_length: usize,
    right: *mut u8,
    right_length: usize,
    shape: &Shape,
    sets: bool,
) -> i64 {
    let (left, right) = (Slice { start: left, length: left_length }, Slice { start: right, length: right_length });
    // SAFETY: the module's contract.
    unsafe { shape.compare_tuples(left, right, !sets) }.map_or(UNORDERED, |order| order as i64)
}

/// Compares two tuples or two sets in the order of sorting: -1, 0 or 1.
pub unsafe extern "C" fn order(
    left: *mut u8,
    left_length: usize,
    right: *mut u8,
    right_length: usize,
    shape: &Shape,
) -> i64 {
    // SAFETY: the module's contract.
    unsafe { compare(left, left_length, right, right_length, shape, true) }
}

/// Whether the row at `element` is in the tuple, or in the set if `set`. It cannot fail.
pub unsafe extern "C" fn member(start: *mut u8, length: usize, element: *const u8, shape: &Shape, set: bool) -> bool {
    let search = if set { sets::contains } else { tuples::contains };
    // SAFETY: the module's contract.
    unsafe { search(Slice { start, length }, element, shape) }
}

macro_rules! of_two_sets {
    ($($(#[$doc:meta])* $name:ident => $keep:ident),*) => {$(
        $(#[$doc])*
        pub unsafe extern "C" fn $name(
            worker: &mut Worker,
            left: *mut u8,
            left_length: usize,
            right: *mut u8,
            right_length: usize,
            shape: &Shape,
            result: *mut Slice,
        ) -> bool {
            let left = Slice { start: left, length: left_length };
            let right = Slice { start: right, length: right_length };
            // SAFETY: the module's contract.
            unsafe { give(sets::merge(worker, left, right, shape, sets::$keep), worker, result) }
        }
    )*};
}

of_two_sets! {
    /// The elements of either set.
    union => UNION,
    /// The elements of both sets.
    intersect => INTERSECT,
    /// The elements of the left set alone.
    minus => MINUS
}

/// The distinct elements of a tuple, ascending.
pub unsafe extern "C" fn to_set(
    worker: &mut Worker,
    start: *mut u8,
    length: usize,
    shape: &Shape,
    result: *mut Slice,
) -> bool {
    // SAFETY: the module's contract.
    unsafe { give(sets::from_tuple(worker, Slice { start, length }, shape), worker, result) }
}

/// The elements of a tuple, ascending. Equal ones keep their order.
pub unsafe extern "C" fn sorted(
    worker: &mut Worker,
    start: *mut u8,
    length: usize,
    shape: &Shape,
    result: *mut Slice,
) -> bool {
    // SAFETY: the module's contract.
    unsafe { give(sort::sorted(worker, Slice { start, length }, shape), worker, result) }
}

/// Gives the int tuples `order` and `starts`: the positions of the g-th distinct key in ascending order are
/// `order[starts[g] <= i < starts[g+1]]`, ascending.
pub unsafe extern "C" fn group(
    worker: &mut Worker,
    keys: *mut u8,
    length: usize,
    shape: &Shape,
    results: *mut [Slice; 2],
) -> bool {
    // SAFETY: the module's contract.
    unsafe { give(grouping::group(worker, Slice { start: keys, length }, shape), worker, results) }
}

/// As [`group`], with a group for each of the `count` int keys from `low`. Other keys are left out.
pub unsafe extern "C" fn buckets(
    worker: &mut Worker,
    keys: *mut u8,
    length: usize,
    low: i64,
    count: i64,
    results: *mut [Slice; 2],
) -> bool {
    // SAFETY: the module's contract.
    unsafe {
        let keys = Slice { start: keys, length }.elements::<i64>();
        give(grouping::buckets(worker, keys, low, count.max(0) as usize), worker, results)
    }
}

/// From the results of [`group`], the tuple of the number of each position's group.
pub unsafe extern "C" fn group_numbers(
    worker: &mut Worker,
    order: *mut u8,
    order_length: usize,
    starts: *mut u8,
    starts_length: usize,
    result: *mut Slice,
) -> bool {
    let (order, starts) =
        (Slice { start: order, length: order_length }, Slice { start: starts, length: starts_length });
    // SAFETY: the module's contract.
    unsafe { give(grouping::numbers(worker, order.elements(), starts.elements()), worker, result) }
}

/// Packs a tuple of bools into a tuple of ints, 64 to each from the least bit up.
pub unsafe extern "C" fn bits(worker: &mut Worker, start: *mut u8, length: usize, result: *mut Slice) -> bool {
    // SAFETY: the module's contract.
    unsafe { give(relations::bits(worker, Slice { start, length }.elements()), worker, result) }
}

/// The least relation `R` that contains `base`, `left∘R`, `R∘right` and, if `transitive`, `R∘R`, as rows of `columns`
/// bools. `operands` are those three, as rows of [`bits`] that fit each other. `left` and `right` may be empty.
pub unsafe extern "C" fn closure(
    worker: &mut Worker,
    operands: &[Slice; 3],
    columns: usize,
    transitive: bool,
    result: *mut Slice,
) -> bool {
    // SAFETY: the module's contract.
    unsafe {
        give(relations::closure(worker, operands.map(|rows| rows.elements()), columns, transitive), worker, result)
    }
}

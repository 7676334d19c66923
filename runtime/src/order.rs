//! Comparing and hashing rows.
//!
//! In the order of sorting, NaN equals itself and comes last, and `-0.0` equals `0.0`. Sets always use it. Each function
//! here is unsafe for one reason: its pointers must lead to rows, or tuples of rows, of the shape.

use std::cmp::Ordering;
use std::hash::Hasher;

use crate::shape::{Kind, Leaf};
use crate::{Shape, Slice};

/// An unsigned number that sorts as the float does.
fn float_rank(value: f64) -> u64 {
    let bits = (value + 0.0).to_bits();
    match value {
        _ if value.is_nan() => u64::MAX,
        _ if value < 0.0 => !bits,
        _ => bits | 1 << 63,
    }
}

fn int_rank(value: i64) -> u64 {
    value as u64 ^ 1 << 63
}

impl Kind {
    /// An unsigned number that sorts as the scalar at `leaf` does, or the length of a tuple.
    #[inline]
    pub(crate) unsafe fn rank(&self, leaf: *const u8) -> u64 {
        // SAFETY: the leaf is of this kind.
        unsafe {
            match self {
                Kind::Bool => (*leaf).into(),
                Kind::Char => (*leaf.cast::<u32>()).into(),
                Kind::Int => int_rank(*leaf.cast()),
                Kind::Float => float_rank(*leaf.cast()),
                Kind::Tuple { .. } => (*leaf.cast::<Slice>()).length as u64,
            }
        }
    }
}

impl Shape {
    /// If `ieee`, gives `None` when a NaN outside every set decides.
    #[inline]
    pub(crate) unsafe fn compare(&self, left: *const u8, right: *const u8, ieee: bool) -> Option<Ordering> {
        for leaf in &self.leaves {
            // SAFETY: both rows have this leaf.
            let order = unsafe {
                let (left, right) = (left.add(leaf.offset), right.add(leaf.offset));
                match &leaf.kind {
                    Kind::Tuple { element, set } => {
                        element.compare_tuples(*left.cast(), *right.cast(), ieee && !set)?
                    }
                    Kind::Float if ieee => f64::partial_cmp(&*left.cast(), &*right.cast())?,
                    scalar => scalar.rank(left).cmp(&scalar.rank(right)),
                }
            };
            if order.is_ne() {
                return Some(order);
            }
        }
        Some(Ordering::Equal)
    }

    pub(crate) unsafe fn compare_tuples(&self, left: Slice, right: Slice, ieee: bool) -> Option<Ordering> {
        // SAFETY: the elements have this shape.
        unsafe {
            match self.only_leaf() {
                Some(Kind::Int) => Some(left.elements::<i64>().cmp(right.elements())),
                Some(Kind::Char) => Some(left.elements::<u32>().cmp(right.elements())),
                _ => std::iter::zip(left.rows(self), right.rows(self))
                    .map(|(left, right)| self.compare(left, right, ieee))
                    .find(|&order| order != Some(Ordering::Equal))
                    .unwrap_or(Some(left.length.cmp(&right.length))),
            }
        }
    }

    /// In the order of sorting.
    #[inline]
    pub(crate) unsafe fn order(&self, left: *const u8, right: *const u8) -> Ordering {
        // SAFETY: the caller's promise.
        unsafe { self.compare(left, right, false) }.unwrap_or(Ordering::Equal)
    }

    /// A number that never sorts rows against their order: the rank of the first scalar, or the start of a text.
    pub(crate) unsafe fn prefix_rank(&self, row: *const u8) -> u64 {
        // SAFETY: the first leaf starts the row.
        unsafe {
            match self.leaves.first().map(|leaf| &leaf.kind) {
                Some(Kind::Tuple { element, .. }) => {
                    let mut rows = (*row.cast::<Slice>()).rows(element);
                    if let Some(Kind::Char) = element.only_leaf() {
                        // A char has 21 bits, so three fit.
                        (0..3).fold(0, |rank, _| rank << 21 | rows.next().map_or(0, |row| Kind::Char.rank(row)))
                    } else {
                        rows.next().map_or(0, |first| element.prefix_rank(first))
                    }
                }
                scalar => scalar.map_or(0, |kind| kind.rank(row)),
            }
        }
    }

    /// Of two rows that are equal in the order of sorting: whether their floats have the same bits too, NaNs aside.
    pub(crate) unsafe fn same_bits(&self, left: *const u8, right: *const u8) -> bool {
        // SAFETY: both rows have each leaf.
        !self.floats
            || self.leaves.iter().all(|leaf| unsafe {
                let (left, right) = (left.add(leaf.offset), right.add(leaf.offset));
                match &leaf.kind {
                    Kind::Float => *left.cast::<u64>() == *right.cast::<u64>() || (*left.cast::<f64>()).is_nan(),
                    Kind::Tuple { element, .. } => {
                        let [left, right] = [left, right].map(|tuple| (*tuple.cast::<Slice>()).rows(element));
                        left.zip(right).all(|(left, right)| element.same_bits(left, right))
                    }
                    _ => true,
                }
            })
    }
}

impl Leaf {
    /// Agrees with the order of sorting.
    #[inline]
    pub(crate) unsafe fn hash(&self, row: *const u8, hasher: &mut impl Hasher) {
        // SAFETY: the row has this leaf.
        unsafe {
            let place = row.add(self.offset);
            hasher.write_u64(self.kind.rank(place));
            let Kind::Tuple { element, .. } = &self.kind else { return };
            let tuple = *place.cast::<Slice>();
            match element.only_leaf() {
                Some(Kind::Int) => tuple.elements().iter().for_each(|&int| hasher.write_i64(int)),
                _ => tuple.rows(element).for_each(|row| element.leaves.iter().for_each(|leaf| leaf.hash(row, hasher))),
            }
        }
    }
}

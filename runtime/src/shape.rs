//! How the runtime sees values: rows of leaves.

use crystal_value::Type;

/// A tuple or set as it lies in a row.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Slice {
    pub start: *mut u8,
    pub length: usize,
}

/// The layout of one row, and of all that it reaches.
#[derive(Clone, Debug)]
pub struct Shape {
    pub(crate) size: usize,
    pub(crate) leaves: Vec<Leaf>,
    /// Whether no leaf is a tuple or set.
    pub(crate) flat: bool,
    /// Whether it reaches a float, so that equal rows may differ in their bits.
    pub(crate) floats: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Leaf {
    pub offset: usize,
    pub kind: Kind,
}

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Bool,
    Char,
    Int,
    Float,
    Tuple { element: Shape, set: bool },
}

impl Shape {
    /// The shape of a row that holds one value of this type.
    pub fn new(ty: &Type) -> Shape {
        let layout = ty.layout();
        let kind = |ty: &Type| match ty {
            Type::Bool => Kind::Bool,
            Type::Char => Kind::Char,
            Type::Int => Kind::Int,
            Type::Float => Kind::Float,
            Type::Tuple(element) => Kind::Tuple { element: Shape::new(element), set: false },
            Type::Set(element) => Kind::Tuple { element: Shape::new(element), set: true },
            Type::Never | Type::Record(_) => unreachable!("a layout has only leaves"),
        };
        let leaves: Vec<_> =
            layout.leaves.iter().map(|leaf| Leaf { offset: leaf.offset, kind: kind(&leaf.ty) }).collect();
        let flat = !leaves.iter().any(|leaf| matches!(leaf.kind, Kind::Tuple { .. }));
        let floats = leaves.iter().any(|leaf| match &leaf.kind {
            Kind::Tuple { element, .. } => element.floats,
            kind => matches!(kind, Kind::Float),
        });
        Shape { size: layout.size, leaves, flat, floats }
    }

    /// The distance from one row to the next, in bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The kind of its leaf, if it has just one.
    pub(crate) fn only_leaf(&self) -> Option<&Kind> {
        match &self.leaves[..] {
            [leaf] => Some(&leaf.kind),
            _ => None,
        }
    }

    /// Where each tuple or set lies in the row at `row`, with the shape of its elements.
    pub(crate) fn tuples(&self, row: *mut u8) -> impl Iterator<Item = (*mut Slice, &Shape)> {
        self.leaves.iter().filter_map(move |leaf| match &leaf.kind {
            Kind::Tuple { element, .. } => Some((row.wrapping_add(leaf.offset).cast(), element)),
            _ => None,
        })
    }

    /// Copies one row, but not the tuples that it reaches.
    ///
    /// # Safety
    /// There is a row at `from`, and room for one at `to`.
    #[inline]
    pub(crate) unsafe fn copy_row(&self, from: *const u8, to: *mut u8) {
        // SAFETY: each arm copies `size` bytes. The constant sizes save a call.
        unsafe {
            match self.size {
                1 => to.copy_from(from, 1),
                8 => to.copy_from(from, 8),
                16 => to.copy_from(from, 16),
                size => to.copy_from(from, size),
            }
        }
    }
}

impl Slice {
    pub(crate) const EMPTY: Slice = Slice { start: std::ptr::dangling_mut::<u64>().cast(), length: 0 };

    pub(crate) fn row(self, index: usize, shape: &Shape) -> *mut u8 {
        self.start.wrapping_add(index * shape.size)
    }

    pub(crate) fn rows(self, shape: &Shape) -> impl Iterator<Item = *mut u8> {
        (0..self.length).map(move |index| self.row(index, shape))
    }

    pub(crate) fn bytes(self, shape: &Shape) -> usize {
        self.length * shape.size
    }

    /// # Safety
    /// The elements are `T`s, and outlive `'a`.
    pub(crate) unsafe fn elements<'a, T>(self) -> &'a [T] {
        // SAFETY: the caller's promise; only an empty tuple's pointer may be wild.
        if self.length == 0 { &[] } else { unsafe { std::slice::from_raw_parts(self.start.cast(), self.length) } }
    }
}

//! Safe reading of values, and the order of sorting.

use std::cmp::Ordering;

use crate::Type;

/// A borrowed value.
#[derive(Clone, Copy)]
pub enum View<'a> {
    Bool(bool),
    Int(i64),
    Float(f64),
    Char(char),
    Record(Fields<'a>),
    Tuple(Items<'a>),
    Set(Items<'a>),
}

/// The positions of a written-out tuple.
#[derive(Clone, Copy)]
pub struct Fields<'a> {
    types: &'a [Type],
    cursor: *const u8,
}

/// The elements of a tuple or set.
#[derive(Clone, Copy)]
pub struct Items<'a> {
    element: &'a Type,
    stride: usize,
    pub(crate) span: Span,
}

/// The leaf that stands for a tuple or set.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Span {
    pub start: *const u8,
    pub len: usize,
}

// SAFETY: a span is only an address of memory that nothing writes to.
unsafe impl Send for Span {}
// SAFETY: as for `Send`.
unsafe impl Sync for Span {}

/// A Rust type that lies in memory as a Crystal scalar does.
pub trait Element: sealed::Sealed + Copy + Send + Sync + 'static {
    const TYPE: Type;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! elements {
    ($($rust:ty => $crystal:ident),*) => {$(
        impl sealed::Sealed for $rust {}
        impl Element for $rust {
            const TYPE: Type = Type::$crystal;
        }
    )*};
}

elements!(bool => Bool, i64 => Int, f64 => Float, char => Char);

impl<'a> View<'a> {
    /// # Safety
    /// The leaves of a valid `ty` must lie from `cursor` on, each at the next address that is aligned for it, and
    /// must stay unchanged for `'a` together with all that they point to.
    pub(crate) unsafe fn read(ty: &'a Type, cursor: *const u8) -> View<'a> {
        // SAFETY: the caller vouches for a valid leaf of the type read at the next aligned address.
        unsafe {
            match ty {
                Type::Never => unreachable!("no value has this type"),
                Type::Bool => View::Bool(leaf(cursor)),
                Type::Int => View::Int(leaf(cursor)),
                Type::Float => View::Float(leaf(cursor)),
                Type::Char => View::Char(leaf(cursor)),
                Type::Record(types) => View::Record(Fields { types, cursor }),
                Type::Tuple(element) => View::Tuple(Items { element, stride: element.size(), span: leaf(cursor) }),
                Type::Set(element) => View::Set(Items { element, stride: element.size(), span: leaf(cursor) }),
            }
        }
    }

    /// The fields of a record, or the elements of a tuple or set. A scalar has none.
    pub fn parts(self) -> impl Iterator<Item = View<'a>> {
        let (fields, items) = match self {
            View::Record(fields) => (Some(fields.iter()), None),
            View::Tuple(items) | View::Set(items) => (None, Some(items.iter())),
            _ => (None, None),
        };
        fields.into_iter().flatten().chain(items.into_iter().flatten())
    }

    /// How many [`parts`](View::parts) it has, unless it is a scalar.
    pub fn size(self) -> Option<usize> {
        match self {
            View::Record(fields) => Some(fields.types.len()),
            View::Tuple(items) | View::Set(items) => Some(items.len()),
            _ => None,
        }
    }

    /// The text that a tuple of chars spells, written out or not.
    pub fn text(self) -> Option<String> {
        match self {
            View::Tuple(items) => items.as_slice::<char>().map(String::from_iter),
            View::Record(fields) if !fields.types.is_empty() => {
                fields.iter().map(|field| if let View::Char(c) = field { Some(c) } else { None }).collect()
            }
            _ => None,
        }
    }

    /// Compares two values of one type in the order of sorting.
    pub fn order(self, other: View<'_>) -> Ordering {
        match (self, other) {
            (View::Bool(a), View::Bool(b)) => a.cmp(&b),
            (View::Int(a), View::Int(b)) => a.cmp(&b),
            (View::Float(a), View::Float(b)) => order_floats(a, b),
            (View::Char(a), View::Char(b)) => a.cmp(&b),
            _ => {
                let mut orders = self.parts().zip(other.parts()).map(|(a, b)| a.order(b));
                orders.find(|order| order.is_ne()).unwrap_or_else(|| self.size().cmp(&other.size()))
            }
        }
    }
}

/// The order of sorting: NaN equals itself and comes last, and `-0.0` equals `0.0`.
pub fn order_floats(a: f64, b: f64) -> Ordering {
    a.partial_cmp(&b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()))
}

/// # Safety
/// A valid `T` must lie at the first address from `cursor` on that is aligned for it.
unsafe fn leaf<T: Copy>(cursor: *const u8) -> T {
    // SAFETY: the caller's promise.
    unsafe { cursor.map_addr(|address| address.next_multiple_of(align_of::<T>())).cast::<T>().read() }
}

impl<'a> Fields<'a> {
    pub fn iter(self) -> impl ExactSizeIterator<Item = View<'a>> {
        let mut cursor = self.cursor;
        self.types.iter().map(move |ty| {
            // SAFETY: a record's leaves are those of its fields in order, and the cursor has passed the earlier ones.
            let field = unsafe { View::read(ty, cursor) };
            cursor = cursor.map_addr(|address| ty.end_from(address));
            field
        })
    }
}

impl<'a> Items<'a> {
    pub fn element(self) -> &'a Type {
        self.element
    }

    pub fn len(self) -> usize {
        self.span.len
    }

    pub fn is_empty(self) -> bool {
        self.span.len == 0
    }

    pub fn iter(self) -> impl ExactSizeIterator<Item = View<'a>> + DoubleEndedIterator {
        // SAFETY: `len` valid elements lie `stride` apart from `start`.
        (0..self.len()).map(move |i| unsafe { View::read(self.element, self.span.start.wrapping_add(i * self.stride)) })
    }

    /// The elements, if they are scalars of this type.
    pub fn as_slice<T: Element>(self) -> Option<&'a [T]> {
        if *self.element != T::TYPE {
            return None;
        }
        if self.is_empty() {
            return Some(&[]);
        }
        // SAFETY: `len` valid elements of the type that `T` mirrors lie side by side from `start`, unchanged for `'a`.
        Some(unsafe { std::slice::from_raw_parts(self.span.start.cast(), self.len()) })
    }
}

//! Owned values and their constructors.

use std::sync::Arc;

use crate::view::Span;
use crate::{Element, Items, Type, View};

/// Whatever keeps a value's memory alive.
pub type Owner = Arc<dyn Send + Sync>;

/// An immutable value that is cheap to clone. Equality is that of sorting, under which NaN equals itself.
#[derive(Clone)]
pub struct Value {
    ty: Type,
    leaves: *const u8,
    owner: Owner,
}

// SAFETY: the memory behind `leaves` is never written, and `owner`, which keeps it alive, is `Send + Sync`.
unsafe impl Send for Value {}
// SAFETY: as for `Send`.
unsafe impl Sync for Value {}

impl Value {
    /// # Safety
    /// `leaves` must be aligned for `ty` and hold a valid value in its [`Layout`](crate::Layout). That memory, and all
    /// that it points to, must stay alive and unchanged for as long as `owner` lives. The pointer of an empty tuple or
    /// set may be anything.
    pub unsafe fn from_raw_parts(ty: Type, leaves: *const u8, owner: Owner) -> Value {
        Value { ty, leaves, owner }
    }

    pub fn ty(&self) -> &Type {
        &self.ty
    }

    /// The address of the leaves. It is valid for as long as any clone of the value lives.
    pub fn as_ptr(&self) -> *const u8 {
        self.leaves
    }

    pub fn view(&self) -> View<'_> {
        // SAFETY: every constructor establishes what `from_raw_parts` asks, and the borrow keeps the owner alive.
        unsafe { View::read(&self.ty, self.leaves) }
    }

    /// The elements, if it is a tuple or set.
    pub fn items(&self) -> Option<Items<'_>> {
        match self.view() {
            View::Tuple(items) | View::Set(items) => Some(items),
            _ => None,
        }
    }

    /// The elements of a tuple or set as values of their own, which share its memory. Other values have none.
    pub fn elements(&self) -> impl Iterator<Item = Value> {
        self.items().into_iter().flat_map(move |items| {
            let (ty, stride) = (items.element(), items.element().size());
            let leaves = (0..items.len()).map(move |i| items.span.start.wrapping_add(i * stride));
            leaves.map(move |leaves| Value { ty: ty.clone(), leaves, owner: self.owner.clone() })
        })
    }

    pub fn text(text: &str) -> Value {
        Value::vector(text.chars().collect::<Vec<char>>())
    }

    pub fn record(fields: impl IntoIterator<Item = Value>) -> Value {
        let fields: Vec<Value> = fields.into_iter().collect();
        let ty = Type::record(fields.iter().map(|field| field.ty.clone()));
        let mut block = Block::default();
        for field in &fields {
            block.push(field.view());
            block.keep(field);
        }
        block.pad(ty.alignment());
        Value { ty, leaves: block.start(), owner: Arc::new(block) }
    }

    /// # Panics
    /// If an item's type is not `element`.
    pub fn tuple(element: Type, items: impl IntoIterator<Item = Value>) -> Value {
        let (mut block, mut len) = (Block::default(), 0);
        for item in items {
            assert_eq!(item.ty, element, "the elements of a tuple share a type");
            block.push(item.view());
            block.pad(element.alignment());
            block.keep(&item);
            len += 1;
        }
        Value::spanning(Type::tuple(element), Span { start: block.start(), len }, block)
    }

    /// The set of the distinct items.
    ///
    /// # Panics
    /// If an item's type is not `element`.
    pub fn set(element: Type, items: impl IntoIterator<Item = Value>) -> Value {
        let mut items: Vec<Value> = items.into_iter().collect();
        items.sort_by(|a, b| a.view().order(b.view()));
        items.dedup();
        Value { ty: Type::set(element.clone()), ..Value::tuple(element, items) }
    }

    /// A tuple of scalars that adopts the buffer, without a copy.
    pub fn vector<T: Element>(buffer: impl AsRef<[T]> + Send + Sync + 'static) -> Value {
        // The buffer moves to the heap before its address is taken, as it may hold its elements inline.
        let buffer = Arc::new(buffer);
        let elements = (*buffer).as_ref();
        Value::spanning(Type::tuple(T::TYPE), Span { start: elements.as_ptr().cast(), len: elements.len() }, buffer)
    }

    /// Cuts a tuple into consecutive rows of these lengths, which share its memory.
    ///
    /// # Panics
    /// If it is no tuple, or the lengths do not add up to its own.
    pub fn into_rows(self, lengths: impl IntoIterator<Item = usize>) -> Value {
        let View::Tuple(items) = self.view() else { panic!("only a tuple has rows") };
        let (stride, mut rest) = (items.element().size(), items.span);
        let cut = |len: usize| {
            let start = rest.start;
            rest.len = rest.len.checked_sub(len).expect("the rows fit in the tuple");
            rest.start = start.wrapping_add(len * stride);
            Span { start, len }
        };
        let rows: Vec<Span> = lengths.into_iter().map(cut).collect();
        assert_eq!(rest.len, 0, "the rows cover the tuple");
        let span = Span { start: rows.as_ptr().cast(), len: rows.len() };
        Value::spanning(Type::tuple(self.ty), span, (rows, self.owner))
    }

    /// Takes each `width` elements of a tuple of scalars as one record, in the same memory.
    ///
    /// # Panics
    /// If it is no tuple of scalars, or `width` does not divide its length.
    pub fn into_records(self, width: usize) -> Value {
        let View::Tuple(items) = self.view() else { panic!("only a tuple has records") };
        assert!(items.element().is_scalar() && items.len().is_multiple_of(width), "the records cover the tuple");
        let record = Type::record(std::iter::repeat_n(items.element().clone(), width));
        Value::spanning(Type::tuple(record), Span { len: items.len() / width, ..items.span }, self.owner)
    }

    /// Nests a flat tuple, in row-major order, into a dense array that shares its memory.
    ///
    /// # Panics
    /// If it is no tuple, or the shape is of another size.
    pub fn into_shape(self, shape: &[usize]) -> Value {
        (1..shape.len())
            .rev()
            .fold(self, |rows, axis| rows.into_rows(std::iter::repeat_n(shape[axis], shape[..axis].iter().product())))
    }

    /// The tuple of `len` records whose fields come from these tuples.
    ///
    /// # Panics
    /// If a column is no tuple or set of that length.
    pub fn zip(columns: &[Value], len: usize) -> Value {
        let items: Vec<Items> = columns.iter().map(|column| column.items().expect("a column has elements")).collect();
        assert!(items.iter().all(|column| column.len() == len), "the columns have one length");
        let record = Type::record(items.iter().map(|column| column.element().clone()));
        let mut block = Block::default();
        let mut cells: Vec<_> = items.iter().map(|column| column.iter()).collect();
        for _ in 0..len {
            cells.iter_mut().filter_map(Iterator::next).for_each(|cell| block.push(cell));
            block.pad(record.alignment());
        }
        columns.iter().zip(&items).filter(|(_, items)| has_spans(items.element())).for_each(|(c, _)| block.keep(c));
        Value::spanning(Type::tuple(record), Span { start: block.start(), len }, block)
    }

    /// A tuple whose elements `memory` keeps alive at an address that moving it does not change.
    fn spanning(ty: Type, span: Span, memory: impl Send + Sync + 'static) -> Value {
        let owner = Arc::new((span, memory));
        Value { ty, leaves: (&raw const owner.0).cast(), owner }
    }
}

impl<T: Element> From<T> for Value {
    fn from(scalar: T) -> Value {
        let owner = Arc::new(scalar);
        Value { ty: T::TYPE, leaves: Arc::as_ptr(&owner).cast(), owner }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Value) -> bool {
        self.ty == other.ty && self.view().order(other.view()).is_eq()
    }
}

impl Eq for Value {}

fn has_spans(ty: &Type) -> bool {
    match ty {
        Type::Record(fields) => fields.iter().any(has_spans),
        _ => ty.element().is_some(),
    }
}

/// Leaves laid down one after another, with the owners of what they point to.
#[derive(Default)]
struct Block {
    words: Vec<u64>,
    end: usize,
    owners: Vec<Owner>,
}

impl Block {
    fn start(&self) -> *const u8 {
        self.words.as_ptr().cast()
    }

    fn pad(&mut self, alignment: usize) {
        self.end = self.end.next_multiple_of(alignment);
    }

    fn keep(&mut self, value: &Value) {
        if has_spans(&value.ty) {
            self.owners.push(value.owner.clone());
        }
    }

    fn push(&mut self, value: View<'_>) {
        match value {
            View::Bool(value) => self.push_bytes([u8::from(value)]),
            View::Int(value) => self.push_bytes(value.to_ne_bytes()),
            View::Float(value) => self.push_bytes(value.to_ne_bytes()),
            View::Char(value) => self.push_bytes(u32::from(value).to_ne_bytes()),
            View::Record(fields) => fields.iter().for_each(|field| self.push(field)),
            View::Tuple(items) | View::Set(items) => {
                self.push_bytes(items.span.start.expose_provenance().to_ne_bytes());
                self.push_bytes(items.len().to_ne_bytes());
            }
        }
    }

    fn push_bytes<const N: usize>(&mut self, bytes: [u8; N]) {
        self.pad(N);
        self.words.resize((self.end + N).div_ceil(8), 0);
        bytemuck::cast_slice_mut(&mut self.words)[self.end..][..N].copy_from_slice(&bytes);
        self.end += N;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_records_are_flattened() {
        let inner = Value::record([false.into(), 7.into(), 'x'.into()]);
        let value = Value::record([true.into(), inner, Value::text("ab")]);
        assert_eq!(value.to_string(), "[true, [false, 7, 'x'], \"ab\"]");
        let layout = value.ty().layout();
        assert_eq!(layout.leaves.iter().map(|leaf| leaf.offset).collect::<Vec<_>>(), [0, 1, 8, 16, 24]);
        let pair = Value::tuple(value.ty().clone(), [value.clone(), value.clone()]);
        assert_eq!(pair.to_string(), format!("[{value}, {value}]"));
    }

    #[test]
    fn arrays_share_their_buffer() {
        let buffer: Vec<i64> = (0..6).collect();
        let start = buffer.as_ptr();
        let array = Value::vector(buffer).into_shape(&[2, 1, 3]);
        assert_eq!(array.to_string(), "[[[0, 1, 2]], [[3, 4, 5]]]");
        let Some(View::Tuple(row)) = array.view().parts().flat_map(View::parts).next() else { panic!() };
        assert_eq!(row.as_slice::<i64>().unwrap().as_ptr(), start);
        assert_eq!(Value::vector::<f64>([]).into_shape(&[2, 0]).to_string(), "[[], []]");
    }

    #[test]
    fn columns_zip_into_records() {
        let names = Value::text("abc").into_rows([1, 2]);
        let table = Value::zip(&[Value::vector([true, false]), names], 2);
        assert_eq!(table.to_string(), "[[true, \"a\"], [false, \"bc\"]]");
    }

    #[test]
    fn sets_ascend_with_nan_last() {
        let set = Value::set(Type::Float, [f64::NAN, 1.0, 0.0, -0.0, f64::NAN, f64::NEG_INFINITY].map(Value::from));
        assert_eq!(set.to_string(), "{-inf, 0.0, 1.0, nan}");
    }
}

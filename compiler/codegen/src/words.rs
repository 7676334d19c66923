//! How the leaves of values become machine words, and how they lie in memory.
//!
//! A scalar is one word, and a tuple or set two: its address and its length.

use crystal_loops::{Address, Cell, Order, Ty, Value};
use crystal_value::Type;

use crate::builder::{Builder, at, item};

/// Every char is below 2^21.
const CHAR: Cell = Cell::Narrow { bits: 21 };

/// The size of a tuple or set in a row.
pub const TUPLE_BYTES: usize = 16;

pub fn has_pointers(ty: &Type) -> bool {
    match ty {
        Type::Record(fields) => fields.iter().any(has_pointers),
        _ => ty.element().is_some(),
    }
}

/// How the words of a leaf lie in memory.
pub fn cells(leaf: &Type) -> &'static [Cell] {
    match leaf {
        Type::Bool => &[Cell::Bool],
        Type::Char => &[CHAR],
        Type::Int => &[Cell::Int],
        Type::Float => &[Cell::Float],
        Type::Tuple(_) | Type::Set(_) => &[Cell::Int, Cell::Int],
        Type::Never | Type::Record(_) => unreachable!("{leaf} is not a leaf"),
    }
}

pub fn cell_bytes(cell: Cell) -> usize {
    cell.bytes() as usize
}

/// The leaf that holds one word.
pub fn word_leaf(ty: Ty) -> Type {
    match ty {
        Ty::Bool => Type::Bool,
        Ty::Int => Type::Int,
        Ty::Float => Type::Float,
        Ty::Vector(..) => unreachable!("only the vectoriser writes vectors"),
    }
}

/// The words of a value, as its layout places them.
#[derive(Clone)]
pub struct Row {
    pub ty: Type,
    pub size: usize,
    words: Vec<(Cell, usize)>,
}

impl Row {
    pub fn new(ty: Type) -> Row {
        let layout = ty.layout();
        let words =
            layout.leaves.iter().flat_map(|leaf| cells(&leaf.ty).iter().copied().zip((leaf.offset..).step_by(8)));
        Row { size: layout.size, words: words.collect(), ty }
    }

    pub fn of(fields: impl IntoIterator<Item = Type>) -> Row {
        Row::new(Type::record(fields))
    }

    /// The row of an element of a tuple or set.
    pub fn element(sequence: &Type) -> Row {
        Row::new(sequence.element().cloned().unwrap_or(Type::Never))
    }

    pub fn is_flat(&self) -> bool {
        !has_pointers(&self.ty)
    }

    pub fn word_types(&self) -> Vec<Ty> {
        self.words.iter().map(|&(cell, _)| cell.ty()).collect()
    }

    /// The address of a row in an array of them.
    pub fn item(&self, base: Value, index: Value) -> Address {
        if self.size == 0 { at(base, 0) } else { item(base, index, self.size) }
    }

    /// The same, as a value.
    pub fn skip(&self, code: &Builder, base: Value, count: Value) -> Value {
        code.add(base, code.mul(count, self.size))
    }

    pub fn load(&self, code: &Builder, address: Address) -> Vec<Value> {
        self.places(address).map(|(address, cell)| code.load(address, cell)).collect()
    }

    /// Loads a row from an array that has `length` of them.
    pub fn fetch(&self, code: &Builder, address: Address, length: Value) -> Vec<Value> {
        match self.places(address).collect::<Vec<_>>()[..] {
            [(address, cell)] => vec![code.one(crystal_loops::Op::Fetch { address, cell, length }, cell.ty())],
            _ => self.load(code, address),
        }
    }

    pub fn store(&self, code: &Builder, address: Address, words: &[Value]) {
        debug_assert_eq!(words.len(), self.words.len(), "the words of {}", self.ty);
        self.places(address).zip(words).for_each(|((address, cell), &word)| code.store(address, cell, word));
    }

    /// Stores the words that `row` gives for each position of an array.
    pub fn fill(&self, code: &Builder, base: Value, count: Value, row: impl FnOnce(Value) -> Vec<Value>) {
        code.each((0, count), Order::Independent, |position| {
            self.store(code, self.item(base, position), &row(position))
        });
    }

    fn places(&self, address: Address) -> impl Iterator<Item = (Address, Cell)> {
        self.words
            .iter()
            .map(move |&(cell, offset)| (Address { offset: address.offset + offset as i32, ..address }, cell))
    }
}

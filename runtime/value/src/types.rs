//! The types of Crystal values, and how a value of each lies in memory.
//!
//! A value is the row of its [`Leaf`]s, each at its natural alignment, padded to the largest of them. A tuple or
//! set is one leaf, a pointer followed by a length, whose elements lie side by side. A set's elements ascend.

use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// Has no values: the type of `fail(…)`, and of the elements of a `[]` that no use gives a type.
    Never,
    Bool,
    Int,
    Float,
    Char,
    /// A written-out tuple, with a type for each position.
    Record(Arc<[Type]>),
    /// A tuple of any length whose elements share a type.
    Tuple(Arc<Type>),
    Set(Arc<Type>),
}

/// A part of a value that is not a record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Leaf {
    pub ty: Type,
    pub offset: usize,
}

/// The leaves of a type in order, with the distance from one value to the next in a tuple.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    pub leaves: Vec<Leaf>,
    pub size: usize,
}

impl Type {
    pub fn tuple(element: Type) -> Type {
        Type::Tuple(Arc::new(element))
    }

    pub fn set(element: Type) -> Type {
        Type::Set(Arc::new(element))
    }

    pub fn record(fields: impl IntoIterator<Item = Type>) -> Type {
        Type::Record(fields.into_iter().collect())
    }

    pub fn is_scalar(&self) -> bool {
        matches!(self, Type::Bool | Type::Int | Type::Float | Type::Char)
    }

    pub fn is_text(&self) -> bool {
        matches!(self, Type::Tuple(element) if **element == Type::Char)
    }

    /// The type of the elements of a tuple or set.
    pub fn element(&self) -> Option<&Type> {
        match self {
            Type::Tuple(element) | Type::Set(element) => Some(element),
            _ => None,
        }
    }

    /// The types that remain when records are flattened. `Never` has none.
    pub fn leaves(&self) -> Vec<Type> {
        match self {
            Type::Never => Vec::new(),
            Type::Record(fields) => fields.iter().flat_map(Type::leaves).collect(),
            leaf => vec![leaf.clone()],
        }
    }

    pub fn layout(&self) -> Layout {
        let mut end = 0;
        let place = |ty: Type| {
            let offset = usize::next_multiple_of(end, ty.alignment());
            end = ty.end_from(offset);
            Leaf { ty, offset }
        };
        Layout { leaves: self.leaves().into_iter().map(place).collect(), size: self.size() }
    }

    /// The distance in bytes from one value to the next in a tuple.
    pub fn size(&self) -> usize {
        self.end_from(0).next_multiple_of(self.alignment())
    }

    pub fn alignment(&self) -> usize {
        match self {
            Type::Never | Type::Bool => 1,
            Type::Char => 4,
            Type::Int | Type::Float | Type::Tuple(_) | Type::Set(_) => 8,
            Type::Record(fields) => fields.iter().map(Type::alignment).max().unwrap_or(1),
        }
    }

    /// Where the last leaf ends if the leaves are placed from `start` on.
    pub(crate) fn end_from(&self, start: usize) -> usize {
        match self {
            Type::Never => start,
            Type::Record(fields) => fields.iter().fold(start, |end, field| field.end_from(end)),
            Type::Tuple(_) | Type::Set(_) => start.next_multiple_of(8) + 16,
            scalar => start.next_multiple_of(scalar.alignment()) + scalar.alignment(),
        }
    }
}

/// Prints a type as an `input` declares it.
impl std::fmt::Display for Type {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Type::Never => f.write_str("_"),
            Type::Bool => f.write_str("bool"),
            Type::Int => f.write_str("int"),
            Type::Float => f.write_str("float"),
            Type::Char => f.write_str("char"),
            Type::Record(fields) => {
                let fields: Vec<_> = fields.iter().map(Type::to_string).collect();
                write!(f, "[{}]", fields.join(", "))
            }
            Type::Tuple(_) if self.is_text() => f.write_str("text"),
            Type::Tuple(element) => write!(f, "[{element}]"),
            Type::Set(element) => write!(f, "{{{element}}}"),
        }
    }
}

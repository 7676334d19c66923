//! Gives any tree of numbers and texts the shape of a declared type, or finds the least type that fits it.
//!
//! A value is built by columns, one for each leaf of its type, so that rows lie side by side in one allocation.

use crystal_value::{Type, Value, View};

use crate::number::Number;
use crate::{Error, Result, quoted};

/// A place in a parsed file.
pub trait Node: Copy {
    /// Its children, if it is a list.
    fn parts(self) -> Option<impl Iterator<Item = Self>>;

    fn text(self) -> Result<String>;

    /// The number it stands for where a bool, int or float is wanted.
    fn number(self, ty: &Type) -> Result<Number>;

    fn not_a_list(self, ty: &Type) -> Error {
        Error::new(format!("found a single value where the type is {ty}"))
    }
}

/// An error, with the positions that lead to its node from the root.
pub struct Misfit {
    pub error: Error,
    pub path: Vec<usize>,
}

pub fn build(root: impl Node, ty: &Type) -> std::result::Result<Value, Misfit> {
    let mut column = Column::new(ty);
    column.push(root)?;
    Ok(column.finish().elements().next().expect("one value was pushed"))
}

impl Misfit {
    pub fn within(mut self, position: usize) -> Misfit {
        self.path.insert(0, position);
        self
    }
}

impl From<Error> for Misfit {
    fn from(error: Error) -> Misfit {
        Misfit { error, path: Vec::new() }
    }
}

/// Names the place by its subscripts.
impl From<Misfit> for Error {
    fn from(Misfit { error, path }: Misfit) -> Error {
        if path.is_empty() { error } else { error.at(format_args!("element {path:?}")) }
    }
}

/// All values at one place of a type.
enum Column<'t> {
    Bools(Vec<bool>),
    Ints(Vec<i64>),
    Floats(Vec<f64>),
    Chars(Vec<char>),
    Records {
        ty: &'t Type,
        fields: Vec<Column<'t>>,
        len: usize,
    },
    Lists {
        ty: &'t Type,
        elements: Box<Column<'t>>,
        lengths: Vec<usize>,
    },
    /// The elements of lists that are all empty.
    Nothing,
}

impl<'t> Column<'t> {
    fn new(ty: &'t Type) -> Column<'t> {
        match ty {
            Type::Never => Column::Nothing,
            Type::Bool => Column::Bools(Vec::new()),
            Type::Int => Column::Ints(Vec::new()),
            Type::Float => Column::Floats(Vec::new()),
            Type::Char => Column::Chars(Vec::new()),
            Type::Record(fields) => Column::Records { ty, fields: fields.iter().map(Column::new).collect(), len: 0 },
            Type::Tuple(element) | Type::Set(element) => {
                Column::Lists { ty, elements: Box::new(Column::new(element)), lengths: Vec::new() }
            }
        }
    }

    fn push(&mut self, node: impl Node) -> std::result::Result<(), Misfit> {
        match self {
            Column::Nothing => return Err(Error::new("found a value where none can be").into()),
            Column::Bools(values) => values.push(node.number(&Type::Bool)?.to_bool()?),
            Column::Ints(values) => values.push(node.number(&Type::Int)?.to_int()?),
            Column::Floats(values) => values.push(node.number(&Type::Float)?.to_float()?),
            Column::Chars(values) => {
                let text = node.text()?;
                values.push(text.parse().map_err(|_| Error::new(format!("{} is not one char", quoted(&text))))?);
            }
            Column::Records { ty, fields, len } => match node.parts() {
                Some(parts) => {
                    let found = node.parts().map_or(0, Iterator::count);
                    if found != fields.len() {
                        let message = format!("found {found} values where the type {ty} has {}", fields.len());
                        return Err(Error::new(message).into());
                    }
                    for (i, (field, part)) in fields.iter_mut().zip(parts).enumerate() {
                        field.push(part).map_err(|misfit| misfit.within(i))?;
                    }
                    *len += 1;
                }
                // A written-out tuple of chars is written as a string.
                None if fields.iter().all(|field| matches!(field, Column::Chars(_))) => {
                    self.push(Value::text(&node.text()?).view())?;
                }
                None => return Err(node.not_a_list(ty).into()),
            },
            Column::Lists { ty, elements, lengths } => match (node.parts(), &mut **elements) {
                (Some(parts), _) => {
                    let mut len = 0;
                    for part in parts {
                        elements.push(part).map_err(|misfit| misfit.within(len))?;
                        len += 1;
                    }
                    lengths.push(len);
                }
                (None, Column::Chars(chars)) => {
                    let before = chars.len();
                    chars.extend(node.text()?.chars());
                    lengths.push(chars.len() - before);
                }
                (None, _) => return Err(node.not_a_list(ty).into()),
            },
        }
        Ok(())
    }

    /// The tuple of all that was pushed.
    fn finish(self) -> Value {
        match self {
            Column::Nothing => Value::tuple(Type::Never, []),
            Column::Bools(values) => Value::vector(values),
            Column::Ints(values) => Value::vector(values),
            Column::Floats(values) => Value::vector(values),
            Column::Chars(values) => Value::vector(values),
            Column::Records { fields, len, .. } => {
                Value::zip(&Vec::from_iter(fields.into_iter().map(Column::finish)), len)
            }
            Column::Lists { ty: ty @ Type::Set(element), elements, lengths } => {
                let rows = elements.finish().into_rows(lengths);
                Value::tuple(ty.clone(), rows.elements().map(|row| Value::set((**element).clone(), row.elements())))
            }
            Column::Lists { elements, lengths, .. } => elements.finish().into_rows(lengths),
        }
    }
}

impl Node for View<'_> {
    fn parts(self) -> Option<impl Iterator<Item = Self>> {
        self.size().map(|_| View::parts(self))
    }

    fn text(self) -> Result<String> {
        match self {
            View::Char(c) => Ok(c.into()),
            _ => Err(Error::new(format!("found {} where the type is char", self.shortened(4)))),
        }
    }

    fn number(self, ty: &Type) -> Result<Number> {
        Number::of(self).ok_or_else(|| Error::new(format!("found {} where the type is {ty}", self.shortened(4))))
    }
}

/// The least type of a list whose parts have these types: a tuple if they widen to one type, else a record.
pub fn list_type(parts: impl Iterator<Item = Type> + Clone) -> Type {
    match parts.clone().try_fold(Type::Never, |a, b| join(&a, &b)) {
        Some(element) => Type::tuple(element),
        None => Type::record(parts),
    }
}

/// The least type that both widen to.
pub fn join(a: &Type, b: &Type) -> Option<Type> {
    match (a, b) {
        _ if a == b => Some(a.clone()),
        (Type::Never, other) | (other, Type::Never) => Some(other.clone()),
        (Type::Bool, Type::Int) | (Type::Int, Type::Bool) => Some(Type::Int),
        (Type::Bool | Type::Int | Type::Float, Type::Bool | Type::Int | Type::Float) => Some(Type::Float),
        (Type::Tuple(a), Type::Tuple(b)) => join(a, b).map(Type::tuple),
        (Type::Record(a), Type::Record(b)) if a.len() == b.len() => {
            a.iter().zip(b.iter()).map(|(a, b)| join(a, b)).collect::<Option<_>>().map(Type::Record)
        }
        _ => None,
    }
}

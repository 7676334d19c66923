//! The interpreter's own values.

use std::cmp::Ordering;
use std::rc::Rc;

use crystal_core::Scalar;
use crystal_value::{Type, Value, View, order_floats};

use crate::memory::Memory;
use crate::stop::Outcome;

/// Its `Ord` and `Eq` are those of sorting, under which NaN equals itself.
#[derive(Clone, Debug)]
pub enum Datum {
    Bool(bool),
    Int(i64),
    Float(f64),
    Char(char),
    /// Written out or not.
    Tuple(Rc<Vec<Datum>>),
    /// Ascending.
    Set(Rc<Vec<Datum>>),
}

impl Datum {
    pub fn tuple(items: Vec<Datum>) -> Datum {
        Datum::Tuple(Rc::new(items))
    }

    /// Of items that are equal, such as `0.0` and `-0.0`, the first is kept.
    pub fn set(mut items: Vec<Datum>) -> Datum {
        items.sort();
        items.dedup();
        Datum::Set(Rc::new(items))
    }

    pub fn count(count: usize) -> Datum {
        Datum::Int(count as i64)
    }

    pub fn bool(&self) -> bool {
        let Datum::Bool(value) = *self else { unreachable!("{self:?} is no bool") };
        value
    }

    pub fn int(&self) -> i64 {
        let Datum::Int(value) = *self else { unreachable!("{self:?} is no int") };
        value
    }

    pub fn float(&self) -> f64 {
        let Datum::Float(value) = *self else { unreachable!("{self:?} is no float") };
        value
    }

    pub fn items(&self) -> &[Datum] {
        let (Datum::Tuple(items) | Datum::Set(items)) = self else { unreachable!("{self:?} has no elements") };
        items
    }

    /// The order of the comparison operators, in which a NaN outside a set is not comparable.
    pub fn compare(&self, other: &Datum) -> Option<Ordering> {
        match (self, other) {
            (Datum::Float(a), Datum::Float(b)) => a.partial_cmp(b),
            (Datum::Tuple(a), Datum::Tuple(b)) => {
                let mut orders = a.iter().zip(b.iter()).map(|(a, b)| a.compare(b));
                orders.find(|&order| order != Some(Ordering::Equal)).unwrap_or(Some(a.len().cmp(&b.len())))
            }
            _ => Some(self.cmp(other)),
        }
    }

    /// Orders data that are equal by the signs of their zeros.
    fn order_zeros(&self, other: &Datum) -> Ordering {
        match (self, other) {
            (Datum::Float(a), Datum::Float(b)) if *a == 0.0 => a.total_cmp(b),
            (Datum::Tuple(a), Datum::Tuple(b)) | (Datum::Set(a), Datum::Set(b)) => order_zeros(a, b),
            _ => Ordering::Equal,
        }
    }

    pub fn import(value: View<'_>, memory: &Memory) -> Outcome<Datum> {
        let parts = || {
            memory.claim_items(value.size().unwrap_or(0))?;
            value.parts().map(|part| Datum::import(part, memory)).collect::<Outcome<Vec<_>>>().map(Rc::new)
        };
        Ok(match value {
            View::Bool(value) => Datum::Bool(value),
            View::Int(value) => Datum::Int(value),
            View::Float(value) => Datum::Float(value),
            View::Char(value) => Datum::Char(value),
            View::Record(_) | View::Tuple(_) => Datum::Tuple(parts()?),
            View::Set(_) => Datum::Set(parts()?),
        })
    }

    pub fn export(&self, ty: &Type) -> Value {
        let each = |element| self.items().iter().map(move |item| item.export(element));
        match (self, ty) {
            (&Datum::Bool(value), _) => value.into(),
            (&Datum::Int(value), _) => value.into(),
            (&Datum::Float(value), _) => value.into(),
            (&Datum::Char(value), _) => value.into(),
            (Datum::Tuple(fields), Type::Record(types)) => {
                Value::record(fields.iter().zip(types.iter()).map(|(field, ty)| field.export(ty)))
            }
            (Datum::Tuple(_), Type::Tuple(element)) => Value::tuple((**element).clone(), each(element)),
            (Datum::Set(_), Type::Set(element)) => Value::set((**element).clone(), each(element)),
            _ => unreachable!("{self:?} is no {ty}"),
        }
    }
}

impl From<Scalar> for Datum {
    fn from(scalar: Scalar) -> Datum {
        match scalar {
            Scalar::Bool(value) => Datum::Bool(value),
            Scalar::Int(value) => Datum::Int(value),
            Scalar::Float(bits) => Datum::Float(f64::from_bits(bits)),
            Scalar::Char(value) => Datum::Char(value),
        }
    }
}

impl Ord for Datum {
    fn cmp(&self, other: &Datum) -> Ordering {
        match (self, other) {
            (Datum::Bool(a), Datum::Bool(b)) => a.cmp(b),
            (Datum::Int(a), Datum::Int(b)) => a.cmp(b),
            (Datum::Float(a), Datum::Float(b)) => order_floats(*a, *b),
            (Datum::Char(a), Datum::Char(b)) => a.cmp(b),
            _ => self.items().cmp(other.items()),
        }
    }
}

impl PartialOrd for Datum {
    fn partial_cmp(&self, other: &Datum) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Datum {
    fn eq(&self, other: &Datum) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Datum {}

/// The indices of an element. `0.0` and `-0.0` are different keys, as a right side can tell them apart.
#[derive(Clone)]
pub struct Key(pub Rc<[Datum]>);

impl Ord for Key {
    fn cmp(&self, other: &Key) -> Ordering {
        self.0.cmp(&other.0).then_with(|| order_zeros(&self.0, &other.0))
    }
}

impl PartialOrd for Key {
    fn partial_cmp(&self, other: &Key) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Key) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Key {}

fn order_zeros(a: &[Datum], b: &[Datum]) -> Ordering {
    a.iter().zip(b).map(|(a, b)| a.order_zeros(b)).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}

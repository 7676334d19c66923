//! The order of widening: `bool < int < float`, a written-out tuple below a tuple of any length, and `Never` below all.

use crystal_value::Type;

use crate::abridged;

/// The least type that both widen to.
pub fn join(a: &Type, b: &Type) -> Option<Type> {
    use Type::*;
    Some(match (a, b) {
        _ if a == b => a.clone(),
        (Never, other) | (other, Never) => other.clone(),
        (Bool, Int) | (Int, Bool) => Int,
        (Bool | Int, Float) | (Float, Bool | Int) => Float,
        (Set(a), Set(b)) => Type::set(join(a, b)?),
        (Record(a), Record(b)) if a.len() == b.len() => {
            Record(a.iter().zip(b.iter()).map(|(a, b)| join(a, b)).collect::<Option<_>>()?)
        }
        (Record(_) | Tuple(_), Record(_) | Tuple(_)) => Type::tuple(join(&element(a)?, &element(b)?)?),
        _ => return None,
    })
}

pub fn widens_to(from: &Type, to: &Type) -> bool {
    join(from, to).as_ref() == Some(to)
}

/// The type that the elements of a tuple or set share.
pub fn element(ty: &Type) -> Option<Type> {
    match ty {
        Type::Never => Some(Type::Never),
        Type::Record(fields) => fields.iter().try_fold(Type::Never, |all, field| join(&all, field)),
        _ => ty.element().cloned(),
    }
}

pub fn is_number(ty: &Type) -> bool {
    matches!(ty, Type::Bool | Type::Int | Type::Float)
}

pub fn is_tuple(ty: &Type) -> bool {
    matches!(ty, Type::Record(_) | Type::Tuple(_))
}

pub fn depth(ty: &Type) -> usize {
    match ty {
        Type::Record(fields) => 1 + fields.iter().map(depth).max().unwrap_or(0),
        _ => ty.element().map_or(0, |element| 1 + depth(element)),
    }
}

/// Whether values of these types have too many leaves, all told, to be handled one by one.
pub fn are_large<'t>(types: impl IntoIterator<Item = &'t Type>) -> bool {
    const MOST_LEAVES: usize = 32;
    fn count<'t>(types: impl IntoIterator<Item = &'t Type>, so_far: usize) -> Option<usize> {
        types.into_iter().try_fold(so_far, |so_far, ty| match ty {
            Type::Record(fields) => count(&fields[..], so_far),
            _ => (so_far < MOST_LEAVES).then_some(so_far + 1),
        })
    }
    count(types, 0).is_none()
}

/// Whether widening from one type to the other forgets only lengths.
pub fn keeps_scalars(from: &Type, to: &Type) -> bool {
    match (from, to) {
        (Type::Record(from), Type::Record(to)) => from.iter().zip(to.iter()).all(|(from, to)| keeps_scalars(from, to)),
        (Type::Record(from), Type::Tuple(to)) => from.iter().all(|from| keeps_scalars(from, to)),
        (Type::Tuple(from), Type::Tuple(to)) | (Type::Set(from), Type::Set(to)) => keeps_scalars(from, to),
        _ => from == to || *from == Type::Never,
    }
}

/// Whether the first type has a float where the second has an int or a bool.
pub fn has_float_for_int(given: &Type, wanted: &Type) -> bool {
    match (given, wanted) {
        (Type::Float, _) => matches!(wanted, Type::Bool | Type::Int),
        (Type::Record(given), Type::Record(wanted)) if given.len() == wanted.len() => {
            given.iter().zip(wanted.iter()).any(|(given, wanted)| has_float_for_int(given, wanted))
        }
        (Type::Never, _) => false,
        _ => element(given).zip(element(wanted)).is_some_and(|(given, wanted)| has_float_for_int(&given, &wanted)),
    }
}

/// Whether a value of this type can differ from itself.
pub fn may_hold_nan(ty: &Type) -> bool {
    match ty {
        Type::Record(fields) => fields.iter().any(may_hold_nan),
        Type::Tuple(element) => may_hold_nan(element),
        _ => *ty == Type::Float,
    }
}

/// The type as an error message names it, such as "a tuple `[int]`".
pub fn describe(ty: &Type) -> String {
    match ty {
        Type::Never => "nothing".into(),
        Type::Int => "an int".into(),
        Type::Bool | Type::Float | Type::Char => format!("a {ty}"),
        Type::Tuple(_) if ty.is_text() => "text".into(),
        Type::Tuple(element) if **element == Type::Never => "an empty tuple".into(),
        Type::Set(element) if **element == Type::Never => "an empty set".into(),
        Type::Record(_) | Type::Tuple(_) => format!("a tuple `{}`", abridged(ty)),
        Type::Set(_) => format!("a set `{}`", abridged(ty)),
    }
}

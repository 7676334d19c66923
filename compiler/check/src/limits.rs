//! The stated limits, which bound the time and memory that checking takes.

use crystal_source::{Diagnostic, Span};
use crystal_value::Type;

use crate::Checked;

/// How deeply tuples and sets may nest in a type.
pub const MAX_TYPE_DEPTH: usize = 100;
/// How many parts a type may have, besides one for each expression of the program.
pub const MAX_TYPE_PARTS: usize = 1 << 16;
/// How many specialisations of one function may each lead to the next.
pub const MAX_NESTED_SPECIALISATIONS: u32 = 100;
/// How many expressions all specialisations may hold, besides [`COPIES`] for each expression of the program.
pub const MAX_EXPRESSIONS: usize = 1_000_000;
pub const COPIES: usize = 8;
/// How deeply expressions may nest, counted through the definitions that they use.
pub const MAX_DEPTH: usize = 200_000;
/// How often the type of a recursive result, or of a fold, may become deeper.
pub const MAX_DEEPENINGS: u32 = 8;
/// How many errors one run shows.
pub const MAX_ERRORS: usize = 20;

/// `written` is the number of expressions in the program.
pub fn check_type(ty: &Type, written: usize, span: Span) -> Checked<()> {
    fn fits(ty: &Type, depth: usize, parts: &mut usize) -> bool {
        let inner = match ty {
            Type::Record(fields) => &fields[..],
            _ => ty.element().map(std::slice::from_ref).unwrap_or_default(),
        };
        *parts = parts.saturating_sub(inner.len());
        inner.is_empty() || depth > 0 && *parts > 0 && inner.iter().all(|ty| fits(ty, depth - 1, parts))
    }
    let mut parts = MAX_TYPE_PARTS + written;
    if fits(ty, MAX_TYPE_DEPTH, &mut parts) {
        return Ok(());
    }
    let message = match parts {
        0 => format!("this value's type has more than {MAX_TYPE_PARTS} parts"),
        _ => format!("this value nests tuples and sets more than {MAX_TYPE_DEPTH} deep"),
    };
    let help = "a type cannot depend on the depth of a recursion: keep a tree as a tuple of nodes that hold indices";
    Err(Diagnostic::new(message).at(span, "").help(help).into())
}

/// The errors to show: the first few, one for each place.
pub fn first_errors(errors: Vec<Diagnostic>) -> Vec<Diagnostic> {
    let mut places = rustc_hash::FxHashSet::default();
    let mut errors: Vec<_> = errors.into_iter().filter(|e| e.span().is_none_or(|span| places.insert(span))).collect();
    errors.sort_by_key(Diagnostic::span);
    if errors.len() > MAX_ERRORS {
        let hidden = errors.drain(MAX_ERRORS..).len();
        errors[MAX_ERRORS - 1].notes.push(format!("{} not shown", crate::count(hidden, "more error")));
    }
    errors
}

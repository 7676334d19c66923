//! Why a result is undefined, in the terms that both engines report.

use crystal_source::Span;

use crate::Prim;

/// Each cause comes with the values that its comment lists.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    /// The operands, from which the message tells overflow from division by zero and the rest.
    Prim(Prim),
    /// None.
    SumOverflow,
    /// The index and the length. Also for `update`.
    IndexOutside,
    /// The arguments.
    OutsideDomain { equation: String },
    /// None.
    NoGuard,
    /// None. Holds the operator as written, such as `\max`.
    EmptyReduction(String),
    /// None. Holds `first`, `argmin` or `argmax`.
    NothingFound(&'static str),
    /// The two lengths.
    LengthsDiffer,
    /// The pattern's length and the tuple's.
    PatternLength,
    /// The key and the number of groups.
    KeyOutside,
    /// The number of groups.
    NegativeCount,
    /// The message.
    Fail,
}

/// One of the places that led to an undefined value. It comes with one value for each name or parameter.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// A call of a function, or a read of a constant or an element.
    Call { name: String, span: Span },
    /// The binding of a generator's variables.
    Indices { names: Vec<String>, span: Span },
}

//! Why a result is undefined, in the terms that both engines report.

mod message;

use crystal_source::Span;
use crystal_value::Value;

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
    /// The float.
    EndOfChain,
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

/// Why a run gave no results.
#[derive(Clone, Debug)]
pub enum Fault {
    Undefined {
        cause: Cause,
        span: Span,
        values: Vec<Value>,
        trace: Trace,
    },
    /// `members` need not be all `size` elements of the cycle: a message shows the first [`Member::SHOWN`].
    Cycle {
        problem: CycleProblem,
        members: Vec<Member>,
        size: usize,
        trace: Trace,
    },
    Limit {
        limit: Limit,
        trace: Trace,
    },
    /// Neither the table of a system nor its needed elements fit in memory. Holds one of its equations.
    TableTooLarge {
        equation: String,
        span: Span,
    },
    /// A bug in the compiler, with what is known of it.
    Internal(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CycleProblem {
    NoStart,
    /// The values came back to those of an earlier round.
    Repeats,
    /// Holds the limit.
    TooManyRounds(u64),
}

/// An element of an equation that takes part in a cycle.
#[derive(Clone, Debug)]
pub struct Member {
    pub equation: String,
    /// Of the equation's definition.
    pub span: Span,
    pub arguments: Vec<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Memory,
    Stack,
}

/// The places that led to a fault, innermost first, without the middle of a long chain.
#[derive(Clone, Debug)]
pub struct Trace<Step = (Place, Vec<Value>)> {
    steps: Vec<Step>,
    omitted: usize,
}

const INNERMOST_STEPS: usize = 8;
const OUTERMOST_STEPS: usize = 4;

impl Member {
    pub const SHOWN: usize = 8;
}

impl<Step> Trace<Step> {
    /// Adds a step outside all others.
    pub fn push(&mut self, step: Step) {
        if self.steps.len() == INNERMOST_STEPS + OUTERMOST_STEPS {
            self.steps.remove(INNERMOST_STEPS);
            self.omitted += 1;
        }
        self.steps.push(step);
    }

    /// Lets an engine gather steps in a cheap form of its own, and describe only those that are kept.
    pub fn map<T>(self, describe: impl FnMut(Step) -> T) -> Trace<T> {
        Trace { steps: self.steps.into_iter().map(describe).collect(), omitted: self.omitted }
    }
}

impl<Step> Default for Trace<Step> {
    fn default() -> Self {
        Trace { steps: Vec::new(), omitted: 0 }
    }
}

impl<Step> FromIterator<Step> for Trace<Step> {
    fn from_iter<I: IntoIterator<Item = Step>>(steps: I) -> Self {
        let mut trace = Trace::default();
        steps.into_iter().for_each(|step| trace.push(step));
        trace
    }
}

//! The macro-parallel machine of the report's section 3, as a structured program in single assignment form.
//!
//! A [`Step`] outside every [`Axis`] runs on the host; one inside runs on each processor of that space, whose
//! registers are its local variables. Records are flattened to their leaves, so a register holds a scalar, a
//! tuple or set, a table or a slot. Only `Fetch`, `Get`, `Read` and `Force` see another processor's memory.
//!
//! A register is defined once in the whole program. It is visible to the later steps of its block, and to the
//! procedures that capture it. Tuples, sets and tables live on the hyper-stack, as long as a register needs them.

use crystal_core::{Cause, Comparison, Place, Prim, Scalar};
use crystal_source::Span;
use crystal_value::Type;

macro_rules! ids {
    ($($id:ident => $field:ident: $item:ty),*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $id(pub u32);

        impl std::ops::Index<$id> for Program {
            type Output = $item;

            fn index(&self, id: $id) -> &$item {
                &self.$field[id.0 as usize]
            }
        }

        impl std::ops::IndexMut<$id> for Program {
            fn index_mut(&mut self, id: $id) -> &mut $item {
                &mut self.$field[id.0 as usize]
            }
        }
    )*};
}

ids!(Reg => regs: RegInfo, ProcId => procs: Proc, SystemId => systems: System, TableId => tables: Table,
     LiteralId => literals: Literal);

#[derive(Clone, Debug, Default)]
pub struct Program {
    pub regs: Vec<RegInfo>,
    /// Those that `main` does not reach are dead: see [`Program::reachable`].
    pub procs: Vec<Proc>,
    pub systems: Vec<System>,
    pub tables: Vec<Table>,
    pub literals: Vec<Literal>,
    /// How many ports have been numbered.
    pub ports: u32,
    /// Takes the leaves of the inputs, and gives the leaves of the outputs.
    pub main: ProcId,
    pub inputs: Vec<Type>,
    pub outputs: Vec<Type>,
}

#[derive(Clone, Debug)]
pub struct RegInfo {
    pub kind: Kind,
    pub name: Option<String>,
    /// For an int, bounds on every value that it takes.
    pub range: crate::Interval,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Never a record, nor `Never`.
    Value(Type),
    Table(TableId),
    /// The slot of a lazy constant that this procedure computes.
    Lazy(ProcId),
    /// The slot of a system whose elements are computed on demand.
    System(SystemId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atom {
    Reg(Reg),
    Scalar(Scalar),
}

#[derive(Clone, Debug, Default)]
pub struct Proc {
    pub name: String,
    pub params: Vec<Reg>,
    /// The registers that it, and all that it calls or opens, read from outside it. They are visible at each
    /// `Call` of it, or just after the `Open` of its slot. Set by [`Program::find_captures`], which leaves out
    /// the [`Program::globals`].
    pub captures: Vec<Reg>,
    pub body: Block,
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub steps: Vec<Step>,
    pub results: Vec<Atom>,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub results: Vec<Reg>,
    pub op: Op,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Op {
    /// A local computation. If `checked`, it fails with [`Cause::Prim`] where it is undefined; otherwise it is
    /// known to be defined.
    Compute {
        prim: Prim,
        args: Vec<Atom>,
        checked: bool,
    },
    /// `condition`, `then`, `otherwise`: picks one of two values that exist already.
    Select(Atom, Atom, Atom),
    /// Fails unless the condition holds.
    Check {
        condition: Atom,
        failure: Failure,
    },
    /// Always fails. Its results, of any kinds, stand for the values that the steps after it would read.
    Fail(Failure),
    If {
        condition: Atom,
        then: Block,
        otherwise: Block,
    },
    /// Runs the block, and adds the place to the report of a failure in it. Only traced programs have these.
    Trace {
        place: Place,
        values: Vec<Shown>,
        body: Block,
    },
    Call {
        proc: ProcId,
        args: Vec<Atom>,
    },

    /// The number of elements of a tuple or set.
    Size(Reg),
    /// The leaves of an element of a tuple or set. The index is known to be inside it.
    Fetch {
        source: Reg,
        index: Atom,
        route: Route,
    },
    /// Distributes a constant tuple.
    Literal(LiteralId),
    Collective(Collective, Vec<Atom>),

    /// Allocates the space, runs the body on each processor, and gives its results as a tuple nested one level for
    /// each axis. No end of an axis depends on another axis.
    Map {
        space: Vec<Axis>,
        body: Block,
    },
    /// Runs the body on each processor of an axis, for the sake of its `Send`s and `Put`s. No processor `Get`s a
    /// cell that another `Put`s.
    Forall {
        axis: Axis,
        body: Block,
    },
    /// Runs the body, and combines what its `Send`s to the `port` deliver in the order of their indices.
    Collect {
        port: Port,
        collector: Collector,
        body: Block,
    },
    /// Sends the leaves of one value to an enclosing `Collect` of the same procedure. For [`Collector::Beta`], a
    /// key that is known to be in range comes first.
    Send {
        port: Port,
        values: Vec<Atom>,
    },
    /// The inclusive parallel prefix of a tuple.
    Scan {
        source: Reg,
        merge: Merge,
    },
    /// Bounded or unbounded iteration. The `state` starts as `initial`; the body gives a bool, true to go on, and
    /// then the next state. The results are the last state. With an axis, it also ends after the last index.
    Iterate {
        axis: Option<Axis>,
        state: Vec<Reg>,
        initial: Vec<Atom>,
        body: Block,
    },

    /// Opens the slot that is its one result, of kind `Lazy` or `System`, until the end of the block. It computes
    /// nothing: this is the downward phase of the hyper-stack.
    Open,
    /// The results of a lazy constant's procedure, which has no parameters and runs at most once.
    Force(Reg),
    /// The leaves of an element of an equation, computed on demand. `index` holds the leaves of the arguments.
    Read {
        slot: Reg,
        equation: usize,
        index: Vec<Atom>,
    },

    /// Allocates the table that is its one result, with cells for the indices from `low` to `high` inclusive on each
    /// axis, and no values in them. With a `window` of w, at least 1, indices on the first axis that are w apart may
    /// share cells, and `high[0]` may be far away. If the cells do not fit in memory, it fails with `too_large`.
    Allocate {
        low: Vec<Atom>,
        high: Vec<Atom>,
        window: Option<Atom>,
        too_large: Replay,
    },
    /// The leaves of a cell that is known to be in the table and to have its value.
    Get {
        table: Reg,
        index: Vec<Atom>,
        route: Route,
    },
    /// The tuple of `length` cells along the last axis from `index`, which shares the table's memory. The cells are
    /// plain ints or floats that no later step stores, and the axis has no window.
    Row {
        table: Reg,
        index: Vec<Atom>,
        length: Atom,
    },
    /// Stores a processor's own cell.
    Put {
        table: Reg,
        index: Vec<Atom>,
        values: Vec<Atom>,
    },
    Wavefront(Box<Wavefront>),
}

/// One dimension of a processor space, or the range of a loop index: the ints between the ends, in ascending order
/// unless `down`. The ends may be any ints, and it may be empty.
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub index: Reg,
    pub low: End,
    pub high: End,
    pub down: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct End {
    pub value: Atom,
    pub strict: bool,
}

/// How a communication's source is related to the processor that asks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Route {
    /// At a constant offset on each axis.
    Shift(Vec<i64>),
    CyclicShift,
    Broadcast,
    Permutation,
    #[default]
    General,
}

#[derive(Clone, Debug)]
pub enum Failure {
    Undefined(Cause, Vec<Shown>),
    Replay(Replay),
}

/// A value for an error message: its type and its leaves.
#[derive(Clone, Debug)]
pub struct Shown {
    pub ty: Type,
    pub leaves: Vec<Atom>,
}

/// A guess about a system that proved wrong. The run starts again without it, which is safe because nothing ever
/// overwrites an input. Any other failure in the `Sweep` of a system becomes `Demand`, as the cell may be unneeded.
#[derive(Clone, Copy, Debug)]
pub enum Replay {
    /// Compute its elements on demand.
    Demand(SystemKey),
    /// Its table does not fit, so compute its elements on demand, in the hope that few are needed.
    TooLarge(SystemKey),
    /// Its sweep would take very long, so first see whether a few elements on demand will do.
    Probe(SystemKey),
    /// Give its cells 64 bits.
    Widen(SystemKey),
    /// Keep at least this many steps.
    Keep(SystemKey, Atom),
}

/// Names a system across compilations of one core program.
pub type SystemKey = crystal_core::SystemId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Port(pub u32);

#[derive(Clone, Debug)]
pub enum Collector {
    /// Gives the tuple of all that was sent.
    Pack,
    /// Gives whether anything was sent, and then the leaves of the merged value. If nothing was, these are the
    /// identities of a [`Merge::Leafwise`], and otherwise must not be read.
    Merge { merge: Merge, grouping: Grouping },
    /// Gives the tuple of the merged values of the keys from 0 to `count`, with the identities where there are none.
    /// No leaf is a float sum or product, so the order is free.
    Beta { count: Atom, prims: Vec<Prim> },
    /// Collects nothing, and gives the results of the body, which may include tables. A failure in the body, other
    /// than a replay, becomes [`Replay::Demand`].
    Sweep(SystemKey),
}

#[derive(Clone, Debug)]
pub enum Merge {
    /// `Add`, `Multiply`, `Min`, `Max`, `And`, `Or` or `Xor` for each scalar leaf. The identity of a float sum is
    /// -0.0. In a `Collect`, an int sum fails, with [`Cause::SumOverflow`], only if its total does not fit.
    Leafwise(Vec<Prim>),
    /// An `associative` function may be regrouped, but never reordered.
    Function { left: Vec<Reg>, right: Vec<Reg>, body: Block, associative: bool },
}

/// Fixes the bits of a merge that involves floats, before threads or lanes are chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grouping {
    /// Every grouping gives the same value.
    Free,
    /// One fold from the left.
    Left,
    /// The body has one outermost `Forall`. Each run of this many of its indices is folded from the left, and then
    /// so are the results of the runs.
    Runs(u32),
}

/// Operations on whole tuples and sets, which the runtime performs in parallel. Operands of any type are given as
/// their leaves.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Collective {
    /// The leaves of this many elements, to the tuple of them.
    Make(usize),
    /// `(tuple or set, start, length)`, known to be inside it unless the length is 0, to a tuple that shares its memory.
    Slice,
    /// Two or more tuples.
    Concat,
    /// `(tuple, index, element…)`, with the index known to be inside it.
    Update,
    /// Of two tuples or two sets: see [`crystal_core::Builtin::Compare`].
    Compare(Comparison),
    /// Of two tuples or two sets: see [`crystal_core::Builtin::Order`].
    Order,
    /// `(tuple or set, element…)`
    Member,
    Union,
    Intersect,
    Minus,
    ToSet,
    Sorted,
    /// `(keys)` to the int tuples `order` and `starts`: the positions of the g-th distinct key in ascending order are
    /// `order[starts[g] <= i < starts[g+1]]`, ascending.
    Group,
    /// `(keys, low, count)` to `order` and `starts` likewise, for the `count` int keys from `low`. Others are left out.
    Buckets,
    /// `(order, starts)` from `Group`, to the tuple of the number of each position's group.
    GroupNumbers,
    /// A tuple of bools, to a tuple of ints that hold 64 of them each.
    Bits,
    /// `(base, left, right, columns)`, of which the first three are tuples of `Bits`, to the rows of bools of the least
    /// relation `R` that contains `base`, `left∘R`, `R∘right` and, if `transitive`, `R∘R`. The sizes fit each other,
    /// but `left` and `right` may be empty.
    Closure {
        transitive: bool,
    },
}

/// A constant tuple.
#[derive(Clone, Debug)]
pub struct Literal {
    pub element: Type,
    pub length: usize,
    /// The leaves of all the elements, in order.
    pub leaves: Vec<LiteralLeaf>,
}

#[derive(Clone, Copy, Debug)]
pub enum LiteralLeaf {
    Scalar(Scalar),
    /// An earlier literal.
    Tuple(LiteralId),
}

/// A system as the report's section 4.3 interprets it: each element that is asked for is a processor, and those in
/// a cycle go through rounds until no change bit is set. The mapping replaces this by sweeps where it can.
#[derive(Clone, Debug)]
pub struct System {
    pub key: SystemKey,
    pub recursive: bool,
    pub equations: Vec<Equation>,
}

#[derive(Clone, Debug)]
pub struct Equation {
    pub name: String,
    pub span: Span,
    pub params: Vec<Type>,
    pub result: Type,
    /// Whether it has an `over`. If so, `element` begins by checking it, with [`Cause::OutsideDomain`].
    pub declared: bool,
    /// The leaves of the indices, to the leaves of the element.
    pub element: ProcId,
    /// The leaves of the indices, to the leaves of the start value.
    pub start: Option<(StartKind, ProcId)>,
    /// For int indices: no parameters, to the least and greatest value of each index in turn. It is a hint that
    /// makes the table dense if that fits. It may fail, and indices outside it must work too.
    pub bounds: Option<ProcId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StartKind {
    Default,
    From,
}

/// The storage of a swept equation: a dense array for each leaf of its cells, the last axis varying fastest.
#[derive(Clone, Debug)]
pub struct Table {
    pub name: String,
    pub rank: usize,
    /// Whether its `Allocate` has a window.
    pub windowed: bool,
    /// Scalars only.
    pub leaves: Vec<Type>,
    pub narrow: Option<Narrow>,
}

/// Int leaves are stored in 32 bits, and lie in `-2^bits <= v < 2^bits`. A `Put` of any other value fails with
/// [`Replay::Widen`].
#[derive(Clone, Copy, Debug)]
pub struct Narrow {
    pub bits: u8,
    pub system: SystemKey,
}

/// A space-time mapping of two axes, in which a processor needs only those that are no later on either axis (in
/// that axis's direction). Tiles therefore run in wavefront order, and a diagonal's processors all at once. The body
/// runs for its `Put`s, and for `Send`s whose grouping is free and whose merge is leafwise.
#[derive(Clone, Debug)]
pub struct Wavefront {
    pub rows: Axis,
    pub columns: Axis,
    pub body: Block,
    pub systolic: Option<Systolic>,
}

/// Set if the wavefront's own `tables` have just these two axes, each is `Put` at `[row, column]`, and every `Get`
/// of one is a [`Route::Shift`] from there to a cell that this wavefront stores. Values can then flow from diagonal
/// to diagonal, and only tile edges and the kept rows have to reach the tables.
#[derive(Clone, Debug)]
pub struct Systolic {
    pub tables: Vec<Reg>,
    /// The greatest distance of a shift, in rows and in columns.
    pub reach: [u32; 2],
    /// Later steps read only this many of the last rows, or none if it is 0. The tables' windows are no smaller,
    /// and greater than `reach[0]`.
    pub kept_rows: Atom,
}

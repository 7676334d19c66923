//! Loop nests over machine words and explicit memory, structured and in single assignment form.
//!
//! An operation may *fail*. Control then goes to the handler of the innermost enclosing [`Op::Try`], or else the
//! function returns and the call of it fails in turn. The IR does not know why: handlers tell the runtime.
//!
//! Only the vectoriser writes vectors, and only in the *kernels* that it adds: see [`Op::Launch`].

pub use crystal_elementary::Function as Elementary;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FunctionId(pub u32);

/// Ints of every source width, chars and addresses are all `Int`, of 64 bits. The vectoriser narrows them again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ty {
    Bool,
    Int,
    Float,
    /// This many lanes, which fill one register. A *mask* is a vector of ints, with -1 for true and 0 for false.
    Vector(Lane, u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Lane {
    I16,
    I32,
    I64,
    F64,
}

#[derive(Clone, Debug, Default)]
pub struct Module {
    pub functions: Vec<Function>,
}

#[derive(Clone, Debug, Default)]
pub struct Function {
    pub name: String,
    /// The type of each [`Value`].
    pub types: Vec<Ty>,
    pub params: Vec<Value>,
    /// An entry is an `extern "C" fn(usize, …) -> bool` of its `Int` parameters, which returns true if it failed and
    /// has no results. Others have any parameters and results, and only `Call` reaches them.
    pub entry: bool,
    pub results: Vec<Ty>,
    pub body: Block,
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub insts: Vec<Inst>,
    pub results: Vec<Value>,
}

#[derive(Clone, Debug)]
pub struct Inst {
    pub results: Vec<Value>,
    pub op: Op,
}

#[derive(Clone, Debug)]
pub enum Op {
    Bool(bool),
    Int(i64),
    Float(f64),
    Unary(Unary, Value),
    Binary(Binary, Value, Value),
    /// Signed for ints; for bools, false is less than true; for floats, false on a NaN unless `NotEqual`.
    Compare(Comparison, Value, Value),
    /// `condition`, `then`, `otherwise`
    Select(Value, Value, Value),
    /// Int `Add`, `Subtract` or `Multiply` that, on overflow, runs `on_failure` and fails.
    Checked {
        op: Binary,
        left: Value,
        right: Value,
        on_failure: Block,
    },
    /// Unless the condition holds, runs `on_failure` and fails.
    Check {
        condition: Value,
        on_failure: Block,
    },
    /// Fails. Its results stand for values that the unreachable instructions after it would read.
    Fail,
    /// Gives the results of `body`. If that fails, runs `on_failure` and fails.
    Try {
        body: Block,
        on_failure: Block,
    },
    If {
        condition: Value,
        then: Block,
        otherwise: Block,
    },
    For(Box<For>),
    /// The `state` starts as `initial`. The body gives a bool, true to go on, and then the next state. The results
    /// are the last state.
    While {
        state: Vec<Value>,
        initial: Vec<Value>,
        body: Block,
    },

    /// Valid only after the checks and conditions that come before it.
    Load(Address, Cell),
    /// A `Load` from an array that has `length` cells from the base, any of which may be read. A short one can then be
    /// a table in registers.
    Fetch {
        address: Address,
        cell: Cell,
        length: Value,
    },
    /// Loads an `Int`, with acquire ordering. It may be done early, but then a `Load` that it guards is too.
    LoadAcquire(Address),
    Store(Address, Cell, Value),
    /// The address of this many bytes in the function's native frame, aligned to 16.
    Local(u32),
    /// The address of an entry.
    AddressOf(FunctionId),
    Call(FunctionId, Vec<Value>),
    /// Calls an `extern "C"` function of `i64`, `f64` and `bool` arguments, with at most one such result.
    CallExternal(External, Vec<Value>),
    /// The native stack pointer, for the check that lets the stack grow.
    StackPointer,

    /// Calls a kernel, which is an entry with one parameter, and gives whether it failed.
    ///
    /// A kernel has no calls, handlers or `Checked`, and its scalars are ints and bools that are never divided. On
    /// vectors, `Unary`, `Binary`, `Compare` and `Select` work lane by lane, with masks for bools. They leave out
    /// conversions, bit counts, elementary functions and the division of ints, and compare ints only by `Equal` and `Less`.
    Launch(FunctionId, Value),
    Vector(VectorOp),
    /// Loads one lane into all.
    Broadcast(Address),
    /// Loads consecutive cells, or gathers them if the index is a vector. Lanes that are masked off are 0.
    LoadVector(Access),
    /// Stores consecutive cells.
    StoreVector(Access, Value),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum VectorOp {
    /// These bits in every lane.
    Constant(i64),
    /// The number of each lane.
    Ramp,
    /// An int in every lane.
    Splat(Value),
    /// Half 0 or half 1 of the lanes, with their signs extended to twice the bits.
    Widen(Value, u8),
    /// The low halves of the lanes of one vector, and then of another.
    Narrow(Value, Value),
    /// Lane `i` takes lane `i xor` this.
    Exchange(Value, u8),
    /// Each lane takes the lane that the low bits of its index name. 64-bit lanes need 512 bits for this.
    Permute(Value, Value),
    /// Likewise from the lanes of two vectors, with 512 bits.
    Pick(Value, Value, Value),
    Shift(Binary, Value, u8),
    /// `Min` or `Max` of floats, with any result for a NaN.
    Extreme(Binary, Value, Value),
    /// The mask of the lanes where either float is a NaN.
    Unordered(Value, Value),
    /// The product of 64-bit lanes that fit in 32 bits.
    ShortMultiply(Value, Value),
    /// Of 64-bit lanes.
    ToFloat(Value),
    /// The same bits in other lanes.
    Reinterpret(Value),
    /// The bool that tells whether any int is negative.
    Any(Value),
}

/// A cell in a vector has the lane that [`Cell::lane`] gives, and so have a mask and a vector of indices, as ints.
/// Bools are 0 or 1 here. Bools and shorts are never gathered, and masked only with 512 bits.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub address: Address,
    pub cell: Cell,
    pub mask: Option<Value>,
}

/// Runs `index` from `start` up to but not including `end`. The `state` starts as `initial`, the body gives the next
/// state, and the results are the last.
#[derive(Clone, Debug)]
pub struct For {
    pub index: Value,
    pub start: Value,
    pub end: Value,
    pub state: Vec<Value>,
    pub initial: Vec<Value>,
    pub body: Block,
    pub order: Order,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Sequential,
    /// No iteration loads what another stores, or stores where it has loaded before. So iterations may run side by
    /// side, or more than once. The state is a set of reductions: each is only ever combined, conditionally or not,
    /// with a value that does not depend on it. These may be reordered, apart from float sums and products.
    Independent,
}

/// `base + index * scale + offset`, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub base: Value,
    pub index: Option<Value>,
    pub scale: u32,
    pub offset: i32,
}

/// How a value lies in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cell {
    /// One byte, 0 or 1.
    Bool,
    /// A signed 16-bit int that is known to lie in `-limit <= v < limit`.
    Short {
        limit: u16,
    },
    /// A signed 32-bit int that is known to lie in `-2^bits <= v < 2^bits`.
    Narrow {
        bits: u8,
    },
    Int,
    Float,
}

#[derive(Clone, Copy, Debug)]
pub struct External {
    pub name: &'static str,
    pub address: usize,
    /// Its result depends only on its arguments, and it has no effect.
    pub pure: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    /// Of a bool.
    Not,
    /// Of a float, or of an int with wrapping.
    Negate,
    Abs,
    Sqrt,
    Elementary(Elementary),
    /// Float to float; `Nearest` takes halves to even.
    Floor,
    Ceil,
    Nearest,
    Popcount,
    TrailingZeros,
    BoolToInt,
    IntToFloat,
    /// Of a whole float that is known to fit.
    FloatToInt,
}

/// Int arithmetic wraps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    /// Of floats.
    Divide,
    /// Of ints, rounding down. By 0, the remainder is 0 and the quotient some int, so they may run ahead of their checks.
    FloorDiv,
    FloorMod,
    /// Of any type. A NaN wins, and -0.0 is less than 0.0.
    Min,
    Max,
    /// Of bools or ints.
    And,
    Or,
    Xor,
    /// By a count from 0 to 63.
    ShiftLeft,
    ShiftRightLogical,
    ShiftRightArithmetic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
}

impl Address {
    pub fn at(base: Value, offset: i32) -> Address {
        Address { base, index: None, scale: 1, offset }
    }

    pub fn item(base: Value, index: Value, cell: Cell) -> Address {
        Address { base, index: Some(index), scale: cell.bytes(), offset: 0 }
    }
}

impl Lane {
    /// The cell that holds any value of it.
    pub fn cell(self) -> Cell {
        match self {
            Lane::I16 => Cell::Short { limit: 1 << 15 },
            Lane::I32 => Cell::Narrow { bits: 31 },
            Lane::I64 => Cell::Int,
            Lane::F64 => Cell::Float,
        }
    }

    pub fn bytes(self) -> u32 {
        match self {
            Lane::I16 => 2,
            Lane::I32 => 4,
            Lane::I64 | Lane::F64 => 8,
        }
    }

    /// The lane of the mask that chooses between such lanes.
    pub fn mask(self) -> Lane {
        if self == Lane::F64 { Lane::I64 } else { self }
    }
}

impl Ty {
    pub fn lane(self) -> Option<Lane> {
        if let Ty::Vector(lane, _) = self { Some(lane) } else { None }
    }
}

impl Cell {
    pub fn ty(self) -> Ty {
        match self {
            Cell::Bool => Ty::Bool,
            Cell::Short { .. } | Cell::Narrow { .. } | Cell::Int => Ty::Int,
            Cell::Float => Ty::Float,
        }
    }

    pub fn lane(self) -> Lane {
        match self {
            Cell::Short { .. } => Lane::I16,
            Cell::Bool | Cell::Narrow { .. } => Lane::I32,
            Cell::Int => Lane::I64,
            Cell::Float => Lane::F64,
        }
    }

    pub fn bytes(self) -> u32 {
        if self == Cell::Bool { 1 } else { self.lane().bytes() }
    }
}

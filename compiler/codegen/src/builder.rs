//! Writes functions of the loop IR, one instruction at a time.
//!
//! It folds operations on constants as it goes, so that general code for strides and ends costs nothing where they
//! are known. Its methods take `&self` so that expressions can nest.

use std::cell::RefCell;

use crystal_loops::*;

use crate::sizing;

/// [`sizing::HUGE`] as an int.
pub const HUGE: i64 = sizing::HUGE as i64;

/// Names a function of [`sizing`].
macro_rules! sizing {
    ($name:ident) => {
        crystal_loops::External {
            name: stringify!($name),
            address: $crate::sizing::$name as *const () as usize,
            pure: true,
        }
    };
}

#[derive(Default)]
pub struct Builder {
    functions: RefCell<Vec<Function>>,
    /// The functions being written. A task is written in the middle of the function that starts it.
    drafts: RefCell<Vec<Draft>>,
}

#[derive(Default)]
struct Draft {
    types: Vec<Ty>,
    /// The value of each constant; for a float, its bits.
    constants: Vec<Option<i64>>,
    /// The blocks that are open, the innermost last.
    blocks: Vec<Vec<Inst>>,
}

/// A value, or a constant that stands for one.
pub trait Operand: Copy {
    fn value(self, code: &Builder) -> Value;
}

impl Operand for Value {
    fn value(self, _: &Builder) -> Value {
        self
    }
}

impl Operand for i64 {
    fn value(self, code: &Builder) -> Value {
        code.constant(Ty::Int, self)
    }
}

impl Operand for usize {
    fn value(self, code: &Builder) -> Value {
        code.constant(Ty::Int, self as i64)
    }
}

impl Operand for i32 {
    fn value(self, code: &Builder) -> Value {
        code.constant(Ty::Int, self.into())
    }
}

impl Operand for bool {
    fn value(self, code: &Builder) -> Value {
        code.constant(Ty::Bool, self.into())
    }
}

impl Operand for f64 {
    fn value(self, code: &Builder) -> Value {
        code.constant(Ty::Float, self.to_bits() as i64)
    }
}

/// The address at a constant distance from `base`.
pub fn at(base: Value, offset: usize) -> Address {
    field(base, offset as i32)
}

/// The address of a word of one of the runtime's structures.
pub fn field(base: Value, offset: i32) -> Address {
    Address { base, index: None, scale: 1, offset }
}

/// The address of an item of an array.
pub fn item(base: Value, index: Value, size: usize) -> Address {
    Address { base, index: Some(index), scale: size as u32, offset: 0 }
}

macro_rules! shorthands {
    ($general:ident, $kind:ident: $($name:ident => $op:ident),*) => {$(
        pub fn $name(&self, left: impl Operand, right: impl Operand) -> Value {
            self.$general($kind::$op, left, right)
        }
    )*};
}

/// Functions and values.
impl Builder {
    pub fn finish(self) -> Module {
        Module { functions: self.functions.into_inner() }
    }

    /// Names a function that [`Builder::define`] will write.
    pub fn declare(&self) -> FunctionId {
        let mut functions = self.functions.borrow_mut();
        functions.push(Function::default());
        FunctionId(functions.len() as u32 - 1)
    }

    pub fn define(
        &self,
        id: FunctionId,
        name: String,
        entry: bool,
        params: &[Ty],
        body: impl FnOnce(&[Value]) -> Vec<Value>,
    ) {
        self.drafts.borrow_mut().push(Draft::default());
        let params = self.fresh_all(params);
        let body = self.block(|| body(&params));
        let results = self.types(&body.results);
        let Draft { types, .. } = self.drafts.borrow_mut().pop().expect("the draft was pushed above");
        self.functions.borrow_mut()[id.0 as usize] = Function { name, types, params, entry, results, body };
    }

    fn draft<T>(&self, use_draft: impl FnOnce(&mut Draft) -> T) -> T {
        use_draft(self.drafts.borrow_mut().last_mut().expect("code is written inside a function"))
    }

    fn fresh(&self, ty: Ty) -> Value {
        self.draft(|draft| {
            draft.types.push(ty);
            draft.constants.push(None);
            Value(draft.types.len() as u32 - 1)
        })
    }

    fn fresh_all(&self, types: &[Ty]) -> Vec<Value> {
        types.iter().map(|&ty| self.fresh(ty)).collect()
    }

    pub fn ty(&self, value: Value) -> Ty {
        self.draft(|draft| draft.types[value.0 as usize])
    }

    pub fn types(&self, values: &[Value]) -> Vec<Ty> {
        values.iter().map(|&value| self.ty(value)).collect()
    }

    /// The bits of a value that is a constant.
    pub fn bits(&self, value: Value) -> Option<i64> {
        self.draft(|draft| draft.constants[value.0 as usize])
    }

    /// The value of an int or bool that is a constant.
    pub fn known(&self, value: Value) -> Option<i64> {
        self.bits(value).filter(|_| self.ty(value) != Ty::Float)
    }

    pub fn known_float(&self, value: Value) -> Option<f64> {
        self.bits(value).filter(|_| self.ty(value) == Ty::Float).map(|bits| f64::from_bits(bits as u64))
    }

    fn append(&self, insts: impl IntoIterator<Item = Inst>) {
        self.draft(|draft| draft.blocks.last_mut().expect("a function has a block").extend(insts));
    }

    pub fn emit(&self, op: Op, types: &[Ty]) -> Vec<Value> {
        let results = self.fresh_all(types);
        self.append([Inst { results: results.clone(), op }]);
        results
    }

    pub fn one(&self, op: Op, ty: Ty) -> Value {
        self.emit(op, &[ty])[0]
    }

    pub fn value(&self, operand: impl Operand) -> Value {
        operand.value(self)
    }

    pub fn constant(&self, ty: Ty, bits: i64) -> Value {
        let op = match ty {
            Ty::Bool => Op::Bool(bits != 0),
            Ty::Float => Op::Float(f64::from_bits(bits as u64)),
            _ => Op::Int(bits),
        };
        let value = self.one(op, ty);
        self.draft(|draft| draft.constants[value.0 as usize] = Some(bits));
        value
    }
}

/// Arithmetic and memory.
impl Builder {
    shorthands!(binary, Binary: add => Add, sub => Subtract, mul => Multiply, div => FloorDiv, modulo => FloorMod,
        min => Min, max => Max, and => And, or => Or, xor => Xor, shl => ShiftLeft, shr => ShiftRightLogical);
    shorthands!(compare, Comparison: eq => Equal, ne => NotEqual, lt => Less, le => LessEqual);

    pub fn binary(&self, op: Binary, left: impl Operand, right: impl Operand) -> Value {
        use Binary::*;
        let (left, right) = (self.value(left), self.value(right));
        let ty = self.ty(left);
        match (op, self.known_float(left).zip(self.known_float(right))) {
            (Add, Some((a, b))) => return self.value(a + b),
            (Multiply, Some((a, b))) => return self.value(a * b),
            _ => {}
        }
        let ones = if ty == Ty::Bool { 1 } else { -1 };
        match (op, self.known(left), self.known(right)) {
            (Add, Some(a), Some(b)) => self.value(a.wrapping_add(b)),
            (Subtract, Some(a), Some(b)) => self.value(a.wrapping_sub(b)),
            (Multiply, Some(a), Some(b)) => self.value(a.wrapping_mul(b)),
            (FloorDiv, Some(a), Some(b @ 1..)) => self.value(a.div_euclid(b)),
            (And, Some(a), Some(b)) => self.constant(ty, a & b),
            (Or, Some(a), Some(b)) => self.constant(ty, a | b),
            (ShiftRightLogical, Some(a), Some(b)) => self.value((a as u64 >> b) as i64),
            (Min, Some(a), Some(b)) => self.constant(ty, a.min(b)),
            (Max, Some(a), Some(b)) => self.constant(ty, a.max(b)),
            (Add | Subtract | Or | Xor, _, Some(0)) | (Multiply | FloorDiv, _, Some(1)) => left,
            (Add | Or | Xor, Some(0), _) | (Multiply, Some(1), _) => right,
            (Multiply | And, Some(0), _) => left,
            (Multiply | And, _, Some(0)) => right,
            (And, Some(a), _) if a == ones => right,
            (And, _, Some(b)) if b == ones => left,
            (Or, Some(a), _) if a == ones => left,
            (Or, _, Some(b)) if b == ones => right,
            _ => self.one(Op::Binary(op, left, right), ty),
        }
    }

    pub fn compare(&self, op: Comparison, left: impl Operand, right: impl Operand) -> Value {
        let (left, right) = (self.value(left), self.value(right));
        let Some((a, b)) = self.known(left).zip(self.known(right)) else {
            return self.one(Op::Compare(op, left, right), Ty::Bool);
        };
        self.value(match op {
            Comparison::Equal => a == b,
            Comparison::NotEqual => a != b,
            Comparison::Less => a < b,
            Comparison::LessEqual => a <= b,
            Comparison::Greater => a > b,
            Comparison::GreaterEqual => a >= b,
        })
    }

    pub fn unary(&self, op: Unary, value: Value) -> Value {
        let ty = match op {
            Unary::BoolToInt | Unary::FloatToInt => Ty::Int,
            Unary::IntToFloat => Ty::Float,
            _ => self.ty(value),
        };
        match (op, self.known(value)) {
            (Unary::Not, Some(known)) => self.value(known == 0),
            (Unary::BoolToInt, Some(known)) => self.value(known),
            (Unary::IntToFloat, Some(known)) => self.value(known as f64),
            _ => self.one(Op::Unary(op, value), ty),
        }
    }

    pub fn not(&self, value: Value) -> Value {
        self.unary(Unary::Not, value)
    }

    pub fn select(&self, condition: Value, then: impl Operand, otherwise: impl Operand) -> Value {
        let (then, otherwise) = (self.value(then), self.value(otherwise));
        match self.known(condition) {
            Some(0) => otherwise,
            Some(_) => then,
            None => self.one(Op::Select(condition, then, otherwise), self.ty(then)),
        }
    }

    pub fn select_all(&self, condition: Value, then: &[Value], otherwise: &[Value]) -> Vec<Value> {
        then.iter().zip(otherwise).map(|(&then, &otherwise)| self.select(condition, then, otherwise)).collect()
    }

    /// Rounds the quotient of a count up, with no overflow.
    pub fn div_ceil(&self, count: Value, divisor: impl Operand) -> Value {
        let divisor = self.value(divisor);
        match self.known(divisor) {
            Some(known) => self.div(self.add(count, known - 1), divisor),
            None => self.size(sizing!(div_ceil), &[count, divisor]),
        }
    }

    /// The product of two counts, or else one that no memory holds.
    pub fn saturating_mul(&self, left: Value, right: Value) -> Value {
        match (self.known(left), self.known(right)) {
            (Some(a), Some(b)) => self.value(sizing::product(a as usize, b as usize)),
            (Some(1), _) => right,
            (_, Some(1)) => left,
            _ => self.size(sizing!(product), &[left, right]),
        }
    }

    /// Calls a function of [`sizing`].
    pub fn size(&self, function: External, args: &[Value]) -> Value {
        self.one(Op::CallExternal(function, args.to_vec()), Ty::Int)
    }

    /// The product of two ints as a float, which cannot overflow.
    pub fn rough_product(&self, left: Value, right: Value) -> Value {
        self.mul(self.unary(Unary::IntToFloat, left), self.unary(Unary::IntToFloat, right))
    }

    pub fn load_acquire(&self, address: Address) -> Value {
        self.one(Op::LoadAcquire(address), Ty::Int)
    }

    pub fn load(&self, address: Address, cell: Cell) -> Value {
        self.one(Op::Load(address, cell), cell.ty())
    }

    pub fn load_int(&self, address: Address) -> Value {
        self.load(address, Cell::Int)
    }

    pub fn store(&self, address: Address, cell: Cell, value: impl Operand) {
        self.emit(Op::Store(address, cell, self.value(value)), &[]);
    }

    pub fn local(&self, bytes: usize) -> Value {
        self.one(Op::Local(bytes.max(1) as u32), Ty::Int)
    }

    pub fn address_of(&self, function: FunctionId) -> Value {
        self.one(Op::AddressOf(function), Ty::Int)
    }
}

/// Control.
impl Builder {
    pub fn block(&self, body: impl FnOnce() -> Vec<Value>) -> Block {
        self.draft(|draft| draft.blocks.push(Vec::new()));
        let results = body();
        Block { insts: self.draft(|draft| draft.blocks.pop().expect("the block was pushed above")), results }
    }

    /// A block without results.
    pub fn effects(&self, body: impl FnOnce()) -> Block {
        self.block(|| {
            body();
            Vec::new()
        })
    }

    /// A block that only gives these values.
    pub fn giving(values: &[Value]) -> Block {
        Block { insts: Vec::new(), results: values.to_vec() }
    }

    pub fn branch(&self, condition: Value, then: Block, otherwise: Block) -> Vec<Value> {
        let taken = match self.known(condition) {
            Some(0) => otherwise,
            Some(_) => then,
            None => {
                let types = self.types(&then.results);
                return self.emit(Op::If { condition, then, otherwise }, &types);
            }
        };
        self.append(taken.insts);
        taken.results
    }

    pub fn when(&self, condition: Value, body: impl FnOnce()) {
        self.branch(condition, self.effects(body), Block::default());
    }

    pub fn check(&self, condition: Value, on_failure: Block) {
        if self.known(condition) != Some(1) {
            self.emit(Op::Check { condition, on_failure }, &[]);
        }
    }

    pub fn attempt(&self, body: Block, on_failure: Block) -> Vec<Value> {
        let types = self.types(&body.results);
        self.emit(Op::Try { body, on_failure }, &types)
    }

    /// A counted loop. The body takes the index and the state, and gives the next state and the order of the trips.
    pub fn fold(
        &self,
        range: (impl Operand, impl Operand),
        initial: &[Value],
        body: impl FnOnce(Value, &[Value]) -> (Vec<Value>, Order),
    ) -> Vec<Value> {
        let (start, end, types) = (self.value(range.0), self.value(range.1), self.types(initial));
        let (index, state) = (self.fresh(Ty::Int), self.fresh_all(&types));
        let mut order = Order::Sequential;
        let body = self.block(|| {
            let next;
            (next, order) = body(index, &state);
            next
        });
        self.emit(Op::For(Box::new(For { index, start, end, state, initial: initial.to_vec(), body, order })), &types)
    }

    /// A counted loop without state.
    pub fn each(&self, range: (impl Operand, impl Operand), order: Order, body: impl FnOnce(Value)) {
        self.fold(range, &[], |index, _| {
            body(index);
            (Vec::new(), order)
        });
    }

    /// The body takes the state, and gives whether to go on and the next state.
    pub fn repeat(&self, initial: &[Value], body: impl FnOnce(&[Value]) -> (Value, Vec<Value>)) -> Vec<Value> {
        let types = self.types(initial);
        let state = self.fresh_all(&types);
        let body = self.block(|| {
            let (more, next) = body(&state);
            [vec![more], next].concat()
        });
        self.emit(Op::While { state, initial: initial.to_vec(), body }, &types)
    }
}

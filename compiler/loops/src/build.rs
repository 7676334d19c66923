//! Writes a function, and improves it on the way.
//!
//! An expression that is already in scope is not computed again. One that cannot fail goes outside every loop in
//! which it does not vary. The algebra is in [`crate::fold`].

use rustc_hash::FxHashMap;

use crate::facts::{Facts, Log};
use crate::ir::*;
use crate::range::Range;

pub struct Builder {
    types: Vec<Ty>,
    origins: Vec<Origin>,
    facts: Facts,
    /// The open blocks, from the function's body inwards.
    scopes: Vec<Scope>,
    numbers: FxHashMap<(Expression, Ty), Value>,
    /// Names the contents of memory, so that loads can be numbered.
    memory: u32,
    /// The last number given to a scope or to contents of memory.
    serial: u32,
}

/// What determines a value. Comparisons are never `Greater` or `GreaterEqual`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Expression {
    /// Of a bool, an int or the bits of a float.
    Constant(i64),
    Unary(Unary, Value),
    Binary(Binary, Value, Value),
    Compare(Comparison, Value, Value),
    Select(Value, Value, Value),
    Vector(VectorOp),
    Checked(Binary, Value, Value),
    Load(Address, Cell, u32),
}

#[derive(Clone, Copy)]
struct Origin {
    depth: usize,
    scope: u32,
    expression: Option<Expression>,
}

#[derive(Default)]
struct Scope {
    id: u32,
    insts: Vec<Inst>,
    log: Log,
    /// The depths of the loop bodies among this scope and those around it.
    loops: Vec<usize>,
    memory_at_entry: u32,
}

/// A block that has been written but not yet placed.
pub struct Closed {
    pub block: Block,
    /// Of its results, as they were known inside.
    pub ranges: Vec<Range>,
    id: u32,
}

/// The most instructions that it pays to run needlessly, to save a branch.
const SPECULATED_INSTRUCTIONS: usize = 6;

/// Whether it may run where its result is not wanted, and the conditions before it do not hold.
fn is_total(op: &Op) -> bool {
    matches!(op, Op::Unary(..) | Op::Binary(..) | Op::Compare(..) | Op::Select(..) | Op::Vector(_))
}

impl Default for Builder {
    fn default() -> Builder {
        let (facts, numbers) = Default::default();
        let scopes = vec![Scope::default()];
        Builder { types: Vec::new(), origins: Vec::new(), facts, scopes, numbers, memory: 0, serial: 0 }
    }
}

/// Values, and what is known of them.
impl Builder {
    /// Gives the types of the values, and the function's body.
    pub fn finish(mut self, results: Vec<Value>) -> (Vec<Ty>, Block) {
        (self.types, Block { insts: self.scopes.swap_remove(0).insts, results })
    }

    /// Takes all that has been written, and forgets all that it has shown. Values keep their numbers.
    pub fn restart(&mut self) -> Block {
        let mut block = Block::default();
        while !self.scopes.is_empty() {
            block = self.close(Vec::new()).block;
        }
        self.serial += 1;
        self.scopes.push(Scope { id: self.serial, ..Scope::default() });
        block
    }

    fn depth(&self) -> usize {
        self.scopes.len() - 1
    }

    fn scope(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("the function's body stays open")
    }

    fn define(&mut self, ty: Ty, range: Range, depth: usize, expression: Option<Expression>) -> Value {
        self.types.push(ty);
        self.origins.push(Origin { depth, scope: self.scopes[depth].id, expression });
        self.facts.push(range);
        Value(self.types.len() as u32 - 1)
    }

    /// A value of the current block that the caller will define.
    pub fn fresh(&mut self, ty: Ty) -> Value {
        self.define(ty, Range::of_type(ty), self.depth(), None)
    }

    pub fn type_of(&self, value: Value) -> Ty {
        self.types[value.0 as usize]
    }

    pub fn expression(&self, value: Value) -> Option<Expression> {
        self.origins[value.0 as usize].expression
    }

    /// Whether it is defined in the function's body itself, outside every loop and branch.
    pub fn is_outermost(&self, value: Value) -> bool {
        self.origins[value.0 as usize].depth == 0
    }

    pub fn facts(&self) -> &Facts {
        &self.facts
    }

    /// Adds facts that hold until the current block ends.
    pub fn learn(&mut self, learn: impl FnOnce(&mut Facts, &mut Log)) {
        let depth = self.depth();
        learn(&mut self.facts, &mut self.scopes[depth].log);
    }

    pub fn range(&self, value: Value) -> Range {
        self.facts.range(value)
    }

    /// The int or bool that it is known to be here.
    pub fn known(&self, value: Value) -> Option<i64> {
        self.range(value).single()
    }

    pub fn refine(&mut self, value: Value, range: Range) {
        self.learn(|facts, log| facts.refine(value, range, log));
    }

    /// Notes that a bool has this value until the current block ends, and what follows from that.
    pub fn assume(&mut self, condition: Value, holds: bool) {
        let mut pending = vec![(condition, holds)];
        while let Some((condition, holds)) = pending.pop() {
            if self.known(condition).is_some() {
                continue;
            }
            self.refine(condition, Range::point(holds.into()));
            match (self.expression(condition), holds) {
                (Some(Expression::Unary(Unary::Not, inner)), _) => pending.push((inner, !holds)),
                (Some(Expression::Binary(Binary::And, a, b)), true)
                | (Some(Expression::Binary(Binary::Or, a, b)), false) => pending.extend([(b, holds), (a, holds)]),
                (Some(Expression::Compare(op, left, right)), _) if self.type_of(left) != Ty::Float => {
                    self.learn(|facts, log| facts.assume(op, left, right, holds, log));
                }
                _ => {}
            }
        }
    }
}

/// Instructions.
impl Builder {
    /// Appends an instruction as it is.
    pub fn emit(&mut self, op: Op, types: &[Ty]) -> Vec<Value> {
        if op.changes_memory() {
            self.forget_memory();
        }
        let results: Vec<_> = types.iter().map(|&ty| self.fresh(ty)).collect();
        self.scope().insts.push(Inst { results: results.clone(), op });
        results
    }

    pub fn find(&self, expression: Expression, ty: Ty) -> Option<Value> {
        let value = *self.numbers.get(&(expression, ty))?;
        let origin = self.origins[value.0 as usize];
        (self.scopes.get(origin.depth)?.id == origin.scope).then_some(value)
    }

    /// The value of an expression, which `op` computes if nothing in scope has.
    pub fn number(&mut self, expression: Expression, ty: Ty, op: Op) -> Value {
        if let Some(value) = self.find(expression, ty) {
            return value;
        }
        let (depth, range) = match expression {
            Expression::Constant(constant) if ty != Ty::Float => (0, Range::point(constant)),
            Expression::Constant(_) => (0, Range::FULL),
            _ => (self.place(&op), Range::of_type(ty)),
        };
        let value = self.define(ty, range, depth, Some(expression));
        self.scopes[depth].insts.push(Inst { results: vec![value], op });
        self.numbers.insert((expression, ty), value);
        value
    }

    /// The depth of the block where an operation belongs.
    fn place(&self, op: &Op) -> usize {
        if !is_total(op) {
            return self.depth();
        }
        let mut deepest = 0;
        op.operands(|value| deepest = deepest.max(self.origins[value.0 as usize].depth));
        self.scopes[self.depth()].loops.iter().find(|&&body| body > deepest).map_or(self.depth(), |body| body - 1)
    }

    pub fn check(&mut self, condition: Value, on_failure: Block) {
        if self.known(condition) != Some(1) {
            self.emit(Op::Check { condition, on_failure }, &[]);
        }
    }

    pub fn forget_memory(&mut self) {
        self.serial += 1;
        self.memory = self.serial;
    }

    pub fn load(&mut self, address: Address, cell: Cell) -> Value {
        self.fetch(address, cell, None)
    }

    pub fn fetch(&mut self, address: Address, cell: Cell, length: Option<Value>) -> Value {
        let (address, ty) = (self.address(address), cell.ty());
        let op = length.map_or(Op::Load(address, cell), |length| Op::Fetch { address, cell, length });
        let value = self.number(Expression::Load(address, cell, self.memory), ty, op);
        if ty == Ty::Int {
            self.refine(value, Range::of_cell(cell));
        }
        value
    }

    pub fn store(&mut self, address: Address, cell: Cell, value: Value) {
        let address = self.address(address);
        self.emit(Op::Store(address, cell, value), &[]);
        self.numbers.insert((Expression::Load(address, cell, self.memory), self.type_of(value)), value);
    }
}

/// Blocks.
impl Builder {
    pub fn open(&mut self) {
        self.serial += 1;
        let loops = self.scope().loops.clone();
        self.scopes.push(Scope { id: self.serial, loops, memory_at_entry: self.memory, ..Scope::default() });
    }

    /// Opens the body of a loop, which starts from what the trip before left in memory if it `writes`.
    pub fn open_loop(&mut self, writes: bool) {
        if writes {
            self.forget_memory();
        }
        self.open();
        let depth = self.depth();
        self.scope().loops.push(depth);
    }

    /// Opens a block again, to add to it.
    pub fn reopen(&mut self, closed: Closed) {
        self.open();
        self.forget_memory();
        self.scope().id = closed.id;
        self.scope().insts = closed.block.insts;
    }

    pub fn close(&mut self, results: Vec<Value>) -> Closed {
        let ranges = results.iter().map(|&value| self.range(value)).collect();
        let scope = self.scopes.pop().expect("a block is open");
        self.facts.undo(scope.log);
        if self.memory != scope.memory_at_entry {
            self.forget_memory();
        }
        Closed { block: Block { insts: scope.insts, results }, ranges, id: scope.id }
    }

    /// Closes a block from which control never comes back.
    pub fn close_handler(&mut self) -> Block {
        self.memory = self.scope().memory_at_entry;
        self.close(Vec::new()).block
    }

    /// Writes in the function's body, ahead of the blocks that are open.
    pub fn outermost<T>(&mut self, write: impl FnOnce(&mut Builder) -> T) -> T {
        let inner = self.scopes.split_off(1);
        let result = write(self);
        self.scopes.extend(inner);
        result
    }

    /// Moves the instructions of a block into the current one.
    pub fn splice(&mut self, insts: Vec<Inst>) {
        let (depth, scope) = (self.depth(), self.scope().id);
        for value in insts.iter().flat_map(|inst| &inst.results) {
            let origin = &mut self.origins[value.0 as usize];
            *origin = Origin { depth, scope, ..*origin };
        }
        self.scope().insts.extend(insts);
    }

    /// Appends an instruction whose results lie in these ranges.
    pub fn emit_ranged(&mut self, op: Op, types: &[Ty], ranges: &[Range]) -> Vec<Value> {
        let results = self.emit(op, types);
        results.iter().zip(ranges).for_each(|(&result, &range)| self.refine(result, range));
        results
    }

    pub fn types_of(&self, values: &[Value]) -> Vec<Ty> {
        values.iter().map(|&value| self.type_of(value)).collect()
    }

    /// An `If`, or selections if both arms are short and harmless.
    pub fn branch(&mut self, condition: Value, then: Closed, otherwise: Closed) -> Vec<Value> {
        let types = self.types_of(&then.block.results);
        let ranges: Vec<_> = then.ranges.iter().zip(&otherwise.ranges).map(|(a, &b)| a.hull(b)).collect();
        let (then, otherwise) = (then.block, otherwise.block);
        let slow = |op: &Op| match *op {
            Op::Binary(Binary::FloorDiv | Binary::FloorMod, _, divisor) => self.known(divisor).is_none(),
            _ => matches!(op, Op::Binary(Binary::Divide, ..) | Op::Unary(Unary::Sqrt | Unary::Elementary(_), _)),
        };
        let speculate = then.insts.len() + otherwise.insts.len() <= SPECULATED_INSTRUCTIONS
            && then.insts.iter().chain(&otherwise.insts).all(|inst| is_total(&inst.op) && !slow(&inst.op))
            && !types.iter().any(|ty| matches!(ty, Ty::Vector(..)));
        if !speculate {
            return self.emit_ranged(Op::If { condition, then, otherwise }, &types, &ranges);
        }
        self.splice(then.insts);
        self.splice(otherwise.insts);
        let select = |((&a, &b), range)| {
            let value = self.select(condition, a, b);
            self.refine(value, range);
            value
        };
        then.results.iter().zip(&otherwise.results).zip(ranges).map(select).collect()
    }

    /// Opens the body of a counted loop, and gives its index.
    pub fn open_for(&mut self, start: Value, end: Value, writes: bool) -> Value {
        let range = Range::new(self.range(start).low, self.range(end).high - 1);
        self.open_loop(writes);
        let index = self.fresh(Ty::Int);
        self.learn(|facts, log| {
            facts.refine(index, range, log);
            facts.relate(start, index, 0, log);
            facts.relate(index, end, -1, log);
        });
        index
    }
}

//! Rewrites a function through the [`Builder`], which folds, numbers and hoists, and then prunes it.
//!
//! The function has the same effects in the same order, and fails in the same places.
//!
//! ```text
//! for 0 <= j < n {                      for 0 <= j < n {
//!   if j != 0 {                           if j != 0 {
//!     k = checked subtract j, 1     =>      x = load [a + j*8 - 8]
//!     check 0 <= k and k < n              }
//!     x = load [a + k*8]                }
//! ```

use std::mem::replace;

use crate::build::{Builder, Closed};
use crate::fold::Operand;
use crate::ir::*;
use crate::prune::prune;
use crate::range::Range;
use crate::vectorise::{Source, Vectoriser};

/// The last pass over a function offers each independent loop to the vectoriser, and drops the lengths of arrays.
pub fn simplify(module: &Module, number: usize, vectoriser: Option<&mut Vectoriser>) -> Function {
    let source = &module.functions[number];
    let values = vec![None; source.types.len()];
    let mut rewriter = Rewriter { module, source, code: Builder::default(), values, vectoriser, wants_lanes: false };
    let params = rewriter.fresh_all(&source.params);
    let results = rewriter.inline(&source.body);
    let (types, body) = rewriter.code.finish(results);
    let mut function =
        Function { name: source.name.clone(), types, params, results: source.results.clone(), body, ..*source };
    prune(&mut function);
    function
}

/// A function up to this size is copied into a loop, whose lanes a call would rule out.
const MOST_EXPANDED: usize = 150;

struct Rewriter<'a> {
    module: &'a Module,
    source: &'a Function,
    code: Builder,
    /// The new value for each of the source's that has been reached.
    values: Vec<Option<Value>>,
    vectoriser: Option<&'a mut Vectoriser>,
    /// Whether it is in an independent loop, in the pass before the vectoriser's.
    wants_lanes: bool,
}

impl Rewriter<'_> {
    fn get(&mut self, value: Value) -> Value {
        self.values[value.0 as usize].expect("a value is defined before it is used").value(&mut self.code)
    }

    fn get_all(&mut self, values: &[Value]) -> Vec<Value> {
        values.iter().map(|&value| self.get(value)).collect()
    }

    fn set_all(&mut self, values: &[Value], to: &[Value]) {
        values.iter().zip(to).for_each(|(value, &to)| self.values[value.0 as usize] = Some(to));
    }

    fn fresh_all(&mut self, values: &[Value]) -> Vec<Value> {
        let fresh: Vec<_> = values.iter().map(|&value| self.code.fresh(self.source.type_of(value))).collect();
        self.set_all(values, &fresh);
        fresh
    }

    fn address(&mut self, address: Address) -> Address {
        Address { base: self.get(address.base), index: address.index.map(|index| self.get(index)), ..address }
    }

    /// Rewrites a block into the current one, and gives its results.
    fn inline(&mut self, block: &Block) -> Vec<Value> {
        block.insts.iter().for_each(|inst| self.inst(inst));
        self.get_all(&block.results)
    }

    /// Rewrites a block into the one just opened, and closes that.
    fn finish(&mut self, block: &Block) -> Closed {
        let results = self.inline(block);
        self.code.close(results)
    }

    fn handler(&mut self, insts: &[Inst]) -> Block {
        if insts.is_empty() {
            return Block::default();
        }
        self.code.open();
        insts.iter().for_each(|inst| self.inst(inst));
        self.code.close_handler()
    }

    fn inst(&mut self, inst: &Inst) {
        if let Some(value) = self.expression(inst) {
            return self.set_all(&inst.results, &[value]);
        }
        let types: Vec<_> = inst.results.iter().map(|&result| self.source.type_of(result)).collect();
        let results = match &inst.op {
            Op::Check { condition, on_failure } => {
                let condition = self.get(*condition);
                return self.check(condition, &on_failure.insts);
            }
            &Op::Store(address, cell, value) => {
                let (address, value) = (self.address(address), self.get(value));
                return self.code.store(address, cell, value);
            }
            Op::Try { body, on_failure } => self.attempt(body, on_failure, &types),
            Op::If { condition, then, otherwise } => self.branch(*condition, then, otherwise),
            Op::For(each) => self.count(each, &types),
            Op::Call(callee, args) if self.expands(*callee) => self.expand(*callee, args),
            Op::While { state, initial, body } => {
                let initial = self.get_all(initial);
                self.code.open_loop(body.any(Op::changes_memory));
                let state = self.fresh_all(state);
                let body = self.finish(body);
                self.code.emit_ranged(Op::While { state, initial, body: body.block }, &types, &body.ranges[1..])
            }
            op => {
                let mut op = op.clone();
                op.operands_mut(|value| *value = self.get(*value));
                self.code.emit(op, &types)
            }
        };
        self.set_all(&inst.results, &results);
    }

    /// Rewrites the instruction if it is one that the builder numbers.
    fn expression(&mut self, inst: &Inst) -> Option<Value> {
        Some(match inst.op {
            Op::Bool(value) => self.code.boolean(value),
            Op::Int(value) => self.code.int(value),
            Op::Float(value) => self.code.float(value),
            Op::Unary(op, value) => {
                let value = self.get(value);
                self.code.unary(op, value)
            }
            Op::Binary(op, left, right) => {
                let (left, right) = (self.get(left), self.get(right));
                self.code.binary(op, left, right)
            }
            Op::Compare(op, left, right) => {
                let (left, right) = (self.get(left), self.get(right));
                self.code.compare(op, left, right)
            }
            Op::Select(condition, then, otherwise) => {
                let [condition, then, otherwise] = [condition, then, otherwise].map(|value| self.get(value));
                self.code.select(condition, then, otherwise)
            }
            Op::Checked { op, left, right, ref on_failure } => {
                let (left, right) = (self.get(left), self.get(right));
                self.code.proven(op, left, right).unwrap_or_else(|| {
                    let on_failure = self.handler(&on_failure.insts);
                    self.code.checked(op, left, right, on_failure)
                })
            }
            Op::Load(address, cell) => {
                let address = self.address(address);
                self.code.load(address, cell)
            }
            Op::Fetch { address, cell, length } => {
                let (address, length) = (self.address(address), self.get(length));
                self.code.fetch(address, cell, self.vectoriser.is_none().then_some(length))
            }
            _ => return None,
        })
    }

    fn check(&mut self, condition: Value, on_failure: &[Inst]) {
        if self.code.known(condition) != Some(1) {
            let on_failure = self.handler(on_failure);
            self.code.check(condition, on_failure);
            self.code.assume(condition, true);
        }
    }

    fn expands(&self, callee: FunctionId) -> bool {
        let body = &self.module.functions[callee.0 as usize].body;
        let mut is_leaf = self.wants_lanes && body.size() <= MOST_EXPANDED;
        if is_leaf {
            body.walk(&mut |inst| is_leaf &= !matches!(inst.op, Op::Call(..)));
        }
        is_leaf && !body.any(|op| op.changes_memory() || matches!(op, Op::CallExternal(..)))
    }

    fn expand(&mut self, callee: FunctionId, args: &[Value]) -> Vec<Value> {
        let (callee, args) = (&self.module.functions[callee.0 as usize], self.get_all(args));
        let caller = (replace(&mut self.source, callee), replace(&mut self.values, vec![None; callee.types.len()]));

        self.set_all(&callee.params, &args);
        let results = self.inline(&callee.body);
        (self.source, self.values) = caller;
        results
    }

    fn attempt(&mut self, body: &Block, on_failure: &Block, types: &[Ty]) -> Vec<Value> {
        if on_failure.insts.is_empty() || !body.any(Op::can_fail) {
            return self.inline(body);
        }
        self.code.open();
        let body = self.finish(body);
        let on_failure = self.handler(&on_failure.insts);
        self.code.emit_ranged(Op::Try { body: body.block, on_failure }, types, &body.ranges)
    }

    fn branch(&mut self, condition: Value, then: &Block, otherwise: &Block) -> Vec<Value> {
        let condition = self.get(condition);
        if let Some(known) = self.code.known(condition) {
            return self.inline(if known == 0 { otherwise } else { then });
        }
        // An arm that always fails is the handler of a check.
        let failure = |block: &Block| block.insts.iter().position(|inst| matches!(inst.op, Op::Fail));
        if let Some(end) = failure(otherwise) {
            self.check(condition, &otherwise.insts[..end]);
            return self.inline(then);
        }
        if let Some(end) = failure(then) {
            let avoided = self.code.not(condition);
            self.check(avoided, &then.insts[..end]);
            return self.inline(otherwise);
        }
        let [then, otherwise] = [(then, true), (otherwise, false)].map(|(arm, holds)| {
            self.code.open();
            self.code.assume(condition, holds);
            self.finish(arm)
        });
        self.code.branch(condition, then, otherwise)
    }

    fn count(&mut self, source: &For, types: &[Ty]) -> Vec<Value> {
        let (start, end, initial) = (self.get(source.start), self.get(source.end), self.get_all(&source.initial));
        let trips = self.code.facts().difference(end, start);
        if trips.high <= 0 {
            return initial;
        }
        if trips == Range::point(1) {
            self.set_all(&[source.index], &[start]);
            self.set_all(&source.state, &initial);
            return self.inline(&source.body);
        }
        let progress = self.vectoriser.as_ref().map(|vectoriser| vectoriser.progress());
        let index = self.code.open_for(start, end, source.body.any(Op::changes_memory));
        self.code.refine(end, Range::at_least(self.code.range(start).low + 1));
        self.set_all(&[source.index], &[index]);
        let state = self.fresh_all(&source.state);
        let outer = self.wants_lanes;
        self.wants_lanes |= source.order == Order::Independent && self.vectoriser.is_none();
        let body = self.finish(&source.body).block;
        self.wants_lanes = outer;
        let each = For { index, start, end, state, initial, body, order: source.order };
        match &mut self.vectoriser {
            // If loops inside it are as good as they get, lanes here would only disturb them.
            Some(vectoriser) if source.order == Order::Independent && progress == Some(vectoriser.progress()) => {
                let source = Source { function: self.source, each: source, values: &self.values };
                vectoriser.emit_loop(&mut self.code, each, source)
            }
            _ => self.code.emit(Op::For(Box::new(each)), types),
        }
    }
}

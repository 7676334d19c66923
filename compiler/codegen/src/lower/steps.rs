//! Blocks, and the choice of a lowering for each step.

use crystal_core::Prim;
use crystal_loops::{self as loops, Cell, Value};
use crystal_machine::{Atom, Block, Op, Port, Step};
use crystal_runtime::abi::worker;

use super::Lowerer;
use super::arithmetic::by_power_of_two;

use crate::builder::Operand;
use crate::words::Row;

/// The most steps that are run in vain to save a branch.
const MOST_SPECULATED_STEPS: usize = 8;

impl<'a> Lowerer<'a> {
    /// Gives the words of the results.
    pub(super) fn block(&mut self, block: &'a Block) -> Vec<Value> {
        self.closing_slots(&self.row(&block.results), block, |this| {
            block.steps.iter().for_each(|step| this.step(step));
            this.all_words(&block.results)
        })
    }

    pub(super) fn step(&mut self, step: &'a Step) {
        if let Some(words) = self.settled(step) {
            return self.bind(&step.results, &words);
        }
        let outer = std::mem::replace(&mut self.scope.span, step.span);
        let words = match step.op {
            Op::Map { .. } | Op::Forall { .. } | Op::Scan { .. } | Op::Wavefront(_) => {
                self.space(|this| this.looping(step))
            }
            Op::Iterate { .. } => self.looping(step),
            _ => self.operation(step),
        };
        self.bind(&step.results, &words);
        self.scope.span = outer;
    }

    /// The results of a step, if the survey of an interior has made it needless.
    fn settled(&mut self, step: &Step) -> Option<Vec<Value>> {
        let words: Option<Vec<_>> = step.results.iter().map(|reg| self.scope.settled.get(reg).cloned()).collect();
        let words = words.filter(|words| !words.is_empty())?;
        // The branch that the survey followed may do more than give its results.
        let is_followed =
            matches!(step.op, Op::If { condition, .. } if self.code.known(self.word(condition)).is_some());
        (!is_followed).then(|| words.concat())
    }

    fn operation(&mut self, step: &'a Step) -> Vec<Value> {
        let code = self.code;
        match &step.op {
            Op::Compute { prim: prim @ (Prim::Div | Prim::Mod), args, .. } if self.facts.is_power_of_two(args[1]) => {
                return vec![by_power_of_two(code, *prim, self.word(args[0]), self.word(args[1]))];
            }
            Op::Compute { prim, args, checked } => {
                let words = self.all_words(args);
                return vec![self.compute(*prim, &self.program.ty(args[0]), &words, *checked)];
            }
            Op::Select(condition, then, otherwise) => {
                return code.select_all(self.word(*condition), &self.words(*then), &self.words(*otherwise));
            }
            Op::Check { condition, failure } => {
                code.check(self.word(*condition), code.effects(|| self.record(failure)))
            }
            Op::Fail(failure) => {
                self.record(failure);
                return code.emit(loops::Op::Fail, &self.row(&step.results).word_types());
            }
            Op::If { .. } if self.is_speculable(step) => self.speculate(step, code.value(true)),
            Op::If { condition, then, otherwise } => return self.conditional(*condition, then, otherwise),
            Op::Trace { place, values, body } => return self.attempt(body, |this| this.note(place, values)),
            Op::Call { proc, args } => return self.call(*proc, args),

            Op::Size(tuple) => return vec![self.words(*tuple)[1]],
            Op::Fetch { source, index, .. } => {
                let element = Row::element(&self.program.ty((*source).into()));
                let (tuple, index) = (self.words(*source), self.word(*index));
                return element.fetch(code, element.item(tuple[0], index), tuple[1]);
            }
            Op::Literal(literal) => return self.literal(*literal),
            Op::Collective(collective, args) => {
                self.count_step();
                return self.collective(collective, args, &step.results);
            }

            Op::Map { space, body } => return self.map(step, space, body),
            Op::Forall { axis, body } => self.forall(step, axis, body),
            Op::Collect { port, collector, body } => {
                self.count_step();
                return self.collect(*port, collector, body, &step.results);
            }
            Op::Send { port, values } => self.send(*port, values, code.value(true)),
            Op::Scan { source, merge } => return self.scan(step, *source, merge),
            Op::Iterate { axis: Some(time), body, .. } if let Some(skew) = self.as_skewed(step, time, body) => {
                self.skewed(step, time, skew)
            }
            Op::Iterate { axis, state, initial, body } => return self.iterate(axis.as_ref(), state, initial, body),

            Op::Open => return vec![self.open(step.results[0])],
            Op::Force(slot) => return self.force(*slot),
            Op::Read { slot, equation, index } => return self.read(*slot, *equation, index),

            Op::Allocate { low, high, window, too_large } => {
                return self.allocate_table(step.results[0], low, high, *window, too_large);
            }
            Op::Get { table, index, route } => return self.get(*table, index, route),
            Op::Row { table, index, length } => return self.row_of(*table, index, *length),
            Op::Put { table, index, values } => self.put(*table, index, values),
            Op::Wavefront(wavefront) => self.wavefront(step, wavefront),
        }
        Vec::new()
    }

    /// Loads the globals that a nest of loops reads once, before it.
    fn looping(&mut self, step: &'a Step) -> Vec<Value> {
        if std::mem::replace(&mut self.scope.in_loop, true) {
            return self.operation(step);
        }
        let mut globals = self.visible(step);
        globals.retain(|reg| !self.scope.values.contains_key(reg));
        let words = self.all_words(&globals);
        self.bind(&globals, &words);
        let results = self.operation(step);
        globals.iter().for_each(|reg| _ = self.scope.values.remove(reg));
        self.scope.in_loop = false;
        results
    }

    /// A processor space is one macro-parallel step, whatever its processors call.
    pub(super) fn space<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        self.count_step();
        self.uncounted(body)
    }

    pub(super) fn uncounted<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.is_counting().then(|| self.code.load_int(self.worker_field(worker::STEPS)));
        let outer = std::mem::replace(&mut self.scope.in_space, true);
        let results = body(self);
        self.scope.in_space = outer;
        if let Some(before) = before {
            self.code.store(self.worker_field(worker::STEPS), Cell::Int, before);
        }
        results
    }

    fn is_counting(&self) -> bool {
        self.options.count_steps && !self.scope.in_space
    }

    pub(super) fn count_step(&self) {
        self.count_steps(1);
    }

    pub(super) fn count_steps(&self, count: impl Operand) {
        if self.is_counting() {
            let steps = self.worker_field(worker::STEPS);
            self.code.store(steps, Cell::Int, self.code.add(self.code.load_int(steps), count));
        }
    }

    fn conditional(&mut self, condition: Atom, then: &'a Block, otherwise: &'a Block) -> Vec<Value> {
        let (condition, ports) = (self.word(condition), self.ports_of([then, otherwise]));
        if let Some(holds) = self.code.known(condition) {
            return self.block(if holds != 0 { then } else { otherwise });
        }
        let then = self.arm(&ports, |this| this.block(then));
        let otherwise = self.arm(&ports, |this| this.block(otherwise));
        self.resume_ports(&ports, self.code.branch(condition, then, otherwise))
    }

    /// Runs a block, and `on_failure` if that fails.
    pub(super) fn attempt(&mut self, body: &'a Block, on_failure: impl FnOnce(&mut Self)) -> Vec<Value> {
        let (code, ports) = (self.code, self.ports_of([body]));
        let body = self.arm(&ports, |this| this.block(body));
        let results = code.attempt(body, code.effects(|| on_failure(self)));
        self.resume_ports(&ports, results)
    }

    /// A block that gives its results and then the state of the ports, which outside it stays as it was.
    pub(super) fn arm(&mut self, ports: &[Port], body: impl FnOnce(&mut Self) -> Vec<Value>) -> loops::Block {
        let before = self.port_state(ports);
        let block = self.code.block(|| [body(self), self.port_state(ports)].concat());
        self.resume_ports(ports, before);
        block
    }

    /// Whether an `If` only filters what is sent, by steps that are cheap and harmless where it does not hold.
    fn is_speculable(&self, step: &Step) -> bool {
        use Prim::*;
        let (mut count, mut harmless) = (0, true);
        step.walk(&mut |step| {
            count += 1;
            harmless &= match &step.op {
                Op::If { .. } => step.results.is_empty(),
                Op::Compute { prim, checked, .. } => {
                    let arithmetic = matches!(prim, Add | Subtract | Multiply | Negate | Abs | Min | Max);
                    !checked && (arithmetic || matches!(prim, Compare(_) | Not | And | Or | Xor | ToInt | ToFloat))
                }
                Op::Select(..) | Op::Size(_) => true,
                Op::Send { port, .. } => self.scope.sinks.get(port).is_some_and(|sink| sink.takes_guard()),
                _ => false,
            };
        });
        harmless && count <= MOST_SPECULATED_STEPS
    }

    /// Runs a step whether or not the guard holds, but sends only if it does.
    fn speculate(&mut self, step: &'a Step, guard: Value) {
        let code = self.code;
        match &step.op {
            Op::If { condition, then, otherwise } => {
                let condition = self.word(*condition);
                for (block, holds) in [(then, condition), (otherwise, code.not(condition))] {
                    let guard = code.and(guard, holds);
                    block.steps.iter().for_each(|step| self.speculate(step, guard));
                }
            }
            Op::Send { port, values } => self.send(*port, values, guard),
            _ => self.step(step),
        }
    }
}

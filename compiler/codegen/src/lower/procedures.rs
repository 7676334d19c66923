//! Procedures become functions, with one of three conventions.

use crystal_loops::{FunctionId, Op, Ty, Value};
use crystal_machine::{Atom, ProcId, Reg, SystemId};
use crystal_runtime::abi::worker;

use super::{Lowerer, Scope};
use crate::builder::at;
use crate::statics::Static;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Convention {
    /// The words of the parameters and the captures, to those of the results.
    Direct,
    /// The entry `(environment, results)` of a lazy constant.
    Thunk,
    /// The entry `(environment, key, result)` of an equation of this system.
    Element(SystemId),
}

impl Lowerer<'_> {
    /// Writes `main` and all that it reaches.
    pub(super) fn procedures(&mut self) -> FunctionId {
        let main = self.code.declare();
        self.define(main, "main".into(), true, &[Ty::Int], |this, _| {
            this.main();
            Vec::new()
        });
        while let Some((proc, convention)) = self.pending.pop() {
            self.procedure(proc, convention);
        }
        main
    }

    /// Writes a function that takes the worker and then these parameters.
    pub(super) fn define(
        &mut self,
        id: FunctionId,
        name: String,
        entry: bool,
        params: &[Ty],
        body: impl FnOnce(&mut Self, &[Value]) -> Vec<Value>,
    ) {
        self.code.define(id, name.clone(), entry, &[&[Ty::Int], params].concat(), |params| {
            let scope = Scope { name, worker: Some(params[0]), ..Scope::default() };
            let outer = std::mem::replace(&mut self.scope, scope);
            let results = body(self, &params[1..]);
            self.scope = outer;
            results
        });
    }

    /// Its frame and its slots stay open, as the outputs point into them.
    fn main(&mut self) {
        let main = &self.program[self.program.main];
        let inputs = self.row(&main.params);
        let words = inputs.load(self.code, self.static_address(Static::Inputs, inputs.size));
        self.bind(&main.params, &words);
        self.share(&main.params);
        for step in &main.body.steps {
            self.step(step);
            self.share(&step.results);
        }
        let (outputs, words) = (self.row(&main.body.results), self.all_words(&main.body.results));
        outputs.store(self.code, self.static_address(Static::Outputs, outputs.size), &words);
    }

    pub(super) fn function(&mut self, proc: ProcId, convention: Convention) -> FunctionId {
        *self.functions.entry((proc, convention)).or_insert_with(|| {
            self.pending.push((proc, convention));
            self.code.declare()
        })
    }

    fn procedure(&mut self, id: ProcId, convention: Convention) {
        let (code, proc, function) = (self.code, &self.program[id], self.function(id, convention));
        let captures = match convention {
            Convention::Direct => {
                let regs = [&proc.params[..], &proc.captures].concat();
                return self.define(
                    function,
                    proc.name.clone(),
                    false,
                    &self.row(&regs).word_types(),
                    |this, words| {
                        this.bind(&regs, words);
                        if this.facts.recursive.contains(&id) {
                            this.check_stack();
                        }
                        this.frame(&proc.body, this.top())
                    },
                );
            }
            Convention::Thunk => proc.captures.clone(),
            Convention::Element(system) => self.system_captures(system),
        };
        let addresses = vec![Ty::Int; if convention == Convention::Thunk { 2 } else { 3 }];
        self.define(function, proc.name.clone(), true, &addresses, |this, addresses| {
            for (regs, &row) in [&captures, &proc.params].into_iter().zip(addresses) {
                this.bind(regs, &this.row(regs).load(code, at(row, 0)));
            }
            // The runtime keeps what the results reach, and frees the rest.
            let results = this.row(&proc.body.results);
            let words = if results.is_flat() { this.frame(&proc.body, this.top()) } else { this.block(&proc.body) };
            results.store(code, at(addresses[addresses.len() - 1], 0), &words);
            Vec::new()
        });
    }

    /// All the procedures of a system share one environment.
    pub(super) fn system_captures(&self, system: SystemId) -> Vec<Reg> {
        let mut captures: Vec<_> =
            self.program[system].procs().flat_map(|proc| self.program[proc].captures.clone()).collect();
        captures.sort_unstable();
        captures.dedup();
        captures
    }

    fn check_stack(&self) {
        let code = self.code;
        let low = code.lt(code.one(Op::StackPointer, Ty::Int), code.load_int(self.worker_field(worker::STACK_LIMIT)));
        code.when(low, || self.ask(runtime!(grow_stack), &[]));
    }

    pub(super) fn call(&mut self, id: ProcId, args: &[Atom]) -> Vec<Value> {
        let proc = &self.program[id];
        let words = [vec![self.worker()], self.all_words(args), self.all_words(&proc.captures)].concat();
        let results = self.row(&proc.body.results);
        if !results.is_flat() || self.holds_table(&proc.body.results) {
            self.note_allocation();
        }
        self.code.emit(Op::Call(self.function(id, Convention::Direct), words), &results.word_types())
    }
}

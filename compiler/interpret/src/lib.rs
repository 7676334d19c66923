//! The reference interpreter: the meaning of core, stated as plainly as possible.
//!
//! It assumes a well-typed program. It shares no values, tables or arithmetic with compiled code, so the two can be
//! tested against each other. Reductions fold from the left, which is the one way in which its results may differ.

mod builtin;
mod datum;
mod environment;
mod eval;
mod fold;
mod memory;
mod prim;
mod stop;
mod system;

use crystal_core::{Fault, Program};
use crystal_value::Value;

use crate::datum::Datum;
use crate::environment::Environment;
use crate::memory::Memory;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The limit for a fixed point, if not the language's default.
    pub max_rounds: Option<u64>,
    /// The bytes that the process may grow by, stack included.
    pub memory: usize,
}

/// Gives a value for each output. `inputs` are the values of the program's inputs, in order.
pub fn run(program: &Program, inputs: &[Value], limits: Limits) -> Result<Vec<Value>, Fault> {
    let root = Environment::root();
    let interpreter = Interpreter { program, root, max_rounds: limits.max_rounds, memory: Memory::new(limits.memory) };
    let inputs = inputs.iter().map(|input| Datum::import(input.view(), &interpreter.memory));
    let inputs = inputs.collect::<Result<Vec<_>, _>>().map_err(|stop| stop.into_fault(program))?;
    let interpreter = Interpreter { root: interpreter.root.bind_all(&program.inputs, &inputs), ..interpreter };

    let results = program.outputs.iter().map(|output| {
        let result = interpreter.eval(&output.value, &interpreter.root).map_err(|stop| stop.into_fault(program))?;
        Ok(result.export(&output.value.ty))
    });
    results.collect()
}

struct Interpreter<'p> {
    program: &'p Program,
    /// Binds the inputs.
    root: Environment,
    max_rounds: Option<u64>,
    memory: Memory,
}

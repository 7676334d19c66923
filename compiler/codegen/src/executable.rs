//! Native code, with all that it needs to run.

use std::sync::Arc;

use crystal_loops::FunctionId;
use crystal_machine::Program;
use crystal_native::Code;
use crystal_runtime::{self as runtime, Worker};
use crystal_value::{Type, Value};

use crate::lower::Lowered;
use crate::rows::{read_values, write_values};
use crate::sites::Sites;
use crate::statics::{Image, Literals, lay_out_literals};
use crate::{Options, Stats, Stop};

pub struct Executable {
    code: Code,
    main: FunctionId,
    image: Image,
    literals: Arc<Literals>,
    sites: Sites,
    inputs: Vec<Type>,
    outputs: Vec<Type>,
    options: Options,
}

impl Executable {
    pub(crate) fn link(program: &Program, lowered: Lowered, code: Code, options: &Options) -> Executable {
        let Lowered { main, statics, sites, .. } = lowered;
        let literals = Arc::new(lay_out_literals(program));
        let image = statics.link(program, &code, &literals);
        let (inputs, outputs) = (program.inputs.clone(), program.outputs.clone());
        Executable { code, main, image, literals, sites, inputs, outputs, options: options.clone() }
    }

    /// Takes one value for each of the program's inputs, and gives one for each output.
    ///
    /// # Panics
    /// If the inputs are not of the program's types.
    pub fn run(&self, inputs: &[Value]) -> (Result<Vec<Value>, Stop>, Stats) {
        assert!(inputs.iter().map(Value::ty).eq(&self.inputs), "the inputs have the program's types");
        let options = runtime::Options {
            threads: Some(self.options.workers()),
            grain: Some(self.options.grain()),
            max_rounds: self.options.max_rounds,
            max_memory: self.options.max_memory,
        };
        let mut words = self.image.words.clone();
        let statics = words.as_mut_ptr().cast::<u8>();
        type Main = unsafe extern "C" fn(&mut Worker, *mut u8) -> bool;
        // SAFETY: `main` was lowered as such an entry, for this static area and for inputs of these types.
        let runtime::Outcome { result, stats } = unsafe {
            write_values(inputs, statics.add(self.image.inputs));
            runtime::run(&options, std::mem::transmute::<usize, Main>(self.code.address(self.main)), statics)
        };
        let outputs = result.map_err(|failure| self.sites.explain(&failure, self.options.traced)).map(|storage| {
            let owner = Arc::new((storage, inputs.to_vec(), self.literals.clone()));
            // SAFETY: `main` has stored its outputs, which point only into the run's storage, inputs and literals.
            unsafe { read_values(&self.outputs, statics.add(self.image.outputs), owner) }
        });
        let (hyper_stack_peak, heap_allocations) = (stats.hyper_stack_peak as u64, stats.heap_allocations as u64);
        (outputs, Stats { steps: stats.steps, hyper_stack_peak, heap_allocations })
    }
}

//! Faults on their way out of the evaluation, which gather their trace as they go.

use crystal_core::{Cause, DefId, Fault, Limit, Place, Program, Trace, Var};
use crystal_source::Span;
use crystal_value::Value;

use crate::datum::Datum;

pub type Outcome<T = Datum> = Result<T, Stop>;

pub struct Stop(Box<(Fault, Trace<Step>)>);

pub enum Step {
    Call(DefId, Vec<Datum>, Span),
    Indices(Vec<(Var, Datum)>, Span),
}

impl Stop {
    pub fn new(fault: Fault) -> Stop {
        Stop(Box::new((fault, Trace::default())))
    }

    pub fn undefined(cause: Cause, span: Span, values: Vec<Value>) -> Stop {
        Stop::new(Fault::Undefined { cause, span, values, trace: Trace::default() })
    }

    /// For the causes whose values are ints.
    pub fn with_ints<const N: usize>(cause: Cause, span: Span, values: [i64; N]) -> Stop {
        Stop::undefined(cause, span, values.map(Value::from).into())
    }

    pub fn limit(limit: Limit) -> Stop {
        Stop::new(Fault::Limit { limit, trace: Trace::default() })
    }

    pub fn within(mut self, step: Step) -> Stop {
        self.0.1.push(step);
        self
    }

    pub fn into_fault(self, program: &Program) -> Fault {
        let (mut fault, steps) = *self.0;
        if let Fault::Undefined { trace, .. } | Fault::Cycle { trace, .. } | Fault::Limit { trace, .. } = &mut fault {
            *trace = steps.map(|step| step.describe(program));
        }
        fault
    }
}

impl Step {
    fn describe(self, program: &Program) -> (Place, Vec<Value>) {
        match self {
            Step::Call(def, arguments, span) => {
                (Place::Call { name: program[def].name.clone(), span }, export_arguments(program, def, &arguments))
            }
            Step::Indices(bindings, span) => {
                let names = bindings.iter().filter_map(|(var, _)| program[*var].name.clone()).collect();
                let values = bindings.iter().map(|(var, value)| value.export(&program[*var].ty)).collect();
                (Place::Indices { names, span }, values)
            }
        }
    }
}

pub fn export_arguments(program: &Program, def: DefId, arguments: &[Datum]) -> Vec<Value> {
    program[def].params.iter().zip(arguments).map(|(&param, argument)| argument.export(&program[param].ty)).collect()
}

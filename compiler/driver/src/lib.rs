//! The pipeline, as a library: [`run`] takes a program from its file to its results.
//!
//! Nothing here prints. Errors are [`Diagnostic`]s that point into the caller's [`Sources`].

mod files;
mod front;
pub mod jit;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use crystal_interpret::Limits;
use crystal_source::{Diagnostic, Sources};
use crystal_value::Value;

/// The passes recurse as deeply as a program nests, which the front end limits. Only the pages used are ever touched.
const COMPILER_STACK: usize = 256 << 20;

/// A program, and what to do to it before it runs.
#[derive(Clone, Debug, Default)]
pub struct Job {
    pub program: PathBuf,
    /// Inputs and top-level constants, each with an expression in the program's scope.
    pub sets: Vec<(String, String)>,
    /// Inputs and top-level constants, each with the file that holds its value.
    pub inputs: Vec<(String, crystal_data::Source)>,
    /// An expression that is the only result, named `it`.
    pub eval: Option<String>,
    /// Results that the caller counts on. If the program lacks one, it is refused before it runs.
    pub wanted: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Jit,
    Interpret,
}

/// A form that a program takes on its way to native code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Core,
    Mapping,
    Machine,
    Loops,
    Clif,
    Asm,
}

/// What a job leaves behind besides its results, whether or not it succeeds.
#[derive(Debug, Default)]
pub struct Log {
    pub sources: Sources,
    /// Remarks on how the input files were read.
    pub notes: Vec<String>,
    /// The time spent reading and decoding inputs.
    pub load: Duration,
    /// The time spent running. The rest is compilation.
    pub run: Duration,
    pub stats: jit::Stats,
}

#[derive(Debug)]
pub struct Error {
    pub kind: ErrorKind,
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The program is wrong.
    Program,
    /// The job is wrong, or one of its files cannot be used.
    Request,
    /// A result is undefined, or the run reached a limit.
    Run,
}

/// Gives each result with its name, in source order.
pub fn run(job: &Job, engine: Engine, options: &jit::Options, log: &mut Log) -> Result<Vec<(String, Value)>, Error> {
    stacker::grow(compiler_stack(), || {
        let modules = front::parse(&job.program, &mut log.sources)?;
        // The declared types guide the loading, and the loaded types guide the checking of replaced constants.
        let inputs = front::load_inputs(job, &modules, log)?;
        let core = front::check(job, &modules, &inputs, front::MissingInputs::Refuse, &mut log.sources)?;

        let results = match engine {
            Engine::Jit => {
                let (results, report) = jit::run(&core, &inputs, options);
                (log.run, log.stats) = (report.run, report.stats);
                results
            }
            Engine::Interpret => {
                let started = Instant::now();
                let memory = options.max_memory.unwrap_or_else(crystal_runtime::free_memory);
                let results = crystal_interpret::run(&core, &inputs, Limits { max_rounds: options.max_rounds, memory });
                log.run = started.elapsed();
                results
            }
        };
        let results = results.map_err(|fault| Error::new(ErrorKind::Run, fault.diagnostic(&log.sources)))?;
        Ok(core.outputs.iter().map(|output| output.name.clone()).zip(results).collect())
    })
}

/// Gives the text of one stage. The program's inputs need no values.
pub fn emit(job: &Job, stage: Stage, options: &jit::Options, log: &mut Log) -> Result<String, Error> {
    stacker::grow(compiler_stack(), || {
        let modules = front::parse(&job.program, &mut log.sources)?;
        let inputs = front::load_inputs(job, &modules, log)?;
        let core = front::check(job, &modules, &inputs, front::MissingInputs::Allow, &mut log.sources)?;
        Ok(jit::emit(&core, stage, options))
    })
}

/// Under `ulimit` even untouched pages count, and the program needs most of them.
fn compiler_stack() -> usize {
    crystal_runtime::mapping_limit().map_or(COMPILER_STACK, |limit| (limit / 8).clamp(12 << 20, COMPILER_STACK))
}

impl Error {
    pub fn new(kind: ErrorKind, diagnostic: Diagnostic) -> Error {
        Error { kind, diagnostics: vec![diagnostic] }
    }
}

impl From<crystal_data::Error> for Error {
    fn from(error: crystal_data::Error) -> Error {
        Error::new(ErrorKind::Request, Diagnostic { help: error.help, ..Diagnostic::new(error.message) })
    }
}

//! The macro-parallel IR to loop nests, and their execution.

#[macro_use]
mod builder;
mod executable;
mod facts;
mod lower;
mod ownership;
mod rows;
mod shorten;
mod sites;
mod sizing;
mod statics;
mod words;

use std::borrow::Cow;

use crystal_core::Fault;
use crystal_machine::{Program, SystemKey};

pub use executable::Executable;
use lower::Lowered;

#[derive(Clone, Debug)]
pub struct Options {
    /// Records why and where a result is undefined. Traced code runs on one thread, without lanes.
    pub traced: bool,
    pub threads: usize,
    /// The least work worth a tile or a thread.
    pub grain: Option<u64>,
    /// The widest vector to use; 0 for none.
    pub vector_bits: Option<u32>,
    pub max_rounds: Option<u64>,
    /// In bytes.
    pub max_memory: Option<usize>,
    /// Counts the macro-parallel steps that the host runs, for [`Stats::steps`].
    pub count_steps: bool,
    /// Whether to guess that the cells of a systolic array fit in 16 bits.
    pub short_cells: bool,
}

impl Options {
    fn workers(&self) -> usize {
        if self.traced { 1 } else { self.threads.clamp(1, MOST_WORKERS) }
    }

    fn grain(&self) -> usize {
        self.grain.map_or(crystal_runtime::DEFAULT_GRAIN, |grain| grain.clamp(1, i64::MAX as u64) as usize)
    }
}

/// Keeps products with the number of threads small.
pub const MOST_WORKERS: usize = 1 << 12;

/// Why a run gave no results.
#[derive(Debug)]
pub enum Stop {
    Demand(SystemKey),
    TooLarge(SystemKey),
    Probe(SystemKey),
    Widen(SystemKey),
    Keep(SystemKey, u64),
    /// Something did not fit in 16 bits: see [`Options::short_cells`].
    Lengthen,
    /// Something was undefined in code that is not traced.
    Undefined,
    Fault(Fault),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Stats {
    pub steps: u64,
    pub hyper_stack_peak: u64,
    pub heap_allocations: u64,
}

/// A bug in the compiler, or a host that it cannot compile for.
#[derive(Debug)]
pub struct Error(pub String);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Loops,
    Clif,
    Asm,
}

impl From<crystal_native::Error> for Error {
    fn from(error: crystal_native::Error) -> Error {
        Error(error.to_string())
    }
}

pub fn compile(program: &Program, options: &Options) -> Result<Executable, Error> {
    let lowered = loops(program, options);
    let code = crystal_native::compile(&lowered.module)?;
    Ok(Executable::link(program, lowered, code, options))
}

/// The text of a stage of [`compile`].
pub fn emit(program: &Program, options: &Options, stage: Stage) -> Result<String, Error> {
    let Lowered { module, .. } = loops(program, options);
    Ok(match stage {
        Stage::Loops => module.to_string(),
        Stage::Clif => crystal_native::clif_text(&module)?,
        Stage::Asm => crystal_native::asm_text(&module)?,
    })
}

fn loops(program: &Program, options: &Options) -> Lowered {
    let is_short = options.short_cells && !options.traced;
    let (program, biases) =
        if is_short { shorten::shorten(program) } else { (Cow::Borrowed(program), Default::default()) };
    let mut lowered = lower::lower(&program, &biases, options);
    let widest = if options.traced { 0 } else { crystal_native::vector_bits() };
    crystal_loops::optimise(&mut lowered.module, options.vector_bits.map_or(widest, |bits| bits.min(widest)));
    lowered
}

//! Compiles a program to native code and runs it.

use std::time::Duration;

use crystal_core as core;
use crystal_core::Fault;
use crystal_value::Value;

use crate::Stage;

#[derive(Clone, Debug)]
pub struct Options {
    pub threads: usize,
    /// The least work worth a tile or a thread.
    pub grain: Option<u64>,
    /// The limit for a fixed point.
    pub max_rounds: Option<u64>,
    /// In bytes. By default, what the machine or its cgroup has free.
    pub max_memory: Option<usize>,
    /// Whether to evaluate every system element by element.
    pub demand: bool,
    /// The widest vectors to use; 0 for none.
    pub vector_bits: Option<u32>,
    /// Whether to fill in [`Report::stats`].
    pub stats: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Report {
    pub compile: Duration,
    pub run: Duration,
    pub stats: Stats,
}

#[derive(Clone, Debug, Default)]
pub struct Stats {
    pub systems: Vec<SystemStats>,
    /// The macro-parallel steps run.
    pub steps: u64,
    pub hyper_stack_peak_bytes: u64,
    pub heap_allocations: u64,
    pub replays: u64,
}

#[derive(Clone, Debug)]
pub struct SystemStats {
    pub equations: Vec<String>,
    pub mapping: String,
}

/// Gives a value for each output. `inputs` are the values of the program's inputs, in order.
pub fn run(_core: &core::Program, _inputs: &[Value], _options: &Options) -> (Result<Vec<Value>, Fault>, Report) {
    (Err(Fault::Internal("the JIT is not connected".into())), Report::default())
}

/// The text of a stage after core.
pub fn emit(_core: &core::Program, _stage: Stage, _options: &Options) -> String {
    "the JIT is not connected\n".into()
}

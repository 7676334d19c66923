//! Compiles a program to native code and runs it.

use std::time::{Duration, Instant};

use crystal_codegen::{self as codegen, Stop};
use crystal_core::{self as core, Fault};
use crystal_machine::{self as machine, Collector, Op, Step};
use crystal_mapping::{Lessons, Mapping, Rung, Target, map};
use crystal_translate::translate;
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
pub fn run(core: &core::Program, inputs: &[Value], options: &Options) -> (Result<Vec<Value>, Fault>, Report) {
    let (mut attempt, mut report) = (Attempt::first(core, options), Report::default());
    loop {
        let started = Instant::now();
        let mut swept = Vec::new();
        let compiled = attempt.machine().and_then(|(machine, mappings)| {
            swept.extend(mappings.iter().filter(|mapping| mapping.rung.is_sweep()).map(|mapping| mapping.key));
            report.stats.systems = mappings.into_iter().map(SystemStats::from).collect();
            codegen::compile(&machine, &attempt.codegen).map_err(|error| error.0)
        });
        report.compile += started.elapsed();
        let executable = match compiled {
            Ok(executable) => executable,
            Err(bug) => return (Err(Fault::Internal(bug)), report),
        };

        let started = Instant::now();
        let (outcome, stats) = executable.run(inputs);
        report.run += started.elapsed();
        report.stats.steps += stats.steps;
        report.stats.heap_allocations += stats.heap_allocations;
        report.stats.hyper_stack_peak_bytes = report.stats.hyper_stack_peak_bytes.max(stats.hyper_stack_peak);
        match outcome.map_err(|stop| attempt.learn(stop, &swept, stats.hyper_stack_peak)) {
            Ok(results) => return (Ok(results), report),
            Err(Err(fault)) => return (Err(fault), report),
            Err(Ok(())) => report.stats.replays += 1,
        }
    }
}

/// The text of a stage.
pub fn emit(core: &core::Program, stage: Stage, options: &Options) -> String {
    let attempt = Attempt::first(core, options);
    let lowered = |stage| {
        attempt
            .machine()
            .and_then(|(machine, _)| codegen::emit(&machine, &attempt.codegen, stage).map_err(|error| error.0))
    };
    let text = match stage {
        Stage::Core => Ok(core.to_string()),
        Stage::Mapping => attempt.machine().map(|(_, mappings)| mappings.iter().map(Mapping::to_string).collect()),
        Stage::Machine => attempt.machine().map(|(machine, _)| machine.to_string()),
        Stage::Loops => lowered(codegen::Stage::Loops),
        Stage::Clif => lowered(codegen::Stage::Clif),
        Stage::Asm => lowered(codegen::Stage::Asm),
    };
    text.unwrap_or_else(|bug| format!("internal error: {bug}\n"))
}

/// What a probe may use beyond the run before it: enough for some hundred thousand elements.
const PROBE_BYTES: usize = 32 << 20;

/// One compilation. Fast code rests on guesses, and stops if one is wrong; the next attempt does without it.
struct Attempt<'a> {
    core: &'a core::Program,
    lessons: Lessons,
    /// The systems that are on demand only until a small budget of memory runs out, and the true budget.
    probes: Vec<core::SystemId>,
    max_memory: Option<usize>,
    /// The last system whose table did not fit.
    too_large: Option<core::SystemId>,
    codegen: codegen::Options,
}

impl<'a> Attempt<'a> {
    fn first(core: &'a core::Program, options: &Options) -> Self {
        let &Options { threads, grain, max_rounds, max_memory, demand, vector_bits, stats } = options;
        let codegen = codegen::Options {
            traced: false,
            threads,
            grain,
            vector_bits,
            max_rounds,
            max_memory,
            count_steps: stats,
            short_cells: true,
        };
        Attempt {
            core,
            lessons: Lessons { all_on_demand: demand, ..Lessons::default() },
            probes: Vec::new(),
            max_memory,
            too_large: None,
            codegen,
        }
    }

    fn machine(&self) -> Result<(machine::Program, Vec<Mapping>), String> {
        let verify = |program: &machine::Program, pass: &str| match cfg!(debug_assertions) {
            true => machine::verify(program).map_err(|error| format!("after the {pass}: {error}")),
            false => Ok(()),
        };
        let mut whole = Vec::new();
        let (program, mut mappings) = loop {
            let Lessons { all_on_demand, on_demand, .. } = &self.lessons;
            let on_demand = &|system| *all_on_demand || on_demand.contains(&system) || whole.contains(&system);
            let wide = &|system| self.lessons.wide.contains(&system);
            let program =
                translate(self.core, crystal_translate::Options { traced: self.codegen.traced, on_demand, wide });
            verify(&program, "translation")?;
            let (program, mappings) = map(program, &self.lessons, self.target());
            // A system that stays on demand may meet cycles, in which every member counts.
            let lacks_members = |mapping: &&Mapping| {
                mapping.rung == Rung::Demand && mapping.equations.len() < self.core[mapping.key].equations.len()
            };
            match Vec::from_iter(mappings.iter().filter(lacks_members).map(|mapping| mapping.key)) {
                more if more.is_empty() => break (program, mappings),
                more => whole.extend(more),
            }
        };
        verify(&program, "mapping")?;
        // A fused pack may fail where the program would not, which only the traced run can tell.
        let program = if self.codegen.traced { program } else { crystal_mapping::fuse_packs(program, self.target()) };
        verify(&program, "fusion of packs")?;
        mappings.extend(self.dissolved(&program, &mappings));
        mappings.sort_by_key(|mapping| mapping.key);
        Ok((program, mappings))
    }

    fn target(&self) -> Target {
        let grain = self.codegen.grain.unwrap_or(crystal_runtime::DEFAULT_GRAIN as u64);
        Target {
            threads: self.codegen.threads.clamp(1, codegen::MOST_WORKERS),
            cache_bytes: crystal_runtime::private_cache_bytes(),
            grain,
        }
    }

    /// The systems that the translation left no slot for.
    fn dissolved(&self, program: &machine::Program, mapped: &[Mapping]) -> Vec<Mapping> {
        let systems = (0..).map(core::SystemId).zip(&self.core.systems);
        let unmapped = systems.filter(|(key, _)| mapped.binary_search_by_key(key, |mapping| mapping.key).is_err());
        let is_solved_whole = |key| {
            let solves =
                |step: &Step| matches!(step.op, Op::Collect { collector: Collector::Sweep(own), .. } if own == key);
            program.procs.iter().any(|proc| proc.body.any(solves))
        };
        let describe = |(key, system): (_, &core::System)| Mapping {
            key,
            equations: system.equations.iter().map(|&equation| self.core[equation].name.clone()).collect(),
            rung: match &self.core[system.equations[0]] {
                _ if !system.recursive => Rung::Fused,
                def if !def.has_start() || !is_solved_whole(key) => Rung::Iteration,
                def if def.params.len() == 1 => Rung::Relaxation,
                _ => Rung::Relation,
            },
            details: Vec::new(),
        };
        unmapped.map(describe).collect()
    }

    /// Gives up a guess, or gives the fault if the run did not stop for one. No guess is given up twice, and a window
    /// grows until it no longer fits, so replays end.
    fn learn(&mut self, stop: Stop, swept: &[core::SystemId], peak: u64) -> Result<(), Fault> {
        let is_new = match stop {
            // Any of these may be due to the probe's budget.
            Stop::Fault(Fault::Limit { .. }) | Stop::TooLarge(_) | Stop::Demand(_) if !self.probes.is_empty() => {
                self.codegen.max_memory = self.max_memory;
                self.probes
                    .drain(..)
                    .all(|system| self.lessons.on_demand.remove(&system) && self.lessons.probed.insert(system))
            }
            Stop::Probe(system) => {
                let budget = (peak as usize).saturating_add(PROBE_BYTES);
                self.codegen.max_memory = Some(self.max_memory.map_or(budget, |limit| limit.min(budget)));
                self.probes.push(system);
                self.lessons.on_demand.insert(system)
            }
            Stop::Fault(Fault::Limit { .. }) if let Some(system) = self.too_large => {
                let def = &self.core[self.core[system].equations[0]];
                return Err(Fault::TableTooLarge { equation: def.name.clone(), span: def.span });
            }
            Stop::Fault(fault) => return Err(fault),
            Stop::TooLarge(system) => {
                self.too_large = Some(system);
                self.lessons.on_demand.insert(system)
            }
            Stop::Undefined => !std::mem::replace(&mut self.codegen.traced, true),
            Stop::Lengthen => std::mem::take(&mut self.codegen.short_cells),
            Stop::Demand(system) if swept.contains(&system) && self.lessons.with_holes.insert(system) => true,
            Stop::Demand(system) => self.lessons.on_demand.insert(system),
            Stop::Widen(system) => self.lessons.wide.insert(system),
            Stop::Keep(system, steps) => {
                let kept = self.lessons.kept.entry(system).or_default();
                let more = steps.saturating_add(1).saturating_mul(2).max(kept.saturating_mul(4));
                std::mem::replace(kept, more) < more
            }
        };
        if is_new { Ok(()) } else { Err(Fault::Internal(format!("a replay stopped for the same reason: {stop:?}"))) }
    }
}

impl From<Mapping> for SystemStats {
    fn from(mapping: Mapping) -> SystemStats {
        SystemStats { mapping: mapping.rung.to_string(), equations: mapping.equations }
    }
}

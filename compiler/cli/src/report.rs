//! `--stats` and `--timings`.

use std::io::Write;
use std::time::Instant;

use crystal_data::Target;
use crystal_driver::{Error, Log};
use serde_json::json;

use crate::arguments::Run;

pub struct Reports {
    stats: Option<Target>,
    timings: Option<Target>,
}

impl Reports {
    pub fn new(arguments: &Run) -> Result<Reports, Error> {
        let target = |file: &Option<String>| file.as_deref().map(Target::new).transpose();
        Ok(Reports { stats: target(&arguments.stats)?, timings: target(&arguments.timings)? })
    }

    /// The process began at `started`, and had its results at `writing`.
    pub fn write(&self, log: &Log, started: Instant, writing: Instant) -> Result<(), Error> {
        if let Some(target) = &self.stats {
            let stats = &log.stats;
            let systems = stats.systems.iter().map(|it| json!({ "equations": it.equations, "mapping": it.mapping }));
            let report = json!({
                "systems": systems.collect::<Vec<_>>(),
                "steps": stats.steps,
                "hyper_stack_peak_bytes": stats.hyper_stack_peak_bytes,
                "heap_allocations": stats.heap_allocations,
                "replays": stats.replays,
            });
            write(target, &report)?;
        }
        if let Some(target) = &self.timings {
            // Whatever else happened before the results were there counts as compiling, so that nothing is left out.
            let report = json!({
                "load_s": log.load.as_secs_f64(),
                "compile_s": (writing - started).saturating_sub(log.load + log.run).as_secs_f64(),
                "run_s": log.run.as_secs_f64(),
                "write_s": writing.elapsed().as_secs_f64(),
            });
            write(target, &report)?;
        }
        Ok(())
    }
}

fn write(target: &Target, report: &serde_json::Value) -> Result<(), Error> {
    Ok(target.stage(|out| Ok(writeln!(out, "{report:#}")?))?.commit()?)
}

//! `crystalc`: reads the command line, calls the driver, and prints or writes what comes back.

mod arguments;
mod report;
mod results;
mod timeout;

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::time::Instant;

use crystal_driver::{Error, ErrorKind, Log};

use crate::arguments::{Command, Compile, Run};
use crate::report::Reports;
use crate::results::Results;

fn main() -> ExitCode {
    let started = Instant::now();
    let mut log = Log::default();
    let outcome = match Command::from_environment() {
        Command::Run(arguments) => run(&arguments, started, &mut log),
        Command::Compile(arguments) => compile(&arguments, &mut log),
    };

    for note in &log.notes {
        let _ = writeln!(io::stderr(), "Note: {note}");
    }
    outcome.map_or_else(|error| complain(&error, &log).into(), |()| ExitCode::SUCCESS)
}

/// Shows an error, and gives the exit status for it.
fn complain(error: &Error, log: &Log) -> u8 {
    let colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let rendered: Vec<String> = error.diagnostics.iter().map(|error| error.render(&log.sources, colour)).collect();
    // If standard error cannot be written, there is nobody left to tell.
    let _ = io::stderr().write_all(rendered.join("\n").as_bytes());
    match error.kind {
        ErrorKind::Program => 1,
        ErrorKind::Request => 2,
        ErrorKind::Run => 3,
    }
}

fn run(arguments: &Run, started: Instant, log: &mut Log) -> Result<(), Error> {
    // Every path is tried before the run, which may be long.
    let (results, reports) = (Results::new(arguments)?, Reports::new(arguments)?);
    let run = || crystal_driver::run(&arguments.job(), arguments.engine, &arguments.options(), log);
    let values = timeout::within(arguments.timeout, run)?;
    if values.is_empty() {
        log.notes.push("the program has no results; mark one with `output`".into());
    }

    let writing = Instant::now();
    results.deliver(&values)?;
    // The process is about to end, which frees their memory faster.
    std::mem::forget(values);
    reports.write(log, started, writing)
}

fn compile(arguments: &Compile, log: &mut Log) -> Result<(), Error> {
    let text = crystal_driver::emit(&arguments.program.job(), arguments.emit, &arguments.tuning.options(), log)?;
    results::print(|out| out.write_all(text.as_bytes()))
}

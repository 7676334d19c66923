//! The command line. The doc comments here are the text of `--help`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, value_parser};
use crystal_data::Source;
use crystal_driver::{Engine, Job, Stage, jit};

const EXIT_STATUS: &str = "\
Exit status:
  0  success
  1  an error in the program, found before it runs
  2  a wrong command line, or a file that cannot be used
  3  an undefined result, or a limit reached while running";

/// Compiles Crystal programs to parallel native code, and runs them.
///
/// `crystalc FILE.cry` is short for `crystalc run FILE.cry`.
#[derive(Parser)]
#[command(name = "crystalc", version, args_override_self = true, after_help = EXIT_STATUS)]
pub enum Command {
    /// Run a program and print its results
    #[command(after_help = EXIT_STATUS)]
    Run(Run),
    /// Print a stage of a program's compilation; its inputs need no values
    Compile(Compile),
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    program: Program,
    /// Write a result to .npy, .csv, .tsv, .json, .txt or .png instead of printing it
    #[arg(long, value_name = "NAME=FILE", value_parser = binding)]
    pub output: Vec<(String, String)>,
    /// Print one JSON object, name to value, never shortened
    #[arg(long)]
    pub json: bool,
    /// Compile to native code, or use the reference interpreter
    #[arg(long, default_value = "jit", value_parser = one_of(&[("jit", Engine::Jit), ("interpret", Engine::Interpret)]))]
    pub engine: Engine,
    /// Give up if there are no results after this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// Write each system's mapping, the steps run and the memory used, as JSON
    #[arg(long, value_name = "FILE")]
    pub stats: Option<String>,
    /// Write the seconds spent loading, compiling, running and writing, as JSON
    #[arg(long, value_name = "FILE")]
    pub timings: Option<String>,
    #[command(flatten)]
    tuning: Tuning,
}

#[derive(Args)]
pub struct Compile {
    #[command(flatten)]
    pub program: Program,
    /// The stage to print
    #[arg(long, value_name = "STAGE", default_value = "machine", value_parser = one_of(&[
        ("core", Stage::Core),
        ("mapping", Stage::Mapping),
        ("machine", Stage::Machine),
        ("loops", Stage::Loops),
        ("clif", Stage::Clif),
        ("asm", Stage::Asm),
    ]))]
    pub emit: Stage,
    #[command(flatten)]
    pub tuning: Tuning,
}

#[derive(Args)]
pub struct Program {
    /// The program, a .cry file
    file: PathBuf,
    /// Give an input, or replace a top-level constant, with a Crystal expression
    #[arg(long, value_name = "NAME=EXPR", value_parser = binding)]
    set: Vec<(String, String)>,
    /// The same from .npy, .csv, .tsv, .json, .fasta or .txt. FILE#column picks a column, csv:FILE names the format,
    /// and - is standard input
    #[arg(long, value_name = "NAME=FILE", value_parser = binding)]
    input: Vec<(String, String)>,
    /// Make this expression, in the program's scope, the only result, named `it`
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    eval: Option<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Tuning")]
pub struct Tuning {
    /// The threads to use [default: every core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    threads: Option<u16>,
    /// The limit for a fixed point [default: a million, or its number of elements if that is more]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    max_rounds: Option<u64>,
    /// The memory that a run may use, such as 500M or 4G [default: what the machine or its cgroup has free]
    #[arg(long, value_name = "SIZE", value_parser = bytes)]
    max_memory: Option<usize>,
    /// The least work worth a tile or a thread; 1 sends even tiny programs down the parallel paths
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    grain: Option<u64>,
    /// `demand` evaluates every system element by element
    #[arg(long = "schedule", value_name = "SCHEDULE", default_value = "auto", action = clap::ArgAction::Set,
          value_parser = one_of(&[("auto", false), ("demand", true)]))]
    demand: bool,
    /// The widest vectors to use [default: the widest there are]
    #[arg(long, value_name = "BITS", value_parser = one_of(&[("0", 0u32), ("128", 128), ("256", 256), ("512", 512)]))]
    vector_bits: Option<u32>,
}

impl Command {
    /// Exits if the command line is wrong or asks for help.
    pub fn from_environment() -> Command {
        let mut words: Vec<OsString> = std::env::args_os().collect();
        let is_command = |word: &OsString| ["run", "compile", "help"].iter().any(|command| word == command);
        let is_program = |word: &OsString| {
            let path = std::path::Path::new(word);
            path.extension().is_some_and(|extension| extension == "cry") || path.is_file()
        };
        if !words.get(1).is_some_and(is_command) && words.iter().skip(1).any(is_program) {
            words.insert(1, "run".into());
        }
        Command::parse_from(words)
    }
}

impl Run {
    pub fn job(&self) -> Job {
        Job { wanted: self.output.iter().map(|(name, _)| name.clone()).collect(), ..self.program.job() }
    }

    pub fn options(&self) -> jit::Options {
        jit::Options { stats: self.stats.is_some(), ..self.tuning.options() }
    }
}

impl Program {
    pub fn job(&self) -> Job {
        Job {
            program: self.file.clone(),
            sets: self.set.clone(),
            inputs: self.input.iter().map(|(name, file)| (name.clone(), Source::new(file))).collect(),
            eval: self.eval.clone(),
            wanted: Vec::new(),
        }
    }
}

impl Tuning {
    pub fn options(&self) -> jit::Options {
        let every_core = || std::thread::available_parallelism().map_or(1, usize::from);
        jit::Options {
            threads: self.threads.map_or_else(every_core, usize::from),
            grain: self.grain,
            max_rounds: self.max_rounds,
            max_memory: self.max_memory,
            demand: self.demand,
            vector_bits: self.vector_bits,
            stats: false,
        }
    }
}

fn binding(argument: &str) -> Result<(String, String), &'static str> {
    match argument.split_once('=') {
        Some((name, value)) if !name.trim().is_empty() && !value.is_empty() => Ok((name.trim().into(), value.into())),
        _ => Err("it needs a name, then `=`, then a value"),
    }
}

fn seconds(number: &str) -> Result<Duration, &'static str> {
    let duration = number.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("it needs a positive number of seconds")
}

/// The units are powers of 1024.
fn bytes(size: &str) -> Result<usize, &'static str> {
    let size = size.to_ascii_uppercase();
    let size = size.strip_suffix("IB").or(size.strip_suffix('B')).unwrap_or(&size);
    let scaled = (1..).zip(['K', 'M', 'G', 'T']).find_map(|(power, unit)| Some((size.strip_suffix(unit)?, power)));
    let (number, power) = scaled.unwrap_or((size, 0));
    let bytes = number.trim().parse::<f64>().ok().map(|number| number * 1024f64.powi(power));
    bytes.filter(|&bytes| bytes >= 1.0).map(|bytes| bytes as usize).ok_or("it needs a size such as 500M or 4G")
}

fn one_of<T: Copy + Send + Sync + 'static>(choices: &'static [(&'static str, T)]) -> impl TypedValueParser<Value = T> {
    let choose = |word: String| choices.iter().find(|(name, _)| *name == word).expect("clap has checked the word").1;
    PossibleValuesParser::new(choices.iter().map(|(name, _)| *name)).map(choose)
}

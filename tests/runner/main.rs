//! Runs every program in `tests/programs`, `crystal-examples` and the book, in every mode, and compares what happens
//! with what its comments say. `tests/README.md` describes those comments.

mod case;
mod check;
mod json;
mod process;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use libtest_mimic::{Arguments, Trial};

use crate::case::Case;

/// A way to run a program. Every one must give the same results.
pub struct Mode {
    pub name: &'static str,
    pub arguments: &'static [&'static str],
}

pub const INTERPRET: Mode = Mode { name: "interpret", arguments: &["--engine", "interpret"] };
pub const JIT: Mode = Mode { name: "jit", arguments: &[] };

pub const MODES: &[Mode] = &[
    INTERPRET,
    JIT,
    Mode { name: "serial", arguments: &["--threads", "1"] },
    // Three threads divide few sizes evenly, and are more than one on any machine.
    Mode { name: "grain", arguments: &["--grain", "1", "--threads", "3"] },
    Mode { name: "demand", arguments: &["--schedule", "demand"] },
    Mode { name: "bits-0", arguments: &["--vector-bits", "0"] },
    Mode { name: "bits-128", arguments: &["--vector-bits", "128"] },
    Mode { name: "bits-256", arguments: &["--vector-bits", "256"] },
];

fn main() -> ExitCode {
    let (update, words): (Vec<_>, Vec<_>) = std::env::args().partition(|word| word == "--update");
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the crate is two levels down");
    let mut trials = Vec::new();
    for path in ["tests/programs", "crystal-examples", "book/src"].iter().flat_map(|folder| files(&root.join(folder))) {
        let name = path.strip_prefix(root).expect("it lies under the root").with_extension("").display().to_string();
        for (name, case) in Case::all_in(&path, name.trim_start_matches("tests/programs/")) {
            match case {
                Ok(case) => trials.extend(trials_of(&name, Arc::new(case), !update.is_empty())),
                Err(malformed) => trials.push(Trial::test(name, || Err(malformed.into()))),
            }
        }
    }
    libtest_mimic::run(&Arguments::from_iter(words), trials).exit_code()
}

fn trials_of(name: &str, case: Arc<Case>, update: bool) -> Vec<Trial> {
    let trial = |suffix: &str, check: Box<dyn FnOnce(&Case) -> check::Verdict + Send>| {
        let case = case.clone();
        Trial::test(format!("{name}::{suffix}"), move || Ok(check(&case)?))
    };
    if update {
        return Vec::from_iter(case.has_snapshot().then(|| trial("update", Box::new(check::update))));
    }
    let mut trials: Vec<Trial> =
        case.modes().map(|mode| trial(mode.name, Box::new(|case| check::outcome(case, mode)))).collect();
    trials.extend((!case.stages.is_empty()).then(|| trial("emit", Box::new(check::stages))));
    trials.extend((!case.bounds.is_empty()).then(|| trial("stats", Box::new(check::bounds))));
    trials
}

/// All files under a folder, in order. Those whose names start with `_` are there to be imported or read.
fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display()));
    let entries = entries.flatten().filter(|entry| !entry.file_name().to_string_lossy().starts_with('_'));
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths.into_iter().flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

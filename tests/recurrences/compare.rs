//! Runs one case on both engines.

use std::fmt::{self, Display, Formatter};
use std::fs;
use std::path::Path;

use crystal_driver::jit::Options;
use crystal_driver::{Engine, ErrorKind, Job, Log};

use crate::child::isolated;
use crate::generator::Case;

/// Many cycles never settle.
const MAX_ROUNDS: u64 = 150;
const MAX_MEMORY: usize = 128 << 20;
const MAX_SECONDS: u64 = 20;

/// A way to run the JIT.
pub struct Mode {
    threads: usize,
    grain: Option<u64>,
    vector_bits: Option<u32>,
    demand: bool,
}

const PLAIN: Mode = Mode { threads: 1, grain: None, vector_bits: None, demand: false };
pub const MODES: [Mode; 7] = [
    Mode { threads: 3, grain: Some(1), ..PLAIN },
    PLAIN,
    Mode { threads: 2, ..PLAIN },
    Mode { threads: 1, grain: Some(1), vector_bits: Some(128), ..PLAIN },
    Mode { threads: 2, grain: Some(1), vector_bits: Some(0), ..PLAIN },
    Mode { threads: 2, grain: Some(40), vector_bits: Some(256), ..PLAIN },
    Mode { threads: 2, grain: Some(1), demand: true, ..PLAIN },
];

pub enum Outcome {
    Printed(String),
    Undefined(String),
    /// The program was refused, or the compiler went wrong.
    Broken(String),
}

impl Display for Outcome {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Outcome::Printed(results) => write!(f, "{results:.400}"),
            Outcome::Undefined(message) => write!(f, "undefined: {message}"),
            Outcome::Broken(message) => write!(f, "broken: {message}"),
        }
    }
}

pub struct Mismatch {
    pub mode: usize,
    pub expected: Outcome,
    pub found: Outcome,
}

/// Leaves the case's files in `folder`, and tells whether its results are defined. The interpreter is the reference,
/// but for the bits of regrouped floats, where the first mode is.
pub fn compare(case: &Case, folder: &Path, modes: impl IntoIterator<Item = usize>) -> Result<bool, Mismatch> {
    let job = write(case, folder).expect("the folder is writable");
    let (engine, seconds) =
        (if case.is_large { Engine::Jit } else { Engine::Interpret }, if case.is_wild { 1 } else { MAX_SECONDS });
    let mut expected = run(&job, engine, seconds, &Mode { demand: true, ..PLAIN });
    let is_endless = matches!(&expected, Outcome::Undefined(why) if why.contains("memory"));
    if case.is_wild && (is_endless || matches!(expected, Outcome::Broken(_))) {
        return Ok(false);
    }
    for (place, mode) in modes.into_iter().enumerate() {
        let found = run(&job, Engine::Jit, MAX_SECONDS, &MODES[mode]);
        match (&expected, &found) {
            (Outcome::Undefined(_), Outcome::Undefined(_)) => {}
            (Outcome::Printed(old), Outcome::Printed(new))
                if old == new || case.regroups && place == 0 && near(old, new) =>
            {
                expected = found;
            }
            _ => return Err(Mismatch { mode, expected, found }),
        }
    }
    Ok(matches!(expected, Outcome::Printed(_)))
}

/// Repeats a run, from the case's folder.
pub fn command(case: &Case, mode: &Mode) -> String {
    let mut words = vec![format!("crystalc run case.cry --max-rounds {MAX_ROUNDS} --threads {}", mode.threads)];
    words.extend(case.inputs.iter().map(|(name, _)| format!("--input {name}={name}.json")));
    words.extend(mode.grain.map(|grain| format!("--grain {grain}")));
    words.extend(mode.vector_bits.map(|bits| format!("--vector-bits {bits}")));
    words.extend(mode.demand.then(|| "--schedule demand".into()));
    words.join(" ")
}

fn write(case: &Case, folder: &Path) -> std::io::Result<Job> {
    let mut job = Job { program: folder.join("case.cry"), ..Job::default() };
    fs::create_dir_all(folder)?;
    fs::write(&job.program, format!("! {}\n{}", command(case, &PLAIN), case.program))?;
    for (name, json) in &case.inputs {
        let file = folder.join(format!("{name}.json"));
        fs::write(&file, json)?;
        job.inputs.push((name.clone(), crystal_data::Source::new(&file.to_string_lossy())));
    }
    Ok(job)
}

fn run(job: &Job, engine: Engine, seconds: u64, &Mode { threads, grain, vector_bits, demand }: &Mode) -> Outcome {
    let (max_rounds, max_memory) = (Some(MAX_ROUNDS), Some(MAX_MEMORY));
    let options = Options { threads, grain, vector_bits, demand, max_rounds, max_memory, stats: false };
    let outcome = isolated(seconds, || match crystal_driver::run(job, engine, &options, &mut Log::default()) {
        Ok(results) => results.iter().map(|(name, value)| format!("{name} = {value}; ")).collect(),
        Err(error) => {
            let message = &error.diagnostics[0].message;
            assert!(error.kind == ErrorKind::Run && !message.starts_with("internal"), "{message}");
            format!("!{message}")
        }
    });
    match outcome {
        Ok(text) => text.strip_prefix('!').map(|why| Outcome::Undefined(why.into())).unwrap_or(Outcome::Printed(text)),
        Err(what) => Outcome::Broken(what),
    }
}

/// Whether two printed results differ only in the last digits of their floats.
fn near(left: &str, right: &str) -> bool {
    let [left, right] = [left, right].map(|text| Vec::from_iter(text.split([' ', ',', ';', '[', ']'])));
    let float = |word: &str| word.parse::<f64>().ok().filter(|_| word.contains(['.', 'e']));
    // Sums may cancel.
    let largest =
        left.iter().filter_map(|word| float(word)).filter(|a| a.is_finite()).fold(1.0, |most, a| a.abs().max(most));
    let close = |(a, b): (f64, f64)| (a - b).abs() <= 1e-9 * a.abs() + 1e-12 * largest;
    left.len() == right.len()
        && left.iter().zip(right).all(|(&a, b)| a == b || float(a).zip(float(b)).is_some_and(close))
}

//! The checks. Each says what went wrong, if anything did.

use std::fs;
use std::sync::Mutex;

use crate::case::Case;
use crate::process::{Output, crystalc};
use crate::{INTERPRET, JIT, Mode, json};

pub type Verdict = Result<(), String>;

/// The exit status, the results and the message.
pub fn outcome(case: &Case, mode: &Mode) -> Verdict {
    let compiled = || case.compiled.get_or_init(|| run(case, &JIT));
    let output = if mode.name == JIT.name { compiled().clone() } else { run(case, mode) };
    exits_with(case.status, &output)?;
    if let Some(text) = case.mentions.iter().find(|&text| !output.stderr.contains(text)) {
        return Err(format!("standard error does not mention `{text}`:\n{}", output.stderr));
    }
    if case.status != 0 && (!output.stdout.is_empty() || output.stderr.is_empty()) {
        return Err(format!("a failure has a message and no results, but this printed:\n{}", output.stdout));
    }
    case.error.iter().try_for_each(|error| same_lines(error, &output.stderr))?;
    case.prints.iter().try_for_each(|prints| same_lines(prints, &output.stdout))?;
    if let Some(expected) = &case.json {
        json::difference(expected, &parse(&output.stdout)?, "output").map_or(Ok(()), Err)?;
    }
    if mode.name != INTERPRET.name && output.stdout != compiled().stdout {
        return Err(format!(
            "the bits differ from a default run's:\n{:.1000}\n{:.1000}",
            output.stdout,
            compiled().stdout
        ));
    }
    Ok(())
}

/// What `--emit` prints.
pub fn stages(case: &Case) -> Verdict {
    for checks in case.stages.chunk_by(|a, b| a.stage == b.stage) {
        let output = crystalc("compile", case, &["--emit", &checks[0].stage]);
        exits_with(0, &output)?;
        if let Some(check) = checks.iter().find(|check| output.stdout.contains(&check.text) != check.wanted) {
            let verb = if check.wanted { "lacks" } else { "has" };
            return Err(format!("`--emit {}` {verb} `{}`:\n{}", check.stage, check.text, output.stdout));
        }
    }
    Ok(())
}

/// What `--stats` reports. The figures grow with the threads, so their number is the same on every machine.
pub fn bounds(case: &Case) -> Verdict {
    let file = tempfile::NamedTempFile::new().map_err(|error| error.to_string())?;
    exits_with(0, &crystalc("run", case, &["--threads", "2", "--stats", &file.path().to_string_lossy()]))?;
    let stats = parse(&fs::read_to_string(file.path()).map_err(|error| error.to_string())?)?;
    match case.bounds.iter().find(|bound| !stats[&bound.figure].as_u64().is_some_and(|value| bound.admits(value))) {
        Some(bound) => Err(format!("{} {} {} does not hold of {stats:#}", bound.figure, bound.comparison, bound.limit)),
        None => Ok(()),
    }
}

/// Rewrites the `! prints:` and `! error:` lines from a run in the case's first mode.
pub fn update(case: &Case) -> Verdict {
    // The listings of a page share their file.
    static WRITING: Mutex<()> = Mutex::new(());
    let output = run(case, case.modes().next().ok_or("every mode is skipped")?);
    exits_with(case.status, &output)?;
    let source = match case.status {
        0 => case.with_snapshot("prints", &output.stdout),
        _ => case.with_snapshot("error", &output.stderr),
    };
    let _only_writer = WRITING.lock();
    let rewritten = fs::read_to_string(&case.path).map(|text| text.replacen(&case.source, &source, 1));
    rewritten.and_then(|text| fs::write(&case.path, text)).map_err(|error| error.to_string())
}

fn run(case: &Case, mode: &Mode) -> Output {
    let format: &[&str] = if case.json.is_some() { &["--json"] } else { &[] };
    crystalc("run", case, &[mode.arguments, format].concat())
}

fn exits_with(status: i32, output: &Output) -> Verdict {
    if output.status.code() == Some(status) && !output.stderr.contains("internal error") {
        return Ok(());
    }
    Err(format!("expected exit status {status}, got {}\n{:.2000}{:.300}", output.status, output.stderr, output.stdout))
}

fn same_lines(expected: &str, actual: &str) -> Verdict {
    if expected.lines().map(str::trim_end).eq(actual.lines().map(str::trim_end)) {
        return Ok(());
    }
    Err(format!("expected:\n{expected}got:\n{actual}If that is right, run the tests with `--update`."))
}

fn parse(text: &str) -> Result<serde_json::Value, String> {
    serde_json::from_str(text).map_err(|error| format!("not JSON ({error}): {text:.300}"))
}

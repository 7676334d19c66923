//! Compares the JIT, in every mode, with the interpreter on generated recurrences. See `tests/README.md`.

mod axis;
mod child;
mod choices;
mod compare;
mod consumers;
mod expressions;
mod generator;
mod mutants;
mod reads;
mod structures;

use std::mem::discriminant;
use std::path::{Path, PathBuf};

use choices::Choices;
use compare::{MODES, Mismatch, command, compare};
use generator::Case;

const MOST_REPORTS: usize = 3;
const REDUCTION_ATTEMPTS: usize = 1500;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} is not a number")))
}

fn generate(choices: &mut Choices) -> Case {
    [generator::generate, structures::generate, mutants::generate][choices.weighted(&[2, 1, 3])](choices)
}

/// A case's folder stays only if it fails.
fn folder(seed: u64) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("recurrence-{seed}"))
}

/// Describes the smallest case that it can find which goes wrong in the same way.
fn report(seed: u64, choices: Choices, mismatch: Mismatch) -> String {
    let modes = if mismatch.mode == 0 { vec![0] } else { vec![0, mismatch.mode] };
    let symptom = |it: &Mismatch| (it.mode, discriminant(&it.expected), discriminant(&it.found));
    let (wanted, folder) = (symptom(&mismatch), folder(seed));
    let attempt = |case: &_| compare(case, &folder, modes.clone()).err().filter(|it| symptom(it) == wanted);
    let case = generate(&mut choices.reduce(REDUCTION_ATTEMPTS, |trial| attempt(&generate(trial)).is_some()));
    // A race may not show itself again.
    let Mismatch { mode, expected, found } = attempt(&case).unwrap_or(mismatch);
    let (folder, command) = (folder.display(), command(&case, &MODES[mode]));
    format!("seed {seed}: cd {folder} && {command}\n{}expected {expected}\n   found {found}\n", case.program)
}

#[test]
fn the_jit_agrees_with_the_interpreter() {
    let (first, count) = (setting("CRYSTAL_FIRST_SEED", 0), setting("CRYSTAL_RECURRENCES", 300));
    let (mut defined, mut failures) = (0, 0);
    for seed in first..first + count {
        let mut choices = Choices::seeded(seed);
        // The modes after the first take turns.
        let modes = [0].into_iter().chain((1 + seed as usize % 3..MODES.len()).step_by(3));
        match compare(&generate(&mut choices), &folder(seed), modes) {
            Ok(is_defined) => {
                defined += u64::from(is_defined);
                std::fs::remove_dir_all(folder(seed)).expect("the case has been written");
            }
            Err(mismatch) => {
                println!("{}", report(seed, choices, mismatch));
                failures += 1;
                assert!(failures < MOST_REPORTS, "gave up at seed {seed}");
            }
        }
    }
    println!("{defined} of {count} programs have defined results");
    assert_eq!(failures, 0, "the engines disagree");
    assert!(count < 100 || 3 * defined > count, "too few programs have results to compare");
}

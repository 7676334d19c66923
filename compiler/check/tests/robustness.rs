//! Programs that are wrong or very large must give core or errors. Debug builds also verify the core.

use std::path::Path;

use crystal_check::{Request, check, load};
use crystal_source::Sources;

/// The messages of all errors, each of which is also rendered.
fn errors(text: &str) -> Vec<String> {
    let mut sources = Sources::default();
    let main = sources.add("test.cry", text);
    let request = Request { allow_missing_inputs: true, ..Request::default() };
    let checked = load(&mut sources, main, &mut |_, _, _| Err("no files".into()))
        .and_then(|modules| check(&sources, &modules, &request).map_err(|errors| errors.diagnostics));
    let Err(errors) = checked else { return Vec::new() };
    assert!(!errors.is_empty(), "refused with no error");
    for error in &errors {
        assert!(!error.message.is_empty() && error.render(&sources, false).contains(&error.message));
    }
    errors.into_iter().map(|error| error.message).collect()
}

/// The same on a stack as large as the driver's.
fn errors_of_large(text: &str) -> Vec<String> {
    stacker::grow(256 << 20, || errors(text))
}

fn numbered(count: usize, line: impl Fn(usize) -> String) -> String {
    (1..=count).map(line).collect()
}

#[test]
fn large_programs_are_accepted() {
    let helpers = numbered(5_000, |i| format!("f{i}(x) = f{}(x) + y where y = x,", i - 1));
    let ring = numbered(5_000, |i| format!("f{i}(T, x) = << x = 0 -> true, else -> f{}(T, x-1) >>,", i - 1));
    let programs = [
        format!("f0(x) = x, {helpers} r = f5000(1)"),
        format!("f0(T, x) = f5000(T, x) / 2, {ring} r = f0(\"a\", 1)"),
        format!("D0 = 0 <= i < 1, {} r = [i | D5000]", numbered(5_000, |i| format!("D{i} = D{},", i - 1))),
        format!("A = [{}], r = \\+ A", numbered(50_000, |i| format!("{i}, -0.5,"))),
        format!("r = 0{}", " + 1".repeat(9_000)),
        format!("r = {}1{}", "(".repeat(990), ")".repeat(990)),
    ];
    for program in programs {
        assert_eq!(errors_of_large(&program), [""; 0], "{}", &program[..40]);
    }
}

#[test]
fn each_limit_is_stated() {
    let doubling = |levels| numbered(levels, |i| format!("a{i} = [a{0}, a{0}],", i - 1));
    let branching = numbered(40, |i| format!("f{i}(g) = f{0}(fn(x): g(x)) + f{0}(fn(x): g(x) + 1),", i - 1));
    let long = numbered(30, |i| format!("f{i}(x) = f{}(x){},", i - 1, " + 1".repeat(9_000)));
    let cases = [
        (format!("r = {}1", "(".repeat(100_000)), "more than 1000 levels deep"),
        (format!("r = 0{}", " + 1".repeat(20_000)), "more than 10000 operations deep"),
        (format!("r = {}1{}", "[".repeat(200), "]".repeat(200)), "more than 100 deep"),
        (format!("a0 = 1, {}", doubling(60)), "more than 65536 parts"),
        (format!("a0 = 1, {} r = a14{}", doubling(14), " + a14".repeat(2_000)), "more than 1000000 expressions"),
        (format!("f0(g) = g(1), {branching} r = f40(abs)"), "more than 1000000 expressions"),
        (format!("f0(x) = x, {long} r = f30(1)"), "more than 200000 expressions deep"),
    ];
    for (program, limit) in cases {
        let errors = errors_of_large(&program);
        assert!(errors.first().is_some_and(|error| error.contains(limit)), "{limit}: {errors:?}");
    }
}

#[test]
fn only_the_first_errors_are_shown() {
    for line in ["= 1 + ,", "= (1 +\n", "= unknown,", "= 1 + \"a\","] {
        assert_eq!(errors_of_large(&numbered(10_000, |i| format!("a{i} {line}"))).len(), 20, "{line}");
    }
}

const OPERANDS: &[&str] = &[
    "[]",
    "{}",
    "fail(\"\")",
    "true",
    "0",
    "1.5",
    "'c'",
    "\"ab\"",
    "inf",
    "[1, 2.5]",
    "[[1], [2, 3]]",
    "{1}",
    "max",
    "[1, 'c']",
    "(fn(x): x)",
    "(fn(x, y): [x])",
    "[k | 0 <= k < 2]",
    "_",
    "table",
    "beta",
    "[[]]",
    "(+)",
];
const SIGNS: &[&str] = &[
    "+", "*", "/", " mod ", "::", " union ", " in ", "=", "<", ">=", " and ", ",", ":", "|", "\\+", "\\\\max ", "\\::",
    " where ", " from ", " over ", "(", "]", "||", "-", " first ", " argmin ",
];

/// Words, bracketed groups and signs, each with whether it is an operand.
fn pieces(text: &str) -> Vec<(std::ops::Range<usize>, bool)> {
    let (mut pieces, mut open, mut word) = (Vec::new(), Vec::new(), None);
    for (at, c) in text.char_indices() {
        if c.is_alphanumeric() {
            word.get_or_insert(at);
            continue;
        }
        pieces.extend(word.take().map(|start| (start..at, true)));
        match c {
            '[' | '{' | '(' => open.push(at),
            ']' | '}' | ')' => pieces.extend(open.pop().map(|start| (start..at + 1, true))),
            '+' | '-' | '*' | '/' | '<' | '=' => pieces.push((at..at + 1, false)),
            _ => {}
        }
    }
    pieces
}

/// `CRYSTAL_MUTANTS` sets the number for each program.
#[test]
fn mutants_of_the_test_programs() {
    let mutants = std::env::var("CRYSTAL_MUTANTS").map_or(10, |count| count.parse().expect("a number"));
    let entries = |folder: &Path| folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
    let areas = entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/programs"));
    let mut accepted = 0;
    for path in areas.flat_map(|area| entries(&area)).filter(|path| path.extension().is_some_and(|e| e == "cry")) {
        let Ok(text) = std::fs::read_to_string(&path) else { continue };
        let text: String = text.split_inclusive('\n').filter(|line| !line.starts_with('!')).collect();
        let mut state = text.len() as u64;
        let mut below = |count: usize| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 33) as usize % count
        };
        for _ in 0..mutants {
            let mut mutant = text.clone();
            for _ in 0..=below(2) {
                let pieces = pieces(&mutant);
                let Some((place, is_operand)) = pieces.get(below(pieces.len().max(1))).cloned() else { continue };
                let new = match below(2) {
                    0 if is_operand => mutant[pieces[below(pieces.len())].0.clone()].to_owned(),
                    _ if is_operand => OPERANDS[below(OPERANDS.len())].to_owned(),
                    _ => SIGNS[below(SIGNS.len())].to_owned(),
                };
                mutant.replace_range(place, &new);
            }
            let errors = std::panic::catch_unwind(|| errors_of_large(&mutant));
            accepted += usize::from(errors.unwrap_or_else(|_| panic!("in this mutant:\n{mutant}")).is_empty());
        }
    }
    assert!(accepted > 0, "no mutant reached core");
}

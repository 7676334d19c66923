//! Changes a few tokens of a benchmark program, and gives it small inputs.
//!
//! These programs are the ones that reach the most specific schedules. A mutant is often a near miss, on which an
//! analysis must not fire, and it may also be ill-typed or endless.

use std::fs;
use std::path::{Path, PathBuf};

use crate::choices::{Choices, SplitMix};
use crate::generator::Case;

const SIZES: [usize; 16] = [1, 2, 3, 4, 5, 7, 8, 8, 9, 13, 16, 17, 23, 32, 33, 70];
/// These cross the edges of tiles and blocks of the usual grain.
const LARGE_SIZES: [usize; 6] = [97, 128, 131, 200, 256, 277];
/// A top-level constant that is at least this large is a size.
const LARGE: u64 = 20;

/// Tokens that may stand for each other.
const EXCHANGES: [&[&str]; 8] = [
    &["<", "<="],
    &[">", ">="],
    &["min", "max"],
    &["+", "-", "+", "-", "*"],
    &["and", "or"],
    &["0", "1", "2"],
    &["int", "float"],
    &["\\+", "\\max ", "\\min "],
];

fn programs(folder: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()));
    paths.sort();
    let is_program = |path: &Path| path.extension().is_some_and(|extension| extension == "cry");
    paths.into_iter().flat_map(|path| if is_program(&path) { vec![path] } else { programs(&path) }).collect()
}

pub fn generate(choices: &mut Choices) -> Case {
    let path = choices.pick(&programs(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/bench")));
    let source = fs::read_to_string(path).expect("the benchmark is readable");
    let (is_large, is_solid) = (choices.one_in(10), source.contains("[[["));
    let size = match (is_large, is_solid) {
        (false, false) => choices.pick(&SIZES),
        (false, true) => choices.pick(&SIZES[..10]),
        (true, false) => choices.pick(&LARGE_SIZES),
        (true, true) => choices.pick(&SIZES[10..]),
    };
    let lines = source.lines().filter(|line| !line.starts_with('!')).map(|line| resized(line, size, choices) + "\n");
    let mut tokens = tokens(&lines.collect::<String>());
    for _ in 0..choices.weighted(&[1, 6, 3, 1]) {
        mutate(&mut tokens, choices);
    }
    let program = tokens.concat();
    let declarations = program.lines().filter_map(|line| line.strip_prefix("input ")?.split_once(" : "));
    let input =
        |((name, ty), seed): ((&str, &str), u64)| (name.into(), input(ty.trim_end_matches(','), size, seed, choices));
    let inputs = declarations.zip(0..).map(input).collect();
    Case { regroups: program.contains("\\+"), is_wild: true, is_large, program, inputs }
}

fn resized(line: &str, size: usize, choices: &mut Choices) -> String {
    match line.strip_suffix(',').and_then(|line| line.split_once(" = ")) {
        Some((name, value)) if value.replace('_', "").parse().is_ok_and(|value: u64| value >= LARGE) => {
            format!("{name} = {},", if name == "n" { size } else { choices.pick(&[size, 1, 2, 3, 4, 5, 9, 12, 35]) })
        }
        _ => line.into(),
    }
}

fn tokens(text: &str) -> Vec<String> {
    let is_in_word = |letter: char| letter.is_alphanumeric() || "_?.".contains(letter);
    let joins = |&a: &char, &b: &char| match a {
        '\\' => b != ' ',
        '<' | '>' | '!' | '-' => "<>=".contains(b),
        _ => is_in_word(a) && is_in_word(b),
    };
    Vec::from_iter(text.chars()).chunk_by(joins).map(String::from_iter).collect()
}

fn mutate(tokens: &mut [String], choices: &mut Choices) {
    let is_index = |token: &String| token.len() == 1 && token.starts_with(|letter: char| letter.is_ascii_lowercase());
    let exchange = |token: &String| EXCHANGES.into_iter().find(|set| set.iter().any(|other| other.trim() == token));
    let is_subscript =
        |place: usize| is_index(&tokens[place]) && [",", ")", "]", "-", "+"].contains(&&*tokens[place + 1]);
    let places =
        Vec::from_iter((0..tokens.len() - 1).filter(|&at| is_subscript(at) || exchange(&tokens[at]).is_some()));
    let place = choices.pick(&places);
    let nearby = tokens[place.saturating_sub(15)..].iter().take(30).filter(|token| is_index(token)).cloned();
    let old = &tokens[place];
    tokens[place] = match exchange(old) {
        Some(set) => choices.pick(&Vec::from_iter(set.iter().filter(|other| other.trim() != old))).to_string(),
        None if choices.one_in(2) => choices.pick(&Vec::from_iter(nearby)),
        None => choices.pick(&["max(# - 1, 0)", "(# div 2)", "(# - 1)", "(# + 1)", "0"]).replace('#', old),
    };
}

/// A value of a declared type, as JSON. Its ints are mostly below `size`, so that they may be subscripts.
fn input(ty: &str, size: usize, seed: u64, choices: &mut Choices) -> String {
    let (low, span) = match choices.weighted(&[12, 2, 1, 1, 1, 1]) {
        0 => (0, size as u64),
        1 => (-3, 9),
        magnitude => (0, 1 << [7, 15, 30, 61][magnitude - 2]),
    };
    let lengths = [0; 3].map(|_| size + [0, 1, 6][choices.weighted(&[8, 1, 1])]);
    value(ty, &lengths, (low, span), &mut SplitMix(seed))
}

fn value(ty: &str, lengths: &[usize], ints: (i64, u64), source: &mut SplitMix) -> String {
    let Some(inner) = ty.strip_prefix('[').and_then(|ty| ty.strip_suffix(']')) else {
        return match ty {
            "int" => (ints.0 + source.below(ints.1) as i64).to_string(),
            "float" => format!("{:?}", (1 + source.below(999)) as f64 / 1000.0),
            "bool" => (source.below(6) == 0).to_string(),
            _ => format!(
                "\"{}\"",
                String::from_iter((0..lengths[0]).map(|_| ['A', 'C', 'G', 'U'][source.below(4) as usize]))
            ),
        };
    };
    let parts = if inner.contains(',') && !inner.starts_with('[') {
        inner.split(", ").collect()
    } else {
        vec![inner; lengths[0]]
    };
    format!("[{}]", Vec::from_iter(parts.into_iter().map(|part| value(part, &lengths[1..], ints, source))).join(","))
}

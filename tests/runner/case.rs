//! A program, and what its comments say must happen.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::process::Output;
use crate::{MODES, Mode};

#[derive(Default)]
pub struct Case {
    /// The program's own file, or the page that lists it.
    pub path: PathBuf,
    pub source: String,
    pub arguments: Vec<String>,
    pub status: i32,
    pub json: Option<serde_json::Value>,
    pub prints: Option<String>,
    pub error: Option<String>,
    pub mentions: Vec<String>,
    pub stages: Vec<StageCheck>,
    pub bounds: Vec<Bound>,
    skipped: Vec<String>,
    /// The run with default options, which the other compiled runs must match to the bit.
    pub compiled: OnceLock<Output>,
}

pub struct StageCheck {
    pub stage: String,
    pub text: String,
    pub wanted: bool,
}

pub struct Bound {
    pub figure: String,
    pub comparison: String,
    pub limit: u64,
}

impl Case {
    /// The program in a `.cry` file, or the listings of a page that say what they give. Each comes with its name.
    pub fn all_in(path: &Path, name: &str) -> Vec<(String, Result<Case, String>)> {
        let text = || fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("cry") => vec![(name.into(), Case::parse(path, &text()))],
            Some("md") => {
                let page = text();
                let listings = page.split("```crystal\n").skip(1).filter_map(|rest| rest.split("```").next());
                let checked = (1..).zip(listings).filter(|(_, listing)| directives(listing).next().is_some());
                checked.map(|(number, listing)| (format!("{name}-{number}"), Case::parse(path, listing))).collect()
            }
            _ => Vec::new(),
        }
    }

    fn parse(path: &Path, source: &str) -> Result<Case, String> {
        let mut case = Case { path: path.into(), source: source.into(), ..Case::default() };
        let (mut arguments, mut json) = (String::new(), String::new());
        for (key, line) in directives(source) {
            let (text, malformed) = (line.trim(), || format!("malformed comment `! {key}: {line}`"));
            match Vec::from_iter(key.split(' '))[..] {
                ["args"] => arguments += &format!("{text} "),
                ["expect"] => json += &format!("{text} "),
                ["prints"] => *case.prints.get_or_insert_default() += &format!("{line}\n"),
                ["error"] => *case.error.get_or_insert_default() += &format!("{line}\n"),
                ["fails"] => case.status = text.parse().map_err(|_| malformed())?,
                ["mentions"] => case.mentions.push(text.into()),
                ["skip"] if text.split(' ').all(|name| MODES.iter().any(|mode| mode.name == name)) => {
                    case.skipped.extend(text.split(' ').map(String::from));
                }
                ["emit", stage, verb @ ("has" | "lacks")] => {
                    case.stages.push(StageCheck { stage: stage.into(), text: text.into(), wanted: verb == "has" });
                }
                ["stats"] => case.bounds.push(Bound::parse(text).ok_or_else(malformed)?),
                _ => return Err(malformed()),
            }
        }
        case.arguments = shlex::split(&arguments).ok_or("`! args:` has an open quote")?;
        if !json.is_empty() {
            case.json = Some(serde_json::from_str(&json).map_err(|error| format!("`! expect:` {error}"))?);
        }
        match (&case.json, &case.prints, case.status) {
            (Some(_), None, 0) | (None, Some(_), 0) | (None, None, 1..) => Ok(case),
            _ => Err("a case needs exactly one of `! expect:`, `! prints:` and `! fails:`".into()),
        }
    }

    /// A program that is refused before it runs needs only one.
    pub fn modes(&self) -> impl Iterator<Item = &'static Mode> {
        let modes = MODES.iter().filter(|mode| !self.skipped.iter().any(|name| name == mode.name));
        modes.take(if matches!(self.status, 1 | 2) { 1 } else { MODES.len() })
    }

    pub fn has_snapshot(&self) -> bool {
        self.prints.is_some() || self.error.is_some()
    }

    pub fn is_listing(&self) -> bool {
        self.path.extension().is_some_and(|extension| extension == "md")
    }

    /// The source with `text` in place of its `! KEY:` lines.
    pub fn with_snapshot(&self, key: &str, text: &str) -> String {
        let prefix = format!("! {key}:");
        let mut snapshot = Some(text.lines().map(|line| format!("{prefix} {line}").trim_end().to_owned() + "\n"));
        let mut source = String::new();
        for line in self.source.split_inclusive('\n') {
            if line.starts_with(&prefix) {
                source.extend(snapshot.take().into_iter().flatten());
            } else {
                source += line;
            }
        }
        source
    }
}

impl Bound {
    fn parse(text: &str) -> Option<Bound> {
        let [figure, comparison @ ("<" | "<=" | "=" | ">=" | ">"), limit] = Vec::from_iter(text.split(' '))[..] else {
            return None;
        };
        Some(Bound {
            figure: figure.into(),
            comparison: comparison.into(),
            limit: limit.replace('_', "").parse().ok()?,
        })
    }

    pub fn admits(&self, value: u64) -> bool {
        self.comparison.contains(['<', '=', '>'][(value.cmp(&self.limit) as isize + 1) as usize])
    }
}

/// The key and the text of each comment that is meant for the runner.
fn directives(source: &str) -> impl Iterator<Item = (&str, &str)> {
    const KEYS: [&str; 9] = ["args", "expect", "prints", "fails", "error", "mentions", "skip", "emit", "stats"];
    let comments = source.split(['\n', '\r']).filter_map(|line| line.strip_prefix("! ")?.split_once(':'));
    comments
        .filter(|(key, _)| KEYS.contains(&key.split(' ').next().unwrap_or(key)))
        .map(|(key, text)| (key, text.strip_prefix(' ').unwrap_or(text)))
}

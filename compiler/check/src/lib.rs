//! Syntax tree to core: names, types and specialisation.
//!
//! [`load`] parses a program and its imports, and [`check`] turns them into core, in three passes: `resolve` finds
//! what each name means, `specialise` types and desugars each use of each definition, and `systems` finds the
//! recursion. None does any I/O.

mod builtin;
mod limits;
mod modules;
mod names;
mod resolve;
mod specialise;
mod suggest;
mod systems;
mod types;
mod verify;

use crystal_core::{Program, build};
use crystal_source::{Diagnostic, FileId, Sources};
use crystal_syntax::parse_expression;
use crystal_value::Type;

pub use modules::{Import, Input, Loader, Modules, load};
use resolve::Command;
use systems::Draft;

/// What the command line adds to a program.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// `--set`: an input or top-level constant, and the source that holds just its new expression.
    pub sets: Vec<(String, FileId)>,
    /// `--input`: an input or top-level constant, and the type of the value that was loaded for it. These become
    /// `Program::inputs`, in this order.
    pub given: Vec<(String, Type)>,
    /// `--eval`: the source that holds just the only result.
    pub eval: Option<FileId>,
    /// Whether inputs may be left without a value. Those that are follow `given` in `Program::inputs`.
    pub allow_missing_inputs: bool,
}

#[derive(Clone, Debug)]
pub struct Errors {
    pub blame: Blame,
    pub diagnostics: Vec<Diagnostic>,
}

/// Whose mistake it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blame {
    Program,
    CommandLine,
}

/// Checks names and types, and specialises the program to the requested results.
pub fn check(sources: &Sources, modules: &Modules, request: &Request) -> Result<Program, Errors> {
    let parse = |file| parse_expression(file, sources.text(file)).map_err(|errors| Blame::CommandLine.for_all(errors));
    let sets = request.sets.iter().map(|(name, file)| Ok((&**name, parse(*file)?))).collect::<Result<Vec<_>, _>>()?;
    let eval = request.eval.map(parse).transpose()?;
    let command = Command { sets: &sets, given: &request.given, eval: eval.as_ref() };

    let draft = draft(modules, &command).map_err(|errors| assign_blame(errors, modules, &command))?;
    let is_given =
        |name: &str| sets.iter().any(|set| set.0 == name) || request.given.iter().any(|given| given.0 == name);
    let missing = modules.inputs.iter().filter(|input| !request.allow_missing_inputs && !is_given(&input.name));
    let missing: Vec<_> = missing.map(missing_input).collect();
    if !missing.is_empty() {
        return Err(Blame::CommandLine.for_all(missing));
    }
    let program = systems::classify(draft);
    debug_assert_eq!(verify::verify(&program), Ok(()));
    Ok(program)
}

fn draft<'a>(modules: &'a Modules, command: &Command<'a>) -> Result<Draft, Vec<Diagnostic>> {
    specialise::specialise(&resolve::resolve(modules, command)?)
}

/// An error is the program's if it lies in the program's text, and is there whatever values the command line gives.
fn assign_blame<'a>(mut errors: Vec<Diagnostic>, modules: &'a Modules, command: &Command<'a>) -> Errors {
    let in_program = |error: &Diagnostic| error.span().is_some_and(|span| modules.files.contains_key(&span.file));
    let gives_values = !command.sets.is_empty() || !command.given.is_empty();
    let own = match gives_values {
        true => draft(modules, &Command { eval: command.eval, ..Command::default() }).err().unwrap_or_default(),
        false => errors.clone(),
    };
    if own.iter().any(in_program) {
        return Blame::Program.for_all(own);
    }
    for error in errors.iter_mut().filter(|error| in_program(error)) {
        error.notes.push("this comes from the type of a value that the command line gives".into());
    }
    Blame::CommandLine.for_all(errors)
}

fn missing_input(Input { name, ty, span }: &Input) -> Diagnostic {
    Diagnostic::new(format!("the input `{name}` has no value"))
        .at(*span, format!("declared as {ty}"))
        .help(format!("give it with `--set {name}=EXPR` or `--input {name}=FILE`"))
}

impl Blame {
    fn for_all(self, errors: Vec<Diagnostic>) -> Errors {
        Errors { blame: self, diagnostics: limits::first_errors(errors) }
    }
}

type Checked<T> = Result<T, Box<Diagnostic>>;

/// Such as "1 argument" and "2 arguments".
fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A type or a pattern, cut short if it is long.
fn abridged(whole: &impl std::fmt::Display) -> String {
    const LONGEST: usize = 100;
    let text = whole.to_string();
    if text.len() <= LONGEST { text } else { format!("{}…", &text[..text.floor_char_boundary(LONGEST)]) }
}

/// Runs a step of a recursion that is as deep as the program is long. The margin covers the recursions over one
/// expression or type, whose depth has a limit.
fn with_stack<T>(step: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(8 << 20, 64 << 20, step)
}

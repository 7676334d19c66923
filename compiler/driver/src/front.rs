//! The steps from a job to its core program and the values of that program's inputs.

use std::io;
use std::path::Path;
use std::time::Instant;

use crystal_check::{Blame, Modules, Request};
use crystal_core as core;
use crystal_source::{Diagnostic, Sources};
use crystal_value::Value;

use crate::files::Files;
use crate::{Error, ErrorKind, Job, Log};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MissingInputs {
    Refuse,
    Allow,
}

pub fn parse(path: &Path, sources: &mut Sources) -> Result<Modules, Error> {
    let mut files = Files::default();
    let main = files.open(path, sources).map_err(|error| {
        let kind = if error.kind() == io::ErrorKind::InvalidData { ErrorKind::Program } else { ErrorKind::Request };
        Error::new(kind, Diagnostic::new(format!("cannot read {}: {error}", path.display())))
    })?;
    crystal_check::load(sources, main, &mut |sources, importer, import| files.import(sources, importer, import))
        .map_err(|diagnostics| Error { kind: ErrorKind::Program, diagnostics })
}

/// Gives a value for each of the job's `inputs`.
pub fn load_inputs(job: &Job, modules: &Modules, log: &mut Log) -> Result<Vec<Value>, Error> {
    if job.inputs.iter().filter(|(_, source)| source.is_standard_input()).count() > 1 {
        return Err(Error::new(ErrorKind::Request, Diagnostic::new("only one input can come from standard input")));
    }
    let (started, declared) = (Instant::now(), modules.inputs());
    let load = |(name, source): &(String, crystal_data::Source)| {
        let input = declared.iter().find(|input| input.name == *name);
        let loaded = source.load(input.map(|input| &input.ty)).map_err(|error| {
            let message = format!("cannot load `{name}` from {}", error.message);
            let diagnostic = Diagnostic { help: error.help, ..Diagnostic::new(message) };
            let diagnostic = match input {
                Some(input) => diagnostic.at(input.span, format!("declared as {}", input.ty)),
                None => diagnostic,
            };
            Error::new(ErrorKind::Request, diagnostic)
        })?;
        log.notes.extend(loaded.notes);
        Ok(loaded.value)
    };
    let inputs = job.inputs.iter().map(load).collect();
    log.load = started.elapsed();
    inputs
}

pub fn check(
    job: &Job,
    modules: &Modules,
    inputs: &[Value],
    missing: MissingInputs,
    sources: &mut Sources,
) -> Result<core::Program, Error> {
    let request = Request {
        sets: job.sets.iter().map(|(name, expr)| (name.clone(), sources.add(format!("--set {name}"), expr))).collect(),
        given: job.inputs.iter().zip(inputs).map(|((name, _), value)| (name.clone(), value.ty().clone())).collect(),
        eval: job.eval.as_ref().map(|expr| sources.add("--eval", expr)),
        allow_missing_inputs: missing == MissingInputs::Allow,
    };
    let core = crystal_check::check(sources, modules, &request).map_err(|errors| Error {
        kind: if errors.blame == Blame::Program { ErrorKind::Program } else { ErrorKind::Request },
        diagnostics: errors.diagnostics,
    })?;

    let results = || core.outputs.iter().map(|output| output.name.as_str());
    if let Some(name) = job.wanted.iter().find(|name| !results().any(|result| result == *name)) {
        let diagnostic = Diagnostic::new(format!("the program has no result named `{name}`"))
            .note(format!("its results are: {}", results().collect::<Vec<_>>().join(", ")));
        return Err(Error::new(ErrorKind::Request, diagnostic));
    }
    Ok(core)
}

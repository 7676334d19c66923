//! Where a result goes, and the choice of its writer.

use std::io::Write;
use std::path::Path;

use crystal_value::Value;

use crate::format::Format;
use crate::target::{Staged, Target, cannot_write};
use crate::{Error, Result, json, npy, picture, table};

/// `[FORMAT:]FILE`
#[derive(Clone, Debug)]
pub struct Destination {
    format: Format,
    target: Target,
}

impl Destination {
    /// Fails if the file could not be written.
    pub fn new(name: &str) -> Result<Destination> {
        let (format, name) = Format::strip_prefix(name);
        let format = format.or(Format::of_path(name)).filter(|&format| format != Format::Fasta).ok_or_else(|| {
            cannot_write(name, Error::new("the name does not end in a format that can be written"))
                .help("use .npy, .csv, .tsv, .json, .txt or .png, or name the format as in `csv:FILE`")
        })?;
        Ok(Destination { format, target: Target::new(name)? })
    }

    /// The file that will be replaced, if it is one.
    pub fn file(&self) -> Option<&Path> {
        self.target.file()
    }

    pub fn stage(&self, value: &Value) -> Result<Staged<'_>> {
        self.target.stage(|out| match self.format {
            Format::Npy => npy::write(value, out),
            Format::Png => picture::write(value, out),
            Format::Json => Ok(json::write(value.view(), out).and_then(|()| writeln!(out))?),
            _ => table::write(value, self.format, out),
        })
    }
}

//! Where an input comes from, and the choice of its reader.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use crystal_value::{Type, Value};

use crate::format::{Format, STANDARD_STREAM};
use crate::{Error, Result, fasta, json, npy, table};

/// `[FORMAT:]FILE[#COLUMN]`
#[derive(Clone, Debug)]
pub struct Source {
    format: Option<Format>,
    path: String,
    column: Option<String>,
}

#[derive(Debug)]
pub struct Loaded {
    pub value: Value,
    /// What was passed over, if it might have been meant as data.
    pub notes: Vec<String>,
}

impl Source {
    pub fn new(name: &str) -> Source {
        let (format, name) = Format::strip_prefix(name);
        // Both the file's name and the column's may hold a `#` of their own.
        let mut splits = name.match_indices('#').map(|(at, _)| (&name[..at], Some(&name[at + 1..])));
        let readings = std::iter::once((name, None)).chain(splits.clone());
        let existing = { readings }.find(|(path, _)| Path::new(path).exists());
        let (path, column) = existing.or(splits.next()).unwrap_or((name, None));
        Source { format: format.or(Format::of_path(path)), path: path.into(), column: column.map(String::from) }
    }

    pub fn is_standard_input(&self) -> bool {
        self.path == STANDARD_STREAM
    }

    /// Reads a value of the type, or of the least type that fits if none is given.
    pub fn load(&self, ty: Option<&Type>) -> Result<Loaded> {
        let name = if self.is_standard_input() { "standard input" } else { &self.path };
        let mut notes = Vec::new();
        let value = self.read(ty, &mut notes).map_err(|error| error.at(name))?;
        if value.view().size() == Some(0) {
            notes.push("it holds no values".into());
        }
        Ok(Loaded { value, notes: notes.iter().map(|note| format!("{name}: {note}")).collect() })
    }

    fn read(&self, ty: Option<&Type>, notes: &mut Vec<String>) -> Result<Value> {
        let mut file: Box<dyn Read> =
            if self.is_standard_input() { Box::new(io::stdin()) } else { Box::new(File::open(&self.path)?) };
        let column = self.column.as_deref();
        let format = match self.format {
            None | Some(Format::Png) => {
                return Err(Error::new("the name does not end in a format that can be read")
                    .help("use .npy, .csv, .tsv, .json, .fasta or .txt, or name the format as in `csv:FILE`"));
            }
            Some(Format::Npy | Format::Fasta) if column.is_some() => {
                return Err(Error::new("this format has no named columns"));
            }
            Some(Format::Npy) => return npy::read(BufReader::new(file), ty),
            Some(format) => format,
        };

        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
        let text = unify_line_ends(text);
        let value = match format {
            Format::Json => json::read(&text, column, ty)?,
            Format::Fasta => return fasta::read(&text, ty),
            Format::Txt if column.is_none() => read_txt(&text, ty, notes)?,
            _ => table::read(&text, format, column, ty, notes)?,
        };
        // Bytes of another encoding are harmless in a title or a column that is not read.
        if malformed && holds_chars(value.ty()) {
            let line = text.lines().take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER)).count() + 1;
            return Err(Error::new(format!("line {line} is not UTF-8")).help("save the file as UTF-8"));
        }
        Ok(value)
    }
}

fn read_txt(text: &str, ty: Option<&Type>, notes: &mut Vec<String>) -> Result<Value> {
    let whole = || Value::text(text.strip_suffix('\n').unwrap_or(text));
    match ty {
        Some(ty) if ty.is_text() => Ok(whole()),
        Some(Type::Tuple(element)) if element.is_text() => {
            let chars: Vec<char> = text.lines().flat_map(str::chars).collect();
            Ok(Value::vector(chars).into_rows(text.lines().map(|line| line.chars().count())))
        }
        None if !table::holds_only_numbers(text) => Ok(whole()),
        _ => table::read(text, Format::Txt, None, ty, notes),
    }
}

fn unify_line_ends(text: Cow<'_, str>) -> Cow<'_, str> {
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text }
}

fn holds_chars(ty: &Type) -> bool {
    ty.leaves().iter().any(|leaf| *leaf == Type::Char || leaf.element().is_some_and(holds_chars))
}

//! Prints the results, or writes them to their files.

use std::io::{self, BufWriter, IsTerminal, StdoutLock, Write};

use crystal_data::{Destination, json};
use crystal_driver::{Error, ErrorKind};
use crystal_source::Diagnostic;
use crystal_value::{Value, View};

use crate::arguments::Run;

/// On a terminal, a result of more parts than this, at any depth, is shortened.
const MOST_PARTS: usize = 2000;
const SHORTENED_PARTS: usize = 16;

pub struct Results<'a> {
    files: Vec<(&'a str, Destination)>,
    json: bool,
}

impl Results<'_> {
    pub fn new(arguments: &Run) -> Result<Results<'_>, Error> {
        let mut files: Vec<(&str, Destination)> = Vec::new();
        for (name, file) in &arguments.output {
            let destination = Destination::new(file)?;
            if destination.file().is_some() && files.iter().any(|(_, other)| other.file() == destination.file()) {
                return Err(Error::new(ErrorKind::Request, Diagnostic::new(format!("{file} would be written twice"))));
            }
            files.push((name, destination));
        }
        Ok(Results { files, json: arguments.json })
    }

    pub fn deliver(&self, values: &[(String, Value)]) -> Result<(), Error> {
        // No file is replaced until all are complete.
        let (mut staged, mut printed) = (Vec::new(), Vec::new());
        for (name, value) in values {
            let mut files = self.files.iter().filter(|(result, _)| result == name).peekable();
            if files.peek().is_none() {
                printed.push((name.as_str(), value));
            }
            for (_, destination) in files {
                staged.push(destination.stage(value)?);
            }
        }
        staged.into_iter().try_for_each(|file| file.commit())?;
        print(|out| if self.json { print_json(&printed, out) } else { print_crystal(&printed, out) })
    }
}

/// Writes to standard output. A reader that has had enough and closes the pipe is no error.
pub fn print(write: impl FnOnce(&mut BufWriter<StdoutLock>) -> io::Result<()>) -> Result<(), Error> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::new(ErrorKind::Request, Diagnostic::new(format!("standard output: {error}"))))
        }
        _ => Ok(()),
    }
}

fn print_crystal(results: &[(&str, &Value)], out: &mut impl Write) -> io::Result<()> {
    let is_terminal = io::stdout().is_terminal();
    for (name, value) in results {
        if is_terminal && !fits(value.view(), &mut { MOST_PARTS }) {
            writeln!(out, "{name} = {}", value.view().shortened(SHORTENED_PARTS))?;
        } else {
            writeln!(out, "{name} = {value}")?;
        }
    }
    Ok(())
}

fn fits(value: View<'_>, room: &mut usize) -> bool {
    room.checked_sub(1).map(|left| *room = left).is_some() && value.parts().all(|part| fits(part, room))
}

fn print_json(results: &[(&str, &Value)], out: &mut impl Write) -> io::Result<()> {
    out.write_all(b"{")?;
    for (i, (name, value)) in results.iter().enumerate() {
        write!(out, "{}{}: ", if i == 0 { "" } else { ", " }, serde_json::Value::from(*name))?;
        json::write(value.view(), out)?;
    }
    out.write_all(b"}\n")
}

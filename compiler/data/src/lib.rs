//! Files to values, and back.
//!
//! Reading is guided by the type that the program declares. Nothing is guessed silently: what is ambiguous, or would
//! change in conversion, is refused with its place, and lines that are passed over are reported. What is written reads
//! back to the same value.

mod build;
mod dense;
mod destination;
mod fasta;
mod format;
pub mod json;
mod npy;
mod number;
mod picture;
mod source;
mod table;
mod target;

pub use destination::Destination;
pub use source::{Loaded, Source};
pub use target::{Staged, Target, Writer};

/// Why a file could not be read or written, in words for its owner.
#[derive(Debug)]
pub struct Error {
    pub message: String,
    pub help: Option<String>,
    /// Whether the reader of a pipe has had enough, which is no failure.
    closed_pipe: bool,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    fn new(message: impl Into<String>) -> Error {
        Error { message: message.into(), help: None, closed_pipe: false }
    }

    fn help(self, help: impl Into<String>) -> Error {
        Error { help: Some(help.into()), ..self }
    }

    fn at(self, place: impl std::fmt::Display) -> Error {
        Error { message: format!("{place}: {}", self.message), ..self }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Error {
        Error { closed_pipe: error.kind() == std::io::ErrorKind::BrokenPipe, ..Error::new(error.to_string()) }
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// A piece of a file as a message shows it.
fn quoted(text: &str) -> String {
    const MOST: usize = 40;
    let shown: String = text.chars().take(MOST).map(|c| if c.is_control() { '\u{fffd}' } else { c }).collect();
    format!("`{shown}{}`", if text.chars().nth(MOST).is_some() { "…" } else { "" })
}

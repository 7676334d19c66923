//! The texts that spans point into.

use std::ops::Range;
use std::sync::OnceLock;

use crate::{FileId, Span};

/// The files of one compilation, and the expressions given on its command line.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    files: Vec<File>,
}

#[derive(Clone, Debug)]
struct File {
    name: String,
    text: String,
    /// Found on first use, as only error messages need them.
    line_starts: OnceLock<Vec<usize>>,
}

/// A place as an editor shows it. Both parts count from 1, and columns count characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

impl Sources {
    /// Adds a text under the name that messages show. A byte-order mark is dropped, so spans never count it.
    pub fn add(&mut self, name: impl Into<String>, text: impl Into<String>) -> FileId {
        let mut text = text.into();
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        self.files.push(File { name: name.into(), text, line_starts: OnceLock::new() });
        FileId(self.files.len() as u32 - 1)
    }

    pub fn name(&self, file: FileId) -> &str {
        &self.files[file.0 as usize].name
    }

    pub fn text(&self, file: FileId) -> &str {
        &self.files[file.0 as usize].text
    }

    /// The text under a span.
    pub fn snippet(&self, span: Span) -> &str {
        self.text(span.file).get(span.range()).unwrap_or_default()
    }

    /// Where a span starts.
    pub fn position(&self, span: Span) -> Position {
        let text = self.text(span.file);
        let offset = text.floor_char_boundary(span.start as usize);
        let (line, range) = self.line_at(span.file, offset);
        Position { line: line + 1, column: text[range.start..offset].chars().count() + 1 }
    }

    /// The number, from 0, of the line that holds an offset, and its bytes without the line end.
    pub(crate) fn line_at(&self, file: FileId, offset: usize) -> (usize, Range<usize>) {
        let File { text, line_starts, .. } = &self.files[file.0 as usize];
        let starts = line_starts.get_or_init(|| {
            let bytes = text.as_bytes();
            let ends_line = |&at: &usize| bytes[at] == b'\n' || bytes[at] == b'\r' && bytes.get(at + 1) != Some(&b'\n');
            std::iter::once(0).chain((0..bytes.len()).filter(ends_line).map(|at| at + 1)).collect()
        });
        let line = starts.partition_point(|&start| start <= offset) - 1;
        let (start, next) = (starts[line], starts.get(line + 1).copied().unwrap_or(text.len()));
        (line, start..start + text[start..next].trim_end_matches(['\r', '\n']).len())
    }
}

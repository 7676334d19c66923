//! Cuts text into rows of cells, without blank lines and comments.

use std::ops::Range;

use super::cell::{Cell, Notation};
use crate::format::Format;
use crate::{Error, Result};

#[derive(Default)]
pub struct Sheet {
    /// `None` for white space.
    pub delimiter: Option<u8>,
    /// Of all cells, end to end.
    text: String,
    cells: Vec<Field>,
    /// The line and the cells of each row.
    rows: Vec<(usize, Range<usize>)>,
    /// The lines that have delimiters and nothing else.
    empty_rows: Vec<usize>,
    /// The lines of the comments that might be data.
    comments: Vec<usize>,
}

pub struct Field {
    text: Range<usize>,
    /// Whether quotes show that it is meant to be empty or padded.
    verbatim: bool,
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub line: usize,
    /// The number, from 1, of the column of the first cell.
    pub first_column: usize,
    pub cells: &'a [Field],
    text: &'a str,
}

impl Sheet {
    pub fn split(text: &str, format: Format) -> Result<Sheet> {
        let mut sheet = Sheet::default();
        if format == Format::Txt {
            for (line, words) in (1..).zip(text.lines()) {
                if is_comment(words) {
                    sheet.pass_comment(line, words);
                } else {
                    sheet.push_row(line, words.split_whitespace().map(|word| (word, false)));
                }
            }
            return Ok(sheet);
        }

        let (mut body, mut line) = (text, 1);
        let mut delimiter = (format == Format::Tsv).then_some(b'\t');
        for leading in text.split_inclusive('\n') {
            match leading.trim_end_matches('\n').as_bytes() {
                // Excel's way to state the delimiter.
                [b's', b'e', b'p', b'=', stated] => delimiter = Some(*stated),
                _ if is_comment(leading) => sheet.pass_comment(line, leading),
                _ if leading.trim().is_empty() => {}
                _ => break,
            }
            (body, line) = (&body[leading.len()..], line + 1);
        }
        let delimiter = delimiter.unwrap_or_else(|| find_delimiter(body));
        sheet.delimiter = Some(delimiter);
        sheet.push_records(body, delimiter, line)?;
        sheet.drop_empty_last_columns();
        Ok(sheet)
    }

    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        let row = |(line, cells): &(usize, Range<usize>)| Row {
            line: *line,
            first_column: 1,
            cells: &self.cells[cells.clone()],
            text: &self.text,
        };
        self.rows.iter().map(row)
    }

    /// Remarks on the lines that might have been meant as data, beside these rows.
    pub fn passed_over(&self, rows: &[Row]) -> impl Iterator<Item = String> {
        let remark = |lines: &[usize], what: &str| match lines {
            [] => None,
            [line] => Some(format!("line {line} {what}")),
            [line, more @ ..] => Some(format!("line {line} {what}, like {} more", more.len())),
        };
        let position =
            |row: Option<&Row>| row.map_or(0, |row| self.empty_rows.partition_point(|&line| line < row.line));
        let empty_rows = &self.empty_rows[position(rows.first())..position(rows.last())];
        let empty = remark(empty_rows, "has only empty cells, and is passed over");
        empty.into_iter().chain(remark(&self.comments, "is taken as a comment"))
    }

    /// Above the data, `# words` is beyond doubt, but `#ff0000` is not.
    fn pass_comment(&mut self, line: usize, comment: &str) {
        if !self.rows.is_empty() || comment.trim_start().trim_start_matches('#').starts_with(char::is_alphanumeric) {
            self.comments.push(line);
        }
    }

    fn push_records(&mut self, mut body: &str, delimiter: u8, mut line: usize) -> Result<()> {
        let (mut records, mut record, mut done) = (reader(body, delimiter), csv::StringRecord::new(), 0);
        loop {
            // A comment may hold a stray quote, so the reader must not see it.
            let rest = body[done..].trim_start_matches('\n');
            if let Some(comment) = rest.lines().next().filter(|line| is_comment(line)) {
                line += body.len() - done - rest.len();
                self.pass_comment(line, comment);
                (body, done) = (&rest[comment.len()..], 0);
                records = reader(body, delimiter);
                continue;
            }
            if !records.read_record(&mut record).map_err(|error| Error::new(error.to_string()))? {
                return Ok(());
            }
            let end = records.position().byte() as usize;
            let raw = body[done..end].trim_start_matches('\n');
            line += end - done - raw.len();
            // The reader lets an open quote swallow the rest of the file.
            if raw.matches('"').count() % 2 == 1 && record.iter().any(|field| field.contains('\n')) {
                return Err(Error::new(format!("line {line}: a quote is never closed")));
            }
            self.push_row(line, record.iter().map(|field| unpad(field, raw)));
            (done, line) = (end, line + raw.matches('\n').count());
        }
    }

    fn push_row<'t>(&mut self, line: usize, fields: impl Iterator<Item = (&'t str, bool)>) {
        let (first, start) = (self.cells.len(), self.text.len());
        for (text, verbatim) in fields {
            self.text.push_str(text);
            self.cells.push(Field { text: self.text.len() - text.len()..self.text.len(), verbatim });
        }
        if self.text.len() > start || self.cells[first..].iter().any(|cell| cell.verbatim) {
            self.rows.push((line, first..self.cells.len()));
        } else if self.cells.drain(first..).len() > 1 {
            self.empty_rows.push(line);
        }
    }

    /// Some programs end every line with a delimiter.
    fn drop_empty_last_columns(&mut self) {
        let is_empty = |cell: &&Field| cell.text.is_empty() && !cell.verbatim;
        let wide_rows =
            || self.rows.iter().map(|(_, cells)| &self.cells[cells.clone()]).filter(|cells| cells.len() > 1);
        let empty = wide_rows().map(|cells| cells.iter().rev().take_while(is_empty).count()).min().unwrap_or(0);
        self.rows.iter_mut().filter(|(_, cells)| cells.len() > 1).for_each(|(_, cells)| cells.end -= empty);
    }
}

impl<'a> Row<'a> {
    pub fn text(&self, position: usize) -> &'a str {
        &self.text[self.cells[position].text.clone()]
    }

    pub fn cell(&self, position: usize, notation: Notation) -> Cell<'a> {
        Cell { text: self.text(position), verbatim: self.cells[position].verbatim, notation }
    }

    pub fn only(self, position: usize) -> Row<'a> {
        Row { cells: &self.cells[position..=position], first_column: self.first_column + position, ..self }
    }
}

/// The text with the last comment above the data as a row, since NumPy's `savetxt` writes its header as a comment.
pub fn uncomment_header(text: &str) -> String {
    let leading = text.split_inclusive('\n').take_while(|line| is_comment(line));
    let (above, rest) =
        text.split_at(leading.clone().map(str::len).sum::<usize>() - leading.last().map_or(0, str::len));
    [above, rest.strip_prefix('#').unwrap_or(rest)].concat()
}

/// A spreadsheet's error values, such as `#N/A` and `#DIV/0!`, are missing data and no comments.
pub fn is_comment(line: &str) -> bool {
    let errors = ["N/A", "DIV/0!", "VALUE!", "NUM!", "REF!", "NAME?", "NULL!"];
    line.trim_start().strip_prefix('#').is_some_and(|rest| !errors.iter().any(|error| rest.starts_with(error)))
}

fn reader(text: &str, delimiter: u8) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(text.as_bytes())
}

/// The delimiter that cuts the most rows as it cuts the last. A comma loses ties, as it may be a decimal comma.
fn find_delimiter(text: &str) -> u8 {
    const SAMPLE_ROWS: usize = 100;
    // A cell may have several lines, so there are more of those.
    let sample: String = text.split_inclusive('\n').filter(|line| !is_comment(line)).take(10 * SAMPLE_ROWS).collect();
    let score = |&delimiter: &u8| {
        let records = reader(&sample, delimiter).into_byte_records().map_while(|record| record.ok());
        let filled = records.filter(|record| !record.as_slice().trim_ascii().is_empty());
        let widths: Vec<usize> = filled.take(SAMPLE_ROWS).map(|record| record.len()).collect();
        widths.iter().filter(|&width| *width > 1 && Some(width) == widths.last()).count()
    };
    let best = [b'|', b',', b';', b'\t'].into_iter().max_by_key(score);
    best.filter(|best| score(best) > 0).unwrap_or(b',')
}

/// Removes the space around a field, unless the raw line has it within quotes. Then the field is verbatim.
fn unpad<'t>(field: &'t str, raw: &str) -> (&'t str, bool) {
    let trimmed = field.trim();
    if trimmed.len() == field.len() && !field.is_empty() {
        (field, false)
    } else if raw.contains(&format!("\"{}\"", field.replace('"', "\"\""))) {
        (field, true)
    } else {
        // The reader does not see quotes that follow padding.
        (trimmed.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(trimmed), false)
    }
}

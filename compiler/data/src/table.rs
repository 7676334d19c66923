//! `.csv`, `.tsv` and `.txt`: a row a line.
//!
//! Reading goes in three steps: split the text into cells, find where the data begins, and give the cells the shape
//! of the type.

mod cell;
mod split;
mod write;

use crystal_value::{Type, Value};
pub use write::write;

use self::cell::{Cell, Notation};
use self::split::{Row, Sheet};
use crate::build::{Misfit, Node, build, list_type};
use crate::format::Format;
use crate::number::Number;
use crate::{Error, Result, quoted};

pub fn read(
    text: &str,
    format: Format,
    column: Option<&str>,
    ty: Option<&Type>,
    notes: &mut Vec<String>,
) -> Result<Value> {
    let mut sheet = Sheet::split(text, format)?;
    if column.is_some_and(|name| sheet.rows().all(|row| positions(&row, name).is_empty())) {
        sheet = Sheet::split(&split::uncomment_header(text), format)?;
    }
    let mut rows: Vec<Row> = sheet.rows().collect();
    let preamble = match column {
        Some(name) => select_column(&mut rows, name)?,
        None => skip_preamble(&mut rows, ty, format)?,
    };
    // Comments and a header of several columns speak for themselves. Anything else might have been meant as data.
    let has_header = column.is_some() || preamble.last().is_some_and(|row| heads(row, &rows));
    if let [first, rest @ ..] = &preamble[..preamble.len() - usize::from(has_header)] {
        notes.push(match rest.last() {
            Some(last) => format!("lines {} to {} are taken as a title", first.line, last.line),
            None => format!("line {} is taken as a title", first.line),
        });
    }
    notes.extend(sheet.passed_over(&rows));

    let table = Table { rows: &rows, notation: Notation::of(&sheet, &rows) };
    let ty = ty.cloned().unwrap_or_else(|| table.infer(column.is_some()));
    let root = table.root(&ty)?;
    build(root, &ty).map_err(|misfit| root.locate(misfit))
}

pub fn holds_only_numbers(text: &str) -> bool {
    let mut words = text.lines().filter(|line| !split::is_comment(line)).flat_map(str::split_whitespace).peekable();
    words.peek().is_some() && words.all(|word| Number::parse(word).is_some())
}

fn positions(row: &Row, header: &str) -> Vec<usize> {
    (0..row.cells.len()).filter(|&i| row.text(i).trim() == header.trim()).collect()
}

/// Keeps only the column under this header, and returns the header and all above it.
fn select_column<'a>(rows: &mut Vec<Row<'a>>, name: &str) -> Result<Vec<Row<'a>>> {
    let Some(header) = rows.iter().position(|row| !positions(row, name).is_empty()) else {
        let missing = Error::new(format!("no column has the header {}", quoted(name)));
        let Some(first) = rows.iter().find(|row| fits_under(row, &rows[rows.len() - 1..])) else { return Err(missing) };
        let names: Vec<String> = (0..first.cells.len().min(20)).map(|i| quoted(first.text(i))).collect();
        return Err(missing.help(format!("line {} has {}", first.line, names.join(", "))));
    };
    let [position] = positions(&rows[header], name)[..] else {
        return Err(Error::new(format!(
            "line {}: several columns have the header {}",
            rows[header].line,
            quoted(name)
        )));
    };
    let preamble: Vec<Row> = rows.drain(..=header).collect();
    check_widths(&preamble[header], rows)?;
    rows.iter_mut().for_each(|row| *row = row.only(position));
    Ok(preamble)
}

/// Removes and returns the title and the header: the leading rows that have words, and no numbers, where the type has
/// numbers.
fn skip_preamble<'a>(rows: &mut Vec<Row<'a>>, ty: Option<&Type>, format: Format) -> Result<Vec<Row<'a>>> {
    let Some(&last) = rows.last() else { return Ok(Vec::new()) };
    let wants_number = |position: usize| match ty {
        Some(ty) => cell_type(ty, position).is_none_or(|ty| matches!(ty, Type::Bool | Type::Int | Type::Float)),
        None => position >= last.cells.len() || !cell::is_word(last.text(position)),
    };
    let is_prose = |row: &Row| {
        let filled = || (0..row.cells.len()).filter(|&i| !row.text(i).is_empty());
        let is_word = |i: usize| cell::is_word(row.text(i));
        let numeric = || filled().filter(|&i| wants_number(i));
        let is_header = numeric().next().is_some() && numeric().all(is_word);
        let is_title = filled().eq([0]) && is_word(0) && (1..last.cells.len()).any(wants_number);
        let is_sentence =
            format == Format::Txt && wants_number(0) && is_word(0) && filled().filter(|&i| is_word(i)).count() > 1;
        is_header || is_title || is_sentence
    };
    let mut prose = rows.iter().take_while(|row| is_prose(row)).count();
    // Where some columns hold text, a row of data with a missing number looks like prose. So nothing below a header is.
    if !(0..last.cells.len()).all(wants_number) {
        prose = rows[..prose].iter().position(|row| heads(row, &[last])).map_or(prose, |header| header + 1);
    }
    let is_bare_header = format != Format::Txt && rows.len() == 1 && last.cells.len() > 1;
    if prose == rows.len() && !is_bare_header {
        return Ok(Vec::new());
    }
    let preamble: Vec<Row> = rows.drain(..prose).collect();
    if let Some(header) = preamble.last().filter(|header| format != Format::Txt && header.cells.len() > 1) {
        check_widths(header, rows)?;
        if header.text(0).is_empty() {
            return Err(Error::new(format!(
                "line {}: the first column has no header, so it may be an index",
                header.line
            ))
            .help("give it a header, save the table without it, or pick a column with `FILE#name`"));
        }
    }
    Ok(preamble)
}

/// The type of the cell at this position of a row, if the type has one.
fn cell_type(ty: &Type, position: usize) -> Option<&Type> {
    match ty {
        _ if is_cell(ty) => Some(ty),
        Type::Record(fields) => cell_type(fields.get(position)?, position),
        _ => cell_type(ty.element()?, position),
    }
}

fn is_cell(ty: &Type) -> bool {
    ty.is_scalar() || ty.is_text()
}

/// 0 for a cell, 1 for a row of cells, 2 for rows of them.
fn rank(ty: &Type) -> usize {
    match ty {
        Type::Tuple(element) | Type::Set(element) if !is_cell(ty) => 1 + rank(element),
        Type::Record(fields) => 1 + fields.iter().map(rank).max().unwrap_or(0),
        _ => 0,
    }
}

/// Whether the row names several columns of these rows.
fn heads(row: &Row, rows: &[Row]) -> bool {
    (1..row.cells.len()).any(|i| !row.text(i).is_empty()) && fits_under(row, rows)
}

fn fits_under(header: &Row, rows: &[Row]) -> bool {
    rows.first().is_none_or(|row| row.cells.len() == header.cells.len())
}

/// A row of another width has its cells under the wrong headers, as when a number holds a bare comma.
fn check_widths(header: &Row, rows: &[Row]) -> Result<()> {
    let Some(row) = rows.iter().find(|row| row.cells.len() != header.cells.len()) else { return Ok(()) };
    let (found, wanted) = (row.cells.len(), header.cells.len());
    Err(Error::new(format!("line {} has {found} cells, and the header on line {} has {wanted}", row.line, header.line)))
}

/// The rows of data.
struct Table<'a> {
    rows: &'a [Row<'a>],
    notation: Notation,
}

/// A part of a table.
#[derive(Clone, Copy)]
struct Part<'a> {
    table: &'a Table<'a>,
    extent: Extent,
}

#[derive(Clone, Copy)]
enum Extent {
    Rows,
    /// The only cell of each row.
    Column,
    Row(usize),
    Cell(usize, usize),
}

impl<'a> Table<'a> {
    fn is_column(&self) -> bool {
        self.rows.iter().all(|row| row.cells.len() == 1)
    }

    fn cell(&self, row: usize, position: usize) -> Cell<'a> {
        self.rows[row].cell(position, self.notation)
    }

    fn infer(&self, is_named_column: bool) -> Type {
        let cell = |row, position| self.cell(row, position).infer();
        let row = |row: usize| list_type((0..self.rows[row].cells.len()).map(|position| cell(row, position)));
        match self.rows.len() {
            1 if self.is_column() && !is_named_column => cell(0, 0),
            len if self.is_column() => list_type((0..len).map(|row| cell(row, 0))),
            1 => row(0),
            len => list_type((0..len).map(row)),
        }
    }

    /// The view of the table that has as many levels as the type.
    fn root(&'a self, ty: &Type) -> Result<Part<'a>> {
        let extent = match (rank(ty), self.rows.len()) {
            (0, 1) if self.is_column() => Extent::Cell(0, 0),
            (1, _) if self.is_column() => Extent::Column,
            (1, 1) => Extent::Row(0),
            (2, _) => Extent::Rows,
            (_, len) => {
                let misfit = Error::new(match self.rows.iter().find(|row| row.cells.len() > 1) {
                    Some(row) => format!(
                        "{len} rows, with {} cells on line {}, do not have the type {ty}",
                        row.cells.len(),
                        row.line
                    ),
                    None => format!("{len} values do not have the type {ty}"),
                });
                return Err(
                    misfit.help("a tuple is one row or one column, and `FILE#name` picks a column by its header")
                );
            }
        };
        Ok(Part { table: self, extent })
    }
}

impl<'a> Part<'a> {
    fn len(self) -> Option<usize> {
        match self.extent {
            Extent::Rows | Extent::Column => Some(self.table.rows.len()),
            Extent::Row(row) => Some(self.table.rows[row].cells.len()),
            Extent::Cell(..) => None,
        }
    }

    /// A cell is its own only part, as the chars of a text have no place of their own.
    fn part(self, i: usize) -> Part<'a> {
        let extent = match self.extent {
            Extent::Rows => Extent::Row(i),
            Extent::Column => Extent::Cell(i, 0),
            Extent::Row(row) => Extent::Cell(row, i),
            cell => cell,
        };
        Part { extent, ..self }
    }

    fn cell(self, ty: impl std::fmt::Display) -> Result<Cell<'a>> {
        let Extent::Cell(row, position) = self.extent else {
            return Err(Error::new(format!("found a row where the type is {ty}")));
        };
        Ok(self.table.cell(row, position))
    }

    fn locate(self, Misfit { error, path }: Misfit) -> Error {
        let rows = self.table.rows;
        match path.into_iter().fold(self, Part::part).extent {
            Extent::Rows | Extent::Column => error,
            Extent::Row(row) => error.at(format_args!("line {}", rows[row].line)),
            Extent::Cell(row, position) => {
                error.at(format_args!("line {}, column {}", rows[row].line, rows[row].first_column + position))
            }
        }
    }
}

impl Node for Part<'_> {
    fn parts(self) -> Option<impl Iterator<Item = Self>> {
        self.len().map(|len| (0..len).map(move |i| self.part(i)))
    }

    fn text(self) -> Result<String> {
        self.cell("text")?.text()
    }

    fn number(self, ty: &Type) -> Result<Number> {
        self.cell(ty)?.number(ty)
    }
}

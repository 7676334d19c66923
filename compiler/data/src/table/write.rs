//! Writes a value as rows. What would not read back the same is refused.

use std::io::Write;

use crystal_value::{Type, Value, View};

use super::cell::needs_guard;
use super::rank;
use crate::format::Format;
use crate::{Error, Result};

/// A tuple is a column, a written-out tuple a row, and a tuple of either has a row for each.
pub fn write(value: &Value, format: Format, out: &mut impl Write) -> Result<()> {
    let (ty, view) = (value.ty(), value.view());
    if format == Format::Txt && ty.is_text() {
        return write_line(view, &['\r'], out);
    }
    if format == Format::Txt && matches!(ty, Type::Tuple(element) if element.is_text()) {
        return view.parts().try_for_each(|line| write_line(line, &['\r', '\n'], out));
    }
    match (rank(ty), view) {
        (0, _) => write_row([view], format, out),
        (1, View::Record(_)) => write_row(view.parts(), format, out),
        (1, _) => view.parts().try_for_each(|cell| write_row([cell], format, out)),
        (2, _) => view.parts().try_for_each(|row| match row.size() {
            Some(1..) => write_row(row.parts(), format, out),
            _ => Err(unfit("each row of a table needs at least one cell")),
        }),
        _ => Err(unfit(format!("a value of type {ty} is not a table"))),
    }
}

fn write_line(text: View<'_>, forbidden: &[char], out: &mut impl Write) -> Result<()> {
    let text = text.text().unwrap_or_default();
    if text.contains(forbidden) {
        return Err(unfit("the text has a line end that would not read back"));
    }
    Ok(writeln!(out, "{text}")?)
}

fn write_row<'a>(cells: impl IntoIterator<Item = View<'a>>, format: Format, out: &mut impl Write) -> Result<()> {
    let delimiter = match format {
        Format::Csv => b",",
        Format::Tsv => b"\t",
        _ => b" ",
    };
    for (i, cell) in cells.into_iter().enumerate() {
        if i > 0 {
            out.write_all(delimiter)?;
        }
        match cell {
            View::Char(c) => write_text(&c.to_string(), format, out)?,
            _ => match cell.text() {
                Some(text) => write_text(&text, format, out)?,
                None => write!(out, "{cell}")?,
            },
        }
    }
    Ok(out.write_all(b"\n")?)
}

fn write_text(text: &str, format: Format, out: &mut impl Write) -> Result<()> {
    let guard = if needs_guard(text) { "'" } else { "" };
    let is_one_word = !text.is_empty() && !text.starts_with('#') && !text.contains(char::is_whitespace);
    match format {
        Format::Csv | Format::Tsv if !text.contains('\r') => write!(out, "\"{guard}{}\"", text.replace('"', "\"\""))?,
        Format::Txt if is_one_word => write!(out, "{guard}{text}")?,
        _ => return Err(unfit(format!("the text {text:?} would not read back as one cell"))),
    }
    Ok(())
}

fn unfit(message: impl Into<String>) -> Error {
    Error::new(message).help("`.json` can hold any value")
}

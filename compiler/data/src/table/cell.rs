//! What the text of one cell means.

use crystal_value::Type;

use super::split::{Row, Sheet};
use crate::number::Number;
use crate::{Error, Result, quoted};

#[derive(Clone, Copy)]
pub struct Cell<'a> {
    pub text: &'a str,
    pub verbatim: bool,
    pub notation: Notation,
}

/// Which marks the table's numbers may have before their decimals.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Notation {
    Point,
    Comma,
    /// Semicolons suggest a decimal comma, but no number settles it.
    Unknown,
}

impl Notation {
    pub fn of(sheet: &Sheet, rows: &[Row]) -> Notation {
        let shows = |mark: char| {
            let mut texts = rows.iter().flat_map(|row| (0..row.cells.len()).map(|i| row.text(i).trim()));
            texts.any(|text| text.contains(mark) && !may_be_grouped(text, mark) && parse(text, mark).is_some())
        };
        match sheet.delimiter {
            // Between white space, `1,5` is more likely two numbers than one.
            None => Notation::Point,
            Some(_) if shows(',') && !shows('.') => Notation::Comma,
            Some(b';') if !shows('.') => Notation::Unknown,
            Some(_) => Notation::Point,
        }
    }
}

impl Cell<'_> {
    pub fn text(self) -> Result<String> {
        if self.text.is_empty() && !self.verbatim {
            return Err(Error::new("the cell is empty").help("write empty text as \"\""));
        }
        Ok(self.text.strip_prefix('\'').filter(|rest| needs_guard(rest)).unwrap_or(self.text).into())
    }

    pub fn number(self, ty: &Type) -> Result<Number> {
        let text = self.text.trim();
        if text.is_empty() {
            return Err(Error::new("the cell is empty").help("fill it in; a missing float can be `nan`"));
        }
        let (mark, other) = if self.notation == Notation::Comma { (',', '.') } else { ('.', ',') };
        if may_be_grouped(text, other) || self.notation == Notation::Unknown && may_be_grouped(text, mark) {
            return Err(Error::new(format!("{} may have decimals or grouped thousands", quoted(text)))
                .help("write numbers without grouping, and with one decimal mark throughout"));
        }
        let number = parse(text, mark).filter(|_| !text.contains(other));
        number.ok_or_else(|| Error::new(format!("{} is not a number", quoted(text))))?.decimal_as(ty)
    }

    /// What is neither a word nor a number is refused when it is read as a number.
    pub fn infer(self) -> Type {
        match self.number(&Type::Never) {
            Ok(number) => number.ty(),
            Err(_) if is_word(self.text) => Type::tuple(Type::Char),
            Err(_) => Type::Float,
        }
    }
}

/// Whether it can be a header: it is not a number, not a mistyped one, and not a usual mark for a missing one.
pub fn is_word(text: &str) -> bool {
    let missing = ["na", "n/a", "#n/a", "null", "none", "missing"];
    text.contains(char::is_alphabetic)
        && !text.trim_start_matches(['+', '-', '−', '.', ',', '<', '>', ' ']).starts_with(|c: char| c.is_ascii_digit())
        && !text.ends_with('!')
        && !missing.iter().any(|mark| text.eq_ignore_ascii_case(mark))
        && Number::parse(text).is_none()
}

/// Whether a spreadsheet would take the text for a formula, were it not written after an apostrophe.
pub fn needs_guard(text: &str) -> bool {
    text.trim_start_matches('\'').starts_with(['=', '+', '-', '@', '\t', '\r', '\n'])
}

fn parse(text: &str, mark: char) -> Option<Number> {
    if mark == '.' { Number::parse(text) } else { Number::parse(&text.replace(mark, ".")) }
}

/// Whether it has the form of `1,234`.
fn may_be_grouped(text: &str, mark: char) -> bool {
    text.trim_start_matches(['+', '-', '−']).split_once(mark).is_some_and(|(whole, rest)| {
        let digits = whole.bytes().chain(rest.bytes()).all(|byte| byte.is_ascii_digit());
        (1..=3).contains(&whole.len()) && !whole.starts_with('0') && rest.len() == 3 && digits
    })
}

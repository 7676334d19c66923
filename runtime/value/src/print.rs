//! Printing in Crystal's own syntax. Every value but NaN reads back to the same bits.

use std::fmt::{self, Debug, Display, Formatter, Write};

use crate::{Value, View};

/// Prints a value with the middle of each long tuple, set or text left out.
pub struct Shortened<'a> {
    value: View<'a>,
    /// The most parts to show at this level.
    most: Option<usize>,
}

impl<'a> View<'a> {
    /// Shows about `most` parts of the value, and fewer of each part.
    pub fn shortened(self, most: usize) -> Shortened<'a> {
        Shortened { value: self, most: Some(most) }
    }
}

impl Display for Shortened<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.value {
            View::Bool(value) => Display::fmt(&value, f),
            View::Int(value) => Display::fmt(&value, f),
            View::Float(value) if value.is_nan() => f.write_str("nan"),
            View::Float(value) => Debug::fmt(&value, f),
            View::Char(value) if is_literal(value) => quote(f, '\'', [value]),
            View::Char(value) => write!(f, "chr({})", u32::from(value)),
            View::Set(_) => self.list(f, '{', '}'),
            View::Record(_) | View::Tuple(_) => match self.value.text() {
                Some(text) if text.chars().all(is_literal) => self.text(f, &text),
                _ => self.list(f, '[', ']'),
            },
        }
    }
}

impl Shortened<'_> {
    fn list(&self, f: &mut Formatter<'_>, open: char, close: char) -> fmt::Result {
        let len = self.value.size().unwrap_or(0);
        let hidden = match self.most {
            Some(most) if len > most + 1 => most.div_ceil(2)..len - most / 2,
            _ => 0..0,
        };
        let most = self.most.map(|most| (most / 2).max(most.min(4)));
        f.write_char(open)?;
        for (i, value) in self.value.parts().enumerate() {
            let separator = if i == 0 { "" } else { ", " };
            if !hidden.contains(&i) {
                f.write_str(separator)?;
                Shortened { value, most }.fmt(f)?;
            } else if i == hidden.start {
                write!(f, "{separator}… {} more …", hidden.len())?;
            }
        }
        f.write_char(close)
    }

    fn text(&self, f: &mut Formatter<'_>, text: &str) -> fmt::Result {
        const CHARS_PER_PART: usize = 5;
        let len = text.chars().count();
        let shown = self.most.map_or(len, |most| len.min(most * CHARS_PER_PART));
        quote(f, '"', text.chars().take(shown))?;
        if shown < len { write!(f, " … {} more", len - shown) } else { Ok(()) }
    }
}

/// Whether a literal can spell the char visibly.
fn is_literal(c: char) -> bool {
    !c.is_control() || c == '\n' || c == '\t'
}

fn quote(f: &mut Formatter<'_>, mark: char, chars: impl IntoIterator<Item = char>) -> fmt::Result {
    f.write_char(mark)?;
    for c in chars {
        match c {
            '\n' => f.write_str("\\n")?,
            '\t' => f.write_str("\\t")?,
            _ if c == mark || c == '\\' => write!(f, "\\{c}")?,
            _ => f.write_char(c)?,
        }
    }
    f.write_char(mark)
}

impl Display for View<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Shortened { value: *self, most: None }.fmt(f)
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}

impl Debug for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{self} : {}", self.ty())
    }
}

#[cfg(test)]
mod tests {
    use crate::Value;

    #[test]
    fn floats_keep_their_type_and_bits() {
        let floats = Value::vector([1.0, 0.1 + 0.2, 1e-9, 1e300, -0.0, f64::INFINITY]);
        assert_eq!(floats.to_string(), "[1.0, 0.30000000000000004, 1e-9, 1e300, -0.0, inf]");
    }

    #[test]
    fn text_is_escaped() {
        assert_eq!(Value::text("a\"'\\\n").to_string(), r#""a\"'\\\n""#);
        assert_eq!(Value::text("'\r").to_string(), r"['\'', chr(13)]");
    }

    #[test]
    fn long_tuples_lose_their_middle() {
        let long = Value::vector((0..100).collect::<Vec<i64>>());
        assert_eq!(long.view().shortened(4).to_string(), "[0, 1, … 96 more …, 98, 99]");
    }
}

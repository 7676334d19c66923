//! The values of literals, from their text.

use crystal_source::{Diagnostic, Span};

use crate::ast::ExprKind;

pub fn number(written: &str, span: Span) -> Result<ExprKind, Box<Diagnostic>> {
    let without_separators;
    let digits = if written.contains('_') {
        without_separators = written.replace('_', "");
        &without_separators
    } else {
        written
    };
    let int = match digits.strip_prefix("0x").or_else(|| digits.strip_prefix("0X")) {
        Some(hex) => i64::from_str_radix(hex, 16),
        None if digits.contains(['.', 'e', 'E']) => {
            return Ok(ExprKind::Float(digits.parse().expect("the lexer accepts only well-formed floats")));
        }
        None => digits.parse(),
    };
    int.map(ExprKind::Int).map_err(|_| {
        Diagnostic::new("an int literal must fit in 63 bits")
            .at(span, format!("this is more than {}", i64::MAX))
            .help("write a float, as in `1e20`; the lowest int is `-9223372036854775807 - 1`")
            .into()
    })
}

pub fn char(written: &str, span: Span) -> Result<ExprKind, Box<Diagnostic>> {
    let text = text(written, span)?;
    let mut chars = text.chars();
    match (chars.next(), chars.next()) {
        (Some(only), None) => Ok(ExprKind::Char(only)),
        _ => Err(Diagnostic::new("single quotes hold exactly one character")
            .at(span, format!("this has {}", text.chars().count()))
            .help("write text in double quotes, as in `\"ACGT\"`")
            .into()),
    }
}

/// The characters between a pair of quotes.
pub fn text(written: &str, span: Span) -> Result<Box<str>, Box<Diagnostic>> {
    let mut text = String::with_capacity(written.len());
    let mut chars = written[1..written.len() - 1].char_indices();
    while let Some((at, c)) = chars.next() {
        if c != '\\' {
            text.push(c);
            continue;
        }
        text.push(match chars.next().map_or(c, |(_, escaped)| escaped) {
            'n' => '\n',
            't' => '\t',
            same @ ('\\' | '\'' | '"') => same,
            other => {
                let start = span.start + 1 + at as u32;
                return Err(Diagnostic::new(format!("`\\{other}` is not an escape"))
                    .at(Span { start, end: start + 1 + other.len_utf8() as u32, ..span }, "unknown escape")
                    .help(r#"the escapes are `\n`, `\t`, `\\`, `\'` and `\"`; `chr` gives any other character"#)
                    .into());
            }
        });
    }
    Ok(text.into())
}

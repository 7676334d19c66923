//! JSON. Sets are arrays, chars and non-empty text are strings, and so are the floats `inf`, `-inf` and `nan`.

use std::borrow::Cow;
use std::io::{self, Write};

use crystal_value::{Type, Value, View};
use serde_json::Value as Json;

use crate::build::{Node, build, list_type};
use crate::number::Number;
use crate::{Error, Result, quoted};

pub fn write(value: View<'_>, out: &mut impl Write) -> io::Result<()> {
    match value {
        View::Float(float) if !float.is_finite() => write!(out, "\"{value}\""),
        View::Bool(_) | View::Int(_) | View::Float(_) => write!(out, "{value}"),
        View::Char(c) => Ok(serde_json::to_writer(out, &c)?),
        _ => match value.text().filter(|text| !text.is_empty()) {
            Some(text) => Ok(serde_json::to_writer(out, &text)?),
            None => {
                out.write_all(b"[")?;
                for (i, part) in value.parts().enumerate() {
                    out.write_all(if i == 0 { b"" } else { b", " })?;
                    write(part, out)?;
                }
                out.write_all(b"]")
            }
        },
    }
}

/// `member` picks from an object, or from each object of an array.
pub(crate) fn read(text: &str, member: Option<&str>, ty: Option<&Type>) -> Result<Value> {
    let mut json: Json =
        serde_json::from_str(&quote_non_finite(text)).map_err(|error| Error::new(error.to_string()))?;
    if let Some(member) = member {
        pick(&mut json, member)?;
    }
    Ok(build(&json, &ty.cloned().unwrap_or_else(|| infer(&json)))?)
}

/// Python writes the floats that JSON lacks as bare words.
fn quote_non_finite(text: &str) -> Cow<'_, str> {
    const WORDS: [(&str, &str); 3] = [("NaN", r#""nan""#), ("Infinity", r#""inf""#), ("-Infinity", r#""-inf""#)];
    if !WORDS.iter().any(|(word, _)| text.contains(word)) {
        return text.into();
    }
    let (mut quoted, mut copied, mut in_string) = (String::new(), 0, false);
    let mut chars = text.char_indices();
    while let Some((at, c)) = chars.next() {
        match (c, WORDS.iter().find(|(word, _)| text[at..].starts_with(word))) {
            ('"', _) => in_string = !in_string,
            ('\\', _) => _ = chars.next(),
            (_, Some((word, string))) if !in_string && at >= copied => {
                quoted.extend([&text[copied..at], string]);
                copied = at + word.len();
            }
            _ => {}
        }
    }
    (quoted + &text[copied..]).into()
}

fn pick(json: &mut Json, name: &str) -> Result<()> {
    if let Json::Array(items) = json {
        let mut items = items.iter_mut().enumerate();
        return items
            .try_for_each(|(i, item)| pick(item, name).map_err(|error| error.at(format_args!("element [{i}]"))));
    }
    *json = json.get_mut(name).ok_or_else(|| Error::new(format!("there is no member {}", quoted(name))))?.take();
    Ok(())
}

fn infer(json: &Json) -> Type {
    match json {
        Json::Array(items) => list_type(items.iter().map(infer).collect::<Vec<_>>().into_iter()),
        Json::String(text) if !matches!(text.as_str(), "inf" | "-inf" | "nan") => Type::tuple(Type::Char),
        // What is no number either is refused when the value is built.
        _ => number(json).map_or(Type::Float, Number::ty),
    }
}

fn number(json: &Json) -> Option<Number> {
    match json {
        Json::Bool(value) => Some(Number::Bool(*value)),
        Json::Number(number) => number.as_i128().map(Number::Int).or(number.as_f64().map(Number::Float)),
        Json::String(text) => Number::parse(text).filter(|number| matches!(number, Number::Float(x) if !x.is_finite())),
        _ => None,
    }
}

fn unexpected(json: &Json, wanted: impl std::fmt::Display) -> Error {
    let found = |found: &str| Error::new(format!("found {found} where the type is {wanted}"));
    match json {
        Json::Object(_) => found("an object").help("pick one of its members with `FILE#name`"),
        Json::Array(_) => found("an array"),
        _ => found(&quoted(&json.to_string())),
    }
}

impl Node for &Json {
    fn parts(self) -> Option<impl Iterator<Item = Self>> {
        self.as_array().map(|items| items.iter())
    }

    fn text(self) -> Result<String> {
        self.as_str().map(String::from).ok_or_else(|| unexpected(self, "text or char"))
    }

    fn number(self, ty: &Type) -> Result<Number> {
        number(self).ok_or_else(|| unexpected(self, ty))?.decimal_as(ty)
    }

    fn not_a_list(self, ty: &Type) -> Error {
        unexpected(self, ty)
    }
}

//! FASTA: sequences, each under a line that starts with `>`.

use crystal_value::{Type, Value};

use crate::build::build;
use crate::{Error, Result, quoted};

pub fn read(text: &str, ty: Option<&Type>) -> Result<Value> {
    let (mut residues, mut lengths) = (Vec::new(), Vec::new());
    for (number, line) in (1..).zip(text.lines().map(str::trim)) {
        let at = |error: Error| error.at(format_args!("line {number}"));
        if line.starts_with('>') {
            lengths.push(0);
        } else if !line.starts_with(';') {
            for c in line.chars().filter(|c| !c.is_whitespace()) {
                let len = lengths.last_mut().ok_or_else(|| at(Error::new("a sequence needs a `>` line above it")))?;
                if !c.is_ascii_alphabetic() && !"*-.".contains(c) {
                    return Err(at(Error::new(format!("{} is not a residue", quoted(&c.to_string())))));
                }
                residues.push(c.to_ascii_uppercase());
                *len += 1;
            }
        }
    }
    let (residues, count) = (Value::vector(residues), lengths.len());
    match ty {
        Some(ty) if ty.is_text() && count != 1 => {
            Err(Error::new(format!("`text` takes one record, and there are {count}"))
                .help("declare the input as `[text]` to take any number"))
        }
        _ if ty.map_or(count == 1, Type::is_text) => Ok(residues),
        Some(ty) if ty.element() != Some(residues.ty()) || matches!(ty, Type::Set(_)) => {
            Ok(build(residues.into_rows(lengths).view(), ty)?)
        }
        _ => Ok(residues.into_rows(lengths)),
    }
}

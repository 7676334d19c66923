//! The header of a `.npy` file: a magic word, a version, a length, and a Python dictionary.

use std::io::{Read, Write};

use crystal_value::Type;
use serde_json::Value as Json;

use super::cut_short;
use crate::{Error, Result, quoted};

const MAGIC: &[u8; 6] = b"\x93NUMPY";
/// NumPy's own limit.
const MOST_AXES: usize = 64;
/// The file's length does not bound the rows of an array with no elements.
const MOST_EMPTY_ROWS: usize = 1 << 24;

pub struct Header {
    pub kind: Kind,
    /// The bytes of one element.
    pub width: usize,
    pub big_endian: bool,
    pub fortran_order: bool,
    pub shape: Vec<usize>,
    pub len: usize,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Bool,
    Int,
    Unsigned,
    Float,
    Char,
}

impl Header {
    pub fn read(file: &mut impl Read) -> Result<Header> {
        let dictionary = read_dictionary(file)?;
        let shape = serde_json::from_value::<Vec<usize>>(dictionary["shape"].clone()).ok();
        let (shape, fortran_order) = shape
            .filter(|shape| shape.len() <= MOST_AXES)
            .zip(dictionary["fortran_order"].as_bool())
            .ok_or_else(|| invalid("its header lacks a shape or an order"))?;
        let most = if shape.contains(&0) { MOST_EMPTY_ROWS } else { isize::MAX as usize / 8 };
        let len = shape.iter().try_fold(1usize, |len, &axis| len.checked_mul(axis).filter(|&len| len <= most));

        let dtype = dictionary["descr"].as_str().unwrap_or("record");
        let (kind, width) = match *dtype.trim_start_matches(['<', '>', '|', '=']).as_bytes() {
            [b'b', b'1'] => (Kind::Bool, 1),
            [b'i', digit @ (b'1' | b'2' | b'4' | b'8')] => (Kind::Int, digit - b'0'),
            [b'u', digit @ (b'1' | b'2' | b'4' | b'8')] => (Kind::Unsigned, digit - b'0'),
            [b'f', digit @ (b'2' | b'4' | b'8')] => (Kind::Float, digit - b'0'),
            [b'U', b'1'] => (Kind::Char, 4),
            _ => {
                return Err(Error::new(format!("arrays of dtype {} cannot be read", quoted(dtype)))
                    .help("convert it with `astype` to bools, ints or floats of at most 64 bits"));
            }
        };
        Ok(Header {
            kind,
            width: width.into(),
            big_endian: dtype.starts_with('>') || !dtype.starts_with('<') && cfg!(target_endian = "big"),
            fortran_order: fortran_order && shape.len() > 1,
            len: len.ok_or_else(|| invalid(&format!("its shape {shape:?} is too large")))?,
            shape,
        })
    }

    pub fn scalar(&self) -> Type {
        match self.kind {
            Kind::Bool => Type::Bool,
            Kind::Int | Kind::Unsigned => Type::Int,
            Kind::Float => Type::Float,
            Kind::Char => Type::Char,
        }
    }
}

fn read_dictionary(file: &mut impl Read) -> Result<Json> {
    let (mut start, mut length) = ([0; 8], [0; 4]);
    file.read_exact(&mut start).map_err(cut_short)?;
    let length_bytes = match start.strip_prefix(MAGIC) {
        Some([1, _]) => 2,
        Some([2 | 3, _]) => 4,
        _ => return Err(invalid("it does not start as versions 1 to 3 do")),
    };
    file.read_exact(&mut length[..length_bytes]).map_err(cut_short)?;
    let length = u16::try_from(u32::from_le_bytes(length)).map_err(|_| invalid("its header is too long"))?;
    let mut python = vec![0; length.into()];
    file.read_exact(&mut python).map_err(cut_short)?;

    // These few spellings are all that sets it apart from JSON. Python 2 ended long ints with an `L`.
    let spellings = [("'", "\""), ("(", "["), (")", "]"), (",]", "]"), (",}", "}"), ("L", ""), ("T", "t"), ("F", "f")];
    let compact: String = String::from_utf8_lossy(&python).split_whitespace().collect();
    let json = spellings.iter().fold(compact, |text, (python, json)| text.replace(python, json));
    serde_json::from_str(&json).map_err(|_| invalid("its header is no dictionary"))
}

fn invalid(why: &str) -> Error {
    Error::new(format!("this is not a valid .npy file: {why}"))
}

/// For an array in this machine's byte order, row by row.
pub fn write(scalar: &Type, shape: &[usize], out: &mut impl Write) -> Result<()> {
    if shape.len() > MOST_AXES {
        return Err(Error::new(format!("an array has at most {MOST_AXES} axes")));
    }
    let order = if cfg!(target_endian = "big") { '>' } else { '<' };
    let dtype = match scalar {
        Type::Bool => "|b1".into(),
        Type::Int => format!("{order}i8"),
        Type::Char => format!("{order}U1"),
        _ => format!("{order}f8"),
    };
    let shape: String = shape.iter().map(|len| format!("{len},")).collect();
    let dictionary = format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': ({shape}), }}");
    // Version 1 has ten bytes before its dictionary, which ends in a newline. The data starts at a multiple of 64.
    let length = (10 + dictionary.len() + 1).next_multiple_of(64) - 10;
    out.write_all(&[MAGIC, &[1, 0][..], &(length as u16).to_le_bytes()].concat())?;
    Ok(writeln!(out, "{dictionary:0$}", length - 1)?)
}

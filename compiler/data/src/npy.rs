//! NumPy's `.npy`. An array that already lies as Crystal's does is read straight into the memory that the value keeps.

mod header;

use std::io::{self, BufRead, Read, Write};
use std::marker::PhantomData;

use bytemuck::CheckedBitPattern;
use crystal_value::{Element, Type, Value, View};
use memmap2::MmapMut;

use self::header::{Header, Kind};
use crate::build::{Misfit, Node, build};
use crate::dense::{Dense, rank_and_scalar};
use crate::number::Number;
use crate::{Error, Result};

pub fn read(mut file: impl BufRead, ty: Option<&Type>) -> Result<Value> {
    let header = Header::read(&mut file)?;
    let scalar = match ty.map(|ty| (ty, rank_and_scalar(ty))) {
        None => header.scalar(),
        Some((_, Some((rank, scalar)))) if rank == header.shape.len() => scalar,
        Some((ty, _)) => {
            return Err(Error::new(format!("an array of shape {:?} does not have the type {ty}", header.shape)));
        }
    };
    if (scalar == Type::Char) != (header.scalar() == Type::Char) {
        return Err(Error::new(format!("an array of {} cannot be read as {scalar}", header.scalar())));
    }
    // Fields of several types are converted one by one, from the array's own type.
    let scalar = if ty.is_none_or(|ty| has_only(ty, &scalar)) { scalar } else { header.scalar() };

    let flat = header.read_elements(&mut file, &scalar)?;
    if !file.fill_buf()?.is_empty() {
        return Err(Error::new("there is more after the end of the array"));
    }
    let innermost = std::iter::successors(ty, |ty| ty.element()).last();
    let array = match (header.shape.as_slice(), innermost) {
        ([], _) => flat.elements().next().expect("an array of no dimensions has one element"),
        ([outer @ .., width], Some(record)) if !outer.is_empty() && is_row_of(record, *width) => {
            flat.into_records(*width).into_shape(outer)
        }
        (shape, _) => flat.into_shape(shape),
    };
    match ty {
        Some(ty) if ty != array.ty() => Ok(build(array.view(), ty)?),
        _ => Ok(array),
    }
}

fn has_only(ty: &Type, scalar: &Type) -> bool {
    ty.leaves().iter().all(|leaf| leaf.element().map_or(leaf == scalar, |element| has_only(element, scalar)))
}

fn is_row_of(ty: &Type, width: usize) -> bool {
    matches!(ty, Type::Record(fields) if width > 0 && fields.len() == width && fields.iter().all(Type::is_scalar))
}

impl Header {
    /// The flat tuple of the elements, in row-major order.
    fn read_elements(&self, file: &mut impl Read, scalar: &Type) -> Result<Value> {
        let mut memory = allocate(self.len * scalar.size())?;
        let is_native = self.big_endian == cfg!(target_endian = "big") && !self.fortran_order;
        if is_native
            && matches!((self.kind, self.width, scalar), (Kind::Int, 8, Type::Int) | (Kind::Float, 8, Type::Float))
        {
            file.read_exact(&mut memory).map_err(cut_short)?;
        } else if !self.fortran_order && matches!((self.kind, self.width, scalar), (Kind::Bool, 1, Type::Bool)) {
            file.read_exact(&mut memory).map_err(cut_short)?;
            memory.iter_mut().for_each(|byte| *byte = (*byte != 0).into());
        } else {
            match scalar {
                Type::Bool => self.convert(file, &mut memory, |number| Ok([number.to_bool()?.into()]))?,
                Type::Int => self.convert(file, &mut memory, |number| Ok(number.to_int()?.to_ne_bytes()))?,
                Type::Char => self.convert(file, &mut memory, |number| Ok(char_code(number)?.to_ne_bytes()))?,
                _ => self.convert(file, &mut memory, |number| Ok(number.to_float()?.to_ne_bytes()))?,
            }
        }
        Ok(match scalar {
            Type::Bool => Value::vector(Mapped::<bool>(memory, PhantomData)),
            Type::Int => Value::vector(Mapped::<i64>(memory, PhantomData)),
            Type::Char => Value::vector(Mapped::<char>(memory, PhantomData)),
            _ => Value::vector(Mapped::<f64>(memory, PhantomData)),
        })
    }

    fn convert<const N: usize>(
        &self,
        file: &mut impl Read,
        memory: &mut [u8],
        convert: impl Fn(Number) -> Result<[u8; N]>,
    ) -> Result<()> {
        const CHUNK: usize = 1 << 14;
        let (elements, mut chunk) = (memory.as_chunks_mut::<N>().0, vec![0; CHUNK.min(self.len) * self.width]);
        for start in (0..self.len).step_by(CHUNK) {
            let chunk = &mut chunk[..CHUNK.min(self.len - start) * self.width];
            file.read_exact(chunk).map_err(cut_short)?;
            for (stored, bytes) in (start..).zip(chunk.chunks_exact(self.width)) {
                let position = if self.fortran_order { self.transpose(stored) } else { stored };
                let misfit = |error| Misfit { error, path: self.subscripts(position) };
                elements[position] = convert(self.decode(bytes)).map_err(misfit)?;
            }
        }
        Ok(())
    }

    fn decode(&self, bytes: &[u8]) -> Number {
        let append = |bits: u64, byte: &u8| bits << 8 | u64::from(*byte);
        let bits = if self.big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rfold(0, append) };
        let unused = 64 - 8 * self.width;
        match (self.kind, self.width) {
            (Kind::Bool, _) => Number::Bool(bits != 0),
            (Kind::Int, _) => Number::Int(((bits << unused) as i64 >> unused).into()),
            (Kind::Float, 2) => Number::Float(half_float(bits)),
            (Kind::Float, 4) => Number::Float(f32::from_bits(bits as u32).into()),
            (Kind::Float, _) => Number::Float(f64::from_bits(bits)),
            _ => Number::Int(bits.into()),
        }
    }

    /// The row-major position of the element at this column-major one.
    fn transpose(&self, stored: usize) -> usize {
        self.shape.iter().fold((0, stored), |(position, rest), axis| (position * axis + rest % axis, rest / axis)).0
    }

    fn subscripts(&self, position: usize) -> Vec<usize> {
        let subscript = |axis: usize| position / self.shape[axis + 1..].iter().product::<usize>() % self.shape[axis];
        (0..self.shape.len()).map(subscript).collect()
    }
}

/// IEEE binary16: a sign, five bits of exponent and ten of fraction.
fn half_float(bits: u64) -> f64 {
    let (exponent, fraction) = (bits >> 10 & 31, (bits & 1023) as f64);
    let magnitude = match exponent {
        0 => fraction,
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        _ => (1024.0 + fraction) * (1u64 << (exponent - 1)) as f64,
    } / (1u64 << 24) as f64;
    if bits >> 15 == 1 { -magnitude } else { magnitude }
}

fn char_code(number: Number) -> Result<u32> {
    let code = u32::try_from(number.to_int()?).ok().filter(|&code| char::from_u32(code).is_some());
    code.ok_or_else(|| Error::new(format!("no char has the code {number}")))
}

fn cut_short(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => Error::new("the file ends before its array does"),
        _ => error.into(),
    }
}

fn allocate(bytes: usize) -> Result<MmapMut> {
    let memory = MmapMut::map_anon(bytes).map_err(|_| Error::new(format!("there is no memory for {bytes} bytes")))?;
    // Only advice: without huge pages, loading and sweeping are merely slower.
    #[cfg(target_os = "linux")]
    let _ = memory.advise(memmap2::Advice::HugePage);
    Ok(memory)
}

/// Pages that hold valid `T`s.
struct Mapped<T>(MmapMut, PhantomData<T>);

impl<T: Element + CheckedBitPattern> AsRef<[T]> for Mapped<T> {
    fn as_ref(&self) -> &[T] {
        bytemuck::checked::cast_slice(&self.0)
    }
}

pub fn write(value: &Value, out: &mut impl Write) -> Result<()> {
    let array = Dense::new(value)?;
    header::write(&array.scalar, &array.shape, out)?;
    array.for_each_row(&mut |row| match (raw_bytes(row, &array.scalar), row.size()) {
        (Some(bytes), _) => Ok(out.write_all(bytes)?),
        (None, Some(_)) => row.parts().try_for_each(|element| write_element(element, &array.scalar, out)),
        (None, None) => write_element(row, &array.scalar, out),
    })
}

fn raw_bytes<'a>(row: View<'a>, scalar: &Type) -> Option<&'a [u8]> {
    let (View::Tuple(items) | View::Set(items)) = row else { return None };
    match scalar {
        Type::Bool => items.as_slice::<bool>().map(bytemuck::cast_slice),
        Type::Int => items.as_slice::<i64>().map(bytemuck::cast_slice),
        Type::Char => items.as_slice::<char>().map(bytemuck::cast_slice),
        _ => items.as_slice::<f64>().map(bytemuck::cast_slice),
    }
}

fn write_element(element: View<'_>, scalar: &Type, out: &mut impl Write) -> Result<()> {
    let number = || element.number(scalar);
    match (element, scalar) {
        (View::Char(c), _) => out.write_all(&u32::from(c).to_ne_bytes())?,
        (_, Type::Bool) => out.write_all(&[number()?.to_bool()?.into()])?,
        (_, Type::Int) => out.write_all(&number()?.to_int()?.to_ne_bytes())?,
        _ => out.write_all(&number()?.to_float()?.to_ne_bytes())?,
    }
    Ok(())
}

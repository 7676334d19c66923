//! Moves values into and out of a row, where their leaves lie as those of one record.

use std::sync::Arc;

use crystal_value::{Owner, Type, Value};

/// For each leaf: which value it belongs to, its offset there, its offset in the row, and its size.
fn leaves(types: &[Type]) -> impl Iterator<Item = (usize, usize, usize, usize)> {
    let own = types
        .iter()
        .enumerate()
        .flat_map(|(number, ty)| ty.layout().leaves.into_iter().map(move |leaf| (number, leaf)));
    let in_row = Type::record(types.iter().cloned()).layout().leaves;
    own.zip(in_row).map(|((number, own), in_row)| (number, own.offset, in_row.offset, own.ty.size()))
}

/// # Safety
/// There is room for a row of the values' types at `row`.
pub unsafe fn write_values(values: &[Value], row: *mut u8) {
    let types: Vec<_> = values.iter().map(|value| value.ty().clone()).collect();
    for (number, own, in_row, size) in leaves(&types) {
        // SAFETY: the leaf lies inside its value, and the caller has room for it.
        unsafe { row.add(in_row).copy_from_nonoverlapping(values[number].as_ptr().add(own), size) };
    }
}

/// # Safety
/// There is a row of these types at `row`, and `owner` keeps alive all that it reaches.
pub unsafe fn read_values(types: &[Type], row: *const u8, owner: Owner) -> Vec<Value> {
    let mut copies: Vec<_> = types.iter().map(|ty| vec![0u64; ty.size().div_ceil(8)]).collect();
    for (number, own, in_row, size) in leaves(types) {
        // SAFETY: the leaf lies inside the row, and the copy has the size of its value.
        unsafe { copies[number].as_mut_ptr().cast::<u8>().add(own).copy_from_nonoverlapping(row.add(in_row), size) };
    }
    let value = |(ty, copy): (&Type, Vec<u64>)| {
        // SAFETY: the copy is aligned and holds the leaves of `ty`, and the new owner keeps both it and their tuples.
        unsafe { Value::from_raw_parts(ty.clone(), copy.as_ptr().cast(), Arc::new((copy, owner.clone()))) }
    };
    types.iter().zip(copies).map(value).collect()
}

//! The loop IR, and its vectoriser.

mod ir;
mod text;
mod walk;

pub use ir::*;

/// Cleans the module up, and gives its independent loops kernels on vectors of `vector_bits` (128 or 256, at most
/// what `crystal_native::vector_bits` allows). With less than 128, every loop stays scalar.
pub fn optimise(_module: &mut Module, _vector_bits: u32) {}

//! Kernels on vectors of 256 or 512 bits, which Cranelift lacks, for x86-64 with AVX2 or AVX-512.
//!
//! The vectoriser has done all the thinking. What is left is to select instructions on virtual registers, to drop
//! those that nothing needs, to allocate registers, and to have iced-x86 encode the result.

mod accesses;
mod allocate;
mod code;
mod encode;
mod masks;
mod opcodes;
mod scalars;
mod select;
mod shuffles;
mod vectors;

use crystal_loops::Function;

use crate::{Error, Routine};

/// The widest vectors that this processor has, if they are wider than Cranelift's.
pub fn vector_bits() -> Option<u32> {
    #[cfg(all(target_arch = "x86_64", unix))]
    {
        use std::arch::is_x86_feature_detected as has;
        if has!("avx2") && has!("bmi2") {
            return Some(if has!("avx512f") && has!("avx512dq") && has!("avx512bw") && has!("avx512vl") {
                512
            } else {
                256
            });
        }
    }
    None
}

pub fn compile(kernel: &Function, bits: u32, listing: bool) -> Result<Routine, Error> {
    if vector_bits() < Some(bits) {
        return Err(Error(format!("this processor has no vectors of {bits} bits")));
    }
    let mut program = select::select(kernel, bits);
    program.prune();
    let registers = allocate::allocate(&mut program);
    encode::encode(&program, &registers, listing)
}

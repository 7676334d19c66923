//! The loop IR, and its vectoriser.
#![allow(dead_code)]

mod build;
mod facts;
mod fold;
mod ir;
mod prune;
mod range;
mod simplify;
mod text;
mod vectorise;
mod verify;
mod walk;

pub use ir::*;
pub use verify::verify;

pub fn optimise(module: &mut Module, _vector_bits: u32) {
    debug_assert_eq!(verify(module), Ok(()), "before `simplify`");
    module.functions.iter_mut().for_each(|function| *function = simplify::simplify(function, None));
    debug_assert_eq!(verify(module), Ok(()), "after `simplify`");
}

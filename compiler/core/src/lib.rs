//! The typed, specialised, first-order core language.

pub mod build;
mod fault;
mod ir;
mod prim;
mod text;
mod walk;

pub use fault::{Cause, CycleProblem, Fault, Limit, Member, Place, Trace};
pub use ir::*;
pub use prim::{Comparison, Elementary, Prim, Scalar};
pub use text::in_words;

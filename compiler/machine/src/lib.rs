//! The macro-parallel IR, with its text form and verifier.

mod ir;
mod walk;

pub use ir::*;

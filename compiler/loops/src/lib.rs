//! The loop IR, and its vectoriser.

mod ir;

pub use ir::*;

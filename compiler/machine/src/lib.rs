//! The macro-parallel IR, with its text form and verifier.

mod build;
mod fold;
mod interval;
mod ir;
mod prune;
mod text;
mod verify;
mod walk;

pub use build::{Builder, Suspended};
pub use fold::fold;
pub use interval::Interval;
pub use ir::*;
pub use verify::verify;

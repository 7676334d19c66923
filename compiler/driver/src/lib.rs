//! The pipeline, as a library.

pub mod jit;

/// A form that a program takes on its way to native code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Core,
    Mapping,
    Machine,
    Loops,
    Clif,
    Asm,
}

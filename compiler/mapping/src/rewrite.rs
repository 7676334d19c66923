//! Tools for changing a program.

pub mod arithmetic;
pub mod copy;
pub mod edits;

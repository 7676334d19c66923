//! All that generated code may call or touch.
//!
//! A *row* is the leaves of one value as [`crystal_value::Type::layout`] places them; several values make the row of
//! their record. A `shape` describes one row: for a tuple or set, that is one element. A tuple is a pointer and a
//! length, and its pointer may be anything if the length is 0. Reading up to 64 bytes past a tuple never faults.
//!
//! A `bool` result is true if the call failed, unless its comment says otherwise. The worker then holds the reason,
//! and the caller must return failure in turn, without closing anything. Nothing unwinds.
//!
//! # Safety
//! One contract covers every function here. `worker` is the one that the calling entry was given. Each pointer leads
//! to as many live, initialised rows of the given shape as the call names, or to room for them if it is a result.
//! Shapes and systems outlive the run, and entries keep the contracts of their types.
#![allow(clippy::missing_safety_doc, reason = "the module states one contract for all of them")]

mod collectives;
mod failures;
mod frames;
mod parallel;
mod scalars;
mod slots;

pub use collectives::*;
pub use failures::*;
pub use frames::*;
pub use parallel::*;
pub use scalars::*;
pub use slots::*;

//! The hyper-stack, workers, tables and collectives that compiled code calls.
//!
//! The runtime knows nothing of the compiler. It sees the [`Shape`]s of values, and site numbers that it hands back
//! in a [`Failure`]. [`run`] starts generated code, and [`abi`] is all that the code may call or touch.

pub mod abi;
mod cache;
mod collectives;
mod failure;
mod lazy;
mod memory;
mod order;
mod pack;
mod pipeline;
mod pool;
mod run;
mod shape;
mod slot;
mod table;
#[cfg(test)]
mod testing;
mod worker;

pub use cache::private_cache_bytes;
pub use failure::{CycleError, Element, Failure, Note, Reason, Row};
pub use memory::{free_memory, mapping_limit};
pub use run::{DEFAULT_GRAIN, Options, Outcome, Stats, Storage, run};
pub use shape::{Shape, Slice};
pub use table::{Entry, Equation, StartKind, System};
pub use worker::Worker;

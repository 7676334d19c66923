//! Improvements that need no plan, most of which run once all systems are mapped.

pub mod early_reads;
pub mod hints;
pub mod invariants;
pub mod prove;
pub mod siblings;
pub mod sliding;
pub mod views;

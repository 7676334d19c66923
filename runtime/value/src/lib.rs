//! Crystal's types, and values as they lie in memory.

mod types;

pub use types::{Layout, Leaf, Type};

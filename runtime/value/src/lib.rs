//! Crystal's types, and values as they lie in memory.
//!
//! A [`Value`] owns memory in the layout that compiled code uses, so inputs and results cross without a copy. A
//! [`View`] reads it safely.

mod print;
mod types;
mod value;
mod view;

pub use print::Shortened;
pub use types::{Layout, Leaf, Type};
pub use value::{Owner, Value};
pub use view::{Element, Fields, Items, View, order_floats};

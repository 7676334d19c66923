//! Where the memory of a run comes from. All of it is charged to one [`Budget`], and all is freed when the run ends.
//!
//! What nests lives in an [`Arena`], the hyper-stack. What does not, such as a table or a growing pack, lives on the
//! run's [`heap`].

mod arena;
mod budget;
pub(crate) mod compact;
mod copy;
pub(crate) mod heap;
mod pile;
mod region;
mod stack;
#[cfg(test)]
mod tests;

pub(crate) use arena::{Arena, Pin};
pub use budget::free_memory;
pub(crate) use budget::{Budget, Exhausted};
pub(crate) use copy::{Age, Copier};
pub(crate) use heap::{Grow, Heap, List, Owned};
pub(crate) use pile::{Kept, Pile};
pub use region::mapping_limit;
pub(crate) use stack::Stack;

/// How far past the end of any allocation a vector load may read.
const OVERREAD: usize = 64;
const CACHE_LINE: usize = 64;
const HUGE_PAGE: usize = 2 << 20;

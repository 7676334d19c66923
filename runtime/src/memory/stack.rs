//! The native stack of a worker, which grows until the budget ends it.

use std::ops::Range;
use std::sync::Arc;

use super::region::Region;
use super::{Budget, Exhausted};

pub(crate) struct Stack {
    /// Recursion must make the stack grow before it goes below this.
    pub limit: usize,
    region: Region,
}

impl Stack {
    /// The room below the limit, for the runtime and for procedures that are not recursive.
    const HEADROOM: usize = 1 << 20;
    const LEAST_GROWTH: usize = 64 << 10;

    pub fn new(budget: &Arc<Budget>) -> Result<Stack, Exhausted> {
        let region = Region::reserve(budget, true)?;
        let mut stack = Stack { limit: region.addresses.end, region };
        stack.grow(stack.limit)?;
        Ok(stack)
    }

    /// Moves the limit below this stack pointer.
    #[cold]
    pub fn grow(&mut self, pointer: usize) -> Result<(), Exhausted> {
        let end = self.region.addresses.end;
        self.region.commit(end - pointer + Stack::LEAST_GROWTH + Stack::HEADROOM)?;
        self.limit = end - self.region.committed + Stack::HEADROOM;
        Ok(())
    }

    pub fn addresses(&self) -> Range<usize> {
        self.region.addresses.clone()
    }
}

//! The hyper-stack and the native stack.
//!
//! A frame is a *mark*: the value of the worker's top when it opened. Storing the mark back closes a frame whose
//! results are scalars. To allocate a few bytes inline, round them up to 8 and add them to the top; if the sum is
//! above the limit, call [`allocate`] instead.

use std::mem::offset_of;

use crate::memory::compact;
use crate::{Shape, Worker};

/// The offsets of the words of a [`Worker`] that generated code uses.
pub mod worker {
    use super::*;

    /// The first free byte of the hyper-stack, a multiple of 8.
    pub const TOP: i32 = offset_of!(Worker, arena.top) as i32;
    /// How high the top may go without a call.
    pub const LIMIT: i32 = offset_of!(Worker, arena.limit) as i32;
    /// A recursive procedure calls [`grow_stack`] if the stack pointer is below this.
    pub const STACK_LIMIT: i32 = offset_of!(Worker, stack.limit) as i32;
    /// The `environment` that [`crate::run`] was given.
    pub const GLOBALS: i32 = offset_of!(Worker, globals) as i32;
    /// The least work worth a thread, at least 1.
    pub const GRAIN: i32 = offset_of!(Worker, grain) as i32;
    /// The number of workers that the run may use.
    pub const THREADS: i32 = offset_of!(Worker, threads) as i32;
    /// A count of macro-parallel steps, for generated code to add to. The runtime only sums it over the workers.
    pub const STEPS: i32 = offset_of!(Worker, steps) as i32;
    /// The innermost open slot, or null.
    pub const SLOTS: i32 = offset_of!(Worker, slots) as i32;
}

/// Uninitialised room on the hyper-stack for `count` rows of `size` bytes, or null if it fails. Room for 256 bytes
/// or more is aligned to 64.
pub extern "C" fn allocate(worker: &mut Worker, count: usize, size: usize) -> *mut u8 {
    let room = worker.allocate(count, size);
    worker.recorded(room).unwrap_or_default()
}

/// Closes the frame at `mark`, keeping what the row at `results` reaches. That may move, and the row is then updated.
/// The cost is amortised, so a loop may call this with one mark and its state after every iteration.
pub unsafe extern "C" fn close(worker: &mut Worker, mark: usize, results: *mut u8, shape: &Shape) {
    // SAFETY: the module's contract.
    unsafe { compact::close(&mut worker.arena, mark, results, shape) }
}

/// Moves the stack's limit below the stack pointer. A megabyte below the limit is always usable.
pub extern "C" fn grow_stack(worker: &mut Worker) -> bool {
    worker.check_stack().is_err()
}

//! Running chunks on the pool, packing, and wavefronts.
//!
//! These may nest. When no other worker is free, the caller runs the chunks itself, in order, at almost no cost.
//! Neighbouring chunks tend to share a worker, and a chunk tends to meet the same one on each call.

use std::mem::{MaybeUninit, offset_of};

pub use crate::pack::Pack;
pub use crate::pipeline::Pipeline;
use crate::worker::checked;
use crate::{Shape, Slice, Worker, pipeline, pool};

/// `(worker, environment, chunk)`
pub type Task = unsafe extern "C" fn(&mut Worker, *mut u8, usize) -> bool;
/// `(worker, environment, chunk, pack)`, with a pack that is open, and that the runtime finishes.
pub type PackTask = unsafe extern "C" fn(&mut Worker, *mut u8, usize, &mut Pack) -> bool;
/// `(worker, environment, strip, pipeline)`
pub type StripTask = unsafe extern "C" fn(&mut Worker, *mut u8, usize, &Pipeline) -> bool;

/// Runs the task on each chunk from 0 to `chunks`. Whatever a chunk allocates is freed when it returns.
pub unsafe extern "C" fn parallel(worker: &mut Worker, task: Task, environment: *mut u8, chunks: usize) -> bool {
    // SAFETY: the module's contract.
    pool::each(worker, chunks, &|worker, chunk| checked(unsafe { task(worker, environment, chunk) })).is_err()
}

/// As [`parallel`], for chunks that make tuples for the caller. Each ends with one call of [`deliver`].
pub unsafe extern "C" fn parallel_delivering(
    worker: &mut Worker,
    task: Task,
    environment: *mut u8,
    chunks: usize,
) -> bool {
    // SAFETY: the module's contract.
    let body = |worker: &mut Worker, chunk| checked(unsafe { task(worker, environment, chunk) });
    pool::each_delivering(worker, chunks, &body).is_err()
}

/// Gives the caller of [`parallel_delivering`] what this chunk has allocated and the `count` rows reach, updating the
/// rows. They lie in the caller's memory, and the chunk has closed its slots.
pub unsafe extern "C" fn deliver(worker: &mut Worker, rows: *mut u8, count: usize, shape: &Shape) -> bool {
    // SAFETY: the module's contract.
    let delivered = unsafe { pool::deliver(worker, rows, count, shape) };
    worker.recorded(delivered).is_err()
}

/// The size of a [`Pack`], and the offsets of the words that generated code uses.
///
/// To push a row: if the cursor equals the end, call [`pack_grow`]; store the row at the cursor; if it holds tuples,
/// call [`pack_keep`]; add the shape's size, or 1 if that is 0, to the cursor.
pub mod pack_layout {
    use super::*;

    pub const SIZE: u32 = size_of::<Pack>() as u32;
    pub const CURSOR: i32 = offset_of!(Pack, cursor) as i32;
    pub const END: i32 = offset_of!(Pack, end) as i32;
}

/// Starts an empty pack. It is not on the hyper-stack, so frames may open and close while it fills.
pub extern "C" fn pack_open(worker: &mut Worker, pack: &mut MaybeUninit<Pack>, shape: &Shape) {
    pack.write(Pack::open(worker, shape));
}

/// Makes room for at least one more row, changing the cursor and the end.
pub extern "C" fn pack_grow(worker: &mut Worker, pack: &mut Pack) -> bool {
    let grown = pack.grow();
    worker.recorded(grown).is_err()
}

/// Copies the tuples of the row at the cursor out of the frames and slots that have opened since the pack did.
pub unsafe extern "C" fn pack_keep(worker: &mut Worker, pack: &mut Pack) -> bool {
    // SAFETY: the module's contract.
    let kept = unsafe { pack.keep(worker) };
    worker.recorded(kept).is_err()
}

/// Ends the pack, and gives its rows as a tuple on the hyper-stack.
pub unsafe extern "C" fn pack_finish(worker: &mut Worker, pack: *mut Pack, result: *mut Slice) -> bool {
    // SAFETY: the module's contract; the caller does not use the pack again.
    unsafe { super::give(pack.read().finish(worker), worker, result) }
}

/// Runs the task on each chunk with a pack, and adds their rows to this one in order. That changes its cursor and end.
pub unsafe extern "C" fn parallel_extend(
    worker: &mut Worker,
    task: PackTask,
    environment: *mut u8,
    chunks: usize,
    pack: &mut Pack,
) -> bool {
    // SAFETY: the module's contract.
    unsafe {
        pack.extend(worker, chunks, &|worker, chunk, pack| checked(task(worker, environment, chunk, pack))).is_err()
    }
}

/// Runs the task on each strip. Strips start in order, and each stays on one worker and may allocate scratch there.
/// For each tile `c` in turn, the task calls `await_tiles(pipeline, strip, c + 1)`, computes the tile, and calls
/// `finish_tiles(pipeline, strip, c + 1)`. A strip that has returned counts as having finished all its tiles.
pub unsafe extern "C" fn pipeline(worker: &mut Worker, task: StripTask, environment: *mut u8, strips: usize) -> bool {
    // SAFETY: the module's contract.
    pipeline::run(worker, strips, &|worker, strip, line| checked(unsafe { task(worker, environment, strip, line) }))
        .is_err()
}

/// Waits until the strip *before* `strip`, if there is one, has finished `tiles` tiles. Fails if any strip has.
pub extern "C" fn await_tiles(pipeline: &Pipeline, strip: usize, tiles: usize) -> bool {
    pipeline.wait(strip, tiles).is_err()
}

/// Announces that `strip` has finished `tiles` tiles.
pub extern "C" fn finish_tiles(pipeline: &Pipeline, strip: usize, tiles: usize) {
    pipeline.advance(strip, tiles);
}

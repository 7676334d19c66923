//! Forces a lazy constant, once across all workers.
//!
//! Its tuples must outlive the frames of the worker that happens to force it. So it is computed on a spare arena, and
//! what is live is pinned there until the slot closes.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::memory::{Pin, compact};
use crate::pool::{Job, pool_of};
use crate::slot::{EMPTY, READY, Slot};
use crate::worker::Failed;
use crate::{Shape, Slice, Worker};

/// After a failure the slot is empty again, so each worker that needs the value meets the failure for itself.
///
/// # Safety
/// `compute` stores a row of the shape, if any, at `results`.
pub(crate) unsafe fn force(
    worker: &mut Worker,
    slot: &Slot,
    results: *mut u8,
    shape: Option<&Shape>,
    compute: impl FnOnce(&mut Worker) -> Result<(), Failed>,
) -> Result<(), Failed> {
    worker.check_stack()?;
    while let Err(state) = slot.state.compare_exchange(EMPTY, psm::stack_pointer() as usize, Acquire, Acquire) {
        if state == READY {
            return Ok(());
        }
        wait(worker, slot);
    }
    let mark = worker.arena.top;
    // SAFETY: the caller's promise; until the slot is ready, only this worker sees the results.
    let pin = unsafe {
        match shape {
            Some(shape) if shape.flat => compute(worker).map(|()| ptr::null()),
            Some(shape) if !worker.can_suspend() => {
                compute(worker).and_then(|()| move_out(worker, mark, results, shape))
            }
            _ => pinned(worker, |worker, start| {
                compute(worker)?;
                shape.inspect(|shape| compact::close(&mut worker.arena, start, results, shape));
                Ok(())
            }),
        }
    };
    if let Ok(pin) = pin {
        worker.arena.top = mark;
        slot.contents.store(pin.cast_mut().cast(), Relaxed);
    }
    slot.state.store(if pin.is_ok() { READY } else { EMPTY }, Release);
    pin.map(drop)
}

#[cold]
fn wait(worker: &mut Worker, slot: &Slot) {
    let done = || matches!(slot.state.load(Acquire), EMPTY | READY);
    let computes_it = |job: &Job| job.lineage().any(|job| job.is_below(slot.state.load(Relaxed)));
    pool_of(worker).help_until(worker, done, computes_it);
}

/// For recursion so deep that each level cannot have an arena of its own.
#[inline(never)]
unsafe fn move_out(worker: &mut Worker, mark: usize, results: *mut u8, shape: &Shape) -> Result<*const Pin, Failed> {
    let (frame, rows) = (mark..worker.arena.top, Slice { start: results, length: 1 });
    pinned(worker, |worker, _| {
        // SAFETY: the caller has the results at `results`, and has finished with the frame.
        let moved = unsafe { compact::transfer(frame, rows, shape, |bytes| worker.allocate(bytes, 1)) };
        worker.recorded(moved)
    })
}

/// Pins what `fill` leaves on a spare arena, above the mark that it is given. Gives null if that is nothing.
#[inline(never)]
fn pinned(
    worker: &mut Worker,
    fill: impl FnOnce(&mut Worker, usize) -> Result<(), Failed>,
) -> Result<*const Pin, Failed> {
    let home = worker.suspend();
    let home = worker.recorded(home)?;
    let start = worker.arena.top;
    let pin = fill(worker, start).and_then(|()| {
        let pin = if worker.arena.top == start { Ok(ptr::null()) } else { worker.arena.pin(start) };
        worker.recorded(pin)
    });
    if pin.is_err() {
        worker.arena.top = start;
    }
    worker.resume(home);
    pin
}

//! Fork and join.
//!
//! A worker runs its chunks itself, in order, until it sees that another is idle. Only then does it make the rest a
//! [`Job`], so a parallel loop inside a busy one costs a load for each chunk.

mod backoff;
mod board;
mod job;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) use backoff::Backoff;
pub(crate) use board::Pool;
pub(crate) use job::{Delivery, Job, Task};

use crate::memory::{Exhausted, compact};
use crate::worker::Failed;
use crate::{Shape, Slice, Worker};

/// Runs one chunk. It is called on several threads at once, and chunks must not race.
pub(crate) type Body<'a> = dyn Fn(&mut Worker, usize) -> Result<(), Failed> + 'a;

/// Keeps the board short and lineages cheap to follow, however deep a recursion goes.
const DEEPEST_FORK: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Manner {
    Plain,
    InOrder,
    Delivering,
}

/// Runs each chunk, and frees what it allocates. After a failure, no more chunks start.
pub(crate) fn each(worker: &mut Worker, chunks: usize, body: &Body) -> Result<(), Failed> {
    run(worker, chunks, body, Manner::Plain)
}

/// As [`each`], and no chunk starts before an earlier one.
pub(crate) fn each_in_order(worker: &mut Worker, chunks: usize, body: &Body) -> Result<(), Failed> {
    run(worker, chunks, body, Manner::InOrder)
}

/// As [`each`], but what the chunks [`deliver`] stays on this worker's hyper-stack.
pub(crate) fn each_delivering(worker: &mut Worker, chunks: usize, body: &Body) -> Result<(), Failed> {
    let outer = worker.delivery.take();
    let result = run(worker, chunks, body, Manner::Delivering);
    worker.delivery = outer;
    result
}

/// Runs a body that cannot fail on each of the `parts` equal parts of `0..length`, with the part's number.
pub(crate) fn each_part(worker: &mut Worker, length: usize, parts: usize, body: impl Fn(usize, Range<usize>)) {
    let infallible = |_: &mut Worker, number| {
        body(number, part(length, parts, number));
        Ok(())
    };
    each(worker, parts, &infallible).expect("only its chunks can make a job fail");
}

pub(crate) fn part(length: usize, parts: usize, number: usize) -> Range<usize> {
    let boundary = |number: usize| length / parts * number + number.min(length % parts);
    boundary(number)..boundary(number + 1)
}

/// Into how many parts to divide this many simple operations.
pub(crate) fn parts_for(worker: &Worker, work: usize) -> usize {
    if worker.threads == 1 || work < worker.grain { 1 } else { (work / worker.grain).min(4 * worker.threads) }
}

/// # Safety
/// There are `count` rows of this shape at `rows`, outside the running chunk's frame, which no other chunk touches.
pub(crate) unsafe fn deliver(worker: &mut Worker, rows: *mut u8, count: usize, shape: &Shape) -> Result<(), Exhausted> {
    // A chunk that was not forked ran on the caller's own hyper-stack.
    let Some(Delivery { job, mark }) = worker.delivery else { return Ok(()) };
    // SAFETY: the job outlasts its chunks, and the caller vouches for the rows.
    unsafe {
        let room = |bytes| lock(&(*job).home).as_mut().expect("only a delivering job's chunks deliver").allocate(bytes);
        compact::transfer(mark..worker.arena.top, Slice { start: rows, length: count }, shape, room)
    }
}

fn run(worker: &mut Worker, chunks: usize, body: &Body, manner: Manner) -> Result<(), Failed> {
    let mark = worker.arena.top;
    for chunk in 0..chunks {
        if chunks - chunk > 1
            && should_fork(worker, manner)
            && let Ok(result) = fork(worker, chunk..chunks, body, manner)
        {
            return result;
        }
        body(worker, chunk)?;
        if manner != Manner::Delivering {
            worker.arena.top = mark;
        }
    }
    Ok(())
}

fn should_fork(worker: &Worker, manner: Manner) -> bool {
    // SAFETY: a worker's task lasts while it is the worker's.
    let depth = unsafe { (*worker.task).depth };
    // The outermost job always forks, as helpers may be about to start.
    worker.threads > 1
        && (depth == 0 || worker.grain == 1 || worker.run.pool.has_idle_workers())
        && depth < DEEPEST_FORK
        && (manner != Manner::Delivering || worker.can_suspend())
}

/// If there is no memory for a job, no chunk has run.
#[inline(never)]
fn fork(
    worker: &mut Worker,
    chunks: Range<usize>,
    body: &Body,
    manner: Manner,
) -> Result<Result<(), Failed>, Exhausted> {
    let seats = if manner == Manner::InOrder { 1 } else { worker.threads };
    // SAFETY: the job ends with this call.
    let job = unsafe { Job::new(worker, chunks, seats, body) }?;
    if manner == Manner::Delivering {
        *lock(&job.home) = Some(worker.suspend()?);
    }
    pool_of(worker).share(worker, &job);
    if let Some(home) = lock(&job.home).take() {
        worker.resume(home);
    }
    Ok(job.outcome(worker))
}

/// The pool, without a borrow of the worker or traffic on the run's reference count.
pub(crate) fn pool_of<'a>(worker: &Worker) -> &'a Pool {
    // SAFETY: callers use it only while they have the worker, which keeps the run alive.
    unsafe { &*std::ptr::from_ref(&worker.run.pool) }
}

/// A panic in the runtime aborts at the boundary with generated code, so a poisoned lock is never seen.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

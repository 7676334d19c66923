//! A set of chunks that several workers share, and the tree that nested jobs form.

use std::ops::Range;
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use super::{Body, lock};
use crate::memory::{Arena, Exhausted, Grow, List};
use crate::worker::Failed;
use crate::{Failure, Worker};

/// It lies on its owner's native stack, and lasts until all its helpers have left.
pub(crate) struct Job {
    body: *const Body<'static>,
    seats: List<Seat>,
    /// The task that forked it.
    parent: *const Task,
    /// The native stack that it lies on.
    stack: Range<usize>,
    pub(super) helpers: AtomicUsize,
    failed: AtomicBool,
    failure: Mutex<Option<Failure>>,
    /// The owner's arena, if chunks deliver to it.
    pub(super) home: Mutex<Option<Arena>>,
}

/// The chunks that one worker takes first. Others take them once their own are gone.
#[repr(align(64))]
struct Seat {
    next: AtomicUsize,
    end: usize,
}

/// One worker's part in a job, or the whole run. Its address names it.
pub(crate) struct Task {
    job: *const Job,
    pub(super) depth: usize,
}

/// Where the running chunk delivers its tuples, and the mark above which it made them.
#[derive(Clone, Copy)]
pub(crate) struct Delivery {
    pub(super) job: *const Job,
    pub(super) mark: usize,
}

impl Task {
    pub fn root() -> Task {
        Task { job: ptr::null(), depth: 0 }
    }

    /// The jobs that it is part of, innermost first.
    fn jobs(&self) -> impl Iterator<Item = &Job> {
        // SAFETY: a job outlasts its tasks.
        unsafe { self.job.as_ref() }.into_iter().flat_map(Job::lineage)
    }

    /// Whether `other` is waiting for a job that this is part of.
    pub fn descends_from(&self, other: *const Task) -> bool {
        self.jobs().any(|job| job.parent == other)
    }
}

impl Job {
    /// With one seat, the chunks start in order.
    ///
    /// # Safety
    /// The job does not outlive the body.
    pub(super) unsafe fn new(
        worker: &Worker,
        chunks: Range<usize>,
        seats: usize,
        body: &Body,
    ) -> Result<Job, Exhausted> {
        let boundary =
            |seat: usize| chunks.start + (chunks.len() as u128 * seat as u128).div_ceil(seats as u128) as usize;
        Ok(Job {
            // SAFETY: only the lifetime changes, which the caller answers for.
            body: unsafe { std::mem::transmute::<*const Body<'_>, *const Body<'static>>(body) },
            seats: List::gather((0..seats).map(|seat| Seat { next: boundary(seat).into(), end: boundary(seat + 1) }))?,
            parent: worker.task,
            stack: worker.stack.addresses(),
            helpers: AtomicUsize::new(0),
            failed: AtomicBool::new(false),
            failure: Mutex::new(None),
            home: Mutex::new(None),
        })
    }

    /// This job, and then those that it is nested in.
    pub fn lineage(&self) -> impl Iterator<Item = &Job> {
        // SAFETY: the task that forked a job waits for it, and so keeps its own job alive.
        std::iter::successors(Some(self), |job| unsafe { (*job.parent).job.as_ref() })
    }

    /// Whether it was forked by a call that the live frame at this stack address has made.
    pub fn is_below(&self, frame: usize) -> bool {
        self.stack.contains(&frame) && (ptr::from_ref(self) as usize) < frame
    }

    pub(super) fn has_work(&self) -> bool {
        !self.failed.load(Relaxed) && self.seats.iter().any(|seat| seat.next.load(Relaxed) < seat.end)
    }

    /// Runs chunks until there are none left to start.
    pub(super) fn take_part(&self, worker: &mut Worker) {
        // SAFETY: the parent task and the body both outlast the job.
        let (task, body) = unsafe { (Task { job: self, depth: (*self.parent).depth + 1 }, &*self.body) };
        let (outer, mark) = ((worker.task, worker.delivery, worker.slots), worker.arena.top);
        (worker.task, worker.delivery) = (&task, Some(Delivery { job: self, mark }));
        let (later, earlier) = self.seats.split_at(worker.number % self.seats.len());
        for seat in earlier.iter().chain(later) {
            while !self.failed.load(Relaxed)
                && seat.next.load(Relaxed) < seat.end
                && let chunk = seat.next.fetch_add(1, Relaxed)
                && chunk < seat.end
            {
                if body(worker, chunk).is_err() {
                    self.fail(worker);
                }
                worker.arena.top = mark;
            }
        }
        (worker.task, worker.delivery, worker.slots) = outer;
    }

    /// Keeps the first reason. A chunk that only stopped because another failed has none.
    #[cold]
    fn fail(&self, worker: &mut Worker) {
        self.failed.store(true, Relaxed);
        worker.settle_failure();
        let (mut first, reason) = (lock(&self.failure), worker.failure.take());
        *first = first.take().or(reason);
    }

    /// For the owner, once the helpers have left.
    pub(super) fn outcome(&self, worker: &mut Worker) -> Result<(), Failed> {
        if !self.failed.load(Relaxed) {
            return Ok(());
        }
        worker.failure = lock(&self.failure).take();
        Err(Failed)
    }
}

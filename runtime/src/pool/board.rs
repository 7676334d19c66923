//! The helper threads, and the board on which they find jobs.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use super::{Backoff, Job, lock};
use crate::Worker;
use crate::run::Run;
use crate::worker::Remains;

#[derive(Default)]
pub(crate) struct Pool {
    board: Mutex<Board>,
    /// Counts the changes to the board, so that spinning workers need not lock it.
    version: AtomicUsize,
    changed: Condvar,
    /// How many workers are looking for a job.
    idle: AtomicUsize,
    started: AtomicBool,
    stopping: AtomicBool,
    threads: Mutex<Vec<JoinHandle<Remains>>>,
}

#[derive(Default)]
struct Board {
    /// The addresses of the open jobs, oldest and so largest first.
    jobs: Vec<usize>,
    sleepers: usize,
}

impl Pool {
    pub const MOST_THREADS: usize = 256;
    /// A thread leaves its own stack for its worker's at once.
    const THREAD_STACK: usize = 128 << 10;

    pub(super) fn has_idle_workers(&self) -> bool {
        self.idle.load(Relaxed) > 0 || !self.started.load(Relaxed)
    }

    /// Offers the job to other workers, runs chunks of it, and returns when all have ended.
    pub(super) fn share(&self, worker: &mut Worker, job: &Job) {
        let address = std::ptr::from_ref(job) as usize;
        self.announce(|board| board.jobs.push(address));
        if !self.started.load(Relaxed) {
            self.start(&worker.run);
        }
        job.take_part(worker);
        lock(&self.board).jobs.retain(|&open| open != address);
        let nested = |other: &Job| other.lineage().any(|outer| std::ptr::eq(outer, job));
        self.help_until(worker, || job.helpers.load(Acquire) == 0, nested);
    }

    /// Waits, and meanwhile helps with the jobs that are `eligible`: those that the wait is for, as any other might
    /// need something that this worker has begun and not finished.
    pub fn help_until(&self, worker: &mut Worker, done: impl Fn() -> bool, eligible: impl Fn(&Job) -> bool) {
        if !done() {
            self.idle.fetch_add(1, Relaxed);
            self.look_for_jobs(worker, done, eligible, true);
            self.idle.fetch_sub(1, Relaxed);
        }
    }

    /// Unless `polling`, `done` changes only with the board.
    fn look_for_jobs(
        &self,
        worker: &mut Worker,
        done: impl Fn() -> bool,
        eligible: impl Fn(&Job) -> bool,
        polling: bool,
    ) {
        let (mut seen, mut backoff) = (None, Backoff::default());
        loop {
            let version = self.version.load(Acquire);
            if done() {
                return;
            } else if seen.replace(version) != Some(version) {
                while self.help(worker, &eligible) {
                    backoff = Backoff::default();
                }
            } else if let Some(nap) = backoff.pause() {
                worker.tidy_spares();
                worker.arena.set_aside();
                self.sleep(version, polling.then_some(nap));
            }
        }
    }

    /// Tells whether it found a job.
    fn help(&self, worker: &mut Worker, eligible: impl Fn(&Job) -> bool) -> bool {
        let board = lock(&self.board);
        // SAFETY: a job outlasts its place on the board, and then the helpers that joined it while it was there.
        let mut jobs = board.jobs.iter().map(|&job| unsafe { &*(job as *const Job) });
        let Some(job) = jobs.find(|job| job.has_work() && eligible(job)) else { return false };
        job.helpers.fetch_add(1, Relaxed);
        drop(board);
        self.idle.fetch_sub(1, Relaxed);
        job.take_part(worker);
        // In this order, the owner finds the helper idle when it comes to its next job.
        self.idle.fetch_add(1, Relaxed);
        job.helpers.fetch_sub(1, Release);
        true
    }

    fn sleep(&self, version: usize, nap: Option<Duration>) {
        let mut board = lock(&self.board);
        if self.version.load(Relaxed) == version {
            board.sleepers += 1;
            board = match nap {
                Some(nap) => self.changed.wait_timeout(board, nap).unwrap_or_else(PoisonError::into_inner).0,
                None => self.changed.wait(board).unwrap_or_else(PoisonError::into_inner),
            };
            board.sleepers -= 1;
        }
    }

    fn announce(&self, change: impl FnOnce(&mut Board)) {
        let mut board = lock(&self.board);
        change(&mut board);
        self.version.fetch_add(1, Release);
        let sleepers = board.sleepers;
        drop(board);
        if sleepers > 0 {
            self.changed.notify_all();
        }
    }

    /// The run goes on with as many helpers as the system allows.
    #[cold]
    fn start(&self, run: &Arc<Run>) {
        self.started.store(true, Relaxed);
        let spawn = |number| {
            let run = run.clone();
            run.budget.count_allocation();
            let serve = move || {
                Worker::work(&run, number, |worker| {
                    run.pool.idle.fetch_add(1, Relaxed);
                    run.pool.look_for_jobs(worker, || run.pool.stopping.load(Relaxed), |_| true, false);
                })
            };
            std::thread::Builder::new().name("crystal worker".into()).stack_size(Pool::THREAD_STACK).spawn(serve).ok()
        };
        *lock(&self.threads) = (1..run.threads).map_while(spawn).collect();
    }

    pub fn stop(&self) -> impl Iterator<Item = Remains> {
        self.announce(|_| self.stopping.store(true, Relaxed));
        let threads = std::mem::take(&mut *lock(&self.threads));
        threads.into_iter().map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    }
}

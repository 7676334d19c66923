//! Strips of tiles that run in wavefront order: each tile follows the one beside it and the one in the strip before.
//!
//! Strips start in order, so the earliest unfinished one is always running and never waits.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::memory::{Grow, List};
use crate::pool::Backoff;
use crate::worker::{Failed, checked};
use crate::{Worker, pool};

pub struct Pipeline {
    progress: List<Progress>,
    failed: AtomicBool,
}

/// The number of tiles that a strip has finished.
#[derive(Default)]
#[repr(align(64))]
struct Progress(AtomicUsize);

pub(crate) fn run(
    worker: &mut Worker,
    strips: usize,
    body: &impl Fn(&mut Worker, usize, &Pipeline) -> Result<(), Failed>,
) -> Result<(), Failed> {
    let progress = worker.recorded(List::gather((0..strips).map(|_| Progress::default())))?;
    let pipeline = Pipeline { progress, failed: AtomicBool::new(false) };
    pool::each_in_order(worker, strips, &|worker, strip| {
        body(worker, strip, &pipeline).inspect_err(|_| pipeline.failed.store(true, Relaxed))?;
        // A strip that had nothing to wait for must not let the next overtake those before it.
        pipeline.wait(strip, usize::MAX)?;
        pipeline.advance(strip, usize::MAX);
        Ok(())
    })
}

impl Pipeline {
    pub(crate) fn wait(&self, strip: usize, tiles: usize) -> Result<(), Failed> {
        if let Some(before) = strip.checked_sub(1) {
            Backoff::wait_until(|| self.progress[before].0.load(Acquire) >= tiles || self.failed.load(Relaxed));
        }
        checked(self.failed.load(Relaxed))
    }

    pub(crate) fn advance(&self, strip: usize, tiles: usize) {
        self.progress[strip].0.store(tiles, Release);
    }
}

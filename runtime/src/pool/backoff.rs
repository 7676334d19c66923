//! Waiting that is quick when the wait is short, and cheap when it is long or the machine is busy.

use std::time::{Duration, Instant};

#[derive(Default)]
pub(crate) struct Backoff {
    spins: u32,
    since: Option<Instant>,
}

impl Backoff {
    const SPINS: u32 = 128;
    /// A few times the cost of sleeping and waking.
    const YIELDING: Duration = Duration::from_micros(200);
    const LONGEST_NAP: Duration = Duration::from_millis(1);

    /// Spins or yields once; or, when that has gone on long enough, tells how long to sleep. That is a small part of
    /// the wait so far, so nothing has to wake the sleeper.
    pub fn pause(&mut self) -> Option<Duration> {
        if self.spins < Backoff::SPINS {
            self.spins += 1;
            std::hint::spin_loop();
            return None;
        }
        let waited = self.since.get_or_insert_with(Instant::now).elapsed();
        if waited < Backoff::YIELDING {
            std::thread::yield_now();
            return None;
        }
        Some((waited / 16).min(Backoff::LONGEST_NAP))
    }

    pub fn wait_until(mut done: impl FnMut() -> bool) {
        let mut backoff = Backoff::default();
        while !done() {
            if let Some(nap) = backoff.pause() {
                std::thread::sleep(nap);
            }
        }
    }
}

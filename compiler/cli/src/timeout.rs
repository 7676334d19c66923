//! `--timeout`.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use crystal_driver::{Error, ErrorKind, Log};
use crystal_source::Diagnostic;

/// Does the work, unless it outlasts the limit. Then the process ends, since compiled loops poll for nothing.
pub fn within<T>(limit: Option<Duration>, work: impl FnOnce() -> T) -> T {
    let Some(limit) = limit else { return work() };
    thread::scope(|scope| {
        // The sender hangs up when the work is done.
        let (_working, done) = mpsc::channel::<()>();
        scope.spawn(move || {
            if done.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
                let diagnostic = Diagnostic::new(format!("the time limit of {} s has passed", limit.as_secs_f64()))
                    .help("check that every `first` and every recursion ends, or raise `--timeout`");
                std::process::exit(crate::complain(&Error::new(ErrorKind::Run, diagnostic), &Log::default()).into());
            }
        });
        work()
    })
}

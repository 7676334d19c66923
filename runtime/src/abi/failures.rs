//! Recording why a run fails. A `site` is any number, for the compiler to interpret.

use crate::{Reason, Row, Shape, Worker};

/// Records an undefined value, with a copy of the row at `values`. `shape` is null if there are none.
pub unsafe extern "C" fn fail_undefined(worker: &mut Worker, site: usize, values: *const u8, shape: Option<&Shape>) {
    // SAFETY: the module's contract.
    let values = unsafe { Row::copy(values, shape) };
    worker.fail(Reason::Undefined { site, values });
}

/// Records a guess that proved wrong.
pub extern "C" fn fail_replay(worker: &mut Worker, site: usize, number: i64) {
    worker.fail(Reason::Replay { site, number });
}

/// Turns the recorded failure into a replay at `site`, unless it is a replay already.
pub extern "C" fn replay_instead(worker: &mut Worker, site: usize) {
    if worker.failure.as_ref().is_none_or(|failure| !matches!(failure.reason, Reason::Replay { .. })) {
        worker.fail(Reason::Replay { site, number: 0 });
    }
}

/// Adds a place that the recorded failure has passed through. `shape` is null if it has no values.
pub unsafe extern "C" fn note(worker: &mut Worker, site: usize, values: *const u8, shape: Option<&Shape>) {
    if let Some(failure) = &mut worker.failure {
        // SAFETY: the module's contract; a failure closes nothing, so the tuples last.
        unsafe { failure.note(site, values, shape) };
    }
}

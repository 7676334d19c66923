//! Runs part of the test in a child process, so that a crash or a hang is a failure like any other and can be reduced.

use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::panic::{UnwindSafe, catch_unwind};
use std::process::ExitStatus;

/// Ends a deadlock, which takes no processor time.
const PATIENCE_SECONDS: u32 = 120;

/// The text that `work` gives within this much processor time, or how it went wrong.
pub fn isolated(seconds: u64, work: impl FnOnce() -> String + UnwindSafe) -> Result<String, String> {
    let (mut reader, mut writer) = std::io::pipe().expect("the system has a pipe to spare");
    // SAFETY: the harness's other thread only waits for this one, so it holds no lock. The child never returns.
    let child = unsafe { libc::fork() };
    assert!(child >= 0, "cannot fork");
    if child == 0 {
        // SAFETY: the calls have no preconditions but a readable limit.
        unsafe {
            libc::setrlimit(libc::RLIMIT_CPU, &libc::rlimit { rlim_cur: seconds, rlim_max: seconds });
            libc::alarm(PATIENCE_SECONDS);
            std::panic::set_hook(Box::new(|_| ()));
            let outcome = catch_unwind(work).map_err(|panic| {
                let literal = panic.downcast_ref::<&str>().copied();
                format!("a panic: {}", panic.downcast_ref::<String>().map(String::as_str).or(literal).unwrap_or("?"))
            });
            let (Ok(text) | Err(text)) = &outcome;
            libc::_exit((writer.write_all(text.as_bytes()).is_err() || outcome.is_err()).into());
        }
    }
    drop(writer);
    let (mut text, mut status) = (String::new(), 0);
    reader.read_to_string(&mut text).expect("the child writes text");
    // SAFETY: `status` is room for the answer.
    unsafe { libc::waitpid(child, &mut status, 0) };
    match ExitStatus::from_raw(status) {
        status if status.success() => Ok(text),
        status => Err(format!("{status}; {text}")),
    }
}

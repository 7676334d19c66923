//! Runs `crystalc` on a case, within limits that keep a runaway from taking the machine with it.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitStatus};

use crate::case::Case;

const SECONDS: u32 = 120;
const MEMORY_BYTES: libc::rlim_t = 2 << 30;

#[derive(Clone)]
pub struct Output {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

/// `crystalc COMMAND FILE`, with the case's arguments and then these, in the file's folder.
pub fn crystalc(command: &str, case: &Case, arguments: &[&str]) -> Output {
    let scratch = case.is_listing().then(|| tempfile::tempdir().expect("a scratch folder"));
    let file = scratch.as_ref().map_or(case.path.clone(), |folder| folder.path().join("example.cry"));
    if scratch.is_some() {
        fs::write(&file, &case.source).expect("the scratch folder is writable");
    }
    let mut process = Command::new(env!("CARGO_BIN_EXE_crystalc"));
    process.current_dir(file.parent().unwrap_or(Path::new("."))).arg(command).args(file.file_name());
    process.args(&case.arguments).args(arguments);
    let limit = || {
        let memory = libc::rlimit { rlim_cur: MEMORY_BYTES, rlim_max: MEMORY_BYTES };
        // SAFETY: the pointer is valid for the call. Both settings outlast `exec`.
        unsafe {
            libc::setrlimit(libc::RLIMIT_DATA, &memory);
            libc::alarm(SECONDS);
        }
        Ok(())
    };
    // SAFETY: the closure makes two plain system calls, which neither lock nor allocate.
    let output = unsafe { process.pre_exec(limit) }.output().expect("crystalc starts");
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Output { status: output.status, stdout, stderr }
}

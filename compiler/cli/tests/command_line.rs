//! What the command line does with files, pipes and its own options.

use std::fs::{self, File};
use std::io::Read;
use std::process::{Command, Stdio};

use tempfile::TempDir;

/// A folder that holds `p.cry`.
struct Folder(TempDir);

impl Folder {
    fn with(program: &str) -> Folder {
        let folder = Folder(tempfile::tempdir().unwrap());
        folder.write("p.cry", program);
        folder
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_crystalc"));
        command.current_dir(self.0.path()).args(arguments.split(' '));
        command
    }

    #[track_caller]
    fn prints(&self, arguments: &str) -> String {
        let output = self.command(arguments).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    fn fails(&self, arguments: &str, status: i32, mention: &str) {
        fails(&mut self.command(arguments), status, mention);
    }
}

#[track_caller]
fn fails(command: &mut Command, status: i32, mention: &str) {
    let output = command.output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(status) && stderr.contains(mention), "{}: {stderr}", output.status);
    assert!(output.stdout.is_empty());
}

const ENDLESS: &str = "output r = first 0 <= i < inf : random(i) > 1";

#[test]
fn run_may_be_left_out() {
    let folder = Folder::with("a = 2, b = a + 1");
    assert_eq!(folder.prints("p.cry"), "b = 3\n");
    assert_eq!(folder.prints("--json p.cry"), "{\"b\": 3}\n");
    folder.fails("absent.cry", 2, "absent.cry");
}

#[test]
fn a_written_result_is_not_printed() {
    let folder = Folder::with("output a = [[1, 2], [3, 4]], output b = 5");
    assert_eq!(folder.prints("run p.cry --output a=a.csv --output a=a.npy"), "b = 5\n");
    assert_eq!(folder.read("a.csv"), "1,2\n3,4\n");
    assert_eq!(folder.prints("run p.cry --input b=a.npy --eval a=b"), "it = true\n");
}

#[test]
fn standard_input_is_read_as_named() {
    let folder = Folder::with("input x : [int], output total = \\+ x");
    folder.write("piped", "a,b\n1,2\n3,4\n");
    let piped = File::open(folder.0.path().join("piped")).unwrap();
    assert_eq!(folder.command("run p.cry --input x=csv:-#b").stdin(piped).output().unwrap().stdout, b"total = 6\n");
}

#[test]
fn bad_outputs_are_reported_before_the_run() {
    let folder = Folder::with("output r = 1 div 0");
    folder.fails("run p.cry --output r=absent/r.npy", 2, "absent/r.npy");
    folder.fails("run p.cry --output r=r.xlsx", 2, "format");
    folder.fails("run p.cry --output s=s.npy", 2, "no result named `s`");
    folder.fails("run p.cry --output r=r.npy --output r=./r.npy", 2, "twice");
    folder.fails("run p.cry --timings absent/t.json", 2, "absent/t.json");
}

#[test]
fn a_failure_replaces_no_file() {
    let folder = Folder::with("output a = 1, output b = [[i | 0 <= i < n] | 1 <= n < 3]");
    folder.write("a.txt", "old");
    folder.fails("run p.cry --output a=a.txt --output b=b.npy", 2, "rectangular");
    folder.fails("run p.cry --output a=a.txt --set b=fail(\"no\")", 3, "no");
    assert_eq!(folder.read("a.txt"), "old");
    assert_eq!(fs::read_dir(folder.0.path()).unwrap().count(), 2);
}

#[test]
fn a_pipe_gets_all_of_a_long_result_and_may_close_early() {
    let folder = Folder::with("output r = [i | 0 <= i < 100000]");
    assert_eq!(folder.prints("run p.cry").split(", ").count(), 100_000);
    let mut child = folder.command("run p.cry").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_an_error() {
    let folder = Folder::with("output r = 1");
    fails(folder.command("run p.cry").stdout(File::create("/dev/full").unwrap()), 2, "No space left");
    folder.fails("run p.cry --output r=csv:/dev/full", 2, "No space left");
}

#[test]
fn timings_have_four_parts() {
    let folder = Folder::with("output r = 1");
    folder.prints("run p.cry --timings t.json");
    let timings: serde_json::Value = serde_json::from_str(&folder.read("t.json")).unwrap();
    assert!(["load_s", "compile_s", "run_s", "write_s"].iter().all(|part| timings[part].is_f64()), "{timings}");
}

#[test]
fn every_stage_prints_without_inputs() {
    let folder = Folder::with("input x : [float], output total = \\+ x");
    for stage in ["core", "machine", "loops", "clif", "asm"] {
        assert!(folder.prints(&format!("compile p.cry --emit {stage}")).lines().count() > 1, "{stage}");
    }
}

#[test]
fn runaway_recursion_ends_at_the_memory_limit() {
    let folder = Folder::with("up(n) = 1 + up(n + 1), output r = up(0)");
    for engine in ["interpret", "jit"] {
        folder.fails(&format!("run p.cry --engine {engine} --max-memory 100M"), 3, "memory");
    }
    folder.fails("run p.cry --max-memory much", 2, "such as 500M");
}

#[test]
fn an_endless_search_ends_at_the_time_limit() {
    for engine in ["interpret", "jit"] {
        Folder::with(ENDLESS).fails(&format!("run p.cry --engine {engine} --timeout 0.2"), 3, "time limit");
    }
}

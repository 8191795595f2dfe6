//! An example's process.

use std::fs;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use stormy_test_kafka::eventually;
use tempfile::NamedTempFile;

/// A running example, killed when dropped.
pub struct Example {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

/// How an example ended.
#[derive(Debug)]
pub struct Ended {
    /// Its exit status.
    pub status: ExitStatus,
    /// What it printed.
    pub stdout: String,
    /// What it logged.
    pub stderr: String,
}

impl Example {
    /// Starts the binary that `cargo test` built. With `--test`, cargo builds no examples.
    pub fn start(name: &str, flags: &[&str]) -> Self {
        Self::start_in(Path::new(env!("CARGO_TARGET_TMPDIR")), name, flags)
    }

    /// By default, its checkpoints go under the working directory.
    pub fn start_in(directory: &Path, name: &str, flags: &[&str]) -> Self {
        let binary = std::env::current_exe()
            .unwrap()
            .with_file_name("../examples")
            .join(name);
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        let child = Command::new(&binary)
            .args(flags)
            .current_dir(directory)
            .stdin(Stdio::null())
            .stdout(stdout.reopen().unwrap())
            .stderr(stderr.reopen().unwrap())
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {}: {error}", binary.display()));
        Self {
            child,
            stdout,
            stderr,
        }
    }

    /// Waits until `condition` holds, and fails if the example ends first.
    #[track_caller]
    pub fn until(&mut self, what: &str, mut condition: impl FnMut() -> bool) {
        eventually(what, || {
            let ended = self.child.try_wait().unwrap();
            assert_eq!(
                ended,
                None,
                "it ended before {what}:\n{}",
                read(&self.stderr)
            );
            condition()
        });
    }

    /// Waits for it to end by itself.
    #[track_caller]
    pub fn wait(mut self) -> Ended {
        eventually("the example ends", || {
            self.child.try_wait().unwrap().is_some()
        });
        Ended {
            status: self.child.wait().unwrap(),
            stdout: read(&self.stdout),
            stderr: read(&self.stderr),
        }
    }

    /// Sends SIGTERM and waits.
    #[track_caller]
    pub fn terminate(self) -> Ended {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
        self.wait()
    }

    /// Sends SIGKILL and waits.
    pub fn kill(self) {
        drop(self);
    }
}

impl Drop for Example {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Ended {
    /// Asserts that it exited with 0.
    #[track_caller]
    pub fn success(self) -> Self {
        assert!(self.status.success(), "{}:\n{}", self.status, self.stderr);
        self
    }

    /// Asserts that it exited with 1, and gives what it wrote to standard error.
    #[track_caller]
    pub fn failure(self) -> String {
        assert_eq!(
            self.status.code(),
            Some(1),
            "{}{}",
            self.stdout,
            self.stderr
        );
        self.stderr
    }
}

fn read(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned()
}

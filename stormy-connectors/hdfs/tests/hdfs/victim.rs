//! A process to be killed or measured: this test program again, running one test.

use std::process::{Child, Command, Stdio};

const JOB: &str = "STORMY_HDFS_VICTIM";

/// Gets SIGKILL when dropped.
pub struct Victim(Child);

impl Victim {
    /// `test` must begin by looking at [`Victim::job`].
    pub fn spawn(test: &str, job: &str) -> Self {
        let child = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", test])
            .env(JOB, job)
            .stdout(Stdio::null())
            .spawn();
        Self(child.unwrap())
    }

    /// What this process is to do, if it is a victim.
    pub fn job() -> Option<String> {
        std::env::var(JOB).ok()
    }

    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.0.id());
        assert!(
            Command::new("sh")
                .args(["-c", &kill])
                .status()
                .unwrap()
                .success()
        );
    }

    #[cfg(feature = "server-tests")]
    pub fn peak_kib(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.0.id())).unwrap();
        let (_, rest) = status.split_once("VmHWM:").expect("the victim is alive");
        rest.split_whitespace().next().unwrap().parse().unwrap()
    }
}

impl Drop for Victim {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

//! The process under test.

use std::io;
use std::process::{Child, Command};

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process};

/// Asked to stop, and waited for, when dropped.
pub struct Topology(Child);

impl Topology {
    pub fn start(program: &str, options: &[String], flags: &[&str]) -> Result<Self> {
        let child = Command::new(program)
            .args(options)
            .args(flags)
            .stdout(io::stderr())
            .spawn();
        Ok(Self(
            child.with_context(|| format!("cannot start {program}"))?,
        ))
    }

    pub fn check_running(&mut self) -> Result<()> {
        match self.0.try_wait()? {
            Some(status) => bail!("the topology ended early, with {status}"),
            None => Ok(()),
        }
    }
}

impl Drop for Topology {
    fn drop(&mut self) {
        // A consumer that is killed outright would hold up the next one in its group.
        if self.check_running().is_ok() {
            let _ = kill_process(Pid::from_child(&self.0), Signal::TERM);
            let _ = self.0.wait();
        }
    }
}

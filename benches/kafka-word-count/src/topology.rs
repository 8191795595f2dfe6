//! The process under test.

use std::io;
use std::process::{Child, Command};

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

/// Asked to stop, and waited for, when dropped.
pub struct Topology {
    child: Child,
    /// Its working directory, which gets its checkpoints.
    _home: TempDir,
}

impl Topology {
    pub fn start(program: &str, options: &[String], flags: &[&str]) -> Result<Self> {
        let home = TempDir::new()?;
        let child = Command::new(program)
            .current_dir(&home)
            .args(options)
            .args(flags)
            .stdout(io::stderr())
            .spawn();
        Ok(Self {
            child: child.with_context(|| format!("cannot start {program}"))?,
            _home: home,
        })
    }

    pub fn check_running(&mut self) -> Result<()> {
        match self.child.try_wait()? {
            Some(status) => bail!("the topology ended early, with {status}"),
            None => Ok(()),
        }
    }
}

impl Drop for Topology {
    fn drop(&mut self) {
        // A consumer that is killed outright would hold up the next one in its group.
        if self.check_running().is_ok() {
            let _ = kill_process(Pid::from_child(&self.child), Signal::TERM);
            let _ = self.child.wait();
        }
    }
}

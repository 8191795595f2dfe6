//! Running a command, and reading a sample from it.

use std::io::{self, Read, Seek};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::comparison::Sample;

/// Each method waits for the command and fails unless it exits with 0.
pub trait CommandExt {
    /// Sends what it prints to standard error, which keeps the results apart.
    fn run(&mut self) -> Result<()>;

    /// Returns what it prints.
    fn bytes(&mut self) -> Result<Vec<u8>>;

    /// Returns what it prints, which must be UTF-8.
    fn text(&mut self) -> Result<String>;

    /// For a program that times itself: its first line is the figure, the rest is the answer.
    fn self_timed(&mut self) -> Result<Sample>;

    /// The figure is the seconds from start to exit, and the answer is all that it prints.
    fn timed(&mut self) -> Result<Sample>;
}

impl CommandExt for Command {
    fn run(&mut self) -> Result<()> {
        run_into(self, io::stderr())
    }

    fn bytes(&mut self) -> Result<Vec<u8>> {
        Ok(capture(self)?.1)
    }

    fn text(&mut self) -> Result<String> {
        Ok(String::from_utf8(self.bytes()?)?)
    }

    fn self_timed(&mut self) -> Result<Sample> {
        let text = self.text()?;
        let (figure, answer) = text.split_once('\n').unwrap_or((&text, ""));
        let context = || {
            format!(
                "{} printed `{figure}` for a figure",
                self.get_program().display()
            )
        };
        Ok(Sample {
            figure: figure.parse().with_context(context)?,
            answer: answer.to_owned(),
        })
    }

    fn timed(&mut self) -> Result<Sample> {
        let (time, output) = capture(self)?;
        Ok(Sample {
            figure: time.as_secs_f64(),
            answer: String::from_utf8(output)?,
        })
    }
}

fn capture(command: &mut Command) -> Result<(Duration, Vec<u8>)> {
    // With a pipe, this process would compete for a core while it reads.
    let mut file = tempfile::tempfile()?;
    let start = Instant::now();
    run_into(command, file.try_clone()?)?;
    let time = start.elapsed();
    let mut output = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut output)?;
    Ok((time, output))
}

fn run_into(command: &mut Command, stdout: impl Into<Stdio>) -> Result<()> {
    let status = command.stdin(Stdio::null()).stdout(stdout).status();
    let program = command.get_program().display();
    let status = status.with_context(|| format!("cannot start {program}"))?;
    ensure!(status.success(), "{program} ended with {status}");
    Ok(())
}

//! Word count with acks, for a Storm cluster. `ClusterWordCount.java` is the same topology.
//!
//! The spout emits some lines to warm up, and once they are acked, times the rest from the first emit to
//! the last ack. It writes the seconds to `seconds`, and each counter then writes a digest to `digest.N`.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use stormy::prelude::*;

#[derive(clap::Args, Clone)]
struct Flags {
    text: PathBuf,
    results: PathBuf,
    warm_up_lines: usize,
    timed_lines: usize,
}

fn publish(folder: &Path, name: &str, text: &str) -> Result<()> {
    let draft = folder.join(format!("draft-{name}"));
    fs::write(&draft, text)?;
    Ok(fs::rename(draft, folder.join(name))?)
}

#[spout(output(line: str), id = (), state(emitted))]
struct Text {
    flags: Flags,
    lines: Vec<String>,
    emitted: usize,
    acked: usize,
    began: Option<Instant>,
}

impl Spout for Text {
    fn open(&mut self, _: &Context) -> Result<()> {
        let (text, count) = (
            fs::read_to_string(&self.flags.text)?,
            self.flags.warm_up_lines + self.flags.timed_lines,
        );
        self.lines = text.lines().take(count).map(String::from).collect();
        Ok(())
    }

    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        if self.acked == self.flags.warm_up_lines {
            self.began.get_or_insert_with(Instant::now);
        }
        let is_waiting = self.emitted == self.flags.warm_up_lines && self.began.is_none();
        let Some(line) = self.lines.get(self.emitted).filter(|_| !is_waiting) else {
            return Ok(Next::Idle);
        };
        out.emit_tracked((), line);
        self.emitted += 1;
        Ok(Next::More)
    }

    fn ack(&mut self, (): ()) -> Result<()> {
        self.acked += 1;
        match self.began.filter(|_| self.acked == self.lines.len()) {
            Some(began) => publish(
                &self.flags.results,
                "seconds",
                &began.elapsed().as_secs_f64().to_string(),
            ),
            None => Ok(()),
        }
    }
}

#[bolt(input(line: str), output(word: str))]
struct Split;

impl Bolt for Split {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        input
            .line
            .split_ascii_whitespace()
            .for_each(|word| out.emit(word));
        Ok(())
    }
}

#[bolt(input(word: str), key(word))]
struct Count(PathBuf, usize);

impl KeyedBolt for Count {
    type State = u64;

    fn prepare(&mut self, context: &Context) -> Result<()> {
        self.1 = context.task_index();
        Ok(())
    }

    fn execute(&mut self, _: Input<Self>, count: &mut u64, _: &mut Output<Self>) -> Result<()> {
        *count += 1;
        Ok(())
    }

    fn tick_interval(&self) -> Option<Duration> {
        Some(Duration::from_secs(1))
    }

    fn tick(&mut self, counts: &mut States<Self>, _: &mut Output<Self>) -> Result<()> {
        if !self.0.join("seconds").exists() {
            return Ok(());
        }
        // Java's `String.hashCode`.
        let hash = |word: &str| {
            word.encode_utf16().fold(0_u32, |hash, unit| {
                hash.wrapping_mul(31).wrapping_add(unit.into())
            })
        };
        let digest = counts
            .iter_mut()
            .map(|(key, count)| u64::from(hash(key.word) >> 16) * *count * *count);
        publish(
            &self.0,
            &format!("digest.{}", self.1),
            &digest.sum::<u64>().to_string(),
        )
    }
}

fn main() -> std::process::ExitCode {
    stormy_cluster::main(|command, flags: Flags| {
        command.run(topology! {
            spout lines = Text { flags: flags.clone(), lines: Vec::new(), emitted: 0, acked: 0, began: None };
            bolt split[2] = Split;
            bolt count[2] = Count(flags.results.clone(), 0);

            lines -> shuffle -> split -> fields(word) -> count;
        })
    })
}

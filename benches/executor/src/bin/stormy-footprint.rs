//! What a topology costs when it is `idle` (percent of a core) or `blocked` (peak MiB).

use std::thread::sleep;
use std::time::Duration;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use stormy::prelude::*;

const WATCHED: Duration = Duration::from_secs(2);

/// Emits its line without end, if it has one.
#[spout(output(number: u64, line: str), id = u64)]
struct Repeat(Option<String>, u64);

impl Spout for Repeat {
    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        let Some(line) = &self.0 else {
            return Ok(Next::Idle);
        };
        self.1 += 1;
        out.emit_tracked(self.1, (self.1, line));
        Ok(Next::More)
    }
}

#[bolt(input(number: u64, line: str), output(number: u64, line: str))]
struct Pass;

impl Bolt for Pass {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        out.emit((input.number, input.line));
        Ok(())
    }
}

/// Fast until the queues before it have opened fully, and then stuck.
#[bolt(input(number: u64, line: str))]
struct Stall(u64);

impl Bolt for Stall {
    fn execute(&mut self, _: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        self.0 += 1;
        if self.0 > 100_000 {
            sleep(Duration::from_millis(100));
        }
        Ok(())
    }
}

fn cpu_seconds() -> Result<f64> {
    let usage = getrusage(UsageWho::RUSAGE_SELF)?;
    Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
}

fn main() -> Result<()> {
    let idle = std::env::args().nth(1).is_some_and(|mode| mode == "idle");
    let line = (!idle).then(|| "x".repeat(100));
    let run = topology! {
        spout repeat[2] = Repeat(line.clone(), 0);
        bolt pass[8] = Pass;
        bolt stall[16] = Stall(0);

        repeat -> shuffle -> pass -> all -> stall;
    }
    .start()?;
    sleep(WATCHED / 10);
    let before = cpu_seconds()?;
    sleep(WATCHED);
    if idle {
        println!(
            "{}",
            100.0 * (cpu_seconds()? - before) / WATCHED.as_secs_f64()
        );
    } else {
        println!("{}", workloads::memory::peak_bytes()? / f64::from(1 << 20));
    }
    run.control().cancel();
    let executed = run
        .join()?
        .component("stall")
        .map_or(0, |it| it.total.executed);
    // The answer: whether the queues were put to use.
    println!(
        "{}",
        if executed > 100_000 {
            "blocked"
        } else {
            "idle"
        }
    );
    Ok(())
}

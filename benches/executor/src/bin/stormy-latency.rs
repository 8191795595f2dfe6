//! The latency pipeline, with every tuple tracked.

use std::sync::mpsc::{Sender, channel};

use stormy::prelude::*;
use workloads::latency::{self, Arrivals, SINKS, Schedule};

#[spout(output(id: u64), id = u64)]
struct Paced<I>(I);

impl<I: Iterator<Item = u64>> Spout for Paced<I> {
    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        let Some(id) = self.0.next() else {
            return Ok(Next::Done);
        };
        out.emit_tracked(id, id);
        Ok(Next::More)
    }
}

#[bolt(input(id: u64), output(key: u64, id: u64))]
struct Map;

impl Bolt for Map {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        out.emit((latency::key(input.id), input.id));
        Ok(())
    }
}

#[bolt(input(key: u64, id: u64))]
struct Record {
    arrivals: Option<Arrivals>,
    results: Sender<Arrivals>,
}

impl Bolt for Record {
    fn execute(&mut self, input: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        if let Some(arrivals) = &mut self.arrivals {
            arrivals.record(input.key, input.id);
        }
        Ok(())
    }

    fn cleanup(&mut self) -> Result<()> {
        Ok(self
            .arrivals
            .take()
            .map_or(Ok(()), |all| self.results.send(all))?)
    }
}

fn main() -> Result<()> {
    let schedule = Schedule::from_args()?;
    let (results, arrivals) = channel();
    topology! {
        spout paced = Paced(schedule.ids());
        bolt map = Map;
        bolt record[SINKS] = Record { arrivals: Some(Arrivals::new(schedule)), results: results.clone() };

        paced -> shuffle -> map -> fields(key) -> record;
    }
    .run()?;
    latency::print(arrivals.try_iter());
    Ok(())
}

//! Gets fields of one hash over one connection, with the lookup bolt or with a bare loop on the same
//! library. It prints millions of lookups a second, and then the tally of the keys and their values.

use std::time::Instant;

use stormy::prelude::*;
use stormy_redis::Redis;
use stormy_redis::redis::{Client, Commands, pipe};
use workloads::jobs::digest;
use workloads::source::print_rate;
use workloads::tally::{self, Tally};

use crate::Side;
use crate::entries::{COMMANDS, Entries, HASH, entries};

#[inline]
fn add(tally: &mut Tally, key: &str, value: u64) {
    tally.add(digest(key.bytes().map(u64::from).sum(), value));
}

#[bolt(input(key: str, value: u64))]
struct Total<'a>(&'a mut Tally);

impl Bolt for Total<'_> {
    fn execute(&mut self, input: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        add(self.0, input.key, input.value);
        Ok(())
    }
}

fn lookup_bolt(url: &str, keys: &[String], tally: &mut Tally) -> Result<()> {
    let hash = Redis::new(url)?.hash(HASH);
    topology! {
        spout keys = Entries(entries(keys));
        bolt look_up = hash.lookup::<str, u64>();
        bolt total = Total(tally);
        keys -> shuffle -> look_up -> shuffle -> total;
    }
    .run()?;
    Ok(())
}

fn bare_loop(url: &str, keys: &[String], depth: usize, tally: &mut Tally) -> Result<()> {
    let mut connection = Client::open(url)?.get_connection()?;
    let (mut pipeline, mut asked) = (pipe(), Vec::new());
    for (key, number) in entries(keys) {
        pipeline.hget(HASH, key);
        asked.push(key);
        if asked.len() == depth || number == COMMANDS - 1 {
            let values: Vec<u64> = pipeline.query(&mut connection)?;
            (asked.drain(..).zip(values)).for_each(|(key, value)| add(tally, key, value));
            pipeline.clear();
        }
    }
    Ok(())
}

pub fn run(url: &str, keys: &[String], side: Side) -> Result<()> {
    let fields: Vec<(_, u64)> = keys.iter().zip(0..).collect();
    Client::open(url)?.hset_multiple::<_, _, _, ()>(HASH, &fields)?;

    let (mut tally, started) = (Tally::default(), Instant::now());
    match side {
        Side::Stormy => lookup_bolt(url, keys, &mut tally)?,
        Side::Loop { depth } => bare_loop(url, keys, depth, &mut tally)?,
    }
    print_rate(COMMANDS, started.elapsed());
    tally::print(&[tally]);
    Ok(())
}

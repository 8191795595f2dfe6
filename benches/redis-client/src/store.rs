//! Sets fields of one hash over one connection, with the store bolt or with a bare loop on the
//! same library. It prints millions of writes a second, and then a digest of the hash.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Instant;

use stormy::prelude::*;
use stormy_redis::Redis;
use stormy_redis::redis::{Client, Commands, pipe};
use workloads::source::print_rate;

use crate::Side;
use crate::entries::{COMMANDS, Entries, HASH, entries};

fn store_bolt(url: &str, keys: &[String]) -> Result<()> {
    let hash = Redis::new(url)?.hash(HASH);
    topology! {
        spout writes = Entries(entries(keys));
        bolt store = hash.store();
        writes -> fields(key) -> store;
    }
    .run()?;
    Ok(())
}

fn bare_loop(url: &str, keys: &[String], depth: usize) -> Result<()> {
    let mut connection = Client::open(url)?.get_connection()?;
    let mut pipeline = pipe();
    for (key, value) in entries(keys) {
        pipeline.hset(HASH, key, value);
        if pipeline.len() == depth || value == COMMANDS - 1 {
            pipeline.exec(&mut connection)?;
            pipeline.clear();
        }
    }
    Ok(())
}

pub fn run(url: &str, keys: &[String], side: Side) -> Result<()> {
    let started = Instant::now();
    match side {
        Side::Stormy => store_bolt(url, keys)?,
        Side::Loop { depth } => bare_loop(url, keys, depth)?,
    }
    print_rate(COMMANDS, started.elapsed());

    let stored: BTreeMap<String, u64> = Client::open(url)?.hgetall(HASH)?;
    let digest = BuildHasherDefault::<DefaultHasher>::default().hash_one(&stored);
    println!("{} fields, digest {digest:x}", stored.len());
    Ok(())
}

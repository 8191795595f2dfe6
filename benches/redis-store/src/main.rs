//! Sets fields of one hash over one connection, with the store bolt or with a bare loop on the
//! same library. It prints millions of writes a second, and then a digest of the hash.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Instant;

use stormy::prelude::*;
use stormy_redis::Redis;
use stormy_redis::redis::{Client, Commands, cmd, pipe};

const HASH: &str = "latest";
const WRITES: u64 = 1_000_000;
const KEYS: usize = 100_000;
/// The bare loop's commands per pipeline, unless an argument gives another number.
const DEPTH: usize = 1_000;

fn writes(keys: &[String]) -> impl Iterator<Item = (&str, u64)> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..WRITES).map(move |value| (keys[random.usize(..keys.len())].as_str(), value))
}

/// Emits each write as a tracked message.
#[spout(output(key: str, value: u64), id = u64)]
struct Writes<'a, I: Iterator<Item = (&'a str, u64)>>(I);

impl<'a, I: Iterator<Item = (&'a str, u64)>> Spout for Writes<'a, I> {
    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        let Some((key, value)) = self.0.next() else {
            return Ok(Next::Done);
        };
        out.emit_tracked(value, (key, value));
        Ok(Next::More)
    }
}

fn store_bolt(url: &str, keys: &[String]) -> Result<()> {
    let hash = Redis::new(url)?.hash(HASH);
    topology! {
        spout writes = Writes(writes(keys));
        bolt store = hash.store();
        writes -> fields(key) -> store;
    }
    .run()?;
    Ok(())
}

fn bare_loop(url: &str, keys: &[String], depth: usize) -> Result<()> {
    let mut connection = Client::open(url)?.get_connection()?;
    let mut pipeline = pipe();
    for (key, value) in writes(keys) {
        pipeline.hset(HASH, key, value);
        if pipeline.len() == depth || value == WRITES - 1 {
            pipeline.exec(&mut connection)?;
            pipeline.clear();
        }
    }
    Ok(())
}

fn main() -> Result<()> {
    let url = std::env::var("REDIS_URL")?;
    let mut server = Client::open(url.as_str())?.get_connection()?;
    // Rewrites of the log would fall on one side or the other by chance.
    cmd("CONFIG")
        .arg(&["SET", "appendonly", "no"])
        .exec(&mut server)?;
    server.del::<_, ()>(HASH)?;
    let keys: Vec<_> = (0..KEYS).map(|key| format!("key{key}")).collect();

    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let started = Instant::now();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["stormy"] => store_bolt(&url, &keys)?,
        ["loop"] => bare_loop(&url, &keys, DEPTH)?,
        ["loop", depth] => bare_loop(&url, &keys, depth.parse()?)?,
        _ => return Err("usage: redis-store stormy | loop [DEPTH]".into()),
    }
    println!("{}", WRITES as f64 / 1e6 / started.elapsed().as_secs_f64());

    let stored: BTreeMap<String, u64> = server.hgetall(HASH)?;
    let digest = BuildHasherDefault::<DefaultHasher>::default().hash_one(&stored);
    println!("{} fields, digest {digest:x}", stored.len());
    Ok(())
}

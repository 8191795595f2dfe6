//! Writes or reads fields of one hash, with stormy's bolts or with a bare loop on the same library.

mod entries;
mod lookup;
mod store;

use stormy::Result;
use stormy_redis::redis::{Client, Commands, cmd};

const USAGE: &str = "usage: redis-client store|lookup stormy | loop [DEPTH]";

enum Side {
    Stormy,
    /// It sends `depth` commands in each pipeline.
    Loop {
        depth: usize,
    },
}

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let (command, side) = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [command, "stormy"] => (command, Side::Stormy),
        [command, "loop"] => (command, Side::Loop { depth: 1_000 }),
        [command, "loop", depth] => (
            command,
            Side::Loop {
                depth: depth.parse()?,
            },
        ),
        _ => return Err(USAGE.into()),
    };
    let url = &std::env::var("REDIS_URL")?;
    let mut server = Client::open(url.as_str())?.get_connection()?;
    // Rewrites of the log would fall on one side or the other by chance.
    cmd("CONFIG")
        .arg(&["SET", "appendonly", "no"])
        .exec(&mut server)?;
    server.del::<_, ()>(entries::HASH)?;
    match command {
        "store" => store::run(url, &entries::keys(), side),
        "lookup" => lookup::run(url, &entries::keys(), side),
        _ => Err(USAGE.into()),
    }
}

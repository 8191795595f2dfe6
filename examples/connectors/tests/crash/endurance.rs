//! One process that runs on while its servers are killed in turn. `scripts/endure` runs these.

use std::io::{BufRead, BufReader};
use std::time::{Duration, Instant};
use std::{fs, thread};

use stormy_test_servers::Server;
use tempfile::NamedTempFile;

use crate::ledger::Ledger;
use crate::setting;
use crate::usage::Usage;
use crate::victim::{Fate, Keep, Start, Victim, take_over};

/// The lines that wait at the start. They fill every buffer, so no outage can need more memory.
const BACKLOG: usize = 400_000;
const LINES_A_SECOND: u64 = 2000;
/// From a server's return to the next kill.
const CALM: Duration = Duration::from_secs(25);
/// From a kill until the server is started again, in seconds.
const LONGEST_OUTAGE: u64 = 15;

#[test]
#[ignore = "it takes 20 minutes"]
fn with_checkpoints_in_redis() {
    endure(|redis, _| Keep::Redis(redis.to_owned()));
}

#[test]
#[ignore = "it takes 20 minutes"]
fn with_checkpoints_in_hdfs() {
    endure(|_, hdfs| Keep::Hdfs(format!("{hdfs}/state")));
}

fn endure(keep: impl FnOnce(&str, &str) -> Keep) {
    take_over();
    let servers = ["kafka", "redis", "hdfs"].map(|name| (name, Server::up(name)));
    let [brokers, redis, hdfs] = [(0, "KAFKA_BROKERS"), (1, "REDIS_URL"), (2, "HDFS_URL")]
        .map(|(index, variable)| servers[index].1.export(variable));
    let mut ledger = Ledger::new(brokers, redis, hdfs, keep(redis, hdfs));
    ledger.feed(|fed| fed < BACKLOG);
    let (log, log_path) = NamedTempFile::with_suffix(".log").unwrap().keep().unwrap();
    println!("the job logs to {}", log_path.display());
    let start = Start {
        widths: [2; 5],
        fate: Fate::Endures,
    };
    let mut victim = Victim::spawn(&ledger.job, start, log);
    let reports = BufReader::new(victim.0.stdout.take().unwrap()).lines();
    let samples = reports.filter_map(|line| serde_json::from_str(&line.unwrap()).ok());
    let sampler = thread::spawn(|| Vec::<Usage>::from_iter(samples));

    let (began, minutes) = (Instant::now(), setting("STORMY_ENDURANCE_MINUTES", 20));
    let end = began + Duration::from_mins(minutes.into());
    let goes_on = || Instant::now() < end && !sampler.is_finished();
    let kills = thread::scope(|scope| {
        let killer = scope.spawn(|| kill_in_turn(&servers, goes_on));
        ledger.feed(|fed| {
            let due = began + Duration::from_secs(fed as u64 * 10 / LINES_A_SECOND) / 10;
            thread::sleep(due.saturating_duration_since(Instant::now()));
            goes_on()
        });
        killer.join().unwrap()
    });

    assert!(!sampler.is_finished(), "the job has ended");
    ledger.source.await_commit(&ledger.source.name);
    // Waiting closes its input, which stops it.
    assert!(victim.0.wait().unwrap().success(), "the job's stop failed");
    let samples = sampler.join().unwrap();
    let quarters = samples.chunks_exact(samples.len() / 4).map(Usage::median);
    let quarters = Vec::from_iter(quarters.inspect(|it| println!("a quarter's median: {it:?}")));
    ledger.check();
    println!("{} lines are exact after {kills} kills", ledger.lines);

    assert!(kills >= servers.len(), "the run is too short");
    let (first, last) = (quarters[0], quarters[3]);
    assert!(last.resident_kib <= first.resident_kib * 11 / 10);
    assert!(last.heap_kib <= first.heap_kib * 11 / 10);
    // A connection or a file may come and go.
    assert!(last.threads <= first.threads + 2);
    assert!(last.handles <= first.handles + 2);
    fs::remove_file(log_path).unwrap();
}

/// Gives the number of kills.
fn kill_in_turn(servers: &[(&str, Server)], goes_on: impl Fn() -> bool) -> usize {
    let mut rng = fastrand::Rng::with_seed(setting("STORMY_CRASH_SEED", 0).into());
    let turns = servers.iter().cycle().inspect(|_| thread::sleep(CALM));
    let crash = |(name, server): &(&str, Server)| {
        let outage = Duration::from_secs(rng.u64(..=LONGEST_OUTAGE));
        println!("killing {name} for {outage:?}");
        server.kill();
        thread::sleep(outage);
        server.start();
    };
    turns.take_while(|_| goes_on()).map(crash).count()
}

//! One process that runs on while its servers are killed in turn. `scripts/endure` runs these.

use std::time::{Duration, Instant};
use std::{fs, thread};

use stormy_test_servers::Server;
use tempfile::NamedTempFile;

use crate::ledger::Ledger;
use crate::setting;
use crate::victim::{Fate, Keep, Start, Victim, take_over};

const LINES_A_SECOND: u32 = 2000;
/// From a server's return to the next kill.
const CALM: Duration = Duration::from_secs(25);
/// From a kill until the server is started again, in seconds.
const LONGEST_OUTAGE: u64 = 15;
const SAMPLE_INTERVAL: Duration = Duration::from_millis(500);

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
    let (log, log_path) = NamedTempFile::with_suffix(".log").unwrap().keep().unwrap();
    println!("the job logs to {}", log_path.display());
    let start = Start {
        widths: [2; 5],
        fate: Fate::Endures,
    };
    let mut victim = Victim::spawn(&ledger.job, start, log);

    let (began, minutes) = (Instant::now(), setting("STORMY_ENDURANCE_MINUTES", 20));
    let (end, process) = (began + Duration::from_mins(minutes.into()), victim.0.id());
    let goes_on = || Instant::now() < end && Usage::of(process).is_some();
    let (kills, samples) = thread::scope(|scope| {
        let killer = scope.spawn(|| kill_in_turn(&servers, goes_on));
        let sampler = scope.spawn(|| {
            let moments = (0..).take_while(|_| goes_on());
            let moments = moments.inspect(|_| thread::sleep(SAMPLE_INTERVAL));
            Vec::from_iter(moments.filter_map(|_| Usage::of(process)))
        });
        ledger.feed(|fed| {
            let due = began + Duration::from_secs(fed as u64 * 10 / u64::from(LINES_A_SECOND)) / 10;
            thread::sleep(due.saturating_duration_since(Instant::now()));
            fed % 1000 > 0 || goes_on()
        });
        (killer.join().unwrap(), sampler.join().unwrap())
    });

    assert_eq!(victim.0.try_wait().unwrap(), None, "the job has ended");
    ledger.source.await_commit(&ledger.source.name);
    // Waiting closes its input, which stops it.
    assert!(victim.0.wait().unwrap().success(), "the job's stop failed");
    let quarters = samples.chunks_exact(samples.len() / 4).map(Usage::median);
    let quarters = Vec::from_iter(quarters.inspect(|it| println!("a quarter's median: {it:?}")));
    ledger.check();
    println!("{} lines are exact after {kills} kills", ledger.lines);

    assert!(kills >= servers.len(), "the run is too short");
    // Buffers and the allocator's arenas reach their size in the first outages.
    let (first, warm, last) = (quarters[0], quarters[1], quarters[3]);
    assert!(last.resident_kib <= warm.resident_kib * 11 / 10);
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

#[derive(Clone, Copy, Debug)]
struct Usage {
    resident_kib: usize,
    threads: usize,
    handles: usize,
}

impl Usage {
    /// `None` once the process has ended.
    fn of(process: u32) -> Option<Self> {
        let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
        let field = |name| {
            let mut words = status.split_whitespace().skip_while(|word| *word != name);
            words.nth(1)?.parse().ok()
        };
        Some(Self {
            resident_kib: field("VmRSS:")?,
            threads: field("Threads:")?,
            handles: fs::read_dir(format!("/proc/{process}/fd")).ok()?.count(),
        })
    }

    fn median(samples: &[Self]) -> Self {
        let median = |figure: fn(&Self) -> usize| {
            let mut figures = Vec::from_iter(samples.iter().map(figure));
            *figures.select_nth_unstable(samples.len() / 2).1
        };
        Self {
            resident_kib: median(|it| it.resident_kib),
            threads: median(|it| it.threads),
            handles: median(|it| it.handles),
        }
    }
}

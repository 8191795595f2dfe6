//! What shows only from outside our process: its memory, its log and its sudden death.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command};

use stormy_redis::Redis;
use stormy_test_servers::Server;

use crate::support::load::{KEYS, Written, writes};
use crate::support::{address, plain, wait_until};

const TEST: &str = "process::memory_stays_flat_in_an_outage_and_a_kill_loses_nothing_acked";
/// Set in the second process, which runs the same test as its topology.
const TARGET: &str = "STORMY_TEST_WRITE_TO";

/// Writes as fast as it may, logging everything and printing each ack, until it is killed.
fn write_until_killed(url: &str) {
    let log = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE);
    log.with_writer(std::io::stderr).init();
    let redis = Redis::new(url).unwrap();
    tracing::info!(?redis, "starting");
    writes(&redis, u64::MAX, |number| println!("acked {number}"))
        .run()
        .unwrap();
}

struct Writer(Child);

impl Writer {
    fn start(url: &str, acks: &Path, log: &Path) -> Self {
        let child = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", TEST, "--nocapture"])
            .env(TARGET, url)
            .stdout(File::create(acks).unwrap())
            .stderr(File::create(log).unwrap())
            .spawn();
        Self(child.unwrap())
    }

    fn resident_kib(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id())).unwrap();
        let mut words = status
            .split_whitespace()
            .skip_while(|&word| word != "VmRSS:");
        words.nth(1).unwrap().parse().unwrap()
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn memory_stays_flat_in_an_outage_and_a_kill_loses_nothing_acked() {
    if let Ok(url) = std::env::var(TARGET) {
        return write_until_killed(&url);
    }
    let server = Server::up("redis_secure");
    let url = server.export("REDIS_URL");
    let (acks, log) = (server.dir().join("acks"), server.dir().join("writer"));
    let printed = || fs::metadata(&acks).unwrap().len();
    let logged = || fs::read_to_string(&log).unwrap();
    let retries = || logged().matches("sending to Redis again").count();

    let writer = Writer::start(url, &acks, &log);
    wait_until("tuples are acked", || printed() > 100_000);
    server.kill();
    wait_until("the outage is logged", || logged().contains("WARN"));
    let (resident, tried) = (writer.resident_kib(), retries());
    wait_until("the outage has lasted", || retries() > tried + 30);
    let growth = writer.resident_kib().saturating_sub(resident);
    assert!(growth < 8 << 10, "it grew by {growth} KiB");

    let before = printed();
    server.start();
    wait_until("the run goes on", || printed() > before + 200_000);
    drop(writer);

    let log = logged();
    assert!(
        log.contains(address(url)) && !log.contains("secret"),
        "{log}"
    );
    let mut reader = plain(url);
    let written: Vec<_> = (0..KEYS)
        .map(|key| Written::read(&mut reader, key))
        .collect();
    let mut acked = vec![0; KEYS as usize];
    for line in fs::read_to_string(&acks).unwrap().split_inclusive('\n') {
        let number = line
            .strip_prefix("acked ")
            .and_then(|rest| rest.strip_suffix('\n'));
        let Some(number) = number.map(|number| number.parse::<u64>().unwrap()) else {
            continue;
        };
        let key = (number % KEYS) as usize;
        acked[key] += 1;
        let Written { last, count, all } = &written[key];
        assert_eq!(all.get((number / KEYS) as usize), Some(&number));
        assert!(
            *last >= Some(number) && *count >= acked[key],
            "{number} is lost"
        );
    }
    assert!(acked.iter().all(|&count| count > 0));
}

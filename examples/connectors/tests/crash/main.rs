//! Kills a job at random moments, and finds nothing lost or doubled in Redis, Kafka or HDFS.
//!
//! `STORMY_CRASH_KILLS` sets the number of kills, which the three stores share, and `STORMY_CRASH_SEED`
//! picks other moments and widths.

mod endurance;
mod ledger;
mod trial;
mod usage;
mod victim;

use std::env;
use std::os::unix::fs::symlink;

use stormy_redis::redis::{Client, cmd};
use stormy_test_kafka::unique;
use stormy_test_servers::{Server, shared};
use tempfile::TempDir;

use self::trial::Trial;
use self::victim::{Keep, take_over};

fn setting(name: &str, default: u32) -> u32 {
    env::var(name).map_or(default, |text| text.parse().expect(name))
}

/// Has `fill_up` run the job out of room, halfway through the kills.
fn put_on_trial(keep: Keep, index: u32, fill_up: impl FnOnce(&mut Trial)) {
    let kills = setting("STORMY_CRASH_KILLS", 15).div_ceil(3);
    let seed = u64::from(setting("STORMY_CRASH_SEED", 0)) * 3 + u64::from(index);
    let mut trial = Trial::new(keep, seed);
    trial.crash(kills / 2);
    fill_up(&mut trial);
    trial.crash(kills - kills / 2);
    trial.check();
}

#[test]
fn with_checkpoints_on_a_disk_that_fills_up() {
    take_over();
    let folder = TempDir::new().unwrap();
    let keep = Keep::Directory(folder.path().to_str().unwrap().to_owned());
    put_on_trial(keep, 0, |trial| {
        let mut is_full = false;
        let status = trial.run_until(|log| {
            // The next checkpoint goes through this name, and the kernel answers as for a full disk.
            is_full = is_full
                || log.contains("stored")
                    && symlink("/dev/full", folder.path().join("unfinished")).is_ok();
            false
        });
        let log = trial.log();
        assert_eq!(status.unwrap().code(), Some(1), "{log}");
        assert!(log.contains("No space left on device"), "{log}");
    });
}

#[test]
fn with_checkpoints_in_a_redis_that_fills_up() {
    take_over();
    let server = Server::up("redis");
    let url = server.export("REDIS_URL");
    put_on_trial(Keep::Redis(url.to_owned()), 1, |trial| {
        let mut redis = Client::open(url).unwrap().get_connection().unwrap();
        let mut ask = |command: &str| -> String {
            let mut words = command.split(' ');
            let mut command = cmd(words.next().unwrap());
            command
                .arg(Vec::from_iter(words))
                .query(&mut redis)
                .unwrap()
        };
        trial.run_until(|log| {
            if log.contains("stored") {
                ask("CONFIG SET maxmemory 1");
            }
            ask("INFO errorstats").contains("OOM")
        });
        assert!(ask("INFO errorstats").contains("OOM"), "{}", trial.log());
        ask("CONFIG SET maxmemory 0");
    });
}

#[test]
fn with_checkpoints_on_hdfs() {
    take_over();
    let keep = Keep::Hdfs(format!("{}/{}", shared("HDFS_URL"), unique("state")));
    put_on_trial(keep, 2, |_| {});
}

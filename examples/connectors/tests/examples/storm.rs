//! `kafka_word_count` on a real Storm cluster.

use std::process::Command;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use stormy_test_servers::Server;

use crate::kafka_word_count::Job;

/// The example on a cluster of its own.
struct Deployment {
    job: Job,
    storm: Server,
    written: u32,
}

impl Deployment {
    fn command(&self, arguments: &[&str]) -> crate::process::Example {
        let nimbus = ["--nimbus", self.storm.export("STORM_NIMBUS")];
        self.job
            .start_with(&self.job.home, &[arguments, &nimbus].concat())
    }

    /// Each child, with the worker that started it.
    fn children(&self) -> Vec<[Pid; 2]> {
        let listing = Command::new("ps")
            .args(["-eww", "-o", "pid=,ppid=,args="])
            .output()
            .unwrap();
        let (listing, home) = (String::from_utf8_lossy(&listing.stdout), self.storm.dir());
        let pids = |line: &str| {
            let mut words = line.split_whitespace();
            let pids = [words.next()?, words.next()?].map(|pid| Pid::from_raw(pid.parse().ok()?));
            let is_child =
                words.next()?.starts_with(home.to_str()?) && line.contains("--as-worker");
            is_child.then_some([pids[0]?, pids[1]?])
        };
        listing.lines().filter_map(pids).collect()
    }

    fn write(&mut self, lines: u32) {
        self.job.write(self.written..self.written + lines);
        self.written += lines;
    }

    #[track_caller]
    fn wait_until(&self, what: &str, condition: impl Fn() -> bool) {
        let began = Instant::now();
        while !condition() {
            if began.elapsed() > Duration::from_secs(180) {
                let mut logs = Command::new("grep");
                _ = logs
                    .args(["-rh", "--include=worker.log", " stormy "])
                    .arg(self.storm.dir())
                    .status();
                panic!("gave up waiting until {what}");
            }
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    /// Does something while lines are being counted, and waits until the counts are right again.
    #[track_caller]
    fn survive(&mut self, what: &str, trouble: impl FnOnce(&Self)) {
        let before = self.job.counts();
        self.write(40_000);
        self.wait_until("more words are counted", || self.job.counts() != before);
        trouble(self);
        self.write(5000);
        self.wait_until(&format!("the counts are right after {what}"), || {
            self.job.counts() == self.job.due
        });
    }
}

#[test]
fn counts_stay_exact_from_one_process_to_a_cluster_in_trouble_and_back() {
    let mut cluster = Deployment {
        job: Job::new(3),
        storm: Server::up("storm"),
        written: 0,
    };
    let state = cluster
        .job
        .home
        .path()
        .join("state")
        .to_str()
        .unwrap()
        .to_owned();
    let finish_locally = |cluster: &mut Deployment| {
        cluster.write(5000);
        cluster.job.finish(
            cluster
                .job
                .start_with(&cluster.job.home, &["--state-dir", &state]),
        );
    };
    let refusal = cluster.command(&["submit", "words"]).wait().failure();
    assert!(
        refusal.contains("needs a store that all workers reach"),
        "{refusal}"
    );
    finish_locally(&mut cluster);

    let submit = [
        "--state-dir",
        &state,
        "--tasks",
        "count=3",
        "submit",
        "words",
        "--workers",
        "2",
    ];
    cluster.command(&submit).wait().success();
    cluster.survive("a child was killed", |cluster| {
        let children = cluster.children();
        assert_eq!(children.len(), 2);
        kill_process(children[0][0], Signal::KILL).unwrap();
    });
    cluster.survive("a worker was killed", |cluster| {
        let [child, worker] = cluster.children()[1];
        kill_process(worker, Signal::KILL).unwrap();
        cluster.wait_until("its child has gone", || {
            cluster.children().iter().all(|other| other[0] != child)
        });
    });
    cluster.survive("Nimbus restarted", |cluster| {
        cluster.storm.kill_process("nimbus");
        cluster.storm.start();
    });
    cluster.survive("a rebalance", |cluster| {
        cluster
            .command(&["rebalance", "words", "--workers", "1", "--wait", "3"])
            .wait()
            .success();
        cluster.wait_until("there is one worker", || {
            cluster
                .command(&["list"])
                .wait()
                .success()
                .stdout
                .contains("words\tACTIVE\t1\t")
        });
    });
    cluster
        .command(&["kill", "words", "--wait", "3"])
        .wait()
        .success();
    cluster.wait_until("it has gone", || {
        !cluster
            .command(&["list"])
            .wait()
            .success()
            .stdout
            .contains("words")
            && cluster.children().is_empty()
    });
    finish_locally(&mut cluster);
}

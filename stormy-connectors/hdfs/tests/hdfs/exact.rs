//! The sink in runs with checkpoints.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;
use std::{fmt, fs, thread};

use stormy::checkpoint::{LocalDirectory, Store};
use stormy::prelude::*;
use stormy::{Control, Topology};
use stormy_hdfs::HdfsSink;
use tempfile::TempDir;

use crate::eventually;
use crate::feed::{assert_each_once, published_ids};
use crate::place::Place;
use crate::victim::Victim;

on_both!(
    each_record_is_published_once_wherever_the_process_is_killed,
    checkpoints_rotate_nothing_and_a_stop_publishes_the_last_file,
    files_in_progress_are_left_to_their_own_series,
);

/// Emits ids up to `end` at a gentle pace.
#[spout(output(id: u64, text: str), state(next))]
struct Ids {
    next: u64,
    end: u64,
}

impl Spout for Ids {
    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        if self.next >= self.end {
            return Ok(Next::Done);
        }
        out.emit((self.next, "rain\non rain"));
        self.next += 1;
        Ok(if self.next.is_multiple_of(20) {
            Next::Idle
        } else {
            Next::More
        })
    }
}

/// Where a victim waits to be killed, once it has left the file `{state}/trapped`.
#[derive(Clone)]
pub struct Trap {
    state: PathBuf,
    moment: String,
    passes: Arc<AtomicU64>,
}

impl Trap {
    pub const MOMENTS: [&str; 3] = ["after write", "after checkpoint", "after rename"];

    pub fn new(state: impl Into<PathBuf>, moment: &str) -> Self {
        Self {
            state: state.into(),
            moment: moment.into(),
            passes: Arc::default(),
        }
    }

    pub fn pass(&self, moment: &str) {
        if moment == self.moment && self.passes.fetch_add(1, SeqCst) == 3 {
            fs::write(self.state.join("trapped"), "").unwrap();
            thread::sleep(Duration::MAX);
        }
    }

    pub fn store(&self) -> impl Store + use<> {
        Trapped(LocalDirectory::new(&self.state), self.clone())
    }

    pub fn kill_when_caught(victim: Victim, state: &Path) {
        eventually("the victim is trapped", || {
            fs::remove_file(state.join("trapped")).is_ok()
        });
        drop(victim);
    }
}

struct Trapped(LocalDirectory, Trap);

impl Store for Trapped {
    fn open(&mut self, control: &Control) -> Result<()> {
        self.0.open(control)
    }

    fn list(&mut self) -> Result<Vec<String>> {
        self.0.list()
    }

    fn read(&mut self, name: &str) -> Result<Vec<u8>> {
        self.0.read(name)
    }

    fn write(&mut self, name: &str, pieces: &[&[u8]]) -> Result<()> {
        self.1.pass("after write");
        self.0.write(name, pieces)?;
        self.1.pass("after checkpoint");
        Ok(())
    }

    fn remove(&mut self, name: &str) -> Result<()> {
        self.0.remove(name)
    }
}

impl fmt::Display for Trapped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

struct Filing {
    url: String,
    rotate_at: u64,
    trap: Trap,
}

impl Filing {
    fn new(url: &str, state: impl AsRef<Path>, rotate_at: u64) -> Self {
        Self {
            url: url.into(),
            rotate_at,
            trap: Trap::new(state.as_ref(), ""),
        }
    }

    fn topology(&self, tasks: usize, end: u64) -> Topology<'_, 'static> {
        topology! {
            spout ids = Ids { next: 0, end };
            bolt store[tasks] = {
                let trap = self.trap.clone();
                HdfsSink::new(&self.url).rotate_at(self.rotate_at).after_rotation(move |file| {
                    trap.pass("after rename");
                    let name = file.path.file_name().unwrap();
                    Ok(fs::write(trap.state.join(name), "acted on")?)
                })
            };
            ids -> shuffle -> store;
        }
        .checkpoint_interval(Duration::from_millis(20))
        .state_store(self.trap.store())
    }
}

fn each_record_is_published_once_wherever_the_process_is_killed(place: &Place) {
    if let Some(job) = Victim::job() {
        let [url, state, tasks, moment] = job.split('\n').collect::<Vec<_>>()[..] else {
            panic!("{job}")
        };
        let mut filing = Filing::new(url, state, 20_000);
        filing.trap = Trap::new(state, moment);
        panic!(
            "{:?}",
            filing.topology(tasks.parse().unwrap(), u64::MAX).run()
        );
    }
    let state = TempDir::new().unwrap();
    for (tasks, moment) in [3, 1, 4, 2].into_iter().zip(Trap::MOMENTS.iter().cycle()) {
        let victim = Victim::spawn(
            "exact::on_disk::each_record_is_published_once_wherever_the_process_is_killed",
            &format!(
                "{}\n{}\n{tasks}\n{moment}",
                place.url,
                state.path().display()
            ),
        );
        Trap::kill_when_caught(victim, state.path());
    }
    let finish = |end| {
        Filing::new(&place.url, &state, 20_000)
            .topology(3, end)
            .run()
            .unwrap();
        published_ids(place)
    };
    let stored = finish(0).len() as u64;
    assert!(stored > 0);
    assert_each_once(&finish(stored + 100), stored + 100);
    let names = place.names();
    assert!(names.iter().all(|name| state.path().join(name).exists()));
}

/// Starts a run that writes to one file for ever, and waits until checkpoints have some of it.
fn start_writing(place: &Place, state: &TempDir) -> stormy::Handle {
    let run = Filing::new(&place.url, state, u64::MAX)
        .topology(1, u64::MAX)
        .start()
        .unwrap();
    eventually("a file is begun", || !place.names().is_empty());
    let last = || {
        run.control()
            .metrics()
            .checkpoint
            .map_or(0, |it| it.0.number)
    };
    let first = last();
    eventually("checkpoints have records", || last() > first + 2);
    run
}

fn checkpoints_rotate_nothing_and_a_stop_publishes_the_last_file(place: &Place) {
    let state = TempDir::new().unwrap();
    let run = start_writing(place, &state);
    assert_eq!((place.names().len(), place.visible_names().len()), (1, 0));
    run.stop();
    let report = run.join().unwrap();
    let executed = report.component("store").unwrap().total.executed;
    assert_each_once(&published_ids(place), executed);
    assert_eq!(place.names().len(), 1);
}

fn files_in_progress_are_left_to_their_own_series(place: &Place) {
    let [state, other_state] = [(); 2].map(|()| TempDir::new().unwrap());
    let victim = Victim::spawn(
        "exact::on_disk::each_record_is_published_once_wherever_the_process_is_killed",
        &format!("{}\n{}\n1\nafter write", place.url, state.path().display()),
    );
    Trap::kill_when_caught(victim, state.path());
    let left = place.names();

    let recover = |url: &str, state| Filing::new(url, state, u64::MAX).topology(1, 0).run();
    recover(&place.url, &other_state).unwrap();
    let filing = Filing::new(&place.url, &state, u64::MAX);
    filing.topology(1, 0).without_checkpoints().run().unwrap();
    let error = recover(&place.sibling().url, &state)
        .unwrap_err()
        .to_string();
    let advice = format!("not yet published in {}", place.url);
    assert!(error.contains(&advice), "{error}");
    assert_eq!(place.names(), left);

    recover(&place.url, &state).unwrap();
    let ids = published_ids(place);
    assert_each_once(&ids, ids.len().max(1) as u64);
    recover(&place.sibling().url, &state).unwrap();
}

//! Checkpoints kept by `HdfsStore`.

use std::fs;

use stormy::checkpoint::Store;
use stormy::prelude::*;
use stormy_hdfs::{Directory, HdfsSpout, HdfsStore};
use tempfile::TempDir;

use crate::eventually;
use crate::place::Place;
use crate::victim::Victim;

on_both!(
    files_come_back_whole_to_the_next_run,
    a_live_run_keeps_the_directory_and_a_stalled_one_is_fenced,
    of_several_first_runs_one_gets_the_directory,
);

pub fn open(directory: impl Into<Directory>) -> Result<HdfsStore> {
    let topology = topology! {
        spout nothing = Iter::new(0..0);
        bolt print = Print::new();
        nothing -> shuffle -> print;
    };
    let mut store = HdfsStore::new(directory);
    store.open(&topology.control()).map(|()| store)
}

fn files_come_back_whole_to_the_next_run(place: &Place) {
    let mut large = vec![0; 9 << 20];
    fastrand::Rng::with_seed(1).fill(&mut large);
    let small_blocks = Directory::new(&place.url).set("dfs.blocksize", "4194304");
    let mut store = open(small_blocks).unwrap();
    store.write("large", &[b"head", b"", &large]).unwrap();
    store.write("spent", &[b"rain"]).unwrap();
    store.remove("spent").unwrap();
    drop(store);
    assert_eq!(place.names(), ["checkpoints/free/large"]);

    let mut store = open(&place.url).unwrap();
    assert_eq!(store.list().unwrap(), ["large"]);
    assert!(store.read("large").unwrap() == [b"head", &large[..]].concat());
}

fn a_live_run_keeps_the_directory_and_a_stalled_one_is_fenced(place: &Place) {
    if let Some(job) = Victim::job() {
        let (url, outcome) = job.split_once('\n').unwrap();
        let mut store = open(url).unwrap();
        let mut writes = (0..).map(|number| {
            std::thread::sleep(std::time::Duration::from_millis(50));
            store.write(&format!("file-{number}"), &[b"rain", b"fall"])
        });
        let error = writes.find_map(Result::err).unwrap();
        drop(store);
        return fs::write(outcome, error.to_string()).unwrap();
    }
    let folder = TempDir::new().unwrap();
    let outcome = folder.path().join("outcome");
    let victim = Victim::spawn(
        "checkpoints::on_disk::a_live_run_keeps_the_directory_and_a_stalled_one_is_fenced",
        &format!("{}\n{}", place.url, outcome.display()),
    );
    eventually("the victim writes", || !place.visible_names().is_empty());
    let error = open(&place.url).unwrap_err().to_string();
    assert!(
        error.contains("another copy of this topology is using it"),
        "{error}"
    );

    victim.signal("STOP");
    let mut store = open(&place.url).unwrap();
    let mut names = store.list().unwrap();
    victim.signal("CONT");
    let error = || fs::read_to_string(&outcome).unwrap_or_default();
    eventually("the victim gives up", || !error().is_empty());
    assert!(error().contains("took it over"), "{}", error());

    assert_eq!(store.list().unwrap(), names);
    assert_eq!(place.names().len(), names.len());
    assert_eq!(store.read(&names.pop().unwrap()).unwrap(), b"rainfall");
    store.write("next", &[b"wind"]).unwrap();
}

#[test]
fn a_run_that_has_lost_the_directory_ends_without_waiting_for_a_checkpoint() {
    let (state, inbox) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let run = topology! {
        spout files = HdfsSpout::new(inbox.path());
        bolt print = Print::new();
        files -> shuffle -> print;
    }
    .state_store(HdfsStore::new(state.path()))
    .checkpoint_interval(std::time::Duration::from_hours(1))
    .start()
    .unwrap();
    let shelf = state.path().join("checkpoints");
    let held = fs::read_dir(&shelf).unwrap().next().unwrap().unwrap();
    fs::rename(held.path(), shelf.join("run-another")).unwrap();

    eventually("the run ends", || run.is_finished());
    let error = run.join().unwrap_err().to_string();
    assert!(error.contains("took it over"), "{error}");
}

fn of_several_first_runs_one_gets_the_directory(place: &Place) {
    let url = format!("{}/new", place.url);
    let stores: Vec<_> = std::thread::scope(|scope| {
        let runs = [(); 4].map(|()| scope.spawn(|| open(&url)));
        runs.into_iter().map(|run| run.join().unwrap()).collect()
    });
    let errors: Vec<_> = stores.iter().filter_map(|it| it.as_ref().err()).collect();
    assert_eq!(errors.len(), 3, "{errors:?}");
    assert!(
        errors
            .iter()
            .all(|it| it.to_string().contains("another copy")),
        "{errors:?}"
    );
}

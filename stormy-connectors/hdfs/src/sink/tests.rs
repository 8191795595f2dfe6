//! The sink's files against a disk that fails, with no executor.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use tempfile::TempDir;

use super::*;
use crate::store::Local;
use crate::store::faulty::{Fault, Faulty};

#[derive(Schema)]
struct Note<'a> {
    id: u64,
    text: &'a str,
}

/// A cut in a record is likely to fall inside quotes, after a line break.
const TEXT: &str = "two\nlines, and some more";

const PARTITIONS: [&str; 6] = ["a/", "a/", "b/", "a/", "a/", "c/d/"];

type Log<T> = Arc<Mutex<BTreeSet<T>>>;
type Receipt = (Vec<u64>, Log<u64>);

#[derive(Default)]
struct Logs {
    acked: Log<u64>,
    acted_on: Log<PathBuf>,
}

struct Rig {
    directory: TempDir,
    logs: Logs,
}

impl Rig {
    fn new() -> Self {
        Self {
            directory: TempDir::new().unwrap(),
            logs: Logs::default(),
        }
    }

    fn sink(&self) -> HdfsSink<Note<'static>> {
        let acted_on = self.logs.acted_on.clone();
        HdfsSink::new(self.directory.path())
            .format(Delimited::new(',').with_header())
            .sync_every(3)
            .after_rotation(move |file| Ok(_ = acted_on.lock().unwrap().insert(file.path.clone())))
    }

    fn open(mut sink: HdfsSink<Note<'static>>, store: Arc<dyn Store>) -> Result<Files<Receipt>> {
        let task = Task {
            component: "store".into(),
            index: 0,
            count: 1,
        };
        let outage = Outage::new(&sink.directory);
        sink.open(
            store,
            task,
            outage,
            Waker::noop().clone(),
            |(ids, log): Receipt| log.lock().unwrap().extend(ids),
        )
    }

    fn append(&self, files: &mut Files<Receipt>, partition: &str, id: u64) -> Result<()> {
        let record = format!("{id},\"{TEXT}\"\n");
        files.append(partition, record.as_bytes(), |receipt| {
            let (ids, _) = receipt.get_or_insert((Vec::new(), self.logs.acked.clone()));
            ids.push(id);
        })
    }

    /// Writes across three partitions, with room to keep two of them open.
    fn run(&self, store: Arc<dyn Store>, records: u64) -> Result<()> {
        let mut files = Self::open(self.sink().rotate_at(120).max_open_files(2), store)?;
        let appended = (0..records)
            .try_for_each(|id| self.append(&mut files, PARTITIONS[id as usize % 6], id));
        appended.and(files.close())
    }

    /// Goes on from `stored`, with a checkpoint after every fifth record and the last.
    fn run_from(&self, stored: &mut (u64, String), store: Arc<dyn Store>, end: u64) -> Result<()> {
        let mut sink = self.sink().rotate_at(120).max_open_files(2);
        let directory = sink.directory.clone();
        sink.inheritance = Some(Inheritance {
            series: 7,
            tasks: serde_json::from_str(&stored.1).into_iter().collect(),
        });
        let mut files = Self::open(sink, store)?;
        let appended = (stored.0..end).try_for_each(|id| {
            self.append(&mut files, PARTITIONS[id as usize % 6], id)?;
            if id % 5 == 4 || id + 1 == end {
                *stored = (id + 1, serde_json::to_string(&files.snapshot(&directory)?)?);
                files.commit();
            }
            Ok(())
        });
        appended.and(files.close())
    }

    fn acked(&self) -> Vec<u64> {
        self.logs.acked.lock().unwrap().iter().copied().collect()
    }

    /// The ids in each file, once every file is checked to be visible, whole and acted on.
    fn published(&self) -> Vec<Vec<u64>> {
        let paths = files_under(self.directory.path());
        assert_eq!(paths, *self.logs.acted_on.lock().unwrap());
        let ids = |path: PathBuf| {
            let text = fs::read_to_string(path).unwrap();
            let records = text
                .strip_prefix("id,text\n")
                .unwrap()
                .strip_suffix(&format!(",\"{TEXT}\"\n"))
                .unwrap();
            records
                .split(&format!(",\"{TEXT}\"\n"))
                .map(|id| id.parse().unwrap())
                .collect()
        };
        paths.into_iter().map(ids).collect()
    }
}

fn files_under(path: &Path) -> BTreeSet<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries
            .flat_map(|entry| files_under(&entry.unwrap().path()))
            .collect(),
        Err(_) => [path.to_owned()].into(),
    }
}

fn sorted(files: Vec<Vec<u64>>) -> Vec<u64> {
    let mut ids = files.concat();
    ids.sort_unstable();
    ids
}

#[test]
fn a_failed_write_moves_the_unsynced_records_to_a_new_file() {
    let rig = Rig::new();
    let mut syncs = 0;
    let store = Faulty::with(move |call| {
        syncs += u32::from(call == "sync");
        (call == "sync" && syncs == 2).then_some(Fault::Refused)
    });
    let mut files = Rig::open(rig.sink(), store).unwrap();
    (0..7).for_each(|id| rig.append(&mut files, "", id).unwrap());
    files.close().unwrap();
    assert_eq!(rig.published(), [vec![0, 1, 2], vec![3, 4, 5, 6]]);
}

#[test]
fn whichever_calls_fail_each_record_is_published_once() {
    std::thread::scope(|scope| {
        for seed in 0..16 {
            scope.spawn(move || {
                let rig = Rig::new();
                rig.run(Faulty::flaky(seed, 12), 40).unwrap();
                assert_eq!(
                    sorted(rig.published()),
                    Vec::from_iter(0..40),
                    "seed {seed}"
                );
                assert_eq!(rig.acked(), Vec::from_iter(0..40));

                let (rig, stored) = (Rig::new(), &mut Default::default());
                rig.run_from(stored, Faulty::flaky(seed, 16), 40).unwrap();
                assert_eq!(sorted(rig.published()), Vec::from_iter(0..40));
            });
        }
    });
}

#[test]
fn wherever_a_run_dies_the_next_publishes_all_that_was_acked() {
    for calls in 0.. {
        let rig = Rig::new();
        let survived = rig.run(Faulty::dying_after(calls), 12).is_ok();
        // Recovery dies too, at some point of its own.
        let _ = rig.run(Faulty::dying_after(calls % 17), 0);
        rig.run(Arc::new(Local), 0).unwrap();

        let ids = sorted(rig.published());
        assert!(
            ids.is_sorted_by(|a, b| a < b),
            "after {calls} calls: {ids:?}"
        );
        assert!(
            rig.acked().iter().all(|id| ids.contains(id)),
            "after {calls} calls: {ids:?}"
        );
        if survived {
            assert!(calls > 40 && ids.len() == 12);
            break;
        }
    }
}

#[test]
fn what_a_crash_left_is_published_though_the_next_run_takes_checkpoints() {
    let rig = Rig::new();
    let dies_on_publishing = Faulty::with(|call| (call == "rename").then_some(Fault::Dead));
    rig.run(dies_on_publishing, 2).unwrap_err();
    rig.run_from(&mut Default::default(), Arc::new(Local), 0)
        .unwrap();
    assert_eq!(
        (rig.acked(), sorted(rig.published())),
        (vec![0, 1], vec![0, 1])
    );
}

#[test]
fn with_checkpoints_each_record_is_published_once_wherever_a_run_dies() {
    for calls in 0.. {
        let (rig, stored) = (Rig::new(), &mut Default::default());
        let survived = rig.run_from(stored, Faulty::dying_after(calls), 12).is_ok();
        let _ = rig.run_from(stored, Faulty::dying_after(calls % 23), 14);
        rig.run_from(stored, Arc::new(Local), 16).unwrap();
        assert_eq!(
            sorted(rig.published()),
            Vec::from_iter(0..16),
            "after {calls} calls"
        );
        if survived {
            assert!(calls > 40);
            break;
        }
    }
}

#[test]
fn acks_wait_for_the_count_or_the_timer_and_files_for_their_age() {
    let rig = Rig::new();
    let hour = Duration::from_secs(3600);
    let mut files = Rig::open(
        rig.sink().sync_after(hour).rotate_after(2 * hour),
        Arc::new(Local),
    )
    .unwrap();
    (0..5).for_each(|id| rig.append(&mut files, "", id).unwrap());
    files.tick(Instant::now()).unwrap();
    files.ack_synced(true).unwrap();
    assert_eq!(rig.acked(), [0, 1, 2]);
    files.tick(Instant::now() + hour).unwrap();
    files.ack_synced(true).unwrap();
    assert_eq!(rig.acked(), [0, 1, 2, 3, 4]);

    rig.append(&mut files, "", 5).unwrap();
    files.tick(Instant::now() + 2 * hour).unwrap();
    rig.append(&mut files, "", 6).unwrap();
    files.close().unwrap();
    assert_eq!(rig.published(), [vec![0, 1, 2, 3, 4, 5], vec![6]]);
}

#[test]
fn a_sink_that_starts_leaves_a_live_sinks_file_alone() {
    let rig = Rig::new();
    let mut first = Rig::open(rig.sink(), Arc::new(Local)).unwrap();
    (0..3).for_each(|id| rig.append(&mut first, "", id).unwrap());
    first.sync().unwrap();
    rig.run(Arc::new(Local), 0).unwrap();
    (3..6).for_each(|id| rig.append(&mut first, "", id).unwrap());
    first.close().unwrap();
    assert_eq!(rig.published(), [Vec::from_iter(0..6)]);
}

#[test]
fn records_are_not_acked_into_a_deleted_file() {
    let rig = Rig::new();
    let mut files = Rig::open(rig.sink(), Arc::new(Local)).unwrap();
    (0..5).for_each(|id| rig.append(&mut files, "", id).unwrap());
    files.ack_synced(true).unwrap();
    files_under(rig.directory.path())
        .iter()
        .for_each(|path| fs::remove_file(path).unwrap());
    let error = files.sync().unwrap_err().to_string();
    assert!(
        error.contains("deleted it while it was being written"),
        "{error}"
    );
    assert_eq!(rig.acked(), [0, 1, 2]);
}

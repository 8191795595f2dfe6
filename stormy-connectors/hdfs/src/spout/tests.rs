//! The spout's reader against a disk that fails, with no executor.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use tempfile::TempDir;

use super::*;
use crate::store::faulty::Faulty;
use crate::store::{Local, Store, is_transient};

fn only_task() -> Task {
    Task {
        component: "files".into(),
        index: 0,
        count: 1,
    }
}

fn reader(directory: &Path, store: Arc<dyn Store>, settle: Duration) -> Reader {
    Reader::new(
        store,
        Inbox::new(directory.into(), only_task(), settle),
        directory.join("_archive"),
        None,
    )
}

fn names_in(folder: &Path) -> Vec<String> {
    let names = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    BTreeSet::from_iter(names).into_iter().collect()
}

fn text(reader: &mut Reader, id: LineId) -> String {
    match reader.file(id).unwrap().window.line(id.number) {
        Some(Line::Text(text)) => text.into(),
        other => panic!("{other:?}"),
    }
}

/// Three files of eight lines, and all their lines in order.
fn filled() -> (TempDir, Vec<String>) {
    let directory = TempDir::new().unwrap();
    let lines: Vec<_> = (10..34).map(|n| format!("line {n}")).collect();
    for (name, lines) in ["a", "b", "c"].into_iter().zip(lines.chunks(8)) {
        fs::write(directory.path().join(name), lines.join("\n\n")).unwrap();
    }
    (directory, lines)
}

fn patiently<T>(mut call: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match call() {
            Err(error) if is_transient(&error) => {}
            other => return other,
        }
    }
}

/// Adds the next line to `pending`, or else takes a step.
fn advance(reader: &mut Reader, pending: &mut Vec<LineId>) -> io::Result<Step> {
    let Some((id, ..)) = reader.next_line() else {
        return patiently(|| reader.step());
    };
    pending.push(id);
    Ok(Step::Again)
}

fn ack_some(
    reader: &mut Reader,
    random: &mut fastrand::Rng,
    pending: &mut Vec<LineId>,
    acked: &mut Vec<String>,
) {
    while !pending.is_empty() && random.u8(..3) == 0 {
        let id = pending.swap_remove(random.usize(..pending.len()));
        acked.push(text(reader, id));
        reader.file(id).unwrap().window.ack(id.number);
    }
}

/// Reads everything, acking late and out of order, and saving positions now and then.
fn drain(mut reader: Reader, seed: u64, acked: &mut Vec<String>) -> io::Result<()> {
    let (mut random, mut pending) = (fastrand::Rng::with_seed(seed), Vec::new());
    loop {
        match advance(&mut reader, &mut pending)? {
            Step::Drained if pending.is_empty() => return patiently(|| reader.tidy(true)),
            _ => {}
        }
        ack_some(&mut reader, &mut random, &mut pending, acked);
        if random.u8(..4) == 0 {
            patiently(|| reader.tidy(true))?;
        }
    }
}

#[track_caller]
fn assert_all_archived(directory: &Path) {
    assert_eq!(names_in(directory), ["_archive"]);
    assert_eq!(names_in(&directory.join("_archive")), ["a", "b", "c"]);
}

#[test]
fn whichever_calls_fail_each_line_is_read_once() {
    for seed in 0..40 {
        let ((directory, lines), mut acked) = (filled(), Vec::new());
        drain(
            reader(directory.path(), Faulty::flaky(seed, 8), Duration::ZERO),
            seed,
            &mut acked,
        )
        .unwrap();
        acked.sort();
        assert_eq!(acked, lines, "seed {seed}");
        assert_all_archived(directory.path());
    }
}

#[test]
fn wherever_a_run_dies_the_next_reads_all_that_was_not_acked() {
    for calls in 0.. {
        let ((directory, lines), mut acked) = (filled(), Vec::new());
        let survived = drain(
            reader(directory.path(), Faulty::dying_after(calls), Duration::ZERO),
            1,
            &mut acked,
        )
        .is_ok();
        drain(
            reader(directory.path(), Arc::new(Local), Duration::ZERO),
            2,
            &mut acked,
        )
        .unwrap();
        assert_eq!(
            Vec::from_iter(BTreeSet::from_iter(acked)),
            lines,
            "after {calls} calls"
        );
        assert_all_archived(directory.path());
        if survived {
            assert!(calls > 30);
            break;
        }
    }
}

/// A checkpoint's number, its bookmarks as JSON, and the lines that were acked before it.
type Stored = (u64, String, Vec<String>);

/// Reads everything that `stored` lacks. Lines that are pending at a checkpoint count as failed.
fn drain_from(
    stored: &mut Stored,
    path: &Path,
    store: Arc<dyn Store>,
    seed: u64,
) -> io::Result<()> {
    let directory = Directory::from(path);
    let start = Start {
        checkpoint: CheckpointId {
            series: 7,
            number: stored.0,
        },
        tasks: serde_json::from_str(&stored.1).into_iter().collect(),
    };
    let shelf = patiently(|| Shelf::open(&*store, (&directory, path), &only_task(), &start))?;
    let mut reader = reader(path, store, Duration::ZERO).with_shelf(Some(shelf));
    let (mut random, mut pending) = (fastrand::Rng::with_seed(seed), Vec::new());
    let mut acked = stored.2.clone();
    loop {
        let step = advance(&mut reader, &mut pending)?;
        let is_last = matches!(step, Step::Drained) && pending.is_empty();
        ack_some(&mut reader, &mut random, &mut pending, &mut acked);
        if is_last || random.u8(..4) == 0 {
            let bookmarks = Bookmarks {
                directory: directory.to_string(),
                files: reader.snapshot(),
            };
            *stored = (
                stored.0 + 1,
                serde_json::to_string(&bookmarks)?,
                acked.clone(),
            );
            patiently(|| reader.commit(stored.0))?;
        }
        if is_last {
            return Ok(());
        }
    }
}

#[test]
fn with_checkpoints_each_line_counts_once_wherever_a_run_dies() {
    for calls in 0.. {
        let ((directory, lines), mut stored) = (filled(), Stored::default());
        let (path, seed) = (directory.path(), calls as u64);
        let survived = drain_from(&mut stored, path, Faulty::dying_after(calls), 1).is_ok();
        let _ = drain_from(&mut stored, path, Faulty::dying_after(calls % 29), seed);
        drain_from(&mut stored, path, Faulty::flaky(seed, 16), seed).unwrap();
        stored.2.sort();
        assert_eq!(stored.2, lines, "after {calls} calls");

        let error = drain_from(&mut Stored::default(), path, Arc::new(Local), 0).unwrap_err();
        assert!(error.to_string().contains("a later checkpoint"), "{error}");
        fs::remove_dir(path.join(&names_in(path)[0])).unwrap();
        assert_all_archived(path);
        if survived {
            assert!(calls > 30);
            break;
        }
    }
}

#[test]
fn a_file_is_claimed_only_once_it_has_stood_still() {
    let (directory, hour) = (TempDir::new().unwrap(), Duration::from_secs(3600));
    let path = directory.path().join("growing");
    fs::write(&path, "").unwrap();
    let (mut inbox, start) = (
        Inbox::new(directory.path().into(), only_task(), hour),
        Instant::now(),
    );
    let mut claims_at = |time| {
        inbox
            .claim(&Local, start + time, |_| false)
            .unwrap()
            .is_some()
    };

    assert!(!claims_at(Duration::ZERO));
    fs::write(&path, "more").unwrap();
    assert!(!claims_at(hour));
    assert!(!claims_at(hour + hour / 2));
    assert!(claims_at(2 * hour));
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_is_left_until_its_writer_closes_it_however_long_that_pauses() {
    let directory = TempDir::new().unwrap();
    let path = directory.path().join("paused");
    let (writer, _reader) = (File::create(&path).unwrap(), File::open(&path).unwrap());
    let mut inbox = Inbox::new(directory.path().into(), only_task(), Duration::ZERO);
    let claim = inbox.claim(&Local, Instant::now(), |_| false).unwrap();
    assert!(claim.is_none() && !inbox.is_empty());

    drop(writer);
    let later = Instant::now() + Duration::from_secs(1);
    assert!(inbox.claim(&Local, later, |_| false).unwrap().is_some());
}

#[test]
fn a_file_that_grows_after_all_is_read_to_its_new_end() {
    let directory = TempDir::new().unwrap();
    let mut file = File::create(directory.path().join("paused")).unwrap();
    file.write_all(b"one\ntw").unwrap();
    // This disk does not show the writer, as if it were on another machine.
    let mut reader = reader(directory.path(), Faulty::with(|_| None), Duration::ZERO);
    let mut ids = Vec::new();
    while !matches!(advance(&mut reader, &mut ids).unwrap(), Step::Drained) {}
    file.write_all(b"o\nthree\n").unwrap();
    ids.into_iter()
        .for_each(|id| reader.file(id).unwrap().window.ack(id.number));

    let mut acked = Vec::new();
    drain(reader, 0, &mut acked).unwrap();
    acked.sort();
    assert_eq!(acked, ["three", "two"]);
    assert_eq!(names_in(directory.path()), ["_archive"]);
}

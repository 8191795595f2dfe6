//! The spout's reader against a disk that fails, with no executor.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use tempfile::TempDir;

use super::*;
use crate::store::faulty::Faulty;
use crate::store::{Local, Store, is_transient};

fn reader(directory: &Path, store: Arc<dyn Store>, settle: Duration) -> Reader {
    let task = Task {
        component: "files".into(),
        index: 0,
        count: 1,
    };
    Reader::new(
        store,
        Inbox::new(directory.into(), task, settle),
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
    match &reader.file(id).unwrap().pending(id.number).unwrap().1.line {
        Line::Text(text) => text.to_string(),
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

/// Reads everything, acking late and out of order, and saving positions now and then.
fn drain(mut reader: Reader, seed: u64, acked: &mut Vec<String>) -> io::Result<()> {
    let (mut random, mut pending) = (fastrand::Rng::with_seed(seed), Vec::new());
    loop {
        match patiently(|| reader.step())? {
            Step::Line(id) => pending.push(id),
            Step::Drained if pending.is_empty() => return patiently(|| reader.tidy(true)),
            _ => {}
        }
        while !pending.is_empty() && random.u8(..3) == 0 {
            let id = pending.swap_remove(random.usize(..pending.len()));
            acked.push(text(&mut reader, id));
            reader.file(id).unwrap().ack(id.number);
        }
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

#[test]
fn a_file_is_claimed_only_once_it_has_stood_still() {
    let (directory, hour) = (TempDir::new().unwrap(), Duration::from_secs(3600));
    let mut file = File::create(directory.path().join("growing")).unwrap();
    let task = Task {
        component: "files".into(),
        index: 0,
        count: 1,
    };
    let (mut inbox, start) = (
        Inbox::new(directory.path().into(), task, hour),
        Instant::now(),
    );
    let mut claims_at = |time| {
        inbox
            .claim(&Local, start + time, |_| false)
            .unwrap()
            .is_some()
    };

    assert!(!claims_at(Duration::ZERO));
    file.write_all(b"more").unwrap();
    assert!(!claims_at(hour));
    assert!(!claims_at(hour + hour / 2));
    assert!(claims_at(2 * hour));
}

#[test]
fn a_file_that_grows_after_all_is_read_to_its_new_end() {
    let directory = TempDir::new().unwrap();
    let mut file = File::create(directory.path().join("paused")).unwrap();
    file.write_all(b"one\ntw").unwrap();
    let mut reader = reader(directory.path(), Arc::new(Local), Duration::ZERO);
    let mut ids = Vec::new();
    loop {
        match reader.step().unwrap() {
            Step::Line(id) => ids.push(id),
            Step::Drained => break,
            _ => {}
        }
    }
    file.write_all(b"o\nthree\n").unwrap();
    ids.into_iter()
        .for_each(|id| reader.file(id).unwrap().ack(id.number));

    let mut acked = Vec::new();
    drain(reader, 0, &mut acked).unwrap();
    acked.sort();
    assert_eq!(acked, ["three", "two"]);
    assert_eq!(names_in(directory.path()), ["_archive"]);
}

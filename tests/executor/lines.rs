//! The line spout.

use std::collections::HashSet;
use std::io::Write;
use std::path::Path;

use stormy::RunError;
use stormy::prelude::*;
use tempfile::NamedTempFile;

use crate::support::*;

const MIB: usize = 1 << 20;

pub fn file(content: impl AsRef<[u8]>) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(content.as_ref()).unwrap();
    file
}

/// Returns the lines, and how many each task emitted.
fn read(paths: &[&Path], tasks: usize) -> Result<(Vec<String>, Vec<u64>), RunError> {
    let lines = Collected::new();
    let topology = topology! {
        spout lines[tasks] = Lines::new(paths);
        bolt keep = lines.sink();
        lines -> global -> keep;
    };
    let report = join(topology.start()?)?;
    let shares = report.component("lines").unwrap().tasks.iter();
    Ok((lines.take(), shares.map(|task| task.emitted).collect()))
}

fn lines_of(content: impl AsRef<[u8]>, tasks: usize) -> Vec<String> {
    read(&[file(content).path()], tasks).unwrap().0
}

#[track_caller]
fn assert_refused(content: impl AsRef<[u8]>, tasks: usize, parts: &[&str]) {
    let file = file(content);
    let error = read(&[file.path()], tasks).map(drop).unwrap_err();
    assert_mentions(&error, &[file.path().to_str().unwrap()]);
    assert_mentions(&error, parts);
}

#[test]
fn line_ends_and_a_byte_order_mark_change_nothing() {
    for content in [
        "rain\n\n né \n",
        "rain\n\n né ",
        "rain\r\n\r\n né \r\n",
        "\u{feff}rain\r\n\n né ",
    ] {
        assert_eq!(lines_of(content, 2), ["rain", "", " né "], "{content:?}");
    }
    assert!(lines_of("", 2).is_empty());
    assert!(lines_of("\u{feff}", 2).is_empty());
}

#[test]
fn one_task_reads_files_in_order_and_does_not_join_their_lines() {
    let (first, second) = (file("a\nb"), file("\u{feff}c\nd"));
    let (lines, _) = read(&[first.path(), second.path(), first.path()], 1).unwrap();
    assert_eq!(lines, ["a", "b", "c", "d", "a", "b"]);
}

#[test]
fn tasks_share_a_large_file_and_read_each_line_once() {
    let mut random = fastrand::Rng::with_seed(1);
    let lines =
        Vec::from_iter((0..8000).map(|n| format!("{n} {}", "é".repeat(random.usize(..700)))));
    let file = file(lines.join("\r\n"));
    assert!(read(&[file.path()], 1).unwrap().0 == lines);
    let (shared, shares) = read(&[file.path()], 3).unwrap();
    assert!(sorted(shared) == sorted(lines));
    assert!(shares.iter().all(|&share| share > 1000), "{shares:?}");
}

#[test]
fn a_line_may_end_anywhere_near_where_tasks_divide_a_file() {
    for length in (MIB - 3..=MIB + 1).chain([2 * MIB - 2, 3 * MIB + 5]) {
        let long = "x".repeat(length);
        let lines = sorted(lines_of(format!("{long}\r\na\r\n\r\nb"), 2));
        assert!(lines == ["", "a", "b", &long], "after {length} bytes");
    }
}

#[test]
fn a_missing_file_or_a_folder_is_named() {
    let (folder, good) = (tempfile::tempdir().unwrap(), file("a"));
    for path in [&folder.path().join("absent.txt"), folder.path()] {
        let error = read(&[good.path(), path], 2).unwrap_err();
        assert_mentions(error, &["cannot read", path.to_str().unwrap()]);
    }
}

#[test]
fn bytes_that_are_not_utf8_are_placed() {
    assert_refused(
        b"one\ntwo\ncaf\xe9\n",
        1,
        &["line 3", "not UTF-8", "byte 11"],
    );
    assert_refused(b"\xff\xfea\0", 1, &["line 1", "UTF-8"]);
    let line = format!("{}\n", "x".repeat(999));
    let deep = [line.repeat(2500).as_bytes(), b"\x80"].concat();
    assert_refused(deep, 3, &["line 2501", "byte 2500000"]);
}

#[test]
fn a_line_may_have_64_mib_and_no_more() {
    let longest = "x".repeat(64 * MIB);
    assert!(lines_of(format!("a\n{longest}\r\n"), 1) == ["a", &longest]);
    assert_refused(format!("a\n{longest}x\n"), 2, &["line 2", "64 MiB"]);
}

/// Fails the lines that its closure picks.
#[bolt(input(line: str), output(line: str))]
struct Judge(Box<dyn FnMut(&str) -> bool + Send>);

impl Bolt for Judge {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        match (self.0)(input.line) {
            true => input.fail_with("unreadable"),
            false => out.emit(input.line),
        }
        Ok(())
    }
}

#[test]
fn a_failed_line_is_emitted_again() {
    let lines = Vec::from_iter((0..5000).map(|n| format!("{n:0100}")));
    let (kept, mut tried) = (Collected::new(), HashSet::new());
    run(topology! {
        spout lines = Lines::text(lines.join("\n"));
        bolt judge = Judge(Box::new(move |line| line.ends_with('7') && tried.insert(line.to_owned())));
        bolt keep = kept.sink();
        lines -> shuffle -> judge -> shuffle -> keep;
    });
    assert!(sorted(kept.take()) == lines);
}

#[test]
fn a_line_that_always_fails_ends_the_run() {
    let error = error_of(topology! {
        spout lines = Lines::text("good\nbad\ngood");
        bolt judge = Judge(Box::new(|line| line == "bad"));
        lines -> shuffle -> judge;
    });
    assert_mentions(error, &["line 2", "10 attempts", "`judge`", "unreadable"]);
}

//! What the spout reads, and when it archives.

use std::collections::BTreeSet;
use std::time::Duration;

use stormy::Control;
use stormy::prelude::*;
use stormy_hdfs::{HdfsSink, HdfsSpout};

use crate::eventually;
use crate::place::Place;

on_both!(
    files_are_read_as_they_arrive_and_archived,
    a_file_is_not_read_while_it_is_written,
    a_stopped_run_resumes_at_the_next_line,
    failed_lines_are_retried_and_then_rejected,
    a_line_that_is_not_text_is_never_passed_over,
    tasks_share_the_files_of_a_sink,
    bad_settings_are_errors_at_the_start,
);

pub fn spout(url: &str) -> HdfsSpout {
    HdfsSpout::new(url).settle(Duration::ZERO)
}

pub fn read_all(spout: HdfsSpout) -> Result<Vec<String>> {
    let seen = Collected::new();
    topology! {
        spout files = spout.until_empty();
        bolt keep = seen.sink();
        files -> select(line) -> shuffle -> keep;
    }
    .run()?;
    Ok(seen.take())
}

pub fn numbers(count: u64) -> Vec<String> {
    (0..count).map(|n| n.to_string()).collect()
}

fn files_are_read_as_they_arrive_and_archived(place: &Place) {
    let left_alone = [
        ".hidden",
        "_SUCCESS",
        "big._COPYING_",
        "old.ignore",
        "upload.tmp",
    ];
    left_alone.iter().for_each(|name| place.put(name, "no"));
    let seen = Collected::new();
    let run = topology! {
        spout files = spout(&place.url).archive_to("done");
        bolt keep = seen.sink();
        files -> shuffle -> keep;
    }
    .start()
    .unwrap();

    let archived = || {
        place
            .names()
            .iter()
            .filter(|name| name.starts_with("done/"))
            .count()
    };
    for (count, (name, text)) in (1..).zip([
        ("a", "\u{feff}one\r\n\r\ntwo\r\n"),
        ("empty", ""),
        ("a", "three"),
    ]) {
        place.put(name, text);
        eventually("the file is archived", || archived() == count);
    }
    run.stop();
    run.join().unwrap();

    let line = |text: &str, number| (text.to_owned(), "a".to_owned(), number);
    assert_eq!(
        seen.take(),
        [line("one", 1), line("two", 3), line("three", 1)]
    );
    assert!(
        place
            .names()
            .iter()
            .filter(|name| !name.starts_with("done/"))
            .eq(left_alone)
    );
    assert!(place.read("done/a").ends_with(b"two\r\n"));
}

fn a_file_is_not_read_while_it_is_written(place: &Place) {
    let finish = place.begin("a slow one", b"first ha");
    place.put("b", "later");
    let seen = Collected::new();
    let run = topology! {
        spout files = spout(&place.url).until_empty();
        bolt keep = seen.sink();
        files -> select(line) -> shuffle -> keep;
    }
    .start()
    .unwrap();
    eventually("the later file is archived", || {
        place.names().contains(&"_archive/b".into())
    });
    finish(b"lf\nsecond half\n");
    run.join().unwrap();
    assert_eq!(seen.take(), ["later", "first half", "second half"]);
}

#[bolt(input(line: str), output(line: str))]
struct StopAtOnce(Option<Control>);

impl Bolt for StopAtOnce {
    fn prepare(&mut self, context: &Context) -> Result<()> {
        self.0 = Some(context.control());
        Ok(())
    }

    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        self.0.iter().for_each(Control::stop);
        out.emit(input.line);
        Ok(())
    }
}

fn a_stopped_run_resumes_at_the_next_line(place: &Place) {
    place.put("numbers", numbers(500).join("\n"));
    let seen = Collected::new();
    topology! {
        spout files[3] = spout(&place.url);
        bolt stop = StopAtOnce(None);
        bolt keep = seen.sink();
        files -> shuffle -> stop -> shuffle -> keep;
    }
    .max_pending(100)
    .run()
    .unwrap();
    let before: Vec<String> = seen.take();
    assert!((1..500).contains(&before.len()));

    assert_eq!(
        [before, read_all(spout(&place.url)).unwrap()].concat(),
        numbers(500)
    );
    assert_eq!(place.names(), ["_archive/numbers"]);
}

/// Fails each line the first time, and `poison` every time.
#[bolt(input(line: str), output(line: str))]
struct Fussy(BTreeSet<String>);

impl Bolt for Fussy {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        out.emit(input.line);
        if self.0.insert(input.line.into()) || input.line == "poison" {
            input.fail_with("not now");
        }
        Ok(())
    }
}

fn failed_lines_are_retried_and_then_rejected(place: &Place) {
    place.put("mixed", b"good\npoison\ncaf\xe9\nlast");
    let (seen, rejected) = (Collected::new(), Collected::new());
    topology! {
        spout files = spout(&place.url).retries(5).until_empty();
        bolt fussy = Fussy(BTreeSet::new());
        bolt keep = seen.sink();
        bolt dead = rejected.sink();
        files -> shuffle -> fussy -> shuffle -> keep;
        files.rejected -> select(bytes, number, reason) -> shuffle -> dead;
    }
    .run()
    .unwrap();

    let mut seen: Vec<String> = seen.take();
    seen.sort();
    assert_eq!(
        seen,
        [&["good"; 2][..], &["last"; 2], &["poison"; 6]].concat()
    );
    let rejected: Vec<(Vec<u8>, u64, String)> = rejected.take();
    let [(latin, 3, why_latin), (poison, 2, why_poison)] = &rejected[..] else {
        panic!("{rejected:?}")
    };
    assert!(
        latin == b"caf\xe9" && why_latin.contains("not UTF-8"),
        "{rejected:?}"
    );
    assert!(
        poison == b"poison" && why_poison.contains("6 times") && why_poison.contains("not now"),
        "{rejected:?}"
    );
    assert_eq!(place.names(), ["_archive/mixed"]);
}

fn a_line_that_is_not_text_is_never_passed_over(place: &Place) {
    place.put("menu", b"\ncaf\xe9\ntea\n");
    let error = read_all(spout(&place.url)).unwrap_err().to_string();
    assert!(
        error.contains("line 2 of menu") && error.contains(&place.url),
        "{error}"
    );
    assert_eq!(
        read_all(spout(&place.url).encoding("latin1")).unwrap(),
        ["café", "tea"]
    );
}

fn tasks_share_the_files_of_a_sink(place: &Place) {
    topology! {
        spout numbers = Iter::new(0..20_000);
        bolt store = HdfsSink::new(&place.url).rotate_at(10_000);
        numbers -> shuffle -> store;
    }
    .run()
    .unwrap();
    let written = place.names();

    let seen = Collected::new();
    topology! {
        spout files[3] = spout(&place.url).until_empty();
        bolt keep = seen.sink();
        files -> select(line) -> shuffle -> keep;
    }
    .run()
    .unwrap();
    let mut seen: Vec<String> = seen.take();
    seen.sort_by_key(|line| line.parse::<u64>().unwrap());
    assert!(seen == numbers(20_000));
    assert!(
        place
            .names()
            .into_iter()
            .eq(written.iter().map(|name| format!("_archive/{name}")))
    );
}

fn bad_settings_are_errors_at_the_start(place: &Place) {
    for (spout, message) in [
        (
            spout(&format!("{}/absent", place.url)),
            "absent does not exist",
        ),
        (spout(&place.url).archive_to("."), "its own archive"),
        (
            spout(&place.url).archive_to("hdfs://elsewhere/done"),
            "another file system",
        ),
        (
            spout(&place.url).encoding("utf-9"),
            "no encoding called \"utf-9\"",
        ),
    ] {
        let error = read_all(spout).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

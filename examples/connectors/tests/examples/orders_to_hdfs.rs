//! The `orders_to_hdfs` example.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use jiff::civil::Date;
use jiff::{ToSpan, ZonedDateTime};
use stormy::prelude::*;
use stormy_hdfs::HdfsSpout;
use stormy_test_kafka::{ClosedPort, Topic, unique};
use stormy_test_servers::shared;
use tempfile::TempDir;

use crate::process::Example;

const FUTURE: &str = "2999-01-02 08:00:00";

fn start(topic: &Topic, out: &str) -> Example {
    Example::start("orders_to_hdfs", &["--topic", &topic.name, "--out", out])
}

fn group(topic: &Topic) -> String {
    format!("orders_to_hdfs-{}", topic.name)
}

/// Runs until the whole topic is committed, and gives what it printed and logged.
fn drain(topic: &Topic, out: &str) -> (String, String) {
    let mut example = start(topic, out);
    example.until("all is committed", || {
        topic.committed(&group(topic)) == topic.ends()
    });
    let ended = example.terminate().success();
    (ended.stdout, ended.stderr)
}

fn order(id: usize, time: &str) -> String {
    format!("{id}\t007\t12.50\t1e1\t0\t{time}")
}

fn filed(id: usize, time: &str) -> String {
    order(id, time).replace('\t', "|")
}

fn is_published(name: &str) -> bool {
    name.starts_with("order_") && name.ends_with(".log")
}

/// The text of each file, none of which may be hidden.
fn files(folder: &Path) -> Vec<String> {
    let read = |entry: std::io::Result<fs::DirEntry>| {
        let entry = entry.unwrap();
        assert!(
            is_published(entry.file_name().to_str().unwrap()),
            "{entry:?}"
        );
        fs::read_to_string(entry.path()).unwrap()
    };
    fs::read_dir(folder).unwrap().map(read).collect()
}

fn sorted(lines: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    let mut lines: Vec<_> = lines.into_iter().map(Into::into).collect();
    lines.sort();
    lines
}

fn today() -> Date {
    ZonedDateTime::now().date()
}

#[test]
fn orders_of_today_or_later_reach_hdfs_unchanged() {
    let day = today();
    let times = [
        format!("{} 23:59:59", day - 1.day()),
        format!("{day} 00:00:00"),
        format!("{} 08:00:00", day + 1.day()),
    ];
    let topic = Topic::new(3);
    topic.fill((0..2_500).map(|id| order(id, &times[id % 3])));
    let out = format!("{}/{}", shared("HDFS_URL"), unique("orders"));
    let (stdout, _) = drain(&topic, &out);
    if today() != day {
        return orders_of_today_or_later_reach_hdfs_unchanged();
    }
    assert_eq!(stdout, "1666 orders passed\n");

    let read = Collected::new();
    topology! {
        spout files = HdfsSpout::new(&out).settle(Default::default()).until_empty();
        bolt keep = read.sink();
        files -> select(file, line) -> shuffle -> keep;
    }
    .run()
    .unwrap();
    let (names, lines): (BTreeSet<String>, Vec<String>) = read.take().into_iter().unzip();
    assert!(names.iter().all(|name| is_published(name)), "{names:?}");
    let passing = (0..2_500).filter(|id| id % 3 > 0);
    assert_eq!(
        sorted(lines),
        sorted(passing.map(|id| filed(id, &times[id % 3])))
    );
}

#[test]
fn untidy_orders_pass_and_malformed_ones_are_logged_with_their_place() {
    let malformed = [
        (order(1, FUTURE).replace('\t', ";"), "found 1"),
        (order(1, FUTURE) + "\textra", "found 7"),
        (order(1, FUTURE)[1..].to_owned(), "id is empty"),
        (
            order(1, FUTURE).replace("12.50", "NaN"),
            "totalprice \"NaN\"",
        ),
        (order(1, "01/02/2999 08:00:00"), "createdate \"01/02/2999"),
        (order(1, "02.01.99 08:00:00"), "createdate \"02.01.99"),
        (order(1, "2999-02-30 08:00:00"), "createdate \"2999-02-30"),
        (order(1, "2999-01-02 25:00:00"), "createdate \"2999-01-02"),
    ];
    let times = [
        "2999/01/02 08:00",
        "2999-01-02T08:00:00Z",
        "2999-01-02",
        "02.01.2999 08:00:00",
        "2 Jan 2999 08:00:00",
    ];
    let topic = Topic::new(1);
    topic.fill(malformed.iter().map(|(record, _)| record));
    topic.fill([b"caf\xe9"]);
    topic.fill([
        format!(
            "\u{feff}{}\r\n\r\n{}\t\n",
            order(2, FUTURE),
            order(3, FUTURE)
        ),
        format!("\"{}\"", order(4, FUTURE).replace('\t', "\" \t \"")),
        order(5, FUTURE).replace("007", "a|b"),
        String::new(),
    ]);
    topic.fill(times.map(|time| order(6, time)));

    let out = TempDir::new().unwrap();
    let (_, log) = drain(&topic, &format!("file://{}", out.path().display()));
    let expected = [2, 3, 4].map(|id| filed(id, FUTURE)).into_iter();
    let expected = expected
        .chain([filed(5, FUTURE).replace("007", "\"a|b\"")])
        .chain(times.map(|time| filed(6, time)));
    assert_eq!(sorted(files(out.path()).concat().lines()), sorted(expected));

    let causes = malformed
        .iter()
        .map(|(_, cause)| *cause)
        .chain(["not text"]);
    assert_eq!(
        log.matches("malformed order").count(),
        malformed.len() + 1,
        "{log}"
    );
    for (offset, cause) in causes.enumerate() {
        let place = format!("partition 0, offset {offset}:");
        let names_both = |line: &str| line.contains(&place) && line.contains(cause);
        assert!(log.lines().any(names_both), "{place} {cause}\n{log}");
    }
}

#[test]
fn files_rotate_at_five_megabytes_and_no_stop_or_crash_loses_or_repeats_an_order() {
    const STAGE: usize = 3_000;
    let wide = |order: String| order.replace("007", &"7".repeat(1_000));
    let (topic, folder) = (Topic::new(3), TempDir::new().unwrap());
    let out = folder.path().to_str().unwrap();
    let fill = |stage: usize| {
        topic.fill((stage * STAGE..(stage + 1) * STAGE).map(|id| wide(order(id, FUTURE))));
    };
    let expected = |stages| sorted((0..stages * STAGE).map(|id| wide(filed(id, FUTURE))));
    let entries = || fs::read_dir(out).unwrap().count();

    // A stop in the middle of the work repeats nothing.
    (0..2).for_each(fill);
    let mut example = start(&topic, out);
    example.until("a second file is begun", || entries() == 2);
    example.terminate().success();
    drain(&topic, out);
    let published = files(folder.path());
    assert!(sorted(published.concat().lines()) == expected(2));
    let largest = published.iter().map(String::len).max().unwrap();
    assert!(
        ((5 << 20)..(5 << 20) + 1_100).contains(&largest),
        "{largest}"
    );

    fill(2);
    let mut example = start(&topic, out);
    example.until("another file is begun", || entries() > published.len());
    example.kill();
    fill(3);
    drain(&topic, out);
    assert!(sorted(files(folder.path()).concat().lines()) == expected(4));
}

#[test]
fn a_name_node_that_is_down_is_named_with_a_way_to_start_one() {
    let port = ClosedPort::reserve();
    let out = format!("hdfs://{}/orders", port.address);
    let error = Example::start("orders_to_hdfs", &["--out", &out])
        .wait()
        .failure();
    assert!(error.contains(&format!("cannot reach {out}")), "{error}");
    assert!(error.contains("scripts/services up hdfs"), "{error}");
}

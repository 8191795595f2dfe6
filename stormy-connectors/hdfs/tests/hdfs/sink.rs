//! What the sink writes, and when.

use std::io::{self, BufRead, Write};
use std::sync::mpsc;
use std::time::Duration;

use stormy::prelude::*;
use stormy_hdfs::{Delimited, Directory, Format, HdfsSink, JsonLines};

use crate::eventually;
use crate::feed::{Feed, TAIL, assert_each_once, published_ids};
use crate::place::Place;

const HOUR: Duration = Duration::from_secs(3600);

on_both!(
    a_timer_acks_a_slow_stream_and_a_stop_publishes_it,
    files_rotate_by_size_and_tasks_never_collide,
    a_quiet_file_is_published_at_its_age,
    files_of_many_blocks_are_whole,
    formats_write_what_their_readers_expect,
    values_stay_inside_their_partition_folders,
    a_bad_tuple_goes_to_the_errors_stream,
    a_failed_action_ends_the_run_and_the_next_repeats_it,
    a_bad_destination_is_an_error_at_the_start,
    two_runs_share_a_directory,
);

#[derive(Schema, Clone)]
struct Visit<'a> {
    city: &'a str,
    stay: Option<u32>,
}

type VisitSink = HdfsSink<Visit<'static>>;

fn write_visits(cities: &[&'static str], sink: VisitSink) -> Result<()> {
    let visits = cities.iter().zip(0..).map(|(&city, n)| Visit {
        city,
        stay: (n > 0).then_some(n),
    });
    topology! {
        spout visits = Iter::rows(visits.collect::<Vec<_>>());
        bolt store = sink;
        visits -> shuffle -> store;
    }
    .run()?;
    Ok(())
}

fn a_timer_acks_a_slow_stream_and_a_stop_publishes_it(place: &Place) {
    let (feed, counts) = Feed::new(0..10);
    let run = topology! {
        spout feed = feed;
        bolt store = HdfsSink::new(&place.url).prefix("order_").extension("log").sync_every(1_000).rotate_after(HOUR);
        feed -> shuffle -> store;
    }
    .start()
    .unwrap();

    eventually("all are acked", || counts.acked() == 10);
    let [hidden] = &place.names()[..] else {
        panic!("{:?}", place.names())
    };
    assert!(
        hidden.starts_with(".order_store-0-") && hidden.ends_with(".log.inprogress"),
        "{hidden}"
    );
    let records: String = (0..10).map(|id| format!("{id}{TAIL}")).collect();
    assert_eq!(place.len_of(hidden), records.len());

    run.stop();
    run.join().unwrap();
    let name = hidden[1..].replace(".inprogress", "");
    assert_eq!(place.published(), [(name, records)].into());
}

fn files_rotate_by_size_and_tasks_never_collide(place: &Place) {
    let (feed, counts) = Feed::new(0..6_000);
    let run = topology! {
        spout feed = feed;
        bolt store[3] = HdfsSink::new(&place.url).rotate_at(10_000);
        feed -> fields(id) -> store;
    }
    .start()
    .unwrap();
    eventually("all are emitted", || counts.emitted() == 6_000);
    run.stop();
    run.join().unwrap();

    assert_each_once(&published_ids(place), 6_000);
    let sizes: Vec<_> = place.published().values().map(String::len).collect();
    assert!(
        sizes.iter().all(|&size| size < 10_000 + 4 + TAIL.len()),
        "{sizes:?}"
    );
    assert!(
        sizes.iter().filter(|&&size| size < 10_000).count() <= 3,
        "{sizes:?}"
    );
}

fn a_quiet_file_is_published_at_its_age(place: &Place) {
    let (feed, counts) = Feed::new(0..1);
    let run = topology! {
        spout feed = feed;
        bolt store = HdfsSink::new(&place.url).sync_after(HOUR).rotate_after(Duration::from_millis(200));
        feed -> shuffle -> store;
    }
    .start()
    .unwrap();
    eventually("it is published", || {
        place.visible_names().len() == 1 && counts.acked() == 1
    });
    run.stop();
    run.join().unwrap();
    assert_eq!(published_ids(place), [0]);
}

fn files_of_many_blocks_are_whole(place: &Place) {
    // Records of 64 bytes, so that syncs fall both on and off the ends of blocks.
    topology! {
        spout numbers = Iter::new((0..50_000).map(|n| format!("{n:063}")));
        bolt store = HdfsSink::new(Directory::new(&place.url).set("dfs.blocksize", "1m")).sync_every(32_768);
        numbers -> shuffle -> store;
    }
    .run()
    .unwrap();
    let expected: String = (0..50_000).map(|n| format!("{n:063}\n")).collect();
    assert!(place.published().into_values().eq([expected]));
}

/// A magic word, then each city after its length.
struct Framed;

impl Format<Visit<'static>> for Framed {
    fn extension(&self) -> &str {
        ".bin"
    }

    fn header(&self, out: &mut Vec<u8>) -> Result<()> {
        Ok(out.write_all(b"CITY")?)
    }

    fn record(&self, visit: &Visit<'_>, out: &mut Vec<u8>) -> Result<()> {
        out.push(visit.city.len().try_into()?);
        Ok(out.write_all(visit.city.as_bytes())?)
    }

    fn whole_len(&self, file: &mut dyn BufRead) -> io::Result<u64> {
        let (mut bytes, mut end) = (Vec::new(), 4);
        file.read_to_end(&mut bytes)?;
        while let Some(next) = bytes
            .get(end)
            .map(|&len| end + 1 + usize::from(len))
            .filter(|&next| next <= bytes.len())
        {
            end = next;
        }
        Ok(if end > 4 { end as u64 } else { 0 })
    }
}

fn formats_write_what_their_readers_expect(place: &Place) {
    place.put(
        ".dstore-0-0000000000001-0123456789ab.bin.inprogress",
        b"CITY\x04Bern\x05Bas",
    );
    let sink = |prefix| VisitSink::new(&place.url).prefix(prefix);
    for sink in [
        sink("a").format(Delimited::new('|').with_header().terminator("\r\n")),
        sink("b").format(JsonLines),
        sink("c").lines(|visit, out| {
            write!(
                out,
                "{} {}",
                visit.city.to_uppercase(),
                visit.stay.unwrap_or(0)
            )
        }),
        sink("d").format(Framed),
    ] {
        write_visits(&["Köln", "a|\"b\""], sink).unwrap();
    }
    let files = place.published();
    let files: Vec<_> = files
        .iter()
        .map(|(name, text)| (name.rsplit('.').next().unwrap(), &**text))
        .collect();
    assert_eq!(
        files,
        [
            ("txt", "city|stay\r\nKöln|\r\n\"a|\"\"b\"\"\"|1\r\n"),
            (
                "jsonl",
                "{\"city\":\"Köln\",\"stay\":null}\n{\"city\":\"a|\\\"b\\\"\",\"stay\":1}\n"
            ),
            ("txt", "KÖLN 0\nA|\"B\" 1\n"),
            ("bin", "CITY\x04Bern"),
            ("bin", "CITY\x05Köln\x05a|\"b\""),
        ]
    );
}

fn values_stay_inside_their_partition_folders(place: &Place) {
    let (sender, acted_on) = mpsc::channel();
    let sink = VisitSink::new(format!("{}/work", place.url))
        .partition_by(|visit, partition| {
            _ = partition
                .folder(visit.city)
                .column("long", visit.stay > Some(3))
        })
        .max_open_files(2)
        .move_to(format!("{}/done", place.url))
        .after_rotation(move |file| Ok(sender.send((file.url.clone(), file.len))?));
    write_visits(
        &["../../up", "/root", "", ".snapshot", "a:b\n", "_x", "Köln"],
        sink,
    )
    .unwrap();

    let files = place.published();
    let folders: Vec<_> = files
        .keys()
        .map(|name| name.rsplit_once('/').unwrap().0)
        .collect();
    assert_eq!(
        folders,
        [
            "done/%2E.%2F..%2Fup/long=false",
            "done/%2Esnapshot/long=false",
            "done/%2Froot/long=false",
            "done/%5Fx/long=true",
            "done/%empty/long=false",
            "done/Köln/long=true",
            "done/a%3Ab%0A/long=true",
        ]
    );
    let mut acted_on: Vec<_> = acted_on.iter().collect();
    acted_on.sort();
    assert!(
        acted_on.into_iter().eq(files
            .iter()
            .map(|(name, text)| (format!("{}/{name}", place.url), text.len() as u64)))
    );
}

fn a_bad_tuple_goes_to_the_errors_stream(place: &Place) {
    let errors = Collected::new();
    let visits = ["Bern", "two\nlines", "x".repeat(300).leak(), "Bern"]
        .map(|city| Visit { city, stay: None });
    topology! {
        spout visits = Iter::rows(visits);
        bolt store = VisitSink::new(&place.url)
            .lines(|visit, out| write!(out, "{}", visit.city))
            .partition_by(|visit, partition| _ = partition.folder(visit.city));
        bolt log = errors.sink();
        visits -> shuffle -> store;
        store.errors -> select(error) -> shuffle -> log;
    }
    .run()
    .unwrap();
    let errors: Vec<String> = errors.take();
    assert!(
        matches!(&errors[..], [a, b] if a.contains("line break") && b.contains("301 bytes long")),
        "{errors:?}"
    );
    assert!(place.published().into_values().eq(["Bern\nBern\n"]));
}

fn a_failed_action_ends_the_run_and_the_next_repeats_it(place: &Place) {
    let failing =
        VisitSink::new(&place.url).after_rotation(|_| Err("the catalogue is down".into()));
    let error = write_visits(&["Bern"], failing).unwrap_err().to_string();
    let url = format!("{}/{}", place.url, place.visible_names()[0]);
    assert!(
        error.contains(&url) && error.contains("the catalogue is down"),
        "{error}"
    );

    let (sender, acted_on) = mpsc::channel();
    write_visits(
        &[],
        VisitSink::new(&place.url).after_rotation(move |file| Ok(sender.send(file.url.clone())?)),
    )
    .unwrap();
    assert!(acted_on.iter().eq([url]));
    assert_eq!(place.published().len(), 1);
}

fn a_bad_destination_is_an_error_at_the_start(place: &Place) {
    place.put("file", "");
    for sink in [
        VisitSink::new(format!("{}/file", place.url)),
        VisitSink::new(format!("{}/file/below", place.url)),
        VisitSink::new(&place.url).move_to("file"),
    ] {
        let error = write_visits(&["Bern"], sink).unwrap_err().to_string();
        assert!(
            error.contains(&place.url) && error.contains("directory"),
            "{error}"
        );
    }
    assert_eq!(place.names(), ["file"]);
}

fn two_runs_share_a_directory(place: &Place) {
    let start = |ids| {
        let (feed, counts) = Feed::new(ids);
        let run = topology! {
            spout feed = feed;
            bolt store = HdfsSink::new(&place.url);
            feed -> shuffle -> store;
        };
        (run.max_pending(5).start().unwrap(), counts)
    };
    let (first, counts) = start(10..u64::MAX);
    eventually("the first has a file open", || counts.acked() > 0);
    let (second, second_counts) = start(0..10);
    eventually("the second has written", || second_counts.acked() == 10);
    for run in [second, first] {
        run.stop();
        run.join().unwrap();
    }
    assert_each_once(&published_ids(place), 10 + counts.emitted());
}

#[cfg(feature = "server-tests")]
#[test]
fn a_writer_whose_idle_file_is_taken_goes_on_in_a_new_one() {
    let place = Place::on_hdfs(&stormy_test_servers::shared("HDFS_URL"));
    let (feed, counts) = Feed::new(0..u64::MAX);
    let run = topology! {
        spout feed = feed;
        bolt store = HdfsSink::new(&place.url);
        feed -> shuffle -> store;
    };
    let run = run.max_pending(5).start().unwrap();
    eventually("it has a file open", || counts.acked() > 0);
    run.pause();
    eventually("another run takes that file", || {
        write_visits(&[], VisitSink::new(&place.url)).unwrap();
        place.visible_names().len() == 1
    });
    let before = counts.acked();
    run.resume();
    eventually("it goes on", || counts.acked() > before + 10);
    run.stop();
    run.join().unwrap();
    assert_each_once(&published_ids(&place), counts.emitted());
}

#[cfg(feature = "server-tests")]
#[test]
fn a_user_with_no_right_to_write_is_told_at_once() {
    let place = Place::on_hdfs(&stormy_test_servers::shared("HDFS_URL"));
    let sink = VisitSink::new(Directory::new(&place.url).user("guest"));
    let error = write_visits(&["Bern"], sink).unwrap_err().to_string();
    assert!(
        error.contains("user=guest") && !error.contains("\tat org."),
        "{error}"
    );
}

//! Schemes and dead letters.

use serde::Deserialize;
use stormy::prelude::*;
use stormy_kafka::{Headers, Record, Scheme};
use stormy_test_kafka::Topic;

use crate::support::*;

/// The values of all the tuples of a spout, after an optional `select`.
macro_rules! tuples {
    ($spout:expr $(, $($field:ident),+)?) => {{
        let tuples = Collected::new();
        topology! {
            spout records = $spout;
            bolt keep = tuples.sink();
            records $(-> select($($field),+))? -> shuffle -> keep;
        }
        .run()
        .map(|_| tuples.take())
    }};
}

#[test]
fn bytes_give_every_part_of_a_record() {
    use rdkafka::message::{Header, OwnedHeaders};

    let topic = Topic::new(2);
    // A broker refuses times far ahead, and deletes records of long ago.
    let now = rdkafka::Timestamp::now().to_millis().unwrap();
    let headers = OwnedHeaders::new()
        .insert(Header {
            key: "a",
            value: Some("1"),
        })
        .insert(Header {
            key: "a",
            value: None::<&str>,
        });
    topic.write([
        topic
            .draft()
            .partition(1)
            .key(b"\xff")
            .payload(b"\0\xfe")
            .timestamp(now)
            .headers(headers),
        topic.draft().partition(1).key(b"").timestamp(now + 1),
        topic.draft().partition(1).payload(b"").timestamp(now + 2),
    ]);

    let headers = Headers::from_iter([("a", Some(&b"1"[..])), ("a", None)]);
    let name = || topic.name.clone();
    assert_eq!(
        tuples!(subscribe(&topic).until_end().bytes()).unwrap(),
        [
            (
                Some(vec![0xff]),
                Some(vec![0, 0xfe]),
                name(),
                1,
                0,
                Some(now),
                headers
            ),
            (
                Some(vec![]),
                None,
                name(),
                1,
                1,
                Some(now + 1),
                Headers::new()
            ),
            (
                None,
                Some(vec![]),
                name(),
                1,
                2,
                Some(now + 2),
                Headers::new()
            ),
        ]
    );
}

#[test]
fn a_tombstone_is_a_none_in_a_changelog_and_an_error_in_text() {
    let topic = Topic::new(1);
    topic.write([
        topic.draft().key(b"k").payload(b"1"),
        topic.draft().key(b"k"),
    ]);

    let changes = tuples!(subscribe(&topic).until_end().changelog(), key, value).unwrap();
    assert_eq!(
        changes,
        [
            ("k".to_owned(), Some("1".to_owned())),
            ("k".to_owned(), None)
        ]
    );

    let error = refusal(subscribe(&topic).resume(stormy_kafka::Resume::Never));
    assert_says(
        &error,
        &[
            &format!("topic {}, partition 0, offset 1", topic.name),
            "tombstone",
        ],
    );
}

#[test]
fn json_becomes_typed_fields() {
    #[derive(Schema, Deserialize)]
    struct Order {
        id: u64,
        note: Option<String>,
    }

    let topic = Topic::new(1);
    topic.fill([
        r#"{"id": 1, "note": "a \"b\"", "more": []}"#,
        "\u{feff}{\"id\": 2}\r\n",
    ]);
    let orders = || tuples!(subscribe(&topic).until_end().json::<Order>());
    assert_eq!(
        orders().unwrap(),
        [(1, Some("a \"b\"".to_owned())), (2, None)]
    );

    topic.fill([r#"{"id": "three"}"#]);
    assert_says(
        &orders().unwrap_err().to_string(),
        &["offset 2", "expected u64", "column 14"],
    );
}

#[test]
fn records_that_a_scheme_passes_over_are_committed() {
    #[derive(Schema)]
    struct Even {
        number: u32,
    }

    struct Evens;

    impl Scheme for Evens {
        type Output = Even;

        fn decode(&mut self, record: Record<'_>) -> Result<Option<Even>> {
            let number: u32 = record.text()?.parse()?;
            Ok(number.is_multiple_of(2).then_some(Even { number }))
        }
    }

    let topic = Topic::new(1);
    topic.fill(numbers(0..6));
    assert_eq!(
        tuples!(subscribe(&topic).until_end().scheme(Evens)).unwrap(),
        [0, 2, 4]
    );
    assert_eq!(committed(&topic), [6]);
}

#[test]
fn an_undecodable_record_is_dead_lettered_before_the_commit_passes_it() {
    use std::sync::mpsc::{Sender, channel};

    #[bolt(input(offset: i64, value: Option<[u8]>, error: str))]
    struct Keep(Sender<(i64, Vec<u8>, String, Held)>);

    impl Bolt for Keep {
        fn execute(&mut self, input: Input<Self>, _: &mut Output<Self>) -> Result<()> {
            let letter = (
                input.offset,
                input.value.unwrap().to_vec(),
                input.error.to_owned(),
                input.hold(),
            );
            self.0.send(letter).unwrap();
            Ok(())
        }
    }

    let topic = Topic::new(1);
    topic.fill(numbers(0..100).map(|text| {
        if text == "3" {
            vec![b'3', 0xff]
        } else {
            text.into()
        }
    }));
    let (seen, (sender, letters)) = (Seen::default(), channel());
    let run = topology! {
        spout records = subscribe(&topic).text();
        bolt probe = seen.probe(|_| Verdict::Ack);
        bolt keep = Keep(sender);
        records -> shuffle -> probe;
        records.dead_letters -> shuffle -> keep;
    }
    .start()
    .unwrap();

    let (offset, value, error, letter) = letters.recv().unwrap();
    assert_eq!((offset, value), (3, vec![b'3', 0xff]));
    assert_says(&error, &["not text", "index 1"]);
    stormy_test_kafka::eventually("the rest is processed", || {
        seen.len() == 99 && committed(&topic) == [3]
    });
    letter.ack();
    topic.await_commit(&topic.name);
    run.stop();
    run.join().unwrap();
}

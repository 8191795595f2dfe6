//! Whatever bytes arrive, decoding them gives an error or well-formed tuples.

use std::sync::Arc;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::channel::Channel;
use super::frame::{Account, Frame, LARGEST_FRAME, LaneId, Message, Origin, Piece, Status};
use crate::error::Place;
use crate::run::shared::TaskState;
use crate::tracking::lineage::Anchor;
use crate::transport::crossing::{Recipe, Unpacking};
use crate::transport::lane::{Backlog, LaneSpec, Receiver};
use crate::tuple::field::Field;
use crate::tuple::hash::AnyRouting;
use crate::tuple::wire::Codecs;
use crate::{Row, Schema};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Shape {
    Dot,
    Path(Vec<(f32, String)>),
}

#[derive(Schema, Debug, PartialEq)]
struct Sample<'a> {
    text: &'a str,
    bytes: Option<&'a [u8]>,
    number: i64,
    letter: char,
    shape: Shape,
}

type Fields = <Sample<'static> as Schema>::Fields;

fn sample(text: &str) -> Row<'_, Sample<'static>> {
    Sample {
        text,
        bytes: (text.len() > 3).then_some(b"\xff\0"),
        number: -(text.len() as i64),
        letter: 'é',
        shape: if text.is_empty() {
            Shape::Dot
        } else {
            Shape::Path(vec![(0.5, text.into())])
        },
    }
}

fn mutate(bytes: &mut Vec<u8>, random: &mut fastrand::Rng) {
    for _ in 0..random.u8(..4) {
        let at = random.usize(..bytes.len());
        match random.u8(..5) {
            0 => bytes[at] = random.u8(..),
            1 => bytes[at] ^= 1 << random.u8(..8),
            2 => drop(bytes.splice(at..at, vec![0xff; random.usize(..12)])),
            3 => bytes.truncate(at + 1),
            _ => bytes[at] = bytes[random.usize(..bytes.len())],
        }
    }
}

/// Gives the tuples that reach the task, as text.
fn import(codecs: &Codecs, count: u32, bytes: Vec<u8>) -> crate::Result<Vec<String>> {
    let place = Place {
        is_spout: false,
        component: "fuzz",
        task: 0,
    };
    let task = Arc::new(TaskState::new(place, 0, 1));
    let spec = LaneSpec {
        in_run: 1000,
        into_task: 1,
        backlog: Backlog::LONG,
    };
    let (mut lane, end) =
        Recipe::of::<Sample, Sample, AnyRouting>().import(codecs, [&task, &task], spec);
    lane.push(&mut Unpacking {
        anchor: Anchor::default(),
        messages: 0,
        left: count,
        bytes: bytes.into(),
    })?;
    let mut receiver = end.downcast::<Receiver<Fields>>().unwrap();
    let (end, mut seen) = (receiver.horizon(), Vec::new());
    let (mut tuples, _) = receiver.tuples(end);
    while let Some(tuple) = tuples.next() {
        let row = Sample::from_fields(tuple.unpack());
        assert!(std::str::from_utf8(row.text.as_bytes()).is_ok());
        seen.push(format!("{row:?}"));
    }
    Ok(seen)
}

#[test]
fn damaged_frames_messages_and_tuples_are_errors() {
    let mut codecs = Codecs::default();
    Sample::register(&mut codecs);
    let (texts, coder) = (
        ["", "rain", &"wïnd".repeat(60)],
        Fields::coder(&codecs).unwrap(),
    );
    let mut tuples = Vec::new();
    for text in texts {
        Fields::encode(&Sample::into_fields(sample(text)), &coder, &mut tuples).unwrap();
    }
    let expected = texts.map(|text| format!("{:?}", sample(text)));
    assert_eq!(import(&codecs, 3, tuples.clone()).unwrap(), expected);

    let (now, mut sender, mut frame) = (Instant::now(), Channel::new(Instant::now()), Vec::new());
    let origin = Some(Origin {
        loan: 1,
        messages: 8,
        counted: vec![5],
        is_watched: true,
    });
    let lane = LaneId {
        link: 0,
        sender: 0,
        receiver: 1,
    };
    sender.push(&Message::Account(Account {
        held: Some(vec![1, 2]),
        ..Account::default()
    }));
    sender.push(&Message::Lane(
        lane,
        Piece::Tuples {
            origin,
            count: 3,
            bytes: tuples.into(),
        },
    ));
    sender.push(&Message::Status(Status {
        tasks: vec![(1, [true; 5], [7; 8])],
        ..Status::default()
    }));
    let segment = sender.segment(sender.due()).unwrap();
    Frame::Segment {
        epoch: 1,
        from: 2,
        segment,
    }
    .encode(&mut frame)
    .unwrap();

    let rounds = std::env::var("FUZZ_ROUNDS").map_or(20_000, |rounds| rounds.parse().unwrap());
    let (mut random, mut outcomes) = (fastrand::Rng::with_seed(1), [0; 2]);
    for _ in 0..rounds {
        let mut damaged = frame.clone();
        mutate(&mut damaged, &mut random);
        assert_eq!(Frame::decode(&damaged).is_ok(), damaged == frame);
        // With a checksum that fits, the damage gets through to the decoders behind it.
        damaged.truncate(damaged.len().saturating_sub(4));
        damaged.extend(crc32fast::hash(&damaged).to_le_bytes());
        let outcome = Frame::decode(&damaged).and_then(|frame| {
            let mut receiver = Channel::new(now);
            if let Frame::Segment { segment, .. } = frame {
                receiver.accept(segment, now)?;
            }
            while let Some(message) = receiver.pop()? {
                if let Message::Lane(_, Piece::Tuples { count, bytes, .. }) = message {
                    import(&codecs, count, bytes.into())?;
                }
            }
            Ok(())
        });
        outcomes[usize::from(outcome.is_ok())] += 1;
    }
    assert!(
        outcomes.iter().all(|&count| count > rounds / 10),
        "{outcomes:?}"
    );
    let oversized = Frame::decode(&vec![0; LARGEST_FRAME + 1]).err().unwrap();
    assert!(oversized.to_string().contains("over the limit"));
}

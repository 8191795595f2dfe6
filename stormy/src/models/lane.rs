use std::sync::Arc;

use loom::thread;

use super::batch::Spout;
use super::explore;
use crate::error::{Place, Result};
use crate::run::metronome::{Metronome, Slice};
use crate::run::shared::TaskState;
use crate::tracking::lineage::{Anchor, Lineage};
use crate::transport::inbox::{Inbox, LooseLane, Reader, Reads};
use crate::transport::lane::{Backlog, LaneSpec, Mark, Tuples, lane};
use crate::transport::signal::{Closing, Signal};

/// Each number, and whether it was tracked.
#[derive(Default)]
struct Seen(Vec<(u64, bool)>);

impl Reads<0> for Seen {
    type Fields = u64;

    fn read(
        &mut self,
        mut tuples: Tuples<'_, u64>,
        origin: Option<&Arc<Lineage>>,
        _: Slice<'_>,
    ) -> Result<()> {
        while let Some(tuple) = tuples.next() {
            self.0.push((tuple.unpack(), origin.is_some()));
        }
        Ok(())
    }
}

impl Reader for Seen {
    fn turn_to(&mut self, _: usize) {}

    fn is_full(&self) -> bool {
        false
    }
}

fn task() -> Arc<TaskState> {
    let place = Place {
        is_spout: false,
        component: "model",
        task: 0,
    };
    Arc::new(TaskState::new(place, 0, 1))
}

/// Sends the tuples and then the end. The lane takes two at first, so the third waits for room.
fn check(tuples: [(u64, bool); 3]) {
    explore(2, move || {
        let (from, to) = (task(), task());
        let spec = LaneSpec {
            in_run: usize::MAX,
            into_task: 1,
            backlog: Backlog::SHORT,
        };
        let (mut sender, receiver) = lane::<u64>(&from, &to, spec);
        let (_spout, flow) = Spout::new();
        let (lineage, bell) = (Arc::clone(&flow), Arc::clone(&to.work));
        let sending = thread::spawn(move || {
            for (n, is_tracked) in tuples {
                let anchor = Anchor {
                    lineage: is_tracked.then(|| Arc::clone(&lineage)),
                    message: 0,
                };
                while !sender.is_ready(0, &anchor) && !sender.make_ready(0, &anchor, u64::MAX) {
                    // Stands in for the timed nap that makes up for a missed nudge.
                    bell.ring();
                    from.room.wait(false, None, || false);
                }
                sender.push(n, 0, 0, &anchor);
            }
            assert!(sender.try_mark(Mark::Signal(Signal::End(Closing::Finished))));
            sender
        });

        let lane = LooseLane {
            receiver: Box::new(receiver),
            inlet: 0,
            timed: false,
        };
        let (mut inbox, mut seen) = (
            Inbox::new(vec![lane.into_typed::<Seen, 0>()]),
            Seen::default(),
        );
        let metronome = Metronome::default();
        while inbox.closing().is_none() {
            to.work.wait(false, None, || inbox.has_input());
            inbox.read(&mut seen, metronome.slice(&to.room)).unwrap();
        }
        sending.join().unwrap();
        inbox.ack();
        assert_eq!(seen.0, tuples);
        assert_eq!(Arc::strong_count(&flow), 1);
    });
}

#[test]
fn tuples_never_overtake_the_mark_of_their_origin() {
    check([(1, false), (2, true), (3, false)]);
}

#[test]
fn the_end_never_overtakes_tuples() {
    check([(1, false), (2, false), (3, false)]);
}

use std::sync::Arc;

use loom::cell::UnsafeCell;
use loom::thread;

use super::explore;
use crate::error::{Failure, FailureKind};
use crate::tracking::batch::{Batch, Event, Mailbox};
use crate::tracking::claim::Claim;
use crate::tracking::lineage::Lineage;

/// A share of a flow. Loom cannot see into the inner `Arc`, so the outer one does the counting.
type Share = loom::sync::Arc<Arc<Lineage>>;

pub(super) struct Spout {
    batch: Arc<Batch>,
    mailbox: Arc<Mailbox>,
}

impl Spout {
    /// Starts a batch of two messages.
    pub fn new() -> (Self, Arc<Lineage>) {
        let mailbox = Arc::new(Mailbox {
            events: Default::default(),
            bell: Arc::default(),
        });
        let batch = Arc::new(Batch::new(1, 2, None, Arc::clone(&mailbox)));
        let flow = Arc::new(Lineage::Flow(Arc::clone(&batch)));
        (Self { batch, mailbox }, flow)
    }

    /// Reads its mail as the ledger does, and says for each message whether it was acked.
    pub fn settle(&self) -> [bool; 2] {
        let mut acked = [None; 2];
        while acked.contains(&None) {
            match self.mailbox.events.pop() {
                None => self.mailbox.bell.wait(false, None, || false),
                Some(Event::Failed { message, .. }) => {
                    assert_eq!(acked[message as usize].replace(false), None);
                }
                Some(Event::Changed { .. }) if self.batch.review() => {
                    for (message, acked) in (0..).zip(&mut acked) {
                        if !self.batch.has_exceptions() || self.batch.is_complete(message) {
                            assert_ne!(acked.replace(true), Some(false));
                        }
                    }
                }
                Some(Event::Changed { .. }) => {}
            }
        }
        acked.map(Option::unwrap)
    }
}

/// Runs two bolts that each have a share of the flow.
fn with_bolts(
    flow: Arc<Lineage>,
    bolts: [Box<dyn FnOnce(Share)>; 2],
) -> [thread::JoinHandle<()>; 2] {
    let share = Share::new(flow);
    let mut shares = [share.clone(), share].into_iter();
    bolts.map(|bolt| {
        let share = shares.next().unwrap();
        thread::spawn(move || bolt(share))
    })
}

fn fail(share: Share) {
    Claim::new(&share, 1).fail(&Failure::new(FailureKind::Failed, None));
}

#[test]
fn a_held_message_is_acked_after_the_work_of_its_last_claim() {
    explore(2, || {
        let (spout, flow) = Spout::new();
        let work = std::rc::Rc::new(UnsafeCell::new(()));
        let done = work.clone();
        let hold = move |share: Share| {
            let claim = Claim::new(&share, 0);
            drop(share);
            let anchored = claim.clone();
            drop(claim);
            done.with_mut(|_| ());
            drop(anchored);
        };
        with_bolts(flow, [Box::new(hold), Box::new(drop)]);
        assert_eq!(spout.settle(), [true, true]);
        // Loom reports a race unless the write comes before this.
        work.with(|_| ());
    });
}

#[test]
fn a_failure_is_never_overtaken_by_an_ack() {
    explore(2, || {
        let (spout, flow) = Spout::new();
        let hold = |share: Share| {
            let claim = Claim::new(&share, 1);
            drop(share);
            drop(claim);
        };
        with_bolts(flow, [Box::new(fail), Box::new(hold)]);
        assert_eq!(spout.settle(), [true, false]);
    });
}

#[test]
fn two_failures_of_one_message_are_reported_once() {
    explore(2, || {
        let (spout, flow) = Spout::new();
        let bolts = with_bolts(flow, [Box::new(fail), Box::new(fail)]);
        assert_eq!(spout.settle(), [true, false]);
        bolts.into_iter().for_each(|bolt| bolt.join().unwrap());
        let mut rest = std::iter::from_fn(|| spout.mailbox.events.pop());
        assert!(rest.all(|event| matches!(event, Event::Changed { .. })));
    });
}

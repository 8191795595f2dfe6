//! The group's offsets in a run with checkpoints, which also say who reads each partition.
//!
//! A task commits its offsets again with every beat, so another copy can see that it lives. On its own
//! machine its seat says so too, and says at once that it has died.

use std::collections::BTreeMap;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use stormy::Result;
use stormy::checkpoint::CheckpointId;

use super::claim::Partition;
use super::client::{Client, Commit};
use super::note::{Holder, Note};
use super::seat::{Seat, digest, machine};
use super::start::Refusal;
use crate::spout::Subscription;

pub(super) const BEAT: Duration = Duration::from_millis(500);
/// A holder on another machine is taken for dead after this long without a beat.
const SILENCE: Duration = Duration::from_secs(3);
const LOOK_INTERVAL: Duration = Duration::from_millis(50);
/// A process that was just killed, or a child between its fork and its exec, lets a seat go by then.
const SEAT_LOOKS: u32 = 20;

pub(super) struct Lease {
    group: String,
    machine: u64,
    token: u64,
    seats: Mutex<Vec<Seat>>,
    terms: Mutex<Terms>,
}

/// What the next commit says.
#[derive(Clone)]
struct Terms {
    checkpoint: CheckpointId,
    holdings: BTreeMap<Partition, Holding>,
    beat: u64,
    is_new: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Holding {
    pub origin: i64,
    pub offset: i64,
}

impl Lease {
    pub fn new(subscription: &Subscription, task: usize, checkpoint: CheckpointId) -> Result<Self> {
        let mut lease = Self {
            group: subscription.group.clone(),
            machine: 0,
            token: getrandom::u64()?,
            seats: Mutex::default(),
            terms: Mutex::new(Terms {
                checkpoint,
                holdings: BTreeMap::new(),
                beat: 0,
                is_new: false,
            }),
        };
        if let Some((machine, own)) = machine().zip(Seat::take(&seat_name(lease.token))) {
            // Of two copies that start together, both might find the offsets free.
            let name = seat_name(digest((subscription.source(), task)));
            let take = || Seat::take(&name).ok_or_else(|| thread::sleep(LOOK_INTERVAL));
            let sole = (0..SEAT_LOOKS).find_map(|_| take().ok());
            *lease.seats.get_mut() = vec![own, sole.ok_or_else(|| lease.rival())?];
            lease.machine = machine;
        }
        Ok(lease)
    }

    /// Waits until it is sure that no other copy reads the partitions, and gives their commits.
    pub fn await_vacancy(
        &self,
        client: &Client,
        partitions: &[Partition],
    ) -> Result<Vec<Option<Commit>>> {
        let (mut commits, started) = (client.committed(partitions)?, Instant::now());
        let first = self.rivals(&commits);
        loop {
            let rivals = self.rivals(&commits);
            let is_silent = started.elapsed() > SILENCE;
            if rivals.iter().any(|it| !first.contains(it))
                || is_silent && rivals.iter().any(|it| self.is_local(it))
            {
                return Err(self.rival().into());
            }
            if rivals.is_empty() || is_silent {
                return Ok(commits);
            }
            thread::sleep(LOOK_INTERVAL);
            commits = client.committed(partitions)?;
        }
    }

    /// Adds vacant partitions.
    pub fn extend(&self, client: &Client, holdings: BTreeMap<Partition, Holding>) -> Result<()> {
        let mut terms = self.terms.lock().clone();
        terms.holdings = holdings;
        self.write(client, &terms, true)?;
        self.terms.lock().holdings.extend(terms.holdings);
        Ok(())
    }

    /// Gives up the partitions of a topic that has been deleted.
    pub fn drop_topic(&self, topic: &str) {
        let holdings = &mut self.terms.lock().holdings;
        holdings.retain(|partition, _| partition.topic != topic);
    }

    pub fn holds(&self, partition: &Partition) -> bool {
        self.terms.lock().holdings.contains_key(partition)
    }

    /// Has the next commit say that `checkpoint` is stored with these offsets.
    pub fn advance(&self, checkpoint: CheckpointId, offsets: &[(Partition, i64)]) {
        let mut terms = self.terms.lock();
        terms.is_new |= terms.checkpoint != checkpoint;
        terms.checkpoint = checkpoint;
        for (partition, offset) in offsets {
            if let Some(holding) = terms.holdings.get_mut(partition) {
                holding.offset = *offset;
            }
        }
    }

    pub fn has_news(&self) -> bool {
        self.terms.lock().is_new
    }

    /// Commits, unless another copy has taken over. The last commit does not `hold` on.
    pub fn renew(&self, client: &Client, hold: bool) -> Result<()> {
        let terms = {
            let mut terms = self.terms.lock();
            (terms.beat, terms.is_new) = (terms.beat + 1, false);
            terms.clone()
        };
        let commits = client.committed(&Vec::from_iter(terms.holdings.keys().cloned()))?;
        let mut notes = commits.iter().filter_map(|commit| commit.as_ref()?.note);
        if notes.any(|note| note.holder.is_none_or(|it| it.token != self.token)) {
            let group = &self.group;
            let fault = format!("another copy of this topology has taken over the group {group}");
            return Err(Refusal(fault).into());
        }
        self.write(client, &terms, hold)
    }

    /// Lets the next run on this machine start, however long the consumer takes to close.
    pub fn vacate_seats(&self) {
        self.seats.lock().clear();
    }

    fn write(&self, client: &Client, terms: &Terms, hold: bool) -> Result<()> {
        let holder = hold.then_some(Holder {
            machine: self.machine,
            token: self.token,
            beat: terms.beat,
        });
        let offsets = terms.holdings.iter().map(|(partition, holding)| {
            let note = Note {
                checkpoint: terms.checkpoint,
                origin: holding.origin,
                holder,
            };
            (partition, holding.offset, note.to_string())
        });
        Ok(client.commit(offsets)?)
    }

    /// The holders that may be alive.
    fn rivals(&self, commits: &[Option<Commit>]) -> Vec<Holder> {
        let holders = commits.iter().filter_map(|it| it.as_ref()?.note?.holder);
        holders
            .filter(|it| it.token != self.token)
            .filter(|it| !self.is_local(it) || Seat::is_taken(&seat_name(it.token)))
            .collect()
    }

    fn is_local(&self, holder: &Holder) -> bool {
        self.machine != 0 && holder.machine == self.machine
    }

    fn rival(&self) -> Refusal {
        Refusal(format!(
            "another copy of this topology is reading as the group {}; stop that copy first, or give this one a group of its own, since two would each have part of the state",
            self.group
        ))
    }
}

fn seat_name(token: u64) -> String {
    format!("stormy-task-{token:x}")
}

//! One task's side of the spout: which record to emit next, and what its ack or failure leads to.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap};
use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use stormy::{EventTime, Result, Watermarks};

use super::Record;
use super::ledger::Ledger;
use super::member::{Board, Claim, Partition};
use super::positions::{Position, Setback};
use super::subscription::{Guarantee, Retry, Subscription};
use super::timeline::Timeline;

/// While failed records wait, no new ones are read once this many bytes are unsettled.
const RETAINED_LIMIT: usize = 64 << 20;
/// How long a retry is put off while its partition is suspended.
const POSTPONEMENT: Duration = Duration::from_millis(100);

/// The message id under which a [`KafkaSpout`](crate::KafkaSpout) tracks a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RecordId {
    claim: u32,
    number: u64,
}

pub(super) enum Turn {
    Decode(RecordId),
    /// The record has been given up, for this reason.
    Bury(RecordId, String),
    Idle,
    Done,
}

pub(super) struct Reader {
    board: Arc<Board>,
    task: usize,
    retry: Retry,
    max_uncommitted: u64,
    commits_first: bool,
    until_end: bool,
    revision: u64,
    /// In the order of their claims' serials.
    lanes: Vec<Lane>,
    current: usize,
    setbacks: HashMap<RecordId, Setback>,
    retries: BinaryHeap<Reverse<(Instant, RecordId)>>,
    watermarks: Watermarks,
    /// In milliseconds, as of the last look at the watermarks.
    now: i64,
}

struct Lane {
    claim: Arc<Claim>,
    ledger: Ledger,
    timeline: Timeline,
    /// The position at the last look at the watermarks.
    seen: i64,
}

impl Reader {
    pub fn new(board: Arc<Board>, task: usize, subscription: &Subscription) -> Self {
        Self {
            board,
            task,
            retry: subscription.retry,
            max_uncommitted: subscription.max_uncommitted,
            commits_first: subscription.guarantee == Guarantee::AtMostOnce,
            until_end: subscription.until_end,
            revision: 0,
            lanes: Vec::new(),
            current: 0,
            setbacks: HashMap::new(),
            retries: BinaryHeap::new(),
            watermarks: Watermarks::default(),
            now: i64::MIN,
        }
    }

    #[inline]
    pub fn next(&mut self) -> Result<Turn> {
        self.board.health()?;
        if self.board.revision() != self.revision {
            self.follow_claims();
        }
        if !self.retries.is_empty()
            && let Some(turn) = self.next_retry()
        {
            return Ok(turn);
        }
        Ok(
            match self.issue(self.current).or_else(|| self.next_lane()) {
                Some(id) if self.setbacks.is_empty() => Turn::Decode(id),
                Some(id) => self.turn_of(id),
                None if self.is_done() => Turn::Done,
                None => Turn::Idle,
            },
        )
    }

    /// The record of a turn that was just given, and whether all of it could be read.
    #[inline]
    pub fn record(&self, id: RecordId) -> (Record<'_>, bool) {
        let Lane { claim, ledger, .. } = &self.lanes[self.lane_of(id).expect("a current claim")];
        let (batch, index) = ledger.find(id.number);
        (
            batch.record(index, &claim.partition.topic, claim.partition.number),
            batch.is_intact(index),
        )
    }

    /// Acks for a partition that has since gone to another member are ignored.
    #[inline]
    pub fn settle(&mut self, id: RecordId) {
        if !self.setbacks.is_empty() {
            self.setbacks.remove(&id);
        }
        if let Some(at) = self.lane_of(id) {
            let Lane { claim, ledger, .. } = &mut self.lanes[at];
            ledger.settle(id.number);
            claim.settled.set(ledger.position());
        }
    }

    /// Schedules a retry, or gives the record up. Fails when even its dead letter is given up.
    pub fn fail(&mut self, id: RecordId, cause: impl Display) -> Result<()> {
        if self.lane_of(id).is_none() {
            return Ok(());
        }
        let setback = self.setbacks.entry(id).or_default();
        setback.failures = setback.failures.saturating_add(1);
        let attempts = setback.failures;
        match (self.retry.wait(attempts), setback.verdict.clone()) {
            (Some(wait), _) => self.schedule(id, wait),
            (None, None) => {
                self.give_up(
                    id,
                    format!("it failed {attempts} times, the last because {cause}"),
                );
                self.schedule(id, Duration::ZERO);
            }
            (None, Some(verdict)) => {
                let place = self.place(id);
                return Err(format!(
                    "{place}: {verdict}; then its dead letter failed {attempts} times: {cause}"
                )
                .into());
            }
        }
        Ok(())
    }

    /// Only the first verdict counts, so a retried dead letter keeps its count of failures.
    pub fn give_up(&mut self, id: RecordId, verdict: String) {
        let setback = self.setbacks.entry(id).or_default();
        if setback.verdict.is_none() {
            *setback = Setback {
                failures: 0,
                verdict: Some(verdict),
            };
        }
    }

    /// Notes the event time of a record whose turn was just given.
    #[inline]
    pub fn note_time(&mut self, id: RecordId, offset: i64, time: i64) {
        let at = self.lane_of(id).expect("a current claim");
        self.lanes[at].timeline.note(offset, time, self.now);
    }

    pub fn watermarks(&mut self) -> &mut Watermarks {
        self.now = SystemTime::now().millis();
        for lane in &mut self.lanes {
            let position = lane.ledger.position();
            lane.timeline.release(position, &mut self.watermarks);
            if std::mem::replace(&mut lane.seen, position) != position || lane.claim.has_backlog() {
                self.watermarks.keep_alive(lane.timeline.partition);
            }
        }
        &mut self.watermarks
    }

    /// Where each partition is. No record may be pending, so all that are unsettled have failed.
    pub fn positions(&mut self) -> Vec<(Partition, Position)> {
        self.follow_claims();
        let position = |Lane { claim, ledger, .. }: &Lane| {
            let (restored, reached) = (&claim.span.start, ledger.unissued());
            let waiting = restored.retries.range(reached..);
            let mut retries: BTreeMap<_, _> = waiting.map(|(at, it)| (*at, it.clone())).collect();
            let failed = self.setbacks.iter().filter(|it| it.0.claim == claim.serial);
            retries.extend(failed.map(|(id, it)| (self.record(*id).0.offset, it.clone())));
            let next = reached.max(restored.next);
            (claim.partition.clone(), Position { next, retries })
        };
        self.lanes.iter().map(position).collect()
    }

    pub fn place(&self, id: RecordId) -> String {
        let Record {
            topic,
            partition,
            offset,
            ..
        } = self.record(id).0;
        format!("topic {topic}, partition {partition}, offset {offset}")
    }

    fn schedule(&mut self, id: RecordId, wait: Duration) {
        // A wait of years would overflow the clock.
        let due = Instant::now() + wait.min(Duration::from_secs(1 << 30));
        self.retries.push(Reverse((due, id)));
    }

    #[cold]
    fn follow_claims(&mut self) {
        self.revision = self.board.revision();
        let mut known: HashMap<_, _> = self
            .lanes
            .drain(..)
            .map(|lane| (lane.claim.serial, lane))
            .collect();
        for claim in self
            .board
            .claims()
            .into_iter()
            .filter(|claim| claim.task == self.task)
        {
            let lane = known.remove(&claim.serial);
            self.lanes.push(lane.unwrap_or_else(|| Lane {
                ledger: Ledger::new(claim.span.start.oldest()),
                timeline: Timeline::new(&mut self.watermarks),
                seen: -1,
                claim,
            }));
        }
        for lost in known.values() {
            self.watermarks.remove(lost.timeline.partition);
        }
        self.setbacks.retain(|id, _| !known.contains_key(&id.claim));
        self.retries
            .retain(|Reverse((_, id))| !known.contains_key(&id.claim));
    }

    #[cold]
    fn next_retry(&mut self) -> Option<Turn> {
        let now = Instant::now();
        while let Some(&Reverse((due, id))) = self.retries.peek()
            && due <= now
        {
            self.retries.pop();
            if self.lanes[self.lane_of(id)?].claim.is_suspended() {
                self.schedule(id, POSTPONEMENT);
                continue;
            }
            return Some(self.turn_of(id));
        }
        None
    }

    fn turn_of(&self, id: RecordId) -> Turn {
        match self.setbacks.get(&id).and_then(|it| it.verdict.clone()) {
            Some(verdict) => Turn::Bury(id, verdict),
            None => Turn::Decode(id),
        }
    }

    /// Takes the partitions in turn, a batch at a time.
    fn next_lane(&mut self) -> Option<RecordId> {
        let retained = || {
            self.lanes
                .iter()
                .map(|lane| lane.ledger.size())
                .sum::<usize>()
        };
        let clogged = !self.retries.is_empty() && retained() > RETAINED_LIMIT;
        for _ in 0..self.lanes.len() {
            self.current = (self.current + 1) % self.lanes.len();
            let Lane { claim, ledger, .. } = &mut self.lanes[self.current];
            while !clogged
                && ledger.upcoming().is_none()
                && let Some(batch) = claim.take()
            {
                ledger.receive(batch);
                claim.settled.set(ledger.position());
            }
            if let Some(id) = self.issue(self.current) {
                return Some(id);
            }
        }
        None
    }

    #[inline]
    fn issue(&mut self, lane: usize) -> Option<RecordId> {
        let Lane { claim, ledger, .. } = self.lanes.get_mut(lane)?;
        let number = ledger.upcoming()?;
        let (batch, index) = ledger.find(number);
        let offset = batch.offset(index);
        if claim.is_suspended()
            || ledger.uncommitted() >= self.max_uncommitted
            || (self.commits_first && offset >= claim.committed.get())
        {
            return None;
        }
        ledger.issue();
        claim.emitted.set(offset + 1);
        let id = RecordId {
            claim: claim.serial,
            number,
        };
        let restored = &claim.span.start;
        if offset < restored.next {
            self.setbacks.insert(id, restored.retries[&offset].clone());
        }
        Some(id)
    }

    fn is_done(&self) -> bool {
        let is_read = |lane: &Lane| {
            lane.ledger.upcoming().is_none() && lane.ledger.end() >= lane.claim.span.end
        };
        self.until_end
            && self.revision > 0
            && self.board.is_staffed()
            && self.retries.is_empty()
            && self.lanes.iter().all(is_read)
    }

    #[inline]
    fn lane_of(&self, id: RecordId) -> Option<usize> {
        match self.lanes.get(self.current) {
            Some(lane) if lane.claim.serial == id.claim => Some(self.current),
            _ => self
                .lanes
                .binary_search_by_key(&id.claim, |lane| lane.claim.serial)
                .ok(),
        }
    }
}

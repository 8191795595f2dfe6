//! Polls the consumer and deals its records out to the claims, however long a task is blocked.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{ClientContext, Offset};
use stormy::Result;

use super::assignment::Assignment;
use super::claim::Claim;
use super::client::Rebalance;
use super::inlet::{Fetched, Inlet};
use super::session::Session;
use super::start;
use crate::spout::batch::Batch;
use crate::spout::subscription::Start;

/// The longest that the fetcher goes without its chores.
const TICK: Duration = Duration::from_millis(50);
/// The longest that a rebalance waits while no records come.
const EVENT_INTERVAL: Duration = Duration::from_millis(20);
/// Pausing throws the prefetch away, so a full inbox is first waited for this long.
const STALL: Duration = Duration::from_secs(1);
/// The bytes that all inboxes may hold, within the bounds on each.
const INBOXES: usize = 64 << 20;
const INBOX_MIN: usize = 128 << 10;
const INBOX_MAX: usize = 2 << 20;

pub(super) struct Fetcher<'a> {
    session: &'a Session,
    assignment: Assignment<'a>,
    inlet: Inlet<'a>,
    /// The claim that `batch` is for.
    current: Option<Arc<Claim>>,
    batch: Batch,
    paused: Vec<Arc<Claim>>,
    next_chores: Instant,
}

impl<'a> Fetcher<'a> {
    pub fn new(session: &'a Session) -> Self {
        Self {
            session,
            assignment: Assignment::new(session),
            inlet: Inlet::new(session.client.consumer.client()),
            current: None,
            batch: Batch::default(),
            paused: Vec::new(),
            next_chores: Instant::now(),
        }
    }

    pub fn run(&mut self) -> Result<()> {
        let Session { client, board, .. } = self.session;
        while board.is_open() {
            self.fetch()?;
            self.serve_events()?;
            while let Some(rebalance) = client.next_rebalance() {
                self.rebalance(rebalance)?;
            }
            if Instant::now() >= self.next_chores {
                self.chores()?;
                self.next_chores = Instant::now() + TICK;
            }
        }
        Ok(())
    }

    /// Deals out what is ready, until the chores are due.
    fn fetch(&mut self) -> Result<()> {
        let mut arrivals = self.inlet.take(EVENT_INTERVAL);
        while !arrivals.is_empty() {
            arrivals.into_iter().try_for_each(|it| self.accept(&it))?;
            if Instant::now() >= self.next_chores {
                break;
            }
            arrivals = self.inlet.take(Duration::ZERO);
        }
        self.deliver()
    }

    #[inline]
    fn accept(&mut self, fetched: &Fetched<'_>) -> Result<()> {
        if let Some((code, reason)) = fetched.error() {
            let error = KafkaError::MessageConsumption(code);
            self.deliver()?;
            let events = self.session.client.consumer.context();
            events.error(error.clone(), &reason);
            return self.judge(&error);
        }
        let owns = |claim: &Arc<Claim>| fetched.is_from(&claim.partition);
        if self.batch.is_full() || !self.current.as_ref().is_some_and(owns) {
            self.deliver()?;
            self.current = self.assignment.active().find(|claim| owns(claim)).cloned();
        }
        let record = fetched.record();
        let Some(claim) = (self.current.as_ref()).filter(|it| record.offset < it.span.end) else {
            return Ok(());
        };
        let due = if self.batch.is_empty() {
            claim.fetched.get()
        } else {
            self.batch.end
        };
        if record.offset < due {
            // librdkafka's position would stay ahead, and commits would pass unread records.
            let partition = &claim.partition;
            return Err(format!("{partition}: the log was cut back to before offset {due}").into());
        }
        if !claim.span.start.is_settled(record.offset) {
            self.batch.push(record);
        }
        Ok(())
    }

    /// Passes on librdkafka's log, judges its errors, and collects rebalances.
    fn serve_events(&self) -> Result<()> {
        self.session
            .client
            .errors()
            .try_for_each(|it| self.judge(&it))
    }

    fn deliver(&mut self) -> Result<()> {
        let Some(claim) = self.current.clone().filter(|_| !self.batch.is_empty()) else {
            return Ok(());
        };
        claim.put(self.batch.take());
        self.session.board.wake(claim.task);

        if self.is_paused(&claim) {
            return Ok(());
        }
        let (limit, started) = (self.inbox_limit(), Instant::now());
        while !claim.has_room(limit, TICK) && self.session.board.is_open() {
            if started.elapsed() > STALL {
                return self.pause(&claim);
            }
        }
        Ok(())
    }

    fn inbox_limit(&self) -> usize {
        (INBOXES / self.session.consumers() / self.assignment.len().max(1))
            .clamp(INBOX_MIN, INBOX_MAX)
    }

    fn is_paused(&self, claim: &Claim) -> bool {
        self.paused.iter().any(|it| it.serial == claim.serial)
    }

    fn pause(&mut self, claim: &Arc<Claim>) -> Result<()> {
        if !self.is_paused(claim) {
            self.session.client.set_paused(&claim.partition, true)?;
            self.paused.push(claim.clone());
        }
        Ok(())
    }

    fn resume(&mut self, ready: impl Fn(&Claim) -> bool) -> Result<()> {
        for claim in self.paused.extract_if(.., |claim| ready(claim)) {
            self.session.client.set_paused(&claim.partition, false)?;
        }
        Ok(())
    }

    fn rebalance(&mut self, rebalance: Rebalance) -> Result<()> {
        self.current = None;
        match rebalance {
            Rebalance::Assign(partitions) => self.assignment.assign(&partitions, &self.inlet),
            Rebalance::Revoke(partitions) => {
                // A pause would outlive the assignment.
                self.resume(|claim| partitions.contains(&claim.partition))?;
                self.assignment.revoke(&partitions)
            }
        }
    }

    fn chores(&mut self) -> Result<()> {
        if self.session.tenure.is_some() {
            self.assignment.adopt(&self.inlet)?;
        }
        self.pass_markers()?;
        let is_read = |claim: &Claim| claim.fetched.get() >= claim.span.end;
        let read: Vec<_> = self
            .assignment
            .active()
            .filter(|claim| is_read(claim))
            .cloned()
            .collect();
        read.iter().try_for_each(|claim| self.pause(claim))?;
        let low = self.inbox_limit() / 2;
        self.resume(|claim| !is_read(claim) && claim.has_room(low, Duration::ZERO))?;
        self.session.check_outage()
    }

    /// Moves past offsets that hold no record for us, such as the markers that end transactions.
    fn pass_markers(&self) -> Result<()> {
        let positions = self.session.client.consumer.position()?.to_topic_map();
        for claim in self.assignment.active() {
            let key = (claim.partition.topic.clone(), claim.partition.number);
            if let Some(&Offset::Offset(position)) = positions.get(&key)
                && position.min(claim.span.end) > claim.fetched.get()
            {
                claim.put(Batch::ending_at(position.min(claim.span.end)));
                self.session.board.wake(claim.task);
            }
        }
        Ok(())
    }

    /// Fails for the errors that waiting cannot mend. librdkafka retries the rest by itself.
    fn judge(&self, error: &KafkaError) -> Result<()> {
        let Session {
            client,
            subscription,
            ..
        } = self.session;
        let (kafka, group) = (&subscription.kafka, &subscription.group);
        let cause = || client.cause().unwrap_or_else(|| error.to_string());
        let fault = match (
            client.consumer.client().fatal_error(),
            error.rdkafka_error_code(),
        ) {
            (Some((Code::FencedInstanceId, _)), _) => {
                format!("another copy of this topology has taken over the group {group}")
            }
            (Some((_, cause)), _) => cause,
            (None, Some(Code::AutoOffsetReset | Code::LogTruncation)) => {
                start::refusal(&self.find_loss().unwrap_or_else(cause))
            }
            (None, Some(Code::UnknownTopicOrPartition)) if subscription.until_end => cause(),
            (
                None,
                Some(
                    // librdkafka would step over the records that it cannot read.
                    Code::BadMessage
                    | Code::BadCompression
                    | Code::InvalidMessage
                    | Code::NotImplemented
                    | Code::MessageSizeTooLarge
                    | Code::UnsupportedCompressionType
                    | Code::TopicAuthorizationFailed
                    | Code::GroupAuthorizationFailed
                    | Code::InvalidGroupId
                    | Code::InvalidSessionTimeout
                    | Code::InconsistentGroupProtocol,
                ),
            ) => cause(),
            _ => return Ok(()),
        };
        Err(format!("cannot read from {kafka}: {fault}").into())
    }

    /// rdkafka does not say which partition is out of range.
    fn find_loss(&self) -> Option<String> {
        let claims = || self.assignment.active();
        let partitions: Vec<_> = claims().map(|claim| claim.partition.clone()).collect();
        let commits = vec![None; partitions.len()];
        let surveys =
            start::survey(&self.session.client, &partitions, &commits, Start::Earliest).ok()?;
        let losses = claims()
            .zip(surveys)
            .filter_map(|(it, survey)| survey.loss(&it.partition, it.fetched.get()));
        losses.reduce(|all, loss| format!("{all}; {loss}"))
    }
}

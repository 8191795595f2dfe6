//! Polls the consumer and deals its records out to the claims, however long a task is blocked.

use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message, Offset};
use stormy::Result;

use super::assignment::Assignment;
use super::claim::Claim;
use super::client::Rebalance;
use super::session::Session;
use super::start;
use crate::spout::batch::Batch;
use crate::spout::subscription::Start;

/// The longest that the fetcher goes without its chores.
const TICK: Duration = Duration::from_millis(50);
/// Pausing throws the prefetch away, so a full inbox is first waited for this long.
const STALL: Duration = Duration::from_secs(1);
/// The bytes that all inboxes may hold, within the bounds on each.
const INBOXES: usize = 64 << 20;
const INBOX_MIN: usize = 128 << 10;
const INBOX_MAX: usize = 2 << 20;

pub(super) struct Fetcher<'a> {
    session: &'a Session,
    assignment: Assignment<'a>,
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
            self.deliver()?;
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

    /// Collects what is ready, up to a batch's worth.
    fn fetch(&mut self) -> Result<()> {
        let mut patience = TICK;
        while let Some(polled) = self.session.client.consumer.poll(mem::take(&mut patience)) {
            let message = match polled {
                Ok(message) => message,
                Err(error) => return self.deliver().and_then(|()| self.judge(&error)),
            };
            let switched = self.switch_to(&message)?;
            let wanted = |claim: &Arc<Claim>| message.offset() < claim.span.end;
            if !self.current.as_ref().is_some_and(wanted) {
                break;
            }
            self.batch.push(&message);
            if switched || self.batch.is_full() {
                break;
            }
        }
        Ok(())
    }

    /// Makes the message's claim the current one, and says whether that sent a batch off.
    fn switch_to(&mut self, message: &BorrowedMessage<'_>) -> Result<bool> {
        let (topic, number) = (message.topic(), message.partition());
        let owns =
            |claim: &Arc<Claim>| claim.partition.number == number && claim.partition.topic == topic;
        if self.current.as_ref().is_some_and(owns) {
            return Ok(false);
        }
        let switched = !self.batch.is_empty();
        self.deliver()?;
        self.current = self.assignment.active().find(|claim| owns(claim)).cloned();
        Ok(switched)
    }

    fn deliver(&mut self) -> Result<()> {
        let Some(claim) = self.current.clone().filter(|_| !self.batch.is_empty()) else {
            return Ok(());
        };
        let next = self.batch.like();
        claim.put(mem::replace(&mut self.batch, next));
        self.session.board.wake(claim.task);

        let (limit, started) = (self.inbox_limit(), Instant::now());
        while !claim.has_room(limit, TICK) && self.session.board.is_open() {
            if started.elapsed() > STALL {
                return self.pause(&claim);
            }
        }
        Ok(())
    }

    fn inbox_limit(&self) -> usize {
        (INBOXES / self.assignment.len().max(1)).clamp(INBOX_MIN, INBOX_MAX)
    }

    fn pause(&mut self, claim: &Arc<Claim>) -> Result<()> {
        if !self
            .paused
            .iter()
            .any(|paused| paused.serial == claim.serial)
        {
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
            Rebalance::Assign(partitions) => self.assignment.assign(&partitions),
            Rebalance::Revoke(partitions) => {
                // A pause would outlive the assignment.
                self.resume(|claim| partitions.contains(&claim.partition))?;
                self.assignment.revoke(&partitions)
            }
        }
    }

    fn chores(&mut self) -> Result<()> {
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
        let surveys = start::survey(&self.session.client, &partitions, Start::Earliest).ok()?;
        let losses = claims()
            .zip(surveys)
            .filter_map(|(it, survey)| survey.loss(&it.partition, it.fetched.get()));
        losses.reduce(|all, loss| format!("{all}; {loss}"))
    }
}

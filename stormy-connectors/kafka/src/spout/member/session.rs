//! The member's life: its threads, its commits and its watch on the cluster.

use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::Offset;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use stormy::{Context, Control, Error, Result};

use super::board::Board;
use super::claim::Claim;
use super::client::Client;
use super::fetcher::Fetcher;
use super::lease::BEAT;
use super::outage::{Duty, Outage};
use super::start::Refusal;
use super::tenure::Tenure;
use crate::spout::lag::{LagGauges, PartitionLag};
use crate::spout::subscription::{Guarantee, Subscription, Topics};

const WATCH_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_INTERVAL: Duration = Duration::from_millis(200);
/// At most once, records wait for their commit.
const AT_MOST_ONCE_INTERVAL: Duration = Duration::from_millis(10);
/// The longest that the offsets of a stored checkpoint wait for their commit.
const NEWS_INTERVAL: Duration = Duration::from_millis(10);
/// The members of a run without checkpoints that was killed have expired by then.
const MEMBERS_LIMIT: Duration = Duration::from_secs(12);

pub(super) struct Session {
    pub subscription: Subscription,
    pub client: Client,
    pub board: Arc<Board>,
    pub outage: Outage,
    /// In a run with checkpoints.
    pub tenure: Option<Arc<Tenure>>,
    lag_gauges: LagGauges,
    /// Keeps an older commit from overtaking a newer one.
    committing: Mutex<()>,
}

impl Session {
    pub fn new(
        subscription: Subscription,
        board: Arc<Board>,
        tenure: Option<Arc<Tenure>>,
        context: &Context,
    ) -> Result<Self> {
        let client = Client::new(&subscription, tenure.is_none())?;
        subscription.kafka.check()?;
        let session = Self {
            subscription,
            client,
            board,
            outage: Outage::default(),
            tenure,
            lag_gauges: LagGauges::new(context),
            committing: Mutex::new(()),
        };
        match &session.tenure {
            Some(tenure) => session.take_up(tenure, &context.control())?,
            None => session.client.subscribe()?,
        }
        Ok(session)
    }

    /// How many consumers the spout has.
    pub fn consumers(&self) -> usize {
        self.tenure.as_ref().map_or(1, |tenure| tenure.tasks)
    }

    /// Makes the first claims, so that every checkpoint of the run has their positions.
    fn take_up(&self, tenure: &Tenure, control: &Control) -> Result<()> {
        let Subscription { kafka, group, .. } = &self.subscription;
        let started = Instant::now();
        while let Err(error) = tenure.look(&self.client, &self.board) {
            let code = error
                .downcast_ref()
                .and_then(KafkaError::rdkafka_error_code);
            match code {
                _ if error.is::<Refusal>() || control.is_aborted() => return Err(error),
                Some(Code::TopicAuthorizationFailed | Code::GroupAuthorizationFailed) => {
                    return Err(format!("cannot read from {kafka}: {error}").into());
                }
                Some(Code::UnknownMemberId) if started.elapsed() > MEMBERS_LIMIT => {
                    return Err(format!(
                        "the group {group} has other members, and a run with checkpoints needs all its partitions; stop them first, or give this run a group of its own"
                    )
                    .into());
                }
                _ => self.outage.begin(Duty::Join, error),
            }
            self.check_outage()?;
            thread::sleep(RETRY_INTERVAL);
        }
        self.outage.end(Duty::Join);
        Ok(())
    }

    /// Works until the board closes, then sends the outcome of the last commit and leaves.
    pub fn run(&self, last_commit: &Sender<Result<()>>) {
        thread::scope(|scope| {
            let _alarm = PanicAlarm(&self.board);
            // Both block for seconds in an outage, which must not hold up the polling.
            let committer = scope.spawn(|| match &self.tenure {
                Some(tenure) => self.keep_lease(tenure),
                None => self.keep_committing(),
            });
            scope.spawn(|| self.keep_watch());
            if let Err(fault) = Fetcher::new(self).run() {
                self.board.fail(fault.to_string());
            }
            // After a fault, acks still come in until the tasks close.
            while self.board.sleep(WATCH_INTERVAL) {}
            if let Some(tenure) = &self.tenure {
                // A late beat would undo the release.
                let _ = committer.join();
                let _ = last_commit.send(tenure.lease.renew(&self.client, false));
            } else {
                let _ = last_commit.send(self.commit_last());
                self.client.leave();
            }
        });
    }

    /// Commits the offset that `position` gives for each claim, where it has moved.
    pub fn commit(&self, position: impl Fn(&Claim) -> Option<i64>) -> Result<()> {
        let _turn = self.committing.lock();
        let claims = self.board.claims();
        let moved: Vec<_> = (claims.iter())
            .filter_map(|claim| Some((&**claim, position(claim)?)))
            .filter(|(claim, offset)| *offset != claim.committed.get())
            .collect();
        let offsets = moved.iter();
        self.client
            .commit(offsets.map(|(claim, offset)| (&claim.partition, *offset, String::new())))?;
        for (claim, offset) in moved {
            claim.committed.set(offset);
        }
        Ok(())
    }

    /// Fails once an outage has lasted longer than its limit.
    pub fn check_outage(&self) -> Result<()> {
        let kafka = &self.subscription.kafka;
        let Some(causes) = self.outage.beyond(kafka.outage_limit) else {
            return Ok(());
        };
        let last = self
            .client
            .cause()
            .map(|it| format!("; last error: {it}"))
            .unwrap_or_default();
        Err(format!(
            "{kafka} could not be read for over {:?}: {causes}{last}",
            kafka.outage_limit
        )
        .into())
    }

    fn keep_committing(&self) {
        let ahead = self.subscription.guarantee == Guarantee::AtMostOnce;
        let interval = if ahead {
            AT_MOST_ONCE_INTERVAL
        } else {
            self.subscription.commit_interval
        };
        while self.board.sleep(interval) {
            let outcome = self.commit(|claim| {
                let mark = if ahead {
                    &claim.fetched
                } else {
                    &claim.settled
                };
                (!claim.is_suspended() && self.board.is_open()).then(|| mark.get())
            });
            self.note_commit(outcome);
        }
    }

    fn keep_lease(&self, tenure: &Tenure) {
        let mut renewed = Instant::now();
        while self.board.sleep(NEWS_INTERVAL) && self.board.health().is_ok() {
            if tenure.lease.has_news() || renewed.elapsed() >= BEAT {
                self.note_commit(tenure.lease.renew(&self.client, true));
                renewed = Instant::now();
            }
        }
    }

    fn note_commit(&self, outcome: Result<()>) {
        self.note(Duty::Commit, &outcome);
        if let Err(error) = outcome {
            tracing::warn!("cannot commit to {}: {error}", self.subscription.kafka);
            self.board.sleep(RETRY_INTERVAL);
        }
    }

    fn note(&self, duty: Duty, outcome: &Result<(), Error>) {
        match outcome {
            Err(error) if error.is::<Refusal>() => self.board.fail(error.to_string()),
            _ => self.outage.note(duty, outcome),
        }
    }

    fn commit_last(&self) -> Result<()> {
        let settled = |claim: &Claim| (!claim.is_suspended()).then(|| claim.settled.get());
        self.commit(settled)?;
        let behind = |claim: &Arc<Claim>| {
            claim.settled.get() > claim.committed.get().max(claim.span.start.next)
        };
        if self
            .board
            .claims()
            .iter()
            .any(|claim| claim.is_suspended() && behind(claim))
        {
            return Err("this process is no longer in the group".into());
        }
        Ok(())
    }

    fn keep_watch(&self) {
        while self.board.sleep(WATCH_INTERVAL) {
            if let Some(tenure) = &self.tenure {
                self.note(Duty::Join, &tenure.look(&self.client, &self.board));
            }
            self.note(Duty::Read, &self.probe());
        }
    }

    /// Asks each leader for its partitions' ends, which gives the lag and proves it reachable.
    fn probe(&self) -> Result<()> {
        let mut claims = self.board.claims();
        if let Some(tenure) = &self.tenure {
            let deleted = claims.extract_if(.., |claim| !tenure.lease.holds(&claim.partition));
            deleted.for_each(|claim| claim.written.set(0));
        }
        let partitions: Vec<_> = claims.iter().map(|claim| claim.partition.clone()).collect();
        let ends = self.client.edge(&partitions, Offset::End);
        for (index, claim) in claims.iter().enumerate() {
            // A partition that cannot be reached must not pass for an idle one.
            let end = ends.as_ref().map_or(i64::MAX, |ends| ends[index]);
            claim.written.set(end);
        }
        let measure = |(claim, end): (&Arc<Claim>, i64)| PartitionLag {
            topic: claim.partition.topic.clone(),
            partition: claim.partition.number,
            position: claim.settled.get(),
            end,
        };
        let lags: Vec<_> = claims.iter().zip(ends?).map(measure).collect();
        self.lag_gauges.report(&lags);
        if let Some(lag) = &self.subscription.lag {
            let consumer = self.tenure.as_ref().map_or(0, |tenure| tenure.task);
            lag.report(consumer, self.consumers(), lags);
        }
        match &self.subscription.topics {
            Topics::Named(names) => {
                let unclaimed = |name: &&String| partitions.iter().all(|it| it.topic != **name);
                for name in names.iter().filter(unclaimed) {
                    if !self.client.exists(name)? {
                        return Err(format!("topic {name} does not exist").into());
                    }
                }
                Ok(())
            }
            Topics::Matching(_) if claims.is_empty() => self.client.ping(),
            Topics::Matching(_) => Ok(()),
        }
    }
}

/// Ends the run, rather than leave it waiting, if the fetcher panics.
struct PanicAlarm<'a>(&'a Board);

impl Drop for PanicAlarm<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            self.0.fail("the Kafka consumer's thread panicked".into());
        }
    }
}

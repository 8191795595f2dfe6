//! The member's life: its threads, its commits and its watch on the cluster.

use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use rdkafka::Offset;
use stormy::{Context, Result};

use super::board::Board;
use super::claim::Claim;
use super::client::Client;
use super::fetcher::Fetcher;
use super::outage::{Duty, Outage};
use crate::spout::lag::{LagGauges, PartitionLag};
use crate::spout::subscription::{Guarantee, Subscription, Topics};

const WATCH_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_INTERVAL: Duration = Duration::from_millis(200);
/// At most once, records wait for their commit.
const AT_MOST_ONCE_INTERVAL: Duration = Duration::from_millis(10);

pub(super) struct Session {
    pub subscription: Subscription,
    pub client: Client,
    pub board: Arc<Board>,
    pub outage: Outage,
    lag_gauges: LagGauges,
    /// Keeps an older commit from overtaking a newer one.
    committing: Mutex<()>,
}

impl Session {
    pub fn new(subscription: Subscription, board: Arc<Board>, context: &Context) -> Result<Self> {
        subscription.validate()?;
        let client = Client::new(&subscription)?;
        subscription.kafka.check()?;
        client.subscribe()?;
        Ok(Self {
            subscription,
            client,
            board,
            outage: Outage::default(),
            lag_gauges: LagGauges::new(context),
            committing: Mutex::new(()),
        })
    }

    /// Works until the board closes, then sends the outcome of the last commit and leaves.
    pub fn run(&self, last_commit: &Sender<Result<()>>) {
        thread::scope(|scope| {
            let _alarm = PanicAlarm(&self.board);
            // Both block for seconds in an outage, which must not hold up the polling.
            scope.spawn(|| self.keep_committing());
            scope.spawn(|| self.keep_watch());
            if let Err(fault) = Fetcher::new(self).run() {
                self.board.fail(fault.to_string());
            }
            // After a fault, acks still come in until the tasks close.
            while self.board.sleep(WATCH_INTERVAL) {}
            let _ = last_commit.send(self.commit_last());
            self.client.leave();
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
        Ok(self.client.commit(&moved)?)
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
            self.outage.note(Duty::Commit, &outcome);
            if let Err(error) = outcome {
                tracing::warn!("cannot commit to {}: {error}", self.subscription.kafka);
                self.board.sleep(RETRY_INTERVAL);
            }
        }
    }

    fn commit_last(&self) -> Result<()> {
        let settled = |claim: &Claim| (!claim.is_suspended()).then(|| claim.settled.get());
        self.commit(settled)?;
        let behind =
            |claim: &Arc<Claim>| claim.settled.get() > claim.committed.get().max(claim.span.start);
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
            let outcome = self.probe();
            self.outage.note(Duty::Read, &outcome);
        }
    }

    /// Asks each leader for its partitions' ends, which gives the lag and proves it reachable.
    fn probe(&self) -> Result<()> {
        let claims = self.board.claims();
        let partitions: Vec<_> = claims.iter().map(|claim| claim.partition.clone()).collect();
        let ends = self.client.edge(&partitions, Offset::End)?;
        let measure = |(claim, end): (&Arc<Claim>, i64)| PartitionLag {
            topic: claim.partition.topic.clone(),
            partition: claim.partition.number,
            position: claim.settled.get(),
            end,
        };
        let lags: Vec<_> = claims.iter().zip(ends).map(measure).collect();
        self.lag_gauges.report(&lags);
        if let Some(lag) = &self.subscription.lag {
            lag.report(lags);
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

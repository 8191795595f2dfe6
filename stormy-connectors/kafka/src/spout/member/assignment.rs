//! Turns the group's rebalances into claims.
//!
//! A revoked claim is only suspended. If its partition comes straight back, as after an outage
//! or when another member takes other partitions, reading goes on where it was and nothing repeats.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::consumer::Consumer;
use stormy::Result;

use super::claim::{Claim, Partition};
use super::inlet::Inlet;
use super::outage::Duty;
use super::session::Session;
use super::start::{self, Survey};
use crate::spout::positions::Position;
use crate::spout::subscription::Topics;

/// How long a rebalance waits for the acks of emitted records, which a new owner would repeat.
const HANDOVER: Duration = Duration::from_secs(5);
const JOINING: &str = "the group has not assigned the partitions";

pub(super) struct Assignment<'a> {
    session: &'a Session,
    claims: Vec<Arc<Claim>>,
    serials: u32,
    rejoined: bool,
}

impl<'a> Assignment<'a> {
    pub fn new(session: &'a Session) -> Self {
        let assignment = Self {
            session,
            claims: Vec::new(),
            serials: 0,
            rejoined: false,
        };
        if session.tenure.is_none() {
            assignment.expect_partitions();
        }
        assignment
    }

    pub fn len(&self) -> usize {
        self.claims.len()
    }

    pub fn active(&self) -> impl Iterator<Item = &Arc<Claim>> {
        self.claims.iter().filter(|claim| !claim.is_suspended())
    }

    /// Starts fetching the claims that a tenure has added to the board.
    pub fn adopt(&mut self, inlet: &Inlet<'_>) -> Result<()> {
        let new = self.session.board.claims().split_off(self.claims.len());
        if !new.is_empty() {
            new.iter().try_for_each(|it| inlet.admit(&it.partition))?;
            let starts = new.iter().map(|it| (&it.partition, it.fetched.get()));
            self.session.client.add(starts)?;
            self.claims.extend(new);
        }
        Ok(())
    }

    pub fn assign(&mut self, partitions: &[Partition], inlet: &Inlet<'_>) -> Result<()> {
        let Session {
            client,
            board,
            subscription,
            outage,
            ..
        } = self.session;
        if client.is_static && !client.is_cooperative() && !self.rejoined {
            // A member that replaces a dead one is handed its old assignment, though topics or
            // partitions may have changed since. Joining again gets a fresh one.
            self.rejoined = true;
            client.assign([])?;
            return client.subscribe();
        }
        let Some(surveys) = self.survey(partitions)? else {
            return Ok(client.assign([])?);
        };
        outage.end(Duty::Join);

        let returns = |claim: &Claim| {
            let Ok(at) = partitions.binary_search(&claim.partition) else {
                return false;
            };
            let ours = claim.settled.get().max(claim.committed.get());
            // A commit beyond ours means that another member has read on meanwhile.
            surveys[at].commit.is_none_or(|it| it.offset <= ours)
        };
        self.claims.retain(|it| !it.is_suspended() || returns(it));

        let at_launch = board.revision() == 0;
        let mut starts = Vec::new();
        for (partition, survey) in partitions.iter().zip(&surveys) {
            let claim = match self
                .claims
                .iter()
                .find(|claim| claim.partition == *partition)
            {
                Some(claim) => claim.clone(),
                None => self.claim(partition, survey, at_launch)?,
            };
            inlet.admit(partition)?;
            starts.push((partition, claim.fetched.get()));
            // The outage may have cost the broker our last commit.
            claim.committed.set(-1);
            claim.set_suspended(false);
        }
        client.assign(starts)?;
        board.publish(self.claims.clone());
        tracing::info!(
            group = subscription.group,
            partitions = self.claims.len(),
            "reading from Kafka"
        );
        // Until a start at "latest" is committed, a crash would move it.
        self.commit(|claim| claim.committed.get() < 0);
        Ok(())
    }

    pub fn revoke(&mut self, partitions: &[Partition]) -> Result<()> {
        let Session { client, board, .. } = self.session;
        let is_revoked = |claim: &Claim| partitions.binary_search(&claim.partition).is_ok();
        let revoked: Vec<_> = self
            .active()
            .filter(|claim| is_revoked(claim))
            .cloned()
            .collect();
        revoked.iter().for_each(|claim| claim.set_suspended(true));

        if !client.consumer.assignment_lost() {
            let started = Instant::now();
            while revoked
                .iter()
                .any(|claim| claim.settled.get() < claim.emitted.get())
                && started.elapsed() < HANDOVER
                && board.sleep(Duration::from_millis(5))
            {}
            self.commit(is_revoked);
        }
        if !client.is_cooperative() {
            self.expect_partitions();
        }
        Ok(client.unassign(partitions)?)
    }

    /// Gives a new claim to the task that has the fewest.
    fn claim(
        &mut self,
        partition: &Partition,
        survey: &Survey,
        at_launch: bool,
    ) -> Result<Arc<Claim>> {
        let subscription = &self.session.subscription;
        let start = Position::at(survey.start(subscription, at_launch));
        let span = survey.span(subscription, partition, start)?;
        let load = |task: &usize| {
            self.claims
                .iter()
                .filter(|claim| claim.task == *task)
                .count()
        };
        let task = (0..self.session.board.tasks())
            .min_by_key(load)
            .unwrap_or(0);
        self.serials += 1;
        let claim = Arc::new(Claim::new(self.serials, partition.clone(), span, task));
        self.claims.push(claim.clone());
        Ok(claim)
    }

    /// Asks until the cluster answers, or with `None` until the member closes.
    fn survey(&self, partitions: &[Partition]) -> Result<Option<Vec<Survey>>> {
        let Session {
            client,
            board,
            subscription,
            outage,
            ..
        } = self.session;
        loop {
            let commits = client.committed(partitions);
            match commits.and_then(|it| start::survey(client, partitions, &it, subscription.start))
            {
                Ok(surveys) => return Ok(Some(surveys)),
                Err(error) => outage.begin(Duty::Join, error),
            }
            self.session.check_outage()?;
            if !board.sleep(Duration::from_millis(100)) {
                return Ok(None);
            }
        }
    }

    /// A failure here costs at most some repeats, and the periodic commit tries again.
    fn commit(&self, chosen: impl Fn(&Claim) -> bool) {
        if let Err(error) = self
            .session
            .commit(|claim| chosen(claim).then(|| claim.settled.get()))
        {
            tracing::warn!(
                "cannot commit to {} during a rebalance: {error}",
                self.session.subscription.kafka
            );
        }
    }

    /// Starts the outage clock, unless a pattern may rightly match nothing for a long time.
    fn expect_partitions(&self) {
        let subscription = &self.session.subscription;
        if matches!(subscription.topics, Topics::Named(_)) || subscription.until_end {
            self.session.outage.begin(Duty::Join, JOINING);
        }
    }
}

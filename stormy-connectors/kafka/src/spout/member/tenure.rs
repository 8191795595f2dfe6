//! One task's partitions in a run with checkpoints.
//!
//! The group assigns nothing. A partition's task follows from its name and the number of tasks, and its
//! position from the checkpoint, so tasks have nothing to agree on and a restart waits for nobody.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use stormy::{Context, Result};

use super::board::Board;
use super::catalog::Topic;
use super::claim::{Claim, Partition};
use super::client::{Client, Commit};
use super::lease::{Holding, Lease};
use super::start::{self, Refusal};
use crate::spout::positions::{Legacy, Position, Positions};
use crate::spout::subscription::{Guarantee, Resume, Subscription, Topics};

/// The number of the empty checkpoint that a series starts with.
const FIRST_CHECKPOINT: u64 = 1;

pub(super) struct Tenure {
    pub lease: Lease,
    pub task: usize,
    pub tasks: usize,
    subscription: Subscription,
    legacy: Legacy,
    /// Where the checkpoint has this task's partitions.
    restored: BTreeMap<Partition, Position>,
    source: Mutex<Source>,
}

#[derive(Default)]
struct Source {
    cluster_id: String,
    topic_ids: BTreeMap<String, String>,
}

impl Tenure {
    pub fn new(subscription: &Subscription, legacy: Legacy, context: &Context) -> Result<Self> {
        if subscription.guarantee == Guarantee::AtMostOnce {
            return Err("Guarantee::AtMostOnce cannot be kept by a run that goes back to its last checkpoint; choose another, or run `without_checkpoints`".into());
        }
        let mut tenure = Self {
            lease: Lease::new(subscription, context.task_index(), legacy.checkpoint)?,
            task: context.task_index(),
            tasks: context.task_count(),
            subscription: subscription.clone(),
            legacy,
            restored: BTreeMap::new(),
            source: Mutex::default(),
        };
        for positions in &tenure.legacy.positions {
            let (then, now) = (&positions.topics, subscription.topics.to_string());
            if *then != now {
                return Err(tenure.changed(&format!("it read {then}, and now reads {now}")));
            }
            let own = positions.partitions.iter().filter(|it| tenure.owns(&it.0));
            let own: Vec<_> = own.cloned().collect();
            tenure.restored.extend(own);
            let source = tenure.source.get_mut();
            source.cluster_id.clone_from(&positions.cluster_id);
            source.topic_ids.extend(positions.topic_ids.clone());
        }
        Ok(tenure)
    }

    /// Checks that the source is still the same, and claims those of the task's partitions that are new.
    pub fn look(&self, client: &Client, board: &Board) -> Result<()> {
        let topics = client.topics()?;
        let (mut claims, at_launch) = (board.claims(), board.revision() == 0);
        // rdkafka leaks each id that it gives. Later, the topics' ids tell of another cluster.
        if at_launch {
            self.check_cluster(client.cluster_id()?)?;
        }
        self.check_topics(&topics)?;
        let partitions = topics.iter().flat_map(|topic| {
            (0..topic.partitions).map(|number| Partition {
                topic: topic.name.clone(),
                number,
            })
        });
        let is_new = |it: &Partition| claims.iter().all(|claim| claim.partition != *it);
        let new: Vec<_> = partitions
            .filter(|it| self.owns(it) && is_new(it))
            .collect();
        if !at_launch && (new.is_empty() || self.subscription.until_end) {
            return Ok(());
        }

        let commits = self.lease.await_vacancy(client, &new)?;
        let commits = commits.into_iter().map(|commit| self.heed(commit));
        let commits = commits.collect::<Result<Vec<_>>>()?;
        let surveys = start::survey(client, &new, &commits, self.subscription.start)?;
        let is_fresh = at_launch && self.legacy.positions.is_empty();
        let mut holdings = BTreeMap::new();
        for (partition, survey) in new.into_iter().zip(surveys) {
            let note = survey.commit.and_then(|commit| commit.note);
            let position = self.restored.get(&partition).cloned().unwrap_or_else(|| {
                Position::at(match (survey.commit, note) {
                    (_, Some(note)) if note.checkpoint.number > self.legacy.checkpoint.number => {
                        note.origin
                    }
                    (Some(commit), _) => commit.offset,
                    (None, _) => survey.uncommitted_start(&self.subscription, is_fresh),
                })
            });
            let span = survey.span(&self.subscription, &partition, position)?;
            let offset = span.start.oldest();
            let origin = note.map_or(offset, |note| note.origin);
            holdings.insert(partition.clone(), Holding { origin, offset });
            let serial = u32::try_from(claims.len())? + 1;
            claims.push(Arc::new(Claim::new(serial, partition, span, 0)));
        }
        // Also keeps a crash before the next checkpoint from moving a start at "latest".
        self.lease.extend(client, holdings)?;
        let group = &self.subscription.group;
        tracing::info!(group, partitions = claims.len(), "reading from Kafka");
        board.publish(claims);
        Ok(())
    }

    /// The task's snapshot, given where it is in the partitions that it reads.
    pub fn positions(&self, current: Vec<(Partition, Position)>) -> Positions {
        let mut partitions = self.restored.clone();
        partitions.extend(current);
        let source = self.source.lock();
        Positions {
            cluster_id: source.cluster_id.clone(),
            topics: self.subscription.topics.to_string(),
            topic_ids: source.topic_ids.clone(),
            partitions: partitions.into_iter().collect(),
        }
    }

    /// A topic's partitions go to the tasks in turn, from one that its name picks.
    fn owns(&self, partition: &Partition) -> bool {
        let first = crc32fast::hash(partition.topic.as_bytes()) as usize % self.tasks;
        (first + partition.number as usize) % self.tasks == self.task
    }

    fn check_cluster(&self, cluster_id: String) -> Result<()> {
        let mut source = self.source.lock();
        if !source.cluster_id.is_empty() && source.cluster_id != cluster_id {
            let (then, kafka) = (&source.cluster_id, &self.subscription.kafka);
            return Err(self.changed(&format!(
                "it read the cluster {then}, and {kafka} is now the cluster {cluster_id}"
            )));
        }
        source.cluster_id = cluster_id;
        Ok(())
    }

    fn check_topics(&self, topics: &[Topic]) -> Result<()> {
        let mut source = self.source.lock();
        for Topic { name, id, .. } in topics {
            if source.topic_ids.entry(name.clone()).or_insert(id.clone()) != id {
                return Err(self.changed(&format!("topic {name} was deleted and created again")));
            }
        }
        let is_missing = |name: &&String| topics.iter().all(|topic| topic.name != **name);
        let mut deleted = source.topic_ids.keys().filter(is_missing);
        let Topics::Named(names) = &self.subscription.topics else {
            deleted.for_each(|name| self.lease.drop_topic(name));
            return Ok(());
        };
        match (deleted.next(), names.iter().find(is_missing)) {
            (Some(name), _) => Err(self.changed(&format!("topic {name} was deleted"))),
            (None, Some(name)) if self.subscription.until_end => {
                Err(Refusal(format!("topic {name} does not exist")).into())
            }
            _ => Ok(()),
        }
    }

    /// What counts of a commit. A note is left on it only if it is of this series.
    fn heed(&self, commit: Option<Commit>) -> Result<Option<Commit>> {
        let Legacy {
            checkpoint: ours,
            place,
            has_publisher,
            ..
        } = &self.legacy;
        let group = &self.subscription.group;
        let fault = match commit.and_then(|commit| Some(commit.note?.checkpoint)) {
            Some(theirs) if theirs.series == ours.series => {
                if theirs.number <= ours.number || !has_publisher {
                    return Ok(commit);
                }
                format!(
                    "the offsets of the group {group} belong to checkpoint {}, which is missing from {place}; going on from checkpoint {} would publish results twice, so put the missing one back",
                    theirs.number, ours.number
                )
            }
            _ if self.subscription.resume == Resume::Never => return Ok(None),
            // A run that ended before it had any state has only marked its start.
            Some(theirs) if theirs.number > FIRST_CHECKPOINT || *has_publisher => format!(
                "the offsets of the group {group} belong to checkpoint {theirs}, which is not in {place}, so the state that goes with them is missing; run with the checkpoints that the group last had, or, to start afresh, use another group, reset this one's offsets or set Resume::Never"
            ),
            _ => return Ok(commit.map(|it| Commit { note: None, ..it })),
        };
        Err(Refusal(fault).into())
    }

    fn changed(&self, how: &str) -> stormy::Error {
        let place = &self.legacy.place;
        Refusal(format!(
            "the source has changed since the checkpoint in {place}: {how}; change it back, or start afresh with a new place for checkpoints"
        ))
        .into()
    }
}

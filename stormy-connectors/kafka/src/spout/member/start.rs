//! Decides where the reading of a newly assigned partition starts.

use std::fmt;
use std::time::UNIX_EPOCH;

use rdkafka::Offset;
use stormy::Result;

use super::claim::{Partition, Span};
use super::client::{Client, Commit};
use crate::spout::positions::Position;
use crate::spout::subscription::{Resume, Start, Subscription};

/// A fault that waiting cannot mend.
#[derive(Debug)]
pub(super) struct Refusal(pub String);

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Refusal {}

/// What the cluster says about one partition.
#[derive(Clone, Copy)]
pub(super) struct Survey {
    pub commit: Option<Commit>,
    /// Whether the group has commits for this topic, so that a partition with none is a new one.
    topic_is_known: bool,
    first: i64,
    end: i64,
    /// Where the subscription's [`Start`] points.
    start: i64,
}

pub(super) fn survey(
    client: &Client,
    partitions: &[Partition],
    commits: &[Option<Commit>],
    start: Start,
) -> Result<Vec<Survey>> {
    let firsts = client.edge(partitions, Offset::Beginning)?;
    // Asked before the time, so that a record written in between is not skipped.
    let ends = client.edge(partitions, Offset::End)?;
    let starts = match start {
        Start::Earliest => firsts.clone(),
        Start::Latest => ends.clone(),
        Start::At(time) => {
            let millis = time
                .duration_since(UNIX_EPOCH)
                .unwrap_or_default()
                .as_millis();
            let found = client.look_up(partitions, Offset::Offset(millis.try_into()?))?;
            found
                .iter()
                .zip(&ends)
                .map(|(found, &end)| found.unwrap_or(end))
                .collect()
        }
    };
    let is_known = |topic: &str| {
        (partitions.iter().zip(commits)).any(|(it, commit)| commit.is_some() && it.topic == topic)
    };
    let survey = |(i, partition): (usize, &Partition)| Survey {
        commit: commits[i],
        topic_is_known: is_known(&partition.topic),
        first: firsts[i],
        end: ends[i],
        start: starts[i],
    };
    Ok(partitions.iter().enumerate().map(survey).collect())
}

impl Survey {
    /// Where a member of the group starts. `at_launch` is whether this is the run's first assignment.
    pub fn start(&self, subscription: &Subscription, at_launch: bool) -> i64 {
        match self.commit {
            _ if at_launch && subscription.resume == Resume::Never => self.start,
            Some(commit) => commit.offset,
            None => self.uncommitted_start(subscription, at_launch),
        }
    }

    pub fn uncommitted_start(&self, subscription: &Subscription, at_launch: bool) -> i64 {
        // All of a partition added since the group started is later than "latest" was.
        if subscription.start == Start::Latest && (self.topic_is_known || !at_launch) {
            self.first
        } else {
            self.start
        }
    }

    /// What to read from `start` on, unless some of it is lost.
    pub fn span(
        &self,
        subscription: &Subscription,
        partition: &Partition,
        mut start: Position,
    ) -> Result<Span> {
        let offsets = [start.oldest(), start.next];
        if let Some(loss) = offsets.iter().find_map(|it| self.loss(partition, *it)) {
            if !subscription.skip_lost_records {
                return Err(Refusal(refusal(&loss)).into());
            }
            start.retries.retain(|offset, _| *offset >= self.first);
            if !(self.first..=self.end).contains(&start.next) {
                start = Position::at(self.first);
            }
            tracing::warn!("{loss}; going on from offset {}", start.oldest());
        }
        Ok(Span {
            start,
            end: if subscription.until_end {
                self.end
            } else {
                i64::MAX
            },
            written: self.end,
        })
    }

    /// Says what is missing if reading cannot go on at `offset`.
    pub fn loss(&self, partition: &Partition, offset: i64) -> Option<String> {
        if offset < self.first {
            let last = self.first - 1;
            Some(format!(
                "{partition}: offsets {offset} to {last} were deleted before they were read"
            ))
        } else if offset > self.end {
            let end = self.end;
            Some(format!(
                "{partition}: reading is at offset {offset}, but the log was cut back to {end}"
            ))
        } else {
            None
        }
    }
}

pub(super) fn refusal(loss: &str) -> String {
    format!(
        "{loss}. To accept the loss, set Subscription::skip_lost_records or, in a run without checkpoints, reset the group's offsets"
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Kafka;

    #[test]
    fn latest_skips_the_backlog_of_a_new_group_only() {
        let subscription = Kafka::new("").subscribe("g", ["t"]).start(Start::Latest);
        let start = |commit, topic_is_known, at_launch| {
            let survey = Survey {
                commit,
                topic_is_known,
                first: 2,
                end: 9,
                start: 9,
            };
            survey.start(&subscription, at_launch)
        };
        assert_eq!(start(None, false, true), 9);
        assert_eq!(
            start(
                Some(Commit {
                    offset: 5,
                    note: None
                }),
                true,
                true
            ),
            5
        );
        assert_eq!(start(None, true, true), 2, "added while no run was up");
        assert_eq!(start(None, false, false), 2, "added during the run");
    }
}

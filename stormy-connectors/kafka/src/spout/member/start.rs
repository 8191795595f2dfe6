//! Decides where the reading of a newly assigned partition starts.

use std::time::UNIX_EPOCH;

use rdkafka::Offset;
use stormy::Result;

use super::claim::{Partition, Span};
use super::client::{Client, Commit};
use crate::spout::subscription::{Resume, Start, Subscription};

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
    start: Start,
) -> Result<Vec<Survey>> {
    let commits = client.committed(partitions)?;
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
        (partitions.iter().zip(&commits)).any(|(it, commit)| commit.is_some() && it.topic == topic)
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
    /// `at_launch` is whether this is the run's first assignment.
    pub fn span(
        &self,
        subscription: &Subscription,
        partition: &Partition,
        at_launch: bool,
    ) -> Result<Span> {
        let afresh = at_launch && subscription.resume == Resume::Never;
        let (origin, start) = match self.commit {
            _ if afresh => (self.start, self.start),
            Some(commit) if subscription.resume == Resume::Replay => (commit.origin, commit.origin),
            Some(commit) => (commit.origin, commit.offset),
            // All of a partition added since the group started is later than "latest" was.
            None if subscription.start == Start::Latest && (self.topic_is_known || !at_launch) => {
                (self.first, self.first)
            }
            None => (self.start, self.start),
        };
        let end = if subscription.until_end {
            self.end
        } else {
            i64::MAX
        };
        match self.loss(partition, start) {
            None => Ok(Span { origin, start, end }),
            Some(loss) if subscription.skip_lost_records => {
                tracing::warn!("{loss}; going on from offset {}", self.first);
                Ok(Span {
                    origin: origin.min(self.first),
                    start: self.first,
                    end,
                })
            }
            Some(loss) => Err(refusal(&loss).into()),
        }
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
        "{loss}. To accept the loss, reset the group's offsets or set Subscription::skip_lost_records"
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Kafka;

    #[test]
    fn latest_skips_the_backlog_of_a_new_group_only() {
        let subscription = Kafka::new("").subscribe("g", ["t"]).start(Start::Latest);
        let partition = Partition {
            topic: "t".into(),
            number: 0,
        };
        let start = |commit, topic_is_known, at_launch| {
            let survey = Survey {
                commit,
                topic_is_known,
                first: 2,
                end: 9,
                start: 9,
            };
            survey
                .span(&subscription, &partition, at_launch)
                .unwrap()
                .start
        };
        assert_eq!(start(None, false, true), 9);
        assert_eq!(
            start(
                Some(Commit {
                    offset: 5,
                    origin: 3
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

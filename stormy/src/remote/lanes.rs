//! The lanes that leave and enter this process. Each has its own credit, so one that is full or waits
//! at a barrier holds up no other.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use super::frame::{LaneId, Message, Piece};
use super::loans::Loans;
use super::muster::Hosts;
use super::peers::Peers;
use super::vetting::crossings;
use crate::error::{Result, RunError};
use crate::executor::task::Assignment;
use crate::run::shared::{Run, TaskState};
use crate::topology::lower::Plan;
use crate::tracking::lineage::Anchor;
use crate::transport::crossing::{Amount, Export, Import, Unpacking};
use crate::transport::lane::LaneSpec;
use crate::transport::signal::Signal;

/// How many bytes may be on their way in all the lanes of a run, and in one.
const RUN_BUDGET: u64 = 16 << 20;
const LANE_BUDGET: std::ops::RangeInclusive<u64> = 8 << 10..=1 << 20;

#[derive(Default)]
pub(super) struct Lanes {
    outgoing: HashMap<LaneId, Outgoing>,
    incoming: HashMap<LaneId, Incoming>,
}

struct Outgoing {
    lane: Box<dyn Export>,
    host: u32,
    receiver: Arc<TaskState>,
    spec: LaneSpec,
    sent: Amount,
    credited: Amount,
}

impl Outgoing {
    /// How much it may send, if it has anything to.
    fn allowance(&mut self) -> Option<Amount> {
        let budget =
            (RUN_BUDGET / self.spec.in_run as u64).clamp(*LANE_BUDGET.start(), *LANE_BUDGET.end());
        let window = self.spec.window(&self.receiver, self.credited.tuples);
        let allowed = Amount {
            tuples: window.saturating_sub(self.sent.tuples - self.credited.tuples),
            bytes: budget.saturating_sub(self.sent.bytes - self.credited.bytes),
        };
        (allowed.tuples > 0 && allowed.bytes > 0 && self.lane.has_input()).then_some(allowed)
    }
}

struct Incoming {
    lane: Box<dyn Import>,
    host: u32,
    receiver: Arc<TaskState>,
    queue: VecDeque<(Amount, Waiting)>,
    passed: Amount,
}

enum Waiting {
    Tuples(Unpacking),
    Signal(Signal),
}

impl Lanes {
    /// Takes over the lanes into tasks that are elsewhere, and adds those from there to the tasks here.
    pub fn new(
        plan: &Plan<'_>,
        hosts: &Hosts,
        here: u32,
        assignments: &mut [Assignment],
    ) -> Result<Self, RunError> {
        let (codecs, tasks, mut lanes) =
            (crossings(plan)?, &plan.run.roster().tasks, Self::default());
        let positions = |component: usize| {
            (0..plan.members[component].tasks.len())
                .map(move |task| hosts.position(component, task))
        };
        for (index, link) in plan.links.iter().enumerate() {
            let spec = plan.lane_spec(link);
            for (from, to) in
                positions(link.from).flat_map(|from| positions(link.to).map(move |to| (from, to)))
            {
                let id = LaneId {
                    link: index as u32,
                    sender: from as u32,
                    receiver: to as u32,
                };
                let receiver = Arc::clone(&tasks[to]);
                match [from, to]
                    .map(|task| Some(hosts.addresses[task]).filter(|&host| host != here))
                {
                    [None, Some(host)] => {
                        // They were wired in this same order.
                        let lane = link
                            .crossing
                            .export(&codecs, assignments[to].lanes.remove(0));
                        let (sent, credited) = Default::default();
                        lanes.outgoing.insert(
                            id,
                            Outgoing {
                                lane,
                                host,
                                receiver,
                                spec,
                                sent,
                                credited,
                            },
                        );
                    }
                    [Some(host), None] => {
                        let (lane, end) =
                            link.crossing
                                .import(&codecs, [&tasks[from], &receiver], spec);
                        assignments[to].lanes.push(plan.loose_lane(link, end));
                        let (queue, passed) = Default::default();
                        lanes.incoming.insert(
                            id,
                            Incoming {
                                lane,
                                host,
                                receiver,
                                queue,
                                passed,
                            },
                        );
                    }
                    _ => {}
                }
            }
        }
        Ok(lanes)
    }

    pub fn has_output(&mut self) -> bool {
        self.outgoing
            .values_mut()
            .any(|lane| lane.allowance().is_some())
    }

    /// Sends what the tasks here have emitted, and returns how many bytes that was.
    pub fn export(&mut self, run: &Run, loans: &mut Loans, peers: &mut Peers) -> Result<u64> {
        let mut bytes = 0;
        for (&id, outgoing) in &mut self.outgoing {
            let Some(allowed) = outgoing.allowance() else {
                continue;
            };
            let (runs, signals) = outgoing.lane.read(allowed, run.slice())?;
            let tuples = runs.into_iter().map(|packed| Piece::Tuples {
                origin: packed
                    .origin
                    .map(|lineage| loans.lend(&lineage, outgoing.receiver.component)),
                count: packed.count,
                bytes: packed.bytes.into(),
            });
            for piece in tuples.chain(signals.into_iter().map(Piece::Signal)) {
                outgoing.sent += piece.amount();
                bytes += piece.amount().bytes;
                peers.send(outgoing.host, &Message::Lane(id, piece));
            }
        }
        Ok(bytes)
    }

    pub fn credit(&mut self, id: LaneId, credited: Amount, pace: u64) -> Result<()> {
        let is_owed = |lane: &&mut Outgoing| {
            credited.tuples <= lane.sent.tuples && credited.bytes <= lane.sent.bytes
        };
        let lane = self
            .outgoing
            .get_mut(&id)
            .filter(is_owed)
            .ok_or("there is credit for what was never sent")?;
        lane.credited = credited;
        lane.receiver.pace.set(pace);
        Ok(())
    }

    pub fn receive(&mut self, id: LaneId, piece: Piece, loans: &mut Loans) -> Result<()> {
        let incoming = self
            .incoming
            .get_mut(&id)
            .ok_or("there are tuples for a lane that does not end here")?;
        let amount = piece.amount();
        let waiting = match piece {
            Piece::Signal(signal) => Waiting::Signal(signal),
            Piece::Tuples {
                origin,
                count,
                bytes,
            } => Waiting::Tuples(Unpacking {
                messages: origin.as_ref().map_or(0, |origin| origin.messages.into()),
                anchor: Anchor {
                    lineage: origin
                        .map(|origin| loans.borrow(origin, incoming.host))
                        .transpose()?,
                    message: 0,
                },
                left: count,
                bytes,
            }),
        };
        incoming.queue.push_back((amount, waiting));
        Ok(())
    }

    /// Gives the tasks here what they have room for, and returns how many bytes that was.
    pub fn import(&mut self, peers: &mut Peers) -> Result<u64> {
        let mut bytes = 0;
        for (&id, incoming) in &mut self.incoming {
            let before = incoming.passed;
            while let Some((amount, waiting)) = incoming.queue.front_mut()
                && match waiting {
                    Waiting::Tuples(tuples) => incoming.lane.push(tuples)?,
                    Waiting::Signal(signal) => incoming.lane.signal(*signal),
                }
            {
                incoming.passed += *amount;
                incoming.queue.pop_front();
            }
            if incoming.passed != before {
                bytes += incoming.passed.bytes - before.bytes;
                peers.send(
                    incoming.host,
                    &Message::Credit(id, incoming.passed, incoming.receiver.pace.get()),
                );
            }
        }
        Ok(bytes)
    }
}

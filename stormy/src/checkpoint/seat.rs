//! One task's side of checkpoints: restoring, handing in its part, and committing.

use std::sync::Arc;

use super::board::{Board, Submission};
use super::format::Part;
use super::participant::{AnyParticipant, CheckpointId, Heritage, Role};
use crate::error::{Result, WithSources};
use crate::run::context::Context;
use crate::run::step::Step;
use crate::state::stored::{Section, Share, Sieve, Stored};
use crate::transport::signal::Barrier;
use crate::tuple::hash::{KeyHasher, KeyMask};

/// All of a task that a checkpoint keeps.
pub(crate) struct Belongings<'a> {
    pub own: AnyParticipant<'a>,
    pub tables: Vec<&'a mut dyn Stored>,
}

/// What a component starts from.
pub(crate) struct Legacy {
    pub checkpoint: CheckpointId,
    pub place: String,
    /// For each task that it had, the parts of each file in turn. A new component had none.
    pub tasks: Vec<Vec<Part>>,
    pub route: Route,
    pub old_route: String,
    pub hasher: KeyHasher,
}

/// Which task a key goes to.
#[derive(Clone)]
pub(crate) struct Route {
    pub text: String,
    pub owner: Owner,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Owner {
    /// The one that this part of the key hashes to.
    Hashed(KeyMask),
    First,
    /// The bolt has no key, so what a task has is its own.
    Each,
}

pub(crate) struct Seat {
    board: Arc<Board>,
    /// The task's position in the roster.
    index: usize,
    context: Context,
    series: u64,
    legacy: Option<Arc<Legacy>>,
    /// Whether any component of the run publishes.
    pub publishes: bool,
    /// Whether the component had emitted its final results, and has had no input since.
    pub finished: bool,
    round: u64,
    uncommitted: bool,
}

impl Seat {
    pub fn new(
        board: Arc<Board>,
        index: usize,
        context: Context,
        legacy: Arc<Legacy>,
        publishes: bool,
    ) -> Self {
        let last = legacy.tasks.iter().filter_map(|parts| parts.last());
        Self {
            finished: !legacy.tasks.is_empty() && last.clone().all(|part| part.finished),
            series: legacy.checkpoint.series,
            legacy: Some(legacy),
            board,
            index,
            context,
            publishes,
            round: 0,
            uncommitted: false,
        }
    }

    fn share(&self) -> Share {
        Share {
            task: self.context.task_index(),
            tasks: self.context.task_count(),
        }
    }

    /// Returns the watermark that the component had.
    pub fn restore(&mut self, belongings: Belongings<'_>) -> Result<Option<i64>> {
        let legacy = self.legacy.take().expect("restored once");
        self.restore_from(&legacy, belongings).map_err(|error| {
            let (number, place) = (legacy.checkpoint.number, &legacy.place);
            format!(
                "cannot start from checkpoint {number} in {place}: {}",
                WithSources(&*error)
            )
            .into()
        })
    }

    fn restore_from(&self, legacy: &Legacy, belongings: Belongings<'_>) -> Result<Option<i64>> {
        let last = legacy.tasks.iter().filter_map(|parts| parts.last());
        let rerouted = legacy.old_route != legacy.route.text && legacy.tasks.len() > 1;
        let heritage = Heritage {
            checkpoint: legacy.checkpoint,
            place: &legacy.place,
            publishes: self.publishes,
            share: self.share(),
            snapshots: &last.clone().map(|part| &part.own[..]).collect::<Vec<_>>(),
            rerouted: rerouted.then_some((&legacy.old_route, &legacy.route.text)),
        };
        if legacy.route.owner == Owner::Each && !belongings.tables.is_empty() {
            heritage.own()?;
        }
        for (index, table) in belongings.tables.into_iter().enumerate() {
            self.restore_table(legacy, index, table)?;
        }
        if let Some(mut own) = belongings.own {
            let had_none = own.role() == Role::Stateless
                || heritage.snapshots.iter().all(|own| own.is_empty());
            own.restore(Heritage {
                snapshots: if had_none { &[] } else { heritage.snapshots },
                ..heritage
            })?;
        }
        Ok(last.filter_map(|part| part.watermark).max())
    }

    fn restore_table(&self, legacy: &Legacy, index: usize, table: &mut dyn Stored) -> Result<()> {
        let (reader, tasks) = (self.share(), legacy.tasks.len());
        let routed_alike = legacy.old_route == legacy.route.text;
        let (part, sharers) = match legacy.route.owner {
            Owner::Hashed(part) => (Some(part), reader.tasks),
            Owner::First | Owner::Each => (None, 1),
        };
        let may_have_ours = |&task: &usize| match legacy.route.owner {
            // Each task has one range of hashes.
            Owner::Hashed(_) if routed_alike => {
                task * reader.tasks < (reader.task + 1) * tasks
                    && (task + 1) * reader.tasks > reader.task * tasks
            }
            Owner::Hashed(_) => true,
            Owner::First => reader.task == 0,
            Owner::Each => reader.task == task,
        };
        let sections_of = |task: usize| -> Vec<&Section> {
            let parts = legacy.tasks[task].iter();
            let mut sections: Vec<_> = parts.filter_map(|part| part.tables.get(index)).collect();
            sections.split_off(
                sections
                    .iter()
                    .rposition(|section| section.whole)
                    .unwrap_or(0),
            )
        };
        let writers = (0..tasks).filter(|task| part.is_some() || may_have_ours(task));
        let keys =
            writers.filter_map(|task| sections_of(task).iter().map(|section| section.keys).max());
        table.open_journal(keys.sum::<u64>() as usize / sharers);
        for task in (0..tasks).filter(may_have_ours) {
            let sieve = Sieve {
                hasher: legacy.hasher,
                part,
                reader,
                writer: routed_alike.then_some(Share { task, tasks }),
            };
            for section in sections_of(task) {
                table.restore(section, sieve)?;
            }
        }
        Ok(())
    }

    /// The barrier that a spout has yet to send.
    pub fn take_request(&mut self) -> Option<Barrier> {
        let barrier = self.board.requested();
        (std::mem::replace(&mut self.round, barrier.round) != barrier.round).then_some(barrier)
    }

    /// Whether a spout has yet to send a barrier that a task is in need of.
    pub fn is_urged(&self) -> bool {
        self.round < self.context.run.urgent_round()
    }

    /// Whether `commit` has something to do.
    pub fn is_stored(&self) -> bool {
        self.uncommitted && self.board.stored[self.index].get() != 0
    }

    fn stored(&self) -> CheckpointId {
        CheckpointId {
            series: self.series,
            number: self.board.stored[self.index].get(),
        }
    }

    /// Whether word that its last part is stored has yet to come. From another process, the next barrier
    /// can overtake that.
    pub fn awaits_word(&self) -> bool {
        self.uncommitted && !self.is_stored()
    }

    pub fn commit(&mut self, own: AnyParticipant<'_>) -> Result<()> {
        self.uncommitted = false;
        own.map_or(Ok(()), |mut own| own.commit(self.stored()))
    }

    /// For a task that has ended: hands in its last part, and waits until that is committed.
    pub fn leave(&mut self, belongings: Belongings<'_>, watermark: Option<i64>) -> Result<Step> {
        if self.uncommitted {
            return Ok(Step::Wait(None));
        }
        if self.context.state.leaving.get() {
            return Ok(Step::Ended);
        }
        self.context.state.leaving.set(true);
        self.submit(None, belongings, watermark)
            .map(|()| Step::Worked)
    }

    /// Hands in the task's part for a barrier, or else its last.
    pub fn submit(
        &mut self,
        barrier: Option<Barrier>,
        belongings: Belongings<'_>,
        watermark: Option<i64>,
    ) -> Result<()> {
        let mut own = Vec::new();
        if let Some(mut participant) = belongings.own {
            // No barrier is asked for until the checkpoint before is stored.
            if self.uncommitted {
                participant.commit(self.stored())?;
            }
            participant.save(&mut own)?;
            if participant.role() == Role::Stateless {
                own.clear();
            }
        }
        let whole = barrier.is_none_or(|barrier| barrier.whole);
        let tables = belongings.tables.into_iter().map(|table| table.save(whole));
        let part = Part {
            own: own.into(),
            tables: tables
                .collect::<Result<_>>()
                .map_err(|error| format!("cannot write its state: {error}"))?,
            watermark,
            finished: self.finished,
        };
        if let Some(barrier) = barrier {
            self.context.state.round.set(barrier.round);
        }
        self.uncommitted = true;
        self.board.stored[self.index].set(0);
        self.board.parts.push(Submission {
            task: self.index,
            part,
            is_last: barrier.is_none(),
        });
        self.context.run.coordinator.ring();
        self.context.run.envoy.ring();
        Ok(())
    }
}

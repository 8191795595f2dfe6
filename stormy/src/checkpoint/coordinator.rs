//! Asks for checkpoints, gathers their parts, and stores them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;

use super::archive::Archive;
use super::board::Board;
use super::format::{Checkpoint, Layout, Part, Saved};
use crate::error::Result;
use crate::run::report::CheckpointReport;
use crate::run::shared::Run;
use crate::run::step::Step;

/// A restore reads every file back to the last whole one.
const LONGEST_CHAIN: usize = 128;
/// With fewer keys than this, increments save nothing worth a chain of files.
const FEW_KEYS: u64 = 1024;
/// How long a task may keep a checkpoint waiting before the log says so.
const PATIENCE: Duration = Duration::from_secs(30);

pub(crate) struct Coordinator {
    run: Arc<Run>,
    pub board: Arc<Board>,
    archive: Archive,
    series: u64,
    layouts: Vec<Layout>,
    slots: Vec<Slot>,
    /// When the checkpoint in progress was asked for.
    asked: Option<Instant>,
    due: Option<Instant>,
    warned: bool,
    /// How many keys the last checkpoint has, and how many records its files have. There is none to add
    /// to at first, as tasks and components may have changed.
    chain: Option<(u64, u64)>,
}

/// What is known of one task.
#[derive(Default)]
struct Slot {
    part: Option<Part>,
    /// Whether no checkpoint has `part` yet.
    is_new: bool,
    is_last: bool,
    /// What the last checkpoint has besides tables.
    stored: Option<(Bytes, bool)>,
}

impl Slot {
    fn has_changed(&self) -> bool {
        self.part
            .as_ref()
            .filter(|_| self.is_new)
            .is_some_and(|part| {
                part.tables.iter().any(|table| table.changed)
                    || self.stored.as_ref() != Some(&(part.own.clone(), part.finished))
            })
    }

    fn take(&mut self, whole: bool) -> Part {
        let mut part = match self.is_last {
            true => self.part.clone(),
            false => self.part.take(),
        }
        .expect("every task has submitted");
        self.stored = Some((part.own.clone(), part.finished));
        if !whole && !self.is_new {
            for table in part.tables.iter_mut().filter(|table| table.keys > 0) {
                (table.bytes, table.records, table.whole) = (Bytes::new(), 0, false);
            }
        }
        part
    }
}

impl Coordinator {
    pub fn new(run: &Arc<Run>, archive: Archive, series: u64, layouts: Vec<Layout>) -> Self {
        let tasks = run.roster().tasks.len();
        let interval = run.roster().settings.checkpoint_interval;
        Self {
            run: Arc::clone(run),
            board: Arc::new(Board::new(tasks)),
            archive,
            series,
            layouts,
            slots: (0..tasks).map(|_| Slot::default()).collect(),
            asked: None,
            due: run.clock.now().checked_add(interval),
            warned: false,
            chain: None,
        }
    }

    pub fn step(&mut self, now: Instant) -> Result<Step> {
        while let Some(submission) = self.board.parts.pop() {
            let slot = &mut self.slots[submission.task];
            (slot.part, slot.is_new, slot.is_last) =
                (Some(submission.part), true, submission.is_last);
        }
        let all_ended = self.slots.iter().all(|slot| slot.is_last);
        let Some(asked) = self.asked.or(all_ended.then_some(now)) else {
            let is_urged = self.board.requested().round < self.run.urgent_round();
            if is_urged || self.due.is_some_and(|due| due <= now) {
                self.ask(now);
                return Ok(Step::Worked);
            }
            return Ok(Step::Wait(self.due));
        };
        if let Some(late) = self.slots.iter().position(|slot| slot.part.is_none()) {
            if now >= asked + PATIENCE && !std::mem::replace(&mut self.warned, true) {
                let place = self.run.roster().tasks[late].place;
                tracing::warn!(
                    component = place.component,
                    task = place.task,
                    "a checkpoint has waited {PATIENCE:?} for this task"
                );
            }
            return Ok(Step::Wait((!self.warned).then(|| asked + PATIENCE)));
        }
        self.complete(asked, all_ended)?;
        Ok(if all_ended { Step::Ended } else { Step::Worked })
    }

    /// Whether the chain is long, or mostly records that later ones have replaced.
    fn needs_rewriting(&self) -> bool {
        let files = self.archive.chain().len();
        self.chain.is_none_or(|(keys, records)| {
            files >= LONGEST_CHAIN || files > 1 && records >= 2 * keys
        })
    }

    fn ask(&mut self, now: Instant) {
        let is_small = self.chain.is_some_and(|(keys, _)| keys < FEW_KEYS);
        self.board.request(is_small || self.needs_rewriting());
        (self.asked, self.warned) = (Some(now), false);
        self.run.wake_spouts();
    }

    fn complete(&mut self, asked: Instant, all_ended: bool) -> Result<()> {
        let worth_storing = self.needs_rewriting() || self.slots.iter().any(Slot::has_changed);
        let checkpoint = self.assemble(all_ended || self.board.requested().whole);
        let mut size = None;
        if worth_storing {
            size = Some(self.archive.add(&checkpoint)?);
            let sections = checkpoint.sections();
            let before = self.chain.filter(|_| !checkpoint.builds_on.is_empty());
            self.chain = Some((
                sections.clone().map(|section| section.keys).sum(),
                sections.map(|section| section.records).sum::<u64>()
                    + before.map_or(0, |(_, records)| records),
            ));
        }
        let number = *self.archive.chain().last().expect("a run starts from one");
        let now = self.run.clock.now();
        let last = self.run.last_checkpoint();
        self.run.note_checkpoint(CheckpointReport {
            number,
            keys: self.chain.map_or(0, |(keys, _)| keys),
            bytes: size.or(last.map(|last| last.bytes)).unwrap_or(0),
            took: now - asked,
            taken: now,
        });
        for (index, slot) in self.slots.iter_mut().enumerate() {
            if std::mem::take(&mut slot.is_new) {
                self.board.stored[index].set(number);
                self.run.roster().tasks[index].work.ring();
            }
        }
        // However slow checkpoints are, the flow gets time without one.
        let interval = self.run.roster().settings.checkpoint_interval;
        self.due = asked
            .checked_add(interval)
            .map(|due| due.max(now + interval / 2));
        self.asked = None;
        Ok(())
    }

    fn assemble(&mut self, whole: bool) -> Checkpoint {
        let roster = self.run.roster();
        let saved = self.layouts.iter().map(|layout| Saved {
            layout: layout.clone(),
            tasks: Vec::new(),
        });
        let mut checkpoint = Checkpoint {
            series: self.series,
            number: self.archive.next_number(),
            builds_on: Vec::new(),
            seed: roster.seed,
            components: saved.collect(),
        };
        for (task, slot) in roster.tasks.iter().zip(&mut self.slots) {
            checkpoint.components[task.component]
                .tasks
                .push(slot.take(whole));
        }
        if checkpoint.sections().any(|section| !section.whole) {
            checkpoint.builds_on = self.archive.chain().to_vec();
        }
        checkpoint
    }
}

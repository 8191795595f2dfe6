//! Keeps every process's picture of the others' tasks up to date, so that stopping, flushing and the
//! limits on both work as they do in one.

use std::sync::Arc;

use super::frame::{Message, Status};
use super::peers::Peers;
use crate::error::Result;
use crate::run::control::Control;
use crate::run::shared::{Flag, Gauge, Run, TaskState};

/// The first two are news that others may be waiting for.
fn flags(task: &TaskState) -> [&Flag; 5] {
    [
        &task.done,
        &task.ended,
        &task.idle,
        &task.starved,
        &task.leaving,
    ]
}

fn gauges(task: &TaskState) -> [&Gauge; 8] {
    let counts = &task.counts;
    [
        &counts.emitted,
        &counts.executed,
        &counts.acked,
        &counts.failed,
        &counts.errors,
        &counts.late,
        &task.held,
        &task.keys,
    ]
}

pub(super) struct Gossip {
    run: Arc<Run>,
    /// The positions in the roster of the tasks here.
    own: Vec<u32>,
    told: Status,
    is_paused: bool,
    flush_requests: std::collections::HashMap<u32, u64>,
}

impl Gossip {
    pub fn new(run: &Arc<Run>, own: Vec<u32>) -> Self {
        Self {
            run: Arc::clone(run),
            own,
            told: Status::default(),
            is_paused: false,
            flush_requests: Default::default(),
        }
    }

    /// Tells the others of any change if it `is_due`, and otherwise of those that cannot wait.
    pub fn tell(&mut self, is_due: bool, peers: &mut Peers) {
        let run = &self.run;
        if std::mem::replace(&mut self.is_paused, run.paused.get()) != self.is_paused {
            peers.broadcast(&Message::Paused(self.is_paused));
        }
        // Flags are read first, so that a task's counts are final by the time that it has ended.
        let tasks = self.own.iter().map(|&at| {
            let task = &run.roster().tasks[at as usize];
            (at, flags(task).map(Flag::get), gauges(task).map(Gauge::get))
        });
        let status = Status {
            tasks: tasks.collect(),
            is_stopping: run.stopping.get(),
            is_cut_short: run.cut_short.get(),
            flush_requests: run.own_flush_requests.get(),
            urgent_round: run.urgent_round(),
        };
        let is_urgent = (status.is_stopping, status.flush_requests)
            != (self.told.is_stopping, self.told.flush_requests)
            || status.urgent_round != self.told.urgent_round
            || status
                .tasks
                .iter()
                .zip(&self.told.tasks)
                .any(|(now, then)| now.1[..2] != then.1[..2]);
        // A task that an abort has ended must not pass for one that finished.
        if (is_urgent || is_due && status != self.told) && !run.aborted.get() {
            peers.broadcast(&Message::Status(status.clone()));
            self.told = status;
        }
    }

    pub fn hear_paused(&mut self, is_paused: bool) {
        self.is_paused = is_paused;
        self.run.paused.set(is_paused);
        self.run.alert();
    }

    pub fn hear(&mut self, from: u32, status: Status) -> Result<()> {
        let run = &self.run;
        if status.is_cut_short {
            run.cut_short.set(true);
        }
        run.urge(status.urgent_round);
        if status.is_stopping && !run.stopping.get() {
            Control(Arc::clone(run)).stop();
        }
        if self
            .flush_requests
            .insert(from, status.flush_requests)
            .unwrap_or(0)
            != status.flush_requests
        {
            run.flush_here();
        }
        for (at, set, counts) in status.tasks {
            let task = run
                .roster()
                .tasks
                .get(at as usize)
                .filter(|_| !self.own.contains(&at));
            let task = task.ok_or("there is news of a task that is not elsewhere")?;
            gauges(task)
                .into_iter()
                .zip(counts)
                .for_each(|(gauge, count)| gauge.set(count));
            run.set_done(task, set[0] && task.place.is_spout);
            flags(task)
                .into_iter()
                .zip(set)
                .skip(1)
                .for_each(|(flag, is_set)| flag.set(is_set));
        }
        run.supervisor.ring();
        Ok(())
    }

    /// Stops waiting for the tasks elsewhere.
    pub fn give_up(&self) {
        let tasks = (0..).zip(&self.run.roster().tasks);
        tasks
            .filter(|(at, _)| !self.own.contains(at))
            .for_each(|(_, task)| task.ended.set(true));
        self.run.supervisor.ring();
    }
}

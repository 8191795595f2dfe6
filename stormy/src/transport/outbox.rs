//! One task's lanes to all the tasks of one bolt, and waiting for room in them.

use super::lane::{Mark, Sender};
use super::signal::Signal;
use crate::run::context::Context;
use crate::run::meters::Occupation;
use crate::time::watermarks::Progress;
use crate::tracking::lineage::Anchor;
use crate::tuple::field::Field;

/// How many tuples in a row go to one task when any task would do.
const STINT: u64 = 512;

/// Stands for any task where an `Option` would push an argument onto the stack, which every tuple would pay for.
const ANY: usize = usize::MAX;

pub(crate) struct Outbox<F: Field> {
    lanes: Box<[Sender<F>]>,
    /// The lane whose turn it is.
    turn: usize,
    /// Whether anything was sent since the last `settle`.
    used: bool,
    time: Progress,
    context: Context,
}

impl<F: Field> Outbox<F> {
    pub fn new(lanes: Vec<Sender<F>>, context: Context) -> Self {
        // Senders start at different tasks.
        let turn = (context.task_index() + lanes.len() - 1) % lanes.len();
        Self {
            lanes: lanes.into(),
            turn,
            used: false,
            time: Progress::START,
            context,
        }
    }

    #[inline(always)]
    pub fn tasks(&self) -> usize {
        self.lanes.len()
    }

    /// Sends to `task`, or to whichever has room. It blocks until there is room, and drops the tuple if
    /// the run is aborted meanwhile.
    #[inline(always)]
    pub fn send(
        &mut self,
        task: Option<usize>,
        slots: F::Slot<'_>,
        weight: usize,
        hash: u32,
        anchor: &Anchor,
    ) {
        match self.lanes.get_mut(task.unwrap_or(self.turn)) {
            Some(lane) if lane.is_ready(F::outside_len(&slots) + weight, anchor) => {
                lane.push(slots, weight, hash, anchor);
            }
            _ => self.send_when_ready(task.unwrap_or(ANY), slots, weight, hash, anchor),
        }
    }

    #[cold]
    #[inline(never)]
    fn send_when_ready(
        &mut self,
        task: usize,
        slots: F::Slot<'_>,
        weight: usize,
        hash: u32,
        anchor: &Anchor,
    ) {
        self.used = true;
        let bytes = F::outside_len(&slots) + weight;
        let ready = self.wait_for(|outbox| {
            if !outbox.may_send(bytes) {
                return None;
            }
            match task {
                ANY => outbox.next_with_room(bytes, anchor),
                _ => outbox.lanes[task]
                    .make_ready(bytes, anchor, u64::MAX)
                    .then_some(task),
            }
        });
        if let Some(task) = ready {
            self.lanes[task].push(slots, weight, hash, anchor);
        }
    }

    fn next_with_room(&mut self, bytes: usize, anchor: &Anchor) -> Option<usize> {
        let stint = if self.tasks() == 1 { u64::MAX } else { STINT };
        let mut rotation = (self.turn + 1..self.tasks()).chain(0..=self.turn);
        self.turn = rotation.find(|&task| self.lanes[task].make_ready(bytes, anchor, stint))?;
        Some(self.turn)
    }

    /// A lane takes one tuple of any size, so tuples over its budget share the budget of all the lanes.
    fn may_send(&mut self, bytes: usize) -> bool {
        let budget = self.lanes[0].text_budget();
        bytes <= budget || {
            let queued: usize = self.lanes.iter_mut().map(Sender::reclaim).sum();
            queued == 0 || queued + bytes <= budget * self.tasks()
        }
    }

    fn wait_for<T>(&mut self, mut attempt: impl FnMut(&mut Self) -> Option<T>) -> Option<T> {
        loop {
            let outcome = attempt(self);
            if outcome.is_some() || self.context.run.aborted.get() {
                return outcome;
            }
            let Context { run, state } = &self.context;
            state.meters.turn_to(Occupation::HeldBack, run.clock.now());
            self.context.wait_for_room(self.lanes[0].component());
            state.meters.resume(run.clock.now());
        }
    }

    /// Lets go of the lineages of what was sent, so that their messages can complete.
    pub fn settle(&mut self) {
        if std::mem::take(&mut self.used) {
            for task in 0..self.tasks() {
                self.wait_for(|outbox| outbox.lanes[task].try_let_go().then_some(()));
                self.lanes[task].end_stint();
            }
        }
    }

    /// Says whether every task was told. Only event time is ever left untold, to a task that is too
    /// far behind, since waiting for it would hold up the others.
    pub fn signal(&mut self, signal: Signal) -> bool {
        if let Signal::Time(time) = signal {
            self.time = time;
            let lanes = self.lanes.iter_mut();
            return lanes.fold(true, |told, lane| {
                lane.try_time(time, lane.spare_marks()) & told
            });
        }
        for task in 0..self.tasks() {
            self.wait_for(|Self { lanes, time, .. }| {
                let lane = &mut lanes[task];
                (lane.try_time(*time, u64::MAX) && lane.try_mark(Mark::Signal(signal)))
                    .then_some(())
            });
        }
        true
    }
}

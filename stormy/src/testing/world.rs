//! One run whose tasks take turns on one thread, in an order that a seed decides.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant, SystemTime};

use crate::checkpoint::coordinator::Coordinator;
use crate::error::RunError;
use crate::executor::supervisor::{Supervisor, conclude};
use crate::executor::task::Life;
use crate::run::report::Report;
use crate::run::shared::{Run, TaskState};
use crate::run::step::Step;
use crate::run::turns::{GIVE_TURN, GiveTurn};
use crate::topology::Topology;
use crate::topology::lower::lower;

pub(super) struct World {
    pub run: Arc<Run>,
    pub actors: Vec<Actor>,
    coordinator: RefCell<Option<Coordinator>>,
    supervisor: RefCell<Supervisor>,
    /// When those two next have something to do.
    wakes: [Cell<Option<Instant>>; 2],
    random: RefCell<fastrand::Rng>,
    began: Instant,
}

pub(super) struct Actor {
    pub state: Arc<TaskState>,
    /// Borrowed while it is in a step, and empty once it has ended.
    life: RefCell<Option<Life<'static>>>,
    is_waiting: Cell<bool>,
    wake: Cell<Option<Instant>>,
}

impl World {
    pub fn start(
        mut topology: Topology<'_, 'static>,
        seed: u64,
        date: SystemTime,
    ) -> Result<Rc<Self>, RunError> {
        topology.run.clock.stop_at(date);
        topology.settings.seed = Some(seed);
        let lowered = lower(topology)?;
        let actors = lowered.tasks.into_iter().map(|(built, assignment)| {
            let context = assignment.context.clone();
            Actor {
                state: Arc::clone(&context.state),
                life: RefCell::new(Some(Life::new(built.into_task(assignment), context))),
                is_waiting: Cell::new(false),
                wake: Cell::new(None),
            }
        });
        Ok(Rc::new(Self {
            actors: actors.collect(),
            coordinator: RefCell::new(lowered.coordinator),
            supervisor: RefCell::new(Supervisor::new(&lowered.run)),
            wakes: Default::default(),
            random: RefCell::new(fastrand::Rng::with_seed(seed)),
            began: lowered.run.clock.now(),
            run: lowered.run,
        }))
    }

    pub fn has_ended(&self) -> bool {
        self.actors.iter().all(|actor| actor.state.ended.get())
    }

    pub fn conclude(&self) -> Result<Report, RunError> {
        conclude(&self.run, self.began)
    }

    /// Steps one task, unless it is in a step already, and says whether it may have more to do at once.
    pub fn step(self: &Rc<Self>, actor: &Actor, one_tuple: bool) -> bool {
        let Ok(mut slot) = actor.life.try_borrow_mut() else {
            return false;
        };
        let Some(life) = slot.as_mut() else {
            return false;
        };
        self.run
            .metronome
            .hurried
            .store(one_tuple, Ordering::Relaxed);
        actor.state.work.take_ring();
        let world = Rc::clone(self);
        let give_turn: GiveTurn = Rc::new(move |component| world.give_turn(component));
        let outer = GIVE_TURN.replace(Some(give_turn));
        let step = life.step(self.run.clock.now());
        GIVE_TURN.set(outer);
        actor.wake.set(None);
        actor.is_waiting.set(matches!(step, Step::Wait(_)));
        match step {
            Step::Worked => return true,
            Step::Wait(until) => actor.wake.set(until),
            Step::Ended => {
                *slot = None;
                actor.state.ended.set(true);
            }
        }
        slot.is_none()
    }

    /// Gives each of the chosen tasks a turn, and says whether any has more to do at this time.
    fn take_turns(self: &Rc<Self>, is_chosen: impl Fn(&TaskState) -> bool) -> bool {
        let mut actors: Vec<_> = self
            .actors
            .iter()
            .filter(|actor| is_chosen(&actor.state))
            .collect();
        self.random.borrow_mut().shuffle(&mut actors);
        let mut worked = false;
        for actor in &actors {
            let (steps, one_tuple) = {
                let mut random = self.random.borrow_mut();
                (
                    random.usize(1..=8),
                    random.bool() || actor.state.place.is_spout,
                )
            };
            worked |= (0..steps)
                .take_while(|_| self.step(actor, one_tuple))
                .count()
                > 0;
        }
        worked
            | actors
                .iter()
                .fold(false, |any, actor| any | self.is_wanted(actor))
    }

    fn is_wanted(&self, actor: &Actor) -> bool {
        let Ok(mut slot) = actor.life.try_borrow_mut() else {
            return false;
        };
        let Some(life) = slot.as_mut() else {
            return false;
        };
        let is_wanted = actor.state.work.take_ring() || life.has_input();
        if !is_wanted
            && !actor.state.place.is_spout
            && !actor.state.idle.get()
            && actor.is_waiting.get()
        {
            // Async calls run by the real clock.
            actor.state.work.wait(
                false,
                Some(Instant::now() + Duration::from_millis(1)),
                || false,
            );
            return true;
        }
        is_wanted
    }

    /// Lets everything take a turn, and says whether anything has more to do at this time.
    pub fn round(self: &Rc<Self>) -> bool {
        self.take_turns(|_| true) | self.oversee()
    }

    /// Does what is due now. Spouts get one turn, since one that never runs dry would not let this end.
    pub fn finish_moment(self: &Rc<Self>) {
        self.round();
        let free = Vec::from_iter(self.actors.iter().filter(|actor| !actor.state.muted.get()));
        free.iter().for_each(|actor| actor.state.muted.set(true));
        while self.round() {}
        free.iter().for_each(|actor| actor.state.muted.set(false));
    }

    fn oversee(&self) -> bool {
        let now = self.run.clock.now();
        // It only ever acts on a stop or on held tuples, and otherwise need not wake anyone.
        let is_needed =
            self.run.stopping.get() || self.actors.iter().any(|actor| actor.state.held.get() > 0);
        let was_aborted = self.run.aborted.get();
        self.wakes[0].set(self.supervisor.borrow_mut().look(now).filter(|_| is_needed));
        let mut coordinator = self.coordinator.borrow_mut();
        self.wakes[1].set(None);
        match coordinator
            .as_mut()
            .filter(|_| !self.run.aborted.get())
            .map(|it| it.step(now))
        {
            None => return self.run.aborted.get() != was_aborted,
            Some(Ok(Step::Wait(until))) => {
                self.wakes[1].set(until);
                return false;
            }
            Some(Ok(Step::Worked)) => {}
            Some(Ok(Step::Ended)) => *coordinator = None,
            Some(Err(cause)) => self.run.fail(RunError::new(cause)),
        }
        true
    }

    /// For a task that is waiting for room in a lane to `component`.
    fn give_turn(self: &Rc<Self>, component: usize) {
        // Those that it feeds come first: others might in turn come to wait for the task that is waiting.
        if !self.take_turns(|task| task.component == component) && !self.round() {
            self.run.clock.advance(Duration::from_millis(1));
        }
    }

    /// How long until anything has something to do. Idle spouts may be kept waiting for `slack`.
    pub fn next_wake(&self, slack: Duration) -> Option<Duration> {
        let now = self.run.clock.now();
        let tasks = self.actors.iter().filter_map(|actor| {
            let wait = actor.wake.get()? - now;
            Some(if actor.state.place.is_spout {
                wait.max(slack)
            } else {
                wait
            })
        });
        tasks
            .chain(self.wakes.iter().filter_map(|wake| Some(wake.get()? - now)))
            .min()
    }
}

impl Drop for World {
    fn drop(&mut self) {
        // So that nothing is acked, and no dropped guard counts as an error.
        self.run.abort();
        self.run.shut_down_tokio();
    }
}

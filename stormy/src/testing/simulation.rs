//! A whole topology under test.

use std::rc::Rc;
use std::time::{Duration, SystemTime};

use super::world::World;
use crate::checkpoint::memory::MemoryStore;
use crate::error::{Result, RunError};
use crate::run::control::Control;
use crate::run::report::Report;
use crate::topology::Topology;

/// `run` gives up on a topology that has emitted nothing for this long by its clock.
const PATIENCE: Duration = Duration::from_secs(3600);

/// Runs a topology on the calling thread. One seed always gives the same order of events, as long as the
/// components themselves use no threads, real time or randomness.
///
/// ```
/// use stormy::prelude::*;
/// use stormy::testing::Simulation;
///
/// #[bolt(input(item: u64), output(item: u64, count: u64), key(item))]
/// struct Count;
///
/// impl KeyedBolt for Count {
///     type State = u64;
///
///     fn execute(&mut self, _: Input<Self>, count: &mut u64, _: &mut Output<Self>) -> Result<()> {
///         *count += 1;
///         Ok(())
///     }
///
///     fn finish(&mut self, key: Key<Self>, count: &mut u64, out: &mut Output<Self>) -> Result<()> {
///         out.emit((key.item, *count));
///         Ok(())
///     }
/// }
///
/// let counts = Collected::new();
/// let mut simulation = Simulation::new(7, || {
///     counts.take();
///     Ok(topology! {
///         spout items = Iter::new((0..900_u64).map(|n| n % 3));
///         bolt count[2] = Count;
///         bolt keep = counts.sink();
///         items -> fields(item) -> count -> global -> keep;
///     })
/// })
/// .crashing(0.05);
/// simulation.run()?;
///
/// assert!(simulation.restarts() > 0);
/// let counts = counts.take();
/// assert!(counts.len() == 3 && counts.iter().all(|&(_, count)| count == 300));
/// # Ok::<(), stormy::Error>(())
/// ```
pub struct Simulation<'a> {
    build: Box<dyn FnMut() -> Result<Topology<'a, 'static>> + 'a>,
    world: Option<Rc<World>>,
    /// Of the last world that ended.
    date: SystemTime,
    random: fastrand::Rng,
    store: Option<MemoryStore>,
    failure_rates: Vec<(String, f64)>,
    crash_chance: f64,
    restarts: u64,
}

impl<'a> Simulation<'a> {
    /// `build` makes the topology, at first and for each restart.
    pub fn new(seed: u64, build: impl FnMut() -> Result<Topology<'a, 'static>> + 'a) -> Self {
        Self {
            build: Box::new(build),
            world: None,
            date: SystemTime::UNIX_EPOCH + Duration::from_millis(super::START as u64),
            random: fastrand::Rng::with_seed(seed),
            store: None,
            failure_rates: Vec::new(),
            crash_chance: 0.0,
            restarts: 0,
        }
    }

    /// Fails this share of a bolt's tuples in place of executing them, as far as they are tracked and have
    /// not reached checkpointed state.
    pub fn failing(mut self, bolt: &str, share: f64) -> Self {
        self.failure_rates.push((bolt.into(), share));
        self
    }

    /// Takes a checkpoint every 10 ms of its clock, and keeps them in `store`.
    pub fn with_checkpoints(mut self, store: MemoryStore) -> Self {
        self.store = Some(store);
        self
    }

    /// Takes checkpoints, and has this chance of a [crash](Self::crash) each time that all tasks have
    /// had a turn.
    pub fn crashing(mut self, chance: f64) -> Self {
        self.store.get_or_insert_default();
        self.crash_chance = chance;
        self
    }

    /// How many times it has crashed.
    pub fn restarts(&self) -> u64 {
        self.restarts
    }

    /// Drops every task where it stands, as killing the process would. The next call starts it again.
    pub fn crash(&mut self) {
        self.restarts += 1;
        self.bury();
    }

    fn bury(&mut self) {
        if let Some(world) = self.world.take() {
            self.date = world.run.clock.date();
        }
    }

    pub(super) fn world(&mut self) -> Result<Rc<World>, RunError> {
        if let Some(world) = &self.world {
            return Ok(Rc::clone(world));
        }
        let mut topology = (self.build)().map_err(RunError::new)?;
        topology
            .settings
            .failure_rates
            .clone_from(&self.failure_rates);
        if let Some(store) = self.store.clone() {
            topology = topology
                .state_store(store)
                .checkpoint_interval(Duration::from_millis(10));
        }
        let world = World::start(topology, self.random.u64(..), self.date)?;
        Ok(Rc::clone(self.world.insert(world)))
    }

    /// Steers the run, until it ends or crashes.
    pub fn control(&mut self) -> Result<Control, RunError> {
        Ok(Control(self.world()?.run.clone()))
    }

    /// Runs until nothing more can happen unless the clock moves.
    pub fn settle(&mut self) -> Result<(), RunError> {
        let world = self.world()?;
        while world.round() {}
        world.run.take_error().map_or(Ok(()), Err)
    }

    /// Runs while the clock moves this far. Ticks, timers and time-outs come in their order.
    pub fn advance(&mut self, by: Duration) -> Result<(), RunError> {
        let mut left = by;
        while !left.is_zero() {
            left -= self.go_on(left, by / 1000)?.0;
        }
        let world = self.world()?;
        world.finish_moment();
        world.run.take_error().map_or(Ok(()), Err)
    }

    /// Runs to the end of the input, moving the clock as needed. A later call starts it again.
    pub fn run(&mut self) -> Result<Report, RunError> {
        let (mut silence, mut emitted) = (Duration::ZERO, 0);
        loop {
            let (passed, world) = self.go_on(PATIENCE, silence / 100)?;
            if let Some(world) = world {
                if world.has_ended() {
                    self.bury();
                    return world.conclude();
                }
                let now = world
                    .actors
                    .iter()
                    .map(|actor| actor.state.counts.emitted.get())
                    .sum();
                silence = if std::mem::replace(&mut emitted, now) == now {
                    silence + passed
                } else {
                    Duration::ZERO
                };
            }
            if silence > PATIENCE {
                return Err(RunError::new(
                    "the topology has been idle for an hour of its clock, and has a spout that is not done; use `advance` and `stop`",
                ));
            }
        }
    }

    /// Stops the spouts, and runs until everything has drained. A later call starts it again.
    pub fn stop(&mut self) -> Result<Report, RunError> {
        let chance = std::mem::take(&mut self.crash_chance);
        self.control()?.stop();
        let report = self.run();
        self.crash_chance = chance;
        report
    }

    /// Takes a round, and moves the clock by `most` at most. Returns by how much, and the world unless
    /// it crashed.
    fn go_on(
        &mut self,
        most: Duration,
        slack: Duration,
    ) -> Result<(Duration, Option<Rc<World>>), RunError> {
        let world = self.world()?;
        let worked = world.round();
        if world.has_ended() {
            if let Some(error) = world.run.take_error() {
                self.bury();
                return Err(error);
            }
            return Ok((most, Some(world)));
        }
        let passed = match worked {
            // Work takes time, but nothing is put off by it.
            true => world
                .next_wake(Duration::MAX)
                .unwrap_or(most)
                .min(Duration::from_micros(self.random.u64(..2000))),
            false => world.next_wake(slack).unwrap_or(most),
        };
        let passed = passed.min(most);
        world.run.clock.advance(passed);
        if worked && !world.run.aborted.get() && self.random.f64() < self.crash_chance {
            self.crash();
            return Ok((passed, None));
        }
        Ok((passed, Some(world)))
    }
}

//! What a bolt's task asks of the code that calls the user's trait.

use std::sync::Arc;
use std::time::Duration;

use super::execute::Clerk;
use crate::checkpoint::seat::Belongings;
use crate::component::declared::DeclaredBolt;
use crate::component::output::Output;
use crate::error::{FailureKind, Result};
use crate::run::context::Context;
use crate::run::metronome::Slice;
use crate::state::table::{BLOCK, Guess, Guesses, Table};
use crate::time::watermarks::{Partition, Progress};
use crate::tracking::claim::Claim;
use crate::tracking::lineage::Lineage;
use crate::transport::inbox::{Reader, Reads};
use crate::transport::lane::{Arrival, Tuples};
use crate::tuple::field::Field;
use crate::tuple::schema::Schema;

pub(super) trait Driver {
    type Bolt: DeclaredBolt;

    /// Whether it records latencies itself, because its calls outlast a step.
    const TIMES_CALLS: bool = false;

    /// Whether it keeps its input until the watermark has passed that.
    fn waits_for_time(&self) -> bool {
        false
    }

    /// Returns the interval between ticks.
    fn prepare(&mut self, context: &Context) -> Result<Option<Duration>>;

    fn call(&mut self, hook: Hook, out: &mut Output<Self::Bolt>) -> Result<()>;

    fn cleanup(&mut self) -> Result<()>;

    /// There must be no call in progress.
    fn belongings(&mut self) -> Belongings<'_>;

    /// How many keys its tables have.
    fn keys(&self) -> usize {
        0
    }

    /// Fires what is due by the watermark or by the clock, and says when by the clock more may be.
    fn pass_time(
        &mut self,
        _watermark: i64,
        _: &Clerk,
        _: &mut Output<Self::Bolt>,
    ) -> Result<Option<i64>> {
        Ok(None)
    }

    /// How far event time has come in what it emits.
    fn time_out_of(&self, input: Option<Progress>) -> Option<Progress> {
        input
    }

    /// Moves calls in progress along, and says whether any ended.
    fn advance(&mut self) -> Result<bool> {
        Ok(false)
    }

    fn has_calls_in_progress(&self) -> bool {
        false
    }

    fn is_full(&self) -> bool {
        false
    }
}

/// A driver's way with the tuples of one input.
pub(super) trait Executes<const INLET: usize = 0>: Driver {
    type In: Schema;

    /// Takes at least one tuple, and stops when the slice is over.
    fn execute(&mut self, tuples: TuplesOf<'_, Self::In>, work: Work<'_, Self::Bolt>)
    -> Result<()>;
}

pub(super) type TuplesOf<'a, S> = Tuples<'a, <S as Schema>::Fields>;

/// Has a table look ahead to the keys of a run of tuples, a block at a time.
pub(super) struct Scout<'a> {
    guesses: &'a mut Guesses,
    next: usize,
}

impl<'a> Scout<'a> {
    /// The guesses are kept apart, so that the rest can stay in registers.
    #[inline(always)]
    pub fn new(guesses: &'a mut Guesses) -> Self {
        Self {
            guesses,
            next: BLOCK,
        }
    }

    /// The next tuple, and what finds its key.
    #[inline(always)]
    pub fn next<'t, F: Field, K: Field, V>(
        &mut self,
        tuples: &'t mut Tuples<'_, F>,
        table: &Table<K, V>,
    ) -> Option<(Arrival<'t, F>, (u32, Guess))> {
        if self.next >= BLOCK {
            table.look_ahead(tuples.hashes(), self.guesses);
            self.next = 0;
        }
        let (tuple, guess) = (tuples.next()?, self.guesses[self.next]);
        self.next += 1;
        let hash = tuple.hash();
        Some((tuple, (hash, guess)))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Hook {
    EndBatch,
    Tick,
    Flush,
    Finish,
}

/// What executing a run of tuples takes, besides the bolt.
pub(super) struct Work<'a, B: DeclaredBolt> {
    pub out: &'a mut Output<B>,
    pub clerk: &'a Clerk,
    pub origin: Option<&'a Arc<Lineage>>,
    pub slice: Slice<'a>,
}

/// The parts of a task that its inbox feeds.
pub(super) struct Worker<D: Driver> {
    pub driver: D,
    pub out: Output<D::Bolt>,
    pub clerk: Clerk,
    /// Decides which tuples a simulation fails.
    pub dice: fastrand::Rng,
}

impl<D: Driver> Worker<D> {
    /// Fails the next tuple in place of executing it, if the dice say so and it can be replayed.
    #[cold]
    fn inject_failure<F: Field>(
        &mut self,
        tuples: &mut Tuples<'_, F>,
        origin: &Arc<Lineage>,
        rate: f64,
    ) -> bool {
        let Some(claim) = tuples
            .messages()
            .next()
            .map(|message| Claim::new(origin, message))
        else {
            return false;
        };
        let is_hit = self.dice.f64() < rate && !claim.is_counted();
        if is_hit {
            drop(tuples.next().map(Arrival::unpack));
            let holder = self.clerk.desk(None).holder;
            _ = holder.fail(
                Some(&claim),
                &holder.failure(FailureKind::Failed).because("injected"),
            );
        }
        is_hit
    }
}

impl<D: Driver> Reader for Worker<D> {
    fn waits_for_time(&self) -> bool {
        self.driver.waits_for_time()
    }

    fn turn_to(&mut self, lane: usize) {
        self.out.partition = Partition(lane);
    }

    fn is_full(&self) -> bool {
        self.driver.is_full()
    }
}

impl<D: Executes<INLET>, const INLET: usize> Reads<INLET> for Worker<D> {
    type Fields = <D::In as Schema>::Fields;

    fn read(
        &mut self,
        mut tuples: Tuples<'_, Self::Fields>,
        origin: Option<&Arc<Lineage>>,
        mut slice: Slice<'_>,
    ) -> Result<()> {
        let duties = self.clerk.context().state.duties;
        if let Some(origin) = origin.filter(|_| duties.failure_rate > 0.0) {
            if self.inject_failure(&mut tuples, origin, duties.failure_rate) {
                return Ok(());
            }
            slice = slice.spent();
        }
        if let Some(origin) = origin.filter(|_| duties.guards_state) {
            origin.mark_counted(tuples.messages());
        }
        self.out.main.anchor.lineage = origin.cloned();
        let work = Work {
            out: &mut self.out,
            clerk: &self.clerk,
            origin,
            slice,
        };
        let outcome = self.driver.execute(tuples, work);
        self.out.main.anchor.lineage = None;
        outcome
    }
}

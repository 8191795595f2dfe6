//! What a bolt's task asks of the code that calls the user's trait.

use std::sync::Arc;
use std::time::Duration;

use super::execute::Clerk;
use crate::checkpoint::seat::Belongings;
use crate::component::declared::DeclaredBolt;
use crate::component::output::Output;
use crate::error::Result;
use crate::run::context::Context;
use crate::run::metronome::Slice;
use crate::time::watermarks::{Partition, Progress};
use crate::tracking::lineage::Lineage;
use crate::transport::inbox::{Reader, Reads};
use crate::transport::lane::Tuples;
use crate::tuple::schema::Schema;

pub(super) trait Driver {
    type Bolt: DeclaredBolt;

    /// Whether it records latencies itself, because its calls outlast a step.
    const TIMES_CALLS: bool = false;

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

/// How many tuples ahead a key's bucket is fetched: enough to hide a trip to memory.
pub(super) const LOOKAHEAD: u64 = 32;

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
}

impl<D: Driver> Reader for Worker<D> {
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
        tuples: Tuples<'_, Self::Fields>,
        origin: Option<&Arc<Lineage>>,
        slice: Slice<'_>,
    ) -> Result<()> {
        if let Some(origin) = origin.filter(|_| self.clerk.context().state.duties.guards_state) {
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

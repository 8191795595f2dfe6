//! The components that a rig puts around the one under test.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::prelude::*;
use crate::{OwnedRow, Partition, Watermarks};

pub(super) struct Shared<T>(Arc<Mutex<T>>);

impl<T> Shared<T> {
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T: Default> Default for Shared<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

/// What a rig tells its feeders, and what they tell it.
#[derive(Default)]
pub(super) struct Script {
    /// For each input, the numbers of tuples and their `OwnedRow`s.
    pub tuples: [VecDeque<(usize, Box<dyn std::any::Any + Send>)>; 2],
    pub watermark: Option<i64>,
    pub is_done: bool,
    pub acked: Vec<usize>,
    pub failed: Vec<usize>,
}

#[spout(output = S, id = usize)]
pub(super) struct Feeder<S: Schema> {
    script: Shared<Script>,
    inlet: usize,
    watermarks: Watermarks,
    partition: Partition,
    schema: PhantomData<fn(S)>,
}

impl<S: Schema> Feeder<S> {
    pub fn new(script: Shared<Script>, inlet: usize) -> Self {
        let mut watermarks = Watermarks::default();
        Self {
            script,
            inlet,
            partition: watermarks.add(),
            watermarks,
            schema: PhantomData,
        }
    }
}

impl<S: Schema> Spout for Feeder<S> {
    fn watermarks(&mut self) -> Option<&mut Watermarks> {
        Some(&mut self.watermarks)
    }

    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        let mut script = self.script.lock();
        self.watermarks
            .observe(self.partition, script.watermark.unwrap_or(i64::MIN));
        let Some((number, row)) = script.tuples[self.inlet].pop_front() else {
            return Ok(if script.is_done {
                Next::Done
            } else {
                Next::Idle
            });
        };
        drop(script);
        let row = row
            .downcast::<OwnedRow<S>>()
            .map_err(|_| "a join is fed by `feed_left` and `feed_right`")?;
        out.tracked(number).emit_row(row.row());
        Ok(Next::More)
    }

    fn ack(&mut self, number: usize) -> Result<()> {
        self.script.lock().acked.push(number);
        Ok(())
    }

    fn fail(&mut self, number: usize, _: &Failure) -> Result<()> {
        self.script.lock().failed.push(number);
        Ok(())
    }
}

/// A place for each tuple that a spout has emitted, with its guard while it is pending.
pub(super) type Guards = Shared<Vec<Option<Held>>>;

/// Holds a spout's tuples until the test settles them.
#[bolt(input = S)]
pub(super) struct Keeper<S: Schema>(pub Guards, pub PhantomData<fn(S)>);

impl<S: Schema> Bolt for Keeper<S> {
    fn execute(&mut self, input: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        let is_tracked = input.desk.origin.is_some();
        self.0.lock().push(is_tracked.then(|| input.hold()));
        Ok(())
    }
}

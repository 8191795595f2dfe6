//! A sink that keeps its tuples.

use std::marker::PhantomData;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::prelude::*;

/// Gathers the values of the tuples that reach its [sinks](Self::sink): a Rust tuple for each, or the
/// bare value of a single field, with `str` as `String`.
///
/// ```
/// use stormy::prelude::*;
///
/// let seen = Collected::new();
/// topology! {
///     spout numbers = Iter::new(1..=3);
///     bolt keep = seen.sink();
///     numbers -> shuffle -> keep;
/// }
/// .run()?;
/// assert_eq!(seen.take(), [1, 2, 3]);
/// # Ok::<(), stormy::Error>(())
/// ```
#[derive(Debug)]
pub struct Collected<T>(Arc<Mutex<Vec<T>>>);

impl<T> Collected<T> {
    /// Starts empty.
    pub fn new() -> Self {
        Self(Arc::default())
    }

    /// A bolt that adds to this.
    pub fn sink<S: Schema<Values = T>>(&self) -> Collect<S> {
        Collect {
            all: self.clone(),
            batch: Vec::new(),
            schema: PhantomData,
        }
    }

    /// Removes and returns what has been gathered so far.
    pub fn take(&self) -> Vec<T> {
        std::mem::take(&mut self.lock())
    }

    fn lock(&self) -> MutexGuard<'_, Vec<T>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> Clone for Collected<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T> Default for Collected<T> {
    fn default() -> Self {
        Self::new()
    }
}

/// The sink of a [`Collected`].
#[bolt(input = S)]
pub struct Collect<S: Schema> {
    all: Collected<S::Values>,
    batch: Vec<S::Values>,
    schema: PhantomData<fn(S)>,
}

impl<S: Schema> Bolt for Collect<S> {
    fn execute(&mut self, input: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        self.batch.push(S::into_values(input.row()));
        Ok(())
    }

    fn end_batch(&mut self, _: &mut Output<Self>) -> Result<()> {
        self.all.lock().append(&mut self.batch);
        Ok(())
    }
}

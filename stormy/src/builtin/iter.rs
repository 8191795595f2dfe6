//! A spout that drains an iterator.

use crate::prelude::*;
use crate::{Partition, Watermarks};

/// Emits an iterator's items, untracked. Each task drains an iterator of its own.
///
/// A run that goes on from a checkpoint skips as many items as were emitted before it.
#[spout(output = S, state(emitted))]
pub struct Iter<I, S: Schema> {
    items: I,
    emitted: usize,
    time: Option<Time<S>>,
}

struct Time<S> {
    of: fn(&S) -> i64,
    watermarks: Watermarks,
    partition: Partition,
}

/// The tuple of [`Iter::new`].
#[derive(Schema, Clone, Debug)]
pub struct Item<T> {
    /// What the iterator gave. A `String` or a `&'static str` can be read as `str`.
    pub item: T,
}

impl Iter<(), Item<()>> {
    /// Emits each item as the field `item`.
    pub fn new<T>(
        items: impl IntoIterator<Item = T>,
    ) -> Iter<impl Iterator<Item = Item<T>>, Item<T>>
    where
        T: Clone + Send + 'static,
    {
        Self::rows(items.into_iter().map(|item| Item { item }))
    }

    /// Emits each item as a whole tuple. Its struct derives [`Schema`](macro@crate::Schema).
    pub fn rows<I: IntoIterator<Item: Schema>>(rows: I) -> Iter<I::IntoIter, I::Item> {
        Iter {
            items: rows.into_iter(),
            emitted: 0,
            time: None,
        }
    }
}

impl<I, S: Schema> Iter<I, S> {
    /// Sends watermarks, with `time` giving each tuple's event time in milliseconds.
    pub fn event_time(mut self, time: fn(&S) -> i64) -> Self {
        let mut watermarks = Watermarks::default();
        self.time = Some(Time {
            of: time,
            partition: watermarks.add(),
            watermarks,
        });
        self
    }
}

impl<I: Iterator<Item = S>, S: Schema<Row<'static> = S>> Spout for Iter<I, S> {
    fn open(&mut self, _: &Context) -> Result<()> {
        match self.emitted.checked_sub(1).map(|last| self.items.nth(last)) {
            Some(None) => Err(format!("the checkpoint is after item {}, and now there are fewer; keep checkpoints elsewhere for another input", self.emitted).into()),
            _ => Ok(()),
        }
    }

    fn watermarks(&mut self) -> Option<&mut Watermarks> {
        self.time.as_mut().map(|time| &mut time.watermarks)
    }

    #[inline]
    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        let Some(row) = self.items.next() else {
            return Ok(Next::Done);
        };
        self.emitted += 1;
        if let Some(time) = &mut self.time {
            time.watermarks.observe(time.partition, (time.of)(&row));
        }
        out.emit_row(row);
        Ok(Next::More)
    }
}

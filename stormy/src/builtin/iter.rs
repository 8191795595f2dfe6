//! A spout that drains an iterator.

use std::marker::PhantomData;

use crate::prelude::*;

/// Emits an iterator's items, untracked. Each task drains an iterator of its own.
#[spout(output = S)]
pub struct Iter<I, S: Schema> {
    items: I,
    schema: PhantomData<fn(S)>,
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
            schema: PhantomData,
        }
    }
}

impl<I: Iterator<Item = S>, S: Schema<Row<'static> = S>> Spout for Iter<I, S> {
    #[inline]
    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        let Some(row) = self.items.next() else {
            return Ok(Next::Done);
        };
        out.emit_row(row);
        Ok(Next::More)
    }
}

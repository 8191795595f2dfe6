//! A bolt that puts its whole input in order.

mod key;
mod order;

pub use self::key::{SortKey, SortKeyPart};
use self::order::Order;
use crate::Row;
use crate::checkpoint::{Checkpointed, Restored, Role};
use crate::prelude::*;
use crate::state::rows::Rows;

/// Keeps every tuple in memory, and emits them in order at the end of the input. Tuples with equal keys
/// keep the order in which they came. Feed it by `global` to order a whole stream.
///
/// Checkpoints do not keep its tuples, so in a run with checkpoints it takes only final results.
///
/// ```
/// use stormy::prelude::*;
///
/// let sorted = Collected::new();
/// topology! {
///     spout words = Iter::new(["rain", "fog", "hail"]);
///     bolt sort = Sort::by(|tuple: &stormy::builtin::Item<&str>, key| key.descending(tuple.item.len()).ascending(tuple.item));
///     bolt keep = sorted.sink();
///     words -> global -> sort -> global -> keep;
/// }
/// .run()?;
/// assert_eq!(sorted.take(), ["hail", "rain", "fog"]);
/// # Ok::<(), stormy::Error>(())
/// ```
#[bolt(input = S, output = S, checkpoint)]
pub struct Sort<S: Schema, K> {
    key: K,
    rows: Rows<S>,
    order: Order,
}

impl<S: Schema, K: Fn(&Row<'_, S>, SortKey) -> SortKey> Sort<S, K> {
    /// Orders by the parts that `key` adds for each tuple.
    pub fn by(key: K) -> Self {
        Self {
            key,
            rows: Rows::default(),
            order: Order::default(),
        }
    }
}

impl<S: Schema, K: Fn(&Row<'_, S>, SortKey) -> SortKey> Bolt for Sort<S, K> {
    #[inline]
    fn execute(&mut self, input: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        self.order.push(|key| (self.key)(&input, key))?;
        self.rows.push(input.row());
        Ok(())
    }

    fn finish(&mut self, out: &mut Output<Self>) -> Result<()> {
        let (rows, order) = (
            std::mem::take(&mut self.rows),
            std::mem::take(&mut self.order).sorted(),
        );
        let ahead = |at: usize| order[at.min(order.len() - 1)].index();
        for at in 0..order.len() {
            rows.prefetch(ahead(at + 16), ahead(at + 32));
            out.emit_row(rows.get(ahead(at)));
        }
        Ok(())
    }
}

impl<S: Schema, K> Checkpointed for Sort<S, K> {
    type Snapshot = ();

    fn role(&self) -> Role {
        Role::Stateless
    }

    fn restore(&mut self, _: Restored<()>) -> Result<()> {
        Ok(())
    }

    fn snapshot(&mut self) -> Result<()> {
        match self.rows.is_empty() {
            true => Ok(()),
            false => Err("a checkpoint cannot keep the tuples that it is sorting; feed it only what `finish` emits, or sort within a window".into()),
        }
    }
}

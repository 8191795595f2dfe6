//! Bolts that write. They keep a tuple only if it might be needed for `rejected`.
//! In a run with checkpoints, those that increment or push apply each write exactly once.

use stormy::checkpoint::{CheckpointId, Checkpointed, Restored, Role};
use stormy::prelude::*;
use stormy::{Field, KeyField, SerializeField};

use super::journal::Unapplied;
use super::queue::{Pair, Queue, Settle, queue_methods, reject_method};
use super::template::Template;

/// Writes `value` under `key`. Order matters, so it must be fed by `fields(key)` or `global`.
#[bolt(
    input(key: K, value: V),
    ordered_by(key),
    stream(rejected(key: K, value: V, error: str)),
    checkpoint,
)]
pub struct Store<K: KeyField + SerializeField + ?Sized, V: SerializeField + ?Sized> {
    queue: Queue<Pair<K, V>>,
}

/// Adds `value` to what `key` holds. Order does not matter, so any grouping may feed it.
#[bolt(input(key: K, value: V), stream(rejected(key: K, value: V, error: str)), checkpoint)]
pub struct Add<K: SerializeField + ?Sized, V: SerializeField + ?Sized> {
    queue: Queue<Pair<K, V>>,
}

macro_rules! writes_pairs {
    ($bolt:ident, $($key:tt)+) => {
        impl<K: $($key)+, V: SerializeField + ?Sized> $bolt<K, V> {
            pub(crate) fn new(template: Template) -> Self {
                Self { queue: Queue::new(template) }
            }
        }

        impl<K: $($key)+, V: SerializeField + ?Sized> Bolt for $bolt<K, V> {
            queue_methods!();

            fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
                self.queue.start().field::<K>(&input.key)?.field::<V>(&input.value)?;
                let copy = || (K::to_owned(input.key.clone()), V::to_owned(input.value.clone()));
                self.queue.push(out.rejected.is_wired().then(|| (copy(), input.hold())));
                Ok(())
            }

            // It comes before the first snapshot, which no longer lists the last run's writes.
            fn flush(&mut self, out: &mut Output<Self>) -> Result<()> {
                self.queue.send(out)
            }
        }

        impl<K: $($key)+, V: SerializeField + ?Sized> Checkpointed for $bolt<K, V> {
            type Snapshot = Vec<Unapplied>;

            fn role(&self) -> Role {
                self.queue.role()
            }

            fn restore(&mut self, restored: Restored<'_, Self::Snapshot>) -> Result<()> {
                self.queue.restore(&restored)
            }

            fn snapshot(&mut self) -> Result<Self::Snapshot> {
                self.queue.snapshot()
            }

            fn commit(&mut self, _: CheckpointId) -> Result<()> {
                self.queue.commit()
            }
        }

        impl<K: $($key)+, V: SerializeField + ?Sized> Settle<Pair<K, V>> for Output<$bolt<K, V>> {
            reject_method!(|pair: Pair<K, V>, error| (K::borrow(&pair.0), V::borrow(&pair.1), error));
        }
    };
}

writes_pairs!(Store, KeyField + SerializeField + ?Sized);
writes_pairs!(Add, SerializeField + ?Sized);

/// Adds `key` to a set. Any grouping may feed it.
#[bolt(input(key: K), stream(rejected(key: K, error: str)))]
pub struct AddMember<K: SerializeField + ?Sized> {
    queue: Queue<K::Owned>,
}

impl<K: SerializeField + ?Sized> AddMember<K> {
    pub(crate) fn new(template: Template) -> Self {
        Self {
            queue: Queue::new(template),
        }
    }
}

impl<K: SerializeField + ?Sized> Bolt for AddMember<K> {
    queue_methods!();

    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        self.queue.start().field::<K>(&input.key)?;
        let copy = || K::to_owned(input.key.clone());
        self.queue
            .push(out.rejected.is_wired().then(|| (copy(), input.hold())));
        Ok(())
    }
}

impl<K: SerializeField + ?Sized> Settle<K::Owned> for Output<AddMember<K>> {
    reject_method!(|key: K::Owned, error| (K::borrow(key), error));
}

type Position<K> = (<K as Field>::Owned, f64, f64);

/// Records where `key` is. Order matters, so it must be fed by `fields(key)` or `global`.
#[bolt(
    input(key: K, longitude: f64, latitude: f64),
    ordered_by(key),
    stream(rejected(key: K, longitude: f64, latitude: f64, error: str)),
)]
pub struct StorePosition<K: KeyField + SerializeField + ?Sized> {
    queue: Queue<Position<K>>,
}

impl<K: KeyField + SerializeField + ?Sized> StorePosition<K> {
    pub(crate) fn new(template: Template) -> Self {
        Self {
            queue: Queue::new(template),
        }
    }
}

impl<K: KeyField + SerializeField + ?Sized> Bolt for StorePosition<K> {
    queue_methods!();

    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        let texts = self.queue.start().field::<K>(&input.key)?;
        texts.add(&input.longitude)?.add(&input.latitude)?;
        let copy = || {
            (
                K::to_owned(input.key.clone()),
                input.longitude,
                input.latitude,
            )
        };
        self.queue
            .push(out.rejected.is_wired().then(|| (copy(), input.hold())));
        Ok(())
    }
}

impl<K: KeyField + SerializeField + ?Sized> Settle<Position<K>> for Output<StorePosition<K>> {
    reject_method!(|at: Position<K>, error| (K::borrow(&at.0), at.1, at.2, error));
}

//! Bolts that read, and emit what they find.

use std::marker::PhantomData;

use redis::{Value, from_redis_value};
use smallvec::SmallVec;
use stormy::prelude::*;
use stormy::{Field, SerializeField};

use super::queue::{Pair, Queue, Settle, queue_methods, reject_method};
use super::template::Template;
use crate::FromRedis;

/// Emits each `value` found for `key`, or else the key on the stream `missing`.
#[bolt(
    input(key: K),
    output(key: K, value: V),
    stream(missing(key: K)),
    stream(rejected(key: K, error: str)),
)]
pub struct Lookup<K: SerializeField + ?Sized, V: FromRedis + ?Sized> {
    queue: Queue<K::Owned>,
    value: PhantomData<fn(&V)>,
}

impl<K: SerializeField + ?Sized, V: FromRedis + ?Sized> Lookup<K, V> {
    pub(crate) fn new(template: Template) -> Self {
        Self {
            queue: Queue::new(template),
            value: PhantomData,
        }
    }

    /// Also reads a field `carried`, of any type, and passes it on with each result.
    pub fn carrying<C: Field + ?Sized>(self) -> CarryingLookup<K, C, V> {
        CarryingLookup {
            queue: Queue::new(self.queue.into_template()),
            value: PhantomData,
        }
    }
}

impl<K: SerializeField + ?Sized, V: FromRedis + ?Sized> Bolt for Lookup<K, V> {
    queue_methods!();

    fn execute(&mut self, input: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        self.queue.start().field::<K>(&input.key)?;
        self.queue
            .push(Some((K::to_owned(input.key.clone()), input.hold())));
        Ok(())
    }
}

impl<K: SerializeField + ?Sized, V: FromRedis + ?Sized> Settle<K::Owned> for Output<Lookup<K, V>> {
    reject_method!(|key: K::Owned, error| (K::borrow(key), error));

    fn accept(&mut self, key: &K::Owned, held: &Held, reply: Value) -> Result<()> {
        let (values, mut out) = (values::<V>(reply)?, self.anchored([held]));
        if values.is_empty() {
            out.missing.emit(K::borrow(key));
        }
        values
            .iter()
            .for_each(|value| out.emit((K::borrow(key), V::borrow(value))));
        Ok(())
    }
}

/// A [`Lookup`] that passes on one more field.
#[bolt(
    input(key: K, carried: C),
    output(key: K, carried: C, value: V),
    stream(missing(key: K, carried: C)),
    stream(rejected(key: K, carried: C, error: str)),
)]
pub struct CarryingLookup<K: SerializeField + ?Sized, C: Field + ?Sized, V: FromRedis + ?Sized> {
    queue: Queue<Pair<K, C>>,
    value: PhantomData<fn(&V)>,
}

impl<K, C, V> Bolt for CarryingLookup<K, C, V>
where
    K: SerializeField + ?Sized,
    C: Field + ?Sized,
    V: FromRedis + ?Sized,
{
    queue_methods!();

    fn execute(&mut self, input: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        self.queue.start().field::<K>(&input.key)?;
        let copy = (
            K::to_owned(input.key.clone()),
            C::to_owned(input.carried.clone()),
        );
        self.queue.push(Some((copy, input.hold())));
        Ok(())
    }
}

/// Settles the tuples of a bolt that emits two of its fields with each value.
macro_rules! settles_pairs {
    ($bolt:ident, $second:ident) => {
        impl<K, C, V> Settle<Pair<K, C>> for Output<$bolt<K, C, V>>
        where
            K: SerializeField + ?Sized,
            C: $second + ?Sized,
            V: FromRedis + ?Sized,
        {
            reject_method!(|pair: Pair<K, C>, error| (
                K::borrow(&pair.0),
                C::borrow(&pair.1),
                error
            ));

            fn accept(&mut self, pair: &Pair<K, C>, held: &Held, reply: Value) -> Result<()> {
                let (values, mut out) = (values::<V>(reply)?, self.anchored([held]));
                if values.is_empty() {
                    out.missing.emit((K::borrow(&pair.0), C::borrow(&pair.1)));
                }
                for value in &values {
                    out.emit((K::borrow(&pair.0), C::borrow(&pair.1), V::borrow(value)));
                }
                Ok(())
            }
        }
    };
}

pub(super) use settles_pairs;

settles_pairs!(CarryingLookup, Field);

/// Emits where `key` is, or else the key on the stream `missing`.
#[bolt(
    input(key: K),
    output(key: K, longitude: f64, latitude: f64),
    stream(missing(key: K)),
    stream(rejected(key: K, error: str)),
)]
pub struct LookupPosition<K: SerializeField + ?Sized> {
    queue: Queue<K::Owned>,
}

impl<K: SerializeField + ?Sized> LookupPosition<K> {
    pub(crate) fn new(template: Template) -> Self {
        Self {
            queue: Queue::new(template),
        }
    }
}

impl<K: SerializeField + ?Sized> Bolt for LookupPosition<K> {
    queue_methods!();

    fn execute(&mut self, input: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        self.queue.start().field::<K>(&input.key)?;
        self.queue
            .push(Some((K::to_owned(input.key.clone()), input.hold())));
        Ok(())
    }
}

impl<K: SerializeField + ?Sized> Settle<K::Owned> for Output<LookupPosition<K>> {
    reject_method!(|key: K::Owned, error| (K::borrow(key), error));

    fn accept(&mut self, key: &K::Owned, held: &Held, reply: Value) -> Result<()> {
        let [position]: [Option<(f64, f64)>; 1] = from_redis_value(reply)?;
        let mut out = self.anchored([held]);
        match position {
            Some((longitude, latitude)) => out.emit((K::borrow(key), longitude, latitude)),
            None => out.missing.emit(K::borrow(key)),
        }
        Ok(())
    }
}

/// Every value in a reply. All are read before any is emitted, so a rejected tuple emits none.
pub(super) fn values<V: FromRedis + ?Sized>(reply: Value) -> Result<SmallVec<[V::Owned; 1]>> {
    let read = |value| match value {
        Value::BulkString(bytes) => V::from_redis(bytes),
        other => V::from_redis(from_redis_value::<String>(other)?.into_bytes()),
    };
    match reply {
        Value::Nil => Ok(SmallVec::new()),
        Value::Array(values) => values.into_iter().map(read).collect(),
        value => Ok([read(value)?].into()),
    }
}

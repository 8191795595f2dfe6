//! Taking from a list without losing the element to a replay.

use std::marker::PhantomData;
use std::sync::LazyLock;
use std::time::Duration;

use redis::Value;
use stormy::SerializeField;
use stormy::prelude::*;

use super::lookup::{settles_pairs, values};
use super::queue::{Pair, Queue, Settle, reject_method};
use super::template::{Template, check_expiry};
use crate::FromRedis;
use crate::client::Script;

/// Moves the list's first element to the claim, unless the claim has one.
static CLAIM: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        r"
local list, claim, lifetime = KEYS[1], KEYS[2], ARGV[1]
local claimed = redis.call('GET', claim)
local element = claimed or redis.call('LINDEX', list, 0)
if element then
  redis.call('SET', claim, element, 'PX', lifetime)
  if not claimed then redis.call('LPOP', list) end
end
return element
",
    )
});

/// Takes the first element of the list `key` and emits it as `value`, or else emits on the
/// stream `missing`. A tuple with the same `key` and `ticket` gets the same element again.
#[bolt(
    input(key: K, ticket: T),
    output(key: K, ticket: T, value: V),
    stream(missing(key: K, ticket: T)),
    stream(rejected(key: K, ticket: T, error: str)),
)]
pub struct Pop<K: SerializeField + ?Sized, T: SerializeField + ?Sized, V: FromRedis + ?Sized> {
    queue: Queue<Pair<K, T>>,
    remember: Duration,
    value: PhantomData<fn(&V)>,
}

impl<K: SerializeField + ?Sized, T: SerializeField + ?Sized, V: FromRedis + ?Sized> Pop<K, T, V> {
    pub(crate) fn new(template: Template, remember: Duration) -> Self {
        Self {
            queue: Queue::new(template),
            remember,
            value: PhantomData,
        }
    }
}

impl<K, T, V> Bolt for Pop<K, T, V>
where
    K: SerializeField + ?Sized,
    T: SerializeField + ?Sized,
    V: FromRedis + ?Sized,
{
    fn prepare(&mut self, context: &Context) -> Result<()> {
        check_expiry(self.remember)?;
        self.queue.prepare(context)
    }

    fn execute(&mut self, input: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        self.queue
            .start()
            .field::<K>(&input.key)?
            .field::<T>(&input.ticket)?;
        let copy = (
            K::to_owned(input.key.clone()),
            T::to_owned(input.ticket.clone()),
        );
        self.queue
            .push_with((copy, input.hold()), |texts, client, batch| {
                let (list, ticket, own) = (texts.get(0), texts.get(1), client.bookkeeping());
                // The length keeps one list's tickets apart from another's.
                let name = [format!("popped:{}:", list.len()).as_bytes(), list, ticket].concat();
                let claim = own.key_beside(list, &name);
                batch.begin_script(&CLAIM, &[list, &claim]);
                // A claim must outlast any outage that this very call may wait out.
                batch.number(self.remember.max(own.lifetime).as_millis());
            });
        Ok(())
    }

    fn end_batch(&mut self, out: &mut Output<Self>) -> Result<()> {
        self.queue.send(out)
    }
}

settles_pairs!(Pop, SerializeField);

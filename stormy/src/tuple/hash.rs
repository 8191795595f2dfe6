//! The seeded hash behind routing and keyed state.
//!
//! It decides which task owns a key, so stored state depends on it: it is the same on every
//! platform, and must stay the same in every release.

use std::hash::{Hash, Hasher};
use std::marker::PhantomData;

use super::codec::{HasCodec, KeyCodec, KeyProbe};
use super::field::{Field, Optional};
use super::schema::{NoFields, Schema, Slots};
use super::text::{Text, word};

/// The fractional parts of the golden ratio and of the square root of three.
const MIXERS: [u64; 2] = [0x9e37_79b9_7f4a_7c15, 0xbb67_ae85_84ca_a73b];

#[inline(always)]
fn fold(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}

#[derive(Clone, Copy)]
#[doc(hidden)]
pub struct KeyHasher {
    state: u64,
    secret: u64,
}

impl KeyHasher {
    pub(crate) fn new(seed: u64) -> Self {
        let state = fold(seed ^ MIXERS[0], MIXERS[1]);
        Self {
            state,
            secret: fold(state ^ MIXERS[1], MIXERS[0]),
        }
    }

    /// Each bolt hashes differently. Otherwise an uneven spread of keys over one bolt's tasks would
    /// come again in the next.
    pub(crate) fn of_bolt(seed: u64, name: &str) -> Self {
        let mut hasher = Self::new(seed);
        hasher.write(name.as_bytes());
        Self::new(hasher.finish())
    }

    #[inline(always)]
    fn mix(&mut self, a: u64, b: u64) {
        self.state = fold(a ^ self.state, b ^ self.secret);
    }

    #[inline(always)]
    fn write_text(&mut self, text: &Text<'_>) {
        let (low, high) = text.words();
        match text.outside() {
            None => self.mix(low, high),
            Some(long) => self.state = self.after_long(long),
        }
    }

    fn after_long(mut self, bytes: &[u8]) -> u64 {
        self.state = self.state.wrapping_add(bytes.len() as u64);
        self.mix(0, 0);
        for chunk in bytes[..bytes.len() - 1].chunks_exact(16) {
            self.mix(word(chunk, 0), word(chunk, 8));
        }
        self.mix(word(bytes, bytes.len() - 16), word(bytes, bytes.len() - 8));
        self.state
    }
}

macro_rules! write_integers {
    ($($method:ident: $integer:ty),+) => {
        $(#[inline(always)]
        fn $method(&mut self, value: $integer) {
            self.state = fold(value as u64 ^ self.state, MIXERS[0]);
        })+
    };
}

impl Hasher for KeyHasher {
    #[inline(always)]
    fn finish(&self) -> u64 {
        self.state
    }

    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) {
        self.write_text(&Text::new(bytes));
    }

    #[inline(always)]
    fn write_u128(&mut self, value: u128) {
        self.mix(value as u64, (value >> 64) as u64);
    }

    write_integers!(write_u8: u8, write_u16: u16, write_u32: u32, write_u64: u64, write_usize: usize, write_isize: isize);
}

/// Which of `tasks` owns a hash. It takes the high half, and state tables take the low half.
#[inline(always)]
pub(crate) fn owner(hash: u64, tasks: usize) -> usize {
    (((hash >> 32) * tasks as u64) >> 32) as usize
}

/// A field type that can be part of a key: text, or a sized type that is `Hash + Eq`.
pub trait KeyField: Field {
    #[doc(hidden)]
    fn hash(slot: &Self::Slot<'_>, hasher: &mut KeyHasher);

    #[doc(hidden)]
    fn same(a: &Self::Slot<'_>, b: &Self::Slot<'_>) -> bool;
}

impl<T: Clone + Send + Hash + Eq + 'static> KeyField for T {
    #[inline(always)]
    fn hash(slot: &T, hasher: &mut KeyHasher) {
        slot.hash(hasher);
    }

    #[inline(always)]
    fn same(a: &T, b: &T) -> bool {
        a == b
    }
}

macro_rules! text_key {
    ($($text:ty),+) => {
        $(impl KeyField for $text {
            #[inline(always)]
            fn hash(slot: &Text<'_>, hasher: &mut KeyHasher) {
                hasher.write_text(slot);
            }

            #[inline(always)]
            fn same(a: &Text<'_>, b: &Text<'_>) -> bool {
                a.same(b)
            }
        })+
    };
}

text_key!(str, [u8]);

impl<F: KeyField + ?Sized> KeyField for Optional<F> {
    #[inline(always)]
    fn hash(slot: &Self::Slot<'_>, hasher: &mut KeyHasher) {
        match slot {
            Some(slot) => F::hash(slot, hasher),
            None => hasher.write_u64(u64::MAX),
        }
    }

    #[inline(always)]
    fn same(a: &Self::Slot<'_>, b: &Self::Slot<'_>) -> bool {
        match (a, b) {
            (Some(a), Some(b)) => F::same(a, b),
            (a, b) => a.is_none() && b.is_none(),
        }
    }
}

/// A set of a key's fields, one bit each in declared order.
pub type KeyMask = u64;

pub(crate) const WHOLE_KEY: KeyMask = KeyMask::MAX;

/// Whether a bolt has a key.
pub trait Keying: 'static {
    /// The fields of the key, or none.
    const KEY: &'static [&'static str];
    /// `Keyed` or `Unkeyed`.
    type Kind: 'static;
}

#[doc(hidden)]
pub struct Keyed;
pub struct Unkeyed;

/// How a bolt that reads the schema `S` needs its tuples routed.
#[doc(hidden)]
pub trait Routing<S: Schema>: Keying {
    fn hash(slots: &Slots<'_, S>, part: KeyMask, hasher: &mut KeyHasher);
}

/// The routing of a bolt that has no key.
pub struct AnyRouting;

impl Keying for AnyRouting {
    const KEY: &'static [&'static str] = &[];
    type Kind = Unkeyed;
}

impl<S: Schema> Routing<S> for AnyRouting {
    #[inline(always)]
    fn hash(_: &Slots<'_, S>, _: KeyMask, _: &mut KeyHasher) {}
}

/// A schema that is a key.
#[doc(hidden)]
pub trait KeySchema: Schema {
    fn feed(key: &Slots<'_, Self>, part: KeyMask, hasher: &mut KeyHasher);
    fn same(a: &Slots<'_, Self>, b: &Slots<'_, Self>) -> bool;
    fn codec() -> Option<KeyCodec<Self::Fields>>;

    /// What `Routing::hash` gives for any tuple with this key.
    fn hash_of(key: &Slots<'_, Self>, part: KeyMask, mut hasher: KeyHasher) -> u64 {
        Self::feed(key, part, &mut hasher);
        hasher.finish()
    }
}

/// A schema that is the key of tuples of the schema `S`.
#[doc(hidden)]
pub trait KeyOf<S: Schema>: KeySchema {
    fn matches(key: &Slots<'_, Self>, slots: &Slots<'_, S>) -> bool;
    fn extract<'a>(slots: &Slots<'a, S>) -> Slots<'a, Self>;
}

/// The one key of a bolt that has windows and no `key(..)`.
impl KeySchema for NoFields {
    fn feed((): &(), _: KeyMask, _: &mut KeyHasher) {}

    fn same((): &(), (): &()) -> bool {
        true
    }

    fn codec() -> Option<KeyCodec<()>> {
        KeyProbe(PhantomData).codec()
    }

    fn hash_of((): &(), _: KeyMask, _: KeyHasher) -> u64 {
        0
    }
}

impl<S: Schema> KeyOf<S> for NoFields {
    fn matches((): &(), _: &Slots<'_, S>) -> bool {
        true
    }

    fn extract<'a>(_: &Slots<'a, S>) -> Slots<'a, Self> {}
}

/// Hashes the fields that a grouping names.
pub struct FieldHasher<Kind>(pub KeyHasher, pub(crate) PhantomData<Kind>);

/// A `Keying::Kind` under which a grouping can name a field of type `T`.
#[doc(hidden)]
pub trait CanGroup<T> {
    fn feed(value: &T, hasher: &mut KeyHasher);
}

impl<T: Hash> CanGroup<T> for Unkeyed {
    #[inline(always)]
    fn feed(value: &T, hasher: &mut KeyHasher) {
        value.hash(hasher);
    }
}

/// The bolt's own key does the hashing, and was checked where it was declared.
impl<T> CanGroup<T> for Keyed {
    fn feed(_: &T, _: &mut KeyHasher) {}
}

#[inline(always)]
pub(crate) fn key_hash<S: Schema, R: Routing<S>>(
    slots: &Slots<'_, S>,
    part: KeyMask,
    mut hasher: KeyHasher,
) -> u64 {
    R::hash(slots, part, &mut hasher);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hash_of(seed: u64, value: impl Hash) -> u64 {
        let mut hasher = KeyHasher::new(seed);
        value.hash(&mut hasher);
        hasher.finish()
    }

    #[test]
    fn regular_keys_spread_over_tasks_and_buckets() {
        for seed in 0..20 {
            let numbers = (0..8_000u64).map(|n| hash_of(seed, n << (seed * 2)));
            let texts = (0..8_000)
                .map(|n| hash_of(seed, format!("{n:0width$}", width = 2 * seed as usize)));
            for hashes in [numbers.collect::<Vec<_>>(), texts.collect()] {
                let (mut tasks, mut buckets) = ([0; 8], [0; 8]);
                for hash in hashes {
                    tasks[owner(hash, 8)] += 1;
                    buckets[hash as usize % 8] += 1;
                }
                assert!(
                    tasks
                        .iter()
                        .chain(&buckets)
                        .all(|n| (850..1150).contains(n)),
                    "{tasks:?} {buckets:?}"
                );
            }
        }
    }
}

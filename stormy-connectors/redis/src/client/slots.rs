//! Names keys so that they fall in a chosen slot of a cluster.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::Duration;

use redis::cluster_routing::Slot;

use crate::Redis;

const SLOTS: usize = 16384;

/// A short text that hashes to `slot`.
pub(super) fn tag(slot: Slot) -> &'static str {
    static TAGS: LazyLock<HashMap<Slot, String>> = LazyLock::new(|| {
        let mut tags = HashMap::with_capacity(SLOTS);
        let mut text = itoa::Buffer::new();
        for number in 0_u32.. {
            let tag = text.format(number);
            tags.entry(Slot::for_key(tag))
                .or_insert_with(|| tag.to_owned());
            if tags.len() == SLOTS {
                break;
            }
        }
        tags
    });
    &TAGS[&slot]
}

/// How the connector's own keys are named, and how long receipts last.
pub(crate) struct Bookkeeping {
    prefix: String,
    pub(super) in_cluster: bool,
    pub lifetime: Duration,
}

impl Bookkeeping {
    pub(super) fn new(redis: &Redis, in_cluster: bool) -> Self {
        // The last resend starts within the outage limit, and may be slow to arrive.
        let margin = Duration::from_secs(600);
        let lifetime = redis.outage_limit * 2 + margin;
        Self {
            prefix: redis.bookkeeping_prefix.clone(),
            in_cluster,
            lifetime,
        }
    }

    /// A key called `name` that one script can use together with `key`.
    pub fn key_beside(&self, key: &[u8], name: &[u8]) -> Vec<u8> {
        let prefix = self.prefix.as_bytes();
        if self.in_cluster {
            [prefix, b"{", tag(Slot::for_key(key)).as_bytes(), b"}", name].concat()
        } else {
            [prefix, name].concat()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_beside_another_shares_its_slot_whatever_braces_they_hold() {
        let own = Bookkeeping::new(&Redis::new("redis://127.0.0.1:7000").unwrap(), true);
        let mut random = fastrand::Rng::with_seed(3);
        let mut text = || -> Vec<u8> {
            (0..random.usize(0..8))
                .filter_map(|_| random.choice(*b"{}ab\xff"))
                .collect()
        };
        for _ in 0..5_000 {
            let (key, name) = (text(), text());
            assert_eq!(
                Slot::for_key(own.key_beside(&key, &name)),
                Slot::for_key(&key)
            );
        }
    }
}

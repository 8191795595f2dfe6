//! Makes one write of the several that are waiting for the same key.

use std::hash::{BuildHasher, RandomState};

use hashbrown::HashTable;

use super::screen::parse;
use super::template::{Repeats, Texts};

/// Merging pays if it saves one write in this many.
const WORTHWHILE: usize = 4;
/// After a batch in which it did not, this many times as many tuples go by before it is tried again.
const REST: usize = 32;

#[derive(Default)]
pub(super) struct Merger {
    /// Those past `len` are kept for their memory.
    writes: Vec<Write>,
    len: usize,
    /// Where each key's latest write is.
    places: HashTable<usize>,
    hasher: RandomState,
    /// Since the last drain.
    tuples: usize,
    /// Changes only in a drain, so that no write overtakes one that is waiting here.
    rest: usize,
}

#[derive(Default)]
struct Write {
    hash: u64,
    texts: Texts,
    /// The increment, if it is no longer the one in `texts`.
    sum: Option<i64>,
}

impl Merger {
    /// Counts a tuple, and says whether to `add` it.
    pub fn wants_next(&mut self) -> bool {
        self.tuples += 1;
        self.rest == 0
    }

    /// Takes a tuple, and leaves `texts` with anything in it.
    pub fn add(&mut self, texts: &mut Texts, repeats: Repeats) {
        let (writes, hash) = (&mut self.writes, self.hasher.hash_one(texts.get(0)));
        let is_same = |&place: &usize| writes[place].texts.get(0) == texts.get(0);
        if let Ok(found) = self.places.find_entry(hash, is_same) {
            let earlier = &mut writes[*found.get()];
            if repeats == Repeats::Replace {
                return std::mem::swap(&mut earlier.texts, texts);
            }
            let so_far = earlier.sum.or_else(|| amount(&earlier.texts));
            if let Some(sum) = so_far
                .zip(amount(texts))
                .and_then(|(a, b)| a.checked_add(b))
            {
                earlier.sum = Some(sum);
                return;
            }
            // Redis is the one to say what becomes of so large a number.
            found.remove();
        }
        if self.len == writes.len() {
            writes.push(Write::default());
        }
        writes[self.len].hash = hash;
        std::mem::swap(&mut writes[self.len].texts, texts);
        self.places
            .insert_unique(hash, self.len, |&place| writes[place].hash);
        self.len += 1;
    }

    /// Hands over the writes, in the order in which their keys first came.
    pub fn drain(&mut self, mut take: impl FnMut(&Texts)) {
        let tuples = std::mem::take(&mut self.tuples);
        self.rest = match self.rest {
            0 if (tuples - self.len) * WORTHWHILE < tuples => tuples * REST,
            rest => rest.saturating_sub(tuples),
        };
        self.places.clear();
        for write in &mut self.writes[..std::mem::take(&mut self.len)] {
            if let Some(sum) = write.sum.take() {
                write
                    .texts
                    .set_value(itoa::Buffer::new().format(sum).as_bytes());
            }
            take(&write.texts);
            write.texts.forget();
        }
    }
}

fn amount(texts: &Texts) -> Option<i64> {
    parse(texts.get(1))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(merger: &mut Merger, repeats: Repeats, writes: &[(&str, i64)]) -> String {
        for (key, value) in writes {
            let mut texts = Texts::default();
            assert!(merger.wants_next());
            merger.add(texts.add(key).unwrap().add(value).unwrap(), repeats);
        }
        let mut shown = Vec::new();
        merger.drain(|it| shown.push([it.get(0), it.get(1)].join(&b'=')));
        String::from_utf8(shown.join(&b' ')).unwrap()
    }

    #[test]
    fn it_rests_for_a_while_after_a_batch_with_no_repeats() {
        let merger = &mut Merger::default();
        merged(merger, Repeats::Replace, &[("a", 1), ("b", 2)]);
        assert!((0..2 * REST + 1).all(|_| !merger.wants_next()));
        merger.drain(|_| panic!("it has nothing"));
        assert!(merger.wants_next());
    }

    #[test]
    fn the_last_write_wins_and_increments_add_up_while_they_fit() {
        let merger = &mut Merger::default();
        let writes = [("a", 1), ("b", 2), ("a", -30), ("", 4), ("a", 5)];
        assert_eq!(merged(merger, Repeats::Sum, &writes), "a=-24 b=2 =4");
        assert_eq!(merged(merger, Repeats::Replace, &writes), "a=5 b=2 =4");
        let large = [("a", i64::MAX), ("a", 1), ("a", -3)];
        assert_eq!(
            merged(merger, Repeats::Sum, &large),
            format!("a={} a=-2", i64::MAX)
        );
    }
}

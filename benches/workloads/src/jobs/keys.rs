//! Keys that are not plain numbers, each with a value to sum.

use serde::{Deserialize, Serialize};

use super::{mix, pick};

const KEYS: u64 = 10_000;
const COUNTRIES: [&str; 8] = [
    "Brazil",
    "Germany",
    "India",
    "Japan",
    "Mexico",
    "Nigeria",
    "South Korea",
    "United Kingdom",
];

/// Up to `most` of the 24 letters from `first` on, and at least a quarter as many.
pub(super) fn letters(seed: u64, first: char, most: u64) -> String {
    let length = most - pick(mix(seed), most * 3 / 4 + 1);
    let letter = |at| char::from_u32(first as u32 + pick(mix(mix(seed) ^ at), 24) as u32);
    (0..length).filter_map(letter).collect()
}

pub(super) fn country(random: u64) -> &'static str {
    COUNTRIES[random as usize % COUNTRIES.len()]
}

pub struct Texts {
    /// 60 to 150 bytes, of which the first 34 are the same.
    pub urls: Vec<String>,
    /// Cyrillic, Greek, Hiragana and Han words of 6 to 36 bytes.
    pub words: Vec<String>,
}

impl Default for Texts {
    fn default() -> Self {
        let url = |seed| {
            let page = letters(seed, 'a', 116);
            format!("https://shop.example.com/products/{page}")
        };
        let word = |seed| letters(seed, ['а', 'α', 'あ', '一'][seed as usize % 4], 12);
        Self {
            urls: (0..KEYS).map(url).collect(),
            words: (0..KEYS).map(word).collect(),
        }
    }
}

#[inline]
pub fn text(texts: &[String], id: u64) -> (&str, u64) {
    let random = mix(id);
    (&texts[pick(random, KEYS) as usize], random >> 44)
}

/// A country, a product and a value.
#[inline]
pub fn compound(id: u64) -> (&'static str, u32, u64) {
    let (key, value) = (pick(mix(id), KEYS), mix(id) >> 44);
    (country(key), (key / COUNTRIES.len() as u64) as u32, value)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Kind {
    Current,
    Savings,
}

/// A key of the user's own type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Account {
    branch: u16,
    number: u32,
    kind: Kind,
}

#[inline]
pub fn account(id: u64) -> (Account, u64) {
    let (key, value) = (pick(mix(id), KEYS), mix(id) >> 44);
    let account = Account {
        branch: key as u16 % 64,
        number: key as u32 / 128,
        kind: [Kind::Current, Kind::Savings][key as usize / 64 % 2],
    };
    (account, value)
}

//! Tuples that are wide, large, or of the user's own type.

use serde::{Deserialize, Serialize};

use super::keys::{country, letters};
use super::{digest, mix, pick};

const CUSTOMERS: u64 = 1024;
const BLOB_BYTES: usize = 64 << 10;
/// Blobs start anywhere in the first this many bytes of the noise.
const BLOB_STARTS: u64 = 256 << 10;

/// The 49 bytes of an order that are not text.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Figures {
    pub order: u64,
    pub time: u64,
    pub customer: u64,
    pub cents: u64,
    pub discount: f64,
    pub quantity: u32,
    pub store: u32,
    pub is_gift: bool,
}

impl Figures {
    /// Reads every field, and both ends of each text.
    #[inline]
    pub fn digest(self, texts: [&[u8]; 4]) -> u64 {
        let numbers = [
            self.time,
            self.customer,
            self.cents,
            self.discount.to_bits(),
            self.quantity.into(),
            self.store.into(),
            self.is_gift.into(),
        ];
        let ends = |text: &[u8]| u64::from(text[0]) << 8 | u64::from(text[text.len() - 1]);
        let texts = texts.map(|text| (text.len() as u64) << 16 | ends(text));
        let add = |sum: u64, field: &u64| sum.rotate_left(5) ^ field;
        mix(numbers.iter().chain(&texts).fold(self.order, add))
    }
}

/// What sources read their text and bytes from.
pub struct Samples {
    /// A country, an email address, a street address and a note: 151 bytes on average.
    customers: Vec<[String; 4]>,
    noise: Vec<u8>,
}

impl Default for Samples {
    fn default() -> Self {
        let customer = |seed| {
            let text = |field, most| letters(4 * seed + field, 'a', most);
            let email = format!("{}@example.com", text(0, 24));
            [country(seed).into(), email, text(1, 80), text(2, 106)]
        };
        let noise = (0..BLOB_STARTS + BLOB_BYTES as u64).map(|at| mix(at) as u8);
        Self {
            customers: (0..CUSTOMERS).map(customer).collect(),
            noise: noise.collect(),
        }
    }
}

impl Samples {
    /// Twelve fields, of 200 bytes on average.
    #[inline]
    pub fn order(&self, id: u64) -> (Figures, [&str; 4]) {
        let random = mix(id);
        let figures = Figures {
            order: id,
            time: crate::source::time(id),
            customer: pick(random, CUSTOMERS),
            cents: random >> 48,
            discount: f64::from(random as u8) / 1024.0,
            quantity: (random >> 32) as u32 % 8 + 1,
            store: (random >> 36) as u32 % 256,
            is_gift: random >> 44 & 15 == 0,
        };
        let texts = &self.customers[figures.customer as usize];
        (figures, texts.each_ref().map(String::as_str))
    }

    /// A key and 64 KiB.
    #[inline]
    pub fn blob(&self, id: u64) -> (u64, &[u8]) {
        let start = pick(mix(id), BLOB_STARTS) as usize;
        (mix(id), &self.noise[start..][..BLOB_BYTES])
    }
}

/// Reads every byte.
#[inline]
pub fn blob_digest(key: u64, bytes: &[u8]) -> u64 {
    let words = bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes);
    digest(key, words.fold(0, u64::wrapping_add))
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Item {
    product: u32,
    cents: u32,
}

/// A field of the user's own type, which owns memory.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Basket {
    till: u16,
    items: Vec<Item>,
}

/// A customer, and a basket of one to eight items.
#[inline]
pub fn basket(id: u64) -> (u64, Basket) {
    let random = mix(id);
    let item = |at| Item {
        product: (random >> at) as u32,
        cents: (random >> 48) as u32 + at,
    };
    let basket = Basket {
        till: (random >> 32) as u16,
        items: (0..random as u32 % 8 + 1).map(item).collect(),
    };
    (pick(random, CUSTOMERS), basket)
}

impl Basket {
    #[inline]
    pub fn digest(&self, customer: u64) -> u64 {
        let worth = |item: &Item| u64::from(item.product) * u64::from(item.cents);
        let sum: u64 = self.items.iter().map(worth).sum();
        digest(customer, sum + u64::from(self.till))
    }
}

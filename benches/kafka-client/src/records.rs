//! The records that both sides write and read.

pub const RECORDS: u64 = 2_000_000;

/// An 8-byte key and a 100-byte value.
pub fn record(number: u64) -> ([u8; 8], [u8; 100]) {
    let mut value = [b'.'; 100];
    value[..8].copy_from_slice(&number.to_le_bytes());
    ((number % 100_000).to_le_bytes(), value)
}

/// Sums up records in a way that their order does not change.
#[derive(Debug, Default)]
pub struct Digest {
    pub records: u64,
    bytes: usize,
    sum: u64,
}

impl Digest {
    #[inline]
    pub fn add(&mut self, key: Option<&[u8]>, value: Option<&[u8]>) {
        let head = |part: Option<&[u8]>| {
            let bytes = part.and_then(<[u8]>::first_chunk);
            bytes.map_or(0, |&bytes| u64::from_le_bytes(bytes))
        };
        self.records += 1;
        self.bytes += value.map_or(0, <[u8]>::len);
        self.sum = self.sum.wrapping_add(head(key).wrapping_mul(head(value)));
    }
}

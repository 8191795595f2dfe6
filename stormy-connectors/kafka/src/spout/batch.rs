//! Consecutive records of one partition, copied out of librdkafka so that they can be retried.

use std::mem;
use std::ops::Range;

use super::Record;
use crate::Headers;

const FULL_RECORDS: usize = 2048;
const FULL_BYTES: usize = 128 << 10;

static NO_HEADERS: Headers = Headers::new();

#[derive(Default)]
pub(super) struct Batch {
    entries: Vec<Entry>,
    bytes: Vec<u8>,
    header_bytes: usize,
    /// The offset at which reading goes on. A batch with no records only moves this.
    pub end: i64,
}

/// A record that is still in librdkafka's memory.
pub(super) struct Arrival<'a> {
    pub offset: i64,
    pub timestamp: Option<i64>,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    /// `None` if they could not be read.
    pub headers: Option<Headers>,
}

struct Entry {
    offset: i64,
    timestamp: Option<i64>,
    key: Option<Range<u32>>,
    value: Option<Range<u32>>,
    /// `None` if they could not be read.
    headers: Option<Headers>,
}

impl Batch {
    pub fn ending_at(end: i64) -> Self {
        Self {
            end,
            ..Self::default()
        }
    }

    /// Moves the records to a new batch. Filling memory that another core has read stalls on every
    /// record, so `self` keeps its own, and they are copied in one go.
    pub fn take(&mut self) -> Self {
        let mut taken = Self {
            entries: Vec::with_capacity(self.len()),
            bytes: self.bytes.clone(),
            header_bytes: mem::take(&mut self.header_bytes),
            end: self.end,
        };
        taken.entries.append(&mut self.entries);
        self.bytes.clear();
        self.bytes.shrink_to(2 * FULL_BYTES);
        taken
    }

    #[inline]
    pub fn push(&mut self, record: Arrival<'_>) {
        for (name, value) in record.headers.iter().flat_map(Headers::iter) {
            self.header_bytes += name.len() + value.map_or(0, <[u8]>::len);
        }
        let entry = Entry {
            offset: record.offset,
            timestamp: record.timestamp,
            key: record.key.map(|key| self.store(key)),
            value: record.value.map(|value| self.store(value)),
            headers: record.headers,
        };
        self.end = entry.offset + 1;
        self.entries.push(entry);
    }

    /// Kafka's records are under 2 GiB and a batch closes at 128 KiB, so 32 bits are enough.
    fn store(&mut self, bytes: &[u8]) -> Range<u32> {
        let start = self.bytes.len() as u32;
        self.bytes.extend_from_slice(bytes);
        start..self.bytes.len() as u32
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.len() >= FULL_RECORDS || self.bytes.len() + self.header_bytes >= FULL_BYTES
    }

    /// Roughly the memory that it takes.
    pub fn size(&self) -> usize {
        let entries = self.entries.capacity() * size_of::<Entry>();
        size_of::<Self>() + entries + self.bytes.capacity() + self.header_bytes
    }

    pub fn offset(&self, index: usize) -> i64 {
        self.entries[index].offset
    }

    pub fn is_intact(&self, index: usize) -> bool {
        self.entries[index].headers.is_some()
    }

    #[inline]
    pub fn record<'a>(&'a self, index: usize, topic: &'a str, partition: i32) -> Record<'a> {
        let entry = &self.entries[index];
        let bytes = |at: &Range<u32>| &self.bytes[at.start as usize..at.end as usize];
        Record {
            topic,
            partition,
            offset: entry.offset,
            timestamp: entry.timestamp,
            key: entry.key.as_ref().map(bytes),
            value: entry.value.as_ref().map(bytes),
            headers: entry.headers.as_ref().unwrap_or(&NO_HEADERS),
        }
    }

    #[cfg(test)]
    pub fn of(offsets: &[i64], end: i64) -> Self {
        let entry = |&offset| Entry {
            offset,
            timestamp: None,
            key: None,
            value: None,
            headers: None,
        };
        Self {
            entries: offsets.iter().map(entry).collect(),
            end,
            ..Self::default()
        }
    }
}

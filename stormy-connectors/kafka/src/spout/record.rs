//! A record as a scheme sees it.

use std::str;

use stormy::Result;

use crate::Headers;

/// A record read from Kafka, for a [`Scheme`](crate::Scheme) to decode.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Record<'a> {
    /// The topic that it came from.
    pub topic: &'a str,
    /// Its partition of that topic.
    pub partition: i32,
    /// Its offset in that partition.
    pub offset: i64,
    /// Milliseconds since the Unix epoch, if it has a time.
    pub timestamp: Option<i64>,
    /// Its key, if it has one.
    pub key: Option<&'a [u8]>,
    /// Its value, or `None` for a tombstone.
    pub value: Option<&'a [u8]>,
    /// Its headers.
    pub headers: &'a Headers,
}

impl<'a> Record<'a> {
    /// The value.
    ///
    /// # Errors
    ///
    /// If the record is a tombstone.
    pub fn bytes(&self) -> Result<&'a [u8]> {
        self.value
            .ok_or_else(|| "it is a tombstone (its value is null)".into())
    }

    /// The value as text, without a leading byte order mark.
    ///
    /// # Errors
    ///
    /// If the record is a tombstone or its value is not UTF-8.
    pub fn text(&self) -> Result<&'a str> {
        let text =
            str::from_utf8(self.bytes()?).map_err(|e| format!("its value is not text: {e}"))?;
        Ok(text.strip_prefix('\u{feff}').unwrap_or(text))
    }

    /// The key as text.
    ///
    /// # Errors
    ///
    /// If the key is not UTF-8.
    pub fn key_text(&self) -> Result<Option<&'a str>> {
        let key = self.key.map(str::from_utf8).transpose();
        Ok(key.map_err(|e| format!("its key is not text: {e}"))?)
    }
}

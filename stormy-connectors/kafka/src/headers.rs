//! A record's headers.

use rdkafka::message::{Header, OwnedHeaders};
use serde::{Deserialize, Serialize};

/// A record's headers, in order. A name may repeat, and a value may be null.
///
/// ```
/// use stormy_kafka::Headers;
///
/// let headers = Headers::new().with("trace", "4bf9");
/// assert_eq!(headers.get("trace"), Some(&b"4bf9"[..]));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Headers(Vec<(String, Option<Vec<u8>>)>);

impl Headers {
    /// No headers.
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    /// Adds a header at the end.
    pub fn with(mut self, name: &str, value: impl AsRef<[u8]>) -> Self {
        self.0
            .push((name.to_owned(), Some(value.as_ref().to_vec())));
        self
    }

    /// The value of the last header of this name, unless it is null.
    pub fn get(&self, name: &str) -> Option<&[u8]> {
        self.iter().rfind(|header| header.0 == name)?.1
    }

    /// Each name and value.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&str, Option<&[u8]>)> {
        self.0
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_deref()))
    }

    pub(crate) fn to_native(&self) -> Option<OwnedHeaders> {
        let add = |all: OwnedHeaders, (key, value)| all.insert(Header { key, value });
        (!self.0.is_empty()).then(|| self.iter().fold(OwnedHeaders::new(), add))
    }
}

impl<'a> FromIterator<(&'a str, Option<&'a [u8]>)> for Headers {
    fn from_iter<I: IntoIterator<Item = (&'a str, Option<&'a [u8]>)>>(headers: I) -> Self {
        let own = |(name, value): (&str, Option<&[u8]>)| (name.to_owned(), value.map(Vec::from));
        Self(headers.into_iter().map(own).collect())
    }
}

//! How records become tuples.

use std::marker::PhantomData;

use serde::de::DeserializeOwned;
use stormy::{Accepts, Result, Row, Schema};

use super::{KafkaSpout, Record, Subscription};
use crate::Headers;

/// Decodes a record into a tuple.
///
/// ```
/// use stormy::prelude::*;
/// use stormy_kafka::{Record, Scheme};
///
/// #[derive(Schema)]
/// struct Reading<'a> {
///     sensor: &'a str,
///     celsius: f64,
/// }
///
/// struct Readings;
///
/// impl Scheme for Readings {
///     type Output = Reading<'static>;
///
///     fn decode<'a>(&'a mut self, record: Record<'a>) -> Result<Option<Reading<'a>>> {
///         let (sensor, celsius) = record.text()?.split_once('=').ok_or("it has no '='")?;
///         Ok(Some(Reading { sensor, celsius: celsius.parse()? }))
///     }
/// }
/// ```
pub trait Scheme {
    /// The fields that it gives.
    type Output: Schema + for<'a> Accepts<Row<'a, Self::Output>>;

    /// Gives the record's tuple, or `None` to pass it over. A retried record is decoded again.
    ///
    /// # Errors
    ///
    /// An error sends the record to the spout's `dead_letters`, or ends the run if that is not wired.
    fn decode<'a>(&'a mut self, record: Record<'a>) -> Result<Option<Row<'a, Self::Output>>>;
}

impl Subscription {
    /// A spout of [`BytesRecord`]s, which every record fits.
    pub fn bytes(self) -> KafkaSpout<Bytes> {
        self.scheme(Bytes)
    }

    /// A spout of [`TextRecord`]s. A tombstone is a dead letter.
    pub fn text(self) -> KafkaSpout<Text> {
        self.scheme(Text)
    }

    /// A spout of [`ChangelogRecord`]s, as a compacted topic holds. A record with no key is a dead letter.
    pub fn changelog(self) -> KafkaSpout<Changelog> {
        self.scheme(Changelog)
    }

    /// A spout whose fields are those of `T`, read from each value as a JSON object. A tombstone is
    /// a dead letter.
    pub fn json<T>(self) -> KafkaSpout<Json<T>>
    where
        Json<T>: Scheme,
    {
        self.scheme(Json(PhantomData))
    }

    /// A spout with a scheme of your own.
    pub fn scheme<S: Scheme>(self, scheme: S) -> KafkaSpout<S> {
        KafkaSpout::new(self, scheme)
    }
}

/// Defines a scheme whose tuple is the whole record, with the key and value as given.
macro_rules! record_scheme {
    ($scheme:ident, $tuple:ident, |$record:ident| {
        $(#[$doc:meta] $field:ident: $type:ty = $decoded:expr,)+
    }) => {
        #[doc = concat!("The scheme of [`", stringify!($tuple), "`].")]
        #[derive(Clone, Copy, Debug)]
        pub struct $scheme;

        #[doc = concat!("A record as the [`", stringify!($scheme), "`] scheme gives it.")]
        #[derive(Schema, Clone, Debug, PartialEq, Eq)]
        pub struct $tuple<'a> {
            $(#[$doc] pub $field: $type,)+
            /// The topic that it came from.
            pub topic: &'a str,
            /// Its partition of that topic.
            pub partition: i32,
            /// Its offset in that partition.
            pub offset: i64,
            /// Milliseconds since the Unix epoch, if it has a time.
            pub timestamp: Option<i64>,
            /// Its headers.
            pub headers: Headers,
        }

        impl Scheme for $scheme {
            type Output = $tuple<'static>;

            #[inline]
            fn decode<'a>(&'a mut self, $record: Record<'a>) -> Result<Option<$tuple<'a>>> {
                let Record { topic, partition, offset, timestamp, headers, .. } = $record;
                Ok(Some($tuple { $($field: $decoded,)+ topic, partition, offset, timestamp, headers: headers.clone() }))
            }
        }
    };
}

record_scheme!(Bytes, BytesRecord, |record| {
    /// Its key, if it has one.
    key: Option<&'a [u8]> = record.key,
    /// Its value, or `None` for a tombstone.
    value: Option<&'a [u8]> = record.value,
});

record_scheme!(Text, TextRecord, |record| {
    /// Its key, if it has one.
    key: Option<&'a [u8]> = record.key,
    /// Its value.
    value: &'a str = record.text()?,
});

record_scheme!(Changelog, ChangelogRecord, |record| {
    /// Its key.
    key: &'a str = record.key_text()?.ok_or("it has no key")?,
    /// Its value, or `None` for a tombstone.
    value: Option<&'a str> = record.value.map(|_| record.text()).transpose()?,
});

/// The scheme of [`Subscription::json`]. `T` derives `Schema` and `Deserialize`, and owns its text,
/// since a JSON string with an escape in it cannot be borrowed.
#[derive(Debug)]
pub struct Json<T>(PhantomData<fn() -> T>);

impl<T: DeserializeOwned + Accepts<T> + for<'a> Schema<Row<'a> = T>> Scheme for Json<T> {
    type Output = T;

    fn decode<'a>(&'a mut self, record: Record<'a>) -> Result<Option<Row<'a, T>>> {
        let tuple = serde_json::from_str::<T>(record.text()?);
        Ok(Some(tuple.map_err(|error| {
            format!("its value is not the expected JSON: {error}")
        })?))
    }
}

//! The sinks, which differ only in where they find the parts of a record.

use std::marker::PhantomData;

use stormy::checkpoint::{CheckpointId, Checkpointed, Restored, Role};
use stormy::prelude::*;
use stormy::{Field, SerializeField, SerializeSchema};

use super::batch::Batch;
use super::outbox::Outbox;
use super::writer::{Parts, Writer};
use crate::{Headers, Kafka};

/// Defines a sink from its input and from where in that the parts of a record are.
macro_rules! sink {
    (
        $(#[$doc:meta])*
        $name:ident<$($type:ident),+>: [$($declared:tt)+] [$($bounds:tt)+] [$($input:tt)+]
        |$tuple:ident| $topic:expr, $key:expr, $value:expr, $headers:expr
    ) => {
        $(#[$doc])*
        #[bolt($($input)+, stream(rejected(topic: str, key: Option<[u8]>, value: Option<[u8]>, error: str)), checkpoint)]
        pub struct $name<$($declared)+> {
            writer: Writer,
            fields: PhantomData<fn($(&$type),+)>,
        }

        impl<$($declared)+> $name<$($type),+> {
            fn new(writer: Writer) -> Self {
                Self { writer, fields: PhantomData }
            }

            /// Keeps the records in the next checkpoint, and writes them in a transaction once that is
            /// stored, so a `read_committed` consumer sees each once whatever crashes.
            ///
            /// `name` starts the ids of its transactions, and of the groups in which it marks them.
            pub fn transactional(mut self, name: &str) -> Self {
                self.writer.outbox = Some(Outbox::new(name));
                self
            }

            /// Lets a [transactional](Self::transactional) sink start from a checkpoint so old that the
            /// brokers have forgotten whether its records were written, by taking it that they were.
            pub fn assume_written(mut self) -> Self {
                self.writer.assume_written = true;
                self
            }
        }

        impl<$($declared)+> Checkpointed for $name<$($type),+> {
            type Snapshot = Batch;

            fn role(&self) -> Role {
                self.writer.outbox.as_ref().map_or(Role::Stateless, |_| Role::Publisher)
            }

            fn restore(&mut self, restored: Restored<Batch>) -> Result<()> {
                self.writer.outbox.as_mut().map_or(Ok(()), |outbox| outbox.restore(&restored))
            }

            fn snapshot(&mut self) -> Result<Batch> {
                self.writer.outbox.as_mut().map_or(Ok(Batch::default()), Outbox::snapshot)
            }

            fn commit(&mut self, checkpoint: CheckpointId) -> Result<()> {
                self.writer.outbox.as_mut().map_or(Ok(()), |outbox| outbox.commit(checkpoint))
            }
        }

        impl<$($bounds)+> Bolt for $name<$($type),+> {
            fn prepare(&mut self, context: &Context) -> Result<()> {
                self.writer.open(context)
            }

            #[inline]
            fn execute(&mut self, $tuple: Input<Self>, _: &mut Output<Self>) -> Result<()> {
                let parts = Parts { topic: $topic, key: $key, value: $value, headers: $headers };
                self.writer.write(parts, || $tuple.hold())
            }

            fn end_batch(&mut self, out: &mut Output<Self>) -> Result<()> {
                let wired = out.rejected.is_wired();
                self.writer.report(wired, |record, tuple| out.anchored([tuple]).rejected.emit(record))
            }

            fn flush(&mut self, out: &mut Output<Self>) -> Result<()> {
                self.writer.flush()?;
                self.end_batch(out)
            }

            fn cleanup(&mut self) -> Result<()> {
                self.writer.close();
                Ok(())
            }
        }
    };
}

/// Defines the three sinks that find their topic in the same way.
macro_rules! sinks {
    ($plain:ident, $keyed:ident, $full:ident, $to:literal, [$($field:tt)*], |$tuple:ident| $topic:expr) => {
        sink! {
            #[doc = concat!("Writes `value` to ", $to, ".")]
            $plain<V>: [V: Field + ?Sized] [V: SerializeField + ?Sized] [input($($field)* value: V)]
            |$tuple| $topic, (), V::serializable(&$tuple.value), None
        }

        sink! {
            #[doc = concat!("Writes `key` and `value` to ", $to, ".")]
            $keyed<K, V>: [K: Field + ?Sized, V: Field + ?Sized]
            [K: SerializeField + ?Sized, V: SerializeField + ?Sized]
            [input($($field)* key: K, value: V)]
            |$tuple| $topic, K::serializable(&$tuple.key), V::serializable(&$tuple.value), None
        }

        sink! {
            #[doc = concat!("Writes `key`, `value` and `headers` to ", $to, ".")]
            $full<K, V>: [K: Field + ?Sized, V: Field + ?Sized]
            [K: SerializeField + ?Sized, V: SerializeField + ?Sized]
            [input($($field)* key: K, value: V, headers: Headers)]
            |$tuple| $topic, K::serializable(&$tuple.key), V::serializable(&$tuple.value), Some(&$tuple.headers)
        }

        impl<V: Field + ?Sized> $plain<V> {
            /// Also reads the field `key`, which chooses the partition as Java's producer does.
            pub fn keyed<K: Field + ?Sized>(self) -> $keyed<K, V> {
                $keyed::new(self.writer)
            }
        }

        impl<K: Field + ?Sized, V: Field + ?Sized> $keyed<K, V> {
            /// Also reads the field `headers`.
            pub fn with_headers(self) -> $full<K, V> {
                $full::new(self.writer)
            }
        }
    };
}

sinks!(Sink, KeyedSink, HeadersSink, "one topic", [], |tuple| None);
sinks!(RoutedSink, RoutedKeyedSink, RoutedHeadersSink, "the topic in `topic`", [topic: str,], |tuple| Some(tuple.topic));

sink! {
    /// Writes each whole tuple to one topic, as a JSON object.
    JsonSink<S>: [S: Schema] [S: SerializeSchema] [input = S]
    |tuple| None, (), S::serializable(&tuple), None
}

impl Kafka {
    /// A bolt that writes the field `value` to `topic`. See [`mod@crate::sink`].
    pub fn sink<V: Field + ?Sized>(&self, topic: &str) -> Sink<V> {
        Sink::new(Writer::new(self, Some(topic)))
    }

    /// A bolt that writes the field `value` to the topic that the field `topic` names.
    pub fn routed_sink<V: Field + ?Sized>(&self) -> RoutedSink<V> {
        RoutedSink::new(Writer::new(self, None))
    }

    /// A bolt that writes each whole tuple to `topic`, as a JSON object.
    pub fn json_sink<S: Schema>(&self, topic: &str) -> JsonSink<S> {
        JsonSink::new(Writer::new(self, Some(topic)))
    }
}

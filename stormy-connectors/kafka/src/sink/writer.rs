//! What all the sinks share: turning fields into a record, and dealing with refusals.

use rdkafka::Message;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use serde::Serialize;
use stormy::{Context, Held, Result, write_plain};

use super::batch::Entry;
use super::outbox::Outbox;
use super::producer::{Outgoing, Producer, Refusal};
use crate::{Headers, Kafka, topic};

/// The topic, key and value of a refused record, and why it was refused.
type Rejected<'a> = (&'a str, Option<&'a [u8]>, Option<&'a [u8]>, &'a str);

pub(super) struct Writer {
    kafka: Kafka,
    /// `None` if each tuple names its own.
    topic: Option<String>,
    producer: Option<Producer>,
    /// In a transactional sink, whose producer only looks up topics and passes on refusals.
    pub outbox: Option<Outbox>,
    pub assume_written: bool,
    key: Vec<u8>,
    value: Vec<u8>,
}

/// The fields of a tuple that make up its record.
pub(super) struct Parts<'a, K, V> {
    pub topic: Option<&'a str>,
    pub key: K,
    pub value: V,
    pub headers: Option<&'a Headers>,
}

impl Writer {
    pub fn new(kafka: &Kafka, topic: Option<&str>) -> Self {
        Self {
            kafka: kafka.clone(),
            topic: topic.map(str::to_owned),
            producer: None,
            outbox: None,
            assume_written: false,
            key: Vec::new(),
            value: Vec::new(),
        }
    }

    pub fn open(&mut self, context: &Context) -> Result<()> {
        self.topic.as_deref().map_or(Ok(()), topic::validate)?;
        self.producer = Some(Producer::connect(&self.kafka, context)?);
        let outbox = self.outbox.as_mut();
        outbox.map_or(Ok(()), |outbox| {
            outbox.open(&self.kafka, self.assume_written, context)
        })
    }

    /// Fails only if a field cannot be serialized, and then does not `hold` the tuple.
    #[inline]
    pub fn write(
        &mut self,
        parts: Parts<'_, impl Serialize, impl Serialize>,
        hold: impl FnOnce() -> Held,
    ) -> Result<()> {
        let producer = self.producer.as_mut().expect("the sink is prepared");
        let topic =
            (parts.topic.or(self.topic.as_deref())).expect("a topic in the sink or the tuple");
        let key = encode(&parts.key, &mut self.key)?;
        let value = encode(&parts.value, &mut self.value)?;
        // librdkafka would cut such a name short, or keep asking the brokers for it.
        let is_misnamed = parts.topic.is_some_and(|it| topic::validate(it).is_err());
        let mut objection = is_misnamed.then_some(RDKafkaErrorCode::InvalidTopic);
        if let (None, Some(outbox)) = (objection, &mut self.outbox) {
            let entry = Entry {
                topic,
                key,
                value,
                headers: parts.headers.cloned(),
            };
            objection = outbox.objection(&entry, producer);
            if objection.is_none() {
                return outbox.push(&entry);
            }
        }
        let record = Outgoing {
            topic,
            partition: None,
            key,
            payload: value,
            timestamp: None,
            headers: parts.headers.and_then(Headers::to_native),
            delivery_opaque: producer.hold(hold()),
        };
        match objection {
            Some(code) => producer.refuse(record, KafkaError::MessageProduction(code)),
            None => producer.send(record),
        }
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        self.producer().flush()
    }

    /// Acks what is confirmed. Hands each refused record and its tuple to `reject`, if the stream
    /// for them is `wired`.
    pub fn report(
        &mut self,
        wired: bool,
        mut reject: impl FnMut(Rejected<'_>, &Held),
    ) -> Result<()> {
        self.producer().ack_confirmed();
        for (tuple, Refusal { record, error, .. }) in self.producer().refusals(wired)? {
            let error = &error.to_string();
            reject(
                (record.topic(), record.key(), record.payload(), error),
                &tuple,
            );
            tuple.ack();
        }
        Ok(())
    }

    pub fn close(&mut self) {
        self.producer = None;
        self.outbox.iter_mut().for_each(Outbox::close);
    }

    fn producer(&mut self) -> &mut Producer {
        self.producer.as_mut().expect("the sink is prepared")
    }
}

/// The field as plain text in `buffer`, or `None` for a null.
#[inline]
fn encode<'a>(field: &impl Serialize, buffer: &'a mut Vec<u8>) -> Result<Option<&'a [u8]>> {
    buffer.clear();
    write_plain(field, buffer)?;
    // Plain text shows a null and an empty string alike.
    let is_null = buffer.is_empty() && serde_json::to_value(field)?.is_null();
    Ok((!is_null).then_some(buffer))
}

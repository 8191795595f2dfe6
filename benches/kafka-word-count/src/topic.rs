//! A new topic whose lines become visible a transaction at a time.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use rdkafka::ClientConfig;
use rdkafka::producer::{BaseRecord, DefaultProducerContext, Producer, ThreadedProducer};

const TIMEOUT: Duration = Duration::from_secs(60);

pub struct Topic {
    name: String,
    producer: ThreadedProducer<DefaultProducerContext>,
}

impl Topic {
    pub fn new(brokers: &str) -> Result<Self> {
        let name = format!("lines-{}", SystemTime::UNIX_EPOCH.elapsed()?.as_millis());
        let producer: ThreadedProducer<_> = ClientConfig::new()
            .set("bootstrap.servers", brokers)
            .set("transactional.id", &name)
            .set("queue.buffering.max.messages", "0")
            // Spreads the lines evenly over the partitions.
            .set("sticky.partitioning.linger.ms", "0")
            .create()?;
        producer.init_transactions(TIMEOUT)?;
        Ok(Self { name, producer })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Writes `lines` to the broker, where consumers cannot yet read them.
    pub fn stage(&self, lines: &[String]) -> Result<()> {
        self.producer.begin_transaction()?;
        for line in lines {
            let record = BaseRecord::<(), _>::to(&self.name).payload(line);
            self.producer.send(record).map_err(|(error, _)| error)?;
        }
        Ok(self.producer.flush(TIMEOUT)?)
    }

    /// Makes the staged lines readable. Fails if any of them was not written.
    pub fn release(&self) -> Result<()> {
        Ok(self.producer.commit_transaction(TIMEOUT)?)
    }
}

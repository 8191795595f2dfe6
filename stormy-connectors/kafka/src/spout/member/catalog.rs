//! Asks for the ids of topics, which librdkafka knows and rdkafka has no call for.

use std::ffi::{CStr, CString};
use std::ptr::{self, NonNull};
use std::time::Duration;

use rdkafka::bindings as native;
use rdkafka::client::Client;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::types::RDKafkaAdminOp;
use stormy::Result;

use super::client::Events;

#[derive(Debug, PartialEq)]
pub(super) struct Topic {
    pub name: String,
    pub id: String,
    pub partitions: i32,
}

/// Those of `names` that exist.
pub(super) fn describe(
    client: &Client<Events>,
    names: &[String],
    limit: Duration,
) -> Result<Vec<Topic>> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let names = names.iter().map(|name| CString::new(&**name));
    let reply = Reply::ask(client, &names.collect::<Result<Vec<_>, _>>()?, limit);
    Ok((reply.and_then(|reply| reply.topics())).map_err(KafkaError::MetadataFetch)?)
}

struct Reply(NonNull<native::rd_kafka_event_t>);

impl Reply {
    fn ask(client: &Client<Events>, names: &[CString], limit: Duration) -> Result<Self, Code> {
        let mut names: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
        let (client, millis) = (client.native_ptr(), limit.as_millis() as i32);
        // SAFETY: the client and the names outlive the block. The request copies the collection and
        // the options and keeps its own reference to the queue, so each of ours is released once.
        let event = unsafe {
            let topics =
                native::rd_kafka_TopicCollection_of_topic_names(names.as_mut_ptr(), names.len());
            let options =
                native::rd_kafka_AdminOptions_new(client, RDKafkaAdminOp::RD_KAFKA_ADMIN_OP_ANY);
            native::rd_kafka_AdminOptions_set_request_timeout(options, millis, ptr::null_mut(), 0);
            let queue = native::rd_kafka_queue_new(client);
            native::rd_kafka_DescribeTopics(client, topics, options, queue);
            let event = native::rd_kafka_queue_poll(queue, 2 * millis);
            native::rd_kafka_queue_destroy(queue);
            native::rd_kafka_AdminOptions_destroy(options);
            native::rd_kafka_TopicCollection_destroy(topics);
            event
        };
        NonNull::new(event).map(Self).ok_or(Code::OperationTimedOut)
    }

    fn topics(&self) -> Result<Vec<Topic>, Code> {
        let (event, mut count, mut topics) = (self.0.as_ptr(), 0, Vec::new());
        // SAFETY: the event is the only kind that its queue could get, and owns all that is read here:
        // `count` descriptions, each null or with a name and an id. The texts are copied.
        unsafe {
            match Code::from(native::rd_kafka_event_error(event)) {
                Code::NoError => {}
                code => return Err(code),
            }
            let result = native::rd_kafka_event_DescribeTopics_result(event);
            let all = native::rd_kafka_DescribeTopics_result_topics(result, &mut count);
            let text = |text| CStr::from_ptr(text).to_string_lossy().into_owned();
            for topic in (0..count).map(|index| *all.add(index)) {
                // librdkafka leaves a gap for a topic that the broker passed over.
                if topic.is_null() {
                    return Err(Code::BadMessage);
                }
                // A null error gives `NoError`.
                let error = native::rd_kafka_TopicDescription_error(topic);
                match Code::from(native::rd_kafka_error_code(error)) {
                    Code::NoError => {}
                    Code::UnknownTopicOrPartition => continue,
                    code => return Err(code),
                }
                let mut partitions = 0;
                native::rd_kafka_TopicDescription_partitions(topic, &mut partitions);
                let id = native::rd_kafka_TopicDescription_topic_id(topic);
                topics.push(Topic {
                    name: text(native::rd_kafka_TopicDescription_name(topic)),
                    id: text(native::rd_kafka_Uuid_base64str(id)),
                    partitions: partitions as i32,
                });
            }
        }
        Ok(topics)
    }
}

impl Drop for Reply {
    fn drop(&mut self) {
        // SAFETY: the event is ours, and nothing borrows from it.
        unsafe { native::rd_kafka_event_destroy(self.0.as_ptr()) }
    }
}

#[cfg(all(test, feature = "server-tests"))]
mod tests {
    use std::thread;

    use rdkafka::consumer::Consumer;
    use stormy_test_kafka::{ClosedPort, PATIENCE, unique};

    use super::*;
    use crate::Kafka;
    use crate::spout::member::client;

    fn connect(brokers: &str) -> client::Client {
        client::Client::new(&Kafka::new(brokers).subscribe("catalog", ["any"]), false).unwrap()
    }

    #[test]
    fn answers_stay_right_among_requests_that_are_given_up() {
        let topics = [1, 2, 3].map(stormy_test_kafka::Topic::new);
        let mut names = Vec::from_iter(topics.iter().map(|it| it.name.clone()));
        names.extend([unique("missing"), unique("missing")]);
        let client = connect(&topics[0].brokers);
        let ask = |names: &[String], limit| describe(client.consumer.client(), names, limit);
        let all = ask(&names, PATIENCE).unwrap();
        assert!(all.iter().map(|it| it.partitions).eq(1..=3));
        assert!(all[0].id != all[1].id && all[0].id.len() == 22);

        let stress = |seed| {
            let (mut rng, mut names) = (fastrand::Rng::with_seed(seed), names.clone());
            for _ in 0..250 {
                rng.shuffle(&mut names);
                let asked = &names[..rng.usize(1..=names.len())];
                let hasty = Duration::from_millis(rng.u64(..3));
                let limit = if rng.u8(..4) == 0 { PATIENCE } else { hasty };
                let known = |name: &String| all.iter().find(|it| it.name == *name);
                match ask(asked, limit) {
                    Ok(found) => assert!(found.iter().eq(asked.iter().filter_map(known))),
                    Err(error) => assert_eq!(limit, hasty, "{error}"),
                }
            }
        };
        thread::scope(|scope| (0..4).for_each(|seed| drop(scope.spawn(move || stress(seed)))));
    }

    #[test]
    fn a_client_may_close_with_requests_that_nobody_waits_for() {
        let (closed, names) = (ClosedPort::reserve(), [unique("missing")]);
        let open = stormy_test_servers::shared("KAFKA_BROKERS");
        for brokers in [&closed.address, &open].repeat(5) {
            let client = connect(brokers);
            for millis in [2, 1, 0, 0, 0] {
                let limit = Duration::from_millis(millis);
                if let Ok(found) = describe(client.consumer.client(), &names, limit) {
                    assert_eq!((brokers, found), (&open, Vec::new()));
                }
            }
        }
    }
}

//! Takes records out of librdkafka many at a time. rdkafka offers only one at a time, and reads
//! the clock and allocates for each, which costs a third of the fetcher's time.

use std::ffi::{CStr, CString, c_void};
use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::slice;
use std::time::Duration;

use rdkafka::bindings as native;
use rdkafka::client::Client;
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::types::RDKafkaRespErr;
use stormy::Result;

use super::claim::Partition;
use super::client::Events;
use crate::Headers;
use crate::spout::batch::Arrival;

/// Few enough to be still in the cache when they are copied.
const AT_ONCE: usize = 256;

/// A queue for the records and errors of partitions. The group's events stay with `poll`.
pub(super) struct Inlet<'a> {
    client: &'a Client<Events>,
    queue: NonNull<native::rd_kafka_queue_t>,
}

/// A record, or an error about a partition. It cannot outlive the client.
#[repr(transparent)]
pub(super) struct Fetched<'a>(NonNull<native::rd_kafka_message_t>, PhantomData<&'a ()>);

impl<'a> Inlet<'a> {
    pub fn new(client: &'a Client<Events>) -> Self {
        // SAFETY: the client is alive, and the borrow keeps it so for as long as the queue.
        let queue = unsafe { native::rd_kafka_queue_new(client.native_ptr()) };
        let queue = NonNull::new(queue).expect("librdkafka aborts when out of memory");
        Self { client, queue }
    }

    /// Sends the partition's records here. Call it before each assignment of the partition.
    pub fn admit(&self, partition: &Partition) -> Result<()> {
        let (client, topic) = (self.client.native_ptr(), CString::new(&*partition.topic)?);
        // SAFETY: the client, the name and our queue are alive, and `source` is a handle of our
        // own, checked before use and released once. Forwarding keeps its own references.
        unsafe {
            let source =
                native::rd_kafka_queue_get_partition(client, topic.as_ptr(), partition.number);
            if source.is_null() {
                return Err(format!("librdkafka has no queue for {partition}").into());
            }
            native::rd_kafka_queue_forward(source, self.queue.as_ptr());
            native::rd_kafka_queue_destroy(source);
        }
        Ok(())
    }

    /// What is ready now, or else the first to come within `patience`.
    pub fn take(&self, patience: Duration) -> Vec<Fetched<'a>> {
        // librdkafka waits until it has as many as it is asked for.
        let ready = self.consume(AT_ONCE, Duration::ZERO);
        if ready.is_empty() && !patience.is_zero() {
            return self.consume(1, patience);
        }
        ready
    }

    fn consume(&self, most: usize, patience: Duration) -> Vec<Fetched<'a>> {
        let mut all = Vec::<Fetched>::with_capacity(most);
        let millis = patience.as_millis().try_into().unwrap_or(i32::MAX);
        // SAFETY: `Fetched` is laid out as a pointer, and there is room for `most`. librdkafka
        // writes as many as it returns, none null, and gives them up to us.
        unsafe {
            let (queue, room) = (self.queue.as_ptr(), all.as_mut_ptr().cast());
            let count = native::rd_kafka_consume_batch_queue(queue, millis, room, most);
            all.set_len(count.try_into().unwrap_or(0));
        }
        all
    }
}

impl Drop for Inlet<'_> {
    fn drop(&mut self) {
        // SAFETY: the handle is ours. Partitions that still forward to the queue keep it alive.
        unsafe { native::rd_kafka_queue_destroy(self.queue.as_ptr()) }
    }
}

impl Fetched<'_> {
    /// The code and librdkafka's words, if this is no record.
    #[inline]
    pub fn error(&self) -> Option<(RDKafkaErrorCode, String)> {
        let code = RDKafkaErrorCode::from(self.fields().err);
        // An error's payload is its text.
        let text = || String::from_utf8_lossy(self.value().unwrap_or_default()).into_owned();
        (code != RDKafkaErrorCode::NoError).then(|| (code, text()))
    }

    #[inline]
    pub fn is_from(&self, partition: &Partition) -> bool {
        let fields = self.fields();
        // SAFETY: the message holds a reference to its topic, which owns the name.
        let topic = || unsafe { CStr::from_ptr(native::rd_kafka_topic_name(fields.rkt)) };
        fields.partition == partition.number
            && !fields.rkt.is_null()
            && topic().to_bytes() == partition.topic.as_bytes()
    }

    #[inline]
    pub fn record(&self) -> Arrival<'_> {
        let fields = self.fields();
        // SAFETY: the message is alive, and the type of the time may be left unasked.
        let time = unsafe { native::rd_kafka_message_timestamp(self.0.as_ptr(), ptr::null_mut()) };
        Arrival {
            offset: fields.offset,
            timestamp: (time != -1).then_some(time),
            // SAFETY: the message owns its key.
            key: unsafe { bytes(fields.key, fields.key_len) },
            value: self.value(),
            headers: self.headers(),
        }
    }

    fn value(&self) -> Option<&[u8]> {
        // SAFETY: the message owns its payload.
        unsafe { bytes(self.fields().payload, self.fields().len) }
    }

    /// `None` if they are malformed, or a name is not UTF-8.
    #[inline]
    fn headers(&self) -> Option<Headers> {
        let mut all = ptr::null_mut();
        // SAFETY: the message is alive. `all` stays null unless it has headers, which it owns.
        let code = unsafe { native::rd_kafka_message_headers(self.0.as_ptr(), &mut all) };
        if all.is_null() {
            return (code == RDKafkaRespErr::RD_KAFKA_RESP_ERR__NOENT).then(Headers::new);
        }
        // SAFETY: `all` lives as long as the message, and each index below its count gives a C
        // string and a value that it owns. Both are copied before this returns.
        unsafe {
            let header = |index| {
                let (mut name, mut value, mut length) = (ptr::null(), ptr::null(), 0);
                native::rd_kafka_header_get_all(all, index, &mut name, &mut value, &mut length);
                Some((CStr::from_ptr(name).to_str().ok()?, bytes(value, length)))
            };
            (0..native::rd_kafka_header_cnt(all)).map(header).collect()
        }
    }

    fn fields(&self) -> &native::rd_kafka_message_t {
        // SAFETY: the message is ours until it is dropped, and these fields never change.
        unsafe { self.0.as_ref() }
    }
}

impl Drop for Fetched<'_> {
    fn drop(&mut self) {
        // SAFETY: the message is ours, and nothing borrows from it any more.
        unsafe { native::rd_kafka_message_destroy(self.0.as_ptr()) }
    }
}

/// # Safety
///
/// Unless `start` is null, it must point to `length` bytes that stay as they are for `'a`.
unsafe fn bytes<'a>(start: *const c_void, length: usize) -> Option<&'a [u8]> {
    // SAFETY: the caller's promise.
    (!start.is_null()).then(|| unsafe { slice::from_raw_parts(start.cast(), length) })
}

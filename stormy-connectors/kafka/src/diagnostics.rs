//! Passes librdkafka's log to `tracing`, and keeps its last complaint for error messages.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::ClientContext;
use rdkafka::config::RDKafkaLogLevel as Level;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};

/// In an outage librdkafka reports each attempt to connect, many times a second.
const REPEAT_INTERVAL: Duration = Duration::from_secs(10);

/// The context of every client. `T` takes the callbacks of a producer or a member of a group.
pub(crate) struct Diagnostics<T = ()> {
    pub own: T,
    cause: Mutex<Option<String>>,
    /// The last error that was logged as a warning, and when.
    warned: Mutex<Option<(KafkaError, Instant)>>,
    lines: AtomicUsize,
}

impl<T> Diagnostics<T> {
    pub fn with(own: T) -> Self {
        Self {
            own,
            cause: Mutex::default(),
            warned: Mutex::default(),
            lines: AtomicUsize::new(0),
        }
    }

    /// How many lines of the log have been served.
    pub fn lines(&self) -> usize {
        self.lines.load(Ordering::Relaxed)
    }

    /// The last error in librdkafka's words, which say more than its codes do.
    pub fn cause(&self) -> Option<String> {
        self.cause.lock().clone()
    }
}

impl<T: Send + Sync> ClientContext for Diagnostics<T> {
    fn log(&self, level: Level, facility: &str, message: &str) {
        self.lines.fetch_add(1, Ordering::Relaxed);
        // Spouts and sinks share settings, so each is given some that only the other uses.
        // Failed connections arrive as errors too.
        let noise = matches!(facility, "CONFWARN" | "FAIL");
        match level {
            Level::Emerg | Level::Alert | Level::Critical | Level::Error | Level::Warning
                if !noise =>
            {
                tracing::warn!(target: "librdkafka", facility, "{message}");
            }
            _ => tracing::debug!(target: "librdkafka", facility, "{message}"),
        }
    }

    fn error(&self, error: KafkaError, reason: &str) {
        // This one only sums up the errors before it.
        if error.rdkafka_error_code() == Some(RDKafkaErrorCode::AllBrokersDown) {
            return;
        }
        *self.cause.lock() = Some(reason.to_owned());
        match &mut *self.warned.lock() {
            Some((last, when)) if *last == error && when.elapsed() < REPEAT_INTERVAL => {
                tracing::debug!(target: "librdkafka", "{reason}");
            }
            warned => {
                tracing::warn!(target: "librdkafka", "{reason}");
                *warned = Some((error, Instant::now()));
            }
        }
    }
}

impl ConsumerContext for Diagnostics {}

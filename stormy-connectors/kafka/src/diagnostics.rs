//! Passes librdkafka's log to `tracing`, and keeps its last complaint for error messages.

use parking_lot::Mutex;
use rdkafka::ClientContext;
use rdkafka::config::RDKafkaLogLevel as Level;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};

#[derive(Default)]
pub(crate) struct Diagnostics {
    cause: Mutex<Option<String>>,
}

impl Diagnostics {
    /// The last error in librdkafka's words, which say more than its codes do.
    pub fn cause(&self) -> Option<String> {
        self.cause.lock().clone()
    }
}

impl ClientContext for Diagnostics {
    fn log(&self, level: Level, facility: &str, message: &str) {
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
        if error.rdkafka_error_code() != Some(RDKafkaErrorCode::AllBrokersDown) {
            tracing::warn!(target: "librdkafka", "{reason}");
            *self.cause.lock() = Some(reason.to_owned());
        }
    }
}

impl ConsumerContext for Diagnostics {}

//! Where a cluster is and how to talk to it.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::time::{Duration, Instant};

use rdkafka::ClientConfig;
use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use stormy::{Error, Result};

use crate::diagnostics::Diagnostics;

/// How long brokers that neither answer nor refuse get at the start.
const CONNECT_LIMIT: Duration = Duration::from_secs(15);

/// A Kafka cluster's address, credentials and client settings.
///
/// Nothing connects until a run starts or [`check`](Self::check) is called.
///
/// ```
/// use stormy_kafka::{Kafka, Sasl};
///
/// let kafka = Kafka::new("kafka-1:9093,kafka-2:9093")
///     .tls()
///     .sasl(Sasl::ScramSha512, "orders", "secret")
///     .set("compression.type", "zstd");
/// assert!(!format!("{kafka:?}").contains("secret"));
/// ```
#[derive(Clone)]
pub struct Kafka {
    brokers: String,
    tls: bool,
    sasl: bool,
    settings: BTreeMap<String, String>,
    pub(crate) outage_limit: Duration,
}

/// A SASL mechanism that takes a user name and a password.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sasl {
    /// `PLAIN`, which sends the password as it is: use it with TLS.
    Plain,
    /// `SCRAM-SHA-256`.
    ScramSha256,
    /// `SCRAM-SHA-512`.
    ScramSha512,
}

impl Kafka {
    /// The cluster behind a comma-separated list of `host:port`.
    pub fn new(brokers: impl Into<String>) -> Self {
        Self {
            brokers: brokers.into(),
            tls: false,
            sasl: false,
            settings: BTreeMap::new(),
            outage_limit: Duration::from_secs(300),
        }
    }

    /// Connects with TLS, trusting the system's certificate authorities.
    pub fn tls(mut self) -> Self {
        self.tls = true;
        self
    }

    /// Connects with TLS, trusting only the authorities in this PEM file.
    pub fn tls_authority(self, certificates: impl AsRef<Path>) -> Self {
        self.tls()
            .set("ssl.ca.location", certificates.as_ref().display())
    }

    /// Connects with TLS, presenting the client certificate and key in these PEM files.
    pub fn tls_identity(self, certificate: impl AsRef<Path>, key: impl AsRef<Path>) -> Self {
        self.tls()
            .set("ssl.certificate.location", certificate.as_ref().display())
            .set("ssl.key.location", key.as_ref().display())
    }

    /// Logs in with SASL.
    pub fn sasl(mut self, mechanism: Sasl, user: &str, password: &str) -> Self {
        self.sasl = true;
        let mechanism = match mechanism {
            Sasl::Plain => "PLAIN",
            Sasl::ScramSha256 => "SCRAM-SHA-256",
            Sasl::ScramSha512 => "SCRAM-SHA-512",
        };
        self.set("sasl.mechanism", mechanism)
            .set("sasl.username", user)
            .set("sasl.password", password)
    }

    /// Sets a librdkafka property, overriding this crate's default for it.
    ///
    /// The few that would void the delivery guarantee are refused when the run starts.
    pub fn set(mut self, name: &str, value: impl ToString) -> Self {
        // Given both names of one property, librdkafka would take either.
        let name = match name {
            "delivery.timeout.ms" => "message.timeout.ms",
            "metadata.broker.list" => "bootstrap.servers",
            "sasl.mechanisms" => "sasl.mechanism",
            "request.required.acks" => "acks",
            name => name,
        };
        if name == "bootstrap.servers" {
            self.brokers = value.to_string();
        } else {
            self.settings.insert(name.to_owned(), value.to_string());
        }
        self
    }

    /// How long a run rides out an outage before it ends with an error. Five minutes by default.
    pub fn outage_limit(mut self, limit: Duration) -> Self {
        self.outage_limit = limit;
        self
    }

    /// Connects and logs in once, as every spout and sink does when its run starts.
    ///
    /// # Errors
    ///
    /// Names the brokers and the cause: promptly if they refuse, after 15 seconds if they are silent.
    pub fn check(&self) -> Result<()> {
        let mut config = self.config(&[], &[])?;
        config.remove("group.id");
        let probe: BaseConsumer<_> = self.client(&config, ())?;
        let started = Instant::now();
        let mut patience = Duration::from_millis(250);
        while let Err(error) = probe.fetch_metadata(None, patience) {
            let mut refused = false;
            // The errors queue behind log lines, which a shorter poll would not get through.
            while !refused && let Some(event) = probe.poll(Duration::from_millis(100)) {
                let code = event.err().and_then(|error| error.rdkafka_error_code());
                refused = code == Some(RDKafkaErrorCode::AllBrokersDown);
            }
            if refused || started.elapsed() > CONNECT_LIMIT {
                let cause = probe.context().cause().unwrap_or_else(|| error.to_string());
                return Err(format!("cannot connect to {self}: {cause}").into());
            }
            patience = (patience * 2).min(Duration::from_secs(4));
        }
        Ok(())
    }

    /// The brokers in order, or nothing if a secret may be among them.
    pub(crate) fn address(&self) -> String {
        let mut brokers: Vec<_> = self.brokers.split(',').map(str::trim).collect();
        brokers.retain(|_| !self.holds_credentials());
        brokers.sort_unstable();
        brokers.join(",")
    }

    pub(crate) fn setting(&self, name: &str) -> Option<&str> {
        self.settings.get(name).map(String::as_str)
    }

    /// The user's settings over `defaults`. Each of `reserved` is a name and why it cannot be set.
    pub(crate) fn config(
        &self,
        defaults: &[(&str, &str)],
        reserved: &[(&str, &str)],
    ) -> Result<ClientConfig> {
        if self.brokers.trim().is_empty() || self.holds_credentials() {
            return Err(
                "Kafka's brokers must be a comma-separated list of host:port; \
                        credentials go in Kafka::sasl"
                    .into(),
            );
        }
        if let Some((name, why)) = reserved
            .iter()
            .find(|(name, _)| self.setting(name).is_some())
        {
            return Err(format!("the Kafka setting {name} cannot be changed: {why}").into());
        }
        let protocol = match (self.sasl, self.tls) {
            (false, false) => "plaintext",
            (false, true) => "ssl",
            (true, false) => "sasl_plaintext",
            (true, true) => "sasl_ssl",
        };
        let common = [
            ("bootstrap.servers", self.brokers.as_str()),
            ("security.protocol", protocol),
            ("client.id", "stormy"),
            ("socket.keepalive.enable", "true"),
            ("reconnect.backoff.max.ms", "1000"),
        ];
        let mut config = ClientConfig::new();
        config.set_log_level(RDKafkaLogLevel::Debug);
        for &(name, value) in common.iter().chain(defaults) {
            config.set(name, value);
        }
        config.extend(self.settings.clone());
        Ok(config)
    }

    pub(crate) fn client<C, T>(&self, config: &ClientConfig, callbacks: C) -> Result<T>
    where
        C: Send + Sync,
        T: FromClientConfigAndContext<Diagnostics<C>>,
    {
        config
            .create_with_context(Diagnostics::with(callbacks))
            .map_err(|error| match error {
                // The error's own text repeats the value, which may be a secret under a misspelt name.
                KafkaError::ClientConfig(_, why, name, _) => {
                    Error::from(format!("the Kafka setting {name} is refused: {why}"))
                }
                error => format!("cannot set up a client for {self}: {error}").into(),
            })
    }

    fn holds_credentials(&self) -> bool {
        self.brokers.contains('@')
    }
}

impl fmt::Display for Kafka {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.holds_credentials() {
            f.write_str("Kafka")
        } else {
            write!(f, "Kafka at {}", self.brokers)
        }
    }
}

/// Shows the names of the settings but not their values.
impl fmt::Debug for Kafka {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(&self.to_string())
            .field("tls", &self.tls)
            .field("settings", &self.settings.keys())
            .field("outage_limit", &self.outage_limit)
            .finish()
    }
}

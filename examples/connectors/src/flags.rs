//! The command line.

use std::fmt::Display;

use clap::Parser;

use crate::Result;

/// A stormy example. It ignores the flags of servers that it does not use.
///
/// To start servers: eval "$(scripts/services up kafka redis hdfs)"
#[derive(Parser)]
pub struct Flags {
    /// Kafka's brokers, as host:port,host:port
    #[arg(long, env = "KAFKA_BROKERS", hide_env_values = true)]
    brokers: Option<String>,

    /// The Kafka topic, in place of the example's own
    #[arg(long)]
    topic: Option<String>,

    /// The Kafka consumer group [default: EXAMPLE-TOPIC]
    #[arg(long)]
    group: Option<String>,

    /// Redis, as redis://[user:password@]host:port
    #[arg(long, env = "REDIS_URL", hide_env_values = true)]
    redis: Option<String>,

    /// Where files go, as hdfs://host:port/path or file:///path
    #[arg(long, env = "HDFS_URL", hide_env_values = true)]
    out: Option<String>,
}

impl Flags {
    /// The topic, or the example's `default`.
    pub fn topic<'a>(&'a self, default: &'a str) -> &'a str {
        self.topic.as_deref().unwrap_or(default)
    }

    /// The consumer group in which `example` reads `topic`.
    pub fn group(&self, example: &str, topic: &str) -> String {
        self.group
            .clone()
            .unwrap_or_else(|| format!("{example}-{topic}"))
    }

    /// Gives `--brokers` to `connect`. An error says how to start a server.
    pub fn kafka<T, E: Display>(
        &self,
        connect: impl FnOnce(&str) -> std::result::Result<T, E>,
    ) -> Result<T> {
        reach(
            "kafka",
            "--brokers or KAFKA_BROKERS",
            self.brokers.as_deref(),
            connect,
        )
    }

    /// Gives `--redis` to `connect`. An error says how to start a server.
    pub fn redis<T, E: Display>(
        &self,
        connect: impl FnOnce(&str) -> std::result::Result<T, E>,
    ) -> Result<T> {
        reach(
            "redis",
            "--redis or REDIS_URL",
            self.redis.as_deref(),
            connect,
        )
    }

    /// Gives `--out` to `connect`. An error says how to start a server.
    pub fn out<T, E: Display>(
        &self,
        connect: impl FnOnce(&str) -> std::result::Result<T, E>,
    ) -> Result<T> {
        reach("hdfs", "--out or HDFS_URL", self.out.as_deref(), connect)
    }
}

fn reach<T, E: Display>(
    server: &str,
    flag: &str,
    address: Option<&str>,
    connect: impl FnOnce(&str) -> std::result::Result<T, E>,
) -> Result<T> {
    let outcome = match address.filter(|address| !address.is_empty()) {
        Some(address) => connect(address).map_err(|error| error.to_string()),
        None => Err(format!("no {server} server is given: set {flag}")),
    };
    outcome.map_err(|error| {
        format!("{error}\nTo start one: eval \"$(scripts/services up {server})\"").into()
    })
}

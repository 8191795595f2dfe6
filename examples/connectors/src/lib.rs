//! The flags that the connector examples share.

use stormy::Result;
use stormy::cli::Command;
use stormy_hdfs::Directory;
use stormy_kafka::Kafka;
use stormy_redis::Redis;

/// A stormy example. It ignores the flags of servers that it does not use.
///
/// To start servers: eval "$(scripts/services up kafka redis hdfs)"
#[derive(clap::Args)]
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

    /// The cluster at `--brokers`.
    pub fn kafka(&self, command: &Command) -> Result<Kafka> {
        KAFKA.reach(
            &self.brokers,
            command,
            |it| Ok(Kafka::new(it)),
            Kafka::check,
        )
    }

    /// The server at `--redis`.
    pub fn redis(&self, command: &Command) -> Result<Redis> {
        REDIS.reach(
            &self.redis,
            command,
            |url| Ok(Redis::new(url)?),
            |redis| Ok(redis.check()?),
        )
    }

    /// The directory at `--out`.
    pub fn out(&self, command: &Command) -> Result<Directory> {
        HDFS.reach(
            &self.out,
            command,
            |url| Ok(Directory::new(url)),
            Directory::check,
        )
    }
}

struct Server {
    name: &'static str,
    flag: &'static str,
    /// What a dry run takes when no address is given. It is never contacted.
    placeholder: &'static str,
}

const KAFKA: Server = Server {
    name: "kafka",
    flag: "--brokers or KAFKA_BROKERS",
    placeholder: "kafka.invalid:9092",
};
const REDIS: Server = Server {
    name: "redis",
    flag: "--redis or REDIS_URL",
    placeholder: "redis://redis.invalid",
};
const HDFS: Server = Server {
    name: "hdfs",
    flag: "--out or HDFS_URL",
    placeholder: "hdfs://hdfs.invalid:8020/",
};

impl Server {
    /// Checks that the server answers, unless this is a dry run. An error says how to start one.
    fn reach<T>(
        &self,
        address: &Option<String>,
        command: &Command,
        describe: fn(&str) -> Result<T>,
        check: fn(&T) -> Result<()>,
    ) -> Result<T> {
        let Self { name, flag, .. } = self;
        let outcome = match address.as_deref().filter(|address| !address.is_empty()) {
            address if command.is_dry_run() => describe(address.unwrap_or(self.placeholder)),
            Some(address) => describe(address).and_then(|it| check(&it).map(|()| it)),
            None => Err(format!("no {name} server is given: set {flag}").into()),
        };
        outcome.map_err(|error| {
            format!("{error}\nTo start one: eval \"$(scripts/services up {name})\"").into()
        })
    }
}

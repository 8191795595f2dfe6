use std::fmt;
use std::path::Path;
use std::time::Duration;

use redis::io::tcp::TcpSettings;
use redis::{
    ClientTlsConfig, ConnectionAddr, ConnectionInfo, IntoConnectionInfo, ProtocolVersion,
    RedisConnectionInfo, TlsCertificates,
};

use crate::error::{Error, Result};

/// Where Redis is and how to log in. Each task opens its own connections from it.
///
/// ```
/// use std::time::Duration;
/// use stormy_redis::Redis;
///
/// let redis = Redis::new("redis://127.0.0.1:6379/2")?
///     .login("counter", "its password")
///     .outage_limit(Duration::from_secs(30));
/// # Ok::<(), stormy_redis::Error>(())
/// ```
#[derive(Clone)]
pub struct Redis {
    /// The servers asked first: the one server, some of a cluster's nodes, or the sentinels.
    pub(crate) seeds: Vec<ConnectionInfo>,
    /// The name under which the sentinels know the primary.
    pub(crate) service: Option<String>,
    /// For the servers that hold data. Sentinels take the login in their own URLs.
    pub(crate) login: RedisConnectionInfo,
    pub(crate) timeout: Duration,
    pub(crate) outage_limit: Duration,
    pub(crate) waits_for_replicas: bool,
    pub(crate) bookkeeping_prefix: String,
    certificates: TlsCertificates,
}

impl Redis {
    /// The server at `redis://[[user]:password@]host[:port][/database]`, or the whole
    /// cluster if that server belongs to one. `rediss://` uses TLS, and
    /// `unix:///path` a Unix socket.
    pub fn new(url: &str) -> Result<Self> {
        Self::cluster([url])
    }

    /// The cluster that these nodes belong to; any one of them is enough to start.
    /// The first URL's login and scheme serve for every node.
    pub fn cluster(urls: impl IntoIterator<Item: AsRef<str>>) -> Result<Self> {
        let seeds: Vec<_> = urls
            .into_iter()
            .map(|url| parse(url.as_ref()))
            .collect::<Result<_>>()?;
        let first = seeds
            .first()
            .ok_or_else(|| Error::Settings("no URL was given".into()))?;
        Ok(Self {
            login: first.redis_settings().clone(),
            seeds,
            service: None,
            timeout: Duration::from_secs(10),
            outage_limit: Duration::from_secs(300),
            waits_for_replicas: true,
            bookkeeping_prefix: "stormy:".into(),
            certificates: TlsCertificates {
                client_tls: None,
                root_cert: None,
            },
        })
    }

    /// Whichever server the sentinels at `urls` name as the primary of `service`.
    ///
    /// A login in a URL is that sentinel's. The primary's comes from
    /// [`password`](Self::password) or [`login`](Self::login), and it is reached over
    /// TLS if the first sentinel is.
    pub fn sentinel(urls: impl IntoIterator<Item: AsRef<str>>, service: &str) -> Result<Self> {
        let redis = Self::cluster(urls)?;
        if redis
            .seeds
            .iter()
            .any(|seed| seed.redis_settings().db() != 0)
        {
            let advice = "a sentinel has no databases; choose the primary's with `database`";
            return Err(Error::Settings(advice.into()));
        }
        Ok(Self {
            service: Some(service.into()),
            login: RedisConnectionInfo::default(),
            ..redis
        })
    }

    /// Logs in with this password, in place of one in the URL.
    pub fn password(mut self, password: &str) -> Self {
        self.login = self.login.set_password(password);
        self
    }

    /// Logs in as this ACL user, in place of one in the URL.
    pub fn login(mut self, user: &str, password: &str) -> Self {
        self.login = self.login.set_username(user);
        self.password(password)
    }

    /// Uses this database, in place of one in the URL.
    pub fn database(mut self, database: u16) -> Self {
        self.login = self.login.set_db(database.into());
        self
    }

    /// Trusts the authorities in this PEM file, in place of the system's.
    pub fn trust(mut self, authorities: impl AsRef<Path>) -> Result<Self> {
        self.certificates.root_cert = Some(read(authorities.as_ref())?);
        self.check_certificates()
    }

    /// Presents this certificate chain and key, both PEM files, to servers that ask for one.
    pub fn client_certificate(
        mut self,
        chain: impl AsRef<Path>,
        key: impl AsRef<Path>,
    ) -> Result<Self> {
        let (client_cert, client_key) = (read(chain.as_ref())?, read(key.as_ref())?);
        self.certificates.client_tls = Some(ClientTlsConfig {
            client_cert,
            client_key,
        });
        self.check_certificates()
    }

    /// How long a server may stay silent before its connection counts as lost. The
    /// default is 10 seconds.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout.max(Duration::from_millis(1));
        self
    }

    /// How long to keep trying in an outage before the run stops with an error. The
    /// default is 5 minutes, and the most is 30 days.
    pub fn outage_limit(mut self, limit: Duration) -> Self {
        self.outage_limit = limit.min(Duration::from_secs(30 * 24 * 60 * 60));
        self
    }

    /// Acks a write under Cluster or Sentinel once the primary has it, without waiting
    /// for its replicas. That saves a round trip, but a failover can then lose acked writes.
    pub fn without_waiting_for_replicas(mut self) -> Self {
        self.waits_for_replicas = false;
        self
    }

    /// Starts the names of the connector's own keys with `prefix`, in place of
    /// `stormy:`, for an ACL user who may only write certain keys.
    pub fn bookkeeping_prefix(mut self, prefix: &str) -> Result<Self> {
        if prefix.contains(['{', '}']) {
            let cause = format!("the prefix {prefix:?} holds a brace, which would choose a slot");
            return Err(Error::Settings(cause));
        }
        self.bookkeeping_prefix = prefix.into();
        Ok(self)
    }

    fn check_certificates(self) -> Result<Self> {
        for seed in &self.seeds {
            if !matches!(seed.addr(), ConnectionAddr::TcpTls { .. }) {
                let cause = format!("certificates need a rediss:// URL for {}", seed.addr());
                return Err(Error::Settings(cause));
            }
            self.dialer(seed.clone())
                .map_err(|cause| Error::Settings(cause.to_string()))?;
        }
        Ok(self)
    }

    /// How to reach the data server at `address`.
    pub(crate) fn data_server(&self, address: ConnectionAddr) -> ConnectionInfo {
        self.seeds[0]
            .clone()
            .set_addr(address)
            .set_redis_settings(self.login.clone())
    }

    /// The address of a server that another one has named.
    pub(crate) fn address(&self, host: String, port: u16) -> ConnectionAddr {
        match self.seeds[0].addr() {
            ConnectionAddr::TcpTls { .. } => ConnectionAddr::TcpTls {
                host,
                port,
                insecure: false,
                tls_params: None,
            },
            _ => ConnectionAddr::Tcp(host, port),
        }
    }

    pub(crate) fn dialer(&self, server: ConnectionInfo) -> redis::RedisResult<redis::Client> {
        let login = server
            .redis_settings()
            .clone()
            .set_protocol(ProtocolVersion::RESP2);
        // With no lingering, what an abandoned connection has not yet sent is discarded
        // instead of arriving after newer writes.
        let tcp = TcpSettings::default()
            .set_nodelay(true)
            .set_linger_time(Duration::ZERO);
        let server = server.set_redis_settings(login).set_tcp_settings(tcp);
        if matches!(server.addr(), ConnectionAddr::TcpTls { .. }) {
            // An error means that the application has chosen a provider, which then serves.
            #[allow(
                deprecated,
                reason = "ring lacks post-quantum key exchange but is a small build"
            )]
            let _ = rustls::crypto::ring::default_provider().install_default();
            redis::Client::build_with_tls(server, self.certificates.clone())
        } else {
            redis::Client::open(server)
        }
    }
}

/// The addresses given, without any login.
impl fmt::Display for Redis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let addresses: Vec<_> = self
            .seeds
            .iter()
            .map(|seed| seed.addr().to_string())
            .collect();
        f.write_str(&addresses.join(", "))
    }
}

impl fmt::Debug for Redis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redis")
            .field("servers", &self.to_string())
            .field("service", &self.service)
            .field("user", &self.login.username())
            .field("database", &self.login.db())
            .finish_non_exhaustive()
    }
}

/// No error repeats the URL, which may hold a password.
fn parse(url: &str) -> Result<ConnectionInfo> {
    let invalid = |cause: &str| {
        Error::Settings(format!(
            "{cause}; a URL looks like redis://user:password@host:6379/0, \
             with any / ? or # in the password written as %2F %3F or %23"
        ))
    };
    let url = redis::parse_redis_url(url).ok_or_else(|| invalid("the URL cannot be read"))?;
    // Here a password ended early, so its start would be taken for the address.
    let tail = [
        url.path(),
        url.query().unwrap_or(""),
        url.fragment().unwrap_or(""),
    ];
    if url.has_host() && tail.iter().any(|part| part.contains('@')) {
        return Err(invalid("the URL has an @ after its host"));
    }
    if url.fragment().is_some() {
        return Err(invalid(
            "the URL has a # part, and certificates are always checked",
        ));
    }
    url.into_connection_info()
        .map_err(|cause| invalid(&cause.to_string()))
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let failed = |cause| Error::File {
        path: path.to_owned(),
        cause,
    };
    let text = std::fs::read_to_string(path).map_err(failed)?;
    if !text.contains("-----BEGIN ") {
        return Err(failed(std::io::Error::other("it is not in PEM format")));
    }
    Ok(text.trim_start_matches('\u{feff}').into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_password_is_shown_whether_or_not_its_url_is_valid() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5_000 {
            let odd: String = (0..random.usize(0..4))
                .filter_map(|_| random.choice(['/', '?', '#', '@', ':', '%', ' ']))
                .collect();
            let start = random.choice(["4711", "hunter"]).unwrap();
            let url = format!("redis://user:{start}{odd}sesame@127.0.0.1:7000/1");
            let shown = match Redis::new(&url) {
                Ok(redis) => format!("{redis} {redis:?}"),
                Err(error) => format!("{error} {error:?}"),
            };
            assert!(
                !shown.contains(start) && !shown.contains("sesame"),
                "{url} gave {shown}"
            );
        }
    }

    #[test]
    fn unusable_settings_are_refused_with_their_cause() {
        let plain = || Redis::new("redis://127.0.0.1:7000").unwrap();
        let pem = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&pem, "-----BEGIN CERTIFICATE-----").unwrap();
        let cases = [
            (Redis::new("127.0.0.1:7000"), "looks like redis://"),
            (
                Redis::new("redis://127.0.0.1:7000/first"),
                "Invalid database number",
            ),
            (
                Redis::new("rediss://127.0.0.1:7000#insecure"),
                "always checked",
            ),
            (Redis::cluster([""; 0]), "no URL"),
            (
                Redis::sentinel(["redis://127.0.0.1:7000/3"], "main"),
                "no databases",
            ),
            (plain().bookkeeping_prefix("{app}"), "holds a brace"),
            (plain().trust("missing.pem"), "cannot read missing.pem"),
            (plain().trust("Cargo.toml"), "not in PEM format"),
            (plain().trust(&pem), "need a rediss:// URL"),
        ];
        for (result, cause) in cases {
            let error = result.unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}

//! Where files are, and how to get there.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use hdfs_native::ClientBuilder;
use percent_encoding::percent_decode_str;
use stormy::Result;

use crate::store::{Hdfs, Local, Store};

/// The longest that one call to HDFS may take before it counts as failed.
const CALL_DEADLINE: Duration = Duration::from_secs(30);
const CHECK_DEADLINE: Duration = Duration::from_secs(10);

/// A directory on HDFS or on the local disk, with the settings for reaching it.
///
/// Wherever one is asked for, a URL or a local path will do.
///
/// ```
/// # use std::time::Duration;
/// let orders = stormy_hdfs::Directory::new("hdfs://namenode:8020/data/orders")
///     .user("etl")
///     .set("dfs.replication", "2")
///     .outage_limit(Duration::from_secs(900));
/// ```
#[derive(Clone)]
pub struct Directory {
    location: Result<Location, String>,
    user: Option<String>,
    keytab: Option<(String, String)>,
    settings: Vec<(String, String)>,
    pub(crate) outage_limit: Duration,
}

impl Directory {
    /// Takes `hdfs://host:port/path`, `hdfs://nameservice/path`, `viewfs://table/path`,
    /// `file:///path` or a local path. A bad URL is reported when it is first used.
    pub fn new(url: impl AsRef<str>) -> Self {
        Self::at(Location::parse(url.as_ref()))
    }

    fn at(location: Result<Location, String>) -> Self {
        Self {
            location,
            user: None,
            keytab: None,
            settings: Vec::new(),
            outage_limit: Duration::from_secs(300),
        }
    }

    /// Acts as this HDFS user, instead of `HADOOP_USER_NAME` or the login name.
    #[must_use]
    pub fn user(mut self, name: impl Into<String>) -> Self {
        self.user = Some(name.into());
        self
    }

    /// Logs in to Kerberos from a keytab, instead of using the ticket cache.
    #[must_use]
    pub fn keytab(mut self, principal: impl Into<String>, path: impl Into<String>) -> Self {
        self.keytab = Some((principal.into(), path.into()));
        self
    }

    /// Overrides a Hadoop client setting from the files in `HADOOP_CONF_DIR`.
    #[must_use]
    pub fn set(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.settings.push((key.into(), value.into()));
        self
    }

    /// How long to keep trying while the server is down or the disk is full, before ending
    /// the run with an error. Five minutes by default.
    #[must_use]
    pub fn outage_limit(mut self, limit: Duration) -> Self {
        self.outage_limit = limit;
        self
    }

    /// Fails if the URL is bad or the server does not answer within ten seconds. The sink and
    /// the spout do this as they start.
    pub fn check(&self) -> Result<()> {
        let location = self.location()?;
        match self.store(CHECK_DEADLINE)?.stat(&location.path) {
            Ok(Some(entry)) if !entry.is_folder => Err(format!("{self} is not a directory").into()),
            Ok(_) => Ok(()),
            Err(error) => Err(format!("cannot reach {self}: {error}").into()),
        }
    }

    /// Another directory, reached with the same settings. `url` is as `Display` writes one.
    pub(crate) fn with_url(&self, url: &str) -> Self {
        Self {
            location: Location::parse(&url.replace('%', "%25")),
            ..self.clone()
        }
    }

    pub(crate) fn location(&self) -> Result<&Location> {
        Ok(self.location.as_ref().map_err(String::as_str)?)
    }

    pub(crate) fn connect(&self) -> Result<Arc<dyn Store>> {
        self.check()?;
        self.store(CALL_DEADLINE.min(self.outage_limit.max(CHECK_DEADLINE)))
    }

    fn store(&self, deadline: Duration) -> Result<Arc<dyn Store>> {
        let Some(server) = &self.location()?.server else {
            return Ok(Arc::new(Local));
        };
        let mut client = ClientBuilder::new().with_url(server);
        if let Some(user) = &self.user {
            client = client.with_user(user);
        }
        if let Some((principal, keytab)) = &self.keytab {
            client = client
                .with_kerberos_principal(principal)
                .with_kerberos_keytab(keytab);
        }
        match Hdfs::new(client, &self.settings, deadline) {
            Ok(hdfs) => Ok(Arc::new(hdfs)),
            Err(error) => Err(format!(
                "cannot use {self}: {error}; give the NameNode as host:port, \
                 or a name service that the files in HADOOP_CONF_DIR define"
            )
            .into()),
        }
    }
}

impl<T: AsRef<Path> + ?Sized> From<&T> for Directory {
    fn from(url: &T) -> Self {
        match url.as_ref().to_str() {
            Some(text) => Self::new(text),
            None => Self::at(Location::local(url.as_ref())),
        }
    }
}

impl From<String> for Directory {
    fn from(url: String) -> Self {
        Self::new(url)
    }
}

impl From<PathBuf> for Directory {
    fn from(path: PathBuf) -> Self {
        Self::from(&path)
    }
}

impl fmt::Display for Directory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.location {
            Ok(location) => location.fmt(f),
            Err(_) => f.write_str("a bad URL"),
        }
    }
}

/// Leaves out the settings, which may hold secrets.
impl fmt::Debug for Directory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Directory({self})")
    }
}

/// An absolute path on one file system.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Location {
    /// Scheme and authority; `None` for the local disk.
    server: Option<String>,
    pub path: PathBuf,
}

impl Location {
    fn parse(url: &str) -> Result<Self, String> {
        let Some((scheme, rest)) = url
            .split_once(":/")
            .filter(|(it, _)| !it.contains('/') && it.len() > 1)
        else {
            return Self::local(Path::new(url));
        };
        // Hadoop prints `file:/path`, with no authority.
        let (authority, path) = match rest.strip_prefix('/') {
            Some(rest) => rest.split_once('/').unwrap_or((rest, "")),
            None => ("", rest),
        };
        let scheme = scheme.to_ascii_lowercase();
        if authority.contains('@') {
            return Err(format!(
                "a {scheme}:// URL takes no user or password; use `Directory::user`"
            ));
        }
        let path = percent_decode_str(path)
            .decode_utf8()
            .map_err(|_| format!("the %-escapes in {url} are not UTF-8"))?;
        let path = Path::new("/").join(&*path).components().collect();
        match (&*scheme, authority) {
            ("hdfs" | "viewfs", _) => Ok(Self {
                server: Some(format!("{scheme}://{authority}")),
                path,
            }),
            ("file", "" | "localhost") => Ok(Self { server: None, path }),
            ("file", _) => Err(format!(
                "{url} names a host; write file:///absolute/path with three slashes, or a plain path"
            )),
            _ => Err(format!(
                "{scheme}:// is not supported; use hdfs://, viewfs:// or file://"
            )),
        }
    }

    fn local(path: &Path) -> Result<Self, String> {
        match std::path::absolute(path) {
            Ok(path) => Ok(Self { server: None, path }),
            Err(error) => Err(format!("{path:?} is no directory's path: {error}")),
        }
    }

    /// Another folder on this file system: a relative path, an absolute one or a URL.
    pub fn resolve(&self, folder: &str) -> Result<PathBuf> {
        if !folder.contains(":/") {
            return Ok(self.path.join(folder));
        }
        let other = Self::parse(folder)?;
        if other.server != self.server {
            return Err(format!(
                "files cannot be moved from {self} to {other}, another file system"
            )
            .into());
        }
        Ok(other.path)
    }

    pub fn url_of(&self, path: &Path) -> String {
        format!(
            "{}{}",
            self.server.as_deref().unwrap_or("file://"),
            path.display()
        )
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.url_of(&self.path))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_are_read_as_people_write_them() {
        for (url, meaning) in [
            ("hdfs://nn:8020/a/b/", "hdfs://nn:8020/a/b"),
            ("HDFS://nn:8020//a//b", "hdfs://nn:8020/a/b"),
            ("hdfs://service", "hdfs://service/"),
            ("hdfs:///a", "hdfs:///a"),
            ("file:///a b/c%20d/100%/#?", "file:///a b/c d/100%/#?"),
            ("file:/a", "file:///a"),
            ("file://localhost/a", "file:///a"),
            ("/a/c%20d", "file:///a/c%20d"),
        ] {
            assert_eq!(Directory::new(url).to_string(), meaning);
        }
        let here = std::env::current_dir().unwrap();
        assert_eq!(Location::parse("out").unwrap().path, here.join("out"));
    }

    #[test]
    fn bad_urls_say_what_to_write_and_show_no_password() {
        for (url, advice) in [
            ("file://out/orders", "three slashes"),
            ("s3://bucket/key", "use hdfs://"),
            ("hdfs://me:hunter2@nn:8020/a", "`Directory::user`"),
            ("", "empty"),
        ] {
            let directory = Directory::new(url).set("secret", "hunter2");
            let error = directory.check().unwrap_err().to_string();
            assert!(error.contains(advice), "{error}");
            assert!(!format!("{error} {directory:?}").contains("hunter2"));
        }
    }

    #[test]
    fn other_folders_must_be_on_the_same_file_system() {
        let base = Location::parse("hdfs://nn:1/in").unwrap();
        assert_eq!(base.resolve("done").unwrap(), Path::new("/in/done"));
        assert_eq!(base.resolve("/done").unwrap(), Path::new("/done"));
        assert_eq!(
            base.resolve("hdfs://nn:1/done").unwrap(),
            Path::new("/done")
        );
        assert!(base.resolve("file:///done").is_err());
    }
}

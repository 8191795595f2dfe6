use std::path::PathBuf;
use std::time::Duration;

use redis::{ErrorKind, RedisError, ServerError};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why Redis could not be used. No message holds a password.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A URL or a setting cannot be used.
    #[error("invalid Redis settings: {0}")]
    Settings(String),

    /// A certificate or key file cannot be read.
    #[error("cannot read {} for Redis: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// Why it cannot be read.
        cause: std::io::Error,
    },

    /// The server could not be reached at the start, or refused the login.
    #[error("cannot connect to Redis at {server}: {cause}")]
    Connect {
        /// The server's address.
        server: String,
        /// What went wrong.
        cause: String,
    },

    /// An outage outlasted [`Redis::outage_limit`](crate::Redis::outage_limit).
    #[error("Redis at {server} has been unavailable for more than {limit:?}: {cause}")]
    Outage {
        /// The address of the server that failed last.
        server: String,
        /// The limit that was passed.
        limit: Duration,
        /// The last failure.
        cause: String,
    },

    /// The run was aborted during an outage.
    #[error("the run was aborted while Redis at {server} was unavailable: {cause}")]
    Aborted {
        /// The address of the server that failed last.
        server: String,
        /// The last failure.
        cause: String,
    },

    /// The reply to a command that cannot safely be sent again was lost.
    #[error(
        "a command to Redis at {server} may or may not have run, and is not safe to repeat: {cause}"
    )]
    InDoubt {
        /// The server's address.
        server: String,
        /// How the reply was lost.
        cause: String,
    },

    /// The server refused a command, or cannot do what was asked.
    #[error("Redis refused {what}: {cause}")]
    Refused {
        /// What was asked.
        what: String,
        /// The server's reason.
        cause: String,
    },
}

impl Error {
    pub(crate) fn refused(what: impl Into<String>, reply: &ServerError) -> Self {
        Self::Refused {
            what: what.into(),
            cause: describe(reply),
        }
    }
}

impl From<Error> for RedisError {
    fn from(error: Error) -> Self {
        match error {
            Error::Settings(_) | Error::Refused { .. } => {
                (ErrorKind::Client, "command not run", error.to_string()).into()
            }
            _ => std::io::Error::other(error).into(),
        }
    }
}

/// An error reply as the server wrote it.
pub(crate) fn describe(reply: &ServerError) -> String {
    match reply.details() {
        Some(details) => format!("{} {details}", reply.code()),
        None => reply.code().to_owned(),
    }
}

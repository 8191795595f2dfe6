//! What goes wrong, and how it is told.

use std::fmt;
use std::sync::Arc;

/// Any error that a component can return. `?` and `"text".into()` both make one.
pub type Error = Box<dyn std::error::Error + Send + Sync>;

/// The result of a component's method.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a run could not start or ended early, and where.
pub struct RunError(Box<Details>);

struct Details {
    place: Option<Place>,
    tuple: Option<String>,
    cause: Error,
}

/// One task of one component.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub is_spout: bool,
    pub component: &'static str,
    pub task: usize,
}

impl RunError {
    pub(crate) fn new(cause: impl Into<Error>) -> Self {
        Self(Box::new(Details {
            place: None,
            tuple: None,
            cause: cause.into(),
        }))
    }

    pub(crate) fn at(place: Place, tuple: Option<String>, cause: impl Into<Error>) -> Self {
        Self(Box::new(Details {
            place: Some(place),
            tuple,
            cause: cause.into(),
        }))
    }

    /// The component at fault, if one is.
    pub fn component(&self) -> Option<&'static str> {
        self.0.place.map(|place| place.component)
    }

    /// The index of the task at fault, if one is.
    pub fn task(&self) -> Option<usize> {
        self.0.place.map(|place| place.task)
    }

    /// The tuple that was being executed, shortened if it is long.
    pub fn tuple(&self) -> Option<&str> {
        self.0.tuple.as_deref()
    }

    /// The error that the component returned, for downcasting.
    pub fn cause(&self) -> &(dyn std::error::Error + Send + Sync + 'static) {
        &*self.0.cause
    }
}

impl fmt::Display for RunError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Place {
            is_spout,
            component,
            task,
        }) = self.0.place
        {
            let role = if is_spout { "spout" } else { "bolt" };
            write!(f, "{role} `{component}`, task {task}")?;
            if let Some(tuple) = self.tuple() {
                write!(f, ", tuple {tuple}")?;
            }
            f.write_str(": ")?;
        }
        WithSources(self.cause()).fmt(f)
    }
}

/// Reads like `Display`, because this is what `main` and `unwrap` print.
impl fmt::Debug for RunError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for RunError {}

/// Shows an error followed by its sources.
pub(crate) struct WithSources<'a>(pub &'a (dyn std::error::Error + 'static));

impl fmt::Display for WithSources<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0)?;
        std::iter::successors(self.0.source(), |error| error.source())
            .try_for_each(|source| write!(f, ": {source}"))
    }
}

/// Why a tracked message failed. [`Spout::fail`](crate::Spout::fail) receives it.
#[derive(Clone, Debug)]
pub struct Failure {
    kind: FailureKind,
    bolt: Option<&'static str>,
    reason: Option<Arc<str>>,
}

/// The ways in which a tracked message fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum FailureKind {
    /// A bolt failed one of its tuples.
    Failed,
    /// A bolt dropped a [`Held`](crate::Held) guard without settling it.
    Dropped,
    /// Its tuples were not all acked within the message time-out.
    TimedOut,
    /// The run ended first. Nothing can be replayed any more.
    Aborted,
}

impl Failure {
    pub(crate) fn new(kind: FailureKind, bolt: Option<&'static str>) -> Self {
        Self {
            kind,
            bolt,
            reason: None,
        }
    }

    pub(crate) fn because(self, reason: impl fmt::Display) -> Self {
        Self {
            reason: Some(reason.to_string().into()),
            ..self
        }
    }

    /// This failure as the error that it becomes when it cannot lead to a replay.
    pub(crate) fn final_because(&self, obstacle: &str) -> Self {
        match self.reason() {
            Some(reason) => self.clone().because(format_args!("{reason}; {obstacle}")),
            None => self.clone().because(obstacle),
        }
    }

    /// How the message failed.
    pub fn kind(&self) -> FailureKind {
        self.kind
    }

    /// The bolt that failed, dropped or still held the tuple.
    pub fn bolt(&self) -> Option<&'static str> {
        self.bolt
    }

    /// The reason that the bolt gave, if it gave one.
    pub fn reason(&self) -> Option<&str> {
        self.reason.as_deref()
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.kind {
            FailureKind::Failed => "a tuple was failed",
            FailureKind::Dropped => "a held tuple was dropped without an ack",
            FailureKind::TimedOut => "a tuple timed out",
            FailureKind::Aborted => "the run ended before the message was fully processed",
        })?;
        if let Some(bolt) = self.bolt {
            write!(f, " in bolt `{bolt}`")?;
        }
        self.reason()
            .map_or(Ok(()), |reason| write!(f, ": {reason}"))
    }
}

impl std::error::Error for Failure {}

//! The kinds of windows.

use std::fmt;
use std::time::Duration;

use super::{floor, millis};
use crate::error::Result;

/// How many windows one tuple may be in.
const MOST_OVERLAP: i64 = 100_000;

/// The bounds of a window: from `start`, up to but not including `end`.
///
/// They are milliseconds. For count windows they are positions among the key's tuples, counted from
/// when it last had no open window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Window {
    /// The first time inside it.
    pub start: i64,
    /// The first time after it.
    pub end: i64,
}

impl Window {
    /// The last time inside it. A result that carries this time is never late for later windows.
    pub fn last(self) -> i64 {
        self.end - 1
    }
}

/// Adds the second state to the first.
pub(crate) type Merge<S> = fn(&mut S, &S);

/// How a [`WindowBolt`](crate::WindowBolt) cuts each key's tuples into windows with the state `S`.
///
/// Durations are whole milliseconds. They are event time if the bolt's attribute says `window(field)`,
/// and the time of arrival if it says `window`.
pub struct Windows<S> {
    pub(crate) cut: Cut,
    pub(crate) counts: bool,
    pub(crate) lateness: i64,
    pub(crate) merge: Option<Merge<S>>,
}

#[derive(Clone, Copy)]
pub(crate) enum Cut {
    /// Windows end at the multiples of `slide`.
    Regular {
        length: i64,
        slide: i64,
    },
    Session {
        gap: i64,
    },
}

impl<S> Windows<S> {
    fn of(cut: Cut) -> Self {
        Self {
            cut,
            counts: false,
            lateness: 0,
            merge: None,
        }
    }

    /// Windows of one length, end to end, aligned with the epoch.
    pub fn tumbling(length: Duration) -> Self {
        Self::sliding(length, length)
    }

    /// Windows of one length, of which one ends at every multiple of `slide`.
    pub fn sliding(length: Duration, slide: Duration) -> Self {
        Self::of(Cut::Regular {
            length: millis(length),
            slide: millis(slide),
        })
    }

    /// Windows that end once a key has had no tuple for `gap`. A tuple can join two of them, and
    /// `merge` then adds the later one's state to the earlier one's.
    pub fn session(gap: Duration, merge: fn(&mut S, &S)) -> Self {
        Self::of(Cut::Session { gap: millis(gap) }).merging(merge)
    }

    /// Windows of `length` tuples each.
    pub fn count(length: u32) -> Self {
        Self::sliding_count(length, length)
    }

    /// After every `slide` tuples, a window of the last `length`, or of fewer at first.
    pub fn sliding_count(length: u32, slide: u32) -> Self {
        Self {
            counts: true,
            ..Self::of(Cut::Regular {
                length: length.into(),
                slide: slide.into(),
            })
        }
    }

    /// Keeps each window open until the watermark is this far past its end, for tuples that come out of
    /// order. The default is zero.
    pub fn lateness(self, allowed: Duration) -> Self {
        Self {
            lateness: millis(allowed),
            ..self
        }
    }

    /// Has sliding windows share their work. A tuple is then added once, to a pane, rather than to each
    /// window that it is in. A window's state is the default with its panes merged in, in order.
    pub fn merging(self, merge: fn(&mut S, &S)) -> Self {
        Self {
            merge: Some(merge),
            ..self
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let fault = match self.cut {
            Cut::Session { gap: 0 } => "a gap of zero",
            Cut::Regular { length, slide } if length == 0 || slide == 0 => {
                "a length or slide of zero"
            }
            Cut::Regular { length, slide } if slide > length => {
                "a slide that is longer than they are, so the tuples between them would be lost"
            }
            Cut::Regular { length, slide } if length / slide > MOST_OVERLAP => {
                return Err(format!(
                    "its windows ({self}) put each tuple in more than {MOST_OVERLAP} windows"
                )
                .into());
            }
            _ => return Ok(()),
        };
        Err(format!("its windows ({self}) have {fault}").into())
    }

    /// The length of the panes that windows share, if they do.
    pub(crate) fn pane(&self) -> Option<i64> {
        let Cut::Regular { length, slide } = self.cut else {
            return None;
        };
        let (mut a, mut b) = (length, slide);
        while b > 0 {
            (a, b) = (b, a % b);
        }
        self.merge.filter(|_| slide < length).map(|_| a)
    }

    /// The earliest time that is not late once windows up to `closed` have fired. A tuple is in all
    /// of its windows, or else in none.
    pub(crate) fn horizon(&self, closed: i64) -> i64 {
        match self.cut {
            Cut::Regular { slide, .. } => floor(closed, slide),
            Cut::Session { .. } => closed,
        }
    }
}

/// Checkpoints store this, to notice when it changes.
impl<S> fmt::Display for Windows<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unit = if self.counts { "tuples" } else { "ms" };
        match self.cut {
            Cut::Regular { length, slide } => write!(f, "{length} {unit} every {slide} {unit}")?,
            Cut::Session { gap } => write!(f, "sessions with a gap of {gap} {unit}")?,
        }
        self.pane().map_or(Ok(()), |_| f.write_str(", in panes"))
    }
}

impl<S> fmt::Debug for Windows<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Windows({self})")
    }
}

//! The open windows of one key.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::floor;
use super::windows::{Cut, Window, Windows};
use crate::error::Result;
use crate::memory::prefetch_whole;

/// How many panes are looked through before a search is quicker.
const RECENT: usize = 4;

/// A stretch of time and the state of its tuples. It is a window, or a part that several share.
#[derive(Serialize, Deserialize)]
struct Pane<S>(i64, i64, S);

/// Short names keep checkpoints small.
#[derive(Serialize, Deserialize)]
pub(crate) struct Panes<S> {
    /// In order.
    #[serde(rename = "p")]
    panes: SmallVec<[Pane<S>; 1]>,
    /// The end of the last window that was merged from shared panes.
    #[serde(rename = "f")]
    fired: Option<i64>,
    /// How many tuples count windows have had.
    #[serde(rename = "n")]
    pub counted: i64,
}

impl<S> Default for Panes<S> {
    fn default() -> Self {
        Self {
            panes: SmallVec::new(),
            fired: None,
            counted: 0,
        }
    }
}

/// [`Windows`], with what follows from them worked out once.
pub(crate) struct Plan<S> {
    pub windows: Windows<S>,
    pane: Option<i64>,
    /// Whether a time is in one pane only, whose bounds are fixed.
    is_tiled: bool,
}

impl<S> Plan<S> {
    pub fn new(windows: Windows<S>) -> Self {
        let pane = windows.pane();
        Self {
            is_tiled: !windows.counts
                && matches!(windows.cut, Cut::Regular { length, slide } if length == slide || pane.is_some()),
            pane,
            windows,
        }
    }
}

impl<S: Default> Panes<S> {
    /// The state that a tuple goes into, in the usual case: there is only one, and it is among the newest.
    /// A session is made longer, which leaves its key due too early and so does no harm.
    #[inline(always)]
    pub fn current(&mut self, plan: &Plan<S>, time: i64) -> Option<&mut S> {
        if let Cut::Session { gap } = plan.windows.cut {
            let last = self.panes.last_mut();
            let Pane(_, end, state) = last.filter(|pane| (pane.0..pane.1).contains(&time))?;
            *end = (time + gap).max(*end);
            return Some(state);
        }
        let mut newest = self.panes.iter_mut().rev().take(RECENT);
        let Pane(_, end, state) = newest.find(|pane| pane.0 <= time)?;
        (plan.is_tiled && time < *end).then_some(state)
    }

    /// Calls `add` on each state that a tuple at `time` goes into.
    pub fn add(
        &mut self,
        plan: &Plan<S>,
        time: i64,
        mut add: impl FnMut(&mut S) -> Result<()>,
    ) -> Result<()> {
        match (plan.windows.cut, plan.pane) {
            (Cut::Session { gap }, _) => add(self.session(plan, time, time + gap)),
            (_, Some(pane)) => {
                let start = floor(time, pane);
                let at = self.panes.partition_point(|pane| pane.0 < start);
                add(self.pane_at(at, start, start + pane))
            }
            (Cut::Regular { length, slide }, None) => {
                let first = floor(time, slide) + slide;
                let ends = (first..=time + length).step_by(slide as usize);
                let at = self.panes.partition_point(|pane| pane.1 < first);
                (at..)
                    .zip(ends)
                    .try_for_each(|(at, end)| add(self.pane_at(at, end - length, end)))
            }
        }
    }

    fn pane_at(&mut self, at: usize, start: i64, end: i64) -> &mut S {
        if self.panes.get(at).is_none_or(|pane| pane.0 != start) {
            self.panes.insert(at, Pane(start, end, S::default()));
        }
        &mut self.panes[at].2
    }

    fn session(&mut self, plan: &Plan<S>, start: i64, end: i64) -> &mut S {
        let at = self.panes.partition_point(|pane| pane.1 <= start);
        if self.panes.get(at).is_none_or(|pane| end <= pane.0) {
            return self.pane_at(at, start, end);
        }
        // Sessions are at least a gap long, so a tuple reaches two at most.
        let later = self.panes.get(at + 1).is_some_and(|pane| pane.0 < end);
        let later = later.then(|| self.panes.remove(at + 1));
        let session = &mut self.panes[at];
        (session.0, session.1) = (session.0.min(start), session.1.max(end));
        if let (Some(later), Some(merge)) = (later, plan.windows.merge) {
            session.1 = later.1;
            merge(&mut session.2, &later.2);
        }
        &mut session.2
    }

    #[inline]
    pub fn prefetch(&self) {
        prefetch_whole(self.panes.as_ptr());
    }

    /// The end of the first open window.
    #[inline]
    pub fn next_end(&self, plan: &Plan<S>) -> Option<i64> {
        let &Pane(start, end, _) = self.panes.first()?;
        Some(match (plan.windows.cut, plan.pane) {
            (Cut::Regular { slide, .. }, Some(_)) => {
                floor(start, slide).max(self.fired.unwrap_or(i64::MIN)) + slide
            }
            _ => end,
        })
    }

    /// Closes the first open window, if it ends by `limit`.
    pub fn pop(&mut self, plan: &Plan<S>, limit: i64) -> Option<(Window, S)> {
        let end = self.next_end(plan).filter(|&end| end <= limit)?;
        let (start, state) = match (plan.windows.cut, plan.pane.and(plan.windows.merge)) {
            (Cut::Regular { length, slide }, Some(merge)) => {
                let mut state = S::default();
                let inside = self.panes.iter().take_while(|pane| pane.0 < end);
                inside.for_each(|pane| merge(&mut state, &pane.2));
                let spent = self
                    .panes
                    .partition_point(|pane| pane.0 < end + slide - length);
                self.panes.drain(..spent);
                self.fired = Some(end);
                (end - length, state)
            }
            _ => {
                let Pane(start, _, state) = self.panes.remove(0);
                (start, state)
            }
        };
        let start = if plan.windows.counts {
            start.max(0)
        } else {
            start
        };
        Some((Window { start, end }, state))
    }
}

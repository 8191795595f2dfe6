//! The last minutes of a run, so that a page which has just been opened has something to chart.

use std::collections::VecDeque;
use std::time::Duration;

use serde::Serialize;

use super::view::Load;
use crate::metrics::{Interval, Snapshot};

pub(super) const PERIOD: Duration = Duration::from_secs(1);
const POINTS: usize = 600;
/// Rates and the bottleneck are taken over this many periods, to keep them steady.
const LATELY: usize = 5;

#[derive(Default)]
pub(super) struct History {
    snapshots: VecDeque<Snapshot>,
    points: VecDeque<Point>,
}

/// One period of every component.
#[derive(Serialize)]
pub(super) struct Point {
    /// When it ended, in milliseconds after the start.
    at: u64,
    components: Vec<Load>,
}

impl History {
    pub fn add(&mut self, now: Snapshot) {
        if now.components.is_empty() {
            return;
        }
        if let Some(before) = self.snapshots.back() {
            let components = now.since(before).components;
            let point = Point {
                at: now.uptime.as_millis() as u64,
                components: components.iter().map(|it| Load::of(&it.total)).collect(),
            };
            keep(&mut self.points, point, POINTS);
        }
        keep(&mut self.snapshots, now, LATELY);
    }

    pub fn lately(&self, now: &Snapshot) -> Interval {
        match self.snapshots.front() {
            Some(earlier) if self.snapshots.len() == LATELY => now.since(earlier),
            _ => now.since(&Snapshot::default()),
        }
    }

    pub fn points_after(&self, at: u64) -> Vec<&Point> {
        self.points.iter().filter(|point| point.at > at).collect()
    }
}

fn keep<T>(latest: &mut VecDeque<T>, new: T, most: usize) {
    if latest.len() == most {
        latest.pop_front();
    }
    latest.push_back(new);
}

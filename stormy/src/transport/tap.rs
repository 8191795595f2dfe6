//! Logs a stream's tuples. It stands among the stream's edges, so a stream without one pays nothing.

use super::edge::Edge;
use super::signal::Signal;
use crate::error::Place;
use crate::tracking::lineage::Anchor;
use crate::tuple::schema::{Row, Schema, describe};

pub(crate) struct Tap {
    pub place: Place,
    pub stream: Option<&'static str>,
}

impl Tap {
    fn log(&self, tuple: &str) {
        let Place {
            component, task, ..
        } = self.place;
        let (dot, stream) = self.stream.map_or(("", ""), |stream| (".", stream));
        tracing::info!(target: "stormy::tuples", "{component}[{task}]{dot}{stream} emits {tuple}");
    }
}

impl<S: Schema> Edge<S> for Tap {
    fn send(&mut self, row: Row<'_, S>, _: &Anchor) {
        self.log(&describe::<S>(&row));
    }

    fn aim(&mut self, _: usize) {}

    fn tasks(&self) -> Option<usize> {
        None
    }

    fn settle(&mut self) {}

    fn signal(&mut self, _: Signal) -> bool {
        true
    }
}

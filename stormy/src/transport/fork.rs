//! Makes any number of edges look like one, so that an emit is a single call.

use super::edge::Edge;
use super::signal::Signal;
use crate::tracking::lineage::Anchor;
use crate::tuple::schema::{Row, Schema, copy_row};

pub(super) struct Fork<S: Schema>(Vec<Box<dyn Edge<S>>>);

impl<S: Schema> Fork<S> {
    pub fn of(edges: Vec<Box<dyn Edge<S>>>) -> Box<dyn Edge<S>> {
        match <[_; 1]>::try_from(edges) {
            Ok([only]) => only,
            Err(edges) => Box::new(Self(edges)),
        }
    }
}

impl<S: Schema> Edge<S> for Fork<S> {
    /// The last edge gets the tuple itself, and the others get copies.
    fn send(&mut self, row: Row<'_, S>, anchor: &Anchor) {
        if let [others @ .., last] = &mut self.0[..] {
            for edge in others {
                edge.send(copy_row::<S>(&row), anchor);
            }
            last.send(row, anchor);
        }
    }

    fn aim(&mut self, task: usize) {
        self.0.iter_mut().for_each(|edge| edge.aim(task));
    }

    fn tasks(&self) -> Option<usize> {
        self.0.iter().filter_map(|edge| edge.tasks()).min()
    }

    fn settle(&mut self) {
        self.0.iter_mut().for_each(|edge| edge.settle());
    }

    fn signal(&mut self, signal: Signal) -> bool {
        (self.0.iter_mut()).fold(true, |told, edge| edge.signal(signal) & told)
    }
}

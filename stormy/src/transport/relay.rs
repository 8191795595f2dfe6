//! Lets the concurrent calls of an async bolt share its task's edges.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::edge::{Edge, LooseEdge};
use super::signal::Signal;
use crate::tracking::lineage::Anchor;
use crate::tuple::schema::{OwnedRow, Row, Schema};

pub(crate) type SharedEdge = Rc<RefCell<LooseEdge>>;

/// Keeps back what one call emits until the calls before it are done.
#[derive(Default)]
pub(crate) struct Gate {
    closed: Cell<bool>,
    waiting: RefCell<Vec<Box<dyn FnOnce()>>>,
}

impl Gate {
    pub fn close(&self) {
        self.closed.set(true);
    }

    pub fn open(&self) {
        self.closed.set(false);
        self.waiting.borrow_mut().drain(..).for_each(|send| send());
    }
}

pub(crate) struct Relay {
    edge: SharedEdge,
    gate: Rc<Gate>,
    aim: Option<usize>,
}

impl Relay {
    pub fn new(edge: SharedEdge, gate: Rc<Gate>) -> Self {
        Self {
            edge,
            gate,
            aim: None,
        }
    }
}

fn pass<S: Schema>(edge: &SharedEdge, aim: Option<usize>, row: Row<'_, S>, anchor: &Anchor) {
    let mut edge = edge.borrow_mut();
    let edge = edge.typed::<S>();
    if let Some(task) = aim {
        edge.aim(task);
    }
    edge.send(row, anchor);
}

impl<S: Schema> Edge<S> for Relay {
    fn send(&mut self, row: Row<'_, S>, anchor: &Anchor) {
        if self.gate.closed.get() {
            let (edge, aim, row, anchor) = (
                Rc::clone(&self.edge),
                self.aim,
                OwnedRow::<S>::new(row),
                anchor.clone(),
            );
            self.gate
                .waiting
                .borrow_mut()
                .push(Box::new(move || pass::<S>(&edge, aim, row.row(), &anchor)));
        } else {
            pass::<S>(&self.edge, self.aim, row, anchor);
        }
    }

    fn aim(&mut self, task: usize) {
        self.aim = Some(task);
    }

    fn tasks(&self) -> Option<usize> {
        self.edge.borrow_mut().typed::<S>().tasks()
    }

    fn settle(&mut self) {
        self.edge.borrow_mut().typed::<S>().settle();
    }

    fn signal(&mut self, signal: Signal) -> bool {
        self.edge.borrow_mut().typed::<S>().signal(signal)
    }
}

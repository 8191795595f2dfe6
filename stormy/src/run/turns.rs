//! Waiting for another task, which in a simulation shares the thread.

use std::cell::RefCell;
use std::rc::Rc;

use super::context::Context;

/// Steps the tasks of a component, or others if those cannot go on.
pub(crate) type GiveTurn = Rc<dyn Fn(usize)>;

thread_local! {
    pub(crate) static GIVE_TURN: RefCell<Option<GiveTurn>> = const { RefCell::new(None) };
}

impl Context {
    /// Returns once a task of `component` may have made room in a lane.
    pub(crate) fn wait_for_room(&self, component: usize) {
        match GIVE_TURN.with_borrow(Clone::clone) {
            Some(give_turn) => give_turn(component),
            None => self.state.room.wait(true, None, || false),
        }
    }
}

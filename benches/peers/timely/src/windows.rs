//! Tumbling windows, each with one state for all of a worker's keys.

use std::ops::Range;
use std::time::Duration;

use timely::dataflow::operators::{Capability, InputCapability};
use timely::progress::frontier::MutableAntichain;

pub struct Window<S> {
    pub times: Range<u64>,
    pub capability: Capability<u64>,
    pub state: S,
}

pub struct OpenWindows<S> {
    length: u64,
    open: Vec<Window<S>>,
    /// The states of closed windows, which keep their memory.
    spare: Vec<S>,
}

impl<S: Default> OpenWindows<S> {
    pub fn new(length: Duration) -> Self {
        Self {
            length: length.as_millis() as u64,
            open: Vec::new(),
            spare: Vec::new(),
        }
    }

    #[inline]
    pub fn at(&mut self, time: u64, input: &InputCapability<u64>) -> &mut S {
        let found = (self.open.iter()).position(|window| window.times.contains(&time));
        let at = found.unwrap_or_else(|| self.add(time, input));
        &mut self.open[at].state
    }

    #[cold]
    fn add(&mut self, time: u64, input: &InputCapability<u64>) -> usize {
        let start = time - time % self.length;
        self.open.push(Window {
            times: start..start + self.length,
            capability: input.delayed(&(start + self.length), 0),
            state: self.spare.pop().unwrap_or_default(),
        });
        self.open.len() - 1
    }

    /// Closes the windows that every input has passed. `fire` leaves the state empty.
    pub fn close(
        &mut self,
        inputs: &[&MutableAntichain<u64>],
        mut fire: impl FnMut(&mut Window<S>),
    ) {
        let is_over = |window: &mut Window<S>| {
            !inputs
                .iter()
                .any(|input| input.less_than(&window.times.end))
        };
        for mut window in self.open.extract_if(.., is_over) {
            fire(&mut window);
            self.spare.push(window.state);
        }
    }
}

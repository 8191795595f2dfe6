//! What a state machine says after each step.

use std::time::Instant;

pub enum Step {
    /// It did something, and may have more to do.
    Worked,
    /// It has nothing to do until its doorbell rings, or until this time.
    Wait(Option<Instant>),
    Ended,
}

//! Loom's models of the hand-written synchronisation. `scripts/check-loom` runs them.

mod batch;
mod doorbell;
mod lane;
mod ring;

/// Tries every schedule that interrupts a running thread at most `preemptions` times.
fn explore(preemptions: usize, model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.check(model);
}

//! User code may block. Here it blocks until what it emitted has arrived, so any delay is a hang.

use stormy::prelude::*;

use crate::support::*;

#[spout(output(n: u64), id = u64)]
struct Lockstep(Log<u64>);

impl Spout for Lockstep {
    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        for n in 0..100 {
            out.emit_tracked(n, n);
            self.0.wait_for(n as usize + 1);
        }
        Ok(Next::Done)
    }
}

#[test]
fn what_a_spout_emitted_arrives_while_it_blocks() {
    let seen = Log::new();
    run(topology! {
        spout numbers = Lockstep(seen.clone());
        bolt first[2] = pass();
        bolt second[2] = pass();
        bolt sink = record(&seen);
        numbers -> shuffle -> first -> fields(n) -> second -> global -> sink;
    });
    assert_eq!(seen.take(), Vec::from_iter(0..100));
}

#[test]
fn what_a_bolt_emitted_arrives_while_it_blocks() {
    let seen = Log::new();
    let arrived = seen.clone();
    run(topology! {
        spout numbers = untracked(0..100);
        bolt waiter = step(move |input, out| {
            out.emit(input.n);
            arrived.wait_for(input.n as usize + 1);
            Ok(())
        });
        bolt sink = record(&seen);
        numbers -> shuffle -> waiter -> shuffle -> sink;
    });
    assert_eq!(seen.take(), Vec::from_iter(0..100));
}

#[test]
fn unrelated_components_go_on_while_more_tasks_block_than_there_are_cores() {
    let blocked = stormy::cores() + 2;
    let (gate, reached, fates) = (Gate::new(), Log::new(), Fates::new());
    let handle = topology! {
        spout one = untracked(0..1);
        bolt sleepers[blocked] = stuck(&gate, &reached);
        spout numbers = fates.spout(0..5000);
        bolt sink[2] = pass();
        one -> all -> sleepers;
        numbers -> shuffle -> sink;
    }
    .start()
    .unwrap();
    reached.wait_for(blocked);
    fates.acked.wait_for(5000);
    gate.open();
    join(handle).unwrap();
}

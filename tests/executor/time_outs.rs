//! Message time-outs.

use std::time::Duration;

use stormy::FailureKind;
use stormy::prelude::*;

use crate::support::*;

const TIME_OUT: Duration = Duration::from_secs(1);

#[test]
fn a_time_out_names_the_bolt_that_holds_the_tuple_and_spares_its_neighbours() {
    let (fates, guards) = (Fates::new(), Log::new());
    let kept = guards.clone();
    let handle = topology! {
        spout numbers = fates.spout(0..10);
        bolt first = pass();
        bolt second = step(move |input, out| {
            if input.n == 4 { kept.push(input.hold()) }
            out.emit(input.n);
            Ok(())
        });
        bolt third = pass();
        numbers -> shuffle -> first -> shuffle -> second -> shuffle -> third;
    }
    .message_timeout(TIME_OUT)
    .start()
    .unwrap();
    fates.failed.wait_for(1);
    // An ack that comes too late changes nothing.
    guards.take().into_iter().for_each(Held::ack);
    join(handle).unwrap();
    assert_eq!(fates.failures(), [4]);
    assert_eq!(fates.causes(), [(FailureKind::TimedOut, Some("second"))]);
    fates.assert_each_settled_once();
}

#[test]
fn a_time_out_names_the_bolt_that_is_stuck_and_leads_to_a_replay() {
    let (gate, reached, fates) = (Gate::new(), Log::new(), Fates::new());
    let handle = topology! {
        spout numbers = fates.spout(0..1).replaying();
        bolt first = pass();
        bolt second = stuck(&gate, &reached);
        numbers -> shuffle -> first -> shuffle -> second;
    }
    .message_timeout(TIME_OUT)
    .start()
    .unwrap();
    fates.failed.wait_for(1);
    gate.open();
    join(handle).unwrap();
    assert_eq!(fates.causes()[0], (FailureKind::TimedOut, Some("second")));
    assert_eq!(fates.acks(), [0]);
    fates.assert_each_settled_once();
}

#[test]
fn a_bolt_that_extends_the_deadline_causes_no_replay_for_its_sibling() {
    let (fates, seen) = (Fates::new(), Log::new());
    let topology = topology! {
        spout numbers = fates.spout(0..1).replaying();
        bolt slow = step(|input, _| {
            for _ in 0..150 {
                input.extend_deadline();
                sleep(10);
            }
            Ok(())
        });
        bolt sibling = record(&seen);
        numbers -> shuffle -> [slow, sibling];
    };
    run(topology.message_timeout(TIME_OUT));
    assert_eq!((fates.acks(), seen.take()), (vec![0], vec![0]));
}

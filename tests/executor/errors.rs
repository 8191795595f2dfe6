//! Errors and panics.

use stormy::FailureKind;
use stormy::prelude::*;

use crate::support::*;

/// Emits each number, and then returns an error for the odd ones.
fn picky() -> Step {
    step(|input, out| {
        out.emit(input.n);
        match input.n % 2 {
            0 => Ok(()),
            _ => Err(format!("{} is odd", input.n).into()),
        }
    })
}

#[test]
fn the_errors_stream_gets_the_input_and_what_was_emitted_stands() {
    let (fates, seen, problems) = (Fates::new(), Log::new(), Collected::new());
    let report = run(topology! {
        spout numbers = fates.spout(0..4);
        bolt check = picky();
        bolt sink = record(&seen);
        bolt log = problems.sink();
        numbers -> shuffle -> check -> shuffle -> sink;
        check.errors -> shuffle -> log;
    });
    let expected = [(1, "1 is odd".to_owned()), (3, "3 is odd".to_owned())];
    assert_eq!(problems.take(), expected);
    assert_eq!(seen.take(), [0, 1, 2, 3]);
    assert_eq!(fates.acks(), [0, 1, 2, 3]);
    assert_eq!(report.component("check").unwrap().total.errors, 2);
}

#[test]
fn an_error_tuple_is_anchored_to_the_input() {
    let fates = Fates::new();
    run(topology! {
        spout numbers = fates.spout(0..6);
        bolt check = picky();
        bolt log = fail_if(|_| true);
        numbers -> shuffle -> check;
        check.errors -> shuffle -> log;
    });
    assert_eq!(
        (fates.acks(), fates.failures()),
        (vec![0, 2, 4], vec![1, 3, 5])
    );
}

#[test]
fn a_failed_untracked_tuple_goes_to_the_errors_stream() {
    let problems = Log::new();
    run(topology! {
        spout numbers = untracked(0..6);
        bolt judge = fail_if(|n| n == 4);
        bolt log = record(&problems);
        numbers -> shuffle -> judge;
        judge.errors -> shuffle -> log;
    });
    assert_eq!(problems.take(), [4]);
}

/// Has `trouble` strike one tuple of an endless stream, and checks how the run ends.
fn ended_by(trouble: fn() -> Result<()>) -> stormy::RunError {
    let fates = Fates::new();
    let error = error_of(topology! {
        spout numbers = fates.spout(0..);
        bolt before[2] = pass();
        bolt fragile[2] = step(move |input, _| if input.n == 777 { trouble() } else { Ok(()) });
        bolt after = pass();
        numbers -> shuffle -> before -> custom(|tuple, _| tuple.n as usize % 2) -> fragile -> global -> after;
    });
    assert_eq!(
        (error.component(), error.task()),
        (Some("fragile"), Some(1))
    );
    assert_mentions(&error, &["bolt `fragile`, task 1", "n: 777"]);
    assert!(fates.failures().contains(&777));
    assert!(
        fates
            .causes()
            .iter()
            .all(|cause| cause.0 == FailureKind::Aborted)
    );
    fates.assert_each_settled_once();
    error
}

#[test]
fn an_error_ends_the_run_and_its_tuple_is_not_acked() {
    let error = ended_by(|| Err(std::io::Error::other("disk on fire").into()));
    assert_mentions(&error, &["disk on fire"]);
    assert!(error.cause().is::<std::io::Error>());
}

#[test]
fn a_panic_ends_the_run_the_same_way() {
    assert_mentions(ended_by(|| panic!("out of {}", 0)), &["panicked: out of 0"]);
}

#[test]
fn a_panic_does_not_go_to_the_errors_stream() {
    let problems = Log::new();
    let error = error_of(topology! {
        spout numbers = untracked(0..1);
        bolt fragile = inspect(|_, _| panic!("broken"));
        bolt log = record(&problems);
        numbers -> shuffle -> fragile;
        fragile.errors -> shuffle -> log;
    });
    assert_mentions(error, &["bolt `fragile`", "broken"]);
    assert_eq!(problems.len(), 0);
}

#[test]
fn an_error_is_not_hidden_by_the_guards_that_it_drops() {
    let error = error_of(topology! {
        spout numbers = untracked(0..1);
        bolt fragile = step(|input, _| {
            let _held = input.hold();
            Err("the real cause".into())
        });
        numbers -> shuffle -> fragile;
    });
    assert_mentions(error, &["the real cause"]);
}

#[test]
fn a_failed_run_does_not_wait_for_a_task_that_is_stuck() {
    let (gate, reached) = (Gate::new(), Log::new());
    let blocked = reached.clone();
    let error = error_of(topology! {
        spout numbers = untracked(0..1);
        bolt sleeper = stuck(&gate, &reached);
        bolt fragile = step(move |_, _| {
            blocked.wait_for(1);
            Err("broken".into())
        });
        numbers -> shuffle -> [sleeper, fragile];
    });
    gate.open();
    assert_eq!(error.component(), Some("fragile"));
}

/// Buffers in `execute`, and cannot write.
#[bolt(input(n: u64))]
struct Unwritable;

impl Bolt for Unwritable {
    fn execute(&mut self, _: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        Ok(())
    }

    fn end_batch(&mut self, _: &mut Output<Self>) -> Result<()> {
        sleep(20);
        Err("cannot write".into())
    }
}

#[test]
fn acks_wait_for_end_batch() {
    let fates = Fates::new();
    let error = error_of(topology! {
        spout numbers = fates.spout(0..100);
        bolt sink = Unwritable;
        numbers -> shuffle -> sink;
    });
    assert_mentions(error, &["bolt `sink`", "cannot write"]);
    assert_eq!(fates.acked.len(), 0);
}

#[test]
fn a_run_that_cannot_start_says_why() {
    let topology = |tasks: usize| {
        topology! {
            spout numbers = untracked(0..1);
            bolt sink[tasks] = move if tasks == 3 { Err("no database")? } else { pass() };
            numbers -> shuffle -> sink;
        }
    };
    for (topology, parts) in [
        (topology(0), ["`sink`", "0 tasks"]),
        (topology(3), ["bolt `sink`", "no database"]),
        (topology(1).tasks("sinc", 2), ["`sinc`", "`sink`"]),
        (
            topology(1).tasks("numbers", 2),
            ["single value", "numbers[n]"],
        ),
        (topology(1).max_pending(0), ["max pending", "zero"]),
    ] {
        assert_mentions(error_of(topology), &parts);
    }
}

//! Random graphs, groupings, widths, failures and stops, against a sequential model.
//!
//! `STORMY_SEEDS=FIRST..END` picks other seeds.

mod actors;
mod model;

use std::time::Duration;

use stormy::Ending;

use self::actors::{Outcome, Stage, topology};
use self::model::{ATTEMPTS, Plan, Upset};
use crate::support::{assert_mentions, join};

#[test]
fn every_message_settles_once_and_as_the_model_says() {
    let seeds = std::env::var("STORMY_SEEDS").unwrap_or("0..150".into());
    let (first, end) = seeds.split_once("..").expect("FIRST..END");
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        if let Err(panic) = std::panic::catch_unwind(|| check(seed)) {
            eprintln!("{:?}", Plan::new(seed));
            std::panic::resume_unwind(panic);
        }
    }
}

fn check(seed: u64) {
    let stage = Stage::new(Plan::new(seed));
    let plan = &stage.plan;
    let mut topology = topology(&stage);
    if let Some(messages) = plan.max_pending {
        topology = topology.max_pending(messages);
    }
    if plan.watched {
        topology = topology.message_timeout(Duration::from_secs(3600));
    }
    let result = join(topology.start().unwrap());

    let history = stage.history();
    let was_upset = (1..=history.executed).contains(&plan.upset_at);
    let upset = if was_upset {
        plan.upset
    } else {
        Upset::Nothing
    };
    let ending = result.map(|report| report.ending);
    match upset {
        Upset::Nothing | Upset::Pause => assert_eq!(ending.as_ref().unwrap(), &Ending::Finished),
        Upset::Stop => assert_ne!(ending.as_ref().unwrap(), &Ending::Cancelled),
        Upset::Cancel => assert_eq!(ending.as_ref().unwrap(), &Ending::Cancelled),
        Upset::Crash => assert_mentions(ending.as_ref().unwrap_err(), &["crashed as planned"]),
    }

    let has_drained = matches!(ending, Ok(Ending::Finished | Ending::Stopped));
    for (&number, attempt) in &history.attempts {
        let tree = plan.tree(number);
        let acked = Outcome::Acked {
            finished: tree.size,
        };
        let expected = if tree.fails { Outcome::Failed } else { acked };
        match &attempt.outcomes[..] {
            [outcome] if *outcome == expected => {}
            [Outcome::Aborted | Outcome::Failed] if !has_drained => {}
            outcomes => panic!("attempt {number} had {outcomes:?}, not {expected:?}"),
        }
        if has_drained {
            assert_eq!(attempt.executions, tree.executions);
        }
        for (execution, count) in &attempt.executions {
            assert!(
                tree.executions.get(execution) >= Some(count),
                "{execution:?} is extra"
            );
        }
    }

    if matches!(ending, Ok(Ending::Finished)) {
        for first in (0..plan.messages).map(|message| message * ATTEMPTS) {
            let last = (first..)
                .find(|&attempt| !plan.tree(attempt).fails)
                .unwrap();
            for attempt in first..first + ATTEMPTS {
                assert_eq!(history.attempts.contains_key(&attempt), attempt <= last);
            }
        }
    }
}

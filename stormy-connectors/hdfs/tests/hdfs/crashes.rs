//! The process is killed in the middle of its work.

use std::collections::BTreeSet;
use std::time::Duration;

use stormy::Topology;
use stormy::prelude::*;
use stormy_hdfs::HdfsSink;
use tempfile::TempDir;

use crate::eventually;
use crate::exact::Trap;
use crate::feed::{Feed, TAIL, assert_each_once, published_ids};
use crate::place::Place;
use crate::spout::{numbers, spout};
use crate::victim::Victim;

on_both!(
    a_killed_copy_is_finished_by_the_next_run,
    with_checkpoints_a_killed_copy_repeats_no_line,
    a_torn_record_is_left_out
);

const LINES: u64 = 100_000;

/// Lets a few tuples through each millisecond, so that the victim cannot finish early.
#[bolt(input(line: str, number: u64), output(id: str, text: str))]
struct Pace {
    slow: bool,
}

impl Bolt for Pace {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        if self.slow && input.number.is_multiple_of(3) {
            std::thread::sleep(Duration::from_millis(1));
        }
        out.emit((input.line, "rain\non rain"));
        Ok(())
    }
}

/// Copies the lines of `from`, and says how many it read.
fn copying(
    from: &str,
    to: &str,
    (spouts, sinks): (usize, usize),
    slow: bool,
    tune: impl for<'a> FnOnce(Topology<'a, 'static>) -> Topology<'a, 'static>,
) -> Result<u64> {
    let report = tune(topology! {
        spout files[spouts] = spout(from).until_empty();
        bolt pace = Pace { slow };
        bolt store[sinks] = HdfsSink::new(to);
        files -> shuffle -> pace -> fields(id) -> store;
    })
    .run()?;
    Ok(report.component("pace").unwrap().total.executed)
}

fn copy(from: &str, to: &str, sinks: usize, slow: bool) -> u64 {
    let pending = if slow { 300 } else { 50_000 };
    copying(from, to, (1, sinks), slow, |it| {
        it.without_checkpoints().max_pending(pending)
    })
    .unwrap()
}

fn a_killed_copy_is_finished_by_the_next_run(from: &Place) {
    if let Some(urls) = Victim::job() {
        let (from, to) = urls.split_once('\n').unwrap();
        copy(from, to, 3, true);
        panic!("the victim was not killed");
    }
    let to = from.sibling();
    from.put("numbers", numbers(LINES).join("\n"));
    let victim = Victim::spawn(
        "crashes::on_disk::a_killed_copy_is_finished_by_the_next_run",
        &format!("{}\n{}", from.url, to.url),
    );
    // The fourth part of a claim's name is the saved position.
    let has_progress = |name: &String| name.split('-').nth(3).is_some_and(|lines| lines != "0");
    eventually("the victim has saved a position", || {
        from.names().iter().any(has_progress)
    });
    drop(victim);
    assert_eq!((to.names().len(), to.visible_names().len()), (3, 0));

    let read_again = copy(&from.url, &to.url, 2, false);
    assert!(read_again < LINES, "it started over");
    assert!(
        BTreeSet::from_iter(published_ids(&to))
            .into_iter()
            .eq(0..LINES)
    );
    assert_eq!(from.names(), ["_archive/numbers"]);
}

fn with_checkpoints_a_killed_copy_repeats_no_line(from: &Place) {
    if let Some(job) = Victim::job() {
        let [from, to, state, tasks, moment] = job.split('\n').collect::<Vec<_>>()[..] else {
            panic!("{job}")
        };
        let tasks = tasks.parse().unwrap();
        let outcome = copying(from, to, (tasks, 4 - tasks), true, |it| {
            it.max_pending(30)
                .checkpoint_interval(Duration::from_millis(40))
                .state_store(Trap::new(state, moment).store())
        });
        panic!("{outcome:?}");
    }
    let (to, state) = (from.sibling(), TempDir::new().unwrap());
    let lines = numbers(LINES);
    let (short, long) = lines.split_at(600);
    for (name, lines) in short.chunks(100).chain(long.chunks(40_000)).enumerate() {
        from.put(&name.to_string(), lines.join("\n"));
    }
    for (tasks, moment) in [3, 1, 2, 3]
        .into_iter()
        .zip(Trap::MOMENTS[..2].iter().cycle())
    {
        let job = [
            &from.url,
            &to.url,
            state.path().to_str().unwrap(),
            &tasks.to_string(),
            moment,
        ];
        let test = "crashes::on_disk::with_checkpoints_a_killed_copy_repeats_no_line";
        Trap::kill_when_caught(Victim::spawn(test, &job.join("\n")), state.path());
    }
    let finish = |from: &Place, state: &TempDir| {
        copying(&from.url, &to.url, (2, 2), false, |it| {
            it.state_dir(state.path())
        })
    };
    let refusal = |from, state| finish(from, state).unwrap_err().to_string();
    let (other_inbox, other_state) = (from.sibling(), TempDir::new().unwrap());
    assert!(refusal(from, &other_state).contains("checkpoints that this run does not have"));
    assert!(refusal(&other_inbox, &state).contains(&format!("a run that read {}", from.url)));

    assert!(finish(from, &state).unwrap() < LINES, "it started over");
    assert_each_once(&published_ids(&to), LINES);
    assert_eq!(
        from.names(),
        Vec::from_iter((0..9).map(|name| format!("_archive/{name}")))
    );
}

fn a_torn_record_is_left_out(place: &Place) {
    let leftover = |task, text: &str| {
        drop(place.begin(
            &format!(".day=2#store-{task}-0000000000001-0123456789ab.csv.inprogress"),
            text.as_bytes(),
        ))
    };
    leftover(0, &format!("0{TAIL}1{TAIL}2,\"rain\n"));
    leftover(1, "3,\"ra");
    leftover(2, "");
    let (feed, counts) = Feed::new(4..5);
    let run = topology! {
        spout feed = feed;
        bolt store = HdfsSink::new(&place.url);
        feed -> shuffle -> store;
    }
    .start()
    .unwrap();
    eventually("the new tuple is acked", || counts.acked() == 1);
    run.stop();
    run.join().unwrap();
    assert_eq!(published_ids(place), [0, 1, 4]);
    assert_eq!(
        place.names()[0],
        "day=2/store-0-0000000000001-0123456789ab.csv"
    );
}

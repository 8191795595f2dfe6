//! What the notes must say, however the topology was run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::components::{JOBS, NUMBERS, TIMES, parcel};

/// How many tasks leave notes.
const FILES: usize = 2 + 9 * 3 + 7;

/// Whether every task has left its notes.
pub fn has_finished(folder: &Path) -> bool {
    let files = std::fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    files
        .filter(|path| path.extension().is_some_and(|it| it != "part"))
        .count()
        == FILES
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort();
    items
}

/// Panics unless the notes in `folder` are right.
pub fn check(folder: &Path, motto: &str) {
    let lines = |component: &str, task: usize| {
        let notes = std::fs::read_to_string(folder.join(format!("{component}.{task}")));
        Vec::from_iter(notes.unwrap().lines().map(String::from))
    };
    let seen = |component: &str, tasks: usize| {
        let of = |task| {
            lines(component, task)
                .into_iter()
                .map(move |line| (line.parse::<u64>().unwrap(), task))
        };
        sorted((0..tasks).flat_map(of))
    };
    let each_once = |component, tasks| {
        let seen = seen(component, tasks);
        assert!(
            seen.iter().map(|(number, _)| *number).eq(0..NUMBERS),
            "{component}"
        );
        seen
    };
    let most_tasks_for_a_ten = |component| {
        let mut tasks = BTreeMap::<u64, BTreeSet<usize>>::new();
        for (number, task) in each_once(component, 3) {
            tasks.entry(number / 10).or_default().insert(task);
        }
        assert_eq!(
            BTreeSet::from_iter(tasks.values().flatten()).len(),
            3,
            "{component}"
        );
        tasks.values().map(BTreeSet::len).max().unwrap()
    };
    for component in ["shuffled", "near", "anywhere"] {
        each_once(component, 3);
    }
    assert_eq!(
        (
            most_tasks_for_a_ten("by_tens"),
            most_tasks_for_a_ten("two_ways")
        ),
        (1, 2)
    );
    assert_eq!(
        seen("everywhere", 3),
        Vec::from_iter((0..NUMBERS).flat_map(|n| [(n, 0), (n, 1), (n, 2)]))
    );
    assert!(each_once("first", 3).iter().all(|&(_, task)| task == 0));
    assert!(
        each_once("chosen", 3)
            .iter()
            .all(|&(n, task)| task == (n as usize + 1) % 3)
    );
    assert!(
        each_once("aimed", 3)
            .iter()
            .all(|&(n, task)| task == n as usize % 3)
    );
    assert!(
        each_once("numbers", 2)
            .iter()
            .all(|&(n, task)| task == n as usize % 2)
    );

    let acks = (0..JOBS).map(|job| format!("ack {job}"));
    let failures = (0..JOBS)
        .step_by(7)
        .map(|job| format!("fail {job} a tuple was failed in bolt `flaky`: not yet"));
    let dropped = "fail 5 a held tuple was dropped without an ack in bolt `on_tick`".to_owned();
    assert_eq!(
        sorted(lines("jobs", 0)),
        sorted(acks.chain(failures).chain([dropped]))
    );
    assert_eq!(lines("trouble", 0), [r#"(13, "unlucky")"#]);
    let parcels = (0..JOBS)
        .step_by(100)
        .map(|job| format!("{:?}", parcel(job)));
    assert!(
        sorted(lines("parcels", 0)) == sorted(parcels),
        "the parcels differ"
    );

    let sums = (0..5).flat_map(|key| {
        (0..TIMES)
            .step_by(100)
            .map(move |start| format!("({key}, {start}, 40)"))
    });
    assert_eq!(sorted(lines("sums", 0)), sorted(sums));
    let matches = (0..TIMES - 5).flat_map(|time| vec![format!("({time}, {})", time + 5); 4]);
    assert_eq!(sorted(lines("matches", 0)), sorted(matches));

    let moment = |component| lines(component, 0)[0].parse::<u128>().unwrap();
    assert!(
        moment("flood") > moment("dam"),
        "the spout was not held back"
    );
    assert_eq!(lines("flood", 0)[1], motto);
}

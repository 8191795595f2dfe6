//! Which tasks get a tuple, and in what order.

use std::collections::{BTreeMap, BTreeSet};

use stormy::prelude::*;

use crate::support::*;

const COUNT: u64 = 5000;

/// Each number with the task that it reached.
type Arrivals = Log<(usize, u64)>;

fn note(arrivals: &Arrivals) -> Step {
    let arrivals = arrivals.clone();
    inspect(move |task, n| arrivals.push((task, n)))
}

/// Sends the numbers to four tasks by the grouping, and returns what each task got.
macro_rules! spread {
    ($numbers:expr, $($grouping:tt)+) => {{
        let arrivals = Arrivals::new();
        run(topology! {
            spout numbers = untracked($numbers);
            bolt sink[4] = note(&arrivals);
            numbers -> $($grouping)+ -> sink;
        });
        by_task(&arrivals)
    }};
}

fn by_task(arrivals: &Arrivals) -> [Vec<u64>; 4] {
    let mut tasks: [Vec<u64>; 4] = Default::default();
    for (task, n) in arrivals.take() {
        tasks[task].push(n);
    }
    tasks
}

fn numbers_where(keep: impl Fn(&u64) -> bool) -> Vec<u64> {
    (0..COUNT).filter(keep).collect()
}

fn tasks_with(tasks: &[Vec<u64>], n: u64) -> usize {
    tasks.iter().filter(|got| got.contains(&n)).count()
}

#[test]
fn shuffle_and_its_synonyms_give_each_tuple_to_one_task_and_use_them_all() {
    for tasks in [
        spread!(0..COUNT, shuffle),
        spread!(0..COUNT, local_or_shuffle),
        spread!(0..COUNT, none),
    ] {
        assert_eq!(sorted(tasks.concat()), numbers_where(|_| true));
        assert!(tasks.iter().all(|got| !got.is_empty() && got.is_sorted()));
    }
}

#[test]
fn fields_keeps_each_value_on_one_task_and_spreads_the_values() {
    let tasks = spread!((0..COUNT).map(|n| n % 500), fields(n));
    assert_eq!(tasks.concat().len() as u64, COUNT);
    assert!((0..500).all(|n| tasks_with(&tasks, n) == 1));
    assert!(tasks.iter().all(|got| got.len() > 500));
}

#[test]
fn all_copies_to_every_task() {
    for got in spread!(0..COUNT, all) {
        assert_eq!(got, numbers_where(|_| true));
    }
}

#[test]
fn global_picks_the_first_task() {
    let expected = [numbers_where(|_| true), vec![], vec![], vec![]];
    assert_eq!(spread!(0..COUNT, global), expected);
}

#[test]
fn partial_key_splits_a_hot_value_between_two_tasks() {
    let tasks = spread!((0..COUNT).map(|_| 7), partial_key(n));
    assert_eq!(sorted(tasks.map(|got| got.len())), [0, 0, 2500, 2500]);

    let tasks = spread!((0..COUNT).map(|n| n % 100), partial_key(n));
    assert_eq!(tasks.concat().len() as u64, COUNT);
    assert!((0..100).all(|n| tasks_with(&tasks, n) <= 2));
}

#[test]
fn custom_picks_none_one_or_several_tasks() {
    let tasks = spread!(0..COUNT, custom(|tuple, tasks| tuple.n as usize % tasks));
    for (task, got) in (0..).zip(tasks) {
        assert_eq!(got, numbers_where(|n| n % 4 == task));
    }
    let tasks = spread!(0..COUNT, custom(|tuple, _| 0..tuple.n as usize % 5));
    for (task, got) in (0..).zip(tasks) {
        assert_eq!(got, numbers_where(|n| n % 5 > task));
    }
}

#[spout(output(n: u64), direct)]
struct Aimed(std::ops::Range<u64>);

impl Spout for Aimed {
    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        self.0.clone().for_each(|n| out.emit_direct(n as usize, n));
        Ok(Next::Done)
    }
}

#[test]
fn direct_goes_where_the_emit_says() {
    let arrivals = Arrivals::new();
    run(topology! {
        spout aimed = Aimed(1..4);
        bolt sink[4] = note(&arrivals);
        aimed -> direct -> sink;
    });
    assert_eq!(by_task(&arrivals), [vec![], vec![1], vec![2], vec![3]]);
}

#[test]
fn choosing_a_task_that_does_not_exist_is_an_error() {
    let direct = error_of(topology! {
        spout source = Aimed(2..3);
        bolt sink[2] = pass();
        source -> direct -> sink;
    });
    let custom = error_of(topology! {
        spout source = untracked(0..1);
        bolt sink[2] = pass();
        source -> custom(|_, tasks| tasks) -> sink;
    });
    for error in [direct, custom] {
        assert_mentions(error, &["spout `source`", "task 2", "only 2 tasks"]);
    }
}

#[test]
fn order_holds_between_two_tasks_under_fan_in_and_fan_out() {
    let (left, right) = (Arrivals::new(), Arrivals::new());
    let fates = Fates::new();
    let mut ranges = (0..3).map(|sender| sender * COUNT..(sender + 1) * COUNT);
    run(topology! {
        spout numbers[3] = fates.spout(ranges.next().unwrap());
        bolt by_load[4] = note(&left);
        bolt by_value[4] = note(&right);
        numbers -> shuffle -> by_load;
        numbers -> fields(n) -> by_value;
    });
    for tasks in [by_task(&left), by_task(&right)] {
        assert_eq!(sorted(tasks.concat()), fates.acks());
        for (got, sender) in tasks.iter().flat_map(|got| [0, 1, 2].map(|s| (got, s))) {
            assert!(got.iter().filter(|n| *n / COUNT == sender).is_sorted());
        }
    }
}

#[test]
fn shuffle_leaves_a_blocked_task_with_almost_nothing() {
    let (gate, done, fates) = (Gate::new(), Log::new(), Fates::new());
    let handle = topology! {
        spout numbers = fates.spout(0..COUNT);
        bolt work[3] = {
            let gate = gate.clone();
            inspect(move |task, _| if task == 1 { gate.pass() })
        };
        bolt sink = record(&done);
        numbers -> shuffle -> work -> global -> sink;
    }
    .start()
    .unwrap();
    done.wait_for(COUNT as usize - 8);
    gate.open();
    join(handle).unwrap();
    assert_eq!(fates.acks(), numbers_where(|_| true));
}

#[test]
fn shuffle_queues_little_for_a_slow_task() {
    let (fates, late) = (Fates::new(), Log::new());
    run(topology! {
        spout numbers = fates.spout(0..50_000);
        bolt work[2] = {
            let (emitted, late) = (fates.emitted.clone(), late.clone());
            inspect(move |task, n| if task == 0 {
                sleep(10);
                if emitted.len() == 50_000 { late.push(n) }
            })
        };
        numbers -> shuffle -> work;
    });
    assert!(late.len() <= 8, "{} tuples were queued", late.len());
}

#[derive(Schema)]
struct Visit {
    site: String,
    user: u32,
}

#[derive(Schema)]
struct Purchase {
    price: f64,
    buyer: u32,
    site: &'static str,
}

#[bolt(input(site: str, user: u32), output(site: str, user: u32, count: u64, task: usize), key(site, user))]
struct Tally(usize);

impl KeyedBolt for Tally {
    type State = u64;

    fn prepare(&mut self, context: &Context) -> Result<()> {
        self.0 = context.task_index();
        Ok(())
    }

    fn execute(&mut self, _: Input<Self>, count: &mut u64, _: &mut Output<Self>) -> Result<()> {
        *count += 1;
        Ok(())
    }

    fn finish(&mut self, key: Key<Self>, count: &mut u64, out: &mut Output<Self>) -> Result<()> {
        out.emit((key.site, key.user, *count, self.0));
        Ok(())
    }
}

#[test]
fn differently_shaped_streams_meet_on_a_key_or_on_part_of_it() {
    const SITES: [&str; 2] = ["short", "a site whose name is not short at all"];
    let keys = || (0..200).flat_map(|user| SITES.map(|site| (site, user)));
    let (whole, part) = (Collected::new(), Collected::new());
    run(topology! {
        spout visits = Iter::rows(keys().map(|(site, user)| Visit { site: site.into(), user }));
        spout purchases = Iter::rows(keys().map(|(site, buyer)| Purchase { price: 1.0, buyer, site }));
        bolt by_both[3] = Tally(0);
        bolt by_user[3] = Tally(0);
        bolt keep_whole = whole.sink();
        bolt keep_part = part.sink();

        visits -> fields(site, user) -> by_both -> global -> keep_whole;
        purchases -> select(buyer as user, site) -> fields(user, site) -> by_both;
        visits -> fields(user) -> by_user -> global -> keep_part;
        purchases -> select(buyer as user, site) -> fields(user) -> by_user;
    });
    let (whole, part) = (whole.take(), part.take());
    for tallies in [&whole, &part] {
        let counts = tallies
            .iter()
            .map(|(site, user, count, _)| ((&**site, *user), *count));
        assert_eq!(sorted(counts), sorted(keys().map(|key| (key, 2))));
    }
    let mut tasks = BTreeMap::<u32, BTreeSet<usize>>::new();
    for (_, user, _, task) in part {
        tasks.entry(user).or_default().insert(task);
    }
    assert!(tasks.values().all(|tasks| tasks.len() == 1));
}

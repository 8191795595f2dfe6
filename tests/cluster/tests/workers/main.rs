//! A topology across several workers in one process, over a network that loses frames.

mod harness;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use stormy::checkpoint::{CheckpointId, Checkpointed, Restored};
use stormy::prelude::*;
use stormy::testing::MemoryStore;
use stormy::{Ending, FailureKind, Topology};
use stormy_test_cluster::{check, has_finished, topology};

use self::harness::Cluster;

#[test]
fn the_behaviours_hold_in_one_process() {
    let notes = tempfile::tempdir().unwrap();
    topology(notes.path(), "alone").run().unwrap();
    assert!(has_finished(notes.path()));
    check(notes.path(), "alone");
}

#[test]
fn the_behaviours_hold_across_workers_whatever_is_lost() {
    for (seed, workers, loss) in [(1, 1, 0.0), (2, 2, 0.0), (3, 5, 0.0), (4, 3, 0.005)] {
        let notes = tempfile::tempdir().unwrap();
        let reports = Cluster {
            seed,
            workers,
            loss,
        }
        .run(|| topology(notes.path(), "apart"));
        check(notes.path(), "apart");
        for report in reports {
            assert_eq!(
                report
                    .unwrap()
                    .component("everywhere")
                    .unwrap()
                    .total
                    .executed,
                9000
            );
        }
    }
}

#[bolt(input(item: u64), output(item: u64, count: u64), key(item))]
struct Count;

impl KeyedBolt for Count {
    type State = u64;

    fn execute(&mut self, _: Input<Self>, count: &mut u64, _: &mut Output<Self>) -> Result<()> {
        *count += 1;
        Ok(())
    }

    fn finish(&mut self, key: Key<Self>, count: &mut u64, out: &mut Output<Self>) -> Result<()> {
        out.emit((key.item, *count));
        Ok(())
    }
}

/// Ends the run in one way or another, once the tasks that share it have had so many tuples.
#[bolt(input(item: u64), output(item: u64))]
#[derive(Clone)]
struct Fuse(Arc<AtomicU64>, fn(&Context) -> Result<()>, Option<Context>);

impl Fuse {
    fn after(tuples: u64, end: fn(&Context) -> Result<()>) -> Self {
        Self(Arc::new(tuples.into()), end, None)
    }
}

impl Bolt for Fuse {
    fn prepare(&mut self, context: &Context) -> Result<()> {
        self.2 = Some(context.clone());
        Ok(())
    }

    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        out.emit(input.item);
        match self.0.fetch_sub(1, SeqCst) {
            1 => self.1(self.2.as_ref().unwrap()),
            _ => Ok(()),
        }
    }
}

const KEYS: u64 = 5000;
const EACH: u64 = 40;

fn counting(
    store: &MemoryStore,
    width: usize,
    fuse: &Fuse,
    counts: &Collected<(u64, u64)>,
) -> Topology<'static, 'static> {
    let fuse = fuse.clone();
    let topology = topology! {
        spout items[2] = Iter::new((0..KEYS * EACH / 2).map(|n| n % KEYS));
        bolt fuse[2] = move fuse.clone();
        bolt count[width] = Count;
        bolt keep = counts.sink();
        items -> shuffle -> fuse -> fields(item) -> count -> global -> keep;
    };
    topology
        .state_store(store.clone())
        .checkpoint_interval(Duration::from_millis(10))
}

#[test]
fn counts_are_exact_through_failures_and_stops_as_the_run_moves_between_clusters_and_one_process() {
    let (store, counts, mut random) = (
        MemoryStore::new(),
        Collected::new(),
        fastrand::Rng::with_seed(5),
    );
    for seed in 0.. {
        let is_failure = seed % 3 > 0;
        let fuse = match is_failure {
            true => Fuse::after(random.u64(5000..40_000), |_| Err("blown".into())),
            false => Fuse::after(random.u64(5000..15_000), |context| {
                context.control().stop();
                Ok(())
            }),
        };
        let (width, workers) = (random.usize(1..=4), random.usize(..=3));
        let build = || counting(&store, width, &fuse, &counts);
        let outcomes = match workers {
            0 => vec![build().run()],
            _ => Cluster {
                seed,
                workers,
                loss: 0.0,
            }
            .run(build),
        };
        let endings = Vec::from_iter(outcomes.into_iter().map(|it| {
            it.map(|report| report.ending)
                .map_err(|error| error.to_string())
        }));
        if endings.iter().all(|ending| *ending == Ok(Ending::Finished)) {
            assert!(seed > 1);
            break;
        }
        for ending in endings {
            match is_failure {
                true => assert!(ending.unwrap_err().ends_with("blown")),
                false => assert_eq!(ending, Ok(Ending::Stopped)),
            }
        }
        counts.take();
    }
    let mut counts = counts.take();
    counts.sort_unstable();
    assert!(counts.into_iter().eq((0..KEYS).map(|key| (key, EACH))));
}

/// Asks for a checkpoint after each hundred tuples, and stops the run once five are stored.
#[bolt(input(item: u64), checkpoint)]
#[derive(Default)]
struct Impatient {
    context: Option<Context>,
    tuples: u64,
    commits: u64,
}

impl Bolt for Impatient {
    fn prepare(&mut self, context: &Context) -> Result<()> {
        self.context = Some(context.clone());
        Ok(())
    }

    fn execute(&mut self, _: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        self.tuples += 1;
        if self.tuples.is_multiple_of(100) {
            self.context.as_ref().unwrap().request_checkpoint();
        }
        Ok(())
    }
}

impl Checkpointed for Impatient {
    type Snapshot = u64;

    fn restore(&mut self, _: Restored<'_, u64>) -> Result<()> {
        Ok(())
    }

    fn snapshot(&mut self) -> Result<u64> {
        Ok(self.tuples)
    }

    fn commit(&mut self, _: CheckpointId) -> Result<()> {
        self.commits += 1;
        if self.commits == 5 {
            self.context.as_ref().unwrap().control().stop();
        }
        Ok(())
    }
}

#[test]
fn a_bolt_gets_the_checkpoints_that_it_asks_of_another_worker() {
    for loss in [0.0, 0.02] {
        let store = MemoryStore::new();
        // The bolt is dealt to the first worker, and the spouts to the leader and to it.
        let reports = Cluster {
            seed: 6,
            workers: 2,
            loss,
        }
        .run(|| {
            let topology = topology! {
                spout items[2] = Iter::new(0..50_000_000_u64);
                bolt impatient = Impatient::default();
                items -> shuffle -> impatient;
            };
            topology
                .state_store(store.clone())
                .checkpoint_interval(Duration::from_hours(1))
        });
        for report in reports {
            assert_eq!(report.unwrap().ending, Ending::Stopped);
        }
    }
}

/// Emits one tracked tuple, and keeps its failure.
#[spout(output(item: u64), id = (), state())]
struct One(bool, std::sync::mpsc::Sender<Failure>);

impl Spout for One {
    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        if std::mem::take(&mut self.0) {
            out.emit_tracked((), 1);
        }
        Ok(Next::Done)
    }

    fn fail(&mut self, (): (), cause: &Failure) -> Result<()> {
        Ok(self.1.send(cause.clone())?)
    }
}

#[bolt(input(item: u64))]
struct Slow(fn(Input<Self>));

impl Bolt for Slow {
    fn execute(&mut self, input: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        self.0(input);
        Ok(())
    }
}

#[test]
fn a_time_out_names_the_bolt_in_another_worker_unless_it_asks_for_more_time() {
    fn dawdle(input: &Input<Slow>, extends: bool) {
        for _ in 0..25 {
            std::thread::sleep(Duration::from_millis(100));
            if extends {
                input.extend_deadline();
            }
        }
    }
    let failure_with = |slow: fn(Input<Slow>)| {
        let (failures, failed) = std::sync::mpsc::channel();
        let outcomes = Cluster {
            seed: 0,
            workers: 3,
            loss: 0.0,
        }
        .run(|| {
            let topology = topology! {
                spout one = One(true, failures.clone());
                bolt quick = Fuse::after(0, |_| Ok(()));
                bolt slow = Slow(slow);
                one -> shuffle -> quick -> shuffle -> slow;
            };
            topology.message_timeout(Duration::from_millis(1500))
        });
        assert!(outcomes.iter().all(Result::is_ok));
        failed
            .try_recv()
            .ok()
            .map(|cause| (cause.kind(), cause.bolt()))
    };
    assert_eq!(
        failure_with(|input| dawdle(&input, false)),
        Some((FailureKind::TimedOut, Some("slow")))
    );
    assert_eq!(failure_with(|input| dawdle(&input, true)), None);
}

#[test]
fn a_message_that_reached_state_in_one_worker_is_not_replayed_for_a_failure_in_another() {
    for seed in 0..4 {
        let (store, (failures, _failed)) = (MemoryStore::new(), std::sync::mpsc::channel());
        let outcomes = Cluster {
            seed,
            workers: 3,
            loss: 0.0,
        }
        .run(|| {
            let topology = topology! {
                spout one = One(true, failures.clone());
                bolt count = Count;
                bolt flaky = Slow(|input| input.fail());
                one -> fields(item) -> [count, flaky];
            };
            topology.state_store(store.clone())
        });
        for outcome in outcomes {
            assert!(
                outcome
                    .unwrap_err()
                    .to_string()
                    .contains("checkpointed state again")
            );
        }
    }
}

#[test]
fn what_could_not_run_on_a_cluster_is_refused_with_the_cause() {
    #[derive(Clone)]
    struct Handle;

    let refusal = |topology| stormy::remote::vet(topology).unwrap_err().to_string();
    let opaque = Collected::new();
    let text = refusal(topology! {
        spout handles = Iter::new([Handle]);
        bolt keep = opaque.sink();
        handles -> shuffle -> keep;
    });
    assert!(
        text.contains("bolt `keep`") && text.contains("Handle` from `handles`, which cannot cross"),
        "{text}"
    );

    let stateful = || {
        topology! {
            spout items = Iter::new([1_u64]);
            bolt count = Count;
            items -> fields(item) -> count;
        }
    };
    assert!(refusal(stateful()).contains(
        "bolt `count`, task 0: it has state, which needs a store that all workers reach"
    ));
    assert!(refusal(stateful().state_dir("state")).contains("absolute path"));
}

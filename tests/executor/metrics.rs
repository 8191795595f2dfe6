//! What a run tells about itself while it runs.

use std::time::Duration;

use stormy::Handle;
use stormy::metrics::{Health, Snapshot};
use stormy::prelude::*;

use crate::support::*;

#[track_caller]
fn snapshot_where(handle: &Handle, holds: impl Fn(&Snapshot) -> bool) -> Snapshot {
    let mut snapshot = Snapshot::default();
    wait_until(|| {
        snapshot = handle.control().metrics();
        holds(&snapshot)
    });
    snapshot
}

#[test]
fn counts_are_exact_while_the_run_goes_on() {
    let (fates, guards) = (Fates::new(), Log::new());
    let topology = topology! {
        spout numbers = fates.spout(0..1000).never_done();
        bolt filter[2] = fail_if(|n| n >= 3 && n % 2 == 0);
        bolt copies[3] = pass();
        spout few = fates.spout(1000..1003).never_done();
        bolt keep = hand_over(&guards);

        numbers -> shuffle -> filter -> all -> copies;
        few -> shuffle -> keep;
    };
    assert_eq!(topology.control().metrics().health, Health::Starting);
    let handle = topology.start().unwrap();
    let total = |now: &Snapshot, name| now.component(name).unwrap().total.clone();
    let now = snapshot_where(&handle, |now| {
        let timed = |name| total(now, name).latency.count();
        (
            timed("numbers"),
            timed("filter"),
            timed("copies"),
            timed("keep"),
        ) == (1000, 1000, 1506, 3)
            && (total(now, "numbers").pending, total(now, "few").pending) == (0, 3)
    });
    let counts = |name| {
        let counts = total(&now, name).counts;
        [counts.executed, counts.emitted, counts.acked, counts.failed]
    };
    assert_eq!(counts("numbers"), [0, 1000, 502, 498]);
    assert_eq!(counts("filter"), [1000, 502, 502, 498]);
    assert_eq!(counts("copies"), [1506, 1506, 1506, 0]);
    assert_eq!(
        (counts("keep"), total(&now, "keep").pending),
        ([3, 0, 0, 0], 3)
    );
    let sent = sorted(now.edges.iter().map(|edge| (edge.to, edge.sent)));
    assert_eq!(sent, [("copies", 1506), ("filter", 1000), ("keep", 3)]);
    assert!((1..=16).contains(&now.incidents.len()));
    assert_mentions(&now.incidents[0].message, &["failed in bolt `filter`"]);

    guards.take().into_iter().for_each(|(_, guard)| guard.ack());
    handle.stop();
    let control = handle.control();
    join(handle).unwrap();
    assert_eq!(control.metrics().health, Health::Ended);
    assert_eq!(total(&control.metrics(), "keep").counts.acked, 3);
}

#[test]
fn a_stuck_bolt_is_the_bottleneck_and_the_stall_and_those_before_it_are_not() {
    let (gate, reached) = (Gate::new(), Log::new());
    let topology = topology! {
        spout numbers = untracked(0..);
        bolt before = pass();
        bolt slow = stuck(&gate, &reached);
        bolt after = pass();

        numbers -> shuffle -> before -> shuffle -> slow -> shuffle -> after;
    };
    let handle = topology.stall_limit(Duration::from_millis(50)).start();
    let handle = handle.unwrap();
    reached.wait_for(1);
    wait_until(|| {
        let earlier = handle.control().metrics();
        sleep(20);
        let now = handle.control().metrics();
        let lately = now.since(&earlier);
        let shares = lately.components.iter().map(|it| &it.total);
        let shares = Vec::from_iter(shares.map(|it| (it.capacity, it.back_pressure)));
        let fills = Vec::from_iter(now.edges.iter().map(|edge| edge.queue_fill));
        shares == [(0.0, 1.0), (0.0, 1.0), (1.0, 0.0), (0.0, 0.0)]
            && fills == [1.0, 1.0, 0.0]
            && lately.bottleneck == Some("slow")
            && now.health.to_string().starts_with("stalled: bolt `slow`")
    });
    gate.open();
    snapshot_where(&handle, |now| now.health == Health::Live);
    handle.control().cancel();
}

#[bolt(input(n: u64), async)]
struct Sleeper;

impl AsyncBolt for Sleeper {
    async fn execute(&self, _: Input<'_, Self>, _: &mut Output<Self>) -> Result<()> {
        tokio::time::sleep(Duration::from_millis(30)).await;
        Ok(())
    }
}

#[test]
fn latency_covers_a_whole_async_call_and_a_messages_way_to_its_ack() {
    let topology = topology! {
        spout numbers = Fates::new().spout(0..20);
        bolt sleeper = Sleeper;

        numbers -> shuffle -> sleeper;
    };
    let control = topology.control();
    run(topology);
    for component in control.metrics().components {
        let latency = component.total.latency;
        assert_eq!((latency.count(), component.total.counts.acked), (20, 20));
        assert!(latency.percentile(50.0) >= Some(Duration::from_millis(20)));
    }
}

/// Calls its closure in `prepare`.
#[bolt(input(n: u64))]
struct Registers(fn(&Context) -> Result<()>);

impl Bolt for Registers {
    fn prepare(&mut self, context: &Context) -> Result<()> {
        self.0(context)
    }

    fn execute(&mut self, _: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        Ok(())
    }
}

fn registering(register: fn(&Context) -> Result<()>) -> stormy::Topology<'static, 'static> {
    topology! {
        spout numbers = untracked(0..1);
        bolt own[2] = move Registers(register);

        numbers -> shuffle -> own;
    }
}

#[test]
fn counters_add_up_and_stay_while_gauges_go_with_their_handles() {
    let topology = registering(|context| {
        for _ in 0..3 {
            let rows = context.metric("rows_total").component_wide();
            rows.label("table", "a\"b\\\n").counter()?.add(2);
        }
        context.metric("depth").gauge()?.set(1.0);
        Ok(())
    });
    let control = topology.control();
    run(topology);
    let now = control.metrics();
    assert_eq!(now.custom.len(), 1);
    let line = r#"rows_total{component="own",table="a\"b\\\n"} 12"#;
    assert_mentions(now.prometheus(&now.since(&now)), &[line]);
}

#[test]
fn a_metric_that_prometheus_could_not_take_is_refused() {
    let refused = |register, cause| assert_mentions(error_of(registering(register)), &[cause]);
    refused(
        |it| it.metric("row count").gauge().map(drop),
        "`row count` must be a letter",
    );
    refused(
        |it| it.metric("stormy_keys").gauge().map(drop),
        "stormy's own",
    );
    refused(
        |it| it.metric("a").label("task", 1).gauge().map(drop),
        "sets the label `task`",
    );
    refused(
        |it| {
            it.metric("a")
                .gauge()
                .and(it.metric("a").counter())
                .map(drop)
        },
        "share a name",
    );
    refused(
        |it| (0..).try_for_each(|n: u32| it.metric("a").label("id", n).counter().map(drop)),
        "100000 combinations",
    );
}

//! Joins agree with a model that compares every pair.

use stormy::prelude::*;
use stormy::testing::{Rig, Simulation};

use crate::support::*;
use crate::windows::{Event, events};

#[bolt(
    left(key: u8, time: i64, id: u32),
    right(id: u32, time: i64, key: u8),
    key(key),
    window(time),
    output(left: Option<u32>, right: Option<u32>),
)]
struct Outer(Join);

impl JoinBolt for Outer {
    fn join(&self) -> Join {
        self.0
    }

    fn pair(
        &mut self,
        left: &Left<Self>,
        right: &Right<Self>,
        out: &mut Output<Self>,
    ) -> Result<()> {
        out.emit((Some(left.id), Some(right.id)));
        Ok(())
    }

    fn left_only(&mut self, left: &Left<Self>, out: &mut Output<Self>) -> Result<()> {
        out.emit((Some(left.id), None));
        Ok(())
    }

    fn right_only(&mut self, right: &Right<Self>, out: &mut Output<Self>) -> Result<()> {
        out.emit((None, Some(right.id)));
        Ok(())
    }
}

#[test]
fn outer_joins_match_the_model_through_crashes_and_late_tuples() {
    for seed in 0..100 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (before, after, is_windowed) = (random.i64(0..20), random.i64(1..20), random.bool());
        let meet = |left: &Event, right: &Event| {
            left.key == right.key
                && match is_windowed {
                    true => left.time.div_euclid(after) == right.time.div_euclid(after),
                    false => (left.time - before..left.time + after).contains(&right.time),
                }
        };
        let (disorder, lateness) = (random.i64(0..20), random.i64(0..30));
        let join = if is_windowed {
            Join::window(ms(after))
        } else {
            Join::interval(ms(before), ms(after))
        };
        let all = events(&mut random, 400, disorder);
        let (left, right): (Vec<_>, Vec<_>) = all.into_iter().partition(|_| random.bool());
        let (joined, late) = (Published::new(), Published::new());
        let mut simulation = Simulation::new(seed, || {
            Ok(topology! {
                spout left = Iter::rows(left.clone()).event_time(|event| event.time);
                spout right = Iter::rows(right.clone()).event_time(|event| event.time);
                bolt join[random.usize(1..=3)] = move Outer(join.lateness(ms(lateness)));
                bolt keep = joined.sink();
                bolt late = late.sink();
                left -> fields(key) -> join.left;
                right -> fields(key) -> join.right;
                join -> global -> keep;
                [join.late_left, join.late_right] -> select(id) -> global -> late;
            })
        })
        .crashing(0.03);
        simulation.run().unwrap();

        let late: Vec<u32> = late.sorted();
        assert!(lateness < disorder || late.is_empty(), "seed {seed}");
        let [left, right] = [&left, &right]
            .map(|side| Vec::from_iter(side.iter().filter(|event| !late.contains(&event.id))));
        let mut expected = Vec::new();
        for a in &left {
            let partners = Vec::from_iter(
                right
                    .iter()
                    .filter(|b| meet(a, b))
                    .map(|b| (Some(a.id), Some(b.id))),
            );
            expected.extend(if partners.is_empty() {
                vec![(Some(a.id), None)]
            } else {
                partners
            });
        }
        expected.extend(
            right
                .iter()
                .filter(|b| !left.iter().any(|a| meet(a, b)))
                .map(|b| (None, Some(b.id))),
        );
        assert_eq!(joined.sorted(), sorted(expected), "seed {seed}, {join:?}");
    }
}

#[bolt(left(user: Option<str>, page: str), right(user: Option<str>, cents: i32), key(user), window, output(page: str, cents: Option<i32>))]
struct Sales;

impl JoinBolt for Sales {
    fn join(&self) -> Join {
        Join::interval(ms(0), ms(1000))
    }

    fn pair(
        &mut self,
        view: &Left<Self>,
        sale: &Right<Self>,
        out: &mut Output<Self>,
    ) -> Result<()> {
        if sale.cents < 0 {
            return Err("a refund".into());
        }
        out.emit((view.page, Some(sale.cents)));
        Ok(())
    }

    fn left_only(&mut self, view: &Left<Self>, out: &mut Output<Self>) -> Result<()> {
        out.emit((view.page, None));
        Ok(())
    }
}

#[test]
fn a_left_join_by_arrival_keeps_tuples_without_a_key_and_pairs_none_of_them() {
    let mut rig = Rig::join(Sales);
    let errors = rig.stream(|streams| &streams.errors);
    rig.feed_left(SalesLeft {
        user: None,
        page: "home",
    })
    .unwrap();
    rig.feed_right(SalesRight {
        user: None,
        cents: 1,
    })
    .unwrap();
    assert_eq!(rig.emitted(), [("home".into(), None)]);

    rig.feed_left(SalesLeft {
        user: Some("ash"),
        page: "boots",
    })
    .unwrap();
    rig.feed_left(SalesLeft {
        user: Some("elm"),
        page: "hats",
    })
    .unwrap();
    rig.advance(ms(999)).unwrap();
    rig.feed_right(SalesRight {
        user: Some("ash"),
        cents: 5,
    })
    .unwrap();
    rig.feed_right(SalesRight {
        user: Some("ash"),
        cents: -5,
    })
    .unwrap();
    assert_eq!(rig.emitted(), [("boots".into(), Some(5))]);
    let (tuple, error) = errors.take().remove(0);
    assert!(tuple.contains("cents: -5") && error == "a refund");

    rig.advance(ms(1)).unwrap();
    rig.feed_right(SalesRight {
        user: Some("elm"),
        cents: 7,
    })
    .unwrap();
    assert_eq!(rig.emitted(), [("hats".into(), None)]);
    assert_eq!(rig.acked(), Vec::from_iter(0..7));
}

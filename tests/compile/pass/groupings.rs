use stormy::prelude::*;

use super::sorted;

const TASKS: usize = 3;

/// Adds its task's index to each number.
#[bolt(input(item: usize), output(item: usize, task: usize))]
#[derive(Default)]
struct Stamp(usize);

impl Bolt for Stamp {
    fn prepare(&mut self, context: &Context) -> Result<()> {
        self.0 = context.task_index();
        Ok(())
    }

    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        out.emit((input.item, self.0));
        Ok(())
    }
}

#[bolt(input(item: usize), output(item: usize), direct)]
struct Deal;

impl Bolt for Deal {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        out.emit_direct(input.item % out.tasks(), input.item);
        Ok(())
    }
}

/// Each of the numbers 4, 5, 4 with the task that it reached, in order.
macro_rules! stamped {
    ($(bolt $extra:ident = $value:expr,)? |$from:ident, $to:ident| $($edges:tt)+) => {{
        let seen = Collected::new();
        topology! {
            spout $from = Iter::new([4_usize, 5, 4]);
            $(bolt $extra = $value;)?
            bolt $to[TASKS] = Stamp::default();
            bolt keep = seen.sink();

            $($edges)+;
            $to -> global -> keep;
        }
        .run()
        .unwrap();
        sorted(&seen)
    }};
}

#[test]
fn free_groupings_deliver_each_tuple_once() {
    for seen in [
        stamped!(|from, to| from -> shuffle -> to),
        stamped!(|from, to| from -> local_or_shuffle -> to),
        stamped!(|from, to| from -> none -> to),
        stamped!(|from, to| from -> partial_key(item) -> to),
    ] {
        let items: Vec<_> = seen.iter().map(|&(item, _)| item).collect();
        assert_eq!(items, [4, 4, 5]);
    }
}

#[test]
fn fields_keeps_a_value_on_one_task() {
    let seen = stamped!(|from, to| from -> fields(item) -> to);
    assert!(matches!(seen[..], [(4, first), (4, second), (5, _)] if first == second));
}

#[test]
fn global_picks_the_first_task() {
    assert_eq!(
        stamped!(|from, to| from -> global -> to),
        [(4, 0), (4, 0), (5, 0)]
    );
}

#[test]
fn all_reaches_every_task() {
    let seen = stamped!(|from, to| from -> all -> to);
    assert_eq!(seen.len(), 3 * TASKS);
    assert!(seen.ends_with(&[(5, 0), (5, 1), (5, 2)]));
}

#[test]
fn direct_and_custom_reach_the_chosen_task() {
    for seen in [
        stamped!(bolt deal = Deal, |from, to| from -> shuffle -> deal -> direct -> to),
        stamped!(|from, to| from -> custom(|tuple, tasks| tuple.item % tasks) -> to),
    ] {
        assert_eq!(seen, [(4, 1), (4, 1), (5, 2)]);
    }
}

//! The join of orders and payments. Every event is a tracked message.

use std::time::Instant;

use stateful::{emit_some, no_ids, share};
use stormy::prelude::*;
use workloads::orders::{self, Row};
use workloads::source::{self, Ids};
use workloads::tally::{self, Tally};

#[spout(output(order: u64, time: u64, value: u64), id = u64, event_time(time))]
struct Rows<F> {
    count: u64,
    row: F,
    ids: Ids,
}

impl<F: Fn(u64) -> Row> Spout for Rows<F> {
    fn open(&mut self, context: &Context) -> Result<()> {
        self.ids = share(self.count, context);
        Ok(())
    }

    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        emit_some(&mut self.ids, |id| out.emit_tracked(id, (self.row)(id)))
    }
}

#[bolt(
    left(order: u64, time: u64, value: u64),
    right(order: u64, time: u64, value: u64),
    key(order),
    window(time),
    output(customer: u64, cents: u64),
)]
struct Paid;

impl JoinBolt for Paid {
    fn join(&self) -> Join {
        Join::window(orders::WINDOW)
    }

    fn pair(
        &mut self,
        order: &Left<Self>,
        payment: &Right<Self>,
        out: &mut Output<Self>,
    ) -> Result<()> {
        out.emit((order.value, payment.value));
        Ok(())
    }
}

#[bolt(input(customer: u64, cents: u64), output(tally: Tally))]
struct Total(Tally);

impl Bolt for Total {
    fn execute(&mut self, input: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        self.0.add(input.customer * input.cents);
        Ok(())
    }

    fn finish(&mut self, out: &mut Output<Self>) -> Result<()> {
        out.emit(self.0);
        Ok(())
    }
}

fn main() -> Result<()> {
    let events = orders::events_from_arguments()?;
    let (cores, tallies, start) = (stormy::cores(), Collected::new(), Instant::now());
    topology! {
        spout orders[cores] = Rows { count: events / 2, row: orders::order, ids: no_ids() };
        spout payments[cores] = Rows { count: events / 2, row: orders::payment, ids: no_ids() };
        bolt paid[cores] = Paid;
        bolt total[cores] = Total(Tally::default());
        bolt keep = tallies.sink();

        orders -> fields(order) -> paid.left;
        payments -> fields(order) -> paid.right;
        paid -> shuffle -> total -> global -> keep;
    }
    .run()?;
    source::print_rate(events, start.elapsed());
    tally::print(&tallies.take());
    Ok(())
}

//! The parts of a shop. They sleep in place of working.

use std::thread::sleep;
use std::time::Duration;

use stormy::metrics::{Counter, Gauge};
use stormy::prelude::*;

const COUNTRIES: [&str; 8] = ["de", "de", "de", "fr", "fr", "es", "it", "nl"];

#[derive(Schema)]
pub struct Order<'a> {
    id: u64,
    pub country: &'a str,
    coupon: Option<&'a str>,
    cents: u64,
}

/// Emits `count` orders, of which one in 500 has a coupon.
#[spout(output = Order<'static>, id = u64, state(next))]
pub struct Orders {
    pub next: u64,
    pub count: u64,
    pub coupon: String,
}

impl Spout for Orders {
    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        if self.next >= self.count {
            return Ok(Next::Done);
        }
        let id = self.next;
        let order = Order {
            id,
            country: COUNTRIES[id as usize % COUNTRIES.len()],
            coupon: (id % 500 == 1).then_some(&self.coupon),
            cents: 100 + id % 9000,
        };
        out.emit_tracked(id, order);
        self.next += 1;
        Ok(Next::More)
    }
}

/// Knows no coupon.
#[bolt(input = Order<'static>, output(country: str, cents: u64))]
#[derive(Default)]
pub struct Price {
    work: Duration,
    refused: Counter,
    last: Gauge,
}

impl Price {
    pub fn new(work: Duration) -> Self {
        Self {
            work,
            ..Self::default()
        }
    }
}

impl Bolt for Price {
    fn prepare(&mut self, context: &Context) -> Result<()> {
        let refused = context.metric("coupons").help("Coupons seen.");
        self.refused = refused.label("verdict", "refused").counter()?;
        let last = context.metric("last_price").help("In euros.");
        self.last = last.component_wide().gauge()?;
        Ok(())
    }

    fn execute(&mut self, order: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        sleep(self.work);
        if let Some(coupon) = order.coupon {
            self.refused.add(1);
            return Err(format!("the coupon {coupon} has expired").into());
        }
        self.last.set(order.cents as f64 / 100.0);
        out.emit((order.country, order.cents));
        Ok(())
    }
}

#[bolt(input(country: str, cents: u64), key(country))]
pub struct Revenue;

impl KeyedBolt for Revenue {
    type State = u64;

    fn execute(&mut self, sale: Input<Self>, sum: &mut u64, _: &mut Output<Self>) -> Result<()> {
        *sum += sale.cents;
        Ok(())
    }
}

#[bolt(input(error: str))]
pub struct Discard;

impl Bolt for Discard {
    fn execute(&mut self, _: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        Ok(())
    }
}

/// Passes orders on, after this many microseconds each.
#[bolt(input = Order<'static>, output = Order<'static>)]
pub struct Stage(pub u64);

impl Bolt for Stage {
    fn execute(&mut self, order: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        sleep(Duration::from_micros(self.0));
        out.emit_row(order.row());
        Ok(())
    }
}

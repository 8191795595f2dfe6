//! Tuples of several kinds cross one `fields` edge, and are read.

use stormy::prelude::*;
use workloads::jobs::records::{self, Basket, Figures, Samples};
use workloads::jobs::{Job, mix};

use crate::common::{Tallies, ValueTotal, run, source, total};

source!(
    #[spout(output(value: u64), id = u64)]
    Numbers [],
    |_: (), id, out| out.emit_tracked(id, mix(id))
);

pub fn numbers(job: &'static Job, tallies: &Tallies) -> Result<()> {
    run! {
        tallies <- [total];
        spout numbers[job.tasks] = Numbers::new(job, ());
        bolt total[job.tasks] = ValueTotal::default();
        numbers -> fields(value) -> total;
    }
}

source!(
    #[spout(
        output(
            order: u64, time: u64, customer: u64, cents: u64, discount: f64, quantity: u32,
            store: u32, is_gift: bool, country: str, email: str, address: str, note: str,
        ),
        id = u64,
    )]
    Orders [],
    |samples: &'static Samples, id, out| {
        let (it, [country, email, address, note]) = samples.order(id);
        let Figures { order, time, customer, cents, discount, quantity, store, is_gift } = it;
        out.emit_tracked(id, OrdersOutput {
            order, time, customer, cents, discount, quantity, store, is_gift,
            country, email, address, note,
        });
    }
);

total!(
    OrderTotal(
        order: u64, time: u64, customer: u64, cents: u64, discount: f64, quantity: u32,
        store: u32, is_gift: bool, country: str, email: str, address: str, note: str,
    ),
    |input| {
        let figures = Figures {
            order: input.order,
            time: input.time,
            customer: input.customer,
            cents: input.cents,
            discount: input.discount,
            quantity: input.quantity,
            store: input.store,
            is_gift: input.is_gift,
        };
        figures.digest([input.country, input.email, input.address, input.note].map(str::as_bytes))
    }
);

pub fn orders(job: &'static Job, tallies: &Tallies) -> Result<()> {
    run! {
        tallies <- [total];
        spout orders[job.tasks] = Orders::new(job, &job.records);
        bolt total[job.tasks] = OrderTotal::default();
        orders -> fields(customer) -> total;
    }
}

source!(
    #[spout(output(key: u64, bytes: [u8]), id = u64)]
    Blobs [],
    |samples: &'static Samples, id, out| out.emit_tracked(id, samples.blob(id))
);

total!(BlobTotal(key: u64, bytes: [u8]), |input| records::blob_digest(input.key, input.bytes));

pub fn blobs(job: &'static Job, tallies: &Tallies) -> Result<()> {
    run! {
        tallies <- [total];
        spout blobs[job.tasks] = Blobs::new(job, &job.records);
        bolt total[job.tasks] = BlobTotal::default();
        blobs -> fields(key) -> total;
    }
}

source!(
    #[spout(output(customer: u64, basket: Basket), id = u64)]
    Baskets [],
    |_: (), id, out| out.emit_tracked(id, records::basket(id))
);

total!(BasketTotal(customer: u64, basket: Basket), |input| input.basket.digest(input.customer));

pub fn baskets(job: &'static Job, tallies: &Tallies) -> Result<()> {
    run! {
        tallies <- [total];
        spout baskets[job.tasks] = Baskets::new(job, ());
        bolt total[job.tasks] = BasketTotal::default();
        baskets -> fields(customer) -> total;
    }
}

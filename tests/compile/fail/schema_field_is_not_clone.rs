use stormy::prelude::*;

struct Customer;

#[derive(Schema)]
struct Order {
    customer: Customer,
}

fn main() {}

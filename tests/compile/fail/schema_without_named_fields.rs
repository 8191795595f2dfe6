use stormy::prelude::*;

#[derive(Schema)]
struct Order(u64);

fn main() {}

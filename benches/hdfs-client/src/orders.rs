//! The records in the files.

pub struct Order<'a> {
    pub id: u64,
    pub member: u32,
    pub cents: u32,
    pub created: &'a str,
}

pub fn orders(count: u64, times: &[String]) -> impl Iterator<Item = Order<'_>> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..count).map(move |id| Order {
        id,
        member: random.u32(..1_000_000),
        cents: random.u32(..100_000),
        created: &times[random.usize(..times.len())],
    })
}

/// Each second of an hour.
pub fn times() -> Vec<String> {
    (0..3_600)
        .map(|second| format!("2027-01-02 08:{:02}:{:02}", second / 60, second % 60))
        .collect()
}

pub fn write_order(order: &Order, out: &mut Vec<u8>) {
    for number in [order.id, order.member.into(), order.cents.into()] {
        out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
        out.push(b'|');
    }
    out.extend_from_slice(order.created.as_bytes());
    out.push(b'\n');
}

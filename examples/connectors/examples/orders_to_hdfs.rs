//! Files the orders of today or later from Kafka on HDFS, until SIGTERM or Ctrl-C.
//!
//! A record is a line of tab-separated fields: id, memberid, totalprice, preprice, sendpay and
//! createdate, such as `2027-01-02 08:00:00`. Today is that of the local time zone.

use std::process::ExitCode;
use std::time::Duration;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use stormy::prelude::*;
use stormy_connector_examples::Flags;
use stormy_hdfs::{Delimited, HdfsSink};

#[derive(Schema)]
struct Order<'a> {
    id: &'a str,
    memberid: &'a str,
    totalprice: &'a str,
    preprice: &'a str,
    sendpay: &'a str,
    createdate: &'a str,
}

impl<'a> Order<'a> {
    fn parse(line: &'a str) -> Result<(Self, Date)> {
        let fields: Vec<_> = line.trim_end().split('\t').map(unwrap_field).collect();
        let [id, memberid, totalprice, preprice, sendpay, createdate] = fields[..] else {
            let count = fields.len();
            return Err(format!("expected 6 fields with tabs between them, found {count}").into());
        };
        if id.is_empty() {
            return Err("id is empty".into());
        }
        for (name, price) in [("totalprice", totalprice), ("preprice", preprice)] {
            if !price.parse().is_ok_and(f64::is_finite) {
                return Err(format!("{name} {price:?} is not a number like 1234.50").into());
            }
        }
        let day = day_of(createdate).ok_or_else(|| {
            format!("createdate {createdate:?} is not a time like 2027-01-02 08:00:00")
        })?;
        let order = Self {
            id,
            memberid,
            totalprice,
            preprice,
            sendpay,
            createdate,
        };
        Ok((order, day))
    }
}

/// Takes off the padding and quotes that exports put around a value.
fn unwrap_field(field: &str) -> &str {
    let field = field.trim();
    let inside = field.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
    inside.filter(|it| !it.contains('"')).unwrap_or(field)
}

/// With slashes the year must come first, since 01/02/2027 could be either of two days.
fn day_of(time: &str) -> Option<Date> {
    if let Ok(instant) = time.parse::<Timestamp>() {
        return Some(TimeZone::system().to_datetime(instant).date());
    }
    let day_first = |format| {
        Date::strptime(format, time)
            .ok()
            .filter(|day| day.year() > 999)
    };
    (time.replace('/', "-").parse().ok())
        .or_else(|| day_first("%d.%m.%Y %T"))
        .or_else(|| day_first("%d %b %Y %T"))
}

#[bolt(
    input(value: str, partition: i32, offset: i64),
    output = Order<'static>,
    stream(malformed(partition: i32, offset: i64, error: str)),
)]
struct Check;

impl Bolt for Check {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        let today = ZonedDateTime::now().date();
        let lines = input
            .value
            .trim_start_matches('\u{feff}')
            .split(['\r', '\n']);
        for line in lines.filter(|line| !line.trim().is_empty()) {
            match Order::parse(line) {
                Ok((order, day)) if day >= today => out.emit_row(order),
                Ok(_) => {}
                Err(error) => {
                    let error = format!("{error}: {line:?}");
                    out.malformed.emit((input.partition, input.offset, error));
                }
            }
        }
        Ok(())
    }
}

#[bolt(input = Order<'static>, output = Order<'static>)]
struct Count(u64);

impl Bolt for Count {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        self.0 += 1;
        out.emit_row(input.row());
        Ok(())
    }

    fn cleanup(&mut self) -> Result<()> {
        println!("{} orders passed", self.0);
        Ok(())
    }
}

#[bolt(input(partition: i32, offset: i64, error: str))]
struct Log;

impl Bolt for Log {
    fn execute(&mut self, input: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        tracing::warn!(
            "malformed order at partition {}, offset {}: {}",
            input.partition,
            input.offset,
            input.error
        );
        Ok(())
    }
}

fn main() -> ExitCode {
    stormy_cluster::main(|command, flags: Flags| {
        let kafka = flags.kafka(&command)?;
        let out = flags.out(&command)?;
        let topic = flags.topic("orders");
        let group = flags.group("orders_to_hdfs", topic);

        command.run(topology! {
            spout orders[3] = kafka.subscribe(&group, [topic]).text();
            bolt check[3] = Check;
            bolt count = Count(0);
            bolt log = Log;
            bolt store = HdfsSink::new(out)
                .format(Delimited::new('|'))
                .prefix("order_")
                .extension(".log")
                .sync_every(1_000)
                .rotate_at(5 << 20)
                .rotate_after(Duration::from_secs(60));

            orders -> fields(partition) -> check -> shuffle -> count -> shuffle -> store;
            [orders.dead_letters, check.malformed] -> shuffle -> log;
        })
    })
}

use stormy::prelude::*;

use super::sorted;

#[derive(Schema)]
struct Sale {
    shop: String,
    amount: u64,
}

#[derive(Schema)]
struct Tip {
    amount: u64,
    is_cash: bool,
    shop: &'static str,
}

#[derive(Schema)]
struct Grant {
    cents: u64,
    recipient: String,
}

#[bolt(input(shop: str, amount: u64), output(shop: str, total: u64), key(shop))]
struct Sum;

impl KeyedBolt for Sum {
    type State = u64;

    fn execute(&mut self, input: Input<Self>, total: &mut u64, _: &mut Output<Self>) -> Result<()> {
        *total += input.amount;
        Ok(())
    }

    fn finish(&mut self, key: Key<Self>, total: &mut u64, out: &mut Output<Self>) -> Result<()> {
        out.emit((key.shop, *total));
        Ok(())
    }
}

#[test]
fn streams_of_different_shapes_fan_in_by_name_and_fan_out() -> Result<()> {
    let (first, second) = (Collected::new(), Collected::new());
    topology! {
        spout sales = Iter::rows([Sale { shop: "mill".into(), amount: 1 }]);
        spout tips = Iter::rows([Tip { amount: 20, is_cash: true, shop: "mill" }]);
        spout grants = Iter::rows([Grant { cents: 300, recipient: "mill".into() }]);
        bolt sum[4] = Sum;
        bolt first = first.sink();
        bolt second = second.sink();

        [sales, tips] -> fields(shop) -> sum -> shuffle -> [first, second];
        grants -> select(recipient as shop, cents as amount) -> fields(shop) -> sum;
    }
    .run()?;
    assert_eq!(first.take(), [("mill".to_owned(), 321)]);
    assert_eq!(second.take(), [("mill".to_owned(), 321)]);
    Ok(())
}

#[bolt(input(line: str), output(number: u8), stream(blank(line: str)))]
struct Parse;

impl Bolt for Parse {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        match input.line.trim() {
            "" => out.blank.emit(input.line),
            digits => out.emit(digits.parse::<u8>().map_err(|_| "not a number")?),
        }
        Ok(())
    }
}

#[test]
fn named_and_errors_streams_are_sources() -> Result<()> {
    let (numbers, aside, errors) = (Collected::new(), Collected::new(), Collected::new());
    topology! {
        spout lines = Lines::text("7\n \nseven");
        bolt parse = Parse;
        bolt numbers = numbers.sink();
        bolt aside = aside.sink();
        bolt errors = errors.sink();

        lines -> shuffle -> parse -> shuffle -> numbers;
        [parse.blank, parse.errors] -> select(line) -> shuffle -> aside;
        parse.errors -> fields(error) -> errors;
    }
    .run()?;
    assert_eq!(numbers.take(), [7]);
    assert_eq!(sorted(&aside), [" ", "seven"]);
    assert_eq!(
        errors.take(),
        [("seven".to_owned(), "not a number".to_owned())]
    );
    Ok(())
}

use stormy::prelude::*;

use super::sorted;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Sky {
    Clear,
    Rain { millimetres: u8 },
}

/// Counts the days of each kind.
#[bolt(
    input(
        /// The day's weather.
        item: Sky,
    ),
    output(
        /// A keyword serves as a name.
        r#type: Sky,
        days: Vec<u8>,
        note: Option<str>,
    ),
    key(item),
)]
#[derive(Default)]
struct Days;

impl KeyedBolt for Days {
    type State = u8;

    fn execute(&mut self, _: Input<Self>, days: &mut u8, _: &mut Output<Self>) -> Result<()> {
        *days += 1;
        Ok(())
    }

    fn finish(&mut self, key: Key<Self>, days: &mut u8, out: &mut Output<Self>) -> Result<()> {
        let note = (key.item == Sky::Clear).then_some("dry");
        out.emit(DaysOutput {
            r#type: key.item,
            days: vec![*days],
            note,
        });
        Ok(())
    }
}

#[test]
fn own_types_serve_as_fields_and_keys() -> Result<()> {
    let rain = Sky::Rain { millimetres: 4 };
    let seen = Collected::new();
    topology! {
        spout skies = Iter::new([rain.clone(), Sky::Clear, rain.clone()]);
        bolt days[2] = Days;
        bolt keep = seen.sink();

        skies -> fields(item) -> days -> fields(r#type) -> keep;
    }
    .run()?;
    assert_eq!(
        sorted(&seen),
        [
            (Sky::Clear, vec![1], Some("dry".to_owned())),
            (rain, vec![2], None)
        ]
    );
    Ok(())
}

#[test]
fn components_may_be_declared_in_a_function() -> Result<()> {
    #[derive(Clone, Debug, PartialEq)]
    struct Length(usize);

    #[bolt(input(line: str), output(length: Length))]
    struct Measure;

    impl Bolt for Measure {
        fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
            out.emit(Length(input.line.len()));
            Ok(())
        }
    }

    let seen = Collected::new();
    topology! {
        spout lines = Lines::text("rain");
        bolt measure = Measure;
        bolt keep = seen.sink();

        lines -> shuffle -> measure -> shuffle -> keep;
    }
    .run()?;
    assert_eq!(seen.take(), [Length(4)]);
    Ok(())
}

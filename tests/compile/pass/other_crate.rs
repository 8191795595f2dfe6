use stormy::prelude::*;
use stormy_test_components::{Map, Split, Tally, count_words};

use super::sorted;

#[test]
fn its_topology_runs() -> Result<()> {
    let counts = Collected::new();
    count_words("rain on rain\n\n", &counts)?;
    assert_eq!(
        sorted(&counts),
        [("on".to_owned(), 1), ("rain".to_owned(), 2)]
    );
    Ok(())
}

#[test]
fn its_generic_components_take_their_types_from_the_edges() -> Result<()> {
    let (words, parities) = (Collected::new(), Collected::new());
    topology! {
        spout lines = Lines::text("rain on rain");
        bolt split = Split;
        bolt is_even = Map::new(|position: &usize| position.is_multiple_of(2));
        bolt by_word[2] = Tally::default();
        bolt by_parity[2] = Tally::default();
        bolt words = words.sink();
        bolt parities = parities.sink();

        lines -> shuffle -> split;
        split -> select(word as key) -> fields(key) -> by_word -> global -> words;
        split -> select(position as item) -> shuffle -> is_even;
        is_even -> select(item as key) -> fields(key) -> by_parity -> global -> parities;
    }
    .run()?;
    assert_eq!(
        sorted(&words),
        [("on".to_owned(), 1), ("rain".to_owned(), 2)]
    );
    assert_eq!(sorted(&parities), [(false, 1), (true, 2)]);
    Ok(())
}

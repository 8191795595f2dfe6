//! Seeded text whose word frequencies follow Zipf's law.

use std::collections::HashSet;

use fastrand::Rng;

const SEED: u64 = 1;
const WORDS: usize = 20_000_000;
const DISTINCT_WORDS: usize = 100_000;
const WORDS_PER_LINE: usize = 10;

pub fn text() -> String {
    let mut rng = Rng::with_seed(SEED);
    let vocabulary = vocabulary(&mut rng);
    let mut total = 0.0;
    let cumulative: Vec<f64> = (1..=DISTINCT_WORDS)
        .map(|rank| {
            total += 1.0 / rank as f64;
            total
        })
        .collect();

    let mut text = String::new();
    for position in 1..=WORDS {
        let draw = rng.f64() * total;
        text.push_str(&vocabulary[cumulative.partition_point(|&sum| sum < draw)]);
        text.push(if position % WORDS_PER_LINE == 0 {
            '\n'
        } else {
            ' '
        });
    }
    text
}

fn vocabulary(rng: &mut Rng) -> Vec<String> {
    let mut seen = HashSet::new();
    std::iter::repeat_with(|| {
        (0..rng.u8(2..=12))
            .map(|_| rng.lowercase())
            .collect::<String>()
    })
    .filter(|word| seen.insert(word.clone()))
    .take(DISTINCT_WORDS)
    .collect()
}

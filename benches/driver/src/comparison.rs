//! Interleaved runs of two sides, and their medians.

use anyhow::{Context, Result, bail, ensure};

use crate::row::Unit;

/// The outcome of one run of one side.
pub struct Sample {
    /// In the row's unit.
    pub figure: f64,
    /// What the run computed. Every run of both sides must give the same.
    pub answer: String,
}

impl Sample {
    /// Turns a figure in seconds into `amount` per second.
    pub fn rate(self, amount: f64) -> Self {
        Self {
            figure: amount / self.figure,
            ..self
        }
    }
}

pub struct Comparison {
    pub stormy: f64,
    pub peer: f64,
    /// The median of the rounds' ratios, which cancels drift in the machine's speed.
    pub ratio: f64,
    /// The lowest and the highest ratio of a round.
    pub range: (f64, f64),
}

impl Comparison {
    /// Runs both sides `rounds` times, changing which goes first each time.
    pub fn of(
        unit: Unit,
        rounds: usize,
        mut stormy: impl FnMut() -> Result<Sample>,
        mut peer: impl FnMut() -> Result<Sample>,
    ) -> Result<Self> {
        let mut first_answer = None;
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for round in 0..rounds {
            let mut sides: [(_, &mut dyn FnMut() -> _, _); 2] = [
                ("the peer", &mut peer, &mut theirs),
                ("stormy", &mut stormy, &mut ours),
            ];
            sides.rotate_left(round % 2);
            for (name, side, figures) in sides {
                let sample = side().and_then(|sample| check(sample, &mut first_answer));
                figures.push(sample.with_context(|| format!("{name}, round {}", round + 1))?);
            }
        }
        let mut ratios: Vec<_> = ours
            .iter()
            .zip(&theirs)
            .map(|(&a, &b)| unit.ratio(a, b))
            .collect();
        ratios.sort_by(f64::total_cmp);
        Ok(Self {
            stormy: median(ours),
            peer: median(theirs),
            range: (ratios[0], ratios[rounds - 1]),
            ratio: median(ratios),
        })
    }
}

fn check(sample: Sample, first_answer: &mut Option<String>) -> Result<f64> {
    let Sample { figure, answer } = sample;
    ensure!(figure.is_finite() && figure > 0.0, "{figure} is no figure");
    ensure!(!answer.trim().is_empty(), "there is no answer to check");
    let expected = first_answer.get_or_insert_with(|| answer.clone());
    if answer != *expected {
        let same = answer
            .lines()
            .zip(expected.lines())
            .take_while(|(a, b)| a == b)
            .count();
        let line = |text: &str| {
            text.lines()
                .nth(same)
                .map_or("nothing".into(), |line| format!("{line:?}"))
        };
        bail!(
            "line {} of the answer has {} where the peer's first had {}",
            same + 1,
            line(&answer),
            line(expected)
        );
    }
    Ok(figure)
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    fn side<'a>(figures: &'a [f64], answer: &'a str) -> impl FnMut() -> Result<Sample> + 'a {
        let mut figures = figures.iter();
        move || {
            Ok(Sample {
                figure: *figures.next().unwrap(),
                answer: answer.into(),
            })
        }
    }

    #[test]
    fn a_higher_ratio_is_better_in_either_unit() {
        for (unit, expected) in [(Unit::Rate(""), 4.0), (Unit::Cost(""), 0.25)] {
            let result = Comparison::of(
                unit,
                3,
                side(&[8.0, 1.0, 40.0], "a"),
                side(&[2.0, 1.0, 5.0], "a"),
            )
            .unwrap();
            assert_eq!(
                (result.stormy, result.peer, result.ratio),
                (8.0, 2.0, expected)
            );
        }
    }

    #[test]
    fn the_sides_take_turns_to_go_first() {
        let order = RefCell::new(String::new());
        let run = |name| {
            order.borrow_mut().push(name);
            side(&[1.0], "a")()
        };
        Comparison::of(Unit::Rate(""), 3, || run('s'), || run('p')).unwrap();
        assert_eq!(order.into_inner(), "psspps");
    }

    #[test]
    fn answers_that_differ_or_are_missing_give_no_result() {
        for (ours, theirs, message) in [
            (
                "a\nb\n",
                "a\nc\n",
                r#"stormy, round 1: line 2 of the answer has "b" where the peer's first had "c""#,
            ),
            (
                "a\n",
                "a\nc\n",
                r#"stormy, round 1: line 2 of the answer has nothing where the peer's first had "c""#,
            ),
            ("", "", "the peer, round 1: there is no answer to check"),
        ] {
            let result =
                Comparison::of(Unit::Rate(""), 1, side(&[1.0], ours), side(&[1.0], theirs));
            assert_eq!(format!("{:#}", result.err().unwrap()), message);
        }
    }
}

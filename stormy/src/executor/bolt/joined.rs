//! Calls `JoinBolt`.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::driver::{Driver, Executes, Hook, Scout, TuplesOf, Work};
use super::execute::Clerk;
use super::timeline::Timeline;
use crate::checkpoint::seat::Belongings;
use crate::component::declared::{Stamped, kind};
use crate::component::join::JoinBolt;
use crate::component::output::Output;
use crate::error::Result;
use crate::executor::task::{Assignment, Profile, Runner, Task};
use crate::run::context::Context;
use crate::state::stored::table_shape;
use crate::state::table::{At, NO_GUESSES};
use crate::state::timed::Timed;
use crate::time::pairing::{Join, Waiting};
use crate::time::watermarks::Progress;
use crate::tuple::hash::KeyOf;
use crate::tuple::schema::{OwnedRow, Row, Schema, describe};

/// A join keeps its tuples, so they must fit in a checkpoint.
#[diagnostic::on_unimplemented(
    message = "a join keeps its tuples, so the fields of `{Self}` must be `Serialize` and `Deserialize`"
)]
pub trait Keepable: Schema {
    type Kept: Serialize + DeserializeOwned;

    fn keep(row: Row<'_, Self>) -> Self::Kept;
    fn view(kept: &Self::Kept) -> Row<'_, Self>;
}

#[diagnostic::do_not_recommend]
impl<S: Schema> Keepable for S
where
    OwnedRow<S>: Serialize + DeserializeOwned,
{
    type Kept = OwnedRow<S>;

    #[inline(always)]
    fn keep(row: Row<'_, S>) -> OwnedRow<S> {
        OwnedRow::new(row)
    }

    #[inline(always)]
    fn view(kept: &OwnedRow<S>) -> Row<'_, S> {
        kept.row()
    }
}

impl<B: JoinBolt<Left: Keepable, Right: Keepable>> Runner<B> for kind::JoinBolt {
    fn task<'a>(bolt: B, mut assignment: Assignment) -> Box<dyn Task + 'a>
    where
        B: 'a,
    {
        let join = bolt.join();
        let driver = Joined {
            bolt,
            join,
            table: Timed::new(),
            timeline: Timeline::new(by_events::<B>(), join.lateness, &assignment.context),
        };
        let out = assignment.wired_output();
        super::task_with(driver, out, assignment, |lane| match lane.inlet {
            0 => lane.into_typed::<_, 0>(),
            _ => lane.into_typed::<_, 1>(),
        })
    }

    fn profile(bolt: &mut B) -> Result<Profile> {
        bolt.join().check()?;
        Ok(Timeline::profile(by_events::<B>(), true))
    }

    fn table_shape(bolt: &B) -> Result<String> {
        let table = table_shape::<B::Key, (Kept<B::Left>, Kept<B::Right>)>()?;
        let (left, right) = (B::Left::NAMES.join(", "), B::Right::NAMES.join(", "));
        let time = if by_events::<B>() {
            "event time"
        } else {
            "arrival"
        };
        Ok(format!(
            "{table} joining ({left}) and ({right}) in {} by {time}",
            bolt.join()
        ))
    }
}

fn by_events<B: JoinBolt>() -> bool {
    <B as Stamped<B::Left>>::EVENT_TIME
}

type Kept<S> = <S as Keepable>::Kept;

/// The tuples with one key that wait for partners.
#[derive(Serialize, Deserialize)]
struct Sides<L, R>(Waiting<L>, Waiting<R>);

impl<L, R> Default for Sides<L, R> {
    fn default() -> Self {
        Self(Waiting::default(), Waiting::default())
    }
}

type SidesOf<B> =
    Sides<Kept<<B as crate::DeclaredJoin>::Left>, Kept<<B as crate::DeclaredJoin>::Right>>;

struct Joined<B: JoinBolt<Left: Keepable, Right: Keepable>> {
    bolt: B,
    join: Join,
    table: Timed<B::Key, SidesOf<B>>,
    timeline: Timeline,
}

/// The join as one of its sides sees it.
trait Hand<B: JoinBolt<Left: Keepable, Right: Keepable>> {
    const IS_LEFT: bool;
    const LATE: &str;
    type Mine: Keepable;
    type Other: Keepable;

    #[allow(clippy::type_complexity)]
    fn sides(
        sides: &mut SidesOf<B>,
    ) -> (
        &mut Waiting<Kept<Self::Mine>>,
        &mut Waiting<Kept<Self::Other>>,
    );
    fn pair(
        bolt: &mut B,
        mine: &Row<'_, Self::Mine>,
        other: &Row<'_, Self::Other>,
        out: &mut Output<B>,
    ) -> Result<()>;
    fn alone(bolt: &mut B, mine: &Row<'_, Self::Mine>, out: &mut Output<B>) -> Result<()>;
}

macro_rules! hand {
    ($hand:ident, $inlet:tt, $other:tt, $late:literal, $mine:ident, $theirs:ident, $alone:ident, |$a:ident, $b:ident| $pair:tt) => {
        struct $hand;

        impl<B: JoinBolt<Left: Keepable, Right: Keepable>> Hand<B> for $hand {
            const IS_LEFT: bool = $inlet == 0;
            const LATE: &str = $late;
            type Mine = B::$mine;
            type Other = B::$theirs;

            #[inline(always)]
            fn sides(
                sides: &mut SidesOf<B>,
            ) -> (&mut Waiting<Kept<B::$mine>>, &mut Waiting<Kept<B::$theirs>>) {
                (&mut sides.$inlet, &mut sides.$other)
            }

            #[inline(always)]
            fn pair(
                bolt: &mut B,
                $a: &Row<'_, B::$mine>,
                $b: &Row<'_, B::$theirs>,
                out: &mut Output<B>,
            ) -> Result<()> {
                let (left, right) = $pair;
                bolt.pair(left, right, out)
            }

            fn alone(bolt: &mut B, mine: &Row<'_, B::$mine>, out: &mut Output<B>) -> Result<()> {
                bolt.$alone(mine, out)
            }
        }

        impl<B: JoinBolt<Left: Keepable, Right: Keepable>> Executes<$inlet> for Joined<B> {
            type In = B::$mine;

            #[inline(always)]
            fn execute(&mut self, tuples: TuplesOf<'_, B::$mine>, work: Work<'_, B>) -> Result<()> {
                self.take::<$hand>(tuples, work)
            }
        }
    };
}

hand!(
    LeftHand,
    0,
    1,
    "late_left",
    Left,
    Right,
    left_only,
    |mine, other| (mine, other)
);
hand!(
    RightHand,
    1,
    0,
    "late_right",
    Right,
    Left,
    right_only,
    |mine, other| (other, mine)
);

impl<B: JoinBolt<Left: Keepable, Right: Keepable>> Joined<B> {
    #[inline(always)]
    fn take<H: Hand<B>>(
        &mut self,
        mut tuples: TuplesOf<'_, H::Mine>,
        work: Work<'_, B>,
    ) -> Result<()>
    where
        B: Stamped<H::Mine>,
        B::Key: KeyOf<H::Mine>,
    {
        let Work {
            out, clerk, slice, ..
        } = work;
        let arrival = self.timeline.arrival();
        let guesses = &mut { NO_GUESSES };
        let mut scout = Scout::new(guesses);
        while let Some((tuple, lead)) = scout.next(&mut tuples, self.table.table()) {
            let slots = tuple.slots();
            out.main.anchor.message = tuple.message();
            let (at, sides) = self.table.open(
                lead,
                #[inline(always)]
                |key| <B::Key as KeyOf<H::Mine>>::matches(key.slots(), slots),
                || <B::Key as KeyOf<H::Mine>>::extract(slots),
            );
            let twin = tuple.twin();
            let row = H::Mine::from_fields(tuple.unpack());
            let witness = clerk.witness::<H::Mine>(&row, twin);
            let divert = |error, out: &mut Output<B>| {
                clerk.divert(error, B::described(&describe::<H::Mine>(&row)), out)
            };
            let time = match self
                .timeline
                .admit::<B, H::Mine>(&row, arrival, H::LATE, out)
            {
                Ok(Some(_)) if <B as Stamped<H::Mine>>::lacks_key(&row) => {
                    H::alone(&mut self.bolt, &row, out).map(|()| None)
                }
                admitted => admitted,
            };
            let Some(time) = time.or_else(|error| divert(error, out).map(|()| None))? else {
                drop(witness);
                self.schedule(at);
                continue;
            };
            let ((mine, others), partners) =
                (H::sides(sides), self.join.partners(H::IS_LEFT, time));
            let mut is_paired = false;
            for other in others.pair(partners.clone()) {
                is_paired = true;
                H::pair(&mut self.bolt, &row, &H::Other::view(other), out)
                    .or_else(|error| divert(error, out))?;
            }
            witness.dismiss();
            mine.add(time, is_paired, H::Mine::keep(row));
            self.table.schedule(at, Some(partners.end));
            if slice.is_over() {
                break;
            }
        }
        Ok(())
    }

    /// Has a key come due when its first tuple can have no more partners.
    fn schedule(&mut self, at: At) {
        let Sides(left, right) = self.table.get_mut(at);
        let firsts = [(true, left.first_time()), (false, right.first_time())].into_iter();
        let ends =
            firsts.filter_map(|(is_left, time)| Some(self.join.partners(is_left, time?).end));
        self.table.schedule(at, ends.min());
    }

    fn release<H: Hand<B>>(&mut self, at: At, limit: i64, out: &mut Output<B>) -> Result<()> {
        let (mine, _) = H::sides(self.table.get_mut(at));
        mine.release(|time| self.join.partners(H::IS_LEFT, time).end <= limit)
            .try_for_each(|alone| H::alone(&mut self.bolt, &H::Mine::view(&alone), out))
    }

    fn release_due(&mut self, limit: i64, out: &mut Output<B>) -> Result<()> {
        let prefetch = |Sides(left, right): &SidesOf<B>| {
            left.prefetch();
            right.prefetch();
        };
        while let Some((at, _)) = self.table.pop_due(limit, prefetch) {
            self.release::<LeftHand>(at, limit, out)?;
            self.release::<RightHand>(at, limit, out)?;
            self.schedule(at);
        }
        Ok(())
    }
}

impl<B: JoinBolt<Left: Keepable, Right: Keepable>> Driver for Joined<B> {
    type Bolt = B;

    fn waits_for_time(&self) -> bool {
        by_events::<B>()
    }

    fn prepare(&mut self, context: &Context) -> Result<Option<Duration>> {
        self.bolt.prepare(context).map(|()| None)
    }

    fn call(&mut self, hook: Hook, out: &mut Output<B>) -> Result<()> {
        match hook {
            Hook::Finish => self.release_due(i64::MAX, out),
            Hook::EndBatch | Hook::Tick | Hook::Flush => Ok(()),
        }
    }

    fn pass_time(&mut self, watermark: i64, _: &Clerk, out: &mut Output<B>) -> Result<Option<i64>> {
        let closed = self.timeline.advance(watermark);
        self.timeline.horizon = self.join.horizon(closed);
        self.release_due(closed, out)?;
        Ok(self.timeline.wake(self.table.next_due()))
    }

    fn time_out_of(&self, input: Option<Progress>) -> Option<Progress> {
        Some(self.timeline.output(input, self.join.longest_wait()))
    }

    fn belongings(&mut self) -> Belongings<'_> {
        Belongings {
            own: self.bolt.participant(),
            tables: vec![&mut self.table],
        }
    }

    fn keys(&self) -> usize {
        self.table.len()
    }

    fn cleanup(&mut self) -> Result<()> {
        self.bolt.cleanup()
    }
}

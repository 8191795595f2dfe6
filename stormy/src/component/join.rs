//! Bolts that pair up the tuples of two streams.

use super::declared::DeclaredJoin;
use super::output::Output;
use crate::error::Result;
use crate::run::context::Context;
use crate::time::pairing::Join;
use crate::tuple::schema::Row;

/// A struct with the fields of the join's `left(..)`.
pub type Left<'a, B> = Row<'a, <B as DeclaredJoin>::Left>;

/// A struct with the fields of the join's `right(..)`.
pub type Right<'a, B> = Row<'a, <B as DeclaredJoin>::Right>;

/// A bolt that pairs the tuples of two streams that have the same key and are close in time. Edges end
/// at `name.left` and `name.right`.
///
/// With `pair` alone it is an inner join. `left_only` makes it a left join, and both `left_only` and
/// `right_only` an outer one. A key with a `None` in it has no partner, as in SQL. A tuple that comes too
/// late goes to the stream `late_left` or `late_right`, and is an error if no edge leaves that.
///
/// ```
/// use std::time::Duration;
/// use stormy::prelude::*;
///
/// #[bolt(
///     left(order: u64, time: i64, item: str),
///     right(order: u64, time: i64, cents: u64),
///     key(order),
///     window(time),
///     output(item: str, cents: Option<u64>),
/// )]
/// struct Paid;
///
/// impl JoinBolt for Paid {
///     fn join(&self) -> Join {
///         Join::interval(Duration::ZERO, Duration::from_secs(3600))
///     }
///
///     fn pair(&mut self, order: &Left<Self>, payment: &Right<Self>, out: &mut Output<Self>) -> Result<()> {
///         out.emit((order.item, Some(payment.cents)));
///         Ok(())
///     }
///
///     fn left_only(&mut self, order: &Left<Self>, out: &mut Output<Self>) -> Result<()> {
///         out.emit((order.item, None));
///         Ok(())
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "bolt `{Self}` has a `left(..)` and a `right(..)`, but does not implement `JoinBolt`"
)]
#[allow(unused_variables)]
pub trait JoinBolt: DeclaredJoin {
    /// Which tuples meet. It is asked before `prepare`, and must always give the same.
    fn join(&self) -> Join;

    /// Runs first, on the task's thread.
    fn prepare(&mut self, context: &Context) -> Result<()> {
        Ok(())
    }

    /// Runs once for each pair, as soon as its second tuple has come. Emits anchor to that one.
    fn pair(
        &mut self,
        left: &Left<Self>,
        right: &Right<Self>,
        out: &mut Output<Self>,
    ) -> Result<()>;

    /// Runs for a left tuple once no partner can come any more, if it had none.
    fn left_only(&mut self, left: &Left<Self>, out: &mut Output<Self>) -> Result<()> {
        Ok(())
    }

    /// Runs for a right tuple once no partner can come any more, if it had none.
    fn right_only(&mut self, right: &Right<Self>, out: &mut Output<Self>) -> Result<()> {
        Ok(())
    }

    /// Runs last if `prepare` succeeded, even when the run failed, but not after this task panicked.
    fn cleanup(&mut self) -> Result<()> {
        Ok(())
    }
}

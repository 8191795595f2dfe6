//! Executing one tuple, and what follows when that goes wrong.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use crate::component::declared::DeclaredBolt;
use crate::component::input::{Desk, Input};
use crate::component::output::Output;
use crate::error::{Error, Result, WithSources};
use crate::run::context::Context;
use crate::tracking::held::Holder;
use crate::tracking::lineage::Lineage;
use crate::transport::lane::Arrival;
use crate::tuple::schema::{Row, Schema, describe};

/// Keeps a task's account of held tuples, and of the tuple that went wrong.
#[derive(Clone)]
pub(super) struct Clerk(Rc<Account>);

struct Account {
    /// Guards and calls join the current era, so that it can be told when all the older ones have gone.
    eras: [Era; 2],
    current: Cell<usize>,
    culprit: Cell<Option<String>>,
}

struct Era {
    holder: Arc<Holder>,
    calls: Rc<()>,
}

impl Era {
    fn is_over(&self) -> bool {
        self.holder.held() == 0 && Rc::strong_count(&self.calls) == 1
    }
}

/// Stands for an async call in progress.
pub(super) struct Ticket {
    era: usize,
    _call: Rc<()>,
}

impl Clerk {
    pub fn new(context: &Context) -> Self {
        let era = |_| Era {
            holder: Holder::new(context.clone()),
            calls: Rc::default(),
        };
        Self(Rc::new(Account {
            eras: std::array::from_fn(era),
            current: Cell::new(0),
            culprit: Cell::new(None),
        }))
    }

    pub fn context(&self) -> &Context {
        &self.0.eras[0].holder.context
    }

    pub fn held(&self) -> u64 {
        self.0.eras.iter().map(|era| era.holder.held()).sum()
    }

    /// Publishes how many tuples have been acked. A bolt acks by returning, so they are what is left.
    pub fn count_acks(&self) {
        let calls = self
            .0
            .eras
            .iter()
            .map(|era| Rc::strong_count(&era.calls) - 1);
        let unsettled = self.held() + calls.sum::<usize>() as u64;
        let counts = &self.context().state.counts;
        // A guard that is failing on another thread may be subtracted twice, until the next call.
        let acked = (counts.executed.get()).saturating_sub(unsettled + counts.failed.get());
        counts.acked.set(acked.max(counts.acked.get()));
    }

    /// Whether there is no guard and no call.
    pub fn is_clear(&self) -> bool {
        self.0.eras.iter().all(Era::is_over)
    }

    /// Starts a new era, if the one before the current is over.
    pub fn start_era(&self) -> bool {
        let next = 1 - self.0.current.get();
        let is_free = self.0.eras[next].is_over();
        if is_free {
            self.0.current.set(next);
        }
        is_free
    }

    pub fn ticket(&self) -> Ticket {
        let era = self.0.current.get();
        Ticket {
            era,
            _call: Rc::clone(&self.0.eras[era].calls),
        }
    }

    pub fn take_culprit(&self) -> Option<String> {
        self.0.culprit.take()
    }

    #[inline(always)]
    pub fn desk<'a>(&'a self, origin: Option<&'a Arc<Lineage>>) -> Desk<'a> {
        self.desk_of(&self.ticket(), origin)
    }

    #[inline(always)]
    pub fn desk_of<'a>(&'a self, ticket: &Ticket, origin: Option<&'a Arc<Lineage>>) -> Desk<'a> {
        Desk {
            origin,
            holder: &self.0.eras[ticket.era].holder,
            refusal: Cell::new(None),
            requests: Default::default(),
        }
    }

    /// Runs `call` on one tuple.
    #[inline(always)]
    pub fn execute<B: DeclaredBolt>(
        &self,
        tuple: Arrival<'_, <B::In as Schema>::Fields>,
        desk: &Desk<'_>,
        out: &mut Output<B>,
        call: impl FnOnce(Input<'_, B>, &mut Output<B>) -> Result<()>,
    ) -> Result<()> {
        let (message, twin) = (tuple.message(), tuple.twin());
        let row = B::In::from_fields(tuple.unpack());
        out.main.anchor.message = message;
        let witness = self.witness::<B::In>(&row, twin);
        let outcome = call(Input::new(&row, message, desk), out);
        witness.dismiss();
        self.conclude(outcome, row, desk, out)
    }

    /// Notes the tuple if a panic unwinds past the result. With a twin in the lane to look at
    /// instead, the row can stay in registers.
    #[inline(always)]
    pub fn witness<'a, 'row, S: Schema>(
        &'a self,
        row: &'a Row<'row, S>,
        twin: Option<Arrival<'a, S::Fields>>,
    ) -> Witness<'a, 'row, S> {
        Witness {
            clerk: self,
            row: twin.is_none().then_some(row),
            twin,
        }
    }

    #[cold]
    #[inline(never)]
    fn blame<S: Schema>(&self, row: Option<&Row<'_, S>>, twin: Option<Arrival<'_, S::Fields>>) {
        if std::thread::panicking() {
            let twin = twin.map(|twin| describe::<S>(&S::from_fields(twin.unpack())));
            self.0.culprit.set(twin.or(row.map(describe::<S>)));
        }
    }

    #[inline(always)]
    pub fn conclude<B: DeclaredBolt>(
        &self,
        outcome: Result<()>,
        row: Row<'_, B::In>,
        desk: &Desk<'_>,
        out: &mut Output<B>,
    ) -> Result<()> {
        match (outcome, desk.take_refusal()) {
            (Ok(()), None) => Ok(()),
            (Err(error), _) => self.divert(error, row, out),
            (Ok(()), Some(refusal)) => self.divert(refusal, row, out),
        }
    }

    /// Sends the tuple to the `errors` stream, or gives the error back if nothing reads that.
    #[cold]
    #[inline(never)]
    pub fn divert<B: DeclaredBolt>(
        &self,
        error: Error,
        row: Row<'_, B::In>,
        out: &mut Output<B>,
    ) -> Result<()> {
        let errors = B::errors(out);
        if !errors.is_wired() {
            self.0.culprit.set(Some(describe::<B::In>(&row)));
            return Err(error);
        }
        self.context().state.counts.errors.add(1);
        let message = WithSources(&*error).to_string();
        self.context()
            .note_incident(&message, || Some(describe::<B::In>(&row)));
        B::with_error(row, &message, |row| errors.emit_row(row));
        Ok(())
    }
}

pub(super) struct Witness<'a, 'row, S: Schema> {
    clerk: &'a Clerk,
    row: Option<&'a Row<'row, S>>,
    twin: Option<Arrival<'a, S::Fields>>,
}

impl<S: Schema> Witness<'_, '_, S> {
    #[inline(always)]
    pub fn dismiss(self) {
        std::mem::forget(self);
    }
}

impl<S: Schema> Drop for Witness<'_, '_, S> {
    #[inline(always)]
    fn drop(&mut self) {
        self.clerk.blame::<S>(self.row, self.twin.take());
    }
}

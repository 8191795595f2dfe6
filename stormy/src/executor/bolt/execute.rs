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
use crate::tuple::schema::{Row, Schema, describe};

/// Keeps a task's account of held tuples, and of the tuple that went wrong.
#[derive(Clone)]
pub(super) struct Clerk(Rc<Account>);

struct Account {
    holder: Arc<Holder>,
    culprit: Cell<Option<String>>,
}

impl Clerk {
    pub fn new(context: &Context) -> Self {
        Self(Rc::new(Account {
            holder: Arc::new(Holder(context.clone())),
            culprit: Cell::new(None),
        }))
    }

    pub fn held(&self) -> u64 {
        let guards = Arc::strong_count(&self.0.holder) as u64 - 1;
        // Whatever the guards did before they went, such as failing the run, is seen from here on.
        std::sync::atomic::fence(std::sync::atomic::Ordering::Acquire);
        guards
    }

    pub fn take_culprit(&self) -> Option<String> {
        self.0.culprit.take()
    }

    #[inline(always)]
    pub fn desk<'a>(&'a self, origin: Option<&'a Arc<Lineage>>) -> Desk<'a> {
        Desk {
            origin,
            holder: &self.0.holder,
            refusal: Cell::new(None),
        }
    }

    /// Runs `call` on one tuple.
    #[inline(always)]
    pub fn execute<B: DeclaredBolt>(
        &self,
        row: Row<'_, B::In>,
        message: u32,
        desk: &Desk<'_>,
        out: &mut Output<B>,
        call: impl FnOnce(Input<'_, B>, &mut Output<B>) -> Result<()>,
    ) -> Result<()> {
        out.main.anchor.message = message;
        let witness = self.witness::<B::In>(&row);
        let outcome = call(Input::new(&row, message, desk), out);
        witness.dismiss();
        self.conclude(outcome, row, desk, out)
    }

    /// Notes the tuple if a panic unwinds past the result.
    #[inline(always)]
    pub fn witness<'a, 'row, S: Schema>(&'a self, row: &'a Row<'row, S>) -> Witness<'a, 'row, S> {
        Witness { clerk: self, row }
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
    fn divert<B: DeclaredBolt>(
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
        self.0.holder.0.state.counts.errors.add(1);
        B::with_error(row, &WithSources(&*error).to_string(), |row| {
            errors.emit_row(row)
        });
        Ok(())
    }
}

pub(super) struct Witness<'a, 'row, S: Schema> {
    clerk: &'a Clerk,
    row: &'a Row<'row, S>,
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
        if std::thread::panicking() {
            self.clerk.0.culprit.set(Some(describe::<S>(self.row)));
        }
    }
}

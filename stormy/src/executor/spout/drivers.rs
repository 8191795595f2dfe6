//! Calls `Spout` and `AsyncSpout`.

use super::Driver;
use crate::component::asynchronous::AsyncSpout;
use crate::component::declared::kind;
use crate::component::output::Output;
use crate::component::spout::{Next, Spout};
use crate::error::{Failure, Result};
use crate::executor::awaiting::Awaiter;
use crate::executor::task::{Assignment, Runner};
use crate::run::context::Context;

impl<S: Spout> Runner<S> for kind::Spout {
    fn run(spout: S, assignment: Assignment) {
        super::run(Blocking(spout), assignment);
    }
}

struct Blocking<S>(S);

impl<S: Spout> Driver for Blocking<S> {
    type Spout = S;

    fn open(&mut self, context: &Context) -> Result<()> {
        self.0.open(context)
    }

    fn activate(&mut self) -> Result<()> {
        self.0.activate()
    }

    #[inline(always)]
    fn next_tuple(&mut self, out: &mut Output<S>) -> Result<Next> {
        self.0.next_tuple(out)
    }

    #[inline(always)]
    fn ack(&mut self, id: S::Id) -> Result<()> {
        self.0.ack(id)
    }

    fn fail(&mut self, id: S::Id, cause: &Failure) -> Result<()> {
        self.0.fail(id, cause)
    }

    fn deactivate(&mut self) -> Result<()> {
        self.0.deactivate()
    }

    fn close(&mut self) -> Result<()> {
        self.0.close()
    }
}

impl<S: AsyncSpout> Runner<S> for kind::AsyncSpout {
    fn run(spout: S, assignment: Assignment) {
        super::run(
            Awaited {
                spout,
                awaiter: Awaiter::new(&assignment.context),
            },
            assignment,
        );
    }
}

struct Awaited<S> {
    spout: S,
    awaiter: Awaiter,
}

impl<S: AsyncSpout> Driver for Awaited<S> {
    type Spout = S;

    fn open(&mut self, context: &Context) -> Result<()> {
        self.awaiter.complete(self.spout.open(context))
    }

    fn activate(&mut self) -> Result<()> {
        self.awaiter.complete(self.spout.activate())
    }

    fn next_tuple(&mut self, out: &mut Output<S>) -> Result<Next> {
        let next = self.awaiter.unless(
            |context| context.control().is_stopping(),
            self.spout.next_tuple(out),
        )?;
        Ok(next.unwrap_or(Next::Idle))
    }

    fn ack(&mut self, id: S::Id) -> Result<()> {
        self.awaiter.complete(self.spout.ack(id))
    }

    fn fail(&mut self, id: S::Id, cause: &Failure) -> Result<()> {
        self.awaiter.complete(self.spout.fail(id, cause))
    }

    fn deactivate(&mut self) -> Result<()> {
        self.awaiter.complete(self.spout.deactivate())
    }

    fn close(&mut self) -> Result<()> {
        self.awaiter.complete(self.spout.close())
    }
}

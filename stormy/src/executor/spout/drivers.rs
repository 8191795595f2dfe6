//! Calls `Spout` and `AsyncSpout`.

use super::Driver;
use crate::component::asynchronous::AsyncSpout;
use crate::component::declared::kind;
use crate::component::output::Output;
use crate::component::spout::{Next, Spout};
use crate::error::{Failure, Result};
use crate::executor::awaiting::Awaiter;
use crate::executor::task::{Assignment, Profile, Runner, Task};
use crate::run::context::Context;
use crate::time::watermarks::Watermarks;

impl<S: Spout> Runner<S> for kind::Spout {
    fn task<'a>(spout: S, assignment: Assignment) -> Box<dyn Task + 'a>
    where
        S: 'a,
    {
        super::task(Blocking(spout), assignment)
    }

    fn profile(spout: &mut S) -> Result<Profile> {
        Ok(Profile {
            makes_time: spout.watermarks().is_some(),
            ..Profile::default()
        })
    }
}

struct Blocking<S>(S);

impl<S: Spout> Driver for Blocking<S> {
    type Spout = S;

    fn open(&mut self, context: &Context) -> Result<()> {
        self.0.open(context)
    }

    fn spout(&mut self) -> &mut S {
        &mut self.0
    }

    fn watermarks(&mut self) -> Option<&mut Watermarks> {
        self.0.watermarks()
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
    fn task<'a>(spout: S, assignment: Assignment) -> Box<dyn Task + 'a>
    where
        S: 'a,
    {
        let awaiter = Awaiter::new(&assignment.context);
        super::task(Awaited { spout, awaiter }, assignment)
    }

    fn profile(spout: &mut S) -> Result<Profile> {
        Ok(Profile {
            makes_time: spout.watermarks().is_some(),
            ..Profile::default()
        })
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

    fn spout(&mut self) -> &mut S {
        &mut self.spout
    }

    fn watermarks(&mut self) -> Option<&mut Watermarks> {
        self.spout.watermarks()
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

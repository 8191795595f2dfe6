//! Calls `Bolt`.

use std::time::Duration;

use super::driver::{Driver, Executes, Hook, TuplesOf, Work};
use crate::checkpoint::seat::Belongings;
use crate::component::bolt::Bolt;
use crate::component::declared::kind;
use crate::component::output::Output;
use crate::error::Result;
use crate::executor::task::{Assignment, Runner, Task};
use crate::run::context::Context;

impl<B: Bolt> Runner<B> for kind::Bolt {
    fn task<'a>(bolt: B, assignment: Assignment) -> Box<dyn Task + 'a>
    where
        B: 'a,
    {
        super::task(Plain(bolt), assignment)
    }
}

struct Plain<B>(B);

impl<B: Bolt> Driver for Plain<B> {
    type Bolt = B;

    fn prepare(&mut self, context: &Context) -> Result<Option<Duration>> {
        self.0.prepare(context)?;
        Ok(self.0.tick_interval())
    }

    fn belongings(&mut self) -> Belongings<'_> {
        Belongings {
            own: self.0.participant(),
            tables: Vec::new(),
        }
    }

    fn call(&mut self, hook: Hook, out: &mut Output<B>) -> Result<()> {
        match hook {
            Hook::EndBatch => self.0.end_batch(out),
            Hook::Tick => self.0.tick(out),
            Hook::Flush => self.0.flush(out),
            Hook::Finish => self.0.finish(out),
        }
    }

    fn cleanup(&mut self) -> Result<()> {
        self.0.cleanup()
    }
}

impl<B: Bolt> Executes for Plain<B> {
    type In = B::In;

    #[inline(always)]
    fn execute(&mut self, mut tuples: TuplesOf<'_, B::In>, work: Work<'_, B>) -> Result<()> {
        let Work {
            out,
            clerk,
            origin,
            slice,
        } = work;
        let desk = clerk.desk(origin);
        while let Some(tuple) = tuples.next() {
            clerk.execute(
                tuple,
                &desk,
                out,
                #[inline(always)]
                |input, out| self.0.execute(input, out),
            )?;
            if slice.is_over() {
                break;
            }
        }
        Ok(())
    }
}

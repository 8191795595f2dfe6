//! Calls `KeyedBolt`, with the state of each tuple's key.

use std::time::Duration;

use super::execute::Clerk;
use super::{Driver, Fields, Hook, Work, Worker};
use crate::component::declared::kind;
use crate::component::keyed::{KeyedBolt, States};
use crate::component::output::Output;
use crate::error::Result;
use crate::executor::task::{Assignment, Runner, wired_output};
use crate::run::context::Context;
use crate::state::table::Table;
use crate::transport::lane::Tuples;
use crate::tuple::hash::KeyOf;
use crate::tuple::schema::Schema;

/// How many tuples ahead a bucket is fetched: enough to hide a trip to memory.
const LOOKAHEAD: u64 = 32;

impl<B: KeyedBolt> Runner<B> for kind::KeyedBolt {
    fn run(
        bolt: B,
        Assignment {
            context,
            edges,
            lanes,
        }: Assignment,
    ) {
        let driver = Keyed {
            bolt,
            states: States(Table::new()),
        };
        super::run(
            Worker {
                driver,
                out: wired_output(&context, edges),
                clerk: Clerk::new(&context),
            },
            lanes,
            &context,
        );
    }
}

struct Keyed<B: KeyedBolt> {
    bolt: B,
    states: States<B>,
}

impl<B: KeyedBolt> Driver for Keyed<B> {
    type Bolt = B;

    fn prepare(&mut self, context: &Context) -> Result<Option<Duration>> {
        self.bolt.prepare(context)?;
        Ok(self.bolt.tick_interval())
    }

    #[inline(always)]
    fn execute(&mut self, mut tuples: Tuples<'_, Fields<Self>>, work: Work<'_, B>) -> Result<()> {
        let Work {
            out,
            clerk,
            origin,
            slice,
        } = work;
        let (desk, table) = (clerk.desk(origin), &mut self.states.0);
        loop {
            if let Some(hash) = tuples.hash_ahead(LOOKAHEAD) {
                table.prefetch(hash);
            }
            let Some(tuple) = tuples.next() else { break };
            let (slots, message) = (tuple.slots(), tuple.message);
            let state = table.get_or_insert(
                tuple.hash,
                #[inline(always)]
                |key| B::Key::matches(key.slots(), slots),
                || (B::Key::extract(slots), B::State::default()),
            );
            let row = B::In::from_fields(tuple.unpack());
            clerk.execute(
                row,
                message,
                &desk,
                out,
                #[inline(always)]
                |input, out| self.bolt.execute(input, state, out),
            )?;
            if slice.is_over() {
                break;
            }
        }
        Ok(())
    }

    fn call(&mut self, hook: Hook, out: &mut Output<B>) -> Result<()> {
        match hook {
            Hook::EndBatch => self.bolt.end_batch(out),
            Hook::Tick => self.bolt.tick(&mut self.states, out),
            Hook::Flush => self.bolt.flush(&mut self.states, out),
            Hook::Finish => self
                .states
                .iter_mut()
                .try_for_each(|(key, state)| self.bolt.finish(key, state, out)),
        }
    }

    fn cleanup(&mut self) -> Result<()> {
        self.bolt.cleanup()
    }
}

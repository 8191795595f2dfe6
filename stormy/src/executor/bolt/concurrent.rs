//! Calls `AsyncBolt`, with several calls in progress at once.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use futures_util::stream::{FuturesUnordered, StreamExt};

use super::driver::{Driver, Executes, Hook, TuplesOf, Work};
use crate::checkpoint::seat::Belongings;
use crate::component::asynchronous::AsyncBolt;
use crate::component::declared::kind;
use crate::component::input::Input;
use crate::component::output::Output;
use crate::error::Result;
use crate::executor::awaiting::Awaiter;
use crate::executor::task::{Assignment, Runner, Task};
use crate::run::context::Context;
use crate::tracking::lineage::{Claim, Lineage, Visit};
use crate::transport::inbox::LooseLane;

use crate::transport::relay::{Gate, SharedEdge};
use crate::tuple::schema::{OwnedRow, Schema};

impl<B: AsyncBolt> Runner<B> for kind::AsyncBolt {
    fn task<'a>(bolt: B, mut assignment: Assignment) -> Box<dyn Task + 'a>
    where
        B: 'a,
    {
        let (edges, context) = (std::mem::take(&mut assignment.edges), &assignment.context);
        let driver = Concurrent {
            futures: FuturesUnordered::new(),
            bolt: Rc::new(bolt),
            edges: edges
                .into_iter()
                .map(|(stream, edge)| (stream, Rc::new(RefCell::new(edge))))
                .collect(),
            calls: BTreeMap::new(),
            started: 0,
            spare: Vec::new(),
            limit: 1,
            ordered: true,
            waker: Arc::clone(&context.state.work).into(),
            awaiter: Awaiter::new(context),
            context: context.clone(),
        };
        let out = driver.new_outlet().out;
        super::task_with(driver, out, assignment, LooseLane::into_typed::<_, 0>)
    }
}

struct Concurrent<'b, B: AsyncBolt> {
    futures: FuturesUnordered<LocalBoxFuture<'b, Ended<B>>>,
    bolt: Rc<B>,
    edges: Vec<(usize, SharedEdge)>,
    /// By the order in which they started. An ordered call stays until those before it have ended.
    calls: BTreeMap<u64, Call<B>>,
    started: u64,
    spare: Vec<Outlet<B>>,
    limit: usize,
    ordered: bool,
    waker: Waker,
    awaiter: Awaiter,
    context: Context,
}

/// The output of one call.
struct Outlet<B: AsyncBolt> {
    out: Output<B>,
    gate: Rc<Gate>,
}

struct Call<B: AsyncBolt> {
    gate: Rc<Gate>,
    hook: Option<Hook>,
    /// Kept outside the future, so that an error or a panic in it does not ack the tuple.
    _origin: Option<Visit>,
    /// When the step began that started it.
    began: u64,
    /// Given back when the call ends.
    out: Option<Output<B>>,
}

type Ended<B> = (u64, Output<B>, Result<()>);

impl<'b, B: AsyncBolt + 'b> Concurrent<'b, B> {
    fn new_outlet(&self) -> Outlet<B> {
        let gate = Rc::default();
        let out = Output::new(&self.context, |stream| {
            let edges = self.edges.iter().filter(|(leaves, _)| *leaves == stream);
            let relay = |(_, edge): &(_, SharedEdge)| {
                crate::transport::stream::Outlet::Relay(Rc::clone(edge), Rc::clone(&gate))
            };
            edges.map(relay).collect()
        });
        Outlet { out, gate }
    }

    fn start(
        &mut self,
        hook: Option<Hook>,
        origin: Option<Visit>,
        call: impl AsyncFnOnce(&B, &mut Output<B>) -> Result<()> + 'b,
    ) {
        let Outlet { mut out, gate } = self.spare.pop().unwrap_or_else(|| self.new_outlet());
        if self.ordered && !self.calls.is_empty() {
            gate.close();
        }
        out.main.anchor.lineage = origin.as_ref().map(|visit| Arc::clone(&visit.lineage));
        self.started += 1;
        let (number, bolt) = (self.started, Rc::clone(&self.bolt));
        self.calls.insert(
            number,
            Call {
                gate,
                hook,
                _origin: origin,
                began: self.context.state.meters.step_began(),
                out: None,
            },
        );
        self.futures.push(Box::pin(async move {
            let outcome = call(&bolt, &mut out).await;
            (number, out, outcome)
        }));
    }

    fn retire(&mut self, number: u64) {
        if let Some(Call {
            gate,
            hook,
            began,
            out: Some(mut out),
            ..
        }) = self.calls.remove(&number)
        {
            if hook.is_none() {
                self.context.state.meters.record_call(began);
            }
            out.settle(&self.context);
            self.spare.push(Outlet { out, gate });
        }
    }

    fn end(&mut self, number: u64, out: Output<B>) {
        self.calls
            .get_mut(&number)
            .expect("started and not retired")
            .out = Some(out);
        if !self.ordered {
            return self.retire(number);
        }
        while let Some((&first, call)) = self.calls.first_key_value() {
            call.gate.open();
            if call.out.is_none() {
                break;
            }
            self.retire(first);
        }
    }
}

impl<'b, B: AsyncBolt + 'b> Driver for Concurrent<'b, B> {
    type Bolt = B;

    const TIMES_CALLS: bool = true;

    fn prepare(&mut self, context: &Context) -> Result<Option<Duration>> {
        let bolt = Rc::get_mut(&mut self.bolt).expect("no call has started");
        self.awaiter.complete(bolt.prepare(context))?;
        (self.limit, self.ordered) = (bolt.concurrency(), bolt.ordered());
        if self.limit == 0 {
            return Err("`concurrency` is zero, so no tuple could ever be executed".into());
        }
        Ok(bolt.tick_interval())
    }

    fn belongings(&mut self) -> Belongings<'_> {
        Belongings {
            own: Rc::get_mut(&mut self.bolt)
                .expect("no call is in progress")
                .participant(),
            tables: Vec::new(),
        }
    }

    fn call(&mut self, hook: Hook, _: &mut Output<B>) -> Result<()> {
        if hook != Hook::EndBatch && self.calls.values().all(|call| call.hook != Some(hook)) {
            self.start(Some(hook), None, async move |bolt, out| match hook {
                Hook::Tick => bolt.tick(out).await,
                Hook::Flush => bolt.flush(out).await,
                Hook::Finish => bolt.finish(out).await,
                Hook::EndBatch => Ok(()),
            });
        }
        Ok(())
    }

    fn advance(&mut self) -> Result<bool> {
        let mut any_ended = false;
        loop {
            let entered = self.awaiter.enter()?;
            let polled = self
                .futures
                .poll_next_unpin(&mut std::task::Context::from_waker(&self.waker));
            drop(entered);
            let Poll::Ready(Some((number, out, outcome))) = polled else {
                return Ok(any_ended);
            };
            outcome?;
            self.end(number, out);
            any_ended = true;
        }
    }

    fn has_calls_in_progress(&self) -> bool {
        !self.calls.is_empty()
    }

    fn is_full(&self) -> bool {
        self.calls.len() >= self.limit
    }

    fn cleanup(&mut self) -> Result<()> {
        self.futures.clear();
        self.awaiter.complete(
            Rc::get_mut(&mut self.bolt)
                .expect("no call is left")
                .cleanup(),
        )
    }
}

impl<'b, B: AsyncBolt + 'b> Executes for Concurrent<'b, B> {
    type In = B::In;

    fn execute(&mut self, mut tuples: TuplesOf<'_, B::In>, work: Work<'_, B>) -> Result<()> {
        while !self.is_full()
            && let Some(tuple) = tuples.next()
        {
            // A lineage of its own keeps a slow call from delaying the acks of its neighbours.
            let lineage = Lineage::joint(
                work.origin
                    .iter()
                    .map(|origin| Claim::new(origin, tuple.message()))
                    .collect(),
            );
            let origin = lineage
                .as_ref()
                .map(|lineage| Visit::new(lineage, self.context.state.component));
            let (owned, clerk) = (
                OwnedRow::<B::In>::new(B::In::from_fields(tuple.unpack())),
                work.clerk.clone(),
            );
            let ticket = clerk.ticket();
            self.start(None, origin, async move |bolt, out| {
                let (row, desk) = (owned.row(), clerk.desk_of(&ticket, lineage.as_ref()));
                let witness = clerk.witness::<B::In>(&row, None);
                let outcome = bolt.execute(Input::new(&row, 0, &desk), out).await;
                witness.dismiss();
                clerk.conclude(outcome, row, &desk, out)
            });
        }
        Ok(())
    }
}

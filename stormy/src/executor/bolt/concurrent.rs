//! Calls `AsyncBolt`, with several calls in progress at once.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use futures_util::stream::{FuturesUnordered, StreamExt};

use super::driver::{Driver, Executes, Hook, TuplesOf, Work};
use super::execute::{Clerk, Ticket};
use crate::checkpoint::seat::Belongings;
use crate::component::asynchronous::AsyncBolt;
use crate::component::declared::kind;
use crate::component::input::Input;
use crate::component::output::Output;
use crate::error::Result;
use crate::executor::awaiting::Awaiter;
use crate::executor::task::{Assignment, Runner, Task};
use crate::run::context::Context;
use crate::tracking::claim::Claim;
use crate::tracking::lineage::{Lineage, Visit};
use crate::transport::inbox::LooseLane;
use crate::transport::relay::{Gate, SharedEdge};
use crate::transport::stream::Outlet;
use crate::tuple::schema::{OwnedRow, Schema};

impl<B: AsyncBolt> Runner<B> for kind::AsyncBolt {
    fn task<'a>(bolt: B, mut assignment: Assignment) -> Box<dyn Task + 'a>
    where
        B: 'a,
    {
        let (edges, context) = (std::mem::take(&mut assignment.edges), &assignment.context);
        let driver = Concurrent {
            futures: FuturesUnordered::new(),
            perform,
            bolt: Rc::new(bolt),
            edges: edges
                .into_iter()
                .map(|(stream, edge)| (stream, Rc::new(RefCell::new(edge))))
                .collect(),
            calls: Vec::new(),
            free: Vec::new(),
            settled: 0,
            order: VecDeque::new(),
            limit: 1,
            ordered: true,
            waker: Arc::clone(&context.state.work).into(),
            awaiter: Awaiter::new(context),
            context: context.clone(),
        };
        let out = driver.new_output(&Rc::default());
        super::task_with(driver, out, assignment, LooseLane::into_typed::<_, 0>)
    }
}

struct Concurrent<B: AsyncBolt, F> {
    futures: FuturesUnordered<F>,
    /// Names the type of the futures, so that they need no box.
    perform: Perform<B, F>,
    bolt: Rc<B>,
    edges: Vec<(usize, SharedEdge)>,
    /// Each is used again and again.
    calls: Vec<Call<B>>,
    /// Those that are not in progress, and how many of the first have settled their output since.
    free: Vec<usize>,
    settled: usize,
    /// An ordered bolt's calls as they started. Each stays until those before it have ended.
    order: VecDeque<usize>,
    limit: usize,
    ordered: bool,
    waker: Waker,
    awaiter: Awaiter,
    context: Context,
}

struct Call<B: AsyncBolt> {
    gate: Rc<Gate>,
    hook: Option<Hook>,
    /// Kept outside the future, so that an error or a panic in it does not ack the tuple.
    origin: Option<Rc<Visit>>,
    /// When the step began that started it.
    began: u64,
    /// The future has it until it ends.
    out: Option<Box<Output<B>>>,
}

enum Job<B: AsyncBolt> {
    Hook(Hook),
    Tuple {
        row: OwnedRow<B::In>,
        origin: Option<Rc<Visit>>,
        message: u32,
        clerk: Clerk,
        ticket: Ticket,
    },
}

type Perform<B, F> = fn(Rc<B>, Job<B>, usize, Box<Output<B>>) -> F;
type Ended<B> = (usize, Box<Output<B>>, Result<()>);

async fn perform<B: AsyncBolt>(
    bolt: Rc<B>,
    job: Job<B>,
    call: usize,
    mut out: Box<Output<B>>,
) -> Ended<B> {
    let outcome = match &job {
        Job::Hook(Hook::Tick) => bolt.tick(&mut out).await,
        Job::Hook(Hook::Flush) => bolt.flush(&mut out).await,
        Job::Hook(Hook::Finish) => bolt.finish(&mut out).await,
        Job::Hook(Hook::EndBatch) => Ok(()),
        Job::Tuple {
            row,
            origin,
            message,
            clerk,
            ticket,
        } => {
            let desk = clerk.desk_of(ticket, origin.as_ref().map(|visit| &visit.lineage));
            let row = row.row();
            let witness = clerk.witness::<B::In>(&row, None);
            let outcome = bolt
                .execute(Input::new(&row, *message, &desk), &mut out)
                .await;
            witness.dismiss();
            clerk.conclude(outcome, row, &desk, &mut out)
        }
    };
    (call, out, outcome)
}

impl<B: AsyncBolt, F: Future<Output = Ended<B>>> Concurrent<B, F> {
    fn new_output(&self, gate: &Rc<Gate>) -> Output<B> {
        Output::new(&self.context, |stream| {
            let edges = self.edges.iter().filter(|(leaves, _)| *leaves == stream);
            let relays = edges.map(|(_, edge)| Outlet::Relay(Rc::clone(edge), Rc::clone(gate)));
            relays.collect()
        })
    }

    fn free_call(&mut self) -> usize {
        let at = self.free.pop().unwrap_or_else(|| {
            let gate = Rc::default();
            self.calls.push(Call {
                out: Some(Box::new(self.new_output(&gate))),
                gate,
                hook: None,
                origin: None,
                began: 0,
            });
            self.calls.len() - 1
        });
        self.settled = self.settled.min(self.free.len());
        at
    }

    #[inline]
    fn start(&mut self, job: Job<B>) {
        let at = self.free_call();
        let call = &mut self.calls[at];
        let mut out = call.out.take().expect("it is free");
        let message;
        (call.hook, call.origin, message) = match &job {
            Job::Hook(hook) => (Some(*hook), None, 0),
            Job::Tuple {
                origin, message, ..
            } => (None, origin.clone(), *message),
        };
        (out.main.anchor).move_to(call.origin.as_ref().map(|visit| &visit.lineage), message);
        call.began = self.context.state.meters.step_began();
        if self.ordered {
            if !self.order.is_empty() {
                call.gate.close();
            }
            self.order.push_back(at);
        }
        (self.futures).push((self.perform)(Rc::clone(&self.bolt), job, at, out));
    }

    fn retire(&mut self, at: usize) {
        let call = &mut self.calls[at];
        if call.hook.take().is_none() {
            self.context.state.meters.record_call(call.began);
        }
        call.origin = None;
        self.free.push(at);
    }

    fn end(&mut self, at: usize, out: Box<Output<B>>) {
        let out = self.calls[at].out.insert(out);
        if !self.ordered {
            // Or else a slow call that came next would keep this one's message pending.
            out.settle(&self.context);
            return self.retire(at);
        }
        while let Some(&first) = self.order.front() {
            self.calls[first].gate.open();
            if self.calls[first].out.is_none() {
                break;
            }
            self.order.pop_front();
            self.retire(first);
        }
    }

    /// Polls the calls that can go on, and says whether any ended.
    fn poll(&mut self) -> Result<bool> {
        let (tokio, mut any_ended) = (self.awaiter.tokio()?, false);
        let _entered = tokio.enter();
        while let Poll::Ready(Some((at, out, outcome))) =
            (self.futures).poll_next_unpin(&mut std::task::Context::from_waker(&self.waker))
        {
            outcome?;
            self.end(at, out);
            any_ended = true;
        }
        Ok(any_ended)
    }

    fn visit(&self, lineage: &Arc<Lineage>) -> Rc<Visit> {
        Rc::new(Visit::new(lineage, self.context.state.component))
    }
}

impl<B: AsyncBolt, F: Future<Output = Ended<B>>> Driver for Concurrent<B, F> {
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
        if hook != Hook::EndBatch && self.calls.iter().all(|call| call.hook != Some(hook)) {
            self.start(Job::Hook(hook));
        }
        Ok(())
    }

    fn advance(&mut self) -> Result<bool> {
        let any_ended = self.poll()?;
        for &at in &self.free[self.settled..] {
            let out = self.calls[at].out.as_mut().expect("it is free");
            out.settle(&self.context);
        }
        self.settled = self.free.len();
        Ok(any_ended)
    }

    fn has_calls_in_progress(&self) -> bool {
        self.free.len() < self.calls.len()
    }

    fn is_full(&self) -> bool {
        self.calls.len() - self.free.len() >= self.limit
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

impl<B: AsyncBolt, F: Future<Output = Ended<B>>> Executes for Concurrent<B, F> {
    type In = B::In;

    fn execute(&mut self, mut tuples: TuplesOf<'_, B::In>, work: Work<'_, B>) -> Result<()> {
        let shared = work.origin.map(|origin| self.visit(origin));
        while let Some(tuple) = tuples.next() {
            let (origin, message) = match work.origin.filter(|_| !self.ordered) {
                // A lineage of its own keeps a slow call from delaying the acks of its neighbours.
                Some(origin) => {
                    let own = Lineage::joint(vec![Claim::new(origin, tuple.message())]);
                    (own.map(|own| self.visit(&own)), 0)
                }
                None => (shared.clone(), tuple.message()),
            };
            self.start(Job::Tuple {
                row: OwnedRow::new(B::In::from_fields(tuple.unpack())),
                origin,
                message,
                clerk: work.clerk.clone(),
                ticket: work.clerk.ticket(),
            });
            if self.is_full() && (work.slice.is_over() || !self.poll()? || self.is_full()) {
                break;
            }
        }
        Ok(())
    }
}

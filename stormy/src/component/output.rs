//! Where a component emits.

use std::ops::{Deref, DerefMut};

use super::declared::{Component, DeclaredBolt, DeclaredSpout};
use crate::run::context::Context;
use crate::time::watermarks::{Partition, Watermarks};
use crate::tracking::claim::Claim;
use crate::tracking::held::Held;
use crate::tracking::ledger::Ledger;
use crate::tracking::lineage::{Anchor, Lineage};
use crate::transport::signal::Signal;
use crate::transport::stream::{ErasedStream, IsDirect, IsGrouped, Outlet, Stream, Streams};
use crate::transport::tap::Tap;
use crate::tuple::matching::Accepts;
use crate::tuple::schema::Row;

/// Where a component emits. Its named streams are fields of this: `out.rejected.emit(..)`.
///
/// An emit is on its way as soon as it returns, and blocks while the receiving task is too far behind.
pub struct Output<C: Component> {
    /// Its anchor is the component's current one. The named streams copy it when they are reached.
    pub(crate) main: Stream<C::Out, C::Mode>,
    named: C::Streams,
    /// What the last [`Anchored`] had. The next message of the same batch then touches no count of references.
    spare: Anchor,
    pub(crate) ledger: Ledger<C::Id>,
    /// The times that a component with an `event_time(..)` has emitted, by where its input came from.
    pub(crate) watermarks: Watermarks,
    pub(crate) partition: Partition,
}

impl<C: Component> Output<C> {
    /// `outlets_of` is given the index of each stream.
    pub(crate) fn new(context: &Context, mut outlets_of: impl FnMut(usize) -> Vec<Outlet>) -> Self {
        let mut out = Self {
            main: Stream::default(),
            named: C::Streams::default(),
            spare: Anchor::default(),
            ledger: Ledger::new(context),
            watermarks: Watermarks::default(),
            partition: Partition(0),
        };
        let (place, logged) = (context.state.place, &context.run.roster().settings.logged);
        let is_logged = logged.iter().any(|name| name == place.component);
        out.each_stream(|index, stream| {
            let name = index.checked_sub(1).map(|named| C::Streams::NAMES[named]);
            let tap = is_logged.then_some(Outlet::Tap(Tap {
                place,
                stream: name,
            }));
            stream.connect(tap.into_iter().chain(outlets_of(index)).collect());
        });
        out
    }

    /// Emits on the default stream: its struct, a tuple of its fields in order, or the value of its
    /// only field.
    #[inline(always)]
    pub fn emit<V>(&mut self, values: V)
    where
        C::Out: Accepts<V>,
        C::Mode: IsGrouped<C::Out>,
    {
        C::Out::with_row(
            values,
            #[inline(always)]
            |row| self.send(row),
        );
    }

    /// Emits the default stream's struct, where the schema is a type parameter.
    #[inline(always)]
    pub fn emit_row(&mut self, row: Row<'_, C::Out>)
    where
        C::Mode: IsGrouped<C::Out>,
    {
        self.send(row);
    }

    /// Emits to one task, on a default stream that is declared `direct`.
    ///
    /// # Panics
    /// If `task` is not below [`tasks`](Self::tasks).
    #[inline]
    pub fn emit_direct<V>(&mut self, task: usize, values: V)
    where
        C::Out: Accepts<V>,
        C::Mode: IsDirect<C::Out>,
    {
        self.main.aim(task);
        C::Out::with_row(values, |row| self.send(row));
    }

    #[inline(always)]
    fn send(&mut self, row: Row<'_, C::Out>) {
        self.observe(&row);
        self.main.send(row, None);
    }

    #[inline(always)]
    fn observe(&mut self, row: &Row<'_, C::Out>) {
        if C::STAMPS {
            self.watermarks.observe(self.partition, C::event_time(row));
        }
    }

    /// How many tasks the default stream feeds. With several edges it is the fewest.
    pub fn tasks(&self) -> usize {
        self.main.tasks()
    }

    /// Whether any edge leaves the default stream.
    pub fn is_wired(&self) -> bool {
        self.main.is_wired()
    }

    /// Visits the default stream, and then the named ones.
    pub(crate) fn each_stream(&mut self, mut visit: impl FnMut(usize, &mut dyn ErasedStream)) {
        visit(0, &mut self.main);
        let mut index = 0;
        self.named.each(|stream| {
            index += 1;
            visit(index, stream.0);
        });
    }

    /// Lets the messages behind everything emitted so far complete, and counts those emits.
    pub(crate) fn settle(&mut self, context: &Context) -> u64 {
        self.ledger.close_batch();
        self.spare = Anchor::default();
        let mut emitted = 0;
        self.each_stream(|_, stream| emitted += stream.settle());
        context.state.counts.emitted.add(emitted);
        emitted
    }

    /// Says whether every task that this one feeds was told.
    pub(crate) fn signal(&mut self, signal: Signal) -> bool {
        let mut told = true;
        self.each_stream(|_, stream| told &= stream.signal(signal));
        told
    }

    #[inline(always)]
    fn with_anchor(&mut self, anchor: Anchor) -> Anchored<'_, C> {
        Anchored {
            before: std::mem::replace(&mut self.main.anchor, anchor),
            out: self,
        }
    }
}

impl<C: DeclaredSpout> Output<C> {
    /// Emits a message of one tuple. Exactly one call to the spout's `ack` or `fail` follows, with `id`.
    #[inline(always)]
    pub fn emit_tracked<V>(&mut self, id: C::Id, values: V)
    where
        C::Out: Accepts<V>,
        C::Mode: IsGrouped<C::Out>,
    {
        C::Out::with_row(
            values,
            #[inline(always)]
            |row| {
                self.observe(&row);
                self.main.send(row, Some(self.ledger.track(id)));
            },
        );
    }

    /// Starts a message made of all that is emitted through the result, on any of the streams.
    #[inline]
    pub fn tracked(&mut self, id: C::Id) -> Anchored<'_, C> {
        let (mut anchor, tracked) = (std::mem::take(&mut self.spare), self.ledger.track(id));
        anchor.move_to(tracked.lineage.as_ref(), tracked.message);
        self.with_anchor(anchor)
    }
}

impl<C: DeclaredBolt> Output<C> {
    /// Anchors all that is emitted through the result to the `held` tuples, as well as to the current
    /// input if there is one. Should such a tuple fail, all of their messages fail.
    pub fn anchored<'h>(&mut self, held: impl IntoIterator<Item = &'h Held>) -> Anchored<'_, C> {
        let Anchor { lineage, message } = &self.main.anchor;
        let mut claims = held.into_iter().flat_map(|held| &held.claims).fuse();
        let (first, second) = (claims.next(), claims.next());
        if let (None, Some(Claim::Message(batch, message)), None) = (lineage, first, second) {
            let mut anchor = std::mem::take(&mut self.spare);
            anchor.move_to_claimed(batch, *message);
            return self.with_anchor(anchor);
        }
        let current = lineage
            .as_ref()
            .map(|lineage| Claim::new(lineage, *message));
        let claims = first.into_iter().chain(second).chain(claims);
        let claims = claims.cloned().chain(current).collect();
        self.with_anchor(Anchor {
            lineage: Lineage::joint(claims),
            message: 0,
        })
    }
}

impl<C: Component> Deref for Output<C> {
    type Target = C::Streams;

    #[inline(always)]
    fn deref(&self) -> &C::Streams {
        &self.named
    }
}

impl<C: Component> DerefMut for Output<C> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut C::Streams {
        self.named.each(|stream| stream.0.follow(&self.main.anchor));
        &mut self.named
    }
}

/// An [`Output`] whose emits belong to particular messages. See [`Output::tracked`] and
/// [`Output::anchored`].
pub struct Anchored<'a, C: Component> {
    out: &'a mut Output<C>,
    before: Anchor,
}

impl<C: Component> Deref for Anchored<'_, C> {
    type Target = Output<C>;

    #[inline(always)]
    fn deref(&self) -> &Output<C> {
        self.out
    }
}

impl<C: Component> DerefMut for Anchored<'_, C> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Output<C> {
        self.out
    }
}

impl<C: Component> Drop for Anchored<'_, C> {
    #[inline(always)]
    fn drop(&mut self) {
        std::mem::swap(&mut self.out.main.anchor, &mut self.before);
        std::mem::swap(&mut self.out.spare, &mut self.before);
    }
}

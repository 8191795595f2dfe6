//! What ties a tuple to the messages it came from.

use std::sync::Arc;

use super::batch::Batch;
use super::claim::{Claim, Neighbours};
use super::watch::Watch;

/// The origin of a run of tuples. Those messages cannot complete while it lives.
pub(crate) enum Lineage {
    /// Each tuple descends from one message of the batch.
    Flow(Arc<Batch>),
    /// The same, for held tuples that are answered one by one. It keeps only their own messages pending.
    Few(Neighbours),
    /// Every tuple descends from all of these.
    Joint { claims: Vec<Claim>, watched: bool },
}

impl Lineage {
    /// The origin of tuples anchored to all of `claims`, unless there are none.
    pub fn joint(claims: Vec<Claim>) -> Option<Arc<Self>> {
        let watched = claims.iter().any(Claim::is_watched);
        (!claims.is_empty()).then(|| Arc::new(Self::Joint { claims, watched }))
    }

    /// Notes that the tuples with these message indices reach checkpointed state.
    pub fn mark_counted(&self, messages: impl Iterator<Item = u32>) {
        match self {
            Self::Flow(batch) | Self::Few(Neighbours { batch, .. }) => batch.mark_counted(messages),
            Self::Joint { claims, .. } => claims.iter().for_each(Claim::mark_counted),
        }
    }

    pub fn is_watched(&self) -> bool {
        match self {
            Self::Flow(batch) | Self::Few(Neighbours { batch, .. }) => batch.watch.is_some(),
            Self::Joint { watched, .. } => *watched,
        }
    }

    pub(super) fn watches(&self, each: &impl Fn(&Watch)) {
        match self {
            Self::Flow(batch) | Self::Few(Neighbours { batch, .. }) => {
                batch.watch.iter().for_each(each)
            }
            Self::Joint {
                claims,
                watched: true,
            } => claims.iter().for_each(|claim| claim.watches(each)),
            Self::Joint { .. } => {}
        }
    }
}

impl Drop for Lineage {
    fn drop(&mut self) {
        if let Self::Flow(batch) = self {
            batch.mark_drained();
        }
    }
}

/// A share of a lineage, on behalf of a run of tuples on its way through one bolt.
pub(crate) struct Visit {
    pub lineage: Arc<Lineage>,
    component: usize,
}

impl Visit {
    pub fn new(lineage: &Arc<Lineage>, component: usize) -> Self {
        lineage.watches(&|watch| watch.enter(component));
        Self {
            lineage: Arc::clone(lineage),
            component,
        }
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        self.lineage.watches(&|watch| watch.leave(self.component));
    }
}

/// The size of the counts before the value in an `Arc`. Taking it off an address leaves the bits of the
/// `Option<Arc>` itself, which saves a branch per tuple. Any other size would only be slower.
const COUNTS: usize = 2 * size_of::<usize>();

/// The origin of the tuple being emitted.
#[derive(Clone, Default)]
pub struct Anchor {
    pub(crate) lineage: Option<Arc<Lineage>>,
    pub(crate) message: u32,
}

impl Anchor {
    /// Tells lineages apart for as long as they live, and is zero for untracked tuples.
    #[inline(always)]
    pub(crate) fn identity(&self) -> usize {
        self.lineage.as_ref().map_or(0, |lineage| {
            Arc::as_ptr(lineage).addr().wrapping_sub(COUNTS)
        })
    }

    /// Moves to one message that is claimed, within the lineage that it has if that can take it in.
    pub(crate) fn move_to_claimed(&mut self, batch: &Arc<Batch>, message: u32) {
        let is_taken =
            matches!(self.lineage.as_deref(), Some(Lineage::Few(few)) if few.add(batch, message));
        if !is_taken {
            self.lineage = Some(Arc::new(Lineage::Few(Neighbours::of(batch, message))));
        }
        self.message = message;
    }

    #[inline(always)]
    pub(crate) fn move_to(&mut self, lineage: Option<&Arc<Lineage>>, message: u32) {
        if self.lineage.as_ref().map(Arc::as_ptr) != lineage.map(Arc::as_ptr) {
            self.lineage = lineage.cloned();
        }
        self.message = message;
    }
}

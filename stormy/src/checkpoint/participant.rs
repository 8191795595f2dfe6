//! How a component takes part in checkpoints.

use std::fmt;
use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::Result;
use crate::state::stored::Share;
use crate::tuple::codec::{Decoder, decode, decoder, encode};
use crate::tuple::shape::shape_of;

/// A spout that keeps a position, or a sink that publishes each record once. Its attribute says
/// `checkpoint`. For plain fields, `state(..)` in the attribute is less to write.
///
/// In a run without checkpoints only `role` is called. Otherwise `restore` comes before `open` or
/// `prepare`, and then `snapshot` and `commit` take turns, between the task's other calls.
///
/// ```
/// use stormy::checkpoint::{Checkpointed, Restored};
/// use stormy::prelude::*;
///
/// /// Task `i` of `n` emits the pages `i`, `i + n` and so on.
/// #[spout(output(page: u64), checkpoint)]
/// struct Pages {
///     next: u64,
/// }
///
/// impl Checkpointed for Pages {
///     type Snapshot = u64;
///
///     fn restore(&mut self, restored: Restored<u64>) -> Result<()> {
///         self.next = restored.own()?.unwrap_or(self.next);
///         Ok(())
///     }
///
///     fn snapshot(&mut self) -> Result<u64> {
///         Ok(self.next)
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is declared `checkpoint`, but does not implement `Checkpointed`",
    note = "the impl must hold for the struct as it is declared, with no further bounds"
)]
#[allow(unused_variables)]
pub trait Checkpointed {
    /// What one task puts in a checkpoint.
    type Snapshot: Serialize + DeserializeOwned;

    /// What the component needs from checkpoints. It is asked once, before the run starts.
    fn role(&self) -> Role {
        Role::State
    }

    /// Says that the run takes checkpoints, and gives what the last one had.
    fn restore(&mut self, restored: Restored<'_, Self::Snapshot>) -> Result<()>;

    /// A spout has no pending message at this point, so its position is all that it emitted, less the
    /// failures that it has yet to replay. A bolt has been flushed and holds no tuple.
    fn snapshot(&mut self) -> Result<Self::Snapshot>;

    /// The last snapshot is safely stored, so what it lists can be published. A crash can come before
    /// this call, during it or after it, so `restore` must finish whatever is left of it.
    fn commit(&mut self, checkpoint: CheckpointId) -> Result<()> {
        Ok(())
    }
}

/// What a component needs from checkpoints.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// Nothing: it has no state that a replay could spoil, and its snapshots are not kept.
    Stateless,
    /// It has state or a position.
    State,
    /// It makes its results visible in `commit`. No checkpoint before the last can then be restored.
    Publisher,
    /// It is a spout whose position outlives the process, so a restart would lose the state that it feeds.
    /// Feeding any turns checkpoints on. The text tells this source from others, and goes into the name
    /// of the default directory.
    ExternalSource(String),
}

/// Identifies a checkpoint. It is written as `series:number`, with the series in hexadecimal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CheckpointId {
    /// Random, and shared by all the checkpoints that descend from one fresh start.
    pub series: u64,
    /// Grows within a series.
    pub number: u64,
}

impl fmt::Display for CheckpointId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}:{}", self.series, self.number)
    }
}

/// What a run starts from, for one task of a component with snapshots of type `T`.
pub struct Restored<'a, T> {
    from: Heritage<'a>,
    snapshot: PhantomData<fn() -> T>,
}

#[derive(Clone, Copy)]
pub struct Heritage<'a> {
    pub(crate) checkpoint: CheckpointId,
    pub(crate) place: &'a str,
    pub(crate) publishes: bool,
    pub(crate) share: Share,
    pub(crate) snapshots: &'a [&'a [u8]],
    /// The groupings that routed keys to the component then and now, if they differ.
    pub(crate) rerouted: Option<(&'a str, &'a str)>,
}

impl<'a> Heritage<'a> {
    pub(crate) fn own(self) -> Result<Option<&'a [u8]>> {
        let (then, now) = (self.snapshots.len(), self.share.tasks);
        match self.rerouted {
            _ if then == 0 => Ok(None),
            _ if then != now => Err(format!(
                "each of its {then} tasks had a state of its own, which cannot be shared among {now}; run it with {then} again, or drop that state with `forget`"
            )
            .into()),
            Some((then, now)) => Err(format!(
                "each task's state is for the keys that `{then}` gave it, and now it is fed by `{now}`; change that back, or drop the state with `forget`"
            )
            .into()),
            None => Ok(Some(self.snapshots[self.share.task])),
        }
    }
}

impl<T: DeserializeOwned> Restored<'_, T> {
    /// This task's snapshot, unless the component is new. It is an error if the component had another
    /// number of tasks, or was grouped by other fields.
    pub fn own(&self) -> Result<Option<T>> {
        let own = self.from.own()?;
        own.map(|bytes| decode(&mut decoder(bytes))).transpose()
    }

    /// The snapshots of all the tasks that the component had, in order, for sharing out afresh.
    pub fn all(&self) -> Result<Vec<T>> {
        let snapshots = self.from.snapshots.iter();
        snapshots.map(|bytes| decode(&mut decoder(bytes))).collect()
    }

    /// Deals `items` out to the component's tasks in turn, and gives this one's. Each item has one taker
    /// if every task passes the same items, such as [`all`](Self::all) the snapshots.
    pub fn share_of<I: IntoIterator>(&self, items: I) -> impl Iterator<Item = I::Item> {
        let Share { task, tasks } = self.from.share;
        items.into_iter().skip(task).step_by(tasks)
    }

    /// The checkpoint that the run starts from. On a fresh start it is an empty one, already stored.
    pub fn checkpoint(&self) -> CheckpointId {
        self.from.checkpoint
    }

    /// Where checkpoints are kept, for error messages.
    pub fn place(&self) -> &str {
        self.from.place
    }

    /// Whether the run has a [`Role::Publisher`], so that starting from before a commit would repeat results.
    pub fn has_publisher(&self) -> bool {
        self.from.publishes
    }

    /// Which of the component's tasks this is, counting from zero.
    pub fn task_index(&self) -> usize {
        self.from.share.task
    }

    /// How many tasks the component has now.
    pub fn task_count(&self) -> usize {
        self.from.share.tasks
    }
}

/// [`Checkpointed`] or `state(..)`, with the types erased.
pub trait Participant {
    fn role(&self) -> Role;
    fn shape(&self) -> Result<String>;
    fn restore(&mut self, from: Heritage<'_>) -> Result<()>;
    fn save(&mut self, out: &mut Vec<u8>) -> Result<()>;
    fn commit(&mut self, checkpoint: CheckpointId) -> Result<()>;
}

#[doc(hidden)]
pub type AnyParticipant<'a> = Option<Box<dyn Participant + 'a>>;

#[doc(hidden)]
pub fn checkpointed<C: Checkpointed>(component: &mut C) -> AnyParticipant<'_> {
    Some(Box::new(Custom(component)))
}

struct Custom<'a, C>(&'a mut C);

impl<C: Checkpointed> Participant for Custom<'_, C> {
    fn role(&self) -> Role {
        self.0.role()
    }

    fn shape(&self) -> Result<String> {
        shape_of::<C::Snapshot>()
    }

    fn restore(&mut self, from: Heritage<'_>) -> Result<()> {
        self.0.restore(Restored {
            from,
            snapshot: PhantomData,
        })
    }

    fn save(&mut self, out: &mut Vec<u8>) -> Result<()> {
        encode(&self.0.snapshot()?, out)
    }

    fn commit(&mut self, checkpoint: CheckpointId) -> Result<()> {
        self.0.commit(checkpoint)
    }
}

#[diagnostic::on_unimplemented(
    message = "a field of type `{Self}` cannot be kept in a checkpoint",
    label = "derive `Serialize` and `Deserialize` for it"
)]
#[doc(hidden)]
pub trait StateField {
    fn shape(&self) -> Result<String>;
    fn read(&mut self, input: &mut Decoder<'_>) -> Result<()>;
    fn write(&self, out: &mut Vec<u8>) -> Result<()>;
}

#[diagnostic::do_not_recommend]
impl<T: Serialize + DeserializeOwned> StateField for T {
    fn shape(&self) -> Result<String> {
        shape_of::<T>()
    }

    fn read(&mut self, input: &mut Decoder<'_>) -> Result<()> {
        decode(input).map(|value| *self = value)
    }

    fn write(&self, out: &mut Vec<u8>) -> Result<()> {
        encode(self, out)
    }
}

/// The fields that `state(..)` lists, in order of their names.
pub struct StateFields<'a>(pub Vec<(&'static str, &'a mut dyn StateField)>);

impl Participant for StateFields<'_> {
    fn role(&self) -> Role {
        if self.0.is_empty() {
            Role::Stateless
        } else {
            Role::State
        }
    }

    fn shape(&self) -> Result<String> {
        let fields = self.0.iter();
        let fields = fields.map(|(name, field)| Ok(format!("{name}: {}", field.shape()?)));
        Ok(fields.collect::<Result<Vec<_>>>()?.join(", "))
    }

    fn restore(&mut self, from: Heritage<'_>) -> Result<()> {
        let Some(mut input) = from.own()?.map(decoder) else {
            return Ok(());
        };
        let mut fields = self.0.iter_mut();
        fields.try_for_each(|(_, field)| field.read(&mut input))
    }

    fn save(&mut self, out: &mut Vec<u8>) -> Result<()> {
        self.0.iter().try_for_each(|(_, field)| field.write(out))
    }

    fn commit(&mut self, _: CheckpointId) -> Result<()> {
        Ok(())
    }
}

//! How an edge picks the tasks that get a tuple.

use std::hash::Hasher;
use std::marker::PhantomData;

use crate::tuple::hash::{FieldHasher, KeyHasher, KeyMask, Keying, Unkeyed, WHOLE_KEY, owner};
use crate::tuple::schema::{Row, Schema};

pub enum Target<'a> {
    /// Whichever task has room.
    Any,
    Task(usize),
    Tasks(&'a [usize]),
    /// The owner of this part of the bolt's key.
    Key(KeyMask),
}

/// Each sending task gets a clone.
pub trait Grouping<S: Schema>: Clone + Send + 'static {
    /// Whether a tuple could go to any of the tasks.
    const IS_FREE: bool = false;

    fn target(&mut self, row: &Row<'_, S>, tasks: usize, hasher: KeyHasher) -> Target<'_>;

    /// The part of the bolt's key by which it routes, if it does.
    fn key_part(&self) -> Option<KeyMask> {
        None
    }

    /// Names the task for the next tuple.
    fn aim(&mut self, _task: usize) {}
}

/// `shuffle`, `local_or_shuffle` and `none`.
#[derive(Clone)]
pub struct Shuffle;

impl<S: Schema> Grouping<S> for Shuffle {
    const IS_FREE: bool = true;

    #[inline(always)]
    fn target(&mut self, _: &Row<'_, S>, _: usize, _: KeyHasher) -> Target<'_> {
        Target::Any
    }
}

/// `global` and `direct`, which moves its aim.
#[derive(Clone, Default)]
pub struct One(usize);

impl<S: Schema> Grouping<S> for One {
    #[inline(always)]
    fn target(&mut self, _: &Row<'_, S>, _: usize, _: KeyHasher) -> Target<'_> {
        Target::Task(self.0)
    }

    fn aim(&mut self, task: usize) {
        self.0 = task;
    }
}

#[derive(Clone, Default)]
pub struct All(Vec<usize>);

impl<S: Schema> Grouping<S> for All {
    #[inline(always)]
    fn target(&mut self, _: &Row<'_, S>, tasks: usize, _: KeyHasher) -> Target<'_> {
        self.0.extend(self.0.len()..tasks);
        Target::Tasks(&self.0)
    }
}

#[inline(always)]
fn hash_fields<R, Kind>(
    feed: impl Fn(&R, &mut FieldHasher<Kind>),
    row: &R,
    hasher: KeyHasher,
) -> u64 {
    let mut hasher = FieldHasher(hasher, PhantomData);
    feed(row, &mut hasher);
    hasher.0.finish()
}

/// `fields(..)`. A bolt with a key is routed by that key's own hash, which its state reuses.
pub struct Fields<H, K> {
    feed: H,
    part: KeyMask,
    keying: PhantomData<fn(K)>,
}

impl<H, K: Keying> Fields<H, K> {
    pub(crate) fn new(feed: H, names: &[&str]) -> Self {
        let left_out = (0..)
            .zip(K::KEY)
            .filter(|(_, field)| !names.contains(field));
        Self {
            feed,
            part: left_out.fold(WHOLE_KEY, |part, (bit, _)| part & !(1 << bit)),
            keying: PhantomData,
        }
    }
}

impl<H: Clone, K> Clone for Fields<H, K> {
    fn clone(&self) -> Self {
        Self {
            feed: self.feed.clone(),
            ..*self
        }
    }
}

impl<S: Schema, K: Keying, H> Grouping<S> for Fields<H, K>
where
    H: Fn(&Row<'_, S>, &mut FieldHasher<K::Kind>) + Clone + Send + 'static,
{
    #[inline(always)]
    fn target(&mut self, row: &Row<'_, S>, tasks: usize, hasher: KeyHasher) -> Target<'_> {
        if K::KEY.is_empty() {
            Target::Task(owner(hash_fields(&self.feed, row, hasher), tasks))
        } else {
            Target::Key(self.part)
        }
    }

    fn key_part(&self) -> Option<KeyMask> {
        Some(self.part)
    }
}

/// `partial_key(..)`: the less used of the key's two tasks.
#[derive(Clone)]
pub struct PartialKey<H> {
    pub(crate) feed: H,
    pub(crate) sent: Vec<u64>,
}

impl<S: Schema, H> Grouping<S> for PartialKey<H>
where
    H: Fn(&Row<'_, S>, &mut FieldHasher<Unkeyed>) + Clone + Send + 'static,
{
    #[inline(always)]
    fn target(&mut self, row: &Row<'_, S>, tasks: usize, hasher: KeyHasher) -> Target<'_> {
        self.sent.resize(tasks, 0);
        let hash = hash_fields(&self.feed, row, hasher);
        let first = owner(hash, tasks);
        let other = first + 1 + owner(hash << 32, tasks - 1);
        let second = if other < tasks { other } else { other - tasks };
        let task = if self.sent[second] < self.sent[first] {
            second
        } else {
            first
        };
        self.sent[task] += 1;
        Target::Task(task)
    }
}

/// What the closure of a `custom` grouping returns: the index of one task, or any number of them as
/// an `Option`, an array, a `Vec` or a range.
#[diagnostic::on_unimplemented(
    message = "a `custom` grouping returns the index of a task, not `{Self}`",
    label = "return a `usize`, or an `Option`, array, `Vec` or range of them"
)]
pub trait Tasks {
    #[doc(hidden)]
    fn append_to(self, tasks: &mut Vec<usize>);
}

impl Tasks for usize {
    fn append_to(self, tasks: &mut Vec<usize>) {
        tasks.push(self);
    }
}

macro_rules! several_tasks {
    ($([$($generics:tt)*] $type:ty),+) => {
        $(impl<$($generics)*> Tasks for $type {
            fn append_to(self, tasks: &mut Vec<usize>) {
                tasks.extend(self);
            }
        })+
    };
}

several_tasks!([] Option<usize>, [] Vec<usize>, [] std::ops::Range<usize>, [const N: usize] [usize; N]);

#[derive(Clone)]
pub struct Custom<C> {
    pub(crate) choose: C,
    pub(crate) chosen: Vec<usize>,
}

impl<S: Schema, T: Tasks, C: FnMut(&Row<'_, S>, usize) -> T + Clone + Send + 'static> Grouping<S>
    for Custom<C>
{
    #[inline(always)]
    fn target(&mut self, row: &Row<'_, S>, tasks: usize, _: KeyHasher) -> Target<'_> {
        self.chosen.clear();
        (self.choose)(row, tasks).append_to(&mut self.chosen);
        for &task in &self.chosen {
            assert!(
                task < tasks,
                "a custom grouping chose task {task}, but the bolt has only {tasks} tasks"
            );
        }
        Target::Tasks(&self.chosen)
    }
}

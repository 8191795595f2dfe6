//! Decides whether a run takes checkpoints, and whether it can go on from the last one.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::port::Link;
use super::survey::Member;
use crate::checkpoint::archive::{Archive, Found};
use crate::checkpoint::format::{Checkpoint, Layout, Saved};
use crate::checkpoint::seat::{Legacy, Owner, Route};
use crate::checkpoint::{CheckpointId, LocalDirectory, Role, Store};
use crate::error::{Result, RunError};
use crate::run::control::Control;
use crate::tuple::hash::KeyHasher;

/// What a topology was told about its checkpoints.
#[derive(Default)]
pub(crate) struct Keeping {
    pub store: Option<Box<dyn Store>>,
    pub is_off: bool,
    pub forget: Vec<String>,
    pub migrate: Vec<String>,
}

pub(crate) struct Recovery {
    pub archive: Archive,
    /// The files of the checkpoint that the run starts from, ending with its own.
    pub chain: Vec<Checkpoint>,
    pub layouts: Vec<Layout>,
    pub legacies: Vec<Arc<Legacy>>,
}

impl Recovery {
    pub fn last(&self) -> &Checkpoint {
        self.chain.last().expect("a chain ends with its checkpoint")
    }
}

pub(super) fn recover(
    mut keeping: Keeping,
    members: &mut [Member<'_>],
    links: &[Link],
    seed: u64,
    control: &Control,
) -> Result<Option<Recovery>, RunError> {
    let store = keeping.store.take().or_else(|| default_store(members));
    let Some(store) = store.filter(|_| !keeping.is_off) else {
        return Ok(None);
    };
    if let Some(spout) = members
        .iter()
        .find(|it| it.place.is_spout && it.duties.feeds_state && it.role.is_none())
    {
        return Err(spout.refuse(
            "it feeds checkpointed state but keeps no position, so a restart could count its tuples twice; list its position in `state(..)`, or write `state()` if it never repeats a tuple",
        ));
    }
    let routes: Vec<_> = (0..members.len())
        .map(|index| route(index, &members[index], links))
        .collect();
    let layouts = members
        .iter_mut()
        .zip(&routes)
        .map(|(member, route)| layout(member, route).map_err(|cause| member.refuse(cause)));
    let layouts = layouts.collect::<Result<Vec<_>, _>>()?;

    // A store may block on a runtime of its own, which it could not do inside the caller's.
    let opened =
        std::thread::scope(|scope| scope.spawn(|| open(store, seed, &layouts, control)).join());
    let (archive, chain) = opened
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        .map_err(RunError::new)?;
    let fit = Fit {
        keeping: &keeping,
        place: archive.place(),
        chain: &chain,
    };
    fit.check_removed(&layouts).map_err(RunError::new)?;
    let legacies = members
        .iter()
        .zip(&layouts)
        .zip(routes)
        .map(|((member, layout), route)| {
            fit.legacy(member, layout, route)
                .map(Arc::new)
                .map_err(|cause| member.refuse(cause))
        });
    Ok(Some(Recovery {
        legacies: legacies.collect::<Result<_, _>>()?,
        chain,
        layouts,
        archive,
    }))
}

/// A directory named after the program and its sources, if a restart would otherwise lose state.
fn default_store(members: &[Member<'_>]) -> Option<Box<dyn Store>> {
    let sources = members.iter().filter_map(|member| match &member.role {
        Some(Role::ExternalSource(source)) if member.duties.feeds_state => Some(&source[..]),
        _ => None,
    });
    let sources = Some(sources.collect::<Vec<_>>())
        .filter(|sources| !sources.is_empty())?
        .join(" ");
    let program = std::env::current_exe().ok();
    let program = program
        .as_deref()
        .and_then(|path| path.file_stem())
        .unwrap_or_default();
    let readable = sources.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    let name = format!(
        "{}-{readable:.40}-{:08x}",
        program.display(),
        crc32fast::hash(sources.as_bytes())
    );
    Some(Box::new(LocalDirectory::new(
        PathBuf::from(".stormy").join(name),
    )))
}

fn route(index: usize, member: &Member<'_>, links: &[Link]) -> Route {
    let mut inputs = links.iter().filter(|link| link.to == index);
    let by_key = inputs.clone().map(|link| link.grouping);
    let by_key: BTreeSet<_> = by_key
        .filter(|grouping| *grouping == "global" || grouping.starts_with("fields"))
        .collect();
    Route {
        text: match Vec::from_iter(by_key).join(" and ") {
            text if text.is_empty() => "no key".into(),
            text => text,
        },
        owner: match inputs.find_map(|link| link.key_part) {
            _ if !member.profile.has_key => Owner::Each,
            Some(part) => Owner::Hashed(part),
            None => Owner::First,
        },
    }
}

fn layout(member: &mut Member<'_>, route: &Route) -> Result<Layout> {
    let has_own_state = member.has_own_state();
    let first = &mut member.tasks[0];
    let own = first
        .participant()
        .filter(|_| has_own_state)
        .map(|own| own.shape())
        .transpose()?;
    let tables = member
        .profile
        .has_tables
        .then(|| first.table_shape())
        .transpose()?;
    Ok(Layout {
        name: member.place.component.into(),
        shape: Vec::from_iter(own.into_iter().chain(tables)).join("; "),
        route: route.text.clone(),
        publishes: member.role == Some(Role::Publisher),
    })
}

/// Returns the files of the checkpoint to start from.
fn open(
    store: Box<dyn Store>,
    seed: u64,
    layouts: &[Layout],
    control: &Control,
) -> Result<(Archive, Vec<Checkpoint>)> {
    let mut archive = Archive::open(store, control)?;
    let Some(Found { chain, damage }) = archive.find()? else {
        // Stored before anything runs, so that whatever a crash leaves behind belongs to a known series.
        let first = Checkpoint {
            series: crate::run::unguessable(),
            number: archive.next_number(),
            builds_on: Vec::new(),
            seed,
            components: Vec::new(),
        };
        archive.add(&first)?;
        return Ok((archive, vec![first]));
    };
    let (last, place) = (
        chain.last().expect("a chain ends with its checkpoint"),
        archive.place(),
    );
    if let Some(damage) = damage {
        let stored = last.components.iter().map(|saved| &saved.layout);
        if let Some(Layout { name, .. }) = stored.chain(layouts).find(|layout| layout.publishes) {
            return Err(format!(
                "the last checkpoint in {place} cannot be restored: {damage}; going back to an older one would have `{name}` publish results twice, so put back a copy of it, or delete all of them to start afresh"
            )
            .into());
        }
        tracing::warn!(
            "going back to checkpoint {} in {place}, since {damage}",
            last.number
        );
    }
    tracing::info!("going on from checkpoint {} in {place}", last.number);
    Ok((archive, chain))
}

/// Holds a checkpoint against the components as they are now.
struct Fit<'a> {
    keeping: &'a Keeping,
    place: String,
    chain: &'a [Checkpoint],
}

impl Fit<'_> {
    fn last(&self) -> &Checkpoint {
        self.chain.last().expect("a chain ends with its checkpoint")
    }

    fn check_removed(&self, layouts: &[Layout]) -> Result<()> {
        let mut stored = self.last().components.iter().map(|saved| &saved.layout);
        let is_lost = |old: &&Layout| {
            !old.shape.is_empty()
                && layouts.iter().all(|new| new.name != old.name)
                && !self.keeping.forget.contains(&old.name)
        };
        stored.find(is_lost).map_or(Ok(()), |Layout { name, .. }| {
            Err(format!(
                "the checkpoint in {} has state for `{name}`, which this topology lacks; give the component its old name, drop the state with `forget`, or keep checkpoints elsewhere",
                self.place
            )
            .into())
        })
    }

    /// Whether a component takes over what was saved under its name.
    fn inherits(
        &self,
        member: &Member<'_>,
        new: &Layout,
        route: &Route,
        saved: &Saved,
    ) -> Result<bool> {
        let old = &saved.layout;
        let is_per_task = member.has_own_state() || route.owner == Owner::Each;
        let is_moved =
            is_per_task && (saved.tasks.len() != member.tasks.len() || old.route != new.route);
        match old.shape == new.shape {
            true => Ok(!(is_moved && self.keeping.forget.contains(&new.name))),
            false if old.shape.is_empty() || self.keeping.forget.contains(&new.name) => Ok(false),
            false if self.keeping.migrate.contains(&new.name) => Ok(true),
            false => Err(format!(
                "its state has changed: the checkpoint in {} has `{}`, and now it is `{}`; change it back, use `migrate` if serde can read the one as the other, or drop the state with `forget`",
                self.place, old.shape, new.shape
            )
            .into()),
        }
    }

    fn legacy(&self, member: &Member<'_>, layout: &Layout, route: Route) -> Result<Legacy> {
        let last = self.last();
        let saved_in = |checkpoint| Checkpoint::saved(checkpoint, &layout.name);
        let mut saved = saved_in(last);
        if let Some(found) = saved
            && !self.inherits(member, layout, &route, found)?
        {
            saved = None;
        }
        let parts_of = |task| {
            self.chain
                .iter()
                .filter_map(|file| saved_in(file)?.tasks.get(task))
                .cloned()
                .collect()
        };
        Ok(Legacy {
            checkpoint: CheckpointId {
                series: last.series,
                number: last.number,
            },
            place: self.place.clone(),
            tasks: (0..saved.map_or(0, |saved| saved.tasks.len()))
                .map(parts_of)
                .collect(),
            old_route: saved
                .map_or(&layout.route, |saved| &saved.layout.route)
                .clone(),
            route,
            hasher: KeyHasher::of_bolt(last.seed, &layout.name),
        })
    }
}

//! What follows for each component from those around it: event time, and the state that it feeds.

use super::builder::Built;
use super::port::Link;
use crate::checkpoint::Role;
use crate::error::{Error, Place, RunError};
use crate::executor::task::Profile;
use crate::run::shared::Duties;

/// A component whose tasks have been built.
pub(crate) struct Member<'run> {
    /// That of its first task.
    pub place: Place,
    pub tasks: Vec<Box<dyn Built<'run> + 'run>>,
    pub profile: Profile,
    pub role: Option<Role>,
    /// As they are if the run takes checkpoints.
    pub duties: Duties,
}

impl<'run> Member<'run> {
    pub fn new(
        place: Place,
        mut tasks: Vec<Box<dyn Built<'run> + 'run>>,
    ) -> Result<Self, RunError> {
        let profile = tasks[0].profile();
        let profile = profile.map_err(|cause| RunError::at(place, None, cause))?;
        let role = tasks[0].participant().map(|own| own.role());
        let mut member = Self {
            place,
            tasks,
            profile,
            role,
            duties: Duties::default(),
        };
        member.duties.guards_state =
            !place.is_spout && (profile.has_tables || member.has_own_state());
        member.duties.has_position = place.is_spout && member.role == Some(Role::State);
        Ok(member)
    }

    pub fn has_own_state(&self) -> bool {
        self.role
            .as_ref()
            .is_some_and(|role| *role != Role::Stateless)
    }

    pub fn sends_time(&self) -> bool {
        self.profile.makes_time || self.duties.has_event_time
    }

    pub fn refuse(&self, cause: impl Into<Error>) -> RunError {
        RunError::at(self.place, None, cause)
    }
}

/// Each member comes after all that feed it.
pub(super) fn survey(members: &mut [Member<'_>], links: &[Link]) -> Result<(), RunError> {
    let mut links: Vec<_> = links.iter().collect();
    links.sort_by_key(|link| link.from);
    for link in &links {
        let (from, to) = (&members[link.from], &members[link.to]);
        if to.profile.needs_time && !from.sends_time() {
            return Err(to.refuse(format!(
                "it goes by event time, but no watermarks come from `{}`; add `event_time(field)` to the attribute of the component that first emits the time",
                from.place.component
            )));
        }
        members[link.to].duties.has_event_time |= members[link.from].sends_time();
    }
    for link in links.iter().rev() {
        let to = members[link.to].duties;
        members[link.from].duties.feeds_state |= to.guards_state || to.feeds_state;
    }
    Ok(())
}

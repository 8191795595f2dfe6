//! The `group.instance.id` that lets a restarted process replace its dead member at once.
//!
//! It must be the same after a crash yet differ between live copies. So a member takes the
//! lowest free seat on its machine.

use super::seat::{Seat, digest, machine};

pub(super) struct Identity {
    pub id: String,
    _seat: Seat,
}

impl Identity {
    /// `None` where there are no seats; a dead member then has to expire.
    pub fn take(group: &str) -> Option<Self> {
        let scope = digest((machine()?, group));
        (0..1024).find_map(|number| {
            let id = format!("stormy-{scope:x}-{number}");
            Seat::take(&id).map(|_seat| Self { id, _seat })
        })
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn live_members_differ_and_a_successor_gets_the_freed_id() {
        let group = format!("seats-{}", std::process::id());
        let take = || Identity::take(&group).unwrap();
        let (first, second) = (take(), take());
        assert_ne!(first.id, second.id);
        let freed = first.id.clone();
        drop(first);
        assert_eq!(take().id, freed);
    }
}

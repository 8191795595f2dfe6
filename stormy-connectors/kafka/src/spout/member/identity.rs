//! The `group.instance.id` that lets a restarted process replace its dead member at once.
//!
//! It must be the same after a crash yet differ between live copies. So a member takes the
//! lowest free seat on its machine, and the kernel frees the seat when the process dies.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::spout::subscription::{Resume, Subscription};

pub(super) struct Identity {
    pub id: String,
    _seat: Option<Seat>,
}

impl Identity {
    /// `None` where there are no seats; a dead member then has to expire.
    pub fn of(subscription: &Subscription) -> Option<Self> {
        if subscription.resume == Resume::Replay {
            // All copies share this one, so the newest fences the others.
            let id = format!("stormy-sole-{:x}", digest(&subscription.topics));
            return Some(Self { id, _seat: None });
        }
        let (id, seat) = take_seat(&subscription.group)?;
        Some(Self {
            id,
            _seat: Some(seat),
        })
    }
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// A name in the abstract socket namespace. Nothing is sent or read on it.
#[cfg(target_os = "linux")]
type Seat = std::os::unix::net::UnixDatagram;

#[cfg(target_os = "linux")]
fn take_seat(group: &str) -> Option<(String, Seat)> {
    use std::fs;
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::net::SocketAddr;

    // Names are unique within one network namespace of one boot, so those identify the machine.
    let boot = fs::read("/proc/sys/kernel/random/boot_id").ok()?;
    let namespace = fs::read_link("/proc/self/ns/net").ok()?;
    let scope = digest((boot, namespace, group));
    (0..1024).find_map(|number| {
        let id = format!("stormy-{scope:x}-{number}");
        let seat = Seat::bind_addr(&SocketAddr::from_abstract_name(&id).ok()?).ok()?;
        Some((id, seat))
    })
}

#[cfg(not(target_os = "linux"))]
type Seat = ();

#[cfg(not(target_os = "linux"))]
fn take_seat(_: &str) -> Option<(String, Seat)> {
    None
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn live_members_differ_and_a_successor_gets_the_freed_id() {
        let group = format!("seats-{}", std::process::id());
        let (first, second) = (take_seat(&group).unwrap(), take_seat(&group).unwrap());
        assert_ne!(first.0, second.0);
        let freed = first.0.clone();
        drop(first);
        assert_eq!(take_seat(&group).unwrap().0, freed);
    }
}

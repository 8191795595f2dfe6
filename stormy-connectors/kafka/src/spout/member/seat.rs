//! Names that one process on a machine can hold, and that the kernel frees when it dies.

use std::hash::{DefaultHasher, Hash, Hasher};

pub(super) use self::system::{Seat, machine};

pub(super) fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

#[cfg(target_os = "linux")]
mod system {
    use std::fs;
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::net::{SocketAddr, UnixDatagram};

    /// A name in the abstract socket namespace. Nothing is sent or read on it.
    pub struct Seat {
        _socket: UnixDatagram,
    }

    impl Seat {
        pub fn take(name: &str) -> Option<Self> {
            let socket = UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(name).ok()?);
            socket.ok().map(|_socket| Self { _socket })
        }

        pub fn is_taken(name: &str) -> bool {
            SocketAddr::from_abstract_name(name)
                .and_then(|address| UnixDatagram::unbound()?.connect_addr(&address))
                .is_ok()
        }
    }

    /// Names are unique within one network namespace of one boot, so those identify the machine.
    pub fn machine() -> Option<u64> {
        let boot = fs::read("/proc/sys/kernel/random/boot_id").ok()?;
        let namespace = fs::read_link("/proc/self/ns/net").ok()?;
        Some(super::digest((boot, namespace)))
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    pub struct Seat;

    impl Seat {
        pub fn take(_: &str) -> Option<Self> {
            None
        }

        pub fn is_taken(_: &str) -> bool {
            false
        }
    }

    pub fn machine() -> Option<u64> {
        None
    }
}

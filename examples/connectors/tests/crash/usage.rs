//! What a process takes of its machine.

use std::fs;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Usage {
    pub resident_kib: usize,
    /// What is allocated now, which shows a leak that memory freed after a backlog would hide.
    pub heap_kib: usize,
    pub threads: usize,
    pub handles: usize,
}

impl Usage {
    /// Of this process.
    pub fn now() -> Self {
        let status = fs::read_to_string("/proc/self/status").unwrap();
        let field = |name| {
            let mut words = status.split_whitespace().skip_while(|word| *word != name);
            words.nth(1).unwrap().parse().unwrap()
        };
        // SAFETY: it takes no arguments, and locks each arena while it reads it.
        let heap = unsafe { libc::mallinfo2() };
        Self {
            resident_kib: field("VmRSS:"),
            heap_kib: (heap.uordblks + heap.hblkhd) / 1024,
            threads: field("Threads:"),
            handles: fs::read_dir("/proc/self/fd").unwrap().count(),
        }
    }

    pub fn median(samples: &[Self]) -> Self {
        let median = |figure: fn(&Self) -> usize| {
            let mut figures = Vec::from_iter(samples.iter().map(figure));
            *figures.select_nth_unstable(samples.len() / 2).1
        };
        Self {
            resident_kib: median(|it| it.resident_kib),
            heap_kib: median(|it| it.heap_kib),
            threads: median(|it| it.threads),
            handles: median(|it| it.handles),
        }
    }
}

//! A process's own memory.

use std::io;

/// The most that it has had resident. `getrusage` would count what its parent had before the `exec`.
pub fn peak_bytes() -> io::Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let kibibytes = line.and_then(|line| line.trim().strip_suffix(" kB")?.parse::<f64>().ok());
    Ok(1024.0 * kibibytes.ok_or_else(|| io::Error::other("the kernel reports no peak"))?)
}

//! A line at the foot of the terminal, which makes way for whatever else stormy writes there.

use std::io::{self, IsTerminal, Write};
use std::sync::{LazyLock, Mutex, PoisonError};

const ERASE: &str = "\r\x1b[2K";

static IS_SHOWN: Mutex<bool> = Mutex::new(false);

/// Padding the line to the terminal's width sends a stray `println!` to the next one.
#[cfg(feature = "cli")]
pub(crate) fn show(text: &str) {
    let size = terminal_size::terminal_size_of(io::stderr());
    let width = size.map_or(80, |(width, _)| usize::from(width.0));
    let mut is_shown = IS_SHOWN.lock().unwrap_or_else(PoisonError::into_inner);
    _ = io::stderr().write_all(format!("{ERASE}{text:width$.width$}").as_bytes());
    *is_shown = true;
}

pub(crate) fn erase() {
    let mut is_shown = IS_SHOWN.lock().unwrap_or_else(PoisonError::into_inner);
    if std::mem::take(&mut *is_shown) {
        _ = io::stderr().write_all(ERASE.as_bytes());
    }
}

/// Output that goes to a file or a pipe leaves the line alone.
pub(crate) fn erase_before_stdout() {
    static IS_TERMINAL: LazyLock<bool> = LazyLock::new(|| io::stdout().is_terminal());
    if *IS_TERMINAL {
        erase();
    }
}

//! The command line and the dashboard, through the program `shop`.

#[cfg(feature = "browser-tests")]
mod browser;
mod ending;
mod server;
mod settings;
mod subcommands;
mod support;

//! What a row's `measure` function works with.

use std::process::Command;

use anyhow::Result;
use stormy_test_servers::Server;
use tempfile::TempDir;

use crate::comparison::{Comparison, Sample};
use crate::program::Program;
use crate::row::Row;

pub struct Bench {
    row: &'static Row,
    rounds: usize,
    servers: Vec<(&'static str, Server)>,
    scratch: TempDir,
}

impl Bench {
    /// Starts the row's servers, which run until this is dropped.
    pub fn new(row: &'static Row, rounds: usize) -> Result<Self> {
        let servers = row
            .servers
            .iter()
            .map(|service| (service.variable, Server::up(service.name)))
            .collect();
        Ok(Self {
            row,
            rounds,
            servers,
            scratch: TempDir::new()?,
        })
    }

    pub fn row(&self) -> &'static Row {
        self.row
    }

    /// A command for `program`, with the addresses of the row's servers in its environment.
    /// It runs in a directory that is deleted after the row.
    pub fn command(&self, program: Program) -> Command {
        let mut command = program.command();
        command.current_dir(&self.scratch);
        for (variable, server) in &self.servers {
            command.env(variable, server.export(variable));
        }
        command
    }

    /// Runs the two sides in turn and checks that all their answers are the same.
    pub fn compare(
        &self,
        stormy: impl FnMut() -> Result<Sample>,
        peer: impl FnMut() -> Result<Sample>,
    ) -> Result<Comparison> {
        Comparison::of(self.row.unit, self.rounds, stormy, peer)
    }
}

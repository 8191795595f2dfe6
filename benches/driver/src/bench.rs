//! What a row's `measure` function works with.

use std::process::Command;

use anyhow::Result;
use stormy_test_servers::Server;

use crate::comparison::{Comparison, Sample};
use crate::program::Program;
use crate::row::{Row, Unit};

pub struct Bench {
    unit: Unit,
    rounds: usize,
    servers: Vec<(&'static str, Server)>,
}

impl Bench {
    /// Starts the row's servers, which run until this is dropped.
    pub fn new(row: &Row, rounds: usize) -> Self {
        let servers = row
            .servers
            .iter()
            .map(|service| (service.variable, Server::up(service.name)))
            .collect();
        Self {
            unit: row.unit,
            rounds,
            servers,
        }
    }

    /// A command for `program`, with the addresses of the row's servers in its environment.
    pub fn command(&self, program: Program) -> Command {
        let mut command = program.command();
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
        Comparison::of(self.unit, self.rounds, stormy, peer)
    }
}

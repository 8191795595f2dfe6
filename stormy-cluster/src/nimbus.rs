//! The calls to Storm's master. Field numbers are those of its `storm.thrift`.

use std::io;
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use stormy::Result;

use crate::rpc::{Client, Value};

const DEFAULT_PORT: u16 = 6627;
const CONNECTING: Duration = Duration::from_secs(5);
/// A submission copies the jar into Storm's store before it is answered.
const ANSWERING: Duration = Duration::from_secs(120);
/// Nimbus takes messages of up to 1 MiB.
const CHUNK: usize = 512 << 10;

pub struct Nimbus {
    address: String,
    client: Client,
    socket: TcpStream,
}

pub struct Summary {
    pub id: String,
    pub name: String,
    pub tasks: i32,
    pub workers: i32,
    pub uptime: i32,
    pub status: String,
}

impl Nimbus {
    /// Goes on to the leader, if that is another and can be reached.
    pub fn connect(address: &str) -> Result<Self> {
        let mut nimbus = Self::open(address)
            .map_err(|error| format!("cannot reach Nimbus at {address}: {error}"))?;
        let leader = nimbus.call("getLeader", [])?;
        let leader = Self::open(&format!(
            "{}:{}",
            leader.field(1).text(),
            leader.field(2).int()
        ));
        let nimbus = leader.unwrap_or(nimbus);
        nimbus.socket.set_read_timeout(Some(ANSWERING))?;
        Ok(nimbus)
    }

    fn open(address: &str) -> io::Result<Self> {
        let candidates = match address.contains(':') {
            true => address.to_socket_addrs()?,
            false => (address, DEFAULT_PORT).to_socket_addrs()?,
        };
        let mut socket = Err(io::Error::other("the name has no address"));
        for candidate in candidates {
            socket = socket.or_else(|_| TcpStream::connect_timeout(&candidate, CONNECTING));
        }
        let socket = socket?;
        // Short at first, in case something else listens there.
        socket.set_read_timeout(Some(2 * CONNECTING))?;
        socket.set_write_timeout(Some(ANSWERING))?;
        Ok(Self {
            address: address.into(),
            client: Client::new(socket.try_clone()?)?,
            socket,
        })
    }

    fn call<const N: usize>(&mut self, method: &str, arguments: [Value; N]) -> Result<Value> {
        let address = &self.address;
        let cause = match self.client.call(method, &Value::of(arguments)) {
            Ok(Ok(result)) => return Ok(result),
            Ok(Err(exception)) => {
                return Err(format!(
                    "Nimbus at {address} refused `{method}`: {}",
                    exception.field(1).text()
                )
                .into());
            }
            Err(thrift::Error::Transport(error)) => error.message,
            Err(thrift::Error::Protocol(error)) => error.message,
            Err(thrift::Error::Application(error)) => error.message,
            Err(error) => error.to_string(),
        };
        Err(format!("Nimbus at {address} did not answer `{method}`: {cause}").into())
    }

    pub fn topologies(&mut self) -> Result<Vec<Summary>> {
        let summary = |it: &Value| Summary {
            id: it.field(1).text(),
            name: it.field(2).text(),
            tasks: it.field(3).int(),
            workers: it.field(5).int(),
            uptime: it.field(6).int(),
            status: it.field(7).text(),
        };
        Ok(self
            .call("getTopologySummaries", [])?
            .items()
            .iter()
            .map(summary)
            .collect())
    }

    /// Returns where Nimbus has put it.
    pub fn upload(&mut self, jar: &[u8]) -> Result<String> {
        let location = self.call("beginFileUpload", [])?.text();
        for chunk in jar.chunks(CHUNK) {
            self.call(
                "uploadChunk",
                [location[..].into(), Value::Bytes(chunk.into())],
            )?;
        }
        self.call("finishFileUpload", [location[..].into()])?;
        Ok(location)
    }

    pub fn submit(&mut self, name: &str, jar: &str, settings: &str, topology: Value) -> Result<()> {
        self.call(
            "submitTopology",
            [name.into(), jar.into(), settings.into(), topology],
        )
        .map(drop)
    }

    pub fn kill(&mut self, name: &str, wait: u16) -> Result<()> {
        self.call(
            "killTopologyWithOpts",
            [name.into(), Value::of([wait.into()])],
        )
        .map(drop)
    }

    pub fn set_active(&mut self, name: &str, is_active: bool) -> Result<()> {
        self.call(
            if is_active { "activate" } else { "deactivate" },
            [name.into()],
        )
        .map(drop)
    }

    pub fn rebalance(&mut self, name: &str, workers: u16, wait: u16) -> Result<()> {
        self.call(
            "rebalance",
            [name.into(), Value::of([wait.into(), workers.into()])],
        )
        .map(drop)
    }
}

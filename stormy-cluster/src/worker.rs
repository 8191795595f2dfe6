//! This program as the child of a Storm worker.

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;
use std::{process, thread};

use serde::Deserialize;
use stormy::cli::{Action, Runner};
use stormy::remote::{Letterbox, Post, Worker};
use stormy::{Control, Report, Result, Topology};

use crate::jar::VETTED;
use crate::nimbus::Nimbus;
use crate::pipe::{self, Outlet, Packet};

/// How often an inactive topology's leader asks whether Storm is about to end its workers.
const ASKING: Duration = Duration::from_millis(250);

/// What the bridge says first.
#[derive(Deserialize)]
struct Greeting {
    address: u32,
    leader: u32,
    tasks: Vec<(String, usize)>,
    topology: String,
    nimbus: Vec<String>,
}

pub fn action(resources: &Path) -> Result<Action> {
    // The launch script has put the pipes there.
    let mut input = BufReader::with_capacity(256 << 10, File::open("/dev/fd/3")?);
    let outlet = Outlet::new(File::options().write(true).open("/dev/fd/4")?);
    let Packet::Greeting(greeting) = pipe::read(&mut input)? else {
        return Err("the bridge did not begin with a greeting".into());
    };
    let greeting: Greeting = serde_json::from_slice(&greeting)?;
    // Frames until then are for an earlier process, or will be sent again.
    while pipe::read(&mut input)? != Packet::Activation(true) {}
    let post = Post {
        address: greeting.address,
        leader: greeting.leader,
        tasks: greeting.tasks.clone(),
        vetted: serde_json::from_slice(&fs::read(resources.join(VETTED))?)?,
    };
    // From here on the process ends with its worker, even while the program's own code is connecting.
    let (link, links) = std::sync::mpsc::channel();
    let is_active = Arc::new(AtomicBool::new(true));
    let listener = Listener {
        link: None,
        links,
        is_active: Arc::clone(&is_active),
    };
    thread::Builder::new()
        .name("stormy-pipe".into())
        .spawn(move || listener.listen(input))?;

    Ok(Action::run(
        move |topology: Topology<'_, '_>, runner: Runner| -> Result<Report> {
            let (control, is_leader) = (topology.control(), post.address == post.leader);
            let (worker, letterbox) = Worker::new(topology, post, outlet.clone());
            _ = link.send((letterbox, control.clone()));
            if is_leader {
                let (control, is_active) = (control.clone(), Arc::clone(&is_active));
                thread::Builder::new()
                    .name("stormy-nimbus".into())
                    .spawn(move || stop_when_doomed(&greeting, &is_active, &control))?;
            }
            let report = runner.watch_over(&control, || Ok(worker.run()?));
            let report = report.inspect_err(|error| _ = outlet.report(&error.to_string()))?;
            // The bridge starts again whatever exits, which is right only after a stop for a rebalance.
            tracing::info!(target: "stormy", "the run has ended: {:?}", report.ending);
            while is_active.load(SeqCst) || report.ending != stormy::Ending::Stopped {
                thread::sleep(ASKING);
            }
            Ok(report)
        },
    ))
}

struct Listener {
    /// Once the topology has been built.
    link: Option<(Letterbox, Control)>,
    links: std::sync::mpsc::Receiver<(Letterbox, Control)>,
    is_active: Arc<AtomicBool>,
}

impl Listener {
    fn listen(mut self, mut input: impl Read) {
        let mut is_paused = false;
        let error = loop {
            let packet = match pipe::read(&mut input) {
                Ok(packet) => packet,
                Err(error) => break error,
            };
            self.link = self.link.or_else(|| self.links.try_recv().ok());
            match (packet, &self.link) {
                (Packet::Frame(frame), Some((letterbox, _))) => letterbox.deliver(frame),
                (Packet::Activation(is_active), _) => self.is_active.store(is_active, SeqCst),
                _ => {}
            }
            if let Some((_, control)) = self
                .link
                .as_ref()
                .filter(|_| is_paused == self.is_active.load(SeqCst))
            {
                is_paused = !is_paused;
                if is_paused {
                    control.pause()
                } else {
                    control.resume()
                }
            }
        };
        if error.kind() != io::ErrorKind::UnexpectedEof {
            tracing::error!(target: "stormy", "cannot read from the Storm worker: {error}");
        }
        process::exit(1);
    }
}

/// Storm tells a topology only that it is inactive. If that is on the way to a kill or a rebalance, this
/// has it drain, publish and take a last checkpoint while there is time.
fn stop_when_doomed(greeting: &Greeting, is_active: &AtomicBool, control: &Control) {
    let is_doomed = |address: &String| {
        let topologies = Nimbus::connect(address).and_then(|mut nimbus| nimbus.topologies());
        let mut ours = topologies
            .into_iter()
            .flatten()
            .filter(|it| it.id == greeting.topology);
        ours.next()
            .map(|it| it.status == "KILLED" || it.status == "REBALANCING")
    };
    while is_active.load(SeqCst) || greeting.nimbus.iter().find_map(is_doomed) != Some(true) {
        thread::sleep(ASKING);
    }
    control.stop();
}

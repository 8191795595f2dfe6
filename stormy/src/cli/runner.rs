//! Runs a topology in this process, and stops it on a signal or after its duration.

use std::cell::Cell;
use std::net::SocketAddr;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;
use std::{io, thread};

use signal_hook::consts::{SIGINT, SIGTERM};

use super::Interrupted;
use super::progress::Progress;
use super::settings::Settings;
use crate::error::Result;
use crate::{CheckpointReport, Control, Ending, Report, Topology};

const POLL: Duration = Duration::from_millis(100);

/// Runs a topology as the command does by default. See [`Action::Run`](super::Action::Run).
#[derive(Debug)]
pub struct Runner {
    duration: Option<Duration>,
    ui: Option<SocketAddr>,
    interruption: Rc<Cell<Option<Interrupted>>>,
}

impl Runner {
    pub(super) fn new(settings: &Settings, interruption: Rc<Cell<Option<Interrupted>>>) -> Self {
        Self {
            duration: settings.duration,
            ui: settings.ui,
            interruption,
        }
    }

    /// Runs it to its end, with signals, `--duration`, `--ui` and the progress line.
    pub fn run(self, topology: Topology<'_, '_>) -> Result<Report> {
        let _dashboard = self.ui.map(|at| serve(&topology, at)).transpose()?;
        self.watch_over(&topology.control(), || Ok(topology.run()?))
    }

    /// Like [`run`](Self::run) without `--ui`, for another way to run the topology that `control` steers.
    pub fn watch_over(
        self,
        control: &Control,
        run: impl FnOnce() -> Result<Report>,
    ) -> Result<Report> {
        let signals = Signals::catch()?;
        let mut progress = Progress::default();
        let outcome = thread::scope(|scope| -> Result<_> {
            let (_running, ended) = mpsc::channel();
            let watch = || watch(control, self.duration, &signals, &mut progress, ended);
            (thread::Builder::new().name("stormy-command".into())).spawn_scoped(scope, watch)?;
            run()
        });
        signals.quit_on_next();
        progress.close(control, outcome.as_ref().ok());
        if let (Some(signal), Ok(report)) = (signals.received(), &outcome)
            && report.ending == Ending::Stopped
        {
            // A source that keeps its own position, or has none, loses nothing by a stop.
            let mut tasks = control.0.roster().tasks.iter();
            if let Some(CheckpointReport { number, .. }) = report.checkpoint {
                tracing::info!(target: "stormy", "stopped at checkpoint {number}, from which the next run goes on");
            } else if tasks.any(|task| task.duties.has_position) {
                self.interruption.set(Some(Interrupted { signal }));
            }
        }
        outcome
    }
}

fn watch(
    control: &Control,
    duration: Option<Duration>,
    signals: &Signals,
    bar: &mut Progress,
    ended: Receiver<()>,
) {
    let mut was_asked = false;
    while ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
        // A poll later, since `timeout` and others send one signal both to a process and its group.
        if was_asked && !signals.quit_on_next() {
            tracing::info!(target: "stormy", "draining; a second signal quits at once");
        }
        was_asked = signals.received().is_some();
        let uptime = control
            .0
            .roster
            .get()
            .map_or(Duration::ZERO, |it| control.0.clock.now() - it.began);
        let is_time = duration.is_some_and(|duration| uptime >= duration);
        if (was_asked || is_time) && !control.is_stopping() {
            control.stop();
        }
        bar.update(control, uptime);
    }
}

#[cfg(feature = "dashboard")]
fn serve(topology: &Topology<'_, '_>, address: SocketAddr) -> Result<impl Sized + use<>> {
    let dashboard = crate::dashboard::Dashboard::serve(topology, address)?;
    tracing::info!(target: "stormy", "the dashboard is at http://{}/", dashboard.address());
    Ok(dashboard)
}

#[cfg(not(feature = "dashboard"))]
fn serve(_: &Topology<'_, '_>, _: SocketAddr) -> Result<()> {
    Err(super::Refused("ui: build with stormy's feature `dashboard` to use this".into()).into())
}

#[derive(Default)]
struct Signals {
    /// The number of the last one, or zero.
    last: Arc<AtomicUsize>,
    quits: Arc<AtomicBool>,
}

impl Signals {
    fn catch() -> io::Result<Self> {
        let signals = Self::default();
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register_conditional_default(signal, Arc::clone(&signals.quits))?;
            signal_hook::flag::register_usize(signal, Arc::clone(&signals.last), signal as usize)?;
        }
        Ok(signals)
    }

    fn received(&self) -> Option<u8> {
        Some(self.last.load(SeqCst) as u8).filter(|&signal| signal != 0)
    }

    /// Says whether that was so already.
    fn quit_on_next(&self) -> bool {
        self.quits.swap(true, SeqCst)
    }
}

//! A read-only web server for one run: the dashboard at `/`, `/metrics` and `/healthz`.
//!
//! This needs the feature `dashboard`.

mod history;
mod routes;
mod view;

use std::net::SocketAddr;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, oneshot};

use self::routes::Site;
use crate::Topology;
use crate::error::Result;

/// Visitors must not use up the file descriptors that the topology needs.
const MOST_CONNECTIONS: usize = 128;

/// Serves a run's dashboard on a thread of its own, until it is dropped.
///
/// ```
/// use stormy::dashboard::Dashboard;
/// use stormy::prelude::*;
///
/// let topology = topology! {
///     spout lines = Lines::text("rain");
///     bolt print = Print::new();
///
///     lines -> shuffle -> print;
/// };
/// let dashboard = Dashboard::serve(&topology, "127.0.0.1:0".parse()?)?;
/// println!("see http://{}/", dashboard.address());
/// topology.run()?;
/// # Ok::<(), stormy::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "dropping it stops the server"]
pub struct Dashboard {
    address: SocketAddr,
    server: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Dashboard {
    /// Starts serving a topology whose numbers of tasks are settled. Port 0 takes any free port.
    ///
    /// There is no login, and recent errors show tuples, so think before going beyond loopback.
    pub fn serve(topology: &Topology<'_, '_>, address: SocketAddr) -> Result<Self> {
        let listener = std::net::TcpListener::bind(address)
            .map_err(|error| format!("cannot serve the dashboard at {address}: {error}"))?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        let site = Arc::new(Site::new(topology, address)?);
        let (stop, stopped) = oneshot::channel();
        let body = move || {
            if let Err(error) = serve_until(stopped, listener, site) {
                tracing::error!("cannot serve the dashboard: {error}");
            }
        };
        let thread = thread::Builder::new().name("stormy-dashboard".into());
        Ok(Self {
            address,
            server: Some((stop, thread.spawn(body)?)),
        })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

impl Drop for Dashboard {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.server.take() {
            drop(stop);
            _ = thread.join();
        }
    }
}

fn serve_until(
    stopped: oneshot::Receiver<()>,
    listener: std::net::TcpListener,
    site: Arc<Site>,
) -> std::io::Result<()> {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_all().build()?.block_on(async {
        tokio::spawn(accept(TcpListener::from_std(listener)?, Arc::clone(&site)));
        tokio::spawn(async move {
            loop {
                site.sample();
                tokio::time::sleep(history::PERIOD).await;
            }
        });
        _ = stopped.await;
        Ok(())
    })
}

async fn accept(listener: TcpListener, site: Arc<Site>) {
    let places = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    while let Ok(place) = Arc::clone(&places).acquire_owned().await {
        let stream = match listener.accept().await {
            Ok((stream, _)) => stream,
            Err(error) => {
                tracing::warn!("the dashboard cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_secs(1)).await;
                continue;
            }
        };
        let site = Arc::clone(&site);
        let answer = service_fn(move |request| std::future::ready(site.answer(&request)));
        tokio::spawn(async move {
            // With a timer, hyper closes a connection that has been silent for 30 seconds.
            let mut http = http1::Builder::new();
            let http = http.timer(TokioTimer::new());
            _ = http.serve_connection(TokioIo::new(stream), answer).await;
            drop(place);
        });
    }
}

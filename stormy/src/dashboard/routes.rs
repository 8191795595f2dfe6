//! Answers requests. None of them changes anything.

use std::net::{IpAddr, SocketAddr};
use std::sync::{Mutex, MutexGuard, PoisonError};

use hyper::http::uri::Authority;
use hyper::{Method, Request, Response, StatusCode, header, http};
use serde_json::{Value, json};

use super::history::History;
use super::view;
use crate::error::Result;
use crate::{Control, Topology};

const TEXT: &str = "text/plain; charset=utf-8";
const JSON: &str = "application/json";
const PROMETHEUS: &str = "text/plain; version=0.0.4; charset=utf-8";

const STYLE: &str = concat!(
    include_str!("vendor/uPlot.min.css"),
    include_str!("page/style.css"),
);
const SCRIPT: &str = concat!(
    include_str!("vendor/dagre.min.js"),
    "\n",
    include_str!("vendor/uPlot.iife.min.js"),
    "\n",
    include_str!("page/dom.js"),
    include_str!("page/format.js"),
    include_str!("page/graph.js"),
    include_str!("page/charts.js"),
    include_str!("page/summary.js"),
    include_str!("page/tables.js"),
    include_str!("page/main.js"),
);

pub(super) struct Site {
    control: Control,
    outline: Value,
    /// Tells the page when another run has taken over the address.
    run: u32,
    history: Mutex<History>,
    is_on_loopback: bool,
}

impl Site {
    pub fn new(topology: &Topology<'_, '_>, address: SocketAddr) -> Result<Self> {
        let program = std::env::current_exe().unwrap_or_default();
        let mut outline = json!(topology.outline()?);
        let run = fastrand::u32(..);
        outline["name"] = json!(program.file_stem().unwrap_or_default().to_string_lossy());
        outline["run"] = json!(run);
        Ok(Self {
            control: topology.control(),
            outline,
            run,
            history: Mutex::default(),
            is_on_loopback: address.ip().is_loopback(),
        })
    }

    fn history(&self) -> MutexGuard<'_, History> {
        self.history.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn sample(&self) {
        self.history().add(self.control.metrics());
    }

    pub fn answer<B>(&self, request: &Request<B>) -> http::Result<Response<String>> {
        let reply = |kind| {
            Response::builder()
                .header(header::CONTENT_TYPE, kind)
                .header(header::CACHE_CONTROL, "no-store")
                .header(header::X_CONTENT_TYPE_OPTIONS, "nosniff")
        };
        let text = |status, text: &str| reply(TEXT).status(status).body(format!("{text}\n"));
        if self.is_on_loopback && !is_addressed_directly(request) {
            return text(StatusCode::FORBIDDEN, "use localhost or an IP address");
        }
        if !matches!(*request.method(), Method::GET | Method::HEAD) {
            let refusal = reply(TEXT).status(StatusCode::METHOD_NOT_ALLOWED);
            return (refusal.header(header::ALLOW, "GET, HEAD")).body("read-only\n".into());
        }
        match request.uri().path() {
            "/" => page(reply("text/html; charset=utf-8")),
            "/api/outline" => reply(JSON).body(self.outline.to_string()),
            "/api/state" => reply(JSON).body(self.state(request.uri().query()).to_string()),
            "/metrics" => {
                let now = self.control.metrics();
                reply(PROMETHEUS).body(now.prometheus(&self.history().lately(&now)))
            }
            "/healthz" => match self.control.metrics().health {
                health if health.is_sound() => text(StatusCode::OK, &health.to_string()),
                health => text(StatusCode::SERVICE_UNAVAILABLE, &health.to_string()),
            },
            _ => text(StatusCode::NOT_FOUND, "try /, /metrics or /healthz"),
        }
    }

    /// The figures of the moment, and the points of history that the page lacks.
    fn state(&self, query: Option<&str>) -> Value {
        let after = query.and_then(|query| query.strip_prefix("after=")?.parse().ok());
        let (now, history) = (self.control.metrics(), self.history());
        let mut state = view::state(&now, &history.lately(&now));
        state["points"] = json!(history.points_after(after.unwrap_or(0)));
        state["run"] = json!(self.run);
        state
    }
}

/// A web site could otherwise point a name of its own at loopback, and read the dashboard from a browser.
fn is_addressed_directly<B>(request: &Request<B>) -> bool {
    request.headers().get(header::HOST).is_none_or(|host| {
        Authority::try_from(host.as_bytes()).is_ok_and(|authority| {
            let host = authority.host().trim_matches(['[', ']']);
            host.eq_ignore_ascii_case("localhost") || host.parse::<IpAddr>().is_ok()
        })
    })
}

/// The policy lets it run its own script, and fetch from its own server, and nothing else.
fn page(reply: http::response::Builder) -> http::Result<Response<String>> {
    let nonce = format!("{:032x}", fastrand::u128(..));
    let policy = format!(
        "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; \
         connect-src 'self'; img-src data:; base-uri 'none'"
    );
    let page = format!(
        "{}<style nonce=\"{nonce}\">{STYLE}</style>\n<script nonce=\"{nonce}\">{SCRIPT}</script>\n",
        include_str!("page/index.html"),
    );
    (reply.header(header::CONTENT_SECURITY_POLICY, policy)).body(page)
}

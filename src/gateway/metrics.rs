//! Counts what the gateway does, in Prometheus's text format.
//!
//! Every label is a checked name or a fixed word, so none needs escaping.

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use super::Gateway;
use crate::backends::upstream::Condition;
use crate::catalog::ServerHealth;
use crate::model::names::{RoleName, TenantName, ToolName};
use crate::sys::sync::lock;

/// Tools come and go with their files. Past this, new ones are counted without their name.
const MAX_SERIES: usize = 10_000;
const BUCKET_SECONDS: [f64; 12] =
    [0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 5.0, 30.0, 300.0, f64::INFINITY];

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CallLabels {
    pub(crate) tenant: TenantName,
    pub(crate) role: RoleName,
    /// `None` for a name that the role does not serve, which a caller could vary without end.
    pub(crate) tool: Option<ToolName>,
    pub(crate) outcome: &'static str,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Counter {
    AuthFailures,
    BlockedConnections,
    WebhookFailures,
}

const COUNTERS: [(Counter, &str, &str); 3] = [
    (Counter::AuthFailures, "auth_failures_total", "Requests refused for their token."),
    (
        Counter::BlockedConnections,
        "blocked_connections_total",
        "Hosts that a host list refused, each once for a call.",
    ),
    (
        Counter::WebhookFailures,
        "webhook_failures_total",
        "Approvals that the webhook was not told of.",
    ),
];

#[derive(Default)]
pub(crate) struct Metrics(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    calls: BTreeMap<CallLabels, u64>,
    durations: BTreeMap<RoleName, Histogram>,
    /// By their labels, as those are written.
    counters: BTreeMap<Counter, BTreeMap<String, u64>>,
}

#[derive(Default)]
struct Histogram {
    at_most: [u64; BUCKET_SECONDS.len()],
    sum: f64,
}

impl Metrics {
    /// `ran_for` is `None` for a call that was refused.
    pub(crate) fn count_call(
        &self,
        mut labels: CallLabels,
        ran_for: Option<Duration>,
        blocked: usize,
    ) {
        if blocked > 0 {
            let whose = [("tenant", labels.tenant.as_str()), ("role", labels.role.as_str())];
            self.count(Counter::BlockedConnections, &whose, blocked as u64);
        }
        let mut counts = self.lock();
        if let Some(seconds) = ran_for.map(|duration| duration.as_secs_f64()) {
            let histogram = counts.durations.entry(labels.role.clone()).or_default();
            histogram.sum += seconds;
            for (count, bound) in histogram.at_most.iter_mut().zip(BUCKET_SECONDS) {
                *count += u64::from(seconds <= bound);
            }
        }
        if counts.calls.len() >= MAX_SERIES && !counts.calls.contains_key(&labels) {
            labels.tool = None;
        }
        *counts.calls.entry(labels).or_default() += 1;
    }

    pub(crate) fn count_auth_failure(&self, reason: &'static str) {
        self.count(Counter::AuthFailures, &[("reason", reason)], 1);
    }

    pub(super) fn count(&self, counter: Counter, labels: &[(&str, &str)], by: u64) {
        *self.lock().counters.entry(counter).or_default().entry(written(labels)).or_default() += by;
    }

    fn render(&self, out: &mut Page) -> fmt::Result {
        let counts = self.lock();
        let calls =
            counts.calls.iter().map(|(CallLabels { tenant, role, tool, outcome }, count)| {
                let tool = tool.as_ref().map_or("", ToolName::as_str);
                let labels = [
                    ("tenant", tenant.as_str()),
                    ("role", role.as_str()),
                    ("tool", tool),
                    ("outcome", outcome),
                ];
                (written(&labels), *count)
            });
        out.family("calls_total", "Tool calls, by how they ended.", calls)?;
        out.heading("call_duration_seconds", "histogram", "How long calls ran.")?;
        for (role, Histogram { at_most: at_most @ [.., count], sum }) in &counts.durations {
            let name = "rappmcp_call_duration_seconds";
            for (count, bound) in at_most.iter().zip(BUCKET_SECONDS) {
                let bound = bound.to_string().replace("inf", "+Inf");
                writeln!(out.0, r#"{name}_bucket{{role="{role}",le="{bound}"}} {count}"#)?;
            }
            writeln!(
                out.0,
                "{name}_sum{{role=\"{role}\"}} {sum}\n{name}_count{{role=\"{role}\"}} {count}"
            )?;
        }
        COUNTERS.iter().try_for_each(|(counter, name, help)| {
            out.family(name, help, counts.counters.get(counter).cloned().unwrap_or_default())
        })
    }

    fn lock(&self) -> MutexGuard<'_, Counts> {
        lock(&self.0)
    }
}

impl Gateway {
    pub(crate) fn render_metrics(&self) -> Result<String, fmt::Error> {
        let mut out = Page(String::new());
        self.metrics.render(&mut out)?;
        let (reload, (running, waiting)) = (self.catalog.reload_status(), self.admission.load());
        let held_back = reload.held_back.iter().map(|it| (written(&[("tenant", it.as_str())]), 1));
        out.family("tenant_held_back", "1 for a tenant that a reload left as it was.", held_back)?;
        let reloads = [("applied", reload.applied), ("refused", reload.refused)];
        let reloads = reloads.map(|(outcome, count)| (written(&[("outcome", outcome)]), count));
        out.family("reloads_total", "Changes of the config or its files.", reloads)?;

        let servers = self.catalog.server_health();
        let labels = |ServerHealth { tenant_role: it, server, .. }: &ServerHealth| {
            written(&[
                ("tenant", it.tenant.as_str()),
                ("role", it.role.as_str()),
                ("server", server.name.as_str()),
            ])
        };
        let tried = servers
            .iter()
            .filter(|it| !matches!(it.health.state, Condition::Idle | Condition::Starting));
        let up = tried.map(|it| (labels(it), (it.health.state == Condition::Up).into()));
        out.family(
            "server_up",
            "1 for an upstream server that answers, 0 for one that does not.",
            up,
        )?;
        let failures = servers.iter().map(|it| (labels(it), it.health.failures));
        out.family("server_failures_total", "Failed starts and lost connections.", failures)?;

        let approvals = self.calls.list().iter().filter(|call| call.pending().is_some()).count();
        for (name, help, value) in [
            (
                "config_stale",
                "1 while the config on disk is not the one in use.",
                reload.is_stale.into(),
            ),
            ("calls_running", "Calls that hold a slot.", running),
            ("calls_waiting", "Calls in the queue.", waiting),
            ("approvals_waiting", "Calls that wait for an approver.", approvals),
            ("http_sessions", "Open sessions of older clients.", self.sessions.count()),
            ("spans_lost_total", "Spans that the collector did not take.", self.traces.lost()),
        ] {
            out.family(name, help, [(String::new(), value as u64)])?;
        }
        Ok(out.0)
    }
}

struct Page(String);

impl Page {
    fn heading(&mut self, name: &str, kind: &str, help: &str) -> fmt::Result {
        writeln!(self.0, "# HELP rappmcp_{name} {help}\n# TYPE rappmcp_{name} {kind}")
    }

    fn family(
        &mut self,
        name: &str,
        help: &str,
        series: impl IntoIterator<Item = (String, u64)>,
    ) -> fmt::Result {
        self.heading(name, if name.ends_with("_total") { "counter" } else { "gauge" }, help)?;
        series
            .into_iter()
            .try_for_each(|(labels, value)| writeln!(self.0, "rappmcp_{name}{labels} {value}"))
    }
}

fn written(labels: &[(&str, &str)]) -> String {
    let pairs = Vec::from_iter(labels.iter().map(|(name, value)| format!("{name}=\"{value}\"")));
    format!("{{{}}}", pairs.join(","))
}

//! Counts what the gateway does, in Prometheus's text format.
//!
//! Every label is a checked name or a fixed word, so none needs escaping.

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use crate::catalog::ReloadStatus;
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

#[derive(Default)]
pub(crate) struct Metrics(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    calls: BTreeMap<CallLabels, u64>,
    durations: BTreeMap<RoleName, Histogram>,
    auth_failures: BTreeMap<&'static str, u64>,
}

#[derive(Default)]
struct Histogram {
    at_most: [u64; BUCKET_SECONDS.len()],
    sum: f64,
}

impl Metrics {
    /// `ran_for` is `None` for a call that was refused.
    pub(crate) fn count_call(&self, mut labels: CallLabels, ran_for: Option<Duration>) {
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
        *self.lock().auth_failures.entry(reason).or_default() += 1;
    }

    /// `gauges` holds the name, help text and value of each.
    pub(crate) fn render(
        &self,
        reload: &ReloadStatus,
        gauges: &[(&str, &str, usize)],
    ) -> Result<String, fmt::Error> {
        let (counts, mut out) = (self.lock(), String::new());
        let family = |out: &mut String, name: &str, kind: &str, help: &str| {
            writeln!(out, "# HELP rappmcp_{name} {help}\n# TYPE rappmcp_{name} {kind}")
        };
        family(&mut out, "calls_total", "counter", "Tool calls, by how they ended.")?;
        for (CallLabels { tenant, role, tool, outcome }, count) in &counts.calls {
            let tool = tool.as_ref().map_or("", ToolName::as_str);
            writeln!(
                out,
                r#"rappmcp_calls_total{{tenant="{tenant}",role="{role}",tool="{tool}",outcome="{outcome}"}} {count}"#
            )?;
        }
        family(&mut out, "call_duration_seconds", "histogram", "How long calls ran.")?;
        for (role, Histogram { at_most: at_most @ [.., count], sum }) in &counts.durations {
            let name = "rappmcp_call_duration_seconds";
            for (count, bound) in at_most.iter().zip(BUCKET_SECONDS) {
                let bound = bound.to_string().replace("inf", "+Inf");
                writeln!(out, r#"{name}_bucket{{role="{role}",le="{bound}"}} {count}"#)?;
            }
            writeln!(
                out,
                "{name}_sum{{role=\"{role}\"}} {sum}\n{name}_count{{role=\"{role}\"}} {count}"
            )?;
        }
        family(&mut out, "auth_failures_total", "counter", "Requests refused for their token.")?;
        for (reason, count) in &counts.auth_failures {
            writeln!(out, r#"rappmcp_auth_failures_total{{reason="{reason}"}} {count}"#)?;
        }
        family(
            &mut out,
            "tenant_held_back",
            "gauge",
            "1 for a tenant that a reload left as it was.",
        )?;
        for tenant in &reload.held_back {
            writeln!(out, r#"rappmcp_tenant_held_back{{tenant="{tenant}"}} 1"#)?;
        }
        let stale = "1 while the config on disk is not the one in use.";
        for (name, help, value) in
            [("config_stale", stale, reload.is_stale.into())].iter().chain(gauges)
        {
            family(&mut out, name, "gauge", help)?;
            writeln!(out, "rappmcp_{name} {value}")?;
        }
        Ok(out)
    }

    fn lock(&self) -> MutexGuard<'_, Counts> {
        lock(&self.0)
    }
}

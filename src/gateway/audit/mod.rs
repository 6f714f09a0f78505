//! The audit trail: a JSON line for each call that starts, ends or is refused, and for each act
//! of an operator.

pub(crate) mod activity;
pub(crate) mod acts;
pub(crate) mod entry;
mod file;
pub(crate) mod reading;
pub(super) mod refused_tokens;
mod writer;

use std::borrow::Cow;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

pub(super) use self::writer::Queued;
use self::writer::Writer;
use crate::config::Config;
use crate::identity::Operator;
use crate::model::names::TenantName;
use crate::sys::digest::json_sha256;
use crate::sys::text::escape_hidden;
use crate::sys::{ambient, os, time};

const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Event {
    Start,
    End,
    Refused,
    Admin,
}

/// What every line of one call says.
#[derive(Default, Serialize)]
pub(crate) struct CallFacts<'a> {
    pub(crate) call_id: String,
    pub(crate) tenant: &'a str,
    pub(crate) role: &'a str,
    pub(crate) issuer: Option<&'a str>,
    pub(crate) subject: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) claims: Option<&'a Map<String, Value>>,
    pub(crate) task_id: Option<&'a str>,
    pub(crate) session_id: Option<&'a str>,
    pub(crate) delegated_by: Vec<Value>,
    /// Unless it is `tools/call`. Then `tool` is a prompt's name, or a URI.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) method: Option<&'static str>,
    pub(crate) tool: Cow<'a, str>,
    pub(crate) source_sha256: Option<String>,
    pub(crate) arguments_sha256: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) arguments: Option<Value>,
    pub(crate) trace_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) worktree: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) approved_by: Option<String>,
    /// What an operator's act was aimed at.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) target: Option<Target>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Target {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) call_id: Option<String>,
    pub(crate) issuer: Option<String>,
    pub(crate) subject: String,
}

/// The key of the config that is behind a refusal.
#[derive(Serialize, Deserialize)]
pub(crate) struct Setting {
    pub(crate) key: String,
    pub(crate) line: Option<usize>,
}

/// Something that an operator has done.
pub(crate) struct Act<'a> {
    pub(crate) by: &'a Operator,
    /// Such as `admin/cancel`.
    pub(crate) method: &'static str,
    /// `None` for an act on all.
    pub(crate) tenant: Option<&'a TenantName>,
    pub(crate) tool: &'a str,
    pub(crate) target: Target,
    pub(crate) reason: Option<String>,
}

impl<'a> CallFacts<'a> {
    /// For a line that is no call's, and yet has every field that readers count on.
    fn of_no_call(method: &'static str, issuer: Option<&'a str>, subject: &'a str) -> Self {
        let (call_id, arguments_sha256) =
            (uuid::Uuid::new_v4().to_string(), json_sha256(json!({})));
        Self { call_id, issuer, subject, method: Some(method), arguments_sha256, ..Self::default() }
    }

    fn of_act(method: &'static str, by: &'a Operator, tenant: &'a str) -> Self {
        let role = by.roles_in(tenant).first().map_or("", |role| role.as_str());
        Self { tenant, role, ..Self::of_no_call(method, by.issuer.as_deref(), &by.subject) }
    }
}

#[derive(Default, Serialize)]
pub(crate) struct Verdict {
    pub(crate) reason: Option<String>,
    pub(crate) outcome: Option<&'static str>,
    pub(crate) duration_ms: Option<u128>,
    /// These two are known only under a host list.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) hosts: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) blocked: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) setting: Option<Setting>,
}

#[derive(Serialize)]
struct Line<'a> {
    v: u32,
    time: String,
    event: Event,
    #[serde(flatten)]
    call: &'a CallFacts<'a>,
    #[serde(flatten)]
    verdict: &'a Verdict,
}

#[derive(Default)]
pub(crate) struct Trail(Writer);

impl Trail {
    /// Shows at start what would otherwise refuse every call. Blocks.
    pub(crate) fn check(path: &Path) -> io::Result<()> {
        // Elsewhere a missing folder may be a typo, or a disk that is not mounted.
        let folder = path.parent().filter(|it| it.starts_with(ambient::own_dir()));
        folder.map_or(Ok(()), os::create_private_dir)?;
        os::open_private_for_append(path).map(drop)
    }

    /// Whether a line would be written now.
    pub(super) async fn probe(&self, path: &Path) -> io::Result<()> {
        self.0.queue(path.into(), None)?.done().await
    }

    pub(super) fn record(
        &self,
        path: &Path,
        event: Event,
        call: &CallFacts<'_>,
        verdict: &Verdict,
    ) -> io::Result<Queued> {
        let time = time::now();
        let line = serde_json::to_string(&Line { v: FORMAT_VERSION, time, event, call, verdict })?;
        self.0.queue(path.into(), Some(format!("{}\n", escape_hidden(&line))))
    }

    /// The line is queued at once. A trail that is broken must not keep an operator from stopping
    /// something, so a failure is only logged.
    pub(crate) fn record_act(
        &self,
        config: &Config,
        act: Act<'_>,
    ) -> impl Future<Output = ()> + use<> {
        let Act { by, method, tenant, tool, target, reason } = act;
        let tenant = config.owner_of(tenant);
        tracing::info!(tenant, "{method} of {:?} by {:?}", target.subject, by.subject);
        let facts = CallFacts {
            tool: tool.into(),
            target: Some(target),
            ..CallFacts::of_act(method, by, tenant)
        };
        let verdict = Verdict { outcome: Some("ok"), reason, ..Verdict::default() };
        let line =
            config.audit.as_ref().map(|it| self.record(&it.path, Event::Admin, &facts, &verdict));
        async {
            let Some(line) = line else { return };
            if let Err(error) = async { line?.done().await }.await {
                tracing::error!("an operator's act is not in the audit log: {error}");
            }
        }
    }

    pub(super) async fn flushed(&self) {
        self.0.flushed().await;
    }
}

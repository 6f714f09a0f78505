//! The audit trail: a JSON line for each call that starts, ends or is refused.

mod file;
mod writer;

use std::borrow::Cow;
use std::io;
use std::path::Path;

use serde::Serialize;
use serde_json::Value;

pub(super) use self::writer::Queued;
use self::writer::Writer;
use crate::sys::text::escape_hidden;
use crate::sys::{ambient, os};

const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Event {
    Start,
    End,
    Refused,
}

/// What every line of one call says.
#[derive(Serialize)]
pub(crate) struct CallFacts<'a> {
    pub(crate) call_id: String,
    pub(crate) tenant: &'a str,
    pub(crate) role: &'a str,
    pub(crate) issuer: Option<&'a str>,
    pub(crate) subject: &'a str,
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
    pub(crate) trace_id: Option<&'a str>,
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
        let time = humantime::format_rfc3339_millis(std::time::SystemTime::now()).to_string();
        let line = serde_json::to_string(&Line { v: FORMAT_VERSION, time, event, call, verdict })?;
        self.0.queue(path.into(), Some(format!("{}\n", escape_hidden(&line))))
    }

    pub(super) async fn flushed(&self) {
        self.0.flushed().await;
    }
}

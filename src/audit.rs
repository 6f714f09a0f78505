//! The audit trail: a JSON line for each call that starts, ends or is refused.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Mutex;

use serde::Serialize;
use serde_json::Value;

use crate::executor::os::{self, FileId};
use crate::sync::lock;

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
pub(crate) struct Call<'a> {
    pub(crate) call_id: String,
    pub(crate) tenant: &'a str,
    pub(crate) role: &'a str,
    pub(crate) issuer: Option<&'a str>,
    pub(crate) subject: &'a str,
    pub(crate) task_id: Option<&'a str>,
    pub(crate) session_id: Option<&'a str>,
    pub(crate) delegated_by: Vec<Value>,
    pub(crate) tool: &'a str,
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
}

#[derive(Serialize)]
struct Line<'a> {
    v: u32,
    time: String,
    event: Event,
    #[serde(flatten)]
    call: &'a Call<'a>,
    #[serde(flatten)]
    verdict: &'a Verdict,
}

#[derive(Default)]
pub(crate) struct Trail(Mutex<State>);

#[derive(Default)]
struct State {
    open: Option<(File, FileId)>,
    /// A full disk cut the last line short.
    torn: bool,
}

impl Trail {
    /// Shows at start what would otherwise refuse every call.
    pub(crate) fn check(path: &Path) -> io::Result<()> {
        os::open_private_for_append(path).map(drop)
    }

    pub(crate) fn record(
        &self,
        path: &Path,
        event: Event,
        call: &Call<'_>,
        verdict: &Verdict,
    ) -> io::Result<()> {
        let time = humantime::format_rfc3339_millis(std::time::SystemTime::now()).to_string();
        let line = serde_json::to_string(&Line { v: FORMAT_VERSION, time, event, call, verdict })?;
        let mut state = lock(&self.0);
        let line = format!("{}{line}\n", if state.torn { "\n" } else { "" });
        // One write to a file opened for appending never mixes with another process's.
        let written = state.file(path)?.write(line.as_bytes())?;
        state.torn = written < line.len();
        if state.torn { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
    }
}

impl State {
    /// The file that `path` names now, which after a rotation is a new one.
    fn file(&mut self, path: &Path) -> io::Result<&File> {
        let named = path.metadata().ok().map(|metadata| os::file_id(&metadata));
        let open = match self.open.take().filter(|(_, id)| Some(*id) == named) {
            Some(open) => open,
            None => {
                let file = os::open_private_for_append(path)?;
                let id = os::file_id(&file.metadata()?);
                (file, id)
            }
        };
        Ok(&self.open.insert(open).0)
    }
}

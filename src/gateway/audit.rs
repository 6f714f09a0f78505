//! The audit trail: a JSON line for each call that starts, ends or is refused.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::Mutex;

use serde::Serialize;
use serde_json::Value;

use crate::sys::os;
use crate::sys::os::FileId;
use crate::sys::sync::lock;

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
    call: &'a CallFacts<'a>,
    #[serde(flatten)]
    verdict: &'a Verdict,
}

#[derive(Default)]
pub(crate) struct Trail(Mutex<State>);

#[derive(Default)]
struct State {
    open: Option<Open>,
    /// A full disk cut the last line short, and what it left could not be blanked.
    torn: bool,
}

struct Open {
    id: FileId,
    appender: File,
    /// Opened ahead, since descriptors may run out along with the disk. An append-only file has none.
    eraser: Option<File>,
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
        call: &CallFacts<'_>,
        verdict: &Verdict,
    ) -> io::Result<()> {
        let time = humantime::format_rfc3339_millis(std::time::SystemTime::now()).to_string();
        let line = serde_json::to_string(&Line { v: FORMAT_VERSION, time, event, call, verdict })?;
        let mut state = lock(&self.0);
        let was_torn = state.torn;
        let line = format!("{}{line}\n", if was_torn { "\n" } else { "" });
        let open = state.file(path)?;
        // One write to a file opened for appending never mixes with another process's.
        let written = open.appender.write(line.as_bytes())?;
        let is_whole = written == line.len();
        state.torn = !is_whole && (was_torn || open.blank_last(written).is_err());
        if is_whole { Ok(()) } else { Err(io::ErrorKind::StorageFull.into()) }
    }
}

impl State {
    /// The file that `path` names now, which after a rotation is a new one.
    fn file(&mut self, path: &Path) -> io::Result<&mut Open> {
        let named = path.metadata().ok().map(|metadata| os::file_id(path, &metadata));
        let open = match self.open.take().filter(|open| Some(open.id) == named) {
            Some(open) => open,
            None => Open::new(path)?,
        };
        Ok(self.open.insert(open))
    }
}

impl Open {
    fn new(path: &Path) -> io::Result<Self> {
        let appender = os::open_private_for_append(path)?;
        let id = os::file_id(path, &appender.metadata()?);
        let is_same = |file: &File| file.metadata().is_ok_and(|it| os::file_id(path, &it) == id);
        let eraser = File::options().write(true).open(path).ok().filter(is_same);
        Ok(Self { id, appender, eraser })
    }

    /// Turns the start of a line into spaces, after which the next line is still JSON. Cutting it
    /// off instead could take another gateway's line with it.
    fn blank_last(&mut self, bytes: usize) -> io::Result<()> {
        let eraser = self.eraser.as_mut().ok_or(io::ErrorKind::PermissionDenied)?;
        let start = self.appender.stream_position()?.checked_sub(bytes as u64);
        eraser.seek(SeekFrom::Start(start.ok_or(io::ErrorKind::NotSeekable)?))?;
        eraser.write_all(&vec![b' '; bytes])
    }
}

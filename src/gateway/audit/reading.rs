//! Reads the trail back, a line at a time, from where it last stopped.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use memchr::memmem;
use serde::{Deserialize, Serialize};

use super::{Event, FORMAT_VERSION, Setting, Target};
use crate::config::Pattern;
use crate::sys::os::{self, FileId};

/// A line with the arguments of the largest message fits.
const MAX_LINE_BYTES: usize = 32 << 20;
const BUFFER_BYTES: usize = 64 << 10;
/// Within which a line has its `time`.
const HEAD_BYTES: usize = 56;

/// What readers use of a line.
#[derive(Deserialize)]
pub(crate) struct Entry<'a> {
    v: u32,
    pub(crate) time: &'a str,
    pub(crate) event: Event,
    pub(crate) call_id: &'a str,
    pub(crate) tenant: &'a str,
    pub(crate) role: &'a str,
    #[serde(borrow)]
    pub(crate) subject: Cow<'a, str>,
    #[serde(borrow)]
    pub(crate) tool: Cow<'a, str>,
    pub(crate) method: Option<&'a str>,
    pub(crate) outcome: Option<&'a str>,
    pub(crate) reason: Option<String>,
    pub(crate) duration_ms: Option<u64>,
    pub(crate) blocked: Option<Vec<String>>,
    pub(crate) setting: Option<Setting>,
    pub(crate) approved_by: Option<String>,
    pub(crate) target: Option<Target>,
    pub(crate) task_id: Option<String>,
}

impl Entry<'_> {
    /// Whether the call was turned away, or its sandbox stood in its way.
    pub(crate) fn is_refusal(&self) -> bool {
        match self.event {
            Event::Refused => !matches!(self.outcome, Some("approval_asked" | "cancelled")),
            Event::End => {
                self.blocked.as_ref().is_some_and(|it| !it.is_empty())
                    || self.setting.is_some() && matches!(self.outcome, Some("ok" | "error"))
            }
            Event::Start | Event::Admin => false,
        }
    }

    /// A question to the caller's client is not counted, since the call comes again.
    pub(crate) fn is_last_of_call(&self) -> bool {
        matches!(self.event, Event::End | Event::Refused) && self.outcome != Some("approval_asked")
    }
}

/// Calls, and how they went.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub(crate) calls: u64,
    pub(crate) refused: u64,
    pub(crate) failed: u64,
    /// Those that have a duration, its sum, and the longest.
    pub(crate) ran: u64,
    pub(crate) total_ms: u64,
    pub(crate) slowest_ms: u64,
}

impl Tally {
    pub(crate) fn count(&mut self, entry: &Entry<'_>) {
        let (is_refusal, took) = (entry.is_refusal(), entry.duration_ms.unwrap_or(0));
        self.add(&Self {
            calls: 1,
            refused: is_refusal.into(),
            failed: (!is_refusal && entry.outcome != Some("ok")).into(),
            ran: entry.duration_ms.is_some().into(),
            total_ms: took,
            slowest_ms: took,
        });
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.calls += other.calls;
        self.refused += other.refused;
        self.failed += other.failed;
        self.ran += other.ran;
        self.total_ms = self.total_ms.saturating_add(other.total_ms);
        self.slowest_ms = self.slowest_ms.max(other.slowest_ms);
    }
}

/// Each is a name, or a glob.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Filter {
    pub(crate) tenant: Option<Pattern>,
    pub(crate) role: Option<Pattern>,
    pub(crate) subject: Option<Pattern>,
    pub(crate) tool: Option<Pattern>,
    pub(crate) task: Option<Pattern>,
}

impl Filter {
    /// An operator's act is found by its target too.
    pub(crate) fn takes(&self, entry: &Entry<'_>) -> bool {
        let fits = |pattern: &Option<Pattern>, text: &str| {
            pattern.as_ref().is_none_or(|it| it.as_str() == text || it.matches(text))
        };
        fits(&self.tenant, entry.tenant)
            && fits(&self.role, entry.role)
            && fits(&self.tool, &entry.tool)
            && fits(&self.task, entry.task_id.as_deref().unwrap_or_default())
            && (fits(&self.subject, &entry.subject)
                || entry.target.as_ref().is_some_and(|it| fits(&self.subject, &it.subject)))
    }
}

/// All of it blocks.
pub(crate) struct Reader {
    source: BufReader<Box<dyn Read + Send>>,
    /// `None` for a stream.
    file: Option<(PathBuf, Option<FileId>)>,
    position: u64,
    /// The line so far, which its writer may not have finished.
    line: Vec<u8>,
    is_overlong: bool,
    pub(crate) damaged: u64,
}

impl Reader {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        let file = os::open_without_waiting(path)?;
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        Ok(Self { file: Some((path.into(), Some(os::file_id(path, &metadata)))), ..Self::of(file) })
    }

    pub(crate) fn of(stream: impl Read + Send + 'static) -> Self {
        let source = BufReader::with_capacity(BUFFER_BYTES, Box::new(stream) as Box<_>);
        Self { source, file: None, position: 0, line: Vec::new(), is_overlong: false, damaged: 0 }
    }

    /// For a file that is not there yet.
    pub(crate) fn awaiting(path: &Path) -> Self {
        Self { file: Some((path.into(), None)), ..Self::of(io::empty()) }
    }

    pub(crate) fn is_stream(&self) -> bool {
        self.file.is_none()
    }

    /// Starts on the file that its path names now.
    pub(crate) fn reopen(&mut self) -> io::Result<()> {
        if let Some((path, _)) = &self.file {
            *self = Self { damaged: self.damaged, ..Self::open(path)? };
        }
        Ok(())
    }

    /// Whether its path now names another file, or the file has been cut short.
    pub(crate) fn is_rotated(&self) -> bool {
        self.file.as_ref().is_some_and(|(path, id)| {
            path.metadata()
                .is_ok_and(|it| Some(os::file_id(path, &it)) != *id || it.len() < self.position)
        })
    }

    /// Gives `each` the new lines from `since` on, parsed and as they are. Lines need not be in order.
    pub(crate) fn read(
        &mut self,
        since: &str,
        mut each: impl FnMut(&Entry<'_>, &str) -> ControlFlow<()>,
    ) -> io::Result<ControlFlow<()>> {
        let time = memmem::Finder::new(br#""time":"#);
        loop {
            let room = (MAX_LINE_BYTES - self.line.len()) as u64;
            self.position +=
                (&mut self.source).take(room).read_until(b'\n', &mut self.line)? as u64;
            let is_whole = self.line.ends_with(b"\n");
            if !is_whole && self.line.len() == MAX_LINE_BYTES {
                (self.line, self.is_overlong) = (Vec::new(), true);
                continue;
            }
            let line =
                self.line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.line).trim_ascii();
            let is_wanted = self.is_overlong || !(line.is_empty() || is_before(since, line, &time));
            let text =
                (is_wanted && !self.is_overlong).then(|| str::from_utf8(line).ok()).flatten();
            let entry = text.and_then(|text| serde_json::from_str::<Entry<'_>>(text).ok());
            // Times are compared as text, which holds only in one zone.
            let entry = entry.filter(|it| it.v == FORMAT_VERSION && it.time.ends_with('Z'));
            let flow = match entry.zip(text) {
                None if !is_whole => return Ok(ControlFlow::Continue(())),
                Some((entry, text)) if entry.time >= since => each(&entry, text),
                Some(_) => ControlFlow::Continue(()),
                None => {
                    self.damaged += u64::from(is_wanted);
                    ControlFlow::Continue(())
                }
            };
            self.is_overlong = false;
            self.line.clear();
            self.line.shrink_to(BUFFER_BYTES);
            if flow.is_break() {
                return Ok(flow);
            }
        }
    }

    /// For a reader that will not wait for the last line to be finished.
    pub(crate) fn damaged_in_all(&self) -> u64 {
        self.damaged + u64::from(self.is_overlong || !self.line.trim_ascii().is_empty())
    }
}

/// Tells most lines of a long trail without parsing them.
fn is_before(since: &str, line: &[u8], time: &memmem::Finder<'_>) -> bool {
    let Some(at) = time.find(&line[..line.len().min(HEAD_BYTES)]) else { return false };
    let value = line[at + time.needle().len()..].trim_ascii_start().strip_prefix(b"\"");
    let value = value.and_then(|it| it.get(..since.len())).filter(|it| it.ends_with(b"Z"));
    line.ends_with(b"}") && value.is_some_and(|it| it < since.as_bytes())
}

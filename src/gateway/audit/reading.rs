//! Reads the trail back, a line at a time, from where it last stopped.

use std::io::{self, BufRead, BufReader, Read};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use memchr::memmem;

use super::FORMAT_VERSION;
use super::entry::Entry;
use crate::sys::os::{self, FileId};

/// A line with the arguments of the largest message fits.
const MAX_LINE_BYTES: usize = 32 << 20;
const BUFFER_BYTES: usize = 64 << 10;
/// Within which a line has its `time`.
const HEAD_BYTES: usize = 56;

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

//! Appends whole lines to a file that may be rotated, and whose disk may be full.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;

use crate::sys::os::{self, FileId};

#[derive(Default)]
pub(super) struct LogFile {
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

impl LogFile {
    /// `line` has its line break.
    pub(super) fn append(&mut self, path: &Path, mut line: String) -> io::Result<()> {
        let was_torn = self.torn;
        if was_torn {
            line.insert(0, '\n');
        }
        let open = self.file(path)?;
        // One write to a file opened for appending never mixes with another process's.
        let written = open.appender.write(line.as_bytes())?;
        let is_whole = written == line.len();
        self.torn = !is_whole && (was_torn || open.blank_last(written).is_err());
        if is_whole { Ok(()) } else { Err(io::ErrorKind::StorageFull.into()) }
    }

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

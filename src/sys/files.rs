//! Reads a file within a limit, and replaces one in a single step.

mod waiting;

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::time::Duration;

use bytesize::ByteSize;

pub(crate) use self::waiting::Patience;
use crate::sys::{os, shortage};

impl Patience {
    pub(crate) fn read_at_most(self, path: &Path, limit: ByteSize) -> io::Result<Vec<u8>> {
        take_at_most(waiting::open(path, self).inspect_err(shortage::note)?, limit)
    }

    pub(crate) fn read_text(self, path: &Path, limit: ByteSize) -> io::Result<String> {
        text(self.read_at_most(path, limit)?)
    }
}

pub(crate) fn read_at_most(path: &Path, limit: ByteSize) -> io::Result<Vec<u8>> {
    Patience::Brief.read_at_most(path, limit)
}

pub(crate) fn take_at_most(source: impl Read, limit: ByteSize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(limit.as_u64() + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit.as_u64() {
        let message = format!("it is larger than the limit of {limit}");
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
    }
    Ok(bytes)
}

pub(crate) fn read_text(path: &Path, limit: ByteSize) -> io::Result<String> {
    Patience::Brief.read_text(path, limit)
}

/// UTF-8 text, less the byte order mark that some editors add.
pub(crate) fn text(bytes: Vec<u8>) -> io::Result<String> {
    let text = String::from_utf8(bytes)
        .map_err(|_| io::Error::other("it is not UTF-8 text; save it as UTF-8"))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// `None` for what is not there. A time in the future counts as now.
pub(crate) fn age(path: &Path) -> Option<Duration> {
    Some(path.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default())
}

/// Replaces `path` in one step with a file that only this user can read.
pub(crate) fn write_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let dir = path.parent().unwrap_or(Path::new("."));
    os::create_private_dir(dir)?;
    let mut file = tempfile::NamedTempFile::new_in(dir)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}

/// Replaces `path` in one step with a file of the same permissions, or else the usual ones.
pub(crate) fn write_shared(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = tempfile::Builder::new()
        .make_in(path.parent().unwrap_or(Path::new(".")), |draft| File::create_new(draft))?;
    if let Ok(before) = path.metadata() {
        file.as_file().set_permissions(before.permissions())?;
    }
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}

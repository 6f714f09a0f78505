//! Small things done to files in more than one place.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bytesize::ByteSize;
use sha2::{Digest, Sha256};

use crate::executor::os::{self, FileId};

/// Differs whenever the file or folder has changed, appeared or gone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Stamp(Option<Facts>);

#[derive(Debug, Clone, PartialEq, Eq)]
struct Facts {
    id: FileId,
    size: u64,
    modified: Option<SystemTime>,
    changed: Option<(i64, i64)>,
}

impl Stamp {
    pub(crate) fn of(path: &Path) -> Self {
        Self(path.metadata().ok().map(|metadata| Facts {
            id: os::file_id(&metadata),
            size: metadata.len(),
            modified: metadata.modified().ok(),
            changed: os::changed_at(&metadata),
        }))
    }
}

/// A path, as it was when something was derived from it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Input {
    pub(crate) path: PathBuf,
    stamp: Stamp,
}

impl Input {
    pub(crate) fn now(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self { stamp: Stamp::of(&path), path }
    }

    /// For a file that was read at some moment after `start`. If it was saved since, it counts
    /// as changed, because what was read may be the older content.
    pub(crate) fn read_since(path: PathBuf, start: SystemTime) -> Self {
        let mut input = Self::now(path);
        let meanwhile = start..=SystemTime::now();
        let is_file = input.path.is_file();
        input
            .stamp
            .0
            .take_if(|facts| is_file && facts.modified.is_some_and(|at| meanwhile.contains(&at)));
        input
    }

    /// The folder in which a change of it shows.
    pub(crate) fn dir(&self) -> Option<&Path> {
        if self.path.is_dir() { Some(&self.path) } else { self.path.parent() }
    }

    pub(crate) fn has_changed(&self) -> bool {
        Stamp::of(&self.path) != self.stamp
    }
}

/// `path` with its symbolic links resolved, as far as it exists.
pub(crate) fn resolved(path: &Path) -> PathBuf {
    let existing = |ancestor: &Path| {
        let rest = path.strip_prefix(ancestor).ok()?;
        Some(ancestor.canonicalize().ok()?.components().chain(rest.components()).collect())
    };
    path.ancestors().find_map(existing).unwrap_or_else(|| path.to_owned())
}

pub(crate) fn read_at_most(path: &Path, limit: ByteSize) -> io::Result<Vec<u8>> {
    take_at_most(File::open(path)?, limit)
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
    text(read_at_most(path, limit)?)
}

/// UTF-8 text, less the byte order mark that some editors add.
pub(crate) fn text(bytes: Vec<u8>) -> io::Result<String> {
    let text = String::from_utf8(bytes)
        .map_err(|_| io::Error::other("it is not UTF-8 text; save it as UTF-8"))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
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

pub(crate) fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The same for equal values, in whatever order their keys were written.
pub(crate) fn json_sha256(mut value: serde_json::Value) -> String {
    value.sort_all_objects();
    sha256(value.to_string())
}

/// The same for either line ending, since git may check one file out with each.
pub(crate) fn text_sha256(text: &[u8]) -> String {
    let mut digest = Sha256::new();
    let mut start = 0;
    for carriage_return in memchr::memmem::find_iter(text, b"\r\n") {
        digest.update(&text[start..carriage_return]);
        start = carriage_return + 1;
    }
    hex::encode(digest.chain_update(&text[start..]).finalize())
}

/// As a path is written in a file that every platform reads.
pub(crate) fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// Replaces `path` in one step with a file of the usual permissions.
pub(crate) fn write_shared(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = tempfile::Builder::new()
        .make_in(path.parent().unwrap_or(Path::new(".")), |draft| File::create_new(draft))?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}

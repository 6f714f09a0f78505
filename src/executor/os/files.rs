//! File facts that the standard library offers only per platform.

use std::fs::{DirBuilder, File, Metadata, OpenOptions};
use std::io;
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

/// Tells a file from another that later took its name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct FileId {
    #[cfg(unix)]
    inode: (u64, u64),
    #[cfg(not(unix))]
    created: Option<std::time::SystemTime>,
}

pub(crate) fn file_id(metadata: &Metadata) -> FileId {
    FileId {
        #[cfg(unix)]
        inode: (metadata.dev(), metadata.ino()),
        #[cfg(not(unix))]
        created: metadata.created().ok(),
    }
}

/// A time that moves on every change, even one that restores the modification time.
pub(crate) fn changed_at(metadata: &Metadata) -> Option<(i64, i64)> {
    cfg_select! {
        unix => Some((metadata.ctime(), metadata.ctime_nsec())),
        _ => {
            let _ = metadata;
            None
        }
    }
}

/// Whether this process or the machine has too many open files, which is no fault of the file.
pub(crate) fn is_out_of_descriptors(error: &io::Error) -> bool {
    // ENFILE and EMFILE are the same on every Unix. Windows has no such limit.
    cfg!(unix) && matches!(error.raw_os_error(), Some(23 | 24))
}

pub(crate) fn create_private_dir(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    builder.mode(0o700);
    builder.recursive(true).create(path)
}

pub(crate) fn create_private_file(path: &Path) -> io::Result<File> {
    open_private(path, File::options().write(true).create_new(true))
}

pub(crate) fn open_private_for_append(path: &Path) -> io::Result<File> {
    open_private(path, File::options().append(true).create(true))
}

fn open_private(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    #[cfg(unix)]
    options.mode(0o600);
    options.open(path)
}

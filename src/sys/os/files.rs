//! File facts that the standard library offers only per platform.

use std::fs::{DirBuilder, DirEntry, File, Metadata, OpenOptions};
use std::io;
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, DirEntryExt, FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;

/// Tells a file from another that later took its name: its volume, and its number there.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub(crate) struct FileId(pub(super) u64, pub(super) u64);

impl FileId {
    /// `None` for what is not there.
    pub(crate) fn of(path: &Path) -> Option<Self> {
        Some(file_id(path, &path.metadata().ok()?))
    }
}

/// `metadata` is that of `path`.
#[cfg(unix)]
pub(crate) fn file_id(_: &Path, metadata: &Metadata) -> FileId {
    FileId(metadata.dev(), metadata.ino())
}

/// The creation time would not do: NTFS hands it on to a new file of the same name.
#[cfg(windows)]
#[allow(unsafe_code)]
pub(crate) fn file_id(path: &Path, _: &Metadata) -> FileId {
    use std::os::windows::fs::OpenOptionsExt;
    use std::os::windows::io::AsRawHandle;

    use windows_sys::Win32::Storage::FileSystem::{
        BY_HANDLE_FILE_INFORMATION, FILE_FLAG_BACKUP_SEMANTICS, GetFileInformationByHandle,
    };

    // All that cannot be asked count as one file.
    let mut facts = BY_HANDLE_FILE_INFORMATION::default();
    // This opens folders too, and asks for no access, so it is in no other program's way.
    let opened = File::options().access_mode(0).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path);
    if let Ok(file) = opened {
        // SAFETY: the handle is open, and `facts` outlives the call.
        unsafe { GetFileInformationByHandle(file.as_raw_handle(), &raw mut facts) };
    }
    let number = u64::from(facts.nFileIndexHigh) << 32 | u64::from(facts.nFileIndexLow);
    FileId(facts.dwVolumeSerialNumber.into(), number)
}

/// A time that moves on every change, even one that restores the modification time.
pub(super) fn changed_at(metadata: &Metadata) -> Option<(i64, i64)> {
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

/// On Unix, the open and each read fail with `WouldBlock` where they would have waited.
pub(crate) fn open_without_waiting(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    options.custom_flags(nix::libc::O_NONBLOCK | nix::libc::O_NOCTTY);
    options.read(true).open(path)
}

pub(crate) fn is_pipe(metadata: &Metadata) -> bool {
    cfg_select! {
        unix => metadata.file_type().is_fifo(),
        _ => {
            let _ = metadata;
            false
        }
    }
}

pub(crate) fn is_executable(metadata: &Metadata) -> bool {
    cfg_select! {
        unix => metadata.is_file() && metadata.mode() & 0o111 != 0,
        _ => metadata.is_file(),
    }
}

/// The number that its folder lists it by, which costs no further call. Windows lists none.
pub(crate) fn listed_inode(entry: &DirEntry) -> Option<u64> {
    cfg_select! {
        unix => Some(entry.ino()),
        _ => {
            let _ = entry;
            None
        }
    }
}

/// Waits up to `limit`. True if a writer is known to have written, or to have come and gone.
#[cfg(target_os = "linux")]
pub(crate) fn await_writer(file: &File, limit: Duration) -> bool {
    use std::os::fd::AsFd;

    use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

    let limit = PollTimeout::try_from(limit).unwrap_or(PollTimeout::MAX);
    poll(&mut [PollFd::new(file.as_fd(), PollFlags::POLLIN)], limit) == Ok(1)
}

/// Only Linux promises that `poll` tells a writer that has gone from one that is yet to come.
#[cfg(not(target_os = "linux"))]
pub(crate) fn await_writer(_: &File, limit: Duration) -> bool {
    std::thread::sleep(limit);
    false
}

pub(crate) fn create_private_dir(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    builder.mode(0o700);
    builder.recursive(true).create(path)
}

pub(crate) fn is_socket(kind: std::fs::FileType) -> bool {
    cfg_select! {
        unix => std::os::unix::fs::FileTypeExt::is_socket(&kind),
        _ => !(kind.is_file() || kind.is_dir() || kind.is_symlink()),
    }
}

/// Lets the owner list and change the folder at `path` in `top`.
pub(crate) fn open_up(top: &cap_std::fs::Dir, path: &Path) -> io::Result<()> {
    cfg_select! {
        unix => top.set_permissions(path, cap_std::fs::PermissionsExt::from_mode(0o700)),
        _ => top.metadata(path).map(drop),
    }
}

/// What to lock in order to lock `folder`. Windows locks only files, so there one in the temporary
/// folder stands for all.
pub(crate) fn lockable_for_folder(folder: &Path) -> io::Result<File> {
    match cfg!(unix) {
        true => open_without_waiting(folder),
        false => File::create(std::env::temp_dir().join("rappmcp-worktree.lock")),
    }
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

//! A hold on a file that neither reads nor writes it, and stays with it whatever its name becomes.

use std::ffi::OsStr;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{OFlag, open, openat, readlink};
use nix::sys::stat::{FileStat, Mode, SFlag, fstat};

const HOLD: OFlag = OFlag::O_PATH.union(OFlag::O_CLOEXEC);

pub(super) struct Handle {
    file: OwnedFd,
    pub(super) facts: FileStat,
}

pub(super) fn following(path: &Path) -> nix::Result<Handle> {
    Handle::of(open(path, HOLD, Mode::empty())?)
}

/// If the path's last step is a link, this is the link.
pub(super) fn not_following(path: &Path) -> nix::Result<Handle> {
    Handle::of(open(path, HOLD | OFlag::O_NOFOLLOW, Mode::empty())?)
}

/// Follows no link on the way, since whoever can write near a path could aim one anywhere.
/// It goes step by step, since `openat2` is blocked in some services and containers.
pub(super) fn exactly(path: &Path) -> nix::Result<Handle> {
    let steps = path.strip_prefix("/").map_err(|_| Errno::EINVAL)?;
    steps.iter().try_fold(following("/".as_ref())?, |folder, name| folder.child(name))
}

impl Handle {
    pub(super) fn of(file: OwnedFd) -> nix::Result<Self> {
        Ok(Self { facts: fstat(&file)?, file })
    }

    /// If that is a link, this is the link.
    pub(super) fn child(&self, name: &OsStr) -> nix::Result<Self> {
        Self::of(openat(&self.file, name, HOLD | OFlag::O_NOFOLLOW, Mode::empty())?)
    }

    pub(super) fn is(&self, kind: SFlag) -> bool {
        self.facts.st_mode & SFlag::S_IFMT.bits() == kind.bits()
    }

    /// A path that leads to this very file.
    pub(super) fn link(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.file.as_raw_fd()).into()
    }

    /// Where it is, with links resolved. `None` if no path leads to it, as for a pipe, a deleted
    /// file, or one on a mount of a process's own making, whose path could pass for any other.
    pub(super) fn real_path(&self) -> Option<PathBuf> {
        let path = PathBuf::from(readlink(&self.link()).ok()?);
        let id = |file: &Self| (file.facts.st_dev, file.facts.st_ino);
        exactly(&path).is_ok_and(|there| id(&there) == id(self)).then_some(path)
    }
}

impl AsFd for Handle {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

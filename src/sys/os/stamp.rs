//! What shows that a file has changed.

use std::path::Path;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::files::{FileId, changed_at, file_id};

/// A file's times move in steps, so a second change within one step would not show.
pub(crate) const CLOCK_STEP: Duration = Duration::from_millis(50);
/// On a file system that keeps whole seconds, or every other one.
const COARSE_CLOCK_STEP: Duration = Duration::from_secs(2);

/// Differs whenever the file or folder has changed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub(crate) id: FileId,
    size: u64,
    pub(crate) modified: Option<SystemTime>,
    changed: Option<(i64, i64)>,
}

impl Stamp {
    /// `None` for what is not there.
    pub(crate) fn of(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        Some(Self {
            id: file_id(path, &metadata),
            size: metadata.len(),
            modified: metadata.modified().ok(),
            changed: changed_at(&metadata),
        })
    }

    /// Whether any change from now on will show.
    pub(crate) fn is_settled(&self) -> bool {
        let changed = self.changed.and_then(|(seconds, nanos)| {
            Some(Duration::new(seconds.try_into().ok()?, nanos.try_into().ok()?))
        });
        let since_epoch = |time: SystemTime| time.duration_since(SystemTime::UNIX_EPOCH).ok();
        let Some(changed) = changed.or_else(|| since_epoch(self.modified?)) else { return false };
        let step = if changed.subsec_nanos() == 0 { COARSE_CLOCK_STEP } else { CLOCK_STEP };
        since_epoch(SystemTime::now()).is_some_and(|now| now.abs_diff(changed) > step)
    }

    /// As [`Self::of`], if the kernel has the answer in memory. It never waits for a disk, so the
    /// runtime may ask, and most calls need no other thread.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[allow(unsafe_code)]
    pub(crate) fn if_cached(path: &Path) -> Option<Option<Self>> {
        use std::os::fd::AsRawFd;

        use nix::errno::Errno;
        use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, openat2};
        use nix::libc;

        let how = OpenHow::new()
            .flags(OFlag::O_PATH | OFlag::O_CLOEXEC)
            .resolve(ResolveFlag::from_bits_retain(libc::RESOLVE_CACHED));
        let file = match openat2(AT_FDCWD, path, how) {
            Ok(file) => file,
            Err(error) => return (error == Errno::ENOENT).then_some(None),
        };
        let flags = libc::AT_EMPTY_PATH | libc::AT_STATX_DONT_SYNC;
        // SAFETY: all zeros is a valid `statx`, which outlives the call, as do the other arguments.
        let facts = unsafe {
            let mut facts: libc::statx = std::mem::zeroed();
            let (file, wanted) = (file.as_raw_fd(), libc::STATX_BASIC_STATS);
            Errno::result(libc::statx(file, c"".as_ptr(), flags, wanted, &raw mut facts)).ok()?;
            facts
        };
        let (modified, changed) = (facts.stx_mtime, facts.stx_ctime);
        let age = Duration::new(modified.tv_sec.try_into().ok()?, modified.tv_nsec);
        Some(Some(Self {
            id: FileId(libc::makedev(facts.stx_dev_major, facts.stx_dev_minor), facts.stx_ino),
            size: facts.stx_size,
            modified: SystemTime::UNIX_EPOCH.checked_add(age),
            changed: Some((changed.tv_sec, changed.tv_nsec.into())),
        }))
    }

    /// Other platforms cannot be asked without waiting.
    #[cfg(not(all(target_os = "linux", target_env = "gnu")))]
    pub(crate) fn if_cached(_: &Path) -> Option<Option<Self>> {
        None
    }
}

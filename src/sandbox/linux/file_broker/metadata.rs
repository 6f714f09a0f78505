//! Changes a file's mode, owner, times or attributes, if the role may write that file.

use std::ffi::CString;
use std::fs::File;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::ptr::null;

use nix::errno::Errno;
use nix::libc::{self, c_int, c_long, timespec};
use nix::sys::stat::SFlag;

use super::observer::Observer;
use crate::sandbox::confinement::SHARED_MEMORY;
use crate::sandbox::linux::handle::{self, Handle};
use crate::sandbox::linux::notification::Notification;
use crate::sandbox::linux::thread::Name;
use crate::sandbox::{Files, Wish, system};

/// Newer than the `libc` crate's tables, and the same on every architecture.
const SYS_FCHMODAT2: c_long = 452;
const FS_IOC_SETFLAGS: c_int = 0x4008_6602;
const FS_IOC_FSSETXATTR: c_int = 0x401c_5820;
const FSXATTR_BYTES: usize = 28;
const MAX_ATTRIBUTE_BYTES: u64 = 64 << 10;

/// Each changes a file through a descriptor that is open only for reading.
pub(in crate::sandbox::linux) const IOCTLS: [c_int; 2] = [FS_IOC_SETFLAGS, FS_IOC_FSSETXATTR];

#[rustfmt::skip]
pub(in crate::sandbox::linux) const CALLS: &[c_long] = &[
    libc::SYS_fchmod, libc::SYS_fchmodat, SYS_FCHMODAT2, libc::SYS_fchown, libc::SYS_fchownat,
    libc::SYS_utimensat, libc::SYS_setxattr, libc::SYS_lsetxattr, libc::SYS_fsetxattr,
    libc::SYS_removexattr, libc::SYS_lremovexattr, libc::SYS_fremovexattr,
    #[cfg(target_arch = "x86_64")] libc::SYS_chmod,
    #[cfg(target_arch = "x86_64")] libc::SYS_chown,
    #[cfg(target_arch = "x86_64")] libc::SYS_lchown,
    #[cfg(target_arch = "x86_64")] libc::SYS_utime,
    #[cfg(target_arch = "x86_64")] libc::SYS_utimes,
    #[cfg(target_arch = "x86_64")] libc::SYS_futimesat,
];

enum Change {
    Mode(libc::mode_t),
    Owner(libc::uid_t, libc::gid_t),
    /// `None` means now.
    Times(Option<[timespec; 2]>),
    SetAttribute {
        name: CString,
        value: Vec<u8>,
        flags: c_int,
    },
    RemoveAttribute(CString),
    Flags {
        request: c_int,
        argument: [u8; FSXATTR_BYTES],
    },
}

/// Reads one call's arguments, by their places.
struct Arguments<'a>(&'a Notification);

pub(super) fn change(call: &Notification, files: &Files, observer: &Observer) -> nix::Result<()> {
    let ((name, flags), change) = Arguments(call).all()?;
    let file = match (name.is_descriptor(), flags & libc::AT_SYMLINK_NOFOLLOW) {
        (true, _) if flags & libc::AT_EMPTY_PATH == 0 => return Err(Errno::ENOENT),
        (true, _) => handle::following(&name.for_us()).map_err(|_| Errno::EBADF)?,
        (false, 0) => handle::following(&name.for_us())?,
        (false, _) => handle::not_following(&name.for_us())?,
    };
    call.confirm()?;
    let Some(path) = file.real_path() else {
        let is_own = name.is_descriptor() || name.path.parent() == Some("/proc/self/fd".as_ref());
        return if is_own && has_no_name(&file) { change.make(&file) } else { Err(Errno::EPERM) };
    };
    let is_shared = files.shared_memory && path.starts_with(SHARED_MEMORY);
    if files.can_write(&path) || is_shared && file.is(SFlag::S_IFREG) {
        return change.make(&file);
    }
    let is_harmless = system::HARMLESS_DEVICES.iter().any(|device| Path::new(device) == path);
    if is_harmless && matches!(change, Change::Times(_)) {
        return Ok(());
    }
    observer.note(path, Wish::Write);
    Err(Errno::EPERM)
}

/// A deleted file, a pipe or a socket, which concerns only those who hold it.
fn has_no_name(file: &Handle) -> bool {
    let is_channel = |target: &[u8]| target.starts_with(b"pipe:") || target.starts_with(b"socket:");
    file.facts.st_nlink == 0 && !file.is(SFlag::S_IFCHR)
        || std::fs::read_link(file.link()).is_ok_and(|it| is_channel(it.as_os_str().as_bytes()))
}

impl Arguments<'_> {
    /// The file with its `AT_` flags, and what is to become of it.
    fn all(&self) -> nix::Result<((Name, c_int), Change)> {
        let call = self.0;
        let open = || (Name::of_descriptor(call.descriptor()), libc::AT_EMPTY_PATH);
        let followed = || call.name(None, 0).map(|name| (name, 0));
        let link = || call.name(None, 0).map(|name| (name, libc::AT_SYMLINK_NOFOLLOW));
        let at = |flags: c_int| match flags & !(libc::AT_SYMLINK_NOFOLLOW | libc::AT_EMPTY_PATH) {
            0 => call.name(Some(0), 1).map(|name| (name, flags)),
            _ => Err(Errno::EINVAL),
        };
        let at_or_open = |flags| if call.word(1) == 0 { Ok(open()) } else { at(flags) };
        let mode = |at| Change::Mode(call.int(at).cast_unsigned());
        let id = |at| call.int(at).cast_unsigned();
        let owner = |at| Change::Owner(id(at), id(at + 1));
        let removal = || self.attribute_name().map(Change::RemoveAttribute);
        Ok(match call.call() {
            libc::SYS_fchmod => (open(), mode(1)),
            libc::SYS_fchmodat => (at(0)?, mode(2)),
            SYS_FCHMODAT2 => (at(call.int(3))?, mode(2)),
            libc::SYS_fchown => (open(), owner(1)),
            libc::SYS_fchownat => (at(call.int(4))?, owner(2)),
            libc::SYS_utimensat => (at_or_open(call.int(3))?, self.times(2, Some(1))?),
            libc::SYS_setxattr => (followed()?, self.attribute()?),
            libc::SYS_lsetxattr => (link()?, self.attribute()?),
            libc::SYS_fsetxattr => (open(), self.attribute()?),
            libc::SYS_removexattr => (followed()?, removal()?),
            libc::SYS_lremovexattr => (link()?, removal()?),
            libc::SYS_fremovexattr => (open(), removal()?),
            libc::SYS_ioctl => (open(), self.flags()?),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_chmod => (followed()?, mode(1)),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_chown => (followed()?, owner(1)),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_lchown => (link()?, owner(1)),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_utime => (followed()?, self.times(1, None)?),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_utimes => (followed()?, self.times(1, Some(1000))?),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_futimesat => (at_or_open(0)?, self.times(2, Some(1000))?),
            _ => return Err(Errno::ENOSYS),
        })
    }

    /// Two times in seconds, each followed by a count of `unit` nanoseconds if there is a unit.
    fn times(&self, at: usize, unit: Option<i64>) -> nix::Result<Change> {
        if self.0.word(at) == 0 {
            return Ok(Change::Times(None));
        }
        let (mut numbers, each) = ([[0; 8]; 4], if unit.is_some() { 2 } else { 1 });
        self.0.thread().read(self.0.word(at), numbers[..2 * each].as_flattened_mut())?;
        let numbers = numbers.map(i64::from_ne_bytes);
        Ok(Change::Times(Some([0, each].map(|at| timespec {
            tv_sec: numbers[at],
            tv_nsec: unit.map_or(0, |unit| numbers[at + 1].saturating_mul(unit)),
        }))))
    }

    fn attribute_name(&self) -> nix::Result<CString> {
        CString::new(self.0.thread().text(self.0.word(1))?.into_vec()).map_err(|_| Errno::EINVAL)
    }

    fn attribute(&self) -> nix::Result<Change> {
        let size = Some(self.0.word(3)).filter(|&size| size <= MAX_ATTRIBUTE_BYTES);
        let mut value = vec![0; size.ok_or(Errno::E2BIG)? as usize];
        self.0.thread().read(self.0.word(2), &mut value)?;
        Ok(Change::SetAttribute { name: self.attribute_name()?, value, flags: self.0.int(4) })
    }

    fn flags(&self) -> nix::Result<Change> {
        let (request, mut argument) = (self.0.int(1), [0; FSXATTR_BYTES]);
        let size = if request == FS_IOC_SETFLAGS { size_of::<c_int>() } else { FSXATTR_BYTES };
        self.0.thread().read(self.0.word(2), &mut argument[..size])?;
        Ok(Change::Flags { request, argument })
    }
}

impl Change {
    fn make(&self, file: &Handle) -> nix::Result<()> {
        let link =
            CString::new(file.link().into_os_string().into_vec()).map_err(|_| Errno::EINVAL)?;
        let (path, held, itself) = (link.as_ptr(), file.as_fd().as_raw_fd(), c"".as_ptr());
        // SAFETY: each pointer leads to a C string, or to as many bytes as its call reads, that
        // outlive the call.
        Errno::result(unsafe {
            match self {
                Self::Mode(_) if file.is(SFlag::S_IFLNK) => return Err(Errno::EOPNOTSUPP),
                Self::Mode(mode) => libc::chmod(path, *mode),
                Self::Owner(user, group) => {
                    libc::fchownat(held, itself, *user, *group, libc::AT_EMPTY_PATH)
                }
                Self::Times(times) => {
                    let times = times.as_ref().map_or(null(), |times| times.as_ptr());
                    libc::utimensat(held, itself, times, libc::AT_EMPTY_PATH)
                }
                Self::SetAttribute { name, value, flags } => {
                    libc::setxattr(path, name.as_ptr(), value.as_ptr().cast(), value.len(), *flags)
                }
                Self::RemoveAttribute(name) => libc::removexattr(path, name.as_ptr()),
                Self::Flags { request, argument } => {
                    let opened = for_reading(file)?;
                    let done = libc::ioctl(opened.as_raw_fd(), *request as _, argument.as_ptr());
                    return Errno::result(done).map(drop);
                }
            }
        })
        .map(drop)
    }
}

/// Opening anything else could wait, or set a device going.
fn for_reading(file: &Handle) -> nix::Result<File> {
    if !file.is(SFlag::S_IFREG) && !file.is(SFlag::S_IFDIR) {
        return Err(Errno::ENOTTY);
    }
    crate::sys::os::open_without_waiting(&file.link()).map_err(|_| Errno::EACCES)
}

//! What can be learnt in `/proc` of a thread that waits for a broker.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{fmt, io};

use nix::errno::Errno;
use nix::libc;

/// How far beneath its worker a process may be.
const MAX_DEPTH: usize = 256;
const PATH_MAX: usize = libc::PATH_MAX as usize;
/// Most paths end within it.
const FIRST_READ: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Thread(pub(super) i32);

/// A place in some process's table of descriptors.
#[derive(Clone, Copy)]
pub(super) struct Descriptor {
    pub(super) thread: Thread,
    pub(super) number: RawFd,
}

/// A file as a system call names it.
pub(super) struct Name {
    /// Where a relative path starts, which may be `AT_FDCWD`.
    pub(super) folder: Descriptor,
    /// If it is empty, that descriptor itself is meant.
    pub(super) path: PathBuf,
}

impl Thread {
    pub(super) fn entry(self, name: impl fmt::Display) -> PathBuf {
        format!("/proc/{}/{name}", self.0).into()
    }

    pub(super) fn descriptor(self, number: RawFd) -> Descriptor {
        Descriptor { thread: self, number }
    }

    /// May block.
    pub(super) fn read(self, address: u64, into: &mut [u8]) -> Result<(), Errno> {
        self.memory()?.read_exact_at(into, address).map_err(|_| Errno::EFAULT)
    }

    /// A copy of the C string there.
    pub(super) fn text(self, address: u64) -> Result<OsString, Errno> {
        let memory = self.memory()?;
        for most in [FIRST_READ, PATH_MAX] {
            let mut bytes = vec![0; most];
            let read = memory.read_at(&mut bytes, address).map_err(|_| Errno::EFAULT)?;
            if let Some(end) = memchr::memchr(0, &bytes[..read]) {
                bytes.truncate(end);
                return Ok(OsString::from_vec(bytes));
            }
        }
        Err(Errno::ENAMETOOLONG)
    }

    fn memory(self) -> Result<File, Errno> {
        File::open(self.entry("mem")).map_err(|_| Errno::EACCES)
    }

    /// Itself, its process, and the processes above that, up to the one that asks.
    pub(super) fn lineage(self) -> impl Iterator<Item = i32> {
        let (mut first, mut last) = (Some(self.0), None);
        let next = move || {
            last = first.take().or_else(|| Self(last?).above());
            last
        };
        std::iter::from_fn(next).take(MAX_DEPTH)
    }

    /// A thread's process, or a process's parent.
    fn above(self) -> Option<i32> {
        let status = Fields::of(&self.entry("status"))?;
        let process = status.get("Tgid:").filter(|&process| process != self.0);
        let above = process.or_else(|| status.get("PPid:"));
        above.filter(|&pid| pid > 0 && pid != std::process::id().cast_signed())
    }

    pub(super) fn status<T: FromStr>(self, field: &str) -> Option<T> {
        Fields::of(&self.entry("status"))?.get(field)
    }
}

impl Descriptor {
    /// Opening this opens what the descriptor leads to.
    pub(super) fn link(self) -> PathBuf {
        match self.number {
            libc::AT_FDCWD => self.thread.entry("cwd"),
            number => self.thread.entry(format_args!("fd/{number}")),
        }
    }

    /// The inode of the socket that is there now.
    pub(super) fn socket(self) -> Result<u64, Errno> {
        let target = fs::read_link(self.link()).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => Errno::EBADF,
            _ => Errno::EACCES,
        })?;
        let inode = target.to_str().and_then(|it| it.strip_prefix("socket:[")?.strip_suffix(']'));
        inode.and_then(|inode| inode.parse().ok()).ok_or(Errno::ENOTSOCK)
    }

    pub(super) fn info<T: FromStr>(self, field: &str) -> Option<T> {
        Fields::of(&self.thread.entry(format_args!("fdinfo/{}", self.number)))?.get(field)
    }

    /// As `open` takes them.
    pub(super) fn flags(self) -> Result<libc::c_int, Errno> {
        let octal: String = self.info("flags:").ok_or(Errno::EBADF)?;
        libc::c_int::from_str_radix(&octal, 8).map_err(|_| Errno::EBADF)
    }
}

impl Name {
    pub(super) fn of_descriptor(folder: Descriptor) -> Self {
        Self { folder, path: PathBuf::new() }
    }

    pub(super) fn is_descriptor(&self) -> bool {
        self.path.as_os_str().is_empty()
    }

    /// A path that leads this process where the name leads its caller.
    pub(super) fn for_us(&self) -> PathBuf {
        const OWN: [(&str, &str); 6] = [
            ("/proc/self", ""),
            ("/proc/thread-self", ""),
            ("/dev/fd", "fd"),
            ("/dev/stdin", "fd/0"),
            ("/dev/stdout", "fd/1"),
            ("/dev/stderr", "fd/2"),
        ];
        let beneath = |folder: PathBuf, rest: &Path| match rest.as_os_str() == OsStr::new("") {
            true => folder,
            false => folder.join(rest),
        };
        let own = OWN.into_iter().find_map(|(theirs, entry)| {
            Some(beneath(self.folder.thread.entry(entry), self.path.strip_prefix(theirs).ok()?))
        });
        own.unwrap_or_else(|| beneath(self.folder.link(), &self.path))
    }
}

/// A file of `Name: value` lines.
struct Fields(String);

impl Fields {
    fn of(path: &Path) -> Option<Self> {
        // A process's name, which comes first, need not be text. A newline in it is escaped.
        Some(Self(String::from_utf8_lossy(&fs::read(path).ok()?).into_owned()))
    }

    fn get<T: FromStr>(&self, field: &str) -> Option<T> {
        self.0.lines().find_map(|line| line.strip_prefix(field)?.trim().parse().ok())
    }
}

//! The system calls that Landlock judges by a path, and where each has its path.

use nix::libc::{self, c_int, c_long};

use crate::sandbox::linux::notification::Notification;
use crate::sandbox::linux::thread::Name;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Act {
    Run,
    MakeFolder,
    /// Of a link, a pipe or a socket.
    MakeName,
    Remove,
    Truncate,
    /// What a rename gives its new name, which may be taken.
    Replace,
}

/// The places of its folder and its path among the arguments.
type Operand = (Act, Option<usize>, usize);

#[rustfmt::skip]
const CALLS: &[(c_long, &[Operand])] = &[
    (libc::SYS_execve, &[(Act::Run, None, 0)]),
    (libc::SYS_execveat, &[(Act::Run, Some(0), 1)]),
    (libc::SYS_mkdirat, &[(Act::MakeFolder, Some(0), 1)]),
    (libc::SYS_mknodat, &[(Act::MakeName, Some(0), 1)]),
    (libc::SYS_symlinkat, &[(Act::MakeName, Some(1), 2)]),
    (libc::SYS_linkat, &[(Act::MakeName, Some(2), 3)]),
    (libc::SYS_unlinkat, &[(Act::Remove, Some(0), 1)]),
    (libc::SYS_truncate, &[(Act::Truncate, None, 0)]),
    (libc::SYS_renameat2, &[(Act::Remove, Some(0), 1), (Act::Replace, Some(2), 3)]),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_renameat, &[(Act::Remove, Some(0), 1), (Act::Replace, Some(2), 3)]),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_rename, &[(Act::Remove, None, 0), (Act::Replace, None, 1)]),
    #[cfg(target_arch = "x86_64")] (libc::SYS_mkdir, &[(Act::MakeFolder, None, 0)]),
    #[cfg(target_arch = "x86_64")] (libc::SYS_mknod, &[(Act::MakeName, None, 0)]),
    #[cfg(target_arch = "x86_64")] (libc::SYS_symlink, &[(Act::MakeName, None, 1)]),
    #[cfg(target_arch = "x86_64")] (libc::SYS_link, &[(Act::MakeName, None, 1)]),
    #[cfg(target_arch = "x86_64")] (libc::SYS_unlink, &[(Act::Remove, None, 0)]),
    #[cfg(target_arch = "x86_64")] (libc::SYS_rmdir, &[(Act::Remove, None, 0)]),
];

#[rustfmt::skip]
const OPENS: &[c_long] = &[
    libc::SYS_openat, libc::SYS_openat2,
    #[cfg(target_arch = "x86_64")] libc::SYS_open,
    #[cfg(target_arch = "x86_64")] libc::SYS_creat,
];

pub(super) struct Open {
    pub(super) name: Name,
    pub(super) flags: c_int,
}

impl Open {
    /// `None` for another call, and for one whose arguments cannot be read.
    pub(super) fn of(call: &Notification) -> Option<Self> {
        let (name, flags) = match call.call() {
            libc::SYS_openat => (call.name(Some(0), 1), call.int(2)),
            libc::SYS_openat2 => {
                let mut flags = [0; 8];
                call.thread().read(call.word(2), &mut flags).ok()?;
                (call.name(Some(0), 1), u64::from_ne_bytes(flags) as c_int)
            }
            #[cfg(target_arch = "x86_64")]
            libc::SYS_open => (call.name(None, 0), call.int(1)),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_creat => (call.name(None, 0), libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC),
            _ => return None,
        };
        Some(Self { name: name.ok()?, flags })
    }
}

pub(in crate::sandbox::linux) fn numbers() -> Vec<c_long> {
    CALLS.iter().map(|&(number, _)| number).chain(OPENS.iter().copied()).collect()
}

/// What a call other than an open would do, and to which files.
pub(super) fn acts(call: &Notification) -> impl Iterator<Item = (Act, Name)> {
    let operands = CALLS.iter().filter(|&&(number, _)| number == call.call()).flat_map(|it| it.1);
    operands.filter_map(|&(act, folder, path)| Some((act, call.name(folder, path).ok()?)))
}

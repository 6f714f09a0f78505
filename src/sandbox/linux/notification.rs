//! A system call that waits for a broker's answer.

use std::fs::File;
use std::net::SocketAddr;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use nix::errno::Errno;
use nix::libc;

use super::address;
use super::thread::{Descriptor, Name, Thread};

/// A notification on its way from one holder of the listener to another.
pub(super) type Packed = [u8; size_of::<libc::seccomp_notif>()];

/// Dropping it refuses the call.
pub(super) struct Notification {
    listener: Arc<OwnedFd>,
    raw: libc::seccomp_notif,
    is_answered: bool,
}

impl Notification {
    /// Waits for one. `None` if its caller was interrupted, or we were.
    pub(super) fn receive(listener: &Arc<OwnedFd>) -> Result<Option<Self>, Errno> {
        // SAFETY: zeros are a valid notification, and the kernel writes one there.
        let mut raw: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        match unsafe { control(listener, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut raw) } {
            Ok(_) => Ok(Some(Self { listener: listener.clone(), raw, is_answered: false })),
            Err(Errno::ENOENT | Errno::EINTR) => Ok(None),
            Err(errno) => Err(errno),
        }
    }

    pub(super) fn unpack(listener: &Arc<OwnedFd>, packed: Packed) -> Self {
        // SAFETY: it is all integers, with no padding.
        let raw = unsafe { std::mem::transmute::<Packed, libc::seccomp_notif>(packed) };
        Self { listener: listener.clone(), raw, is_answered: false }
    }

    pub(super) fn pack(&self) -> Packed {
        // SAFETY: as above.
        unsafe { std::mem::transmute(self.raw) }
    }

    /// Whoever was sent the packed form answers it.
    pub(super) fn leave(mut self) {
        self.is_answered = true;
    }

    pub(super) fn call(&self) -> libc::c_long {
        self.raw.data.nr.into()
    }

    pub(super) fn thread(&self) -> Thread {
        Thread(self.raw.pid.cast_signed())
    }

    pub(super) fn word(&self, argument: usize) -> u64 {
        self.raw.data.args[argument]
    }

    /// The kernel reads an `int` as the lower half of its register.
    pub(super) fn int(&self, argument: usize) -> libc::c_int {
        self.word(argument) as libc::c_int
    }

    /// The one that its first argument gives.
    pub(super) fn descriptor(&self) -> Descriptor {
        self.thread().descriptor(self.int(0))
    }

    /// A copy of the path in that argument, which starts at the descriptor in the argument `folder`.
    pub(super) fn name(&self, folder: Option<usize>, path: usize) -> Result<Name, Errno> {
        let folder = self.thread().descriptor(folder.map_or(libc::AT_FDCWD, |at| self.int(at)));
        Ok(Name { folder, path: self.thread().text(self.word(path))?.into() })
    }

    /// A copy of the address that `connect` or `bind` was given, with its family first. May block.
    pub(super) fn raw_address(&self) -> Result<Vec<u8>, Errno> {
        let length = usize::try_from(self.int(2)).map_err(|_| Errno::EINVAL)?;
        let mut bytes = vec![0; length.min(size_of::<libc::sockaddr_storage>())];
        self.thread().read(self.word(1), &mut bytes).map(|()| bytes)
    }

    /// Likewise; `None` if it is not an IP one.
    pub(super) fn address(&self) -> Result<Option<SocketAddr>, Errno> {
        address::ip_in(&self.raw_address()?)
    }

    /// Puts `bytes` where that argument leads.
    pub(super) fn write(&self, argument: usize, bytes: &[u8]) -> Result<(), Errno> {
        let memory = File::options().write(true).open(self.thread().entry("mem"));
        self.confirm()?;
        memory.and_then(|it| it.write_all_at(bytes, self.word(argument))).map_err(|_| Errno::EFAULT)
    }

    /// Shows that what was read by the thread's id was its own, since ids are used again.
    pub(super) fn confirm(&self) -> Result<(), Errno> {
        // SAFETY: this request reads one id.
        unsafe { control(&self.listener, libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut { self.raw.id }) }
            .map(drop)
    }

    pub(super) fn answer(mut self, outcome: Result<(), Errno>) {
        self.send(outcome.err().map_or(0, |errno| -(errno as i32)), 0);
    }

    /// The kernel reads the arguments again, so whatever they have become must be harmless.
    pub(super) fn let_through(mut self) {
        self.send(0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32);
    }

    /// Answers with a copy of `file`, and says where that went. Of `flags`, `O_CLOEXEC` counts.
    pub(super) fn give(self, file: &impl AsRawFd, flags: libc::c_int) -> Option<Descriptor> {
        self.give_as(None, file, flags)
    }

    /// Likewise, under that free `number` if the process's limit allows it.
    pub(super) fn give_as(
        mut self,
        number: Option<libc::c_int>,
        file: &impl AsRawFd,
        flags: libc::c_int,
    ) -> Option<Descriptor> {
        let (send, at) = (libc::SECCOMP_ADDFD_FLAG_SEND, libc::SECCOMP_ADDFD_FLAG_SETFD);
        let placed = number.and_then(|number| self.add(file, send | at, number, flags).ok());
        match placed.map_or_else(|| self.add(file, send, 0, flags), Ok) {
            Ok(number) => {
                self.is_answered = true;
                Some(self.thread().descriptor(number))
            }
            Err(errno) => {
                self.answer(Err(errno));
                None
            }
        }
    }

    /// Puts a copy of `file` in the place of [`Self::descriptor`].
    pub(super) fn replace(&self, file: &impl AsRawFd, flags: libc::c_int) -> Result<(), Errno> {
        self.add(file, libc::SECCOMP_ADDFD_FLAG_SETFD, self.int(0), flags).map(drop)
    }

    fn add(
        &self,
        file: &impl AsRawFd,
        how: libc::c_ulong,
        number: libc::c_int,
        flags: libc::c_int,
    ) -> Result<libc::c_int, Errno> {
        let mut order = libc::seccomp_notif_addfd {
            id: self.raw.id,
            flags: how as u32,
            srcfd: file.as_raw_fd().cast_unsigned(),
            newfd: number.cast_unsigned(),
            newfd_flags: (flags & libc::O_CLOEXEC).cast_unsigned(),
        };
        // SAFETY: this request reads one such order.
        unsafe { control(&self.listener, libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut order) }
    }

    fn send(&mut self, error: i32, flags: u32) {
        self.is_answered = true;
        let mut response = libc::seccomp_notif_resp { id: self.raw.id, val: 0, error, flags };
        // SAFETY: this request reads one such response. It fails only if the caller has been killed.
        let _ = unsafe { control(&self.listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response) };
    }
}

impl Drop for Notification {
    fn drop(&mut self) {
        if !self.is_answered {
            self.send(-libc::EACCES, 0);
        }
    }
}

/// # Safety
///
/// `argument` must be of the type that `request` takes.
unsafe fn control<T>(
    listener: &OwnedFd,
    request: libc::Ioctl,
    argument: &mut T,
) -> Result<i32, Errno> {
    Errno::result(unsafe {
        libc::ioctl(listener.as_raw_fd(), request, std::ptr::from_mut(argument))
    })
}

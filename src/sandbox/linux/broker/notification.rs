//! A system call that waits for the broker's answer, and what can be learnt of its caller.

use std::fs::{self, File};
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use nix::errno::Errno;
use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// How far beneath its worker a process may be.
const MAX_DEPTH: usize = 256;
const SYNC_WAKE_UP: u64 = 1;

pub(super) struct Listener(Arc<AsyncFd<OwnedFd>>);

/// Dropping it refuses the call.
pub(super) struct Notification {
    listener: Arc<AsyncFd<OwnedFd>>,
    raw: libc::seccomp_notif,
    is_answered: bool,
}

/// A place in some process's table of descriptors.
#[derive(Clone, Copy)]
pub(super) struct Descriptor {
    thread: u32,
    number: RawFd,
}

impl Listener {
    pub(super) fn new(listener: OwnedFd) -> io::Result<Self> {
        // SAFETY: it takes a number. Before Linux 6.6 it fails, and answers are only slower.
        unsafe {
            libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP)
        };
        // SAFETY: an owned descriptor stays open, and the same, for as long as it is held.
        let listener = unsafe { AsyncFd::register_with_interest(listener, Interest::READABLE) }?;
        Ok(Self(listener.into()))
    }

    /// `None` once no process is left under the filter.
    pub(super) async fn next(&self) -> io::Result<Option<Notification>> {
        loop {
            let mut ready = self.0.readable().await?;
            // Receiving has no form that does not wait.
            let mut state = [PollFd::new(self.0.get_ref().as_fd(), PollFlags::POLLIN)];
            let _ = poll(&mut state, PollTimeout::ZERO);
            let events = state[0].revents().unwrap_or(PollFlags::POLLERR);
            if events.contains(PollFlags::POLLHUP) {
                return Ok(None);
            }
            if !events.intersects(PollFlags::POLLIN | PollFlags::POLLERR) {
                ready.clear_ready();
            } else if events.contains(PollFlags::POLLIN) {
                // SAFETY: zeros are a valid notification, and the kernel writes one there.
                let mut raw: libc::seccomp_notif = unsafe { std::mem::zeroed() };
                match unsafe { control(&self.0, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut raw) } {
                    Ok(_) => {
                        let listener = self.0.clone();
                        return Ok(Some(Notification { listener, raw, is_answered: false }));
                    }
                    // Its caller was interrupted, or we were.
                    Err(Errno::ENOENT | Errno::EINTR) => {}
                    Err(errno) => return Err(errno.into()),
                }
            }
        }
    }
}

impl Notification {
    pub(super) fn call(&self) -> libc::c_long {
        self.raw.data.nr.into()
    }

    /// The kernel reads an `int` as the lower half of its register.
    pub(super) fn int(&self, argument: usize) -> libc::c_int {
        self.raw.data.args[argument] as libc::c_int
    }

    /// The calling thread, its process, and the processes above that.
    pub(super) fn lineage(&self) -> impl Iterator<Item = i32> {
        let mut next = Some(self.raw.pid.cast_signed());
        let mut last = None;
        std::iter::from_fn(move || {
            last = next.take().or_else(|| above(last?));
            last
        })
        .take(MAX_DEPTH)
    }

    pub(super) fn descriptor(&self) -> Descriptor {
        Descriptor { thread: self.raw.pid, number: self.int(0) }
    }

    /// A copy of the address that `connect` or `bind` was given; `None` if it is not an IP one. May block.
    pub(super) fn address(&self) -> Result<Option<SocketAddr>, Errno> {
        let mut bytes = [0; size_of::<libc::sockaddr_in6>()];
        let length = usize::try_from(self.int(2)).map_err(|_| Errno::EINVAL)?.min(bytes.len());
        let memory =
            File::open(format!("/proc/{}/mem", self.raw.pid)).map_err(|_| Errno::EACCES)?;
        let read = memory.read_exact_at(&mut bytes[..length], self.raw.data.args[1]);
        read.map_err(|_| Errno::EFAULT)?;
        let [family @ .., high, low] = *bytes.first_chunk::<4>().ok_or(Errno::EINVAL)?;
        let part = |at: usize| &bytes[at..length.max(at)];
        let host = match u16::from_ne_bytes(family).into() {
            libc::AF_INET => part(4).first_chunk().map(|it| Ipv4Addr::from_octets(*it).into()),
            libc::AF_INET6 => part(8).first_chunk().map(|it| Ipv6Addr::from_octets(*it).into()),
            _ => return Ok(None),
        };
        Ok(Some(SocketAddr::new(host.ok_or(Errno::EINVAL)?, u16::from_be_bytes([high, low]))))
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

    /// Answers `socket` with a copy of `socket`, and says where that went.
    pub(super) fn give(mut self, socket: &impl AsRawFd) -> Option<Descriptor> {
        let mut order = libc::seccomp_notif_addfd {
            id: self.raw.id,
            flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
            srcfd: socket.as_raw_fd().cast_unsigned(),
            newfd: 0,
            newfd_flags: (self.int(1) & libc::SOCK_CLOEXEC).cast_unsigned(),
        };
        // SAFETY: this request reads one such order.
        match unsafe { control(&self.listener, libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut order) } {
            Ok(number) => {
                self.is_answered = true;
                Some(Descriptor { thread: self.raw.pid, number })
            }
            Err(errno) => {
                self.answer(Err(errno));
                None
            }
        }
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

impl Descriptor {
    /// The inode of the socket that is there now.
    pub(super) fn socket(self) -> Result<u64, Errno> {
        let target = fs::read_link(format!("/proc/{}/fd/{}", self.thread, self.number));
        let target = target.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => Errno::EBADF,
            _ => Errno::EACCES,
        })?;
        let inode = target.to_str().and_then(|it| it.strip_prefix("socket:[")?.strip_suffix(']'));
        inode.and_then(|inode| inode.parse().ok()).ok_or(Errno::ENOTSOCK)
    }
}

/// A thread's process, or a process's parent.
fn above(id: i32) -> Option<i32> {
    // Its name, which comes first, need not be text. A newline in it is escaped.
    let status = fs::read(format!("/proc/{id}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let field = |name| status.lines().find_map(|it| it.strip_prefix(name)?.trim().parse().ok());
    let next = field("Tgid:").filter(|&process| process != id).or_else(|| field("PPid:"));
    next.filter(|&pid| pid > 0 && pid != std::process::id().cast_signed())
}

/// # Safety
///
/// `argument` must be of the type that `request` takes.
unsafe fn control<T>(
    listener: &AsyncFd<OwnedFd>,
    request: libc::Ioctl,
    argument: &mut T,
) -> Result<i32, Errno> {
    Errno::result(unsafe {
        libc::ioctl(listener.as_raw_fd(), request, std::ptr::from_mut(argument))
    })
}

//! Passes a descriptor to another process, along with one byte.

use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};

use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};

pub(crate) fn send_descriptor(
    socket: &impl AsRawFd,
    descriptor: Option<BorrowedFd<'_>>,
) -> io::Result<()> {
    let sent = descriptor.map(|it| [it.as_raw_fd()]);
    let rights = sent.as_ref().map(|sent| ControlMessage::ScmRights(sent));
    let (byte, flags) = ([IoSlice::new(&[0])], MsgFlags::MSG_NOSIGNAL);
    sendmsg::<()>(socket.as_raw_fd(), &byte, rights.as_slice(), flags, None)?;
    Ok(())
}

/// `None` if none came with the byte, or the other end is closed.
pub(crate) fn receive_descriptor(socket: &impl AsRawFd) -> io::Result<Option<OwnedFd>> {
    receive(socket.as_raw_fd(), MsgFlags::empty())
}

/// Likewise, for a socket's only message, which stays there. So after `QuotaExceeded`, which means
/// that this process has no room for the descriptor, it can be tried again.
pub(crate) fn peek_descriptor(socket: &impl AsRawFd) -> io::Result<Option<OwnedFd>> {
    receive(socket.as_raw_fd(), MsgFlags::MSG_PEEK)
}

fn receive(socket: RawFd, flags: MsgFlags) -> io::Result<Option<OwnedFd>> {
    let (mut byte, mut space) = ([0], nix::cmsg_space!(RawFd));
    let (mut data, flags) = ([IoSliceMut::new(&mut byte)], flags | MsgFlags::MSG_CMSG_CLOEXEC);
    let message = recvmsg::<()>(socket, &mut data, Some(&mut space), flags)?;
    let no_room = |_| io::Error::new(io::ErrorKind::QuotaExceeded, "too many open files");
    Ok(match message.cmsgs().map_err(no_room)?.next() {
        // SAFETY: the kernel has just made this descriptor for us, so nothing else owns it.
        Some(ControlMessageOwned::ScmRights(sent)) => {
            Some(unsafe { OwnedFd::from_raw_fd(sent[0]) })
        }
        _ => None,
    })
}

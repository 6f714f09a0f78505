//! Passes a descriptor to another process, along with one byte.

use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};

use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recv, recvmsg, sendmsg};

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

/// `None` if none came with the byte, or the other end is closed. If this process has no room for
/// it, the error is `QuotaExceeded`, and it stays there for another try.
pub(crate) fn receive_descriptor(socket: &impl AsRawFd) -> io::Result<Option<OwnedFd>> {
    let (socket, mut byte, mut space) = (socket.as_raw_fd(), [0], nix::cmsg_space!(RawFd));
    let (mut data, flags) =
        ([IoSliceMut::new(&mut byte)], MsgFlags::MSG_CMSG_CLOEXEC | MsgFlags::MSG_PEEK);
    let message = recvmsg::<()>(socket, &mut data, Some(&mut space), flags)?;
    if message.flags.contains(MsgFlags::MSG_CTRUNC) {
        return Err(io::Error::new(io::ErrorKind::QuotaExceeded, "too many open files"));
    }
    let descriptor = match message.cmsgs()?.next() {
        // SAFETY: the kernel has just made this descriptor for us, so nothing else owns it.
        Some(ControlMessageOwned::ScmRights(sent)) => {
            Some(unsafe { OwnedFd::from_raw_fd(sent[0]) })
        }
        _ => None,
    };
    recv(socket, &mut [0], MsgFlags::empty())?;
    Ok(descriptor)
}

//! Lets a process under a host list ask the kernel for the machine's addresses, as development
//! servers do when they start. Without capabilities, the socket changes nothing and reaches
//! no other process.

use std::os::fd::AsRawFd;

use nix::libc;
use nix::sys::socket::{
    AddressFamily, NetlinkAddr, SockFlag, SockProtocol, SockType, bind, socket,
};

use super::unix_sockets::protocol_of;
use crate::sandbox::linux::notification::Notification;

pub(super) fn is_asked_by(call: &Notification) -> bool {
    match call.call() {
        libc::SYS_socket => (call.int(0), call.int(2)) == (libc::AF_NETLINK, libc::NETLINK_ROUTE),
        libc::SYS_listen => false,
        _ => protocol_of(call.descriptor()).is_some_and(|name| name == "NETLINK"),
    }
}

pub(super) fn answer(call: Notification) {
    // It is bound already, and the kernel is its peer.
    if call.call() != libc::SYS_socket {
        return call.answer(Ok(()));
    }
    let flags = call.int(1);
    let make = || {
        let flags = SockFlag::from_bits_truncate(flags) | SockFlag::SOCK_CLOEXEC;
        let made =
            socket(AddressFamily::Netlink, SockType::Raw, flags, SockProtocol::NetlinkRoute)?;
        bind(made.as_raw_fd(), &NetlinkAddr::new(0, 0)).map(|()| made)
    };
    match make() {
        Ok(made) => drop(call.give(&made, flags)),
        Err(errno) => call.answer(Err(errno)),
    }
}

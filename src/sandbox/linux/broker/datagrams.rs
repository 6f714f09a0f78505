//! Makes a Unix socket pass for a UDP one that reaches only a name server.
//!
//! Some resolvers, such as c-ares, ask it for its addresses. Stopping those calls for every socket
//! would slow all programs, so a stand-in gets a number in a range of its own.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::RawFd;

use nix::errno::Errno;
use nix::libc;
use socket2::SockAddr;

use super::job::JobNetwork;
use crate::model::network::{Destination, NO_UDP, Obstacle};
use crate::sandbox::egress::DNS_PORT;
use crate::sandbox::linux::duties::STAND_INS;
use crate::sandbox::linux::notification::Notification;

/// `None` for a process that has so many open that it might take the number meanwhile.
pub(super) fn free_number(call: &Notification) -> Option<RawFd> {
    let is_free =
        |&number: &RawFd| call.thread().descriptor(number).link().symlink_metadata().is_err();
    let is_far = is_free(&(STAND_INS.start / 2)) && is_free(&(STAND_INS.start - 1));
    STAND_INS.clone().find(is_free).filter(|_| is_far)
}

/// For `connect`, `bind` and `listen`.
pub(super) fn aim(
    job: &JobNetwork,
    call: &Notification,
    address: Option<SocketAddr>,
) -> io::Result<()> {
    match (call.call(), address) {
        (libc::SYS_connect, Some(to)) if to.port() != DNS_PORT => {
            // Resolvers aim a socket at each of a name's addresses, only to sort them.
            let address = to.ip().to_canonical();
            let is_named_here = job.session.egress.system_names.get().of(address).next().is_some();
            if !(address.is_loopback() || address.is_unspecified() || is_named_here) {
                job.session.report(match job.session.names.name_at(address) {
                    Some(host) => Obstacle::Datagrams(Destination { host, port: to.port() }),
                    None => Obstacle::Refused(to.into(), NO_UDP.to_owned()),
                });
            }
            Err(Errno::EACCES.into())
        }
        (libc::SYS_listen, _) => Err(Errno::EOPNOTSUPP.into()),
        _ => Ok(()),
    }
}

/// For `getsockname` and `recvfrom`. Says whether the kernel is to go on with the call.
pub(super) fn give_address(job: &JobNetwork, call: &Notification) -> io::Result<bool> {
    let inode = call.descriptor().socket();
    let peer = inode.ok().and_then(|inode| *job.sockets.table().datagrams.get(&inode)?);
    let Some(peer) = peer else { return Ok(true) };
    // The kernel has no address for the sender, and so leaves this one there.
    if call.call() == libc::SYS_recvfrom {
        return write(call, peer, 4).map(|()| true);
    }
    let own = if peer.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() };
    write(call, SocketAddr::new(own, 0), 1).map(|()| false)
}

/// The argument after `at` leads to the room that there is, and gets the address's length.
fn write(call: &Notification, address: SocketAddr, at: usize) -> io::Result<()> {
    let (address, mut room) = (SockAddr::from(address), [0; 4]);
    // SAFETY: an address has as many bytes as it says.
    let bytes =
        unsafe { std::slice::from_raw_parts(address.as_ptr().cast(), address.len() as usize) };
    call.thread().read(call.word(at + 1), &mut room)?;
    let fitting =
        bytes.len().min(usize::try_from(i32::from_ne_bytes(room)).map_err(|_| Errno::EINVAL)?);
    call.write(at, &bytes[..fitting])?;
    Ok(call.write(at + 1, &address.len().to_ne_bytes())?)
}

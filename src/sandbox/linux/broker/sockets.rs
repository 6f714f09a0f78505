//! The sockets that the broker has made for one call, by inode, and the bounds on their number.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsFd, AsRawFd};
use std::sync::{Arc, Mutex, MutexGuard};

use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout};
use socket2::{Domain, Socket, Type};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::sandbox::egress::OwnPorts;
use crate::sandbox::linux::thread::Descriptor;
use crate::sys::sync::lock;

const MAX_FOR_CALL: usize = 256;
pub(super) const MAX_FOR_TENANT: usize = 2048;
/// With this many copies, those of closed sockets are looked for.
const TIDY_AT: usize = 64;

pub(super) struct Sockets {
    of_call: Arc<Semaphore>,
    of_tenant: Arc<Semaphore>,
    table: Mutex<Table>,
}

/// One socket's place in both bounds.
pub(super) struct Slot {
    _permits: [OwnedSemaphorePermit; 2],
}

#[derive(Default)]
pub(super) struct Table {
    pub(super) unused: HashMap<u64, Unused>,
    /// Those that pass for UDP sockets, each with the name server that it is aimed at.
    pub(super) datagrams: HashMap<u64, Option<SocketAddr>>,
    pub(super) servers: HashMap<u64, OwnServer>,
    ports: OwnPorts,
}

/// The copy of a TCP socket that neither connects nor listens yet. After that no copy is kept, so
/// that the socket closes when the program closes it.
pub(super) struct Unused {
    pub(super) socket: Socket,
    pub(super) slot: Slot,
    /// Where it was last seen.
    pub(super) holder: Descriptor,
}

pub(super) struct OwnServer {
    address: SocketAddr,
    takes_ipv4: bool,
    /// Lists the socket for as long as it is open, without keeping it open.
    witness: Epoll,
    _slot: Slot,
}

impl Sockets {
    pub(super) fn new(of_tenant: Arc<Semaphore>) -> Self {
        Self { of_call: Semaphore::new(MAX_FOR_CALL).into(), of_tenant, table: Mutex::default() }
    }

    pub(super) fn table(&self) -> MutexGuard<'_, Table> {
        lock(&self.table)
    }

    /// Fails with the limit that was met.
    pub(super) fn slot(&self) -> Result<Slot, String> {
        let take = || {
            let of_call = self.of_call.clone().try_acquire_owned();
            let of_call = of_call.map_err(|_| ("call", MAX_FOR_CALL))?;
            let of_tenant = self.of_tenant.clone().try_acquire_owned();
            Ok(Slot { _permits: [of_call, of_tenant.map_err(|_| ("tenant", MAX_FOR_TENANT))?] })
        };
        let mut table = self.table();
        let at_once = take().ok().filter(|_| table.unused.len() + table.servers.len() < TIDY_AT);
        let after_tidying = || {
            table.forget_closed(|_, _| true);
            table.servers.retain(|_, server| server.is_listening());
            take()
        };
        at_once.map_or_else(after_tidying, Ok).map_err(|(who, most): (&str, usize)| {
            format!("a {who} can have {most} open at once; close some, or use fewer at a time")
        })
    }
}

impl Table {
    /// Gives the address that it got. `inode` must be an unused socket's.
    pub(super) fn bind(&mut self, inode: u64, address: SocketAddr) -> io::Result<SocketAddr> {
        // Programs find a free port by binding one and closing it, and our copy would keep it.
        let has_port = |it: &Socket| local_address(it).is_ok_and(|it| it.port() == address.port());
        self.forget_closed(|other, socket| {
            other != inode && address.port() != 0 && has_port(socket)
        });
        let socket = &self.unused[&inode].socket;
        socket.bind(&address.into())?;
        local_address(socket).inspect(|bound| self.ports.add(bound.port()))
    }

    fn forget_closed(&mut self, is_in_the_way: impl Fn(u64, &Socket) -> bool) {
        let is_open = |inode, unused: &Unused| unused.holder.socket() == Ok(inode);
        self.unused.retain(|&inode, it| !is_in_the_way(inode, &it.socket) || is_open(inode, it));
    }

    /// Gives its port. `inode` must be an unused socket's.
    pub(super) fn listen(&mut self, inode: u64, backlog: i32) -> io::Result<u16> {
        let mut address = local_address(&self.unused[&inode].socket)?;
        if address.port() == 0 {
            address = self.bind(inode, address)?;
        }
        let socket = &self.unused[&inode].socket;
        let witness = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?;
        witness.add(socket, EpollEvent::new(EpollFlags::empty(), 0))?;
        socket.listen(backlog)?;
        let takes_ipv4 = address.is_ipv4() || !socket.only_v6()?;
        let server = self.unused.remove(&inode).map(|Unused { slot, .. }| {
            (inode, OwnServer { address, takes_ipv4, witness, _slot: slot })
        });
        self.servers.extend(server);
        Ok(address.port())
    }

    /// Whether the call has used that port, and nobody listens at `to`. Programs try their own
    /// server at both of localhost's addresses, and after its end, and that is no refusal.
    pub(super) fn is_own_and_vacant(&self, to: SocketAddr) -> bool {
        let bind = || {
            let probe = Socket::new(Domain::for_address(to), Type::STREAM, None)?;
            probe.set_reuse_address(true).and_then(|()| probe.bind(&to.into()))
        };
        self.ports.has(to.port()) && !bind().is_err_and(|it| it.kind() == io::ErrorKind::AddrInUse)
    }

    /// Whether a connection to the loopback address `to` would reach one of the call's own servers.
    pub(super) fn is_served(&self, to: SocketAddr) -> bool {
        self.servers.values().any(|server| server.covers(to) && server.is_listening())
    }
}

impl OwnServer {
    fn covers(&self, to: SocketAddr) -> bool {
        let own = self.address.ip().to_canonical();
        self.address.port() == to.port()
            && match own {
                IpAddr::V4(Ipv4Addr::UNSPECIFIED) => to.is_ipv4(),
                IpAddr::V6(Ipv6Addr::UNSPECIFIED) => to.is_ipv6() || self.takes_ipv4,
                _ => own == to.ip(),
            }
    }

    /// Once it is closed or shut down, its port may be anybody's.
    pub(super) fn is_listening(&self) -> bool {
        let listing = format!("/proc/self/fdinfo/{}", self.witness.0.as_fd().as_raw_fd());
        self.witness.wait(&mut [EpollEvent::empty()], EpollTimeout::ZERO) == Ok(0)
            && std::fs::read_to_string(listing).is_ok_and(|it| it.contains("\ntfd:"))
    }
}

pub(super) fn local_address(socket: &Socket) -> io::Result<SocketAddr> {
    socket.local_addr()?.as_socket().ok_or_else(|| io::ErrorKind::InvalidInput.into())
}

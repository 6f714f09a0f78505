//! Connects a program's socket to the gateway. Swapping in another would lose its options, and its
//! place in the program's event loop.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::AsFd;
use std::sync::Mutex;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use socket2::{Domain, Socket, TcpKeepalive, Type};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};

use super::sockets::local_address;
use crate::sandbox::egress::Broken;
use crate::sys::sync::lock;

const MAX_IDLE_DOORS: usize = 16;
const BACKLOG: i32 = 16;
/// Over loopback it takes no time, unless the program has spoilt its own socket.
const ARRIVAL_LIMIT: Duration = Duration::from_secs(5);
/// Only a probe tells a socket that was closed from one that has just finished sending.
const PROBE_EVERY: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Doors(Mutex<Vec<Door>>);

/// A loopback port that waits for one socket at a time, and drops any other.
pub(super) struct Door(TcpListener);

impl Doors {
    pub(super) fn take(&self) -> io::Result<Door> {
        let idle = lock(&self.0).pop();
        idle.map_or_else(Door::open, Ok)
    }

    /// Gives `serve` the gateway's end of the connection that comes to `door` from `source`.
    pub(super) async fn receive<F: Future<Output = Result<(), Broken>>>(
        &self,
        door: Door,
        source: SocketAddr,
        serve: impl FnOnce(TcpStream) -> F,
    ) -> io::Result<()> {
        let client = timeout(ARRIVAL_LIMIT, door.accept(source)).await??;
        {
            let mut idle = lock(&self.0);
            idle.truncate(MAX_IDLE_DOORS - 1);
            idle.push(door);
        }
        let copy = Socket::from(client.as_fd().try_clone_to_owned()?);
        tokio::select! {
            outcome = serve(client) => if let Err(Broken) = outcome {
                // Closing it now resets it.
                copy.set_linger(Some(Duration::ZERO))?;
            },
            () = abandoned(&copy) => {}
        }
        Ok(())
    }
}

impl Door {
    fn open() -> io::Result<Self> {
        let socket = Socket::new(Domain::IPV4, Type::STREAM.nonblocking(), None)?;
        // Accepted sockets inherit these.
        socket.set_tcp_nodelay(true)?;
        socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(PROBE_EVERY))?;
        socket.bind(&SocketAddr::from((Ipv4Addr::LOCALHOST, 0)).into())?;
        socket.listen(BACKLOG)?;
        TcpListener::from_std(socket.into()).map(Self)
    }

    /// Where `socket` finds it.
    pub(super) fn address_for(&self, socket: &Socket) -> io::Result<SocketAddr> {
        let mut address = self.0.local_addr()?;
        if local_address(socket)?.is_ipv6() {
            // This fails for a socket that is bound, which may do as it is.
            let _ = socket.set_only_v6(false);
            address.set_ip(Ipv4Addr::LOCALHOST.to_ipv6_mapped().into());
        }
        Ok(address)
    }

    async fn accept(&self, source: SocketAddr) -> io::Result<TcpStream> {
        loop {
            let (client, from) = self.0.accept().await?;
            if (from.ip(), from.port()) == (source.ip().to_canonical(), source.port()) {
                return Ok(client);
            }
        }
    }
}

/// Ends once the program is gone, so that a silent host cannot hold its slot for ever.
async fn abandoned(client: &Socket) {
    loop {
        sleep(PROBE_EVERY).await;
        let mut state = [PollFd::new(client.as_fd(), PollFlags::empty())];
        if poll(&mut state, PollTimeout::ZERO) == Ok(1) {
            return;
        }
    }
}

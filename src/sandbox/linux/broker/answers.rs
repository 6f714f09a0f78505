//! What the broker does for each call.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixDatagram;
use std::sync::Arc;
use std::time::Duration;

use nix::errno::Errno;
use nix::libc;
use nix::sys::stat::fstat;
use socket2::{Domain, Socket, Type};

use super::datagrams;
use super::job::JobNetwork;
use super::line::Line;
use super::sockets::{Slot, Unused, local_address};
use crate::model::network::Obstacle;
use crate::sandbox::egress::{self, DNS_PORT, PROXY_ADDRESS, Passage};
use crate::sandbox::linux::notification::Notification;

/// A local service whose queue is full keeps a connection waiting.
const LOOPBACK_TIMEOUT: Duration = Duration::from_secs(10);

enum Handling {
    Done,
    /// The keeper's broker is to answer.
    NotOurs,
    /// It only reads.
    Harmless,
}

/// What the gateway does with a connection.
enum Service {
    NameServer,
    Proxy,
    /// With the connection to the host, if that is made already.
    Carry(Passage, Option<TcpStream>),
}

pub(super) fn may_concern_us(call: &Notification) -> bool {
    match call.call() {
        libc::SYS_socket => matches!(call.int(0), libc::AF_INET | libc::AF_INET6),
        libc::SYS_getsockname | libc::SYS_recvfrom => true,
        number => matches!(number, libc::SYS_connect | libc::SYS_bind | libc::SYS_listen),
    }
}

pub(super) fn answer(job: Arc<JobNetwork>, call: Notification, line: Arc<Line>) {
    if call.call() == libc::SYS_socket {
        return make_socket(&job, call);
    }
    let work = {
        let job = job.clone();
        move || {
            let outcome = match carry_out(&job, &call) {
                Ok(Handling::NotOurs) => return Some(call),
                Ok(Handling::Harmless) => {
                    call.let_through();
                    return None;
                }
                Ok(Handling::Done) => Ok(()),
                Err(error) => Err(Errno::try_from(error).unwrap_or(Errno::ETIMEDOUT)),
            };
            call.answer(outcome);
            None
        }
    };
    job.clone().spawn(async move {
        let _turn = job.threads.acquire().await;
        if let Ok(Some(call)) = tokio::task::spawn_blocking(work).await {
            line.pass_to_keeper(call).await;
        }
    });
}

fn make_socket(job: &Arc<JobNetwork>, call: Notification) {
    let slot = match job.sockets.slot() {
        Ok(slot) => slot,
        Err(limit) => {
            job.session.report(Obstacle::Socket(limit));
            return call.answer(Err(Errno::EMFILE));
        }
    };
    let is_stream = call.int(1) & !(libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC) == libc::SOCK_STREAM;
    let make = || {
        let (socket, our_end) = if is_stream {
            let socket = Socket::new(Domain::from(call.int(0)), Type::STREAM, None)?;
            socket.bind_device(Some(b"lo"))?;
            (socket, None)
        } else {
            // A real one would lose its tie to loopback when it is disconnected.
            let (socket, ours) = Socket::pair(Domain::UNIX, Type::SEQPACKET, None)?;
            ours.set_nonblocking(true)?;
            let ours = UnixDatagram::from(OwnedFd::from(ours));
            (socket, Some(tokio::net::UnixDatagram::from_std(ours)?))
        };
        socket.set_nonblocking(call.int(1) & libc::SOCK_NONBLOCK != 0)?;
        io::Result::Ok((fstat(&socket)?.st_ino, socket, our_end))
    };
    let (inode, socket, our_end) = match make() {
        Ok(made) => made,
        Err(error) => return call.answer(Err(Errno::try_from(error).unwrap_or(Errno::ENOBUFS))),
    };
    let flags = call.int(1);
    let number = (!is_stream).then(|| datagrams::free_number(&call)).flatten();
    let Some(holder) = call.give_as(number, &socket, flags) else { return };
    let Some(our_end) = our_end else {
        return drop(job.sockets.table().unused.insert(inode, Unused { socket, slot, holder }));
    };
    job.sockets.table().datagrams.insert(inode, None);
    let owner = job.clone();
    job.spawn(async move {
        let _ = egress::answer_datagrams(&owner.session, our_end).await;
        owner.sockets.table().datagrams.remove(&inode);
        drop(slot);
    });
}

/// May block.
fn carry_out(job: &Arc<JobNetwork>, call: &Notification) -> io::Result<Handling> {
    if matches!(call.call(), libc::SYS_getsockname | libc::SYS_recvfrom) {
        return Ok(if datagrams::give_address(job, call)? {
            Handling::Harmless
        } else {
            Handling::Done
        });
    }
    let inode = call.descriptor().socket()?;
    let address = if call.call() == libc::SYS_listen { None } else { call.address()? };
    call.confirm()?;
    let mut table = job.sockets.table();
    if let Some(peer) = table.datagrams.get_mut(&inode) {
        if call.call() == libc::SYS_connect {
            *peer = address.filter(|to| to.port() == DNS_PORT);
        }
        drop(table);
        return datagrams::aim(job, call, address).map(|()| Handling::Done);
    }
    let Some(unused) = table.unused.get_mut(&inode) else {
        return match (call.call(), table.servers.get(&inode), address) {
            // Only to change its backlog.
            (libc::SYS_listen, Some(server), _) if server.is_listening() => Ok(Handling::Done),
            (_, None, None) => Ok(Handling::NotOurs),
            (libc::SYS_connect, None, _) => Err(Errno::EISCONN.into()),
            _ => Err(Errno::EINVAL.into()),
        };
    };
    unused.holder = call.descriptor();
    match (call.call(), address) {
        (libc::SYS_listen, _) if job.session.egress.list.refuses_servers => {
            return Ok(Handling::NotOurs);
        }
        (libc::SYS_listen, _) => {
            let port = table.listen(inode, call.int(1))?;
            job.session.excuse_loopback(port);
        }
        (libc::SYS_bind, Some(address)) => {
            // Any other could undo the socket's tie to loopback.
            let host = address.ip().to_canonical();
            if !host.is_loopback() && !host.is_unspecified() {
                return Err(Errno::EADDRNOTAVAIL.into());
            }
            table.bind(inode, address)?;
        }
        (_, Some(address)) => {
            drop(table);
            connect(job, inode, address)?;
        }
        (_, None) => return Err(Errno::EAFNOSUPPORT.into()),
    }
    Ok(Handling::Done)
}

fn connect(job: &Arc<JobNetwork>, inode: u64, asked: SocketAddr) -> io::Result<()> {
    let host: IpAddr = match asked.ip().to_canonical() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        host => host,
    };
    let to = SocketAddr::new(host, asked.port());
    if host.is_loopback() && job.sockets.table().is_served(to) {
        let own = match (asked, host) {
            (SocketAddr::V6(_), IpAddr::V4(host)) => (host.to_ipv6_mapped(), to.port()).into(),
            _ => to,
        };
        return connect_copy(job, inode, |_| Ok(own))?.outcome;
    }
    if host.is_loopback() && job.sockets.table().is_own_and_vacant(to) {
        return Err(Errno::ECONNREFUSED.into());
    }
    let service = service(job, to)?;
    let door = job.tenant.doors.take()?;
    let Connected { source, slot, outcome } = connect_copy(job, inode, |it| door.address_for(it))?;
    let owner = job.clone();
    job.spawn(async move {
        let serve = |client| serve(&owner, service, client);
        let _ = owner.tenant.doors.receive(door, source, serve).await;
        drop(slot);
    });
    outcome
}

fn service(job: &JobNetwork, to: SocketAddr) -> io::Result<Service> {
    let (session, asked) = (&job.session, job.destination(to));
    if to == PROXY_ADDRESS {
        return Ok(Service::Proxy);
    }
    // Whichever name server a resolver is set to use, and whether or not the list has `*:53`.
    if to.port() == DNS_PORT && !session.egress.list.names(&asked) {
        return Ok(Service::NameServer);
    }
    let (system, is_local) = (session.egress.system_names.get(), to.ip().is_loopback());
    // Programs wait for a local server by trying its port, and give up on any other error.
    let refusal = if is_local { Errno::ECONNREFUSED } else { Errno::EACCES };
    let mut passage = session.admit(asked, system.of(to.ip()).cloned()).map_err(|_| refusal)?;
    if !is_local || !passage.destination.host.is_loopback() || passage.may_take_a_key() {
        return Ok(Service::Carry(passage, None));
    }
    let host = TcpStream::connect_timeout(&to, LOOPBACK_TIMEOUT)?;
    host.set_nodelay(true).and_then(|()| host.set_nonblocking(true))?;
    passage.connected();
    Ok(Service::Carry(passage, Some(host)))
}

async fn serve(
    job: &JobNetwork,
    service: Service,
    client: tokio::net::TcpStream,
) -> Result<(), egress::Broken> {
    match service {
        Service::NameServer => {
            let _ = egress::answer_stream(&job.session, client).await;
            Ok(())
        }
        Service::Proxy => Box::pin(egress::serve_as_proxy(&job.session, client)).await,
        Service::Carry(passage, host) => {
            let host = host.map(tokio::net::TcpStream::from_std).transpose()?;
            Box::pin(egress::carry(passage, client, Vec::new(), host)).await
        }
    }
}

struct Connected {
    source: SocketAddr,
    slot: Slot,
    /// For the program: success, or that the connection is under way.
    outcome: io::Result<()>,
}

/// Gives up the copy, unless it fails.
fn connect_copy(
    job: &Arc<JobNetwork>,
    inode: u64,
    address: impl FnOnce(&Socket) -> io::Result<SocketAddr>,
) -> io::Result<Connected> {
    let unused = job.sockets.table().unused.remove(&inode).ok_or(Errno::EALREADY)?;
    let Unused { socket, slot, holder } = unused;
    // The program decides whether its socket blocks, and can see to it that it never connects.
    let (socket, ended) = (Arc::new(socket), job.ended.clone());
    let stuck = Arc::downgrade(&socket);
    let rescue = job.tenant.runtime.spawn(async move {
        ended.cancelled().await;
        stuck.upgrade().map(|socket| socket.shutdown(Shutdown::Both))
    });
    let outcome = address(&socket).and_then(|to| socket.connect(&to.into()));
    rescue.abort();
    match outcome {
        Err(error) if error.raw_os_error() != Some(libc::EINPROGRESS) => {
            let kept = Arc::into_inner(socket).map(|socket| Unused { socket, slot, holder });
            job.sockets.table().unused.extend(kept.map(|unused| (inode, unused)));
            Err(error)
        }
        outcome => Ok(Connected { source: local_address(&socket)?, slot, outcome }),
    }
}

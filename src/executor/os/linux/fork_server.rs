//! The gateway's end of a Python fork server.

use std::io::{self, IoSlice};
use std::os::fd::AsRawFd;
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::sync::{Arc, Mutex};

use nix::sys::socket::{
    AddressFamily, ControlMessage, MsgFlags, SockFlag, SockType, sendmsg, socketpair,
};
use tokio::io::Interest;
use tokio::net::unix::pipe;
use tokio::sync::watch;

use super::{Keeper, Root, Stderr, pipe_from_child};
use crate::executor::os::Launch;
use crate::executor::stderr::Printed;
use crate::model::Secrets;
use crate::sandbox::Attendance;

const LABEL: &str = "the fork server";

pub(in crate::executor) struct ForkServer {
    /// Keeps message boundaries, so that a request and its descriptors arrive as one.
    requests: tokio::net::UnixDatagram,
    pub(super) keeper: Keeper,
    pub(super) background: bool,
    /// Until its first worker is born.
    pub(super) network_for_imports: Mutex<Option<Attendance>>,
}

impl ForkServer {
    /// With `imports_for_calls`, what it loads has the network that it would have in a call.
    pub(in crate::executor) async fn start(
        launch: &Launch,
        greeting: &[Vec<u8>],
        secrets: &Secrets,
        imports_for_calls: bool,
    ) -> io::Result<Arc<Self>> {
        let (ours, theirs) =
            socketpair(AddressFamily::Unix, SockType::SeqPacket, None, SockFlag::SOCK_CLOEXEC)?;
        let (keeper, printed) = Keeper::start(launch, theirs).await?;
        let secrets = watch::channel(secrets.clone()).1;
        let mut log = Printed::by(LABEL, secrets.clone());
        let tenant = &launch.spec.tenant;
        log.latest_call.send_replace(tracing::warn_span!(parent: None, "kept", %tenant));
        tokio::spawn(async move { log.log(printed, std::future::pending::<()>()).await });
        let requests = UnixDatagram::from(ours);
        requests.set_nonblocking(true)?;
        let requests = requests.try_into()?;
        let broker = keeper.broker.as_ref().filter(|_| imports_for_calls);
        let network = broker.map(|it| it.attend(None, LABEL, secrets));
        let (background, network_for_imports) = (launch.spec.background, network.into());
        let server = Self { requests, keeper, background, network_for_imports };
        for message in greeting {
            server.send(message, &[]).await?;
        }
        Ok(Arc::new(server))
    }

    pub(in crate::executor) fn root(&self) -> Root {
        self.keeper.pid
    }

    /// Gives the coming worker's channel, its standard error, and the server's reports on it.
    pub(super) async fn order_worker(
        &self,
        imports: &[String],
        rehearses: bool,
    ) -> io::Result<(UnixStream, Stderr, pipe::Receiver)> {
        let (channel, their_channel) = UnixStream::pair()?;
        let (stderr, their_stderr) = pipe_from_child()?;
        let (reports, their_reports) = pipe_from_child()?;
        let theirs =
            [their_channel.as_raw_fd(), their_stderr.as_raw_fd(), their_reports.as_raw_fd()];
        let order = [vec![rehearses.into()], serde_json::to_vec(imports)?].concat();
        self.send(&order, &[ControlMessage::ScmRights(&theirs)]).await?;
        Ok((channel, stderr, reports))
    }

    async fn send(&self, message: &[u8], attached: &[ControlMessage<'_>]) -> io::Result<()> {
        let flags = MsgFlags::MSG_NOSIGNAL;
        let (socket, message) = (self.requests.as_raw_fd(), [IoSlice::new(message)]);
        let send = || Ok(sendmsg::<()>(socket, &message, attached, flags, None)?);
        self.requests.async_io(Interest::WRITABLE, send).await?;
        Ok(())
    }
}

//! The gateway's end of a Python fork server.

use std::io::{self, IoSlice};
use std::os::fd::AsRawFd;
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::sync::Arc;

use nix::sys::socket::{
    AddressFamily, ControlMessage, MsgFlags, SockFlag, SockType, sendmsg, socketpair,
};
use tokio::io::Interest;
use tokio::net::unix::pipe;

use super::{Keeper, Stderr, pipe_from_child};
use crate::executor::os::Launch;
use crate::executor::stderr::Printed;
use crate::model::Secrets;

pub(in crate::executor) struct ForkServer {
    /// Keeps message boundaries, so that a request and its descriptors arrive as one.
    requests: tokio::net::UnixDatagram,
    pub(super) keeper: Keeper,
    pub(super) background: bool,
}

impl ForkServer {
    pub(in crate::executor) async fn start(
        launch: &Launch,
        greeting: &[Vec<u8>],
        secrets: &Secrets,
    ) -> io::Result<Arc<Self>> {
        let (ours, theirs) =
            socketpair(AddressFamily::Unix, SockType::SeqPacket, None, SockFlag::SOCK_CLOEXEC)?;
        let (keeper, printed) = Keeper::start(launch, theirs).await?;
        let mut log = Printed::by("the fork server", secrets.clone());
        tokio::spawn(async move { log.log(printed, std::future::pending::<()>()).await });
        let requests = UnixDatagram::from(ours);
        requests.set_nonblocking(true)?;
        let requests = requests.try_into()?;
        let server = Self { requests, keeper, background: launch.spec.background };
        for message in greeting {
            server.send(message, &[]).await?;
        }
        Ok(Arc::new(server))
    }

    /// Gives the coming worker's channel, its standard error, and the server's reports on it.
    pub(super) async fn order_worker(
        &self,
        imports: &[String],
    ) -> io::Result<(UnixStream, Stderr, pipe::Receiver)> {
        let (channel, their_channel) = UnixStream::pair()?;
        let (stderr, their_stderr) = pipe_from_child()?;
        let (reports, their_reports) = pipe_from_child()?;
        let theirs =
            [their_channel.as_raw_fd(), their_stderr.as_raw_fd(), their_reports.as_raw_fd()];
        self.send(&serde_json::to_vec(imports)?, &[ControlMessage::ScmRights(&theirs)]).await?;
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

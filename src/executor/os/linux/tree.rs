//! A worker and all that it starts, as the gateway sees them.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::sync::watch;

use super::protocol::Order;
use super::{ForkServer, Keeper, Root};
use crate::model::{Secrets, TreeLimit};
use crate::sandbox::Attendance;
use crate::sys::sync::lock;

/// A fork server that has not reported a killed worker by now is stuck, and is ended too.
const KILL_LIMIT: Duration = Duration::from_secs(5);

pub(in crate::executor) struct Tree {
    parent: Parent,
    state: State,
}

enum Parent {
    Keeper(Keeper),
    ForkServer {
        server: Arc<ForkServer>,
        /// Carries the worker's pid, then its wait status.
        reports: pipe::Receiver,
        pid: Option<i32>,
    },
}

#[derive(Clone, Copy)]
enum State {
    Alive,
    Ended(Option<ExitStatus>),
}

impl Tree {
    pub(super) fn started(keeper: Keeper) -> Self {
        Self { parent: Parent::Keeper(keeper), state: State::Alive }
    }

    pub(super) fn forked(server: Arc<ForkServer>, reports: pipe::Receiver) -> Self {
        Self { parent: Parent::ForkServer { server, reports, pid: None }, state: State::Alive }
    }

    /// Waits until the worker exists.
    pub(in crate::executor) async fn born(&mut self) -> io::Result<()> {
        if let Parent::ForkServer { server, reports, pid } = &mut self.parent {
            let ended = || io::Error::other("the fork server ended; the gateway's log says why");
            *pid = Some(next_report(reports).await.ok_or_else(ended)?);
            lock(&server.network_for_imports).take();
        }
        Ok(())
    }

    /// Under a host list, lets a worker that has been born use the network.
    pub(in crate::executor) fn attend(
        &self,
        label: &str,
        secrets: impl FnOnce() -> watch::Receiver<Secrets>,
    ) -> Option<Attendance> {
        let (keeper, worker) = self.place()?;
        Some(keeper.broker.as_ref()?.attend(worker, label, secrets()))
    }

    /// For a worker that has exited, the limit that it was killed for.
    pub(in crate::executor) fn limit_passed(&self) -> Option<TreeLimit> {
        self.place().and_then(|(keeper, worker)| keeper.limit_passed_by(worker))
    }

    /// `None` for a forked worker, which stands beneath its server's.
    pub(in crate::executor) fn root(&self) -> Option<Root> {
        match &self.parent {
            Parent::Keeper(keeper) => Some(keeper.pid),
            Parent::ForkServer { .. } => None,
        }
    }

    /// Ends the processes that have lost their parents beneath a started worker.
    pub(in crate::executor) async fn sweep(&self) {
        if let Parent::Keeper(keeper) = &self.parent {
            keeper.order(Order::Sweep).await;
        }
    }

    /// Its keeper, and its pid if it is not that one's child.
    fn place(&self) -> Option<(&Keeper, Option<i32>)> {
        Some(match &self.parent {
            Parent::Keeper(keeper) => (keeper, None),
            Parent::ForkServer { server, pid, .. } => (&server.keeper, Some((*pid)?)),
        })
    }

    /// Waits for the worker itself to end. `None` means that its parent went first.
    pub(in crate::executor) async fn exited(&mut self) -> Option<ExitStatus> {
        if let State::Ended(status) = self.state {
            return status;
        }
        let status = match &mut self.parent {
            Parent::Keeper(keeper) => keeper.child_status().await,
            Parent::ForkServer { reports, .. } => next_report(reports).await,
        };
        let status = status.map(ExitStatus::from_raw);
        self.state = State::Ended(status);
        status
    }

    /// Kills the worker and its tree if it still runs, and what it left unless that may stay.
    pub(in crate::executor) async fn end(mut self) {
        let Parent::ForkServer { server, pid: Some(pid), .. } = &self.parent else {
            return; // A keeper does all this when it is dropped.
        };
        let (server, pid) = (server.clone(), *pid);
        if matches!(self.state, State::Alive) {
            server.keeper.order(Order::Kill(pid)).await;
            if tokio::time::timeout(KILL_LIMIT, self.exited()).await.is_err() {
                server.keeper.dismiss();
            }
        }
        if !server.background {
            server.keeper.order(Order::Sweep).await;
        }
    }
}

/// Safe to cancel: a write this small reaches a pipe whole.
async fn next_report(reports: &mut pipe::Receiver) -> Option<i32> {
    let mut number = [0; 4];
    (reports.read(&mut number).await.ok()? == number.len()).then(|| i32::from_ne_bytes(number))
}

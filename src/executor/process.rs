//! A worker that has been given a job, and the end of its process tree whatever happens.

use std::io;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;
use tracing::Span;

use super::WorkerError;
use super::frame::{self, Frame, FrameError};
use super::os::{self, Input, Output, Root, Tree, Worker};
use super::stderr::Printed;
use super::temporary::Tenure;
use crate::model::Secrets;
use crate::model::network::Traffic;
use crate::sandbox::Attendance;
use crate::sys::lane::{blocking, finished};

/// A worker exits right after answering. One that lingers past this is killed.
pub(super) const EXIT_GRACE: Duration = Duration::from_millis(100);

/// Dropping it ends the tree, which is also how a job is cancelled.
pub(super) struct Process {
    /// `None` once its end has begun.
    parts: Option<Parts>,
    /// Kept out of the log, and put into its requests to their hosts.
    secrets: watch::Sender<Secrets>,
    latest_call: watch::Sender<Span>,
    network: Option<Attendance>,
    cleanups: TaskTracker,
    pub(super) tenure: Option<Tenure>,
    pub(super) ending: Ending,
}

struct Parts {
    input: Input,
    output: BufReader<Output>,
    tree: Tree,
    /// Tells whoever logs its output that it has ended.
    ended: DropGuard,
}

#[derive(Clone, Copy)]
pub(super) enum Ending {
    /// With `sweeps`, its temporary files go too.
    Killed { sweeps: bool },
    /// It has this long to exit by itself.
    Dismissed(Duration),
}

impl Process {
    /// `label` names it in the log. With `background`, its helpers may print for ever.
    pub(super) async fn of(
        Worker { input, output, stderr, mut tree }: Worker,
        label: &str,
        background: bool,
        secrets: &Secrets,
        cleanups: &TaskTracker,
    ) -> io::Result<Self> {
        tree.born().await?;
        let (ended, secrets) = (CancellationToken::new(), watch::Sender::new(secrets.clone()));
        let printed = Printed::by(label, secrets.subscribe());
        let latest_call = printed.latest_call.clone();
        cleanups.spawn(log_until(ended.clone(), printed, stderr, background));
        let network = tree.attend(label, || secrets.subscribe());
        let (output, ended) = (BufReader::new(output), ended.drop_guard());
        Ok(Self {
            parts: Some(Parts { input, output, tree, ended }),
            secrets,
            latest_call,
            network,
            cleanups: cleanups.clone(),
            tenure: None,
            ending: Ending::Killed { sweeps: false },
        })
    }

    /// A worker that could not take the whole request has run nothing of it.
    pub(super) async fn send(
        &mut self,
        request: &[u8],
        secrets: &Secrets,
        traffic: &Traffic,
    ) -> io::Result<()> {
        self.secrets.send_replace(secrets.clone());
        self.latest_call.send_replace(Span::current());
        self.network.iter().for_each(|network| network.report_to(traffic));
        self.write(request).await
    }

    /// For a worker that is kept, since its next call may begin before this one's answer is out.
    pub(super) fn stop_reporting(&self) {
        self.network.iter().for_each(Attendance::stop_reporting);
    }

    pub(super) async fn write(&mut self, frame: &[u8]) -> io::Result<()> {
        let Parts { input, .. } = self.parts.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        input.write_all(frame).await?;
        // On Windows a write only begins, and this is where it fails.
        input.flush().await
    }

    /// Its next message, of at most `limit` bytes.
    pub(super) async fn receive(&mut self, limit: usize) -> Result<Frame, WorkerError> {
        let Parts { output, tree, .. } = self.parts.as_mut().ok_or(WorkerError::Lost)?;
        let mut message = std::pin::pin!(frame::read(output, limit));
        // Children may hold the channel open, so the worker's exit ends the wait too.
        let message = tokio::select! {
            biased;
            message = &mut message => message,
            _ = tree.exited() => match timeout(EXIT_GRACE, message).await {
                Ok(message) => message,
                Err(silent) => Err(FrameError::Closed(silent.into())),
            },
        };
        match message {
            Ok(message) => Ok(message),
            Err(FrameError::Closed(_)) => {
                let ended = tree.exited().await.map_or(WorkerError::Lost, WorkerError::Exited);
                Err(tree.limit_passed().map_or(ended, WorkerError::OverLimit))
            }
            Err(garbled) => Err(WorkerError::Garbled(garbled)),
        }
    }

    /// Whether it still runs, and has sent nothing that a later call could take for its answer.
    pub(super) fn is_waiting(&mut self) -> bool {
        self.parts.as_mut().is_some_and(|Parts { output, tree, .. }| {
            let unread = tokio::io::AsyncBufReadExt::fill_buf(output).now_or_never();
            unread.is_none() && tree.exited().now_or_never().is_none()
        })
    }

    /// Ends the processes that it has left behind.
    pub(super) async fn sweep(&self) {
        if let Some(parts) = &self.parts {
            parts.tree.sweep().await;
        }
    }

    pub(super) fn root(&self) -> Option<Root> {
        self.parts.as_ref()?.tree.root()
    }

    /// As dropping it, but returns once it is gone, and with it any lock or port that it held.
    pub(super) async fn end(mut self) {
        if let Some(ending) = self.begin_to_end() {
            finished(ending).await;
        }
    }

    fn begin_to_end(&mut self) -> Option<JoinHandle<()>> {
        let Parts { input, mut tree, ended, .. } = self.parts.take()?;
        let (ending, tenure) = (self.ending, self.tenure.take());
        Some(self.cleanups.spawn(async move {
            // Exiting competes for the processor, so the reply goes out first.
            tokio::task::yield_now().await;
            drop(input);
            if let Ending::Dismissed(grace) = ending {
                let _ = timeout(grace, tree.exited()).await;
            }
            tree.end().await;
            drop(ended);
            if let Some(tenure) = tenure {
                tenure.end(matches!(ending, Ending::Killed { sweeps: true })).await;
            }
        }))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.begin_to_end();
    }
}

async fn log_until(
    ended: CancellationToken,
    mut printed: Printed,
    stderr: os::Stderr,
    background: bool,
) {
    let stop = async {
        ended.cancelled().await;
        tokio::time::sleep(EXIT_GRACE).await;
    };
    if let Some(held_by_helpers) = printed.log(stderr, stop).await
        && background
        && let Err(error) = blocking(|| os::discard_for_ever(held_by_helpers)).await
    {
        tracing::warn!("a background helper may fail when it prints: {error}");
    }
}

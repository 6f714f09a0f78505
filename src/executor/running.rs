//! One job in flight: its deadline, and the end of its process tree whatever happens.

use std::io;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncWriteExt, BufReader};
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use super::frame::{self, Frame, FrameError};
use super::os::{self, Input, Output, Tree, Worker};
use super::pool::{Key, Pool};
use super::stderr::Printed;
use super::temporary::Tenure;
use super::{Executor, PythonError};
use crate::model::network::Traffic;
use crate::model::{Python, RawAnswer, Secrets, TreeLimit};
use crate::sandbox::{Attendance, ProcessSpec};
use crate::sys::lane::finished;

/// A fork server may have heavy packages to preload. The job's own deadline starts afterwards.
const STARTUP_LIMIT: Duration = Duration::from_secs(60);
/// A worker exits right after answering. One that lingers past this is killed.
const EXIT_GRACE: Duration = Duration::from_millis(100);
/// Longer, since killing the worker would take its background helpers with it.
const BACKGROUND_EXIT_GRACE: Duration = Duration::from_secs(2);

/// Why a job gave no answer.
#[derive(Debug, thiserror::Error)]
pub(crate) enum WorkerError {
    #[error("could not start: {0}")]
    NotStarted(#[from] io::Error),
    #[error("could not start: {0}")]
    NoPython(#[from] PythonError),
    #[error("timed out after {} s and was stopped", .after.as_secs_f64())]
    TimedOut {
        after: Duration,
        /// What it had printed by then, for its caller and not for the log.
        output: Option<Box<RawAnswer>>,
    },
    #[error("ended without an answer ({0})")]
    Exited(ExitStatus),
    #[error("{0}, and was stopped")]
    OverLimit(TreeLimit),
    #[error("was killed along with the process that started it")]
    Lost,
    #[error("sent an answer that cannot be read ({0})")]
    Garbled(#[from] FrameError),
}

impl WorkerError {
    pub(crate) fn take_output(&mut self) -> Option<RawAnswer> {
        let Self::TimedOut { output, .. } = self else { return None };
        output.take().map(|output| *output)
    }

    pub(crate) fn may_have_run(&self) -> bool {
        !matches!(self, Self::NotStarted(_) | Self::NoPython(_))
    }
}

pub(super) struct Job<'a> {
    /// Names the job in the log.
    pub(super) label: &'a str,
    pub(super) spec: &'a Arc<ProcessSpec>,
    /// `None` for this binary's own tools.
    pub(super) python: Option<&'a Python>,
    pub(super) imports: &'a [String],
    pub(super) request: Vec<u8>,
    pub(super) timeout: Duration,
    /// Kept out of the log, should the job print them.
    pub(super) secrets: &'a Secrets,
    pub(super) traffic: &'a Traffic,
}

pub(super) struct Running {
    deadline: Instant,
    timeout: Duration,
    guard: Guard,
}

impl Executor {
    pub(super) async fn start(&self, job: Job<'_>) -> Result<Running, WorkerError> {
        let interpreter = match job.python {
            Some(python) => Some(self.interpreters.resolve(python).await?),
            None => None,
        };
        let key = Key { spec: job.spec.clone(), python: job.python.cloned() };
        let pool = self.pools.get(key, interpreter, job.secrets).await?;
        let hand_over = async {
            // A worker that could not take the whole request has run nothing, so this is safe.
            match self.hand_over(&pool, &job).await {
                Ok(running) => Ok(running),
                Err(_) => {
                    pool.discard_spares().await;
                    self.hand_over(&pool, &job).await
                }
            }
        };
        let too_slow = |_| io::Error::other("the worker took over a minute to get ready");
        Ok(timeout(STARTUP_LIMIT, hand_over).await.map_err(too_slow)??)
    }

    async fn hand_over(&self, pool: &Arc<Pool>, job: &Job<'_>) -> io::Result<Running> {
        let Worker { input, output, stderr, mut tree } = pool.take(job.imports).await?;
        tree.born().await?;
        let background = job.spec.background;
        let ended = CancellationToken::new();
        let printed = Printed::by(job.label, job.secrets.clone());
        self.cleanups
            .spawn(log_until(ended.clone(), printed, stderr, background).in_current_span());
        let network = tree.attend(job.label, || watch::channel(job.secrets.clone()).1);
        network.iter().for_each(|network| network.report_to(job.traffic));
        let mut guard = Guard {
            process: None,
            _network: network,
            tenure: pool.temp.as_ref().map(|folder| folder.enter()),
            pool: pool.clone(),
            cleanups: self.cleanups.clone(),
            background,
            answered: false,
        };
        let process =
            Process { input, output: BufReader::new(output), tree, ended: ended.drop_guard() };
        let input = &mut guard.process.insert(process).input;
        input.write_all(&job.request).await?;
        // On Windows a write only begins, and this is where it fails.
        input.flush().await?;
        Ok(Running { deadline: Instant::now() + job.timeout, timeout: job.timeout, guard })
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
        && let Err(error) = finished(spawn_blocking(|| os::discard_for_ever(held_by_helpers))).await
    {
        tracing::warn!("a background helper may fail when it prints: {error}");
    }
}

impl Running {
    /// The worker's next message, of at most `limit` bytes.
    pub(super) async fn receive(&mut self, limit: usize) -> Result<Frame, WorkerError> {
        let Some(Process { output, tree, .. }) = &mut self.guard.process else {
            return Err(WorkerError::Lost);
        };
        let timed_out = WorkerError::TimedOut { after: self.timeout, output: None };
        // A worker that never stops sending would never let the timer below fire.
        if Instant::now() >= self.deadline {
            return Err(timed_out);
        }
        let receive = async {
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
        };
        timeout_at(self.deadline, receive).await.unwrap_or(Err(timed_out))
    }

    pub(super) fn answered(mut self) {
        self.guard.answered = true;
    }
}

struct Process {
    input: Input,
    output: BufReader<Output>,
    tree: Tree,
    /// Tells whoever logs its output that it has ended.
    ended: DropGuard,
}

/// Ends the tree when dropped, which is also how a job is cancelled.
struct Guard {
    process: Option<Process>,
    _network: Option<Attendance>,
    tenure: Option<Tenure>,
    pool: Arc<Pool>,
    cleanups: TaskTracker,
    background: bool,
    answered: bool,
}

impl Drop for Guard {
    fn drop(&mut self) {
        let Some(Process { input, mut tree, ended, .. }) = self.process.take() else { return };
        let (pool, tenure) = (self.pool.clone(), self.tenure.take());
        // A helper of an earlier call may have made files meanwhile.
        let left_litter = !self.answered && !self.background;
        let grace = match (self.answered, self.background) {
            (false, _) => None,
            (true, false) => Some(EXIT_GRACE),
            (true, true) => Some(BACKGROUND_EXIT_GRACE),
        };
        self.cleanups.spawn(async move {
            // Exiting and forking compete for the processor, so the reply goes out first.
            tokio::task::yield_now().await;
            drop(input);
            let end = async {
                if let Some(grace) = grace {
                    let _ = timeout(grace, tree.exited()).await;
                }
                tree.end().await;
                drop(ended);
                if let Some(tenure) = tenure {
                    tenure.end(left_litter).await;
                }
            };
            tokio::join!(end, pool.restock());
        });
    }
}

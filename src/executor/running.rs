//! One job in flight: the worker that takes it, its deadline, and what becomes of that worker.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use super::answer::Response;
use super::frame::{self, Frame};
use super::kept::Owner;
use super::packages::Packages;
use super::pool::{Key, Pool, Spare};
use super::process::{EXIT_GRACE, Ending, Process};
use super::{Executor, WorkerError};
use crate::model::network::Traffic;
use crate::model::{Python, Secrets};
use crate::sandbox::ProcessSpec;

/// A fork server may have heavy packages to load. The job's own deadline starts afterwards.
const STARTUP_LIMIT: Duration = Duration::from_secs(60);
/// For a worker with data to save, or whose background helpers would be killed along with it.
const LONG_EXIT_GRACE: Duration = Duration::from_secs(2);

/// Gives a job's request, for a worker that has served before or for one that has not.
pub(super) type Wording<'a> = dyn Fn(bool) -> io::Result<Vec<u8>> + Sync + 'a;

pub(super) struct Job<'a> {
    /// Names the job in the log.
    pub(super) label: &'a str,
    pub(super) spec: &'a Arc<ProcessSpec>,
    /// `None` for this binary's own tools.
    pub(super) python: Option<&'a Python>,
    pub(super) imports: &'a [String],
    pub(super) packages: Option<&'a Arc<Packages>>,
    /// Set if its worker is to be kept.
    pub(super) owner: Option<Owner>,
    pub(super) request: &'a Wording<'a>,
    pub(super) timeout: Duration,
    /// Kept out of the log, should the job print them.
    pub(super) secrets: &'a Secrets,
    pub(super) traffic: &'a Traffic,
}

/// Dropping it cancels the job.
pub(super) struct Running {
    process: Process,
    pool: Arc<Pool>,
    owner: Option<Owner>,
    pub(super) has_served_before: bool,
    deadline: Instant,
    timeout: Duration,
    background: bool,
    cleanups: TaskTracker,
    _restock: Option<Restock>,
}

impl Executor {
    pub(super) async fn start(&self, job: &Job<'_>) -> Result<Running, WorkerError> {
        if let Some(packages) = job.packages
            && packages.are_current(job.spec.tenant.as_str()).await.map_err(io::Error::from)?
        {
            match self.start_with(job, Some(packages)).await {
                Ok(running) => return Ok(running),
                Err(error) => tracing::warn!("{} does its own imports, as it {error}", job.label),
            }
            packages.do_without();
        }
        self.start_with(job, None).await
    }

    async fn start_with(
        &self,
        job: &Job<'_>,
        packages: Option<&Arc<Packages>>,
    ) -> Result<Running, WorkerError> {
        let interpreter = match job.python {
            Some(python) => Some(self.interpreters.resolve(python).await?),
            None => None,
        };
        let (python, packages) = (job.python.cloned(), packages.cloned());
        let key = Key { spec: job.spec.clone(), python, packages };
        let pool = self.pools.get(key, interpreter, job.secrets).await?;
        let hand_over = async {
            if let Some(owner) = &job.owner
                && let Some(process) = pool.kept.take(owner).await
                && let Ok(running) = self.hand_over(process, true, &pool, job).await
            {
                return Ok(running);
            }
            let to_spare = async || {
                let process = self.new_process(&pool, job).await?;
                self.hand_over(process, false, &pool, job).await
            };
            match to_spare().await {
                Ok(running) => Ok(running),
                Err(_) => {
                    pool.discard_spares().await;
                    to_spare().await
                }
            }
        };
        let too_slow = |_| io::Error::other("the worker took over a minute to get ready");
        Ok(timeout(STARTUP_LIMIT, hand_over).await.map_err(too_slow)??)
    }

    async fn new_process(&self, pool: &Pool, job: &Job<'_>) -> io::Result<Process> {
        let Spare(worker, _until_attended) = pool.take(job.imports).await?;
        let process =
            Process::of(worker, job.label, job.spec.background, job.secrets, &self.cleanups);
        match job.owner {
            // What it prints later is not this call's.
            Some(_) => process.instrument(job.span_beyond_the_call()).await,
            None => process.await,
        }
    }

    async fn hand_over(
        &self,
        mut process: Process,
        has_served_before: bool,
        pool: &Arc<Pool>,
        job: &Job<'_>,
    ) -> io::Result<Running> {
        let (background, cleanups) = (job.spec.background, self.cleanups.clone());
        // Earlier calls, or their helpers, may have made files that are to stay.
        let is_lasting = background || matches!(job.owner, Some(Owner::Subject(..)));
        process.ending = Ending::Killed { sweeps: !is_lasting };
        if process.tenure.is_none() {
            process.tenure = pool.temp.as_ref().map(|folder| folder.enter());
        }
        let restock = job.owner.is_none().then(|| Restock(pool.clone(), cleanups.clone()));
        process.send(&(job.request)(has_served_before)?, job.secrets, job.traffic).await?;
        Ok(Running {
            process,
            pool: pool.clone(),
            owner: job.owner.clone(),
            has_served_before,
            deadline: Instant::now() + job.timeout,
            timeout: job.timeout,
            background,
            cleanups,
            _restock: restock,
        })
    }
}

impl Job<'_> {
    fn span_beyond_the_call(&self) -> tracing::Span {
        tracing::warn_span!(parent: None, "kept", tenant = %self.spec.tenant)
    }
}

impl Running {
    /// The worker's next message, of at most `limit` bytes.
    pub(super) async fn receive(&mut self, limit: usize) -> Result<Frame, WorkerError> {
        let timed_out = WorkerError::TimedOut { after: self.timeout, output: None };
        // A worker that never stops sending would never let the timer below fire.
        if Instant::now() >= self.deadline {
            return Err(timed_out);
        }
        timeout_at(self.deadline, self.process.receive(limit)).await.unwrap_or(Err(timed_out))
    }

    /// The deadline runs on while a person thinks.
    pub(super) async fn respond(
        &mut self,
        response: impl Future<Output = Response>,
    ) -> Result<(), WorkerError> {
        let send = async { self.process.write(&frame::encode(&response.await, &[])?).await };
        let timed_out = WorkerError::TimedOut { after: self.timeout, output: None };
        // One that cannot be written to has ended, as its next message will show.
        timeout_at(self.deadline, send).await.map(drop).map_err(|_| timed_out)
    }

    pub(super) async fn answered(self) {
        let Self { mut process, pool, owner, background, cleanups, .. } = self;
        let takes_long = background || matches!(owner, Some(Owner::Subject(..)));
        process.ending = Ending::Dismissed(if takes_long { LONG_EXIT_GRACE } else { EXIT_GRACE });
        let Some(owner) = owner else { return };
        if let Owner::BuiltIn { starts_programs } = owner {
            if starts_programs {
                process.sweep().await;
            }
            // It has no temporary file between calls, and must hold up no sweep.
            if let Some(tenure) = process.tenure.take() {
                cleanups.spawn(tenure.end(false));
            }
        }
        process.stop_reporting();
        pool.kept.put(owner, process);
    }

    /// For a kept worker that has declined the job.
    pub(super) async fn dismiss(mut self) {
        self.process.ending = Ending::Dismissed(LONG_EXIT_GRACE);
        self.process.end().await;
    }
}

/// Replaces the spare that a job took, once that job is over.
struct Restock(Arc<Pool>, TaskTracker);

impl Drop for Restock {
    fn drop(&mut self) {
        let pool = self.0.clone();
        self.1.spawn(async move {
            // Forking competes for the processor, so the reply goes out first.
            tokio::task::yield_now().await;
            pool.restock().await;
        });
    }
}

//! Starts every process: a fresh or a kept one for each job, and a lasting one for a server.
//! Knows nothing of roles or MCP.

mod answer;
mod attached;
mod bundle;
mod call;
mod error;
mod frame;
#[cfg(any(test, fuzzing))]
mod fuzzing;
mod interpreter;
mod kept;
pub(crate) mod native;
pub(crate) mod os;
mod outside_program;
mod packages;
mod pool;
mod pools;
mod process;
mod resident;
mod running;
mod scan;
mod stderr;
mod temporary;

use std::sync::Arc;
use std::time::Duration;

use tokio_util::task::TaskTracker;

#[cfg(test)]
pub(crate) use self::answer::AnswerHead;
pub(crate) use self::attached::AttachedJob;
pub(crate) use self::bundle::WORKER_DIGEST;
pub(crate) use self::call::{Program, Stay, Work, WorkerCall};
pub(crate) use self::error::WorkerError;
pub(crate) use self::interpreter::{BaseClassFile, Installation, PythonError};
pub(crate) use self::kept::Lease;
pub(crate) use self::outside_program::OutsideProgram;
pub(crate) use self::packages::Packages;
pub(crate) use self::resident::Resident;
pub(crate) use self::scan::{Declared, Findings, PythonFile, ScanReport, SkipCause};
use crate::model::Python;

/// How long shutting down waits for the last processes to be ended.
const SHUTDOWN_WAIT: Duration = Duration::from_secs(3);

pub(crate) struct Executor {
    interpreters: interpreter::Interpreters,
    pools: Arc<pools::Pools>,
    scan_slots: scan::Slots,
    /// Ends each job's process tree after its answer has gone out.
    cleanups: TaskTracker,
}

impl Executor {
    /// `RAPPMCP_SPAWN=1` starts an interpreter for each worker even where forking works.
    pub(crate) fn new(base_class: Option<BaseClassFile>) -> Self {
        let spawn = std::env::var_os("RAPPMCP_SPAWN").is_some_and(|value| value == "1");
        Self {
            interpreters: interpreter::Interpreters::new(base_class),
            pools: pools::Pools::new(!spawn),
            scan_slots: scan::Slots::new(),
            cleanups: TaskTracker::new(),
        }
    }

    /// Fails with the fix when `python` cannot run agents.
    pub(crate) async fn check(&self, python: &Python) -> Result<(), PythonError> {
        self.interpreters.resolve(python).await.map(drop)
    }

    pub(crate) async fn installation(&self, python: &Python) -> Result<Installation, PythonError> {
        Ok(self.interpreters.resolve(python).await?.installation())
    }

    pub(crate) fn base_class_sha256(&self) -> Option<&str> {
        self.interpreters.base_class.as_ref().map(|file| &*file.sha256)
    }

    /// What idle workers and fork servers may take together.
    pub(crate) fn limit_pools(&self, bytes: u64) {
        self.pools.set_budget(bytes);
    }

    /// Returns once every process is gone. Jobs that still run must be dropped first.
    pub(crate) async fn shut_down(&self) {
        self.cleanups.close();
        let _ = tokio::time::timeout(SHUTDOWN_WAIT, async {
            self.pools.close();
            self.cleanups.wait().await;
            os::all_ended().await;
        })
        .await;
    }
}

//! Starts every process: a fresh one for each job, and a lasting one for an upstream server.
//! Knows nothing of roles or MCP.

mod answer;
mod attached;
mod bundle;
mod call;
mod frame;
mod interpreter;
pub(crate) mod native;
pub(crate) mod os;
mod outside_program;
mod pool;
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
pub(crate) use self::call::{Program, Work, WorkerCall};
pub(crate) use self::interpreter::{BaseClassFile, PythonError};
pub(crate) use self::outside_program::OutsideProgram;
pub(crate) use self::resident::Resident;
pub(crate) use self::running::WorkerError;
pub(crate) use self::scan::{Declared, PythonFile, ScanReport, SkipCause};
use crate::model::Python;

/// How long shutting down waits for the last processes to be ended.
const SHUTDOWN_WAIT: Duration = Duration::from_secs(3);

pub(crate) struct Executor {
    interpreters: interpreter::Interpreters,
    pools: Arc<pool::Pools>,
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
            pools: pool::Pools::new(!spawn),
            scan_slots: scan::Slots::new(),
            cleanups: TaskTracker::new(),
        }
    }

    /// Fails with the fix when `python` cannot run agents.
    pub(crate) async fn check(&self, python: &Python) -> Result<(), PythonError> {
        self.interpreters.resolve(python).await.map(drop)
    }

    /// Returns once every process is gone. Jobs that still run must be dropped first.
    pub(crate) async fn shut_down(&self) {
        self.cleanups.close();
        let _ = tokio::time::timeout(SHUTDOWN_WAIT, async {
            self.cleanups.wait().await;
            self.pools.close();
            os::all_ended().await;
        })
        .await;
    }
}

//! A command that has this process's own terminal and streams.

use std::process::ExitStatus;
use std::time::Duration;

use super::os::{Attached, Kind, Standby};
use super::outside_program::Prepared;
use super::{Executor, OutsideProgram, WorkerError};
use crate::model::Secrets;
use crate::model::network::Traffic;
use crate::sandbox::Observed;

pub(crate) struct AttachedJob<'a> {
    pub(crate) standby: Standby,
    pub(crate) program: OutsideProgram,
    pub(crate) timeout: Option<Duration>,
    pub(crate) secrets: Secrets,
    pub(crate) traffic: &'a Traffic,
    /// Filled if its process spec asks for that.
    pub(crate) observed: &'a mut Observed,
}

impl Executor {
    /// Returns once the command has ended, with all that it started. Dropping the future ends them.
    pub(crate) async fn run_attached(
        &self,
        job: AttachedJob<'_>,
    ) -> Result<ExitStatus, WorkerError> {
        let AttachedJob { standby, program, timeout, secrets, traffic, observed } = job;
        let Prepared { launch, tenure, .. } = program.prepare(Kind::Attached).await?;
        let mut command = Attached::start(standby, &launch).await?;
        let network = command.attend("the command", secrets);
        network.iter().for_each(|network| network.report_to(traffic));
        let outcome = match timeout {
            None => command.wait().await,
            Some(after) => tokio::time::timeout(after, command.wait())
                .await
                .unwrap_or(Err(WorkerError::TimedOut { after, output: None })),
        };
        if let Err(WorkerError::TimedOut { .. }) = outcome {
            command.kill().await;
        }
        *observed = std::mem::take(&mut command.observed);
        if let Some(tenure) = tenure {
            tenure.end(outcome.is_err()).await;
        }
        outcome
    }
}

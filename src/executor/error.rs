//! Why a job gave no answer.

use std::io;
use std::process::ExitStatus;
use std::time::Duration;

use super::PythonError;
use super::frame::FrameError;
use crate::model::{RawAnswer, TreeLimit};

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

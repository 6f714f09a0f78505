//! Tools that are part of this binary, from the call that the gateway sends to the code that runs.

mod chat;
mod command;
mod output;
mod prepare;
mod task;

use std::process::ExitCode;

pub(crate) use self::prepare::{purpose, work};
use self::task::Task;
use crate::executor::native::{self, Job};
use crate::workspace;

/// The whole life of the confined process.
pub(crate) fn serve() -> ExitCode {
    native::serve(|job: Job<Task>| match job.task {
        Task::Workspace { tool, context } => workspace::run(&tool, job.arguments, &context),
        Task::Command { dir, steps } => command::run(&dir, &steps, &job.env, job.max_output),
        Task::Chat { url } => chat::run(&url, &job.arguments),
    })
}

//! Tools that are part of this binary, from the call that the gateway sends to the code that runs.

mod chat;
mod command;
pub(crate) mod commands_file;
pub(crate) mod definitions;
mod output;
mod task;
pub(crate) mod workspace;

use std::process::ExitCode;

use self::output::Output;
pub(crate) use self::task::Task;
use crate::executor::native::{self, Job};

/// The whole life of the confined process.
pub(crate) fn serve() -> ExitCode {
    native::serve(|job: Job<Task>| match job.task {
        Task::Workspace { operation, context } => {
            Ok(workspace::run(operation, job.arguments, &context)?)
        }
        Task::Command { dir, steps } => {
            command::run(&dir, &steps, &job.env, Output::new(job.max_output, job.margin))
        }
        Task::Chat { url } => Ok(chat::run(&url, &job.arguments)?.into()),
    })
}

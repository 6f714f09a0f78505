//! Tools that are part of this binary, from the call that the gateway sends to the code that runs.

mod chat;
mod command;
pub(crate) mod commands_file;
pub(crate) mod definitions;
mod output;
pub(crate) mod steps;
mod task;
pub(crate) mod workspace;

use std::process::ExitCode;

use self::output::Output;
pub(crate) use self::task::Task;
use crate::executor::native::{self, NativeCall};

/// The whole life of the confined process.
pub(crate) fn serve() -> ExitCode {
    native::serve(|job: NativeCall<Task>| match job.task {
        Task::Workspace { operation, context } => {
            workspace::run(operation, job.arguments, &context)
        }
        Task::Command { dir, steps, input } => {
            let output = Output::new(job.max_output, job.margin);
            command::run(&dir, &steps, input.as_deref(), &job.env, output)
        }
        Task::Chat { url } => Ok(chat::run(&url, &job.arguments)?.into()),
    })
}

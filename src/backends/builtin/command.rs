//! Runs the steps of a command, with no shell.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{io, thread};

use super::output::Output;
use super::steps::Step;
use crate::executor::native;
use crate::executor::native::Excerpt;
use crate::model::Progress;

/// A daemon that a step started may hold its output open for ever.
const OUTPUT_GRACE: Duration = Duration::from_millis(200);
/// What is printed within this time of the deadline may be lost.
const SEND_EVERY: Duration = Duration::from_millis(250);

/// Stops at the first step that fails, which makes the answer an error.
pub(super) fn run(
    dir: &Path,
    steps: &[Step],
    input: Option<&str>,
    env: &BTreeMap<String, String>,
    output: Output,
) -> Result<Excerpt, Excerpt> {
    let verdict = thread::scope(|scope| {
        let (_running, ended) = mpsc::channel();
        scope.spawn(|| keep_sending(&output, ended));
        steps.iter().try_for_each(|step| match run_step(dir, step, input, env, &output)? {
            status if status.success() => Ok(()),
            status => Err(status
                .code()
                .map_or_else(|| format!("ended by {status}"), |code| format!("exit_code={code}"))),
        })
    });
    let report = |first_line: &str| output.excerpt(&format!("{first_line}\n"));
    verdict.map(|()| report("exit_code=0")).map_err(|why| report(&why))
}

/// The deadline kills this process without warning, so the gateway must have the output by then.
/// The latest line is also the call's progress.
fn keep_sending(output: &Output, ended: mpsc::Receiver<()>) {
    let mut sent = 0;
    while ended.recv_timeout(SEND_EVERY) == Err(RecvTimeoutError::Timeout) {
        let size = output.size();
        if size > sent && native::send_output_so_far(output.excerpt("")).is_ok() {
            sent = size;
        }
        if let Some(line) = output.take_latest_line() {
            let _ = native::send_progress(Progress { done: size as f64, ..Progress::note(&line) });
        }
    }
}

fn run_step(
    dir: &Path,
    step: &Step,
    input: Option<&str>,
    env: &BTreeMap<String, String>,
    output: &Output,
) -> Result<ExitStatus, String> {
    let cwd = dir.join(&step.cwd);
    let (name, arguments) = step.argv.split_first().ok_or("the command is empty")?;
    if !cwd.is_dir() {
        return Err(format!("error: the folder {} does not exist", cwd.display()));
    }
    let program = which::which_in(name, std::env::var_os("PATH"), &cwd)
        .map_err(|_| format!("error: executable not found for command: '{name}'. Install it, or add its folder to the role's `path`."))?;
    let failed = |error: io::Error| format!("error: cannot run '{}': {error}", program.display());
    let mut command = Command::new(&program);
    command
        .args(arguments)
        .current_dir(&cwd)
        .envs(env)
        .env("PWD", &cwd)
        .envs(step.env.iter().cloned());
    let mut child = command
        .stdin(if input.is_some() { Stdio::piped() } else { Stdio::null() })
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(failed)?;

    if let Some((mut stdin, input)) = child.stdin.take().zip(input.map(str::to_owned)) {
        // A program need not read it all.
        thread::spawn(move || stdin.write_all(input.as_bytes()));
    }
    let all_read = output.collect(&mut child);
    let status = child.wait().map_err(failed)?;
    let _ = all_read.recv_timeout(OUTPUT_GRACE);
    Ok(status)
}

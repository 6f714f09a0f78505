//! Runs the steps of a documented command, with no shell.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use crate::agentsmd::Step;
use crate::sync::lock;

/// A daemon that a step started may hold its output open for ever.
const OUTPUT_GRACE: Duration = Duration::from_millis(200);
/// Held back for the exit code and the notes on what was left out.
const NOTE_BYTES: usize = 200;

/// Stops at the first step that fails, which makes the answer an error.
pub(super) fn run(
    dir: &Path,
    steps: &[Step],
    env: &BTreeMap<String, String>,
    max_output: usize,
) -> Result<String, String> {
    let room = max_output.saturating_sub(NOTE_BYTES).max(max_output / 2);
    let outputs = [(); 2].map(|()| Shared(Arc::new(Mutex::new(Excerpt::of_at_most(room)))));
    let mut verdict = Ok("exit_code=0".to_owned());
    for step in steps {
        verdict = match run_step(dir, step, env, &outputs) {
            Ok(status) if status.success() => continue,
            Ok(status) => Err(status
                .code()
                .map_or_else(|| format!("ended by {status}"), |code| format!("exit_code={code}"))),
            Err(why) => Err(why),
        };
        break;
    }
    let [stdout, stderr] = outputs.map(|shared| std::mem::take(&mut *lock(&shared.0)));
    // Each may use what the other leaves of its half.
    let stderr = stderr.text(room - stdout.size.min(room / 2));
    let stdout = stdout.text(room.saturating_sub(stderr.len()));
    let gap = if stdout.is_empty() || stdout.ends_with('\n') { "" } else { "\n" };
    let report = |first_line| format!("{first_line}\n{stdout}{gap}{stderr}").trim_end().to_owned();
    verdict.map(report).map_err(report)
}

fn run_step(
    dir: &Path,
    step: &Step,
    env: &BTreeMap<String, String>,
    outputs: &[Shared; 2],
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
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(failed)?;

    let (reading, all_read) = mpsc::channel::<()>();
    outputs[0].fill_from(child.stdout.take(), reading.clone());
    outputs[1].fill_from(child.stderr.take(), reading);
    let status = child.wait().map_err(failed)?;
    let _ = all_read.recv_timeout(OUTPUT_GRACE);
    Ok(status)
}

#[derive(Clone)]
struct Shared(Arc<Mutex<Excerpt>>);

impl Shared {
    /// Drops `reading` at the end of the stream.
    fn fill_from(&self, stream: Option<impl Read + Send + 'static>, reading: mpsc::Sender<()>) {
        let mut excerpt = self.clone();
        std::thread::spawn(move || {
            let _ = stream.map(|mut stream| io::copy(&mut stream, &mut excerpt));
            drop(reading);
        });
    }
}

impl Write for Shared {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        lock(&self.0).push(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The head and the tail of a stream: a build's first error is in one, a test's summary in the other.
#[derive(Default)]
struct Excerpt {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    each: usize,
    size: usize,
}

impl Excerpt {
    fn of_at_most(bytes: usize) -> Self {
        Self { each: bytes.div_ceil(2), ..Self::default() }
    }

    fn push(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(self.each - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        self.tail.drain(..self.tail.len().saturating_sub(self.each));
        self.size += bytes.len();
    }

    fn text(mut self, room: usize) -> String {
        self.head.extend(self.tail);
        let kept = self.head;
        if self.size <= room {
            return readable(&kept);
        }
        let (head, tail) = (&kept[..room / 2], &kept[kept.len() - room / 2..]);
        let left_out = self.size - head.len() - tail.len();
        let [head, tail] = [head, tail].map(readable);
        format!("{head}\n[{left_out} bytes cut here, at the max_output limit]\n{tail}")
    }
}

/// Marks what is not UTF-8 with `?`, since U+FFFD is three bytes and would outgrow `max_output`.
fn readable(bytes: &[u8]) -> String {
    let chunks = bytes.utf8_chunks();
    chunks.flat_map(|it| [it.valid(), if it.invalid().is_empty() { "" } else { "?" }]).collect()
}

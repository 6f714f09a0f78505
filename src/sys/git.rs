//! Asks the user's own git about a worktree, from the gateway itself.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use bytesize::ByteSize;

use super::checkout::Checkout;
use super::paths::real_path;

/// A repository's config can include a FIFO, on which git would wait for ever.
const PATIENCE: Duration = Duration::from_secs(5);

/// The start of its output. `words` must run no program that the repository's config names.
pub(crate) fn ask_git(worktree: &Path, words: &[&str], most: ByteSize) -> Option<String> {
    // This git runs unconfined, so it must not be one that a writer left in an activated venv.
    let checkout = Checkout::containing(worktree).map_or_else(|| real_path(worktree), |it| it.top);
    let is_outside =
        |git: &PathBuf| git.ancestors().all(|step| !real_path(step).starts_with(&checkout));
    let mut git = Command::new(which::which_all("git").ok()?.find(is_outside)?);
    git.arg("--no-pager").arg("-C").arg(worktree).args(words);
    let mut child =
        git.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
    let stdout = child.stdout.take()?;
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        sender.send(stdout.take(most.as_u64()).read_to_end(&mut bytes).map(|_| bytes))
    });
    let listing = receiver.recv_timeout(PATIENCE);
    let _ = child.kill();
    let _ = child.wait();
    Some(String::from_utf8_lossy(&listing.ok()?.ok()?).into_owned())
}

//! Makes a change to the worktree whole or not at all, and one at a time across gateways.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread;
use std::time::Instant;

use cap_std::fs::{Dir, OpenOptions, Permissions};
use uuid::Uuid;

use crate::backends::builtin::workspace::call::{Context, Outcome};
use crate::backends::builtin::workspace::worktree::{Worktree, require_regular};
use crate::sys::os;

/// Matches the drafts, of which one stays if the machine or the keeper dies while it is written.
pub(crate) const DRAFTS: &str = ".rappmcp-*.tmp";
/// The part of the call's time that may go on waiting, so that it can still say why it gave up.
const WAITING_SHARE: f64 = 0.9;

/// The sole right to change a worktree, among all gateways on this machine.
pub(crate) struct Turn {
    pub(crate) worktree: Worktree,
    locks: Vec<File>,
    deadline: Instant,
}

/// A file's new content, and what to put back if another file of the same change fails.
pub(super) struct Rewrite<'a> {
    pub(super) path: &'a Path,
    pub(super) content: &'a [u8],
    pub(super) before: Option<&'a [u8]>,
}

impl Turn {
    pub(crate) fn take(context: &Context) -> Outcome<Self> {
        let deadline = Instant::now() + context.timeout.mul_f64(WAITING_SHARE);
        let mut turn = Self { worktree: Worktree::open(context)?, locks: Vec::new(), deadline };
        turn.lock(Path::new(""))?;
        Ok(turn)
    }

    /// Another gateway's worktree may be a folder of this one. All lock from the top down, so no
    /// two wait for each other. Call it once, before reading any of `paths`.
    pub(super) fn extend_to<'a>(&mut self, paths: impl Iterator<Item = &'a Path>) -> Outcome<()> {
        let is_lockable = |it: &&Path| it.file_name().is_some() && self.worktree.dir.is_dir(it);
        let folders: BTreeSet<_> =
            paths.filter_map(Path::parent).filter(is_lockable).filter(|_| cfg!(unix)).collect();
        folders.into_iter().try_for_each(|folder| self.lock(folder))
    }

    fn lock(&mut self, folder: &Path) -> Outcome<()> {
        let failed = |error| self.worktree.failure("lock", folder, &error);
        let file = os::lockable_for_folder(&self.worktree.root.join(folder)).map_err(failed)?;
        let (locked, outcome) = mpsc::channel();
        let waiter = thread::spawn(move || drop(locked.send(file.lock().map(|()| file))));
        let outcome = outcome.recv_timeout(self.deadline.saturating_duration_since(Instant::now()));
        let outcome = outcome.map_err(|_| {
            "nothing was changed, since another call is still changing this worktree, such as a \
             commit whose hooks are running; try again when it has ended"
        })?;
        let _ = waiter.join();
        self.locks.push(outcome.map_err(failed)?);
        Ok(())
    }

    /// Readers see a file's old content or its new, never a part of either.
    pub(super) fn rewrite(&self, files: &[Rewrite<'_>]) -> Outcome<()> {
        let _finishing = os::defer_termination();
        let top = &self.worktree.dir;
        let failed = |file: &Rewrite, error| self.worktree.failure("write", file.path, &error);
        let draft = |file: &Rewrite| {
            Draft::write(top, file.path, file.content).map_err(|error| failed(file, error))
        };
        let drafts = files.iter().map(draft).collect::<Outcome<Vec<_>>>()?;
        for (done, draft) in drafts.into_iter().enumerate() {
            let Err(error) = draft.put_at(files[done].path) else { continue };
            let mut message = failed(&files[done], error);
            for Rewrite { path, before, .. } in &files[..done] {
                let undo = |before| Draft::write(top, path, before)?.put_at(path);
                if before.map_or_else(|| top.remove_file(path), undo).is_err() {
                    message += &format!("; {} stays changed", path.display());
                }
            }
            return Err(message);
        }
        Ok(())
    }
}

/// Folders that were made for a file. They go again if it never arrives.
pub(super) struct NewFolders<'a> {
    top: &'a Dir,
    /// The deepest comes first.
    made: Vec<PathBuf>,
}

impl<'a> NewFolders<'a> {
    pub(super) fn above(top: &'a Dir, file: &Path) -> io::Result<Self> {
        let is_missing = |it: &&Path| it.file_name().is_some() && !top.exists(it);
        let made = file.ancestors().skip(1).take_while(is_missing).map(Into::into).collect();
        let folders = Self { top, made };
        folders.made.first().map_or(Ok(()), |deepest| top.create_dir_all(deepest))?;
        Ok(folders)
    }
}

impl Drop for NewFolders<'_> {
    fn drop(&mut self) {
        let _ = self.made.iter().try_for_each(|only_if_empty| self.top.remove_dir(only_if_empty));
    }
}

/// Removed when dropped, unless it has taken its place.
struct Draft<'a> {
    path: PathBuf,
    folders: NewFolders<'a>,
}

impl<'a> Draft<'a> {
    fn write(top: &'a Dir, target: &Path, content: &[u8]) -> io::Result<Self> {
        let mode = writable_mode(top, target)?;
        let path = target.with_file_name(DRAFTS.replace('*', &Uuid::new_v4().simple().to_string()));
        let draft = Self { path, folders: NewFolders::above(top, target)? };
        let mut file =
            top.open_with(&draft.path, OpenOptions::new().write(true).create_new(true))?;
        mode.map_or(Ok(()), |mode| file.set_permissions(mode))?;
        file.write_all(content).map(|()| draft)
    }

    fn put_at(self, target: &Path) -> io::Result<()> {
        self.folders.top.rename(&self.path, self.folders.top, target)
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        let _ = self.folders.top.remove_file(&self.path);
    }
}

/// `None` for a file that is yet to be made. A rename asks only the folder, so this asks the file.
pub(super) fn writable_mode(top: &Dir, path: &Path) -> io::Result<Option<Permissions>> {
    let metadata = match top.metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        found => found?,
    };
    require_regular(&metadata)?;
    if metadata.permissions().readonly() {
        return Err(io::Error::other("it is marked read-only; ask the user to make it writable"));
    }
    match top.open_with(path, OpenOptions::new().write(true)) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Err(error),
        _ => Ok(Some(metadata.permissions())),
    }
}

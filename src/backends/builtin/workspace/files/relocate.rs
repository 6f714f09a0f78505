//! `delete_file` and `move_file`. A link is itself deleted or moved, and not what it leads to.

use std::io::{self, ErrorKind};
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;
use walkdir::WalkDir;

use super::change::{NewFolders, Turn, writable_mode};
use crate::backends::builtin::workspace::call::{Context, Outcome, parse};
use crate::backends::builtin::workspace::worktree::Worktree;
use crate::sys::os;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Deletion {
    path: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Move {
    source: String,
    destination: String,
}

pub(crate) fn delete_file(arguments: Value, context: &Context) -> Outcome {
    let Deletion { path } = parse(arguments)?;
    let mut turn = Turn::take(context)?;
    let path = turn.worktree.resolve_entry(&path)?;
    turn.extend_to([&*path].into_iter())?;
    let top = &turn.worktree.dir;
    let deleted = top.symlink_metadata(&path).and_then(|found| match found.file_type() {
        kind if kind.is_dir() => top.remove_dir(&path).map_err(|error| match error.kind() {
            ErrorKind::DirectoryNotEmpty => {
                io::Error::other("it is a folder that is not empty; delete what it holds first")
            }
            _ => error,
        }),
        kind if kind.is_symlink() => top.remove_file(&path),
        _ => writable_mode(top, &path).and_then(|_| top.remove_file(&path)),
    });
    deleted.map_err(|error| turn.worktree.failure("delete", &path, &error))?;
    Ok(format!("Deleted {}", path.display()).into())
}

pub(crate) fn move_file(arguments: Value, context: &Context) -> Outcome {
    let given: Move = parse(arguments)?;
    let mut turn = Turn::take(context)?;
    let source = turn.worktree.resolve_entry(&given.source)?;
    let destination = turn.worktree.resolve_entry(&given.destination)?;
    turn.extend_to([&*source, &*destination].into_iter())?;
    let (worktree, top) = (&turn.worktree, &turn.worktree.dir);
    let failed = |error| worktree.failure("move", &source, &error);

    let is_folder = top.symlink_metadata(&source).map_err(failed)?.is_dir();
    let shown = destination.display();
    if top.is_dir(&destination) && !is_respelling(worktree, &source, &destination)
        || !is_folder && given.destination.ends_with(std::path::is_separator)
    {
        return Err(format!("{shown} names a folder; end `destination` with the new name"));
    }
    if top.symlink_metadata(&destination).is_ok() && !is_respelling(worktree, &source, &destination)
    {
        return Err(format!("{shown} exists; delete it first, or choose another name"));
    }
    if is_folder {
        check_contents(worktree, &source, &destination)?;
    }
    let _finishing = os::defer_termination();
    let _folders = NewFolders::above(top, &destination).map_err(failed)?;
    top.rename(&source, top, &destination).map_err(failed)?;
    Ok(format!("Moved {} to {shown}", source.display()).into())
}

/// Where names ignore case, a new spelling finds the file itself, but its folder does not list it.
fn is_respelling(worktree: &Worktree, source: &Path, destination: &Path) -> bool {
    let [old, new] = [source, destination].map(|it| it.to_string_lossy().to_lowercase());
    let folder = worktree.root.join(destination.parent().unwrap_or(destination));
    let mut names = folder.read_dir().into_iter().flatten().flatten().map(|it| it.file_name());
    old == new && names.all(|name| Some(&*name) != destination.file_name())
}

/// A folder must carry nothing out of, or into, a place that is closed to the role.
fn check_contents(worktree: &Worktree, source: &Path, destination: &Path) -> Outcome<()> {
    if destination.starts_with(source) {
        return Err("a folder cannot move into itself; choose a `destination` outside it".into());
    }
    let start = worktree.root.join(source);
    for entry in WalkDir::new(&start) {
        let entry = entry.map_err(|error| {
            // walkdir's own words leave out the cause.
            let cause = error.into_io_error().unwrap_or_else(|| ErrorKind::Other.into());
            worktree.failure("move", source, &cause)
        })?;
        let rest = entry.path().strip_prefix(&start).unwrap_or(entry.path());
        let is_closed = |folder: &Path| {
            let path: std::path::PathBuf = folder.join(rest).components().collect();
            worktree.leaves_out(&path, entry.file_type().is_dir())
        };
        if is_closed(source) || is_closed(destination) {
            return Err(format!(
                "{} holds a .git, or something that `hide` names there or at the destination; \
                 move its other files one by one",
                source.display()
            ));
        }
    }
    Ok(())
}

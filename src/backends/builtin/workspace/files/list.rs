//! `list_files` and `find_files`.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::walk::Walk;
use crate::backends::builtin::workspace::answer::BoundedText;
use crate::backends::builtin::workspace::call::{Context, Outcome, parse};
use crate::backends::builtin::workspace::worktree::Worktree;
use crate::model::Version;
use crate::sys::paths::with_slashes;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Listing {
    path: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Finding {
    pattern: String,
    path: Option<String>,
}

pub(crate) fn list_files(arguments: Value, context: &Context) -> Outcome {
    let listing: Listing = parse(arguments)?;
    let worktree = Worktree::open(context)?;
    let path = worktree.resolve(&listing.path.unwrap_or_default())?;
    let lines = first_names(&worktree, &path, context.max_output)
        .map_err(|error| worktree.failure("list", &path, &error))?;
    let mut answer = BoundedText::new(context);
    for line in lines {
        answer.push(&line);
    }
    let advice = match context.version {
        Version::One => "the folder holds more",
        Version::Two => "the folder holds more; find_files takes a pattern",
    };
    Ok(answer.finish("[the folder is empty]", advice))
}

pub(crate) fn find_files(arguments: Value, context: &Context) -> Outcome {
    let Finding { pattern, path } = parse(arguments)?;
    let mut walk = Walk::start(context, path, Some(("pattern", &pattern)))?;
    let mut answer = BoundedText::new(context);
    walk.visit(|_, path, _| Ok(answer.push(&format!("{}\n", with_slashes(path)))));
    let nothing = "[no file matches; what .gitignore names is skipped unless `path` is in it]";
    Ok(walk.finish(answer.finish(nothing, "narrow `pattern` or `path`")))
}

/// The lines that sort first, until they pass `limit` bytes.
fn first_names(worktree: &Worktree, folder: &Path, limit: usize) -> io::Result<BTreeSet<String>> {
    let mut lines = BTreeSet::new();
    let mut bytes = 0;
    if !worktree.dir.metadata(folder)?.is_dir() {
        return Err(io::Error::other("it is not a folder; read_file reads a file"));
    }
    for entry in worktree.dir.read_dir(folder)? {
        let entry = entry?;
        let is_folder = entry.file_type()?.is_dir();
        if worktree.leaves_out(&folder.join(entry.file_name()), is_folder) {
            continue;
        }
        let slash = if is_folder { "/" } else { "" };
        let line = format!("{}{slash}\n", entry.file_name().display());
        bytes += line.len();
        lines.insert(line);
        while let Some(last) = lines.last().map(String::len).filter(|last| bytes - last > limit) {
            bytes -= last;
            lines.pop_last();
        }
    }
    Ok(lines)
}

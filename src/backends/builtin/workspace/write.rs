//! `write_file` and `edit_file`.

use std::io::{self, Write};
use std::path::Path;

use bytesize::ByteSize;
use cap_std::fs::{Dir, OpenOptions};
use memchr::{memchr, memmem};
use serde::Deserialize;
use serde_json::Value;

use super::call::{Context, Outcome, parse};
use super::worktree::{Worktree, require_regular};
use crate::sys::files::take_at_most;

const MAX_EDITED: ByteSize = ByteSize::mib(16);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewContent {
    path: String,
    content: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Edit {
    path: String,
    old_text: String,
    new_text: String,
}

pub(super) fn write_file(arguments: Value, context: &Context) -> Outcome {
    let NewContent { path: given, content } = parse(arguments)?;
    if given.ends_with(std::path::is_separator) {
        return Err(format!("{given:?} names a folder; add the file's name"));
    }
    let worktree = Worktree::open(context)?;
    let path = worktree.resolve_for_writing(&given, context)?;
    replace(&worktree.dir, &path, content.as_bytes())
        .map_err(|error| worktree.failure("write", &path, &error))?;
    Ok(format!("Wrote {} bytes to {}", content.len(), path.display()).into())
}

pub(super) fn edit_file(arguments: Value, context: &Context) -> Outcome {
    let edit: Edit = parse(arguments)?;
    if edit.old_text.is_empty() {
        return Err("`old_text` is empty; write_file replaces a whole file".into());
    }
    let worktree = Worktree::open(context)?;
    let path = worktree.resolve_for_writing(&edit.path, context)?;
    let failed = |error| worktree.failure("edit", &path, &error);
    let mut content = worktree
        .open_file(&path)
        .and_then(|file| take_at_most(file, MAX_EDITED))
        .map_err(failed)?;
    let count = apply(&edit, &mut content).ok_or_else(|| {
        format!("`old_text` is not in {}; read the file and copy the text exactly", path.display())
    })?;
    replace(&worktree.dir, &path, &content).map_err(failed)?;
    let done = match count {
        1 => format!("Replaced the only occurrence in {}", path.display()),
        _ => format!("Replaced the first of {count} occurrences in {}", path.display()),
    };
    Ok(done.into())
}

/// Replaces the first occurrence and counts them all. On bytes, so that any encoding survives.
fn apply(edit: &Edit, content: &mut Vec<u8>) -> Option<usize> {
    let lf = |text: &str| text.replace("\r\n", "\n");
    let crlf = |text: &str| lf(text).replace('\n', "\r\n");
    let spellings = [crlf(&edit.old_text), edit.old_text.clone(), lf(&edit.old_text)];
    let found =
        spellings.iter().filter_map(|old| Some((memmem::find(content, old.as_bytes())?, old)));
    let (start, old) = found.min_by_key(|&(start, _)| start)?;
    let count = memmem::find_iter(content, old).count();

    // The new text takes the ending of the line that it lands on, or else of the first line.
    let line_end = memchr(b'\n', &content[start..]).map(|distance| start + distance);
    let line_end = line_end.or_else(|| memchr(b'\n', content));
    let is_crlf = line_end.is_some_and(|end| content[..end].ends_with(b"\r"));
    let new = if is_crlf { crlf(&edit.new_text) } else { edit.new_text.clone() };
    content.splice(start..start + old.len(), new.into_bytes());
    Some(count)
}

/// Readers see the old content or the new, never a part of either.
fn replace(top: &Dir, path: &Path, content: &[u8]) -> io::Result<()> {
    let mode = match top.metadata(path) {
        Ok(metadata) => require_regular(&metadata).map(|()| Some(metadata.permissions()))?,
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    let folder = path.parent().unwrap_or(Path::new(""));
    top.create_dir_all(folder)?;
    let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    let draft = folder.join(format!(".rappmcp-{}-{now}.tmp", std::process::id()));
    let mut file = top.open_with(&draft, OpenOptions::new().write(true).create_new(true))?;
    mode.map_or(Ok(()), |mode| file.set_permissions(mode))
        .and_then(|()| file.write_all(content))
        .and_then(|()| top.rename(&draft, top, path))
        .inspect_err(|_| drop(top.remove_file(&draft)))
}

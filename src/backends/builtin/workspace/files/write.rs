//! `write_file`.

use std::io::{self, Read};
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::change::{Rewrite, Turn};
use super::edit::MAX_EDITED;
use super::text::Text;
use crate::backends::builtin::workspace::answer::ends_in_a_note;
use crate::backends::builtin::workspace::call::{Context, Outcome, parse};
use crate::backends::builtin::workspace::worktree::Worktree;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewContent {
    path: String,
    content: String,
}

pub(crate) fn write_file(arguments: Value, context: &Context) -> Outcome {
    let NewContent { path: given, content } = parse(arguments)?;
    if given.ends_with(std::path::is_separator) {
        return Err(format!("{given:?} names a folder; add the file's name"));
    }
    let mut turn = Turn::take(context)?;
    let path = turn.worktree.resolve_for_writing(&given)?;
    turn.extend_to([&*path].into_iter())?;
    let present = present_text(&turn.worktree, &path).filter(|_| !content.is_empty());
    let present = present.unwrap_or_default();
    let failed = |why| turn.worktree.failure("write", &path, &io::Error::other(why));
    refuse_loss(&present, &content, context).map_err(failed)?;
    let stored = present.storing(&content);
    turn.rewrite(&[Rewrite { path: &path, content: &stored, before: None }])?;
    Ok(format!("Wrote {} bytes to {}", stored.len(), path.display()).into())
}

/// `None` where there is no text whose form must be kept.
fn present_text(worktree: &Worktree, path: &Path) -> Option<Text> {
    let mut stored = Vec::new();
    worktree.open_file(path).ok()?.take(MAX_EDITED.0).read_to_end(&mut stored).ok()?;
    if stored.len() as u64 == MAX_EDITED.0
        && let Err(cut) = str::from_utf8(&stored)
        && cut.error_len().is_none()
    {
        stored.truncate(cut.valid_up_to());
    }
    Text::decode(&stored).ok()
}

/// What `read_file` gave may not be all that the file holds.
fn refuse_loss(present: &Text, content: &str, context: &Context) -> Result<(), &'static str> {
    if ends_in_a_note(content) && !ends_in_a_note(&String::from_utf8_lossy(&present.bytes)) {
        Err("`content` ends with read_file's note that there is more, so the rest would be lost; \
             use edit_file")
    } else if context.is_masked {
        present.refuse_masks(content).and(present.admit(content))
    } else {
        present.admit(content)
    }
}

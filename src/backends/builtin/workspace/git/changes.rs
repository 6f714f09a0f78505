//! `git_status` and `git_diff`.

use serde::Deserialize;
use serde_json::Value;

use super::command::Git;
use super::names::literal;
use super::{conflicts, hidden, revision};
use crate::backends::builtin::workspace::answer::{BoundedText, with_note};
use crate::backends::builtin::workspace::call::{Context, Outcome, parse};
use crate::model::Version;

/// Looking for changes inside a submodule would run git there, under that repository's config.
const SKIP_SUBMODULE_FILES: &str = "--ignore-submodules=dirty";

/// Keeps a comparison to the worktree, and from running any program.
pub(super) const PLAIN_DIFF: [&str; 6] = [
    "--no-ext-diff",
    "--no-textconv",
    "--no-color",
    "--relative",
    "--submodule=short",
    SKIP_SUBMODULE_FILES,
];
pub(super) const STAT: &str = "--stat=200";

pub(super) const UNTRACKED: &[&str] = &["ls-files", "-z", "--others", "--exclude-standard"];
pub(super) const TRACKED: &[&str] = &["ls-files", "-z"];
pub(super) const STAGED: &[&str] =
    &["diff", "--cached", "--name-only", "-z", "--no-renames", "--relative"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Diff {
    path: Option<String>,
    base: Option<String>,
    staged: Option<bool>,
    stat: Option<bool>,
    untracked: Option<bool>,
    offset: Option<usize>,
}

pub(crate) fn status(_: Value, context: &Context) -> Outcome {
    let git = Git::for_status(context)?;
    // The same lines as `--porcelain`, but with paths that the file tools take.
    let format = ["status", "--short", "--no-branch", "--untracked-files=normal"];
    let hidden = hidden::among(&git, &[UNTRACKED, TRACKED, STAGED])?;
    let words = [&format[..], &[SKIP_SUBMODULE_FILES, "--", "."]].concat();
    let changes = git.run_on(&words, &hidden::excluding(&hidden))?;
    let text = git.noted(
        BoundedText::of(&changes, context).finish("[no changes]", "more files have changed"),
    );
    Ok(match conflicts::under_way(&git).filter(|_| context.version >= Version::Two) {
        Some(what) => with_note(text, &format!("{what} is under way")),
        None => text,
    })
}

pub(crate) fn diff(arguments: Value, context: &Context) -> Outcome {
    let diff: Diff = parse(arguments)?;
    let mut git = Git::for_reading(context)?;
    let path = literal(&git.resolve_to_read(&diff.path.unwrap_or_default())?);
    let base = diff.base.filter(|base| !base.is_empty());
    let since = base.map(|base| revision::merge_base(&git, &base)).transpose()?;
    if diff.untracked == Some(true) {
        if diff.staged == Some(true) {
            return Err("an untracked file is not staged; leave out `staged` or `untracked`".into());
        }
        pretend_to_track(&mut git, &path)?;
    }

    let mut words = [&["diff"][..], &PLAIN_DIFF].concat();
    words.extend((diff.staged == Some(true)).then_some("--cached"));
    words.extend(since.as_deref());
    let names = [&words[..], &hidden::NAMES, &["--", &path]].concat();
    let hidden = hidden::excluding(&hidden::among(&git, &[&names])?);
    words.extend((diff.stat == Some(true)).then_some(STAT));
    words.extend(["--", &path]);
    let (answer, next) = git.page(&words, &hidden, diff.offset)?;
    let mut advice = "ask for `stat`, then for one `path` at a time".to_owned();
    if context.version >= Version::Two {
        advice += &format!(", or continue with offset {next}");
    }
    Ok(git.noted(answer.finish("[no changes]", &advice)))
}

/// In a copy of the index, so that new files show as added and moved ones as renamed.
fn pretend_to_track(git: &mut Git, pathspec: &str) -> Outcome<()> {
    let mut names = git.names(&[UNTRACKED, &["--", pathspec]].concat())?;
    // One that ends in a slash is another repository.
    names.retain(|name| !name.0.ends_with(b"/") && !git.worktree.hides(&name.path(), false));
    if names.is_empty() {
        return Ok(());
    }
    git.use_scratch_index()?;
    git.use_scratch_objects()?;
    git.run_on_listed(&["add", "--intent-to-add", "--sparse"], &names).map(drop)
}

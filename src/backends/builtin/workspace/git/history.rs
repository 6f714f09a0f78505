//! `git_log`, `git_show` and `git_blame`.

use serde::Deserialize;
use serde_json::Value;

use super::changes::{PLAIN_DIFF, STAT};
use super::command::Git;
use super::names::literal;
use super::{hidden, revision};
use crate::backends::builtin::workspace::answer::{BoundedText, with_note};
use crate::backends::builtin::workspace::call::{Context, Outcome, parse};
use crate::model::Version;
use crate::sys::paths::with_slashes;

const DEFAULT_COMMITS: u64 = 20;
const MAX_COMMITS: u64 = 100;
/// Git takes no greater number.
const MAX_NUMBER: u64 = i32::MAX as u64 / 2;

const LOG: [&str; 5] =
    ["log", "--no-show-signature", "--no-notes", "--no-follow", "--encoding=UTF-8"];
/// Each commit that is named, whatever the pathspecs leave of it, against its first parent.
const WHOLE_COMMITS: [&str; 7] = [
    "--no-walk=unsorted",
    "--full-history",
    "--sparse",
    "--root",
    "--diff-merges=first-parent",
    "--no-decorate",
    "--date=iso",
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Log {
    count: Option<u64>,
    range: Option<String>,
    path: Option<String>,
    details: Option<bool>,
    offset: Option<u64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Show {
    revision: String,
    path: Option<String>,
    offset: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Blame {
    path: String,
    offset: Option<u64>,
    limit: Option<u64>,
}

pub(crate) fn log(arguments: Value, context: &Context) -> Outcome {
    let log: Log = parse(arguments)?;
    let git = Git::for_reading(context)?;
    let scope = git.scope(log.path.as_deref())?;
    if revision::head(&git)?.is_none() && log.range.is_none() {
        return Ok("[no commits yet]".to_owned().into());
    }
    let range = revision::range(&git, log.range.as_deref().unwrap_or_default())?;
    let count =
        format!("--max-count={}", log.count.unwrap_or(DEFAULT_COMMITS).clamp(1, MAX_COMMITS));
    let skip = format!("--skip={}", log.offset.unwrap_or(1).clamp(1, MAX_NUMBER) - 1);
    let chosen = |format| [&LOG[..], &[format, &count, &skip, &range, "--"]].concat();
    let (answer, _) = if log.details == Some(true) {
        let ids =
            String::from_utf8_lossy(&git.run_on(&chosen("--format=%H"), &scope)?).into_owned();
        describe(&git, &ids.lines().collect::<Vec<_>>(), scope, "--no-patch", None)?
    } else {
        git.page(&chosen("--format=%h %s"), &scope, None)?
    };
    let advice = match context.version {
        Version::One => "ask for a lower `count`",
        Version::Two => "ask for a lower `count`, and for older commits with `offset`",
    };
    Ok(git.noted(answer.finish("[no commits match]", advice)))
}

pub(crate) fn show(arguments: Value, context: &Context) -> Outcome {
    let show: Show = parse(arguments)?;
    let git = Git::for_reading(context)?;
    if show.revision.contains("..") && !show.revision.contains(':') {
        return Err(
            "`revision` names one commit; git_log takes a range, and git_diff a base".into()
        );
    }
    // A colon may also be in `HEAD@{10:00}`.
    let is_in_braces = |before: &str| before.matches('{').count() > before.matches('}').count();
    let mut splits = show.revision.match_indices(':').map(|(at, _)| show.revision.split_at(at));
    if let Some((name, path)) = splits.find(|(name, _)| !name.is_empty() && !is_in_braces(name)) {
        return show_file(&git, name, &path[1..], show.offset);
    }
    let (id, scope) =
        (revision::commit(&git, "revision", &show.revision)?, git.scope(show.path.as_deref())?);
    let names = [&LOG[..], &WHOLE_COMMITS, &hidden::NAMES, &["--format=", &id, "--"]].concat();
    if !scope.is_empty() && git.run_on(&names, &scope)?.trim_ascii().is_empty() {
        let note = "[the commit changes nothing there; a `revision` such as HEAD:src/app.py gives \
                    a whole file]";
        return Ok(note.to_owned().into());
    }
    let (answer, next) = describe(&git, &[&id], scope, "--patch", show.offset)?;
    let advice = format!("ask for one `path` at a time, or continue with offset {next}");
    Ok(git.noted(answer.finish("[it ends before `offset`]", &advice)))
}

/// Each commit's author, message and files, and with `patch` what it changes in them.
fn describe(
    git: &Git,
    ids: &[&str],
    mut scope: Vec<String>,
    patch: &str,
    offset: Option<usize>,
) -> Outcome<(BoundedText, usize)> {
    if ids.is_empty() {
        return Ok((BoundedText::new(git.context), 1));
    }
    let log = [&LOG[..], &WHOLE_COMMITS, &PLAIN_DIFF].concat();
    let names = [&log[..], &hidden::NAMES, &["--format="], ids, &["--"]].concat();
    scope.extend(hidden::excluding(&hidden::among(git, &[&names])?));
    git.page(&[&log[..], &["--format=medium", patch, STAT], ids, &["--"]].concat(), &scope, offset)
}

fn show_file(git: &Git, name: &str, path: &str, offset: Option<usize>) -> Outcome {
    let (id, path) = (revision::commit(git, "revision", name)?, git.resolve_to_read(path)?);
    let object = format!("{id}:./{}", with_slashes(&path));
    if git.run(&["cat-file", "-t", &object])?.trim_ascii() != b"blob" {
        return Err(format!("{} is a folder in {name}; name a file", path.display()));
    }
    let (answer, next) = git.page(&["cat-file", "blob", &object], &[], offset)?;
    let text = answer.finish(
        "[the file is empty, or ends before `offset`]",
        &format!("continue with offset {next}"),
    );
    if text.text.contains('\0') {
        return Err(format!("{} is a binary file in {name}", path.display()));
    }
    Ok(text)
}

pub(crate) fn blame(arguments: Value, context: &Context) -> Outcome {
    let blame: Blame = parse(arguments)?;
    if blame.limit == Some(0) {
        return Err("`limit` must be at least 1; leave it out to see every line".into());
    }
    let git = Git::for_reading(context)?;
    let path = git.worktree.resolve(&blame.path)?;
    git.worktree.open_file(&path).map_err(|error| git.worktree.failure("blame", &path, &error))?;
    git.refuse_submodule(&path)?;
    if git.run(&["ls-files", "--", &literal(&path)])?.is_empty() {
        return Err(format!("{} is in no commit yet; read_file shows it", path.display()));
    }
    let first = blame.offset.unwrap_or(1).clamp(1, MAX_NUMBER) as usize;
    let limit = blame.limit.unwrap_or(MAX_NUMBER).min(MAX_NUMBER) as usize;
    let lines = format!("-L{first},+{}", limit + 1);
    let file = format!("./{}", with_slashes(&path));
    let output =
        git.run(&["blame", "--no-textconv", "--root", "--date=short", &lines, "--", &file])?;

    let shown: usize = output.split_inclusive(|&it| it == b'\n').take(limit).map(<[u8]>::len).sum();
    let mut answer = BoundedText::new(context);
    let advice = format!("continue with offset {}", answer.push_lines(&output[..shown], first));
    let has_more = shown < output.len() && !answer.is_cut();
    let text = answer.finish("[the file is empty]", &advice);
    Ok(git.noted(if has_more {
        with_note(text, &format!("more lines follow; {advice}"))
    } else {
        text
    }))
}

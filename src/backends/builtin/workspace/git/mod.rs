//! The git tools. They see only the worktree, even when it is one folder of a larger checkout.

mod command;
mod hidden;

use serde::Deserialize;
use serde_json::Value;

use self::command::Git;
use super::answer::Answer;
use super::call::{Context, Outcome, parse};
use super::worktree::Worktree;

const DEFAULT_COMMITS: u64 = 20;
const MAX_COMMITS: u64 = 100;

/// Looking for changes inside a submodule would run git there, under that repository's config.
const SKIP_SUBMODULE_FILES: &str = "--ignore-submodules=dirty";

const UNTRACKED: &[&str] = &["ls-files", "-z", "--others", "--exclude-standard"];
const TRACKED: &[&str] = &["ls-files", "-z"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Diff {
    path: Option<String>,
    base: Option<String>,
    staged: Option<bool>,
    stat: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Log {
    count: Option<u64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Commit {
    message: String,
}

pub(super) fn status(_: Value, context: &Context) -> Outcome {
    let git = Git::for_reading(context)?;
    // The same lines as `--porcelain`, but with paths that the file tools take.
    let format = ["status", "--short", "--no-branch", "--untracked-files=normal"];
    let hidden = hidden::among(&git, context, &[UNTRACKED, TRACKED, &staged()])?;
    let words = [&format[..], &[SKIP_SUBMODULE_FILES, "--", "."]].concat();
    let changes = git.run_on(&words, &hidden::excluding(&hidden))?;
    Ok(Answer::of(&changes, context).finish("[no changes]", "more files have changed"))
}

pub(super) fn diff(arguments: Value, context: &Context) -> Outcome {
    let diff: Diff = parse(arguments)?;
    let path = Worktree::open(context)?.resolve(&diff.path.unwrap_or_default())?;
    let path = format!(":(literal){}", path.to_string_lossy());
    let git = Git::for_reading(context)?;
    let base = diff.base.filter(|base| !base.is_empty());
    let since = base.map(|base| merge_base(&git, &base)).transpose()?;

    let mut words = vec!["diff", "--no-ext-diff", "--no-textconv", "--no-color", "--relative"];
    words.extend(["--submodule=short", SKIP_SUBMODULE_FILES]);
    words.extend((diff.staged == Some(true)).then_some("--cached"));
    words.extend(since.as_deref());
    let names = [&words[..], &hidden::NAMES, &["--", &path]].concat();
    let hidden = hidden::excluding(&hidden::among(&git, context, &[&names])?);
    words.extend((diff.stat == Some(true)).then_some("--stat=200"));
    words.extend(["--", &path]);
    let advice = "ask for `stat`, then for one `path` at a time";
    Ok(Answer::of(&git.run_on(&words, &hidden)?, context).finish("[no changes]", advice))
}

fn staged() -> Vec<&'static str> {
    [&["diff", "--cached"][..], &hidden::NAMES].concat()
}

fn merge_base(git: &Git, base: &str) -> Outcome<String> {
    let head =
        commit_named(git, "HEAD")?.ok_or("this branch has no commits yet; leave out `base`")?;
    let (found, problem) = match commit_named(git, base)? {
        Some(commit) => (git.ask(&["merge-base", &commit, &head])?, "shares no history with HEAD"),
        None => (None, "is not a branch, tag or commit here"),
    };
    if let Some(found) = found {
        return Ok(found);
    }
    let is_shallow = git.ask(&["rev-parse", "--is-shallow-repository"])?.as_deref() == Some("true");
    let cause = if is_shallow {
        ". This is a shallow clone: fetch that branch and run `git fetch --unshallow`"
    } else {
        ""
    };
    Err(format!("the base {base:?} {problem}{cause}"))
}

fn commit_named(git: &Git, name: &str) -> Outcome<Option<String>> {
    // No revision starts with these, and git would take them for an option or a negation.
    if name.starts_with(['-', '^']) || name.contains("..") {
        return Ok(None);
    }
    git.ask(&["rev-parse", "--verify", "--quiet", &format!("{name}^{{commit}}")])
}

pub(super) fn log(arguments: Value, context: &Context) -> Outcome {
    let Log { count } = parse(arguments)?;
    let count = format!("--max-count={}", count.unwrap_or(DEFAULT_COMMITS).clamp(1, MAX_COMMITS));
    let git = Git::for_reading(context)?;
    let mut commits = Vec::new();
    if commit_named(&git, "HEAD")?.is_some() {
        let words = ["log", "--no-show-signature", "--encoding=UTF-8", "--format=%h %s", &count];
        commits = git.run(&[&words, git.only_the_worktree()].concat())?;
    }
    Ok(Answer::of(&commits, context).finish("[no commits yet]", "ask for a lower `count`"))
}

pub(super) fn commit(arguments: Value, context: &Context) -> Outcome {
    let Commit { message } = parse(arguments)?;
    if message.trim().is_empty() {
        return Err("`message` is empty; say what the commit changes".into());
    }
    let git = Git::for_committing(context)?;
    for identity in ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"] {
        git.run(&["var", identity]).map_err(|_| {
            "git does not know who is committing; the user must set user.name and user.email \
             with `git config`"
        })?;
    }
    let message = format!("--file={}", git.scratch_file("message", &message)?.display());
    if let Some(path) = hidden::among(&git, context, &[&staged()])?.first() {
        return Err(format!(
            "{path:?} is staged, but hidden from this role; the user must unstage it"
        ));
    }
    let hidden = hidden::excluding(&hidden::among(&git, context, &[UNTRACKED, TRACKED])?);
    git.run_on(&["add", "--all", "--", "."], &hidden)?;
    let words = ["commit", "--cleanup=whitespace", &message];
    let paths = git.only_the_worktree();
    let summary =
        git.run_on(&[&words, paths].concat(), if paths.contains(&".") { &hidden } else { &[] })?;
    Ok(Answer::of(&summary, context).finish("Committed", "the commit was made"))
}

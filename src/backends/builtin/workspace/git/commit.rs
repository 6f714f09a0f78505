//! `git_commit`.

use serde::Deserialize;
use serde_json::Value;

use super::changes::{STAGED, TRACKED, UNTRACKED};
use super::command::{Git, Name, literal};
use super::{conflicts, filters, hidden};
use crate::backends::builtin::workspace::answer::Answer;
use crate::backends::builtin::workspace::call::{Context, Outcome, parse};
use crate::backends::builtin::workspace::files::{DRAFTS, Turn};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Commit {
    message: String,
    paths: Option<Vec<String>>,
}

pub(crate) fn commit(arguments: Value, context: &Context) -> Outcome {
    let Commit { message, paths } = parse(arguments)?;
    if message.trim().is_empty() {
        return Err("`message` is empty; say what the commit changes".into());
    }
    let _turn = Turn::take(context)?;
    let mut git = Git::for_writing(context)?;
    for identity in ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"] {
        git.run(&["var", identity]).map_err(|_| {
            "git does not know who is committing; the user must set user.name and user.email \
             with `git config`"
        })?;
    }
    let message = format!("--file={}", git.scratch_file("message", message.as_bytes())?.display());
    conflicts::require_resolved(&git, paths.is_some())?;
    let commit = ["commit", "--cleanup=whitespace", &message];
    let summary = match paths {
        Some(paths) => commit_only(&mut git, &commit, &paths)?,
        None => commit_all(&mut git, &commit)?,
    };
    git.end_picking();
    Ok(git.noted(Answer::of(&summary, context).finish("Committed", "the commit was made")))
}

fn commit_all(git: &mut Git, commit: &[&str]) -> Outcome<Vec<u8>> {
    if let Some(path) = hidden::among(git, &[STAGED])?.first() {
        return Err(format!(
            "{path:?} is staged, but hidden from this role; the user must unstage it"
        ));
    }
    let mut scope = vec![".".to_owned()];
    scope.extend(left_out(git)?);
    let changed = changed(git, &scope)?;
    filters::require_for(git, &changed)?;
    git.run_on(&["add", "--all", "--"], &scope)?;
    // A pathspec cannot conclude a merge.
    git.run_on(&[commit, &["--"]].concat(), if git.is_subfolder { &scope } else { &[] })
}

/// What else is staged stays staged.
fn commit_only(git: &mut Git, commit: &[&str], paths: &[String]) -> Outcome<Vec<u8>> {
    if paths.is_empty() {
        return Err("`paths` is empty; name the files, or leave it out to commit everything".into());
    }
    let resolved = paths.iter().map(|path| git.worktree.resolve_name(path));
    let resolved = resolved.collect::<Outcome<Vec<_>>>()?;
    let scope: Vec<_> = resolved.iter().map(|path| literal(path)).chain(left_out(git)?).collect();
    let unstaged = changed(git, &scope)?;
    let staged = |git: &Git| -> Outcome<_> {
        let mut names = git.names_in(&[STAGED, &["--"]].concat(), &scope)?;
        names.retain(|name| !git.worktree.hides(&name.path(), false));
        Ok(names)
    };
    let all = [staged(git)?, unstaged.clone()].concat();
    for (given, path) in paths.iter().zip(&resolved) {
        let is_beneath = |name: &Name| path.file_name().is_none() || name.path().starts_with(path);
        if !all.iter().any(is_beneath) && git.run(&["ls-files", "--", &literal(path)])?.is_empty() {
            return Err(format!(
                "nothing was committed, since git has nothing at {given:?}: it is missing, empty \
                 or named in .gitignore"
            ));
        }
    }
    filters::require_for(git, &unstaged)?;
    if !unstaged.is_empty() {
        // Each is tracked or not ignored, but git refuses the name of one in an ignored folder.
        git.run_on_listed(&["add", "--all", "--force"], &unstaged)?;
    }
    let staged = staged(git)?;
    if staged.is_empty() {
        return Err("nothing to commit: `paths` have no changes".into());
    }
    git.run_on_listed(&[commit, &["--only"]].concat(), &staged)
}

/// Pathspecs for what is never committed.
fn left_out(git: &Git) -> Outcome<Vec<String>> {
    let mut pathspecs = hidden::excluding(&hidden::among(git, &[UNTRACKED, TRACKED])?);
    pathspecs.push(format!(":(exclude,glob)**/{DRAFTS}"));
    Ok(pathspecs)
}

/// What `git add --all` would look at.
fn changed(git: &Git, scope: &[String]) -> Outcome<Vec<Name>> {
    git.names_in(&[UNTRACKED, &["--modified", "--"]].concat(), scope)
}

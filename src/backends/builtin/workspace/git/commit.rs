//! `git_commit`.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;

use super::changes::{STAGED, TRACKED, UNTRACKED};
use super::command::Git;
use super::names::{Name, literal};
use super::{conflicts, filters, hidden};
use crate::backends::builtin::workspace::answer::{BoundedText, with_note};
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
    let is_whole = paths.is_none();
    let summary = match paths {
        Some(paths) => commit_only(&mut git, &commit, &paths)?,
        None => commit_all(&mut git, &commit)?,
    };
    git.end_picking();
    let text =
        git.noted(BoundedText::of(&summary, context).finish("Committed", "the commit was made"));
    let has_submodules = is_whole && git.worktree.dir.exists(".gitmodules");
    let still_changed = ["diff", "--name-only", "-z", "--relative", "--ignore-submodules=none"];
    let left = has_submodules.then(|| git.names(&still_changed).ok()).flatten().unwrap_or_default();
    Ok(
        match left
            .iter()
            .map(Name::path)
            .find(|it| git.worktree.dir.is_dir(it) && !git.worktree.hides(it, true))
        {
            Some(path) => with_note(
                text,
                &format!("the changes inside the submodule {} are not committed", path.display()),
            ),
            None => text,
        },
    )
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
    git.run_on(&[commit, &["--"]].concat(), if git.is_subfolder() { &scope } else { &[] })
}

/// What else is staged stays staged.
fn commit_only(git: &mut Git, commit: &[&str], paths: &[String]) -> Outcome<Vec<u8>> {
    if paths.is_empty() {
        return Err("`paths` is empty; name the files, or leave it out to commit everything".into());
    }
    let resolved = paths.iter().map(|path| git.resolve_to_change(path));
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
    if staged(git)?.is_empty() {
        return Err("nothing to commit: `paths` have no changes".into());
    }
    set_others_aside(git, &scope)?;
    git.run(commit)
}

/// Has git go on with a copy of the index that lacks them. `git commit --only` would read the files
/// again, and so bring back one that was only taken out of the index.
fn set_others_aside(git: &mut Git, scope: &[String]) -> Outcome<()> {
    let from_top = [STAGED, &["--no-relative", "--"]].concat();
    let chosen = BTreeSet::from_iter(git.names_in(&from_top, scope)?);
    let is_hidden = |name: &Name| {
        name.path().strip_prefix(&git.prefix).is_ok_and(|it| git.worktree.hides(it, false))
    };
    let mut others = git.names(&from_top)?;
    others.retain(|name| !chosen.contains(name) || is_hidden(name));
    if others.is_empty() {
        return Ok(());
    }
    let up = "../".repeat(git.prefix.components().count());
    others.iter_mut().for_each(|name| name.0 = [up.as_bytes(), &name.0].concat());
    git.use_scratch_index()?;
    git.run_on_listed(&["reset", "--quiet"], &others).map(drop)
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

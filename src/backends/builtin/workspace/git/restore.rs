//! `git_restore`.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::command::Git;
use super::names::{Name, literal};
use super::{filters, hidden, revision};
use crate::backends::builtin::workspace::answer::BoundedText;
use crate::backends::builtin::workspace::call::{Context, Outcome, parse};
use crate::backends::builtin::workspace::files::Turn;
use crate::backends::builtin::workspace::worktree::Worktree;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Restore {
    paths: Vec<String>,
}

/// Never deletes: a file that the last commit lacks could not be brought back.
pub(crate) fn restore(arguments: Value, context: &Context) -> Outcome {
    let Restore { paths } = parse(arguments)?;
    if paths.is_empty() {
        return Err("`paths` is empty; name the files or folders to restore".into());
    }
    let _turn = Turn::take(context)?;
    let mut git = Git::for_writing(context)?;
    let head = revision::head(&git)?.ok_or("this branch has no commit to restore from")?;
    let scope = paths.iter().map(|given| committed(&git, &head, given));
    let scope = scope.collect::<Outcome<Vec<_>>>()?;

    let mut changed = BTreeSet::new();
    for place in [&[][..], &["--cached"]] {
        let options = ["diff", "--ignore-submodules=all", "--diff-filter=a"];
        let words = [&options, place, &hidden::NAMES, &[&head, "--"]].concat();
        changed.extend(git.names_in(&words, &scope)?);
    }
    let worktree = &git.worktree;
    changed.retain(|it| !worktree.leaves_out(&it.path(), false) && !worktree.protects(&it.path()));
    let changed = Vec::from_iter(changed);
    changed.iter().try_for_each(|name| require_room(worktree, name))?;
    let mut answer = BoundedText::new(context);
    if !changed.is_empty() {
        filters::require_for(&mut git, &changed)?;
        let source = format!("--source={head}");
        git.run_on_listed(&["restore", &source, "--staged", "--worktree"], &changed)?;
    }
    for name in &changed {
        answer.push(&format!("Restored {}\n", name.path().display()));
    }
    let unchanged = "[nothing to restore: what the last commit has there is unchanged]";
    Ok(git.noted(answer.finish(unchanged, "the others were restored too")))
}

/// The pathspec for `given`.
fn committed(git: &Git, head: &str, given: &str) -> Outcome<String> {
    let path = git.resolve_to_change(given)?;
    git.refuse_submodule(&path)?;
    if git.worktree.protects(&path) {
        return Err(format!("{given:?} is the gateway's config; ask the user to change it"));
    }
    match git.run(&["ls-tree", head, "--", &literal(&path)])?.is_empty() {
        true => Err(format!(
            "nothing was restored, since the last commit has no {given:?}; delete_file removes a \
             new file"
        )),
        false => Ok(literal(&path)),
    }
}

/// Git would delete what has taken the place of the file, or of a folder above it.
fn require_room(worktree: &Worktree, name: &Name) -> Outcome<()> {
    let path = name.path();
    let is_in_the_way = |step: &&Path| {
        worktree.dir.symlink_metadata(step).is_ok_and(|it| it.is_dir() == (*step == path))
    };
    match path.ancestors().find(is_in_the_way) {
        Some(step) => Err(format!(
            "nothing was restored, since {} would be lost to make room; move it away first",
            step.display()
        )),
        None => Ok(()),
    }
}

//! Keeps hidden files out of what git shows and commits, although its store may hold them.

use std::collections::BTreeSet;
use std::path::Path;

use super::command::Git;
use super::names::Name;
use crate::backends::builtin::workspace::call::Outcome;

pub(super) const NAMES: [&str; 4] = ["--name-only", "-z", "--no-renames", "--relative"];

/// The topmost hidden paths among those that these commands list, each ended by a NUL.
pub(super) fn among(git: &Git, commands: &[&[&str]]) -> Outcome<BTreeSet<String>> {
    let (worktree, mut hidden) = (&git.worktree, BTreeSet::new());
    for command in commands.iter().filter(|_| !git.context.hide.is_empty()) {
        for Name(name) in git.names(command)? {
            let text = String::from_utf8_lossy(&name);
            let is_hidden = |step: &&Path| {
                worktree
                    .hides(step, *step != Path::new(&*text) || worktree.root.join(step).is_dir())
            };
            let Some(top) = Path::new(&*text).ancestors().filter(is_hidden).last() else {
                continue;
            };
            let top = top.to_string_lossy().into_owned();
            if !name.starts_with(top.as_bytes()) {
                return Err(format!(
                    "git cannot be told to leave out the hidden {top:?}; rename it"
                ));
            }
            hidden.insert(top);
        }
    }
    Ok(hidden)
}

/// Pathspecs that leave `paths` out.
pub(super) fn excluding(paths: &BTreeSet<String>) -> Vec<String> {
    // As a glob, since `git add` refuses the plain name of an ignored file even here.
    let escaped = |path: &String| {
        path.chars().flat_map(|it| ['\\', it]).collect::<String>().replace("\\/", "/")
    };
    let both =
        |path: String| [format!(":(exclude,glob){path}"), format!(":(exclude,glob){path}/**")];
    paths.iter().map(escaped).flat_map(both).collect()
}

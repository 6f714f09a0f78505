//! Turns what callers call commits into their ids, so that nothing they type reaches an option.

use super::command::Git;
use crate::backends::builtin::workspace::call::Outcome;

/// `None` on a branch with no commits. One whose commit cannot be read is an error.
pub(super) fn head(git: &Git) -> Outcome<Option<String>> {
    if git.ask(&["rev-parse", "--verify", "--quiet", "HEAD"])?.is_none() {
        // This fails where HEAD is damaged.
        return git.run(&["symbolic-ref", "HEAD"]).map(|_| None);
    }
    git.ask(&["rev-parse", "--verify", "HEAD^{commit}"])
}

/// `what` says in an error which argument `name` is.
pub(super) fn commit(git: &Git, what: &str, name: &str) -> Outcome<String> {
    // No revision starts with these, and git would take them for an option, a negation or the index.
    let is_name =
        !name.starts_with(['-', '^', ':']) && !name.contains("..") && !name.contains('\0');
    let ask = || git.ask(&["rev-parse", "--verify", "--quiet", &format!("{name}^{{commit}}")]);
    match is_name.then(ask).transpose()?.flatten() {
        Some(id) => Ok(id),
        None => {
            Err(explained(git, format!("the {what} {name:?} is not a branch, tag or commit here")))
        }
    }
}

/// As in `main..HEAD`, `main...topic` or `v1.0`.
pub(super) fn range(git: &Git, text: &str) -> Outcome<String> {
    let end = |name: &str| commit(git, "revision", if name.is_empty() { "HEAD" } else { name });
    match ["...", ".."].into_iter().find_map(|dots| Some((text.split_once(dots)?, dots))) {
        Some(((from, to), dots)) => Ok(format!("{}{dots}{}", end(from)?, end(to)?)),
        None => end(text),
    }
}

pub(super) fn merge_base(git: &Git, base: &str) -> Outcome<String> {
    let head = head(git)?.ok_or("this branch has no commits yet; leave out `base`")?;
    let found = git.ask(&["merge-base", &commit(git, "base", base)?, &head])?;
    found.ok_or_else(|| explained(git, format!("the base {base:?} shares no history with HEAD")))
}

fn explained(git: &Git, problem: String) -> String {
    match git.ask(&["rev-parse", "--is-shallow-repository"]) {
        Ok(Some(shallow)) if shallow == "true" => {
            problem + ". This is a shallow clone: fetch that branch and run `git fetch --unshallow`"
        }
        _ => problem + &git.unreadable_alternates(),
    }
}

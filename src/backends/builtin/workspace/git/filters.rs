//! Git passes over a filter that is not set up, and would store or restore the wrong bytes.

use super::command::Git;
use super::names::Name;
use crate::backends::builtin::workspace::call::Outcome;

const LFS: &str = "lfs";
/// What `git lfs install` sets.
const LFS_SETTINGS: [(&str, &str); 4] = [
    ("filter.lfs.clean", "git-lfs clean -- %f"),
    ("filter.lfs.smudge", "git-lfs smudge -- %f"),
    ("filter.lfs.process", "git-lfs filter-process"),
    ("filter.lfs.required", "true"),
];

/// Sets up Git LFS if one of `names` needs it, and refuses a filter that only the user's git has.
pub(super) fn require_for(git: &mut Git, names: &[Name]) -> Outcome<()> {
    let mut set_up = git.filters()?;
    for (name, filter) in git.attribute("filter", names)? {
        let path = name.path();
        if set_up.contains(&filter) {
            continue;
        }
        if filter == LFS && which::which("git-lfs").is_ok() {
            git.set(&LFS_SETTINGS);
            set_up.insert(filter);
        } else if filter == LFS {
            return Err(format!(
                "nothing was changed, since Git LFS tracks {}, and git-lfs is not on the role's \
                 PATH; the user must install it",
                path.display()
            ));
        } else if git.context.git.has_filter(&filter) {
            return Err(format!(
                "nothing was changed, since {} needs the filter `{filter}`, which only the user's \
                 global git config has; the user must set it in this repository's",
                path.display()
            ));
        }
    }
    Ok(())
}

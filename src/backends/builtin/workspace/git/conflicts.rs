//! Keeps a commit from recording a conflict that nobody has resolved.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader};

use super::changes::{STAGED, UNTRACKED};
use super::command::Git;
use super::names::Name;
use crate::backends::builtin::workspace::call::Outcome;

/// One of these exists while git waits for a commit that concludes something.
const UNDER_WAY: [(&str, &str); 6] = [
    ("MERGE_HEAD", "a merge"),
    ("CHERRY_PICK_HEAD", "a cherry-pick"),
    ("REVERT_HEAD", "a revert"),
    ("SQUASH_MSG", "a squashed merge"),
    ("rebase-merge", "a rebase"),
    ("rebase-apply", "a rebase"),
];
const MARKERS: [&[u8]; 3] = [b"<<<<<<<", b">>>>>>>", b"||||||| "];
const MAX_NAMED: usize = 10;

pub(super) fn under_way(git: &Git) -> Option<&'static str> {
    UNDER_WAY.iter().find(|(name, _)| git.own_folder.join(name).exists()).map(|it| it.1)
}

pub(super) fn require_resolved(git: &Git, is_partial: bool) -> Outcome<()> {
    let unmerged = sides(git, "--unmerged")?;
    let mut suspects: BTreeSet<_> = unmerged.keys().cloned().collect();
    // Staging a file ends its conflict, whatever it holds. Git remembers that past the commit.
    let settled = sides(git, "--resolve-undo")?;
    if !settled.is_empty() {
        suspects.extend(git.names(STAGED)?.into_iter().filter(|it| settled.contains_key(it)));
    }
    // A file may have been moved since its conflict.
    if !unmerged.is_empty() || under_way(git).is_some() {
        suspects.extend(git.names(&[UNTRACKED, &["--modified"]].concat())?);
    }
    let marked: Vec<_> = suspects.iter().filter(|it| has_markers(git, it)).collect();
    if !marked.is_empty() {
        return Err(format!(
            "nothing was committed, since there are conflict markers in {}; resolve them first",
            named(git, &marked)
        ));
    }
    let names: Vec<_> = unmerged.keys().cloned().collect();
    let drivers = git.attribute("merge", &names)?;
    let is_in_doubt = |&(name, &sides): &(&Name, &u8)| {
        let is_whole = matches!(drivers.get(name).map(|it| &**it), Some("unset" | "binary"));
        git.worktree.dir.symlink_metadata(name.path()).is_ok_and(|found| {
            sides < 2 || is_whole || !found.is_file() || lines(git, name).any(|it| it.contains(&0))
        })
    };
    let doubtful: Vec<_> = unmerged.iter().filter(is_in_doubt).map(|(name, _)| name).collect();
    if !doubtful.is_empty() {
        return Err(format!(
            "nothing was committed, since the conflict in {} leaves no markers: it is binary, or \
             one side deleted it. Settle it with `git add` or `git rm`, or ask the user to",
            named(git, &doubtful)
        ));
    }
    if is_partial && UNDER_WAY[..2].iter().any(|(name, _)| git.own_folder.join(name).exists()) {
        return Err("a merge or a cherry-pick is committed whole; leave out `paths`".into());
    }
    Ok(())
}

/// For each conflict that `listing` gives, how many of the two branches have the file.
fn sides(git: &Git, listing: &str) -> Outcome<BTreeMap<Name, u8>> {
    let mut sides = BTreeMap::new();
    for Name(entry) in git.names(&["ls-files", "-z", listing])? {
        // As in "MODE ID STAGE\tNAME", where stage 1 is the common ancestor.
        let Some(tab) = entry.iter().position(|&it| it == b'\t') else { continue };
        let is_side = !entry[..tab].ends_with(b" 1");
        *sides.entry(Name(entry[tab + 1..].into())).or_default() += u8::from(is_side);
    }
    Ok(sides)
}

fn has_markers(git: &Git, name: &Name) -> bool {
    lines(git, name).any(|line| MARKERS.iter().any(|marker| line.starts_with(marker)))
}

fn lines(git: &Git, name: &Name) -> impl Iterator<Item = Vec<u8>> {
    let file = git.worktree.open_file(&name.path()).ok();
    file.into_iter().flat_map(|file| BufReader::new(file).split(b'\n').map_while(Result::ok))
}

fn named(git: &Git, names: &[&Name]) -> String {
    let shown = |name: &&Name| match name.path() {
        path if git.worktree.hides(&path, false) => "a hidden file".to_owned(),
        path => path.display().to_string(),
    };
    let more = if names.len() > MAX_NAMED { " and more" } else { "" };
    names.iter().take(MAX_NAMED).map(shown).collect::<Vec<_>>().join(", ") + more
}

//! Refused paths, and the fewest entries of `read` and `write` that cover them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::{Part, Refused, line};
use crate::config::Place;
use crate::gateway::Ran;
use crate::inspect::access::{as_written, portable};
use crate::sandbox::advice::toolchains::{self, Lack};
use crate::sandbox::advice::{Adviser, Remedy, dispensable_cache};
use crate::sandbox::{Refusal, ResolvedRole, Wish};
use crate::sys::paths::{is_within_any, real_path, with_slashes};

/// With this many files in one folder, it is the folder that the program wants.
const SIBLINGS: usize = 3;
const SAVED_LATER: &str = "it is newer than the rules that `hide` set; start the command again";
/// The status with which git gives up.
const GIT_FATAL: i32 = 128;
const ENDS_HIDING: &str = "  # The command can then read what `hide` names.";

pub(super) fn part(
    ran: &Ran,
    resolved: &ResolvedRole,
    worktree: Option<&Path>,
    adviser: &Adviser<'_>,
    lacks: &[Lack],
) -> Part {
    let (mut part, mut among_sources) = (Part::default(), Vec::new());
    let mut read: BTreeSet<_> = lacks.iter().flat_map(|lack| &lack.read).cloned().collect();
    let mut write = BTreeSet::new();
    for refusal in &ran.observed.refusals {
        let is_covered = refusal.wish == Wish::Read && is_within_any(&refusal.path, &read);
        let mut remark = None;
        match (!is_covered).then(|| adviser.remedy(refusal)) {
            _ if is_saved_later(refusal, ran) => remark = Some(SAVED_LATER.to_owned()),
            Some(Remedy::Read(path)) => drop(read.insert(path)),
            Some(Remedy::Write(path)) => drop(write.insert(path)),
            Some(Remedy::WriteWorktree) => {
                match why_not_the_worktree(refusal, ran, adviser, worktree) {
                    Some(why) => remark = Some(why.to_owned()),
                    None => among_sources.push(refusal),
                }
            }
            Some(Remedy::None(why)) => remark = Some(why.to_owned()),
            None => {}
        }
        let what = dispensable_cache(&refusal.path).unwrap_or(&refusal.path).display().to_string();
        part.refused.push(Refused { remark, verb: verb(refusal.wish), what });
    }
    let (Some(own), Some(files)) = (resolved.role.isolated(), &ran.spec.confinement.files) else {
        return part;
    };
    if !read.is_empty() {
        write.extend(toolchains::outputs(&ran.observed, &ran.spec));
    }
    let (worktree, writes_worktree) = (worktree.map(real_path), !among_sources.is_empty());
    let in_worktree = |path: &Path| Some(with_slashes(path.strip_prefix(worktree.as_ref()?).ok()?));
    write.retain(|it| !files.can_write(it));
    let within: BTreeSet<_> =
        write.extract_if(.., |it| writes_worktree && in_worktree(it).is_some()).collect();
    read.extend(crowded_folders(&read).filter(|folder| adviser.may_offer(folder)));
    read.retain(|path| !files.can_read(path) && !is_within_any(path, &write));

    let as_entry = |path: &PathBuf| match in_worktree(path) {
        Some(rest) => format!("{{worktree}}/{rest}"),
        None => portable(&resolved.config, path),
    };
    let entries = |key, known: &[Place], new: &BTreeSet<PathBuf>| {
        let widest = widest(new).map(as_entry);
        let known = known.iter().map(|place| as_written(&resolved.config, place));
        (!new.is_empty()).then(|| line(key, known.chain(widest).collect::<Vec<_>>()))
    };
    if let [only] = among_sources[..]
        && adviser.may_offer_alone(only)
        && let Some(file) = in_worktree(&only.path)
    {
        let all = [&only.path].into_iter().chain(widest(&within));
        let all = Vec::from_iter(all.map(|it| toml::Value::from(as_entry(it)).to_string()));
        let (file, all) = (toml::Value::from(file), all.join(" and "));
        let narrow = format!("see that {file} exists, and add {all} to `write`");
        part.lines.push(format!("# To allow less, leave out the next line, {narrow}."));
    }
    let cost = if ran.spec.enforces_hide() { ENDS_HIDING } else { "" };
    part.lines.extend(writes_worktree.then(|| line("level", "read-write") + cost));
    part.lines.extend(entries("read", &own.limits.read, &read));
    part.lines.extend(entries("write", &own.limits.write, &write));
    let variables = lacks.iter().map(|lack| &lack.variable);
    part.lines.extend(variables.map(|(name, value)| line(&format!("env.{name}"), &**value)));
    part
}

fn widest(paths: &BTreeSet<PathBuf>) -> impl Iterator<Item = &PathBuf> {
    paths.iter().filter(|it| !it.parent().is_some_and(|above| is_within_any(above, paths)))
}

/// Nothing else keeps a command from a file that is granted and not hidden.
fn is_saved_later(Refusal { path, wish }: &Refusal, ran: &Ran) -> bool {
    let is_granted = ran.spec.confinement.files.as_ref().is_some_and(|it| it.can_read(path));
    *wish == Wish::Read && is_granted && ran.spec.enforces_hide() && !ran.hidden.covers(path)
}

fn why_not_the_worktree(
    Refusal { path, .. }: &Refusal,
    ran: &Ran,
    adviser: &Adviser<'_>,
    worktree: Option<&Path>,
) -> Option<&'static str> {
    let files = ran.spec.confinement.files.as_ref()?;
    if !adviser.is_gits(path) {
        return files
            .can_write(path)
            .then_some("it is granted, but must be there before the start");
    }
    let has_git_failed = ran.outcome.as_ref().is_ok_and(|it| it.code() == Some(GIT_FATAL));
    if worktree.is_some_and(|it| files.can_write(&real_path(it))) || !adviser.is_for_writers(path) {
        Some(match path.file_name().and_then(|it| it.to_str()) {
            Some("packed-refs.lock") => "git commits without it, but cannot pack or delete refs",
            Some("index.lock") => {
                "to stage or commit, a writing role must start at the checkout's top"
            }
            _ => "your own git runs hooks and settings from that store",
        })
    } else if path.ends_with("index.lock") && !has_git_failed {
        // `git status` and `git diff` try to refresh the index.
        Some("git needs it only to stage or commit, which takes a writing role")
    } else {
        None
    }
}

fn crowded_folders(paths: &BTreeSet<PathBuf>) -> impl Iterator<Item = PathBuf> + use<> {
    let mut counts = BTreeMap::<PathBuf, usize>::new();
    for folder in paths.iter().filter(|path| path.is_file()).filter_map(|file| file.parent()) {
        *counts.entry(folder.to_owned()).or_default() += 1;
    }
    counts.into_iter().filter(|(_, count)| *count >= SIBLINGS).map(|(folder, _)| folder)
}

fn verb(wish: Wish) -> &'static str {
    match wish {
        Wish::Read | Wish::OwnProc => "read",
        Wish::Write => "write",
        Wish::MakeFile | Wish::MakeFolder => "create",
        Wish::Remove => "remove",
        Wish::Connect => "connect",
    }
}

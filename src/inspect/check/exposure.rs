//! Roles that could send a key away, and hidden files that git still has.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytesize::ByteSize;

use super::finding::{Finding, Severity, from_here};
use crate::config::Level;
use crate::model::Network;
use crate::model::network::HostPattern;
use crate::sandbox::{ProcessSpec, ResolvedRole, private};
use crate::sys::git::ask_git;
use crate::sys::paths::real_path;
use crate::sys::text::some_of;

const MAX_NAMED: usize = 3;
/// Room for the names of millions of files.
const MAX_LISTING: ByteSize = ByteSize::mib(256);

pub(super) async fn check(resolved: &ResolvedRole) -> Vec<Finding> {
    let (config, spec, spans) = (&resolved.config, &resolved.usual_spec, &resolved.role.spans);
    let severity = Severity::of_new_warning(config);
    let finding = |severity, message: String, span: &std::ops::Range<usize>| {
        Finding::new(severity, "exposure", message).in_config(config, Some(span.clone()))
    };
    let mut found = Vec::new();
    let can_write = |path: &PathBuf| {
        spec.confinement.files.as_ref().is_none_or(|it| it.can_write(&real_path(path)))
    };
    match spec.find_hidden().await {
        Err(error) => {
            let message = format!("no call can run, since {error}");
            found.push(finding(Severity::Error, message, &spans.hide));
        }
        Ok(search) => {
            let open =
                spec.exposed(&search.found.paths).into_iter().filter(|_| spec.enforces_hide());
            found.extend(named(open.cloned().collect()).map(|named| {
                let message = format!(
                    "`hide` names {named}, but is not enforced beneath a `write` grant, so the \
                     role's own code can read that; move it, or narrow the grant"
                );
                finding(Severity::Note, message, &spans.hide)
            }));
        }
    }
    let readable = readable_secrets(resolved);
    let fix = match can_write(&spec.cwd) || readable.iter().all(can_write) {
        true => "move such files out of its reach",
        false => "add those in the worktree to `hide` and grant no others",
    };
    if let Some(named) = named(readable).filter(|_| reaches_any_host(spec)) {
        let message = format!(
            "the role can read {named}, where keys are often kept, and can reach any host; {fix}, \
             or list its hosts in `network`"
        );
        // An unconfined role is meant to read everything.
        let severity = if spec.confinement.files.is_some() { severity } else { Severity::Note };
        found.push(finding(severity, message, &spans.table));
    }
    if let Some(named) = named(tracked_and_hidden(spec)) {
        let message = format!(
            "`hide` names {named}, which git tracks, so the role's own code can read that in the \
             git store; take it out of the history, or change the keys in it"
        );
        found.push(finding(Severity::Note, message, &spans.hide));
    }
    found
}

fn reaches_any_host(spec: &ProcessSpec) -> bool {
    match &spec.confinement.network {
        Network::Open | Network::Ports(_) => true,
        Network::Hosts(list) => list.rules().any(|rule| rule.pattern == HostPattern::Any),
        Network::Closed => false,
    }
}

fn readable_secrets(resolved: &ResolvedRole) -> Vec<PathBuf> {
    let spec = &resolved.usual_spec;
    let stores = private::key_stores().filter(|store| store.exists());
    let Some(files) = &spec.confinement.files else {
        let by_level =
            resolved.role.isolated().is_some_and(|it| it.limits.level == Level::Everything);
        let all = by_level.then(|| private::likely_secrets(&spec.cwd).chain(stores));
        return all.into_iter().flatten().collect();
    };
    let is_state = |grant: &&PathBuf| grant.starts_with(real_path(&resolved.config.data_dir));
    let grants = files.read.iter().chain(&files.write).filter(|it| !is_state(it));
    let within = grants.flat_map(|grant| private::likely_secrets(grant));
    let readable = |path: &PathBuf| files.can_read(&real_path(path)) && !spec.hides(path);
    within.chain(stores).filter(readable).collect()
}

fn tracked_and_hidden(spec: &Arc<ProcessSpec>) -> Vec<PathBuf> {
    let Some(hide) = &spec.hide else { return Vec::new() };
    let Ok(matcher) = hide.lists.matcher() else { return Vec::new() };
    let words = ["-c", "core.fsmonitor=false", "ls-files", "-z"];
    let tracked = ask_git(&hide.worktree, &words, MAX_LISTING);
    let tracked = tracked.iter().flat_map(|names| names.split_terminator('\0')).map(Path::new);
    tracked.filter(|it| matcher.hides(it, false)).map(|it| hide.worktree.join(it)).collect()
}

fn named(mut paths: Vec<PathBuf>) -> Option<String> {
    paths.sort();
    paths.dedup();
    let shown = paths.iter().map(|path| from_here(path).display().to_string());
    (!paths.is_empty()).then(|| some_of(shown, MAX_NAMED))
}

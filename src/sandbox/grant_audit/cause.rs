//! Finds the setting that a flaw comes from.

use std::path::Path;

use toml::Spanned;

use super::controls::can_replace;
use super::finding::Flaw;
use crate::config::{Place, Span};
use crate::sandbox::ResolvedRole;
use crate::sys::paths::real_path;

/// The entry that grants too much. For what a role has without asking, it is the role's table.
pub(super) fn setting_behind(flaw: &Flaw, resolved: &ResolvedRole) -> Span {
    let (spans, worktree) = (&resolved.role.spans, resolved.worktree(None));
    let entry = |entries: &[Spanned<Place>], reaches: &dyn Fn(&Path) -> bool| {
        let is_cause = |entry: &&Spanned<Place>| {
            entry.get_ref().within(worktree).is_some_and(|grant| reaches(&real_path(&grant)))
        };
        entries.iter().find(is_cause).map(Spanned::span)
    };
    let by_worktree = |span: &Span, reaches: &dyn Fn(&Path) -> bool| {
        worktree.filter(|dir| !span.is_empty() && reaches(&real_path(dir))).map(|_| span.clone())
    };
    let found = match flaw {
        Flaw::Reads { path, .. } => {
            let path = real_path(path);
            let reaches = |grant: &Path| path.starts_with(grant) || grant.starts_with(&path);
            let lists = [&spans.read, &spans.write, &spans.folders, &spans.commands];
            by_worktree(&resolved.tenant().worktree_span, &reaches)
                .or_else(|| lists.into_iter().find_map(|entries| entry(entries, &reaches)))
        }
        Flaw::Writes { path, .. } => {
            let reaches = |grant: &Path| can_replace(path, |at| at.starts_with(grant));
            entry(&spans.write, &reaches).or_else(|| by_worktree(&spans.level, &reaches))
        }
        Flaw::HideNotHeld => Some(spans.hide.clone()),
        Flaw::NoBroker(_) | Flaw::Unset(_) | Flaw::MetadataNotHeld(_) | Flaw::TreeNotSeen => None,
        Flaw::Unenforced(_) | Flaw::SandboxOff | Flaw::Setting(_) | Flaw::Remark(_) => {
            Some(resolved.config.spans.sandbox.clone())
        }
    };
    found.unwrap_or_else(|| spans.table.clone())
}

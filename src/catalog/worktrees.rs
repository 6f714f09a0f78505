//! A snapshot as a caller with a worktree of its own sees it, whose AGENTS.md may say something else.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::commands::Commands;
use super::snapshot::{REAPPEAR_WITHIN, Snapshot};
use crate::sandbox::ResolvedRole;
use crate::sys::input::Input;
use crate::sys::sync::lock;

/// For one role. Past it, all are forgotten, and those in use are made again.
const MAX_BYTES: usize = 32 << 20;
/// A view's share of a tool or a diagnostic, beside its text.
const BYTES_PER_ITEM: usize = 1024;

/// Locked while it is made, so that callers from one worktree share the work.
type View = tokio::sync::Mutex<Option<Arc<Snapshot>>>;

/// One shared snapshot, and its views.
#[derive(Default)]
pub(super) struct Published {
    pub(super) shared: Arc<Snapshot>,
    /// With the bytes that each takes.
    views: Mutex<HashMap<PathBuf, (Arc<View>, usize)>>,
}

impl Published {
    pub(super) fn new(shared: Snapshot) -> Arc<Self> {
        Arc::new(Self { shared: shared.into(), views: Mutex::default() })
    }

    pub(super) async fn seen_from(&self, own_worktree: Option<&Path>) -> Arc<Snapshot> {
        let differs = |it: &&ResolvedRole| {
            it.role.commands.iter().any(|file| file.place.within(None).is_none())
        };
        let Some((worktree, resolved)) =
            own_worktree.zip(self.shared.resolved.as_ref().filter(differs))
        else {
            return self.shared.clone();
        };
        let view = lock(&self.views).entry(worktree.into()).or_default().0.clone();
        let mut view = view.lock().await;
        let is_current = |it: &&Arc<Snapshot>| {
            !it.commands.is_due_again() && it.commands.inputs().all(Input::is_surely_unchanged)
        };
        if let Some(current) = view.as_ref().filter(is_current) {
            return current.clone();
        }
        let mut fresh = self.make(resolved, worktree, view.clone()).await;
        // Git deletes a file before it writes another version.
        if view.iter().flat_map(|old| old.tools()).any(|tool| fresh.tool(tool.name()).is_none()) {
            tokio::time::sleep(REAPPEAR_WITHIN).await;
            fresh = self.make(resolved, worktree, Some(fresh)).await;
        }
        self.count(worktree, &fresh);
        view.insert(fresh).clone()
    }

    async fn make(
        &self,
        resolved: &ResolvedRole,
        worktree: &Path,
        old: Option<Arc<Snapshot>>,
    ) -> Arc<Snapshot> {
        let (shared, lane) = (self.shared.clone(), resolved.lane());
        let (resolved, worktree) = (resolved.clone(), worktree.to_owned());
        let make = move || {
            let known: Vec<_> = old.iter().chain([&shared]).map(|it| &it.commands).collect();
            let commands = Commands::load(&resolved, Some(&worktree), &known);
            let unchanged = old.filter(|old| old.commands.is_same_as(&commands));
            unchanged.unwrap_or_else(|| shared.with_commands(commands).into())
        };
        lane.run_in_background(make).await
    }

    fn count(&self, worktree: &Path, view: &Snapshot) {
        let texts = view.tools().iter().map(|tool| &tool.definition.description);
        let texts = texts.chain(view.diagnostics.iter().map(|diagnostic| &diagnostic.reason));
        // A command's text is held again as its words.
        let bytes = texts.fold(BYTES_PER_ITEM, |sum, text| sum + BYTES_PER_ITEM + 2 * text.len());
        let mut views = lock(&self.views);
        views.entry(worktree.into()).and_modify(|(_, size)| *size = bytes);
        if views.values().map(|(_, size)| size).sum::<usize>() > MAX_BYTES {
            views.retain(|path, _| path == worktree);
        }
    }
}

//! One seat's role and tools at one moment.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::Path;
use std::sync::Arc;

use super::Terms;
use crate::files::Input;
use crate::names::ToolName;
use crate::sources::{Diagnostic, Loaded, Tool, built_in, commands};
use crate::workspace::Kind;

/// The tools are all that the role's sources offer; `policy` decides who sees which.
#[derive(Default)]
pub(crate) struct Snapshot {
    /// `None` when a reload has removed the seat.
    pub(crate) terms: Option<Terms>,
    pub(crate) diagnostics: Vec<Diagnostic>,
    /// Whether the first scan is over, or has been given up on.
    pub(crate) settled: bool,
    /// Whether no scan was still running.
    pub(super) complete: bool,
    /// The AGENTS.md files that were read for it.
    pub(super) commands_files: Vec<Input>,
    /// What the folders gave.
    scanned: Arc<Loaded>,
    tools: Vec<Arc<Tool>>,
    by_name: HashMap<ToolName, usize>,
}

impl Snapshot {
    /// Adds the role's other sources, which need no scan, to what its folders gave.
    pub(super) fn assemble(
        terms: Option<Terms>,
        scanned: Arc<Loaded>,
        own_worktree: Option<&Path>,
    ) -> Self {
        let mut snapshot =
            Self { terms: terms.clone(), scanned: scanned.clone(), ..Self::default() };
        let Some(terms) = terms else { return snapshot };
        snapshot.add(&scanned);
        for file in &terms.role.commands {
            let Some(path) = file.place.within(terms.worktree(own_worktree)) else { continue };
            let loaded = commands::load(file, &path);
            snapshot.add(&loaded);
            snapshot.commands_files.extend(loaded.inputs);
        }
        let has_orchestrator = terms.tenant().server_url.is_some();
        let workspace = terms
            .role
            .workspace
            .iter()
            .filter(|spec| spec.kind != Kind::Orchestrator || has_orchestrator);
        let chat = terms.role.chat_url.as_deref().map(built_in::chat);
        workspace
            .map(|spec| built_in::workspace(spec))
            .chain(chat)
            .for_each(|tool| snapshot.offer(&tool));
        snapshot
    }

    /// For a caller with a worktree of its own, whose AGENTS.md may say something else.
    pub(super) fn in_worktree(self: &Arc<Self>, own_worktree: Option<&Path>) -> Arc<Self> {
        let mut files = self.terms.iter().flat_map(|terms| &terms.role.commands);
        if own_worktree.is_none() || files.all(|file| file.place.within(None).is_some()) {
            return self.clone();
        }
        let own = Self::assemble(self.terms.clone(), self.scanned.clone(), own_worktree);
        Arc::new(own.progressed(self.settled, self.complete))
    }

    pub(super) fn progressed(self, settled: bool, complete: bool) -> Self {
        Self { settled, complete, ..self }
    }

    pub(crate) fn tools(&self) -> &[Arc<Tool>] {
        &self.tools
    }

    pub(crate) fn tool(&self, name: &str) -> Option<&Arc<Tool>> {
        self.by_name.get(name).map(|&index| &self.tools[index])
    }

    fn add(&mut self, loaded: &Loaded) {
        self.diagnostics.extend_from_slice(&loaded.diagnostics);
        loaded.tools.iter().for_each(|tool| self.offer(tool));
    }

    /// The first to offer a name keeps it.
    fn offer(&mut self, tool: &Arc<Tool>) {
        match self.by_name.entry(tool.definition.name.clone()) {
            Entry::Vacant(free) => {
                free.insert(self.tools.len());
                let is_bound =
                    |name: &str| self.terms.iter().any(|terms| terms.role.bind.contains_key(name));
                self.tools.push(tool.hiding(is_bound));
            }
            Entry::Occupied(taken) => {
                let holder = &self.tools[*taken.get()].source;
                // A file may replace a built-in tool, and may be reached through two folders.
                if let (Some(holder), Some(loser)) = (holder, &tool.source)
                    && holder.path != loser.path
                {
                    let reason = format!(
                        "the name `{}` is taken by {}; rename one, or give a folder a `prefix`",
                        tool.name(),
                        holder.path.display()
                    );
                    self.diagnostics.push(Diagnostic::new(&loser.path, reason));
                }
            }
        }
    }
}

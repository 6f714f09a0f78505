//! One seat's role and tools at one moment.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use super::Terms;
use crate::names::ToolName;
use crate::sources::{Diagnostic, Tool};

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
    tools: Vec<Arc<Tool>>,
    by_name: HashMap<ToolName, usize>,
}

impl Snapshot {
    pub(crate) fn tools(&self) -> &[Arc<Tool>] {
        &self.tools
    }

    pub(crate) fn tool(&self, name: &str) -> Option<&Arc<Tool>> {
        self.by_name.get(name).map(|&index| &self.tools[index])
    }

    /// The first to offer a name keeps it.
    pub(super) fn offer(&mut self, tool: &Arc<Tool>) {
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

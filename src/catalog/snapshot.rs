//! One seat's role and tools at one moment.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::Path;
use std::sync::Arc;

use super::envelope::Grant;
use crate::config::{Config, Role, Seat, Tenant};
use crate::executor::Envelope;
use crate::names::ToolName;
use crate::sources::{Diagnostic, Tool};

/// A seat that the config defines, with the envelope of its default worktree.
#[derive(Clone)]
pub(crate) struct Terms {
    pub(crate) config: Arc<Config>,
    pub(crate) role: Arc<Role>,
    seat: Seat,
    pub(super) envelope: Arc<Envelope>,
}

impl Terms {
    pub(super) fn of(config: &Arc<Config>, seat: &Seat) -> Option<Self> {
        let (tenant, role) = config.seat(seat)?;
        let envelope = Grant { config, seat, tenant, role }.envelope(tenant.worktree.as_deref());
        Some(Self {
            config: config.clone(),
            role: role.clone(),
            seat: seat.clone(),
            envelope: envelope.into(),
        })
    }

    pub(crate) fn tenant(&self) -> &Tenant {
        &self.config.tenants[&self.seat.tenant]
    }

    /// For a caller with a `worktree` of its own, or without.
    pub(crate) fn envelope(&self, worktree: Option<&Path>) -> Arc<Envelope> {
        let Self { config, role, seat, envelope } = self;
        match worktree {
            None => envelope.clone(),
            own => Grant { config, seat, tenant: self.tenant(), role }.envelope(own).into(),
        }
    }
}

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
                let holder = &self.tools[*taken.get()].source.path;
                // One file may be reached through two folders.
                if *holder != tool.source.path {
                    let reason = format!(
                        "the name `{}` is taken by {}; rename one, or give a folder a `prefix`",
                        tool.name(),
                        holder.display()
                    );
                    self.diagnostics.push(Diagnostic::new(&tool.source.path, reason));
                }
            }
        }
    }
}

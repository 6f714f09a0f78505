//! The tools of a role's AGENTS.md files, each of which is parsed again only when it has changed.

use std::path::Path;
use std::sync::{Arc, Mutex};

use crate::backends::Loaded;
use crate::backends::builtin::commands_file;
use crate::config::CommandsFile;
use crate::sandbox::ResolvedRole;
use crate::sys::input::Input;
use crate::sys::sync::{PerKey, lock};

/// Parsing is dear in time and memory, so a tenant has one file parsed at a time.
static PARSING: PerKey<Mutex<()>> = PerKey::new();

#[derive(Clone, Default)]
pub(super) struct Commands(Vec<(Arc<CommandsFile>, Arc<Loaded>)>);

impl Commands {
    /// Takes from `known` what still holds. Blocks.
    pub(super) fn load(
        resolved: &ResolvedRole,
        own_worktree: Option<&Path>,
        known: &[&Self],
    ) -> Self {
        let load = |file: &Arc<CommandsFile>| {
            let path = file.place.within(resolved.worktree(own_worktree))?;
            let holds = |(its, loaded): &&(Arc<CommandsFile>, Arc<Loaded>)| {
                (&its.place, &its.prefix, &its.options)
                    == (&file.place, &file.prefix, &file.options)
                    && loaded.retry_after.is_none()
                    && loaded.inputs.iter().all(|input| input.path == path && !input.has_changed())
            };
            let unchanged = known.iter().flat_map(|known| &known.0).find(holds).cloned();
            Some(unchanged.unwrap_or_else(|| {
                let turn = PARSING.get(resolved.tenant_role.tenant.as_str(), Mutex::default);
                let _alone = lock(&turn);
                (file.clone(), commands_file::load(file, &path).into())
            }))
        };
        Self(resolved.role.commands.iter().filter_map(load).collect())
    }

    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        self.loaded().map(std::ptr::from_ref).eq(other.loaded().map(std::ptr::from_ref))
    }

    pub(super) fn loaded(&self) -> impl Iterator<Item = &Loaded> {
        self.0.iter().map(|(_, loaded)| &**loaded)
    }

    pub(super) fn inputs(&self) -> impl Iterator<Item = &Input> {
        self.loaded().flat_map(|loaded| &loaded.inputs)
    }

    /// Whether one could not be read for a reason that passes.
    pub(super) fn is_due_again(&self) -> bool {
        self.loaded().any(|loaded| loaded.retry_after.is_some())
    }
}

//! Everything that a job's process is given.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::confinement::Brokered;
use super::{Confinement, broker_obstacle};
use crate::model::names::TenantName;
use crate::model::network::HostList;
use crate::model::{HideLists, Network, Variables};
use crate::sys::os;

/// Jobs share a fork server only when their process specs are equal.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct ProcessSpec {
    pub(crate) tenant: TenantName,
    /// The whole environment; nothing else is inherited.
    pub(crate) env: Variables,
    pub(crate) cwd: PathBuf,
    /// Made before the first job runs, where they are missing.
    pub(crate) dirs: Vec<PathBuf>,
    /// The one among them that is swept.
    pub(crate) temp_dir: Option<PathBuf>,
    pub(crate) confinement: Confinement,
    pub(crate) hide: Option<Hide>,
    /// Where the gateway puts the certificates that it has the processes trust.
    pub(crate) trust_dir: PathBuf,
    /// Whether processes may outlive a job that answered.
    pub(crate) background: bool,
}

/// What a role may not read, although it lies in its worktree.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Hide {
    /// Resolved.
    pub(crate) worktree: PathBuf,
    pub(crate) lists: HideLists,
}

impl ProcessSpec {
    /// Whether the kernel is asked to enforce `hide`. It cannot where files may be made.
    pub(crate) fn enforces_hide(&self) -> bool {
        let both = self.confinement.files.as_ref().zip(self.hide.as_ref());
        both.is_some_and(|(files, hide)| !files.can_write(&hide.worktree))
    }

    /// Those of the `hidden` paths that its own code can read all the same.
    pub(crate) fn exposed<'a>(&self, hidden: &'a BTreeSet<PathBuf>) -> Vec<&'a PathBuf> {
        let is_writable =
            |path| self.confinement.files.as_ref().is_none_or(|it| it.can_write(path));
        hidden.iter().filter(|path| !self.enforces_hide() || is_writable(path)).collect()
    }

    /// Whether the kernel keeps it from the resolved `path`, going by the patterns alone.
    pub(crate) fn hides(&self, path: &Path) -> bool {
        let names = |hide: &Hide| {
            let inside = path.strip_prefix(&hide.worktree).ok()?;
            Some(hide.lists.matcher().ok()?.hides(inside, path.is_dir()))
        };
        let is_writable = self.confinement.files.as_ref().is_none_or(|it| it.can_write(path));
        self.enforces_hide() && !is_writable && self.hide.as_ref().and_then(names) == Some(true)
    }

    /// Has every refusal noted, and allows nothing more. Fails with the reason why it cannot.
    pub(crate) fn observe(&mut self) -> Result<(), &'static str> {
        let confinement = &mut self.confinement;
        if confinement.files.is_none() && confinement.network == Network::Open {
            return Ok(());
        }
        broker_obstacle().map_or(Ok(()), Err)?;
        confinement.brokered.get_or_insert_with(Brokered::default).observes = true;
        if confinement.network == Network::Closed {
            let nothing = HostList { refuses_servers: true, ..HostList::default() };
            confinement.network = Network::Hosts(Arc::new(nothing));
        }
        Ok(())
    }

    pub(crate) fn create_dirs(&self) -> io::Result<()> {
        self.dirs.iter().filter(|dir| !dir.exists()).try_for_each(|dir| {
            os::create_private_dir(dir).map_err(|error| {
                io::Error::other(format!("cannot create {}: {error}", dir.display()))
            })
        })
    }
}

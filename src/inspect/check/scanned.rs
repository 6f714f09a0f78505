//! A role whose sources have all been loaded.

use std::sync::Arc;

use crate::backends::Tool;
use crate::catalog::Snapshot;
use crate::identity::Caller;
use crate::policy;
use crate::sandbox::ResolvedRole;

pub(super) struct Scanned {
    pub(super) resolved: ResolvedRole,
    pub(super) snapshot: Arc<Snapshot>,
    pub(super) caller: Caller,
}

impl Scanned {
    pub(super) fn new(resolved: ResolvedRole, snapshot: Arc<Snapshot>) -> Self {
        let caller = Caller::with_whole_role(resolved.tenant_role.clone());
        Self { resolved, snapshot, caller }
    }

    pub(super) fn served(&self) -> impl Iterator<Item = &Arc<Tool>> {
        policy::view(&self.caller, &self.snapshot)
    }

    /// Every name that its sources have, whether or not it is served.
    pub(super) fn offered(&self) -> impl Iterator<Item = &str> {
        let loaded = self.snapshot.tools().iter().map(|tool| tool.name());
        let withheld = self.snapshot.diagnostics.iter().filter_map(|it| it.tool.as_ref());
        let built_in = self.resolved.role.workspace.iter().map(|spec| spec.name);
        loaded
            .chain(withheld.map(|name| name.as_str()))
            .chain(built_in.map(|name| -> &str { name }))
    }
}

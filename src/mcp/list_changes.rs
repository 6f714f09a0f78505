//! The moments at which one caller's own tool list differs from the one before.

use std::sync::Arc;

use crate::catalog::{Snapshot, SnapshotHandle, Stage};
use crate::gateway::Gateway;
use crate::identity::Caller;
use crate::policy;

pub(super) struct ListChanges {
    caller: Arc<Caller>,
    handle: SnapshotHandle,
    last: Arc<Snapshot>,
}

impl ListChanges {
    pub(super) async fn from_now(gateway: &Gateway, caller: Arc<Caller>) -> Self {
        let handle = gateway.snapshots(&caller);
        let last = handle.current().await.unwrap_or_else(|_| handle.so_far());
        Self { caller, last, handle }
    }

    pub(super) async fn next(&mut self) {
        // No list goes out before the first scan settles, so nothing before it is a change.
        if self.last.stage < Stage::Settled {
            self.last = self.handle.when(|snapshot| snapshot.stage >= Stage::Settled).await;
        }
        let differs = |snapshot: &Snapshot| {
            let [old, new] = [&*self.last, snapshot].map(|it| policy::view(&self.caller, it));
            old.map(|tool| &tool.definition).ne(new.map(|tool| &tool.definition))
        };
        self.last = self.handle.when(differs).await;
    }
}

//! The moments at which one of a caller's own lists differs from the one before.

use std::sync::Arc;

use rmcp::model::{
    PromptListChangedNotification, ResourceListChangedNotification, ServerNotification,
    ToolListChangedNotification,
};
use rmcp::service::SubscriptionSink;
use rmcp::{Peer, RoleServer};

use crate::backends::Tool;
use crate::catalog::{Snapshot, SnapshotHandle, Stage};
use crate::gateway::Gateway;
use crate::identity::Caller;
use crate::model::{Offer, ToolDefinition};
use crate::policy;

const LISTS: [Offer; 3] = [Offer::Tool, Offer::Prompt, Offer::Resource];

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

    /// For an older client.
    pub(super) async fn tell(mut self, peer: Peer<RoleServer>) {
        loop {
            for list in self.next().await {
                let Ok(()) = peer.send_notification(notice(list)).await else { return };
            }
        }
    }

    pub(super) async fn pour_into(mut self, sink: &SubscriptionSink) {
        // The acknowledgement has already gone out, and a change just then would be lost.
        let mut changed = LISTS.to_vec();
        loop {
            for list in changed {
                // It refuses those that the client has not asked for.
                let _ = sink.send(notice(list)).await;
            }
            changed = self.next().await;
        }
    }

    async fn next(&mut self) -> Vec<Offer> {
        // No list goes out before the first scan settles, so nothing before it is a change.
        if self.last.stage < Stage::Settled {
            self.last = self.handle.when(|snapshot| snapshot.stage >= Stage::Settled).await;
        }
        let mut changed = Vec::new();
        let has_changed = |new: &Snapshot| {
            changed.extend(
                LISTS.into_iter().filter(|&list| differs(list, &self.caller, [&self.last, new])),
            );
            !changed.is_empty()
        };
        self.last = self.handle.when(has_changed).await;
        changed
    }
}

fn differs(list: Offer, caller: &Caller, both: [&Snapshot; 2]) -> bool {
    fn differ<T: PartialEq>([old, new]: [impl Iterator<Item = T>; 2]) -> bool {
        old.ne(new)
    }
    fn definition(tool: &Arc<Tool>) -> &ToolDefinition {
        &tool.definition
    }
    match list {
        _ if std::ptr::eq(both[0], both[1]) => false,
        Offer::Tool => differ(both.map(|it| policy::view(caller, it).map(definition))),
        Offer::Prompt => differ(both.map(|it| policy::prompts(caller, it).map(definition))),
        Offer::Resource => {
            differ(both.map(|it| policy::resources(caller, it)))
                || differ(both.map(|it| policy::templates(caller, it)))
        }
    }
}

fn notice(list: Offer) -> ServerNotification {
    match list {
        Offer::Tool => ToolListChangedNotification::default().into(),
        Offer::Prompt => PromptListChangedNotification::default().into(),
        Offer::Resource => ResourceListChangedNotification::default().into(),
    }
}

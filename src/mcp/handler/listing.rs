//! What a client is told that its role has: the greeting, and the lists.

use std::sync::Arc;
use std::time::Duration;

use rmcp::ErrorData;
use rmcp::model::{Extensions, InitializeResult};

use super::{Context, Handler, Identified, stopping, workload};
use crate::backends::Tool;
use crate::catalog::{Snapshot, Stage};
use crate::identity::Caller;
use crate::mcp::{elicitation, wire};
use crate::sys::lane::Stalled;

/// Clients give up on a slow handshake, so it does not wait out a slow scan.
const HANDSHAKE_WAIT: Duration = Duration::from_secs(2);
const BYTES_PER_RESOURCE: usize = 256;

impl Handler {
    pub(super) async fn introduce(
        &self,
        info: &mut InitializeResult,
        request: &Extensions,
    ) -> Result<(), ErrorData> {
        let Identified { caller, .. } = self.identify(request).await?;
        let config = self.gateway.catalog.config();
        let role = config.tenant_role(&caller.tenant_role).map(|(_, role)| role);
        info.capabilities = wire::capabilities(
            role.is_some_and(|role| !role.prompts.is_empty()),
            role.is_some_and(|role| !role.resources.is_empty()),
        );
        let mut servers = role.into_iter().flat_map(|role| &role.servers);
        let needed = if servers.any(|it| it.get_ref().instructions) {
            Stage::Settled
        } else {
            Stage::Scanned
        };
        let handle = self.gateway.snapshots(&caller);
        let snapshot =
            tokio::time::timeout(HANDSHAKE_WAIT, handle.when(|it| it.stage >= needed)).await;
        info.instructions =
            wire::instructions(&caller, &snapshot.unwrap_or_else(|_| handle.so_far()));
        Ok(())
    }

    /// `bytes` is about the length of what `make` gives.
    pub(super) async fn list<T: Send + 'static>(
        &self,
        request: &Extensions,
        bytes: fn(&Snapshot) -> usize,
        make: impl FnOnce(&Caller, &Snapshot) -> T + Send + 'static,
    ) -> Result<T, ErrorData> {
        let Identified { caller, .. } = self.identify(request).await?;
        let handle = self.gateway.snapshots(&caller);
        let snapshot = self.ending.calls.run_until_cancelled(handle.settled()).await;
        let snapshot = snapshot.ok_or_else(stopping)?.map_err(stalled)?;
        let workload = workload(request, &caller);
        workload.add(bytes(&snapshot)).await;
        Ok(workload.carry(async move { make(&caller, &snapshot) }).await)
    }
}

/// The modern protocol allows `anyOf` at a schema's root, but these clients' models do not.
pub(super) fn takes_branches(context: &Context) -> bool {
    let name = context.client_info().map(|client| client.name.to_lowercase()).unwrap_or_default();
    elicitation::is_modern(context) && !name.contains("claude") && !name.contains("codex")
}

pub(super) fn listed_bytes(tools: &[Arc<Tool>]) -> usize {
    tools.iter().map(|tool| tool.listed_bytes).sum()
}

pub(super) fn resource_bytes(snapshot: &Snapshot) -> usize {
    let servers = snapshot.library.resources.iter();
    servers.map(|it| it.listed.len() + it.templates.len()).sum::<usize>() * BYTES_PER_RESOURCE
}

fn stalled(why: Stalled) -> ErrorData {
    ErrorData::internal_error(format!("The role's tools cannot be listed: {why}"), None)
}

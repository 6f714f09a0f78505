//! Calls, approvals, sessions and servers, as far as one operator may see them.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Outcome;
use crate::backends::upstream::Health;
use crate::catalog::ServerHealth;
use crate::config::Config;
use crate::gateway::calls::{CallId, OpenCall};
use crate::gateway::{Gateway, Hosting};
use crate::identity::{Caller, Operator};
use crate::model::names::{RoleName, ServerName, TenantName};
use crate::sys::time;

/// Of one gateway, the most recently used.
const MAX_SESSIONS: usize = 1000;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Overview {
    pub(crate) calls: Vec<CallView>,
    pub(crate) approvals: Vec<ApprovalView>,
    pub(crate) sessions: Vec<SessionView>,
    pub(crate) servers: Vec<ServerView>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct CallView {
    pub(crate) id: CallId,
    pub(crate) tenant: TenantName,
    pub(crate) role: RoleName,
    pub(crate) issuer: Option<String>,
    pub(crate) subject: String,
    pub(crate) tool: String,
    pub(crate) state: String,
    pub(crate) task_id: Option<String>,
    pub(crate) since: String,
    pub(crate) seconds: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ApprovalView {
    pub(crate) id: CallId,
    pub(crate) tenant: TenantName,
    pub(crate) role: RoleName,
    pub(crate) issuer: Option<String>,
    pub(crate) subject: String,
    pub(crate) claims: Map<String, Value>,
    pub(crate) delegated_by: Vec<RoleName>,
    pub(crate) task_id: Option<String>,
    pub(crate) worktree: Option<String>,
    pub(crate) tool: String,
    pub(crate) arguments: Arc<Value>,
    /// Of those, as JSON.
    pub(crate) bytes: usize,
    pub(crate) approvers: Vec<RoleName>,
    pub(crate) since: String,
    pub(crate) expires: String,
    pub(crate) seconds_left: u64,
    /// Why this operator may only look.
    pub(crate) cannot_decide: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SessionView {
    /// A digest of the session's own.
    pub(crate) id: String,
    pub(crate) tenant: TenantName,
    pub(crate) role: RoleName,
    pub(crate) issuer: Option<String>,
    pub(crate) subject: String,
    pub(crate) since: String,
    pub(crate) idle_seconds: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ServerView {
    pub(crate) id: String,
    pub(crate) tenant: TenantName,
    pub(crate) role: RoleName,
    pub(crate) name: ServerName,
    pub(crate) kind: String,
    #[serde(flatten)]
    pub(crate) health: Health,
}

impl Overview {
    pub(super) fn of(gateway: &Gateway, by: &Operator) -> Self {
        let (config, calls) = (gateway.catalog.config(), gateway.calls.list());
        let sees = |caller: &Caller| by.sees(caller.tenant_role.tenant.as_str());
        let mut sessions = gateway.sessions.list(sees);
        sessions.sort_by_key(|it| it.idle_seconds);
        sessions.truncate(MAX_SESSIONS);
        let servers = gateway.catalog.server_health().into_iter();
        // A stdio child's servers are not the hosted gateway's.
        let is_asked_for = by.is_local() || gateway.hosting == Hosting::Hosted;
        let servers = servers.filter(|it| is_asked_for && by.sees(it.tenant_role.tenant.as_str()));
        Self {
            calls: calls
                .iter()
                .filter(|it| sees(&it.caller))
                .map(|it| CallView::of(&config, it))
                .collect(),
            approvals: calls
                .iter()
                .filter_map(|call| ApprovalView::of(gateway, by, call))
                .collect(),
            sessions,
            servers: servers.map(ServerView::of).collect(),
        }
    }

    /// A server that is down anywhere is down.
    pub(crate) fn merged(outcomes: Vec<Outcome>) -> Self {
        let mut all = Self::default();
        for outcome in outcomes {
            let Outcome::Overview(part) = outcome else { continue };
            all.calls.extend(part.calls);
            all.approvals.extend(part.approvals);
            all.sessions.extend(part.sessions);
            all.servers.extend(part.servers);
        }
        all.calls.sort_by(|one, other| (&one.since, one.id).cmp(&(&other.since, other.id)));
        all.calls.dedup_by_key(|it| it.id);
        all.approvals.sort_by(|one, other| (&one.expires, one.id).cmp(&(&other.expires, other.id)));
        all.approvals.dedup_by_key(|it| it.id);
        all.sessions.sort_by(|one, other| one.since.cmp(&other.since));
        all.servers.sort_by(|one, other| {
            one.id.cmp(&other.id).then(other.health.state.cmp(&one.health.state))
        });
        all.servers.dedup_by(|ServerView { id, health: later, .. }, first| {
            let is_same = *id == first.id;
            if is_same {
                first.health.instances += later.instances;
                first.health.failures += later.failures;
                first.health.tools = first.health.tools.or(later.tools);
            }
            is_same
        });
        all
    }
}

impl CallView {
    fn of(config: &Config, call: &OpenCall) -> Self {
        let Caller { tenant_role, issuer, subject, task_id, .. } = Caller::clone(&call.caller);
        Self {
            id: call.id,
            tenant: tenant_role.tenant,
            role: tenant_role.role,
            issuer,
            subject,
            tool: masked_name(config, call),
            state: call.state.as_str().to_owned(),
            task_id,
            since: ago(call.arrived.elapsed()),
            seconds: call.arrived.elapsed().as_secs(),
        }
    }
}

impl ApprovalView {
    fn of(gateway: &Gateway, by: &Operator, call: &OpenCall) -> Option<Self> {
        let (pending, cannot_decide) = (call.pending()?, standing(gateway, by, call)?.err());
        let CallView { id, tenant, role, issuer, subject, tool, task_id, since, .. } =
            CallView::of(&gateway.catalog.config(), call);
        Some(Self {
            id,
            tenant,
            role,
            issuer,
            subject,
            claims: call.caller.claims.clone(),
            delegated_by: call.caller.delegated_by.iter().map(|it| it.role.clone()).collect(),
            task_id,
            worktree: pending.worktree.clone(),
            tool,
            arguments: pending.arguments.clone(),
            bytes: pending.bytes,
            approvers: pending.approvers.clone(),
            since,
            expires: time::written(pending.expires),
            seconds_left: pending
                .expires
                .duration_since(SystemTime::now())
                .unwrap_or_default()
                .as_secs(),
            cannot_decide,
        })
    }
}

impl ServerView {
    fn of(ServerHealth { tenant_role, server, health }: ServerHealth) -> Self {
        Self {
            id: format!("{tenant_role}/{}", server.name),
            tenant: tenant_role.tenant,
            role: tenant_role.role,
            name: server.name.clone(),
            kind: if server.command().is_some() { "command" } else { "url" }.to_owned(),
            health,
        }
    }
}

/// Whether `by` may decide on `call`. `None` if they may not even see that it waits.
pub(super) fn standing(
    gateway: &Gateway,
    by: &Operator,
    call: &OpenCall,
) -> Option<Result<(), String>> {
    let (approvers, tenant) = (&call.pending()?.approvers, call.caller.tenant_role.tenant.as_str());
    if !by.is_among(approvers, tenant) {
        let roles = Vec::from_iter(approvers.iter().map(RoleName::as_str)).join(" or ");
        return by
            .sees(tenant)
            .then(|| Err(format!("only a member of {roles} can decide on this call")));
    }
    Some(match by.is_behind(&call.caller, &gateway.catalog.config()) {
        true => Err("nobody decides on their own call, or on one that they delegated".to_owned()),
        false => Ok(()),
    })
}

/// A URI may hold a secret.
pub(super) fn masked_name(config: &Config, call: &OpenCall) -> String {
    match config.tenant_role(&call.caller.tenant_role) {
        Some((tenant, role)) => tenant.secrets_in(role).mask(&call.tool),
        None => call.tool.clone(),
    }
}

impl Gateway {
    /// A line for each open call, fit for the log.
    pub(crate) fn in_flight(&self) -> impl Iterator<Item = String> {
        let config = self.catalog.config();
        self.calls.list().into_iter().map(move |mut call| {
            call.tool = masked_name(&config, &call);
            call.to_string()
        })
    }
}

pub(super) fn ago(elapsed: Duration) -> String {
    time::written(SystemTime::now() - elapsed)
}

//! What an operator can read.

use std::time::Duration;

use axum::extract::State;
use axum::http::request::Parts;
use axum::response::IntoResponse;
use futures_util::future::join_all;
use serde::Serialize;
use serde_json::{Value, json};

use super::door::parameter;
use super::reply::{Refusal, Reply, as_json};
use super::{Admin, Shared};
use crate::config::{Config, Seconds};
use crate::gateway::audit::activity::{Activity, Query};
use crate::gateway::audit::entry::Filter;
use crate::gateway::operating::views::{ApprovalView, Overview};
use crate::gateway::operating::{Errand, Outcome, Replies};
use crate::identity::Operator;
use crate::identity::revocations::subjects;
use crate::inspect::access::matrix::Matrix;
use crate::model::Subject;
use crate::model::names::TenantName;
use crate::sys::workload::{HEAVY_BYTES, Workload};

/// Present when a replica, or a gateway on stdio, is missing from a list.
pub(crate) const INCOMPLETE_HEADER: &str = "rappmcp-incomplete";
const DEFAULT_PERIOD: Duration = Duration::from_secs(86_400);

pub(super) async fn me(State(admin): Shared, by: Operator) -> Reply {
    let config = admin.gateway.catalog.config();
    let tenant = |name: &TenantName| {
        let (operate, roles) = (by.level_in(name.as_str()), by.roles_in(name.as_str()));
        json!({ "name": name, "operate": operate, "roles": roles })
    };
    let file =
        config.path.as_ref().and_then(|path| path.file_name()).map(|name| name.to_string_lossy());
    Ok(as_json(&json!({
        "subject": by.subject,
        "issuer": by.issuer,
        "is_local": by.is_local(),
        "tenants": Vec::from_iter(by.tenants(&config).map(tenant)),
        "has_tenants": config.has_tenants,
        "has_trail": config.audit.is_some(),
        "takes_tokens": !(config.auth.keys.is_empty() && config.auth.issuers.is_empty()),
        "config": file,
    })))
}

/// The four lists at once, for the page.
pub(super) async fn overview(State(admin): Shared, by: Operator) -> Reply {
    let (overview, gaps) = admin.look(&by).await;
    let (weight, owner) = (weight(&overview), admin.first_tenant(&by));
    let write = async move {
        let mut all = json!(overview);
        for (at, approval) in overview.approvals.iter().enumerate() {
            all["approvals"][at]["arguments"] = as_shown(approval);
        }
        all["gaps"] = gaps.into();
        as_json(&all)
    };
    Ok(Workload::new(&owner, weight).carry(write).await)
}

pub(super) async fn calls(State(admin): Shared, by: Operator) -> Reply {
    admin.require_view(&by)?;
    admin.list(&by, |it| it.calls).await
}

pub(super) async fn approvals(State(admin): Shared, by: Operator) -> Reply {
    admin.list(&by, |it| it.approvals).await
}

pub(super) async fn sessions(State(admin): Shared, by: Operator) -> Reply {
    admin.require_view(&by)?;
    admin.list(&by, |it| it.sessions).await
}

pub(super) async fn servers(State(admin): Shared, by: Operator) -> Reply {
    admin.require_view(&by)?;
    admin.list(&by, |it| it.servers).await
}

/// One that holds for every tenant is left out, since it may name another tenant's subject.
pub(super) async fn revocations(State(admin): Shared, by: Operator) -> Reply {
    admin.require_view(&by)?;
    let config = admin.gateway.catalog.config();
    let mut acts = subjects::latest(&config).await.map_err(Refusal::unavailable)?;
    acts.retain(|it| it.shuts_out() && by.sees(config.owner_of(it.of.tenant.as_ref())));
    acts.sort_by(|one, other| other.time.cmp(&one.time));
    let view = |act: &subjects::SubjectRecord| {
        let subjects::ShutOut { subject, issuer, tenant } = &act.of;
        json!({ "id": act.of.id(), "tenant": tenant, "issuer": issuer, "subject": subject, "since": act.time, "by": act.by })
    };
    Ok(as_json(&Vec::from_iter(acts.iter().map(view))))
}

pub(super) async fn activity(State(admin): Shared, by: Operator, request: Parts) -> Reply {
    admin.require_view(&by)?;
    let named = |name| parameter(&request, name);
    let pattern = |name| {
        named(name)
            .map(TryInto::try_into)
            .transpose()
            .map_err(|why| Refusal::bad(format!("`{name}`: {why}")))
    };
    let period =
        named("since").map(|it| it.parse::<Seconds>()).transpose().map_err(Refusal::bad)?;
    let query = Query {
        period: period.map_or(DEFAULT_PERIOD, |it| it.0),
        filter: Filter {
            tenant: pattern("tenant")?,
            role: pattern("role")?,
            subject: pattern("subject")?,
            tool: pattern("tool")?,
            task: pattern("task")?,
        },
        only_refused: named("refused").is_some_and(|it| it != "false"),
        before: named("before"),
    };
    let Replies { outcomes, mut gaps } = admin.gateway.ask_all(&by, Errand::Activity(query)).await;
    let mut parts = Vec::new();
    for outcome in outcomes {
        match outcome {
            Outcome::Activity(part) => parts.push(part),
            Outcome::Failed(why) => gaps.push(why),
            _ => {}
        }
    }
    if parts.is_empty() {
        let no_trail = || Refusal::not_found("there is no audit trail; set `path` under [audit]");
        return Err(gaps.pop().map_or_else(no_trail, Refusal::unavailable));
    }
    let mut activity = json!(Activity::merged(parts));
    activity["gaps"] = gaps.into();
    Ok(as_json(&activity))
}

/// As `access --json` gives it.
pub(super) async fn access(State(admin): Shared, by: Operator) -> Reply {
    admin.require_view(&by)?;
    let (catalog, config) = (&admin.gateway.catalog, admin.gateway.catalog.config());
    let seen = config.tenant_roles().filter(|it| by.sees(it.tenant.as_str()));
    let handles = Vec::from_iter(seen.map(|it| catalog.snapshots(&it, None, Subject::local())));
    let snapshots: Result<Vec<_>, _> =
        join_all(handles.iter().map(|it| it.settled())).await.into_iter().collect();
    let snapshots = snapshots.map_err(Refusal::unavailable)?;
    let write = async move { as_json(&Matrix::of(&config, &snapshots)) };
    Ok(Workload::new(&admin.first_tenant(&by), HEAVY_BYTES).carry(write).await)
}

impl Admin {
    fn require_view(&self, by: &Operator) -> Result<(), Refusal> {
        let config: &Config = &self.gateway.catalog.config();
        let sees_any = by.tenants(config).any(|tenant| by.sees(tenant.as_str()));
        sees_any.then_some(()).ok_or_else(|| Refusal::forbidden("that needs a role with `operate`"))
    }

    fn first_tenant(&self, by: &Operator) -> String {
        by.tenants(&self.gateway.catalog.config())
            .next()
            .map(ToString::to_string)
            .unwrap_or_default()
    }

    async fn look(&self, by: &Operator) -> (Overview, Vec<String>) {
        let Replies { outcomes, gaps } = self.gateway.ask_all(by, Errand::Look).await;
        (Overview::merged(outcomes), gaps)
    }

    async fn list<T: Serialize + Send + 'static>(
        &self,
        by: &Operator,
        pick: fn(Overview) -> Vec<T>,
    ) -> Reply {
        let (overview, gaps) = self.look(by).await;
        let incomplete = (!gaps.is_empty()).then_some([(INCOMPLETE_HEADER, "true")]);
        let workload = Workload::new(&self.first_tenant(by), weight(&overview));
        let list = pick(overview);
        Ok((incomplete, workload.carry(async move { as_json(&list) }).await).into_response())
    }
}

/// Only arguments can make a list large.
fn weight(overview: &Overview) -> usize {
    overview.approvals.iter().map(|it| it.bytes).sum()
}

/// Each as text, since a browser would round a long number.
fn as_shown(approval: &ApprovalView) -> Value {
    let shown = |(name, value): (&String, &Value)| {
        let text = value.as_str().map_or_else(|| format!("{value:#}"), Into::into);
        json!({ "name": name, "text": text, "is_text": value.is_string() })
    };
    approval.arguments.as_object().into_iter().flatten().map(shown).collect()
}

//! What an operator can do.

use axum::body::Body;
use axum::extract::{Path, State};
use serde::Deserialize;
use serde_json::json;

use super::door::within;
use super::reply::{Refusal, Reply, as_json, from_json};
use super::{Admin, Shared};
use crate::config::Operate;
use crate::gateway::audit::acts::{CANCEL, RESTORE, REVOKE, decision};
use crate::gateway::operating::{
    Errand, MAX_REASON_BYTES, NEEDS_CONTROL, NO_APPROVAL, NO_CALL, Outcome,
};
use crate::identity::Operator;
use crate::identity::revocations::subjects::{self, ShutOut};
use crate::model::names::TenantName;

/// None is ever deleted, and a tenant must not fill the disk.
const MAX_RECORDS_PER_TENANT: usize = 10_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Decision {
    approve: bool,
    reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Revocation {
    subject: String,
    issuer: Option<String>,
    tenant: Option<String>,
}

pub(super) async fn cancel(State(admin): Shared, by: Operator, Path(id): Path<String>) -> Reply {
    admin.controlled_by(&by, CANCEL).await?;
    let call = id.parse().map_err(|_| Refusal::not_found(NO_CALL))?;
    admin.carry_out(&by, CANCEL, Errand::Cancel(call), NO_CALL).await?;
    Ok(as_json(&json!({ "id": call, "cancelled": true })))
}

pub(super) async fn decide(
    State(admin): Shared,
    by: Operator,
    Path(id): Path<String>,
    body: Body,
) -> Reply {
    let Decision { approve, reason } = from_json(body, r#"{"approve": true}"#).await?;
    let id = id.parse().map_err(|_| Refusal::not_found(NO_APPROVAL))?;
    let reason = reason.filter(|it| !it.trim().is_empty());
    if reason.as_ref().is_some_and(|it| it.len() > MAX_REASON_BYTES) {
        return Err(Refusal::bad(format!(
            "a `reason` can be {MAX_REASON_BYTES} bytes long at most"
        )));
    }
    admin
        .carry_out(&by, decision(approve), Errand::Decide { id, approve, reason }, NO_APPROVAL)
        .await?;
    Ok(as_json(&json!({ "id": id, "approved": approve })))
}

pub(super) async fn shut_out(State(admin): Shared, mut by: Operator, body: Body) -> Reply {
    let Revocation { subject, issuer, tenant } = from_json(body, r#"{"subject": "NAME"}"#).await?;
    if let Some(tenant) = tenant.as_ref().filter(|_| !by.is_local()) {
        by = within(&by, tenant)?;
    }
    let mut tenants = admin.controlled_by(&by, REVOKE).await?;
    tenants.retain(|it| tenant.as_ref().is_none_or(|named| named == it.as_str()));
    let [tenant] = &tenants[..] else {
        return Err(Refusal::bad("name one of your tenants as `tenant`"));
    };
    let (whom, config) =
        (ShutOut { subject, issuer, tenant: Some(tenant.clone()) }, admin.gateway.catalog.config());
    whom.check(&config).map_err(Refusal::bad)?;
    let acts = subjects::latest(&config).await.map_err(Refusal::unavailable)?;
    let records = acts.iter().filter(|it| it.of.tenant == whom.tenant).map(|it| it.number + 1);
    if records.sum::<usize>() >= MAX_RECORDS_PER_TENANT {
        return Err(Refusal::forbidden(format!(
            "the tenant has revoked or restored {MAX_RECORDS_PER_TENANT} times; use `rappmcp token revoke`"
        )));
    }
    let ended = admin.gateway.shut_out(&by, whom.clone()).await.map_err(Refusal::unavailable)?;
    Ok(as_json(
        &json!({ "id": whom.id(), "tenant": tenant, "subject": whom.subject, "calls_ended": ended }),
    ))
}

pub(super) async fn restore(State(admin): Shared, by: Operator, Path(id): Path<String>) -> Reply {
    admin.controlled_by(&by, RESTORE).await?;
    let config = admin.gateway.catalog.config();
    let acts = subjects::latest(&config).await.map_err(Refusal::unavailable)?;
    let is_theirs =
        |it: &ShutOut| by.level_in(config.owner_of(it.tenant.as_ref())) == Operate::Control;
    let found = acts.iter().find(|it| it.shuts_out() && is_theirs(&it.of) && it.of.id() == id);
    let found = found.ok_or_else(|| Refusal::not_found("there is no such revocation"))?;
    admin.gateway.restore(&by, &found.of).await.map_err(Refusal::unavailable)?;
    Ok(as_json(&json!({ "id": id, "restored": true })))
}

impl Admin {
    /// Never empty.
    async fn controlled_by(
        &self,
        by: &Operator,
        method: &'static str,
    ) -> Result<Vec<TenantName>, Refusal> {
        let config = self.gateway.catalog.config();
        let tenants = by.tenants(&config).filter(|it| by.level_in(it.as_str()) == Operate::Control);
        let tenants = Vec::from_iter(tenants.cloned());
        if tenants.is_empty() {
            Err(self.forbid(by, method, NEEDS_CONTROL).await)
        } else {
            Ok(tenants)
        }
    }

    async fn forbid(&self, by: &Operator, method: &'static str, why: &str) -> Refusal {
        self.gateway.record_forbidden(by, method, why).await;
        Refusal::forbidden(why)
    }

    async fn carry_out(
        &self,
        by: &Operator,
        method: &'static str,
        errand: Errand,
        absent: &str,
    ) -> Result<(), Refusal> {
        match self.gateway.ask_all(by, errand).await.decisive() {
            Some(Outcome::Done(_)) => Ok(()),
            Some(Outcome::Forbidden(why)) => Err(self.forbid(by, method, &why).await),
            Some(Outcome::Failed(why)) => Err(Refusal::unavailable(why)),
            _ => Err(Refusal::not_found(absent)),
        }
    }
}

//! Puts on record whose genuine token was refused, or did not allow their act, without letting them fill the trail.

use serde_json::json;

use super::{CallFacts, Event, Trail, Verdict};
use crate::config::Config;
use crate::identity::{AuthError, Choice, Operator, Token};
use crate::sys::digest::json_sha256;
use crate::sys::per_minute::PerMinute;

const MAX_LINES_PER_MINUTE: usize = 100;
const MAX_REASON_BYTES: usize = 1024;

/// A subject gets one line a minute for each reason.
#[derive(Default)]
pub(crate) struct RefusedTokens(PerMinute);

impl RefusedTokens {
    /// The line is the token's own tenant's, whichever was asked for, so that no tenant's operator
    /// sees another's subjects.
    pub(crate) async fn record(
        &self,
        trail: &Trail,
        config: &Config,
        (token, choice): (Token, &Choice),
        error: &AuthError,
    ) {
        let granted = || token.granted_roles(config);
        let own = granted().find(|it| choice.allows(it)).or_else(|| granted().next());
        let tenant = config.owner_of(own.map(|it| &it.tenant));
        let mut reason = match error {
            // The list could name another tenant.
            AuthError::Ambiguous(_) => {
                "the token holds several roles, and the URL names none".into()
            }
            error => error.to_string(),
        };
        let digest = json_sha256(json!([token.issuer, token.subject, reason]));
        if !self.0.admits(tenant, digest, MAX_LINES_PER_MINUTE) {
            return;
        }
        reason
            .extend(choice.role.as_ref().map(|_| format!(" (asked for {})", &choice.path()[1..])));
        reason.truncate(reason.floor_char_boundary(MAX_REASON_BYTES));
        let facts = CallFacts {
            tenant,
            role: own.map_or("", |it| it.role.as_str()),
            claims: Some(&token.claims).filter(|it| !it.is_empty()),
            ..CallFacts::of_no_call("authenticate", Some(&token.issuer), &token.subject)
        };
        write(trail, config, &facts, "unauthorized", reason).await;
    }

    /// For an act that the operator's token does not allow. The line is in their own tenant.
    pub(crate) async fn record_act(
        &self,
        trail: &Trail,
        config: &Config,
        by: &Operator,
        method: &'static str,
        reason: &str,
    ) {
        let tenant = config.owner_of(by.tenants(config).next());
        let digest = json_sha256(json!([by.issuer, by.subject, method, reason]));
        if self.0.admits(tenant, digest, MAX_LINES_PER_MINUTE) {
            let facts = CallFacts::of_act(method, by, tenant);
            write(trail, config, &facts, "denied", reason.to_owned()).await;
        }
    }
}

async fn write(
    trail: &Trail,
    config: &Config,
    facts: &CallFacts<'_>,
    outcome: &'static str,
    reason: String,
) {
    let Some(audit) = &config.audit else { return };
    let verdict = Verdict { outcome: Some(outcome), reason: Some(reason), ..Verdict::default() };
    if let Ok(line) = trail.record(&audit.path, Event::Refused, facts, &verdict) {
        let _ = line.done().await;
    }
}

//! Puts on record whose genuine token was refused, without letting them fill the trail.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use serde_json::json;
use tokio::time::Instant;

use super::{CallFacts, Event, Trail, Verdict};
use crate::config::Config;
use crate::identity::{AuthError, Choice, Token};
use crate::sys::digest::json_sha256;
use crate::sys::sync::lock;

/// A subject gets one line for each reason in this time.
const PERIOD: Duration = Duration::from_secs(60);
const MAX_LINES_PER_TENANT: usize = 100;
const MAX_REASON_BYTES: usize = 1024;

/// By tenant, the digests of what has been recorded lately.
#[derive(Default)]
pub(crate) struct RefusedTokens(Mutex<HashMap<String, HashMap<String, Instant>>>);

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
        let Some(audit) = &config.audit else { return };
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
        if !self.is_news(tenant, json_sha256(json!([token.issuer, token.subject, reason]))) {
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
        let verdict =
            Verdict { outcome: Some("unauthorized"), reason: Some(reason), ..Verdict::default() };
        if let Ok(line) = trail.record(&audit.path, Event::Refused, &facts, &verdict) {
            let _ = line.done().await;
        }
    }

    fn is_news(&self, tenant: &str, digest: String) -> bool {
        let mut all = lock(&self.0);
        let lately = all.entry(tenant.to_owned()).or_default();
        lately.retain(|_, at| at.elapsed() < PERIOD);
        let is_news = lately.len() < MAX_LINES_PER_TENANT && !lately.contains_key(&digest);
        lately.extend(is_news.then(|| (digest, Instant::now())));
        is_news
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_tenant_gets_a_hundred_lines_a_minute_and_none_twice() {
        let refused = RefusedTokens::default();
        let recorded =
            |tenant| (0..300).filter(|it| refused.is_news(tenant, (it / 2).to_string())).count();
        assert_eq!([recorded("a"), recorded("a"), recorded("b")], [100, 0, 100]);
        tokio::time::advance(PERIOD).await;
        assert_eq!(recorded("a"), 100);
    }
}

//! Tells approvers of a call that waits for them. No call waits for this, or fails by it.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use tokio::time::sleep;
use tracing::Instrument;

use crate::config::console_url;
use crate::gateway::calls::CallId;
use crate::gateway::metrics::Counter;
use crate::gateway::{ANSWER_WITHIN, Gateway, Hosting};
use crate::identity::Caller;
use crate::sandbox::ResolvedRole;
use crate::sys::per_minute::PerMinute;
use crate::sys::text::{escape_hidden, printable};
use crate::sys::{time, web};

const FORMAT_VERSION: u32 = 1;
const TIMEOUT: Duration = Duration::from_secs(5);
/// Before each attempt.
const PAUSES: [Duration; 3] = [Duration::ZERO, Duration::from_secs(2), Duration::from_secs(15)];
const MAX_PER_MINUTE: usize = 60;
const MAX_NAME_CHARACTERS: usize = 200;

#[derive(Default)]
pub(crate) struct Webhooks(PerMinute);

impl Webhooks {
    /// The arguments are left out, since a chat room is no place for them.
    pub(super) fn tell(
        &self,
        gateway: &Arc<Gateway>,
        resolved: &ResolvedRole,
        caller: &Caller,
        id: CallId,
        tool: &str,
    ) {
        let (Some(webhook), tenant_role) = (&resolved.tenant().webhook, &caller.tenant_role) else {
            return;
        };
        let link = link(gateway, id);
        let who = caller.claims.get("email").and_then(Value::as_str).unwrap_or(&caller.subject);
        let text = format!(
            "{} asks to run {} as {}. Approve or deny it: {}",
            as_code(who),
            as_code(tool),
            as_code(&resolved.config.name_of(tenant_role)),
            link.clone().unwrap_or_else(|| match gateway.hosting {
                Hosting::Local => format!("`rappmcp approvals`, id {id}"),
                Hosting::Hosted => format!("/admin/ on the gateway, id {id}"),
            }),
        );
        let notice = json!({
            "v": FORMAT_VERSION, "text": text, "link": link, "id": id, "tenant": tenant_role.tenant,
            "role": tenant_role.role, "subject": caller.subject, "tool": tool,
            "approvers": resolved.role.approvers, "expires": time::written(SystemTime::now() + ANSWER_WITHIN),
        });
        let (gateway, url) = (gateway.clone(), webhook.url.clone());
        let (has_room, tenant) = (
            self.0.admits(tenant_role.tenant.as_str(), id.to_string(), MAX_PER_MINUTE),
            tenant_role.tenant.clone(),
        );
        let deliver = async move {
            let mut outcome =
                Err(format!("its tenant has sent {MAX_PER_MINUTE} in the last minute"));
            for pause in PAUSES.into_iter().filter(|_| has_room) {
                sleep(pause).await;
                if outcome.is_ok()
                    || !pause.is_zero()
                        && gateway.calls.get(id).is_none_or(|it| it.pending().is_none())
                {
                    break;
                }
                outcome = post(&url, &notice).await.map_err(|error| web::innermost(&error));
            }
            if let Err(why) = outcome {
                gateway.metrics.count(Counter::WebhookFailures, &[("tenant", tenant.as_str())], 1);
                tracing::warn!("the `webhook` was not told of an approval: {why}");
            }
        };
        tokio::spawn(deliver.in_current_span());
    }
}

fn link(gateway: &Gateway, id: CallId) -> Option<String> {
    let endpoint = match gateway.hosting {
        Hosting::Hosted => gateway.catalog.own_url(),
        Hosting::Local => gateway.catalog.config().http.public_origin.clone(),
    };
    Some(format!("{}#approvals/{id}", console_url(endpoint?.as_str())))
}

/// In a code span no chat makes a link or a mention of it, unless it is written in angle brackets.
fn as_code(text: &str) -> String {
    let text: String = printable(text).chars().take(MAX_NAME_CHARACTERS).collect();
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    format!("`{}`", escape_hidden(&text.replace('`', "'")))
}

async fn post(url: &SecretString, notice: &Value) -> reqwest::Result<()> {
    let url = url.expose_secret();
    let client = web::build(web::client_for(url).timeout(TIMEOUT)).await?;
    client.post(url).json(notice).send().await?.error_for_status().map(drop)
}

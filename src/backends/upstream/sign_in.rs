//! The tool through which a caller signs in to a server.

use std::sync::Arc;

use serde_json::json;
use tokio::time::timeout;
use url::Url;

use super::error::{ConnectionError, Kind};
use super::instance::Instance;
use super::{Upstream, UpstreamCall, WAKE_WAIT};
use crate::config::Server;
use crate::model::{Answer, Content, Effect, ToolDefinition};
use crate::sys::sync::lock;

const CONFIRMATION: &str = "confirmation";
const SUFFIX: &str = "_sign_in";
const MAX_NAME: usize = 64;

impl Upstream {
    /// `None` where subjects cannot sign in through a link.
    pub(super) fn own_url(&self) -> Option<Url> {
        lock(&self.own_url).clone().filter(|_| self.server().signs_in_subjects())
    }

    /// Continues the words that say that a sign-in is needed.
    pub(super) async fn how_to_sign_in(&self, instance: &Instance) -> String {
        let Some((account, own_url)) = instance.address.account().zip(self.own_url()) else {
            return self.settings.how_to_log_in();
        };
        let tool = tool_name(self.server());
        match account.open_link(&own_url).await {
            Ok(Some(link)) => format!(". {}", steps(&link, &tool)),
            Ok(None) => format!(
                ". Ask the person for the code that the sign-in page showed, and call {tool} with it."
            ),
            Err(why) => format!(", which cannot begin: {why}"),
        }
    }

    pub(super) async fn sign_in(
        &self,
        instance: &Arc<Instance>,
        call: &UpstreamCall<'_>,
    ) -> Result<Answer, ConnectionError> {
        let failed = |why| Kind::NotSent.saying(format!("cannot be signed in to: {why}"));
        let (account, own_url) = instance
            .address
            .account()
            .zip(self.own_url())
            .ok_or_else(|| failed("the gateway has no `public_url`".to_owned()))?;
        let code = call.arguments.get(CONFIRMATION).and_then(|it| it.as_str());
        let text = match code.filter(|code| !code.trim().is_empty()) {
            Some(code) => {
                account.confirm(code).await.map_err(failed)?;
                if let Ok(Ok(connection)) = timeout(WAKE_WAIT, instance.visit().connection()).await
                {
                    connection.doubt();
                }
                "Signed in. If the server's tools do not show, connect again.".to_owned()
            }
            None => steps(&account.new_link(&own_url).await.map_err(failed)?, call.name),
        };
        Ok(Answer::of(Content::Text(text)))
    }
}

pub(super) fn definition(server: &Server) -> Option<ToolDefinition> {
    let code =
        json!({ "type": "string", "description": "The code that the page showed to the person." });
    let schema = json!({ "type": "object", "properties": { CONFIRMATION: code } });
    Some(ToolDefinition {
        name: tool_name(server).parse().ok()?,
        description: format!(
            "Sign the person in to `{}`, whose tools need that. Call it with no arguments to get a \
             link for them, and again with the code that they then see.",
            server.name
        ),
        schema: schema.as_object()?.clone().into(),
        effect: Some(Effect::Additive),
        extras: None,
    })
}

fn tool_name(server: &Server) -> String {
    format!("{:.*}{SUFFIX}", MAX_NAME - SUFFIX.len(), server.name)
}

fn steps(link: &Url, tool: &str) -> String {
    format!(
        "Ask the person to open {link} now, and to sign in. The page then shows a code; \
         call {tool} with it as `{CONFIRMATION}`. Take a code from no one else."
    )
}

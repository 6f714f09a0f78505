//! How `status`, `cancel` and `approvals` reach a gateway: at its URL, or on this machine.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use clap::Args;
use reqwest::{Method, StatusCode};
use secrecy::ExposeSecret;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use uuid::Uuid;

use super::chosen::token_variable;
use super::output::{EXIT_NO, print};
use crate::admin::INCOMPLETE_HEADER;
use crate::config::{WebUrl, console_url};
use crate::gateway::operating::views::{ApprovalView, Overview};
use crate::gateway::operating::{Errand, NO_APPROVAL, NO_CALL, Outcome, ask_this_machine};
use crate::identity::TokenSource;
use crate::sys::text::printable;
use crate::sys::web;

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_ANSWER_BYTES: usize = 256 << 20;
/// The least of an id that stands for it.
const SHORT_ID: usize = 8;

#[derive(Args)]
pub(super) struct Reach {
    /// The gateway to ask [else this machine's gateways on stdio]
    #[arg(long, global = true)]
    url: Option<WebUrl>,
    /// The file that holds your token for --url [else RAPPMCP_TOKEN]
    #[arg(long, global = true, value_name = "FILE", requires = "url")]
    token_file: Option<PathBuf>,
    /// Taken as by other commands. This machine's gateways answer whatever their config.
    #[arg(long, global = true, hide = true)]
    config: Option<PathBuf>,
}

/// The gateway's answer is no.
#[derive(Debug, thiserror::Error)]
#[error("{}", printable(.0))]
struct Refused(String);

impl Reach {
    pub(super) async fn overview(&self) -> anyhow::Result<Overview> {
        if self.url.is_none() {
            let replies = ask_this_machine(Errand::Look).await;
            if let Some(gap) = replies.gaps.first().filter(|_| replies.outcomes.is_empty()) {
                bail!("{gap}");
            }
            replies.gaps.iter().for_each(|gap| tracing::warn!("{gap}"));
            return Ok(Overview::merged(replies.outcomes));
        }
        let (calls, approvals, sessions, servers) = tokio::try_join!(
            self.get("calls"),
            self.get("approvals"),
            self.get("sessions"),
            self.get("servers")
        )?;
        Ok(Overview { calls, approvals, sessions, servers })
    }

    /// For an empty answer, which must not be taken for a hosted gateway's.
    pub(super) fn say_who_was_asked(&self) {
        if self.url.is_none() {
            eprintln!(
                "Only this machine's gateways on stdio were asked; pass --url for one on HTTP."
            );
        }
    }

    /// All that an approver with no `operate` may see.
    pub(super) async fn approvals(&self) -> anyhow::Result<Vec<ApprovalView>> {
        if self.url.is_some() {
            self.get("approvals").await
        } else {
            Ok(self.overview().await?.approvals)
        }
    }

    pub(super) async fn cancel(&self, id: &str) -> anyhow::Result<Uuid> {
        let known = async { Ok(self.overview().await?.calls.iter().map(|it| it.id).collect()) };
        let id = whole_id(id, known, NO_CALL).await?;
        match self.url {
            Some(_) => {
                drop(self.send::<Value>(Method::DELETE, &format!("calls/{id}"), None).await?)
            }
            None => on_this_machine(Errand::Cancel(id), NO_CALL).await?,
        }
        Ok(id)
    }

    pub(super) async fn decide(
        &self,
        id: &str,
        approve: bool,
        reason: Option<String>,
    ) -> anyhow::Result<Uuid> {
        let known = async { Ok(self.approvals().await?.iter().map(|it| it.id).collect()) };
        let id = whole_id(id, known, NO_APPROVAL).await?;
        let body = json!({ "approve": approve, "reason": reason });
        match self.url {
            Some(_) => drop(
                self.send::<Value>(Method::POST, &format!("approvals/{id}"), Some(body)).await?,
            ),
            None => on_this_machine(Errand::Decide { id, approve, reason }, NO_APPROVAL).await?,
        }
        Ok(id)
    }

    async fn get<T: DeserializeOwned>(&self, list: &str) -> anyhow::Result<T> {
        self.send(Method::GET, list, None).await
    }

    async fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Option<Value>,
    ) -> anyhow::Result<T> {
        let source = self.token_file.clone().map(TokenSource::File).or_else(token_variable);
        let token = source
            .context("--url needs a token; pass --token-file, or set RAPPMCP_TOKEN")?
            .read()
            .await?;
        let mut base = self.url.as_ref().context("no URL")?.0.clone();
        // People paste the URL of an endpoint, or of the page.
        let steps = base.path().split('/').take_while(|step| !matches!(*step, "mcp" | "admin"));
        base.set_path(&Vec::from_iter(steps).join("/"));
        base.set_query(None);
        base.set_fragment(None);
        let url = format!("{}api/{path}", console_url(base.as_str()));
        let exchange = async {
            let client = web::build(web::client_for(&url).timeout(TIMEOUT)).await?;
            let request = client.request(method, &url).bearer_auth(token.expose_secret().trim());
            let response =
                body.iter().fold(request, |request, body| request.json(body)).send().await?;
            if response.headers().contains_key(INCOMPLETE_HEADER) {
                tracing::warn!("not every gateway answered, so some {path} may be missing");
            }
            Ok::<_, web::WebError>((
                response.status(),
                web::body(response, MAX_ANSWER_BYTES).await?,
            ))
        };
        let place = base.origin().ascii_serialization();
        let (status, answer) = exchange.await.with_context(|| format!("cannot reach {place}"))?;
        if status.is_success() {
            return serde_json::from_slice(&answer)
                .map_err(|_| anyhow!("{place} is no rappmcp gateway"));
        }
        let refusal: Value = serde_json::from_slice(&answer).unwrap_or_default();
        match (refusal["error_description"].as_str(), status) {
            (Some(why), _) if status.is_client_error() => Err(Refused(why.to_owned()).into()),
            (Some(why), _) => bail!("{}", printable(why)),
            (None, StatusCode::NOT_FOUND) => {
                bail!("{place} has no admin API; give a role `operate`, or name one in `approvers`")
            }
            (None, _) => bail!("{place} answered {status}"),
        }
    }
}

/// Prints `outcome`, which may be a refusal.
pub(super) fn finish(outcome: anyhow::Result<String>) -> anyhow::Result<ExitCode> {
    match outcome {
        Err(refused) if refused.is::<Refused>() => {
            eprintln!("rappmcp: {refused}");
            Ok(EXIT_NO.into())
        }
        text => Ok(print(text?).map(|()| ExitCode::SUCCESS)?),
    }
}

/// `typed` may be the start of an id.
async fn whole_id(
    typed: &str,
    known: impl Future<Output = anyhow::Result<Vec<Uuid>>>,
    absent: &str,
) -> anyhow::Result<Uuid> {
    if let Ok(id) = typed.parse() {
        return Ok(id);
    }
    let mut known = known.await?;
    known.retain(|id| typed.len() >= SHORT_ID && id.to_string().starts_with(typed));
    match known[..] {
        [id] => Ok(id),
        [] => Err(Refused(absent.to_owned()).into()),
        _ => bail!("several ids begin like that; give the whole one"),
    }
}

async fn on_this_machine(errand: Errand, absent: &str) -> anyhow::Result<()> {
    match ask_this_machine(errand).await.decisive() {
        Some(Outcome::Done(_)) => Ok(()),
        Some(Outcome::Failed(why)) => bail!("{why}"),
        Some(Outcome::Forbidden(why)) => Err(Refused(why).into()),
        _ => Err(Refused(absent.to_owned()).into()),
    }
}

//! The sign-in of one tenant or subject at one server, and its renewal.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;
use tokio::time::Instant;

use super::bearer::Bearer;
use super::client::{Client, NotGranted, Tokens};
use super::discovery::Provider;
use super::record::{Record, united};
use super::{Challenge, Vault};
use crate::backends::upstream::error::{ConnectionError, Kind};
use crate::config::{Grant, OAuth, Per, Remote, Server};
use crate::model::Subject;
use crate::model::names::TenantName;
use crate::sys::digest::json_sha256;
use crate::sys::lane::finished;
use crate::sys::oauth::quoted;
use crate::sys::sync::lock;

/// How soon a gateway notices a `logout`, or what another has stored.
const REMEMBER_FOR: Duration = Duration::from_secs(1);
/// After a renewal that did not help, the next waits this long.
const RETRY_AFTER: Duration = Duration::from_secs(5);
const KEY_DIGITS: usize = 32;

pub(crate) struct Account {
    pub(super) server: Arc<Server>,
    pub(super) tenant: TenantName,
    pub(super) subject: Subject,
    pub(super) settings: OAuth,
    pub(super) vault: Vault,
    /// The name of its entry.
    pub(super) key: String,
    known: Mutex<Known>,
    /// Keeps this gateway's calls from all waiting at the vault.
    renewing: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Known {
    bearer: Option<(Option<Bearer>, Instant)>,
    /// The token that the server would not take, even when it was new.
    refused: Option<(String, Instant)>,
    /// Why the last renewal failed, while the next has to wait.
    outage: Option<(String, Instant)>,
}

impl Account {
    /// `None` if `server` has no `oauth`.
    pub(crate) fn of(
        server: &Arc<Server>,
        tenant: &TenantName,
        subject: &Subject,
        vault: &Vault,
    ) -> Option<Arc<Self>> {
        let (url, settings) = (server.remote()?.url.as_str(), server.oauth()?.clone());
        let owner = (settings.per == Per::Subject).then(|| subject.key(tenant).to_string());
        let OAuth { grant, scopes, client_id, issuer, .. } = &settings;
        let key =
            json_sha256(json!([tenant, owner, server.name, url, grant, scopes, client_id, issuer]));
        let (server, tenant, subject, vault) =
            (server.clone(), tenant.clone(), subject.clone(), vault.clone());
        let (key, (known, renewing)) = (key[..KEY_DIGITS].to_owned(), Default::default());
        Some(Self { server, tenant, subject, settings, vault, key, known, renewing }.into())
    }

    /// `None` where there is no token, which the server may not need.
    pub(in crate::backends::upstream) async fn bearer(
        self: &Arc<Self>,
    ) -> Result<Option<Bearer>, ConnectionError> {
        if let Some((bearer, at)) = &lock(&self.known).bearer
            && at.elapsed() < REMEMBER_FOR
        {
            return Ok(bearer.clone());
        }
        let bearer =
            match self.record().await.map_err(unusable)?.tokens.as_ref().and_then(Bearer::of) {
                // If that fails, the server says whether the old one will do.
                Some(old) if old.is_due => self.renew(Some(old.clone())).await.unwrap_or(Some(old)),
                bearer => bearer,
            };
        lock(&self.known).bearer = Some((bearer.clone(), Instant::now()));
        Ok(bearer)
    }

    /// Deals with the server's refusal of `sent`. Succeeds if the request is worth another try.
    pub(in crate::backends::upstream) async fn answer(
        self: &Arc<Self>,
        challenge: Challenge,
        sent: Option<Bearer>,
        is_renewed: bool,
    ) -> Result<(), ConnectionError> {
        let is_pinned = self.settings.scopes.is_some();
        let has_widened = !is_pinned && self.want(&challenge.scopes).await.map_err(unusable)?;
        let is_machine = self.settings.grant == Grant::ClientCredentials;
        if challenge.is_forbidden && sent.is_some() && !(has_widened && is_machine && !is_renewed) {
            let scopes = quoted(&challenge.scopes.join(" "), None);
            return Err(match challenge.lacks_scope {
                true if is_pinned || is_machine => Kind::Forbidden.saying(format!(
                    "needs the scopes {scopes:?} for this; add them to `oauth.scopes`"
                )),
                true => Kind::SignedOut
                    .saying(format!("needs a new sign-in for this, with the scopes {scopes:?}")),
                false => {
                    Kind::Forbidden.saying("does not let this sign-in do that (HTTP status 403)")
                }
            });
        }
        let token = sent.as_ref().map(|it| it.token.to_string());
        let is_hopeless = lock(&self.known)
            .refused
            .as_ref()
            .is_some_and(|it| Some(&it.0) == token.as_ref() && it.1.elapsed() < RETRY_AFTER);
        if !is_renewed && !is_hopeless && self.renew(sent).await?.is_some() {
            return Ok(());
        }
        if !is_hopeless {
            lock(&self.known).refused = token.clone().map(|token| (token, Instant::now()));
        }
        let has_lapsed = token.is_some() || self.record().await.is_ok_and(|it| it.client.is_some());
        Err(match has_lapsed {
            _ if is_machine => {
                Kind::Forbidden.saying("refused the token of its `oauth` client (HTTP status 401)")
            }
            true => Kind::SignedOut.saying("needs a new sign-in, since the last has lapsed"),
            false => Kind::SignedOut.saying("needs a sign-in"),
        })
    }

    /// Whether a token is stored that the server has not refused.
    pub(in crate::backends::upstream) async fn has_news(&self) -> bool {
        let Ok(Record { tokens: Some(tokens), .. }) = self.record().await else { return false };
        lock(&self.known).refused.as_ref().is_none_or(|(refused, _)| *refused != tokens.access)
    }

    /// Says whether there was a sign-in, and then whether its provider has revoked it too.
    pub(crate) async fn log_out(&self) -> Result<Option<bool>, String> {
        let turn = self.vault.turn(&self.key).await?;
        let (record, removed) =
            (self.record().await.unwrap_or_default(), self.vault.remove(&self.key).await);
        turn.end().await;
        removed?;
        let Some((client, tokens)) = record.client.zip(record.tokens) else { return Ok(None) };
        Ok(Some(client.revoke(&self.settings, &tokens).await))
    }

    /// Gets a token for client credentials, as the first request would.
    pub(crate) async fn log_in_as_client(self: &Arc<Self>) -> Result<(), String> {
        let old = self.record().await?.tokens.as_ref().and_then(Bearer::of);
        self.renew(old).await.map(drop).map_err(|error| error.summary)
    }

    pub(super) fn remote(&self) -> &Remote {
        self.server.remote().expect("only a URL has `oauth`")
    }

    pub(super) async fn record(&self) -> Result<Record, String> {
        Ok(self.vault.read(&self.key).await?.unwrap_or_default())
    }

    pub(super) async fn store(&self, record: &Record) -> Result<(), String> {
        self.change(async |stored| {
            *stored = record.clone();
            Ok(true)
        })
        .await
        .map(drop)
    }

    /// All that a new token is asked for.
    pub(super) fn scopes(&self, provider: &Provider, record: &Record) -> Vec<String> {
        self.settings.scopes.clone().unwrap_or_else(|| united(&record.scopes, &provider.scopes))
    }

    /// Notes them for the next sign-in, and says whether any was new.
    async fn want(&self, scopes: &[String]) -> Result<bool, String> {
        let is_new = |record: &Record| united(&record.scopes, scopes) != record.scopes;
        if !is_new(&self.record().await?) {
            return Ok(false);
        }
        let widen = async |record: &mut Record| {
            record.scopes = united(&record.scopes, scopes);
            Ok(true)
        };
        self.change(widen).await.map(|_| true)
    }

    /// Replaces `old`, unless someone else has. In a task of its own, since a refresh token that has
    /// been sent is spent, and its successor must be stored even if the call is cancelled.
    async fn renew(
        self: &Arc<Self>,
        old: Option<Bearer>,
    ) -> Result<Option<Bearer>, ConnectionError> {
        let account = self.clone();
        let renewal = async move {
            let _one_at_a_time = account.renewing.lock().await;
            let is_old = |record: &Record| {
                record
                    .tokens
                    .as_ref()
                    .is_none_or(|it| old.as_ref().is_some_and(|old| *old.token == it.access))
            };
            let mut record = account.record().await?;
            let can_renew =
                record.tokens.is_some() || account.settings.grant == Grant::ClientCredentials;
            if is_old(&record) && can_renew {
                let outage =
                    lock(&account.known).outage.clone().filter(|it| it.1.elapsed() < RETRY_AFTER);
                outage.map_or(Ok(()), |(why, _)| Err(why))?;
                let renewed =
                    account.change(async |it| Ok(is_old(it) && account.refresh(it).await?)).await;
                record = renewed.inspect_err(|why| {
                    lock(&account.known).outage = Some((why.clone(), Instant::now()))
                })?;
            }
            let bearer = record.tokens.as_ref().and_then(Bearer::of);
            lock(&account.known).bearer = Some((bearer.clone(), Instant::now()));
            Ok(bearer)
        };
        finished(tokio::spawn(renewal)).await.map_err(unusable)
    }

    /// Says whether it has changed `record`.
    async fn refresh(&self, record: &mut Record) -> Result<bool, String> {
        if self.settings.grant == Grant::ClientCredentials {
            let provider = Provider::of(self.remote(), &self.settings).await?;
            let (client, scopes) = (
                Client::at(&provider, &self.settings, None, None).await?,
                self.scopes(&provider, record),
            );
            let scope = scopes.join(" ");
            let grant = [("grant_type", "client_credentials"), ("scope", &scope)];
            let tokens = client
                .ask_for_tokens(&self.settings, &grant[..2 - usize::from(scope.is_empty())])
                .await?;
            *record = Record { client: Some(client), tokens: Some(tokens), scopes };
            return Ok(true);
        }
        let refresh = record.tokens.as_ref().and_then(|it| it.refresh.clone());
        let Some((client, refresh)) = record.client.as_ref().zip(refresh) else { return Ok(false) };
        let grant = [("grant_type", "refresh_token"), ("refresh_token", &refresh)];
        record.tokens = match client.ask_for_tokens(&self.settings, &grant).await {
            Ok(tokens) => Some(Tokens { refresh: tokens.refresh.or(Some(refresh)), ..tokens }),
            Err(NotGranted::Lapsed(why)) => {
                tracing::warn!("a sign-in to the server `{}` has lapsed: {why}", self.server.name);
                None
            }
            Err(NotGranted::Failed(why)) => {
                let name = &self.server.name;
                return Err(format!(
                    "{why}; if that lasts, check its `oauth`, or sign in again as with `rappmcp login {name}`"
                ));
            }
        };
        Ok(true)
    }

    /// `change` says whether there is anything to store.
    async fn change(
        &self,
        change: impl AsyncFnOnce(&mut Record) -> Result<bool, String>,
    ) -> Result<Record, String> {
        let turn = self.vault.turn(&self.key).await?;
        let changed = async {
            let mut record = self.record().await?;
            if change(&mut record).await? {
                self.vault.write(&self.key, &record).await?;
            }
            Ok(record)
        };
        let changed = changed.await;
        lock(&self.known).bearer = None;
        turn.end().await;
        changed
    }
}

fn unusable(why: String) -> ConnectionError {
    Kind::NotSent.saying(format!("cannot be signed in to now: {why}"))
}

//! A subject's sign-in through a gateway's own pages.
//!
//! The gateway does not know who holds a browser. So the last page shows a code, and the tokens
//! count only once that code comes back through the subject's own MCP client. Someone who is sent
//! another's link, or who gets hold of one, completes nothing.

use serde::{Deserialize, Serialize};
use url::Url;

use super::attempt::Attempt;
use super::record::Record;
use super::vault::{PASSING, PASSING_LASTS};
use super::{Account, Callback, Vault};
use crate::config::Config;
use crate::model::names::{ServerName, TenantName};
use crate::sys::digest::sha256;
use crate::sys::time::unix_now;

/// Each lies beside `/mcp`.
pub(crate) const START_PATH: &str = "oauth/start";
pub(crate) const CALLBACK_PATH: &str = "oauth/callback";
pub(crate) const DOCUMENT_PATH: &str = "oauth/client.json";
const CODE_DIGITS: usize = 10;

/// A subject has one for a server at a time.
#[derive(Serialize, Deserialize)]
pub(crate) struct SignInLink {
    tenant: TenantName,
    pub(crate) server: ServerName,
    /// Only to show.
    pub(crate) subject: String,
    pub(crate) attempt: Attempt,
    expires_at: u64,
    /// Once the browser is back: the digest of the code, and what that code stores.
    unconfirmed: Option<(String, Record)>,
}

impl SignInLink {
    /// Only while it is yet to be used.
    pub(crate) async fn find(vault: &Vault, callback: &Callback) -> Result<Option<Self>, String> {
        let key = callback
            .state
            .split('.')
            .next()
            .filter(|it| it.len() <= 64 && it.bytes().all(|it| it.is_ascii_hexdigit()));
        let Some(key) = key else { return Ok(None) };
        Ok(Self::read(vault, key)
            .await?
            .filter(|it| it.attempt.is_answered_by(callback) && it.unconfirmed.is_none()))
    }

    /// Gives the code for the person.
    pub(crate) async fn arrive(
        mut self,
        config: &Config,
        vault: &Vault,
        callback: &Callback,
    ) -> Result<String, String> {
        let mut servers = config.tenants.get(&self.tenant).into_iter().flat_map(|it| it.servers());
        let settings = servers.find(|it| it.name == self.server).and_then(|it| it.oauth());
        let record = self
            .attempt
            .redeem(settings.ok_or("the gateway no longer has that server")?, callback)
            .await?;
        let code = uuid::Uuid::new_v4().simple().to_string()[..CODE_DIGITS].to_uppercase();
        (self.unconfirmed, self.expires_at) =
            (Some((sha256(&code), record)), unix_now() + PASSING_LASTS.as_secs());
        let key = callback.state.split('.').next().unwrap_or_default();
        vault.write(&name(key), &self).await?;
        Ok(format!("{}-{}", &code[..CODE_DIGITS / 2], &code[CODE_DIGITS / 2..]))
    }

    async fn read(vault: &Vault, key: &str) -> Result<Option<Self>, String> {
        Ok(vault.read::<Self>(&name(key)).await?.filter(|link| unix_now() < link.expires_at))
    }

    fn address(&self, own_url: &Url) -> Result<Url, String> {
        own_url
            .join(&format!("{START_PATH}?state={}", self.attempt.state))
            .map_err(|it| it.to_string())
    }
}

impl Account {
    /// The one that was given out, unless it is about to expire. `None` while it waits for its code.
    pub(in crate::backends::upstream) async fn open_link(
        &self,
        own_url: &Url,
    ) -> Result<Option<Url>, String> {
        match SignInLink::read(&self.vault, &self.key).await? {
            Some(link) if link.unconfirmed.is_some() => Ok(None),
            Some(link) if link.expires_at > unix_now() + PASSING_LASTS.as_secs() / 5 => {
                link.address(own_url).map(Some)
            }
            _ => self.new_link(own_url).await.map(Some),
        }
    }

    pub(in crate::backends::upstream) async fn new_link(
        &self,
        own_url: &Url,
    ) -> Result<Url, String> {
        let redirect = own_url.join(CALLBACK_PATH).map_err(|error| error.to_string())?;
        let link = SignInLink {
            tenant: self.tenant.clone(),
            server: self.server.name.clone(),
            subject: self.subject.name.clone(),
            attempt: self.begin(&redirect, Some(own_url)).await?,
            expires_at: unix_now() + PASSING_LASTS.as_secs(),
            unconfirmed: None,
        };
        self.vault.write(&name(&self.key), &link).await?;
        link.address(own_url)
    }

    pub(in crate::backends::upstream) async fn confirm(&self, code: &str) -> Result<(), String> {
        let typed = code.to_uppercase().replace(|it: char| !it.is_ascii_alphanumeric(), "");
        let unconfirmed =
            SignInLink::read(&self.vault, &self.key).await?.and_then(|link| link.unconfirmed);
        let (_, record) = unconfirmed.filter(|(digest, _)| *digest == sha256(typed)).ok_or(
            "that is not the code of this caller's last link, or it has expired; call with no arguments for a new link",
        )?;
        self.store(&record).await?;
        self.vault.remove(&name(&self.key)).await
    }
}

fn name(key: &str) -> String {
    format!("{PASSING}{key}")
}

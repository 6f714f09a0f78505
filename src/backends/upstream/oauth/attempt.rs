//! One trip through a browser, from the address that a person opens to the tokens. PKCE guards it.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use url::Url;

use super::Account;
use super::client::Client;
use super::discovery::Provider;
use super::record::Record;
use crate::config::OAuth;
use crate::sys::oauth::{code_challenge, quoted, unguessable};

const OFFLINE: &str = "offline_access";

#[derive(Serialize, Deserialize)]
pub(crate) struct Attempt {
    /// For the person to open.
    pub(crate) url: String,
    pub(super) state: String,
    client: Client,
    verifier: String,
    redirect: String,
    scopes: Vec<String>,
    /// Whether the provider has promised to name itself in its answer.
    names_issuer: bool,
}

/// What the browser comes back with.
#[derive(Default)]
pub(crate) struct Callback {
    pub(crate) state: String,
    code: Option<String>,
    issuer: Option<String>,
    error: Option<String>,
    description: Option<String>,
}

impl Callback {
    pub(crate) fn parse(query: &str) -> Self {
        let mut callback = Self::default();
        for (name, value) in url::form_urlencoded::parse(query.as_bytes()).into_owned() {
            match &*name {
                "state" => callback.state = value,
                "code" => callback.code = Some(value),
                "iss" => callback.issuer = Some(value),
                "error" => callback.error = Some(value),
                "error_description" => callback.description = Some(value),
                _ => {}
            }
        }
        callback
    }
}

impl Account {
    /// The browser is to come back to `redirect`. `own_url` is where a gateway publishes its document.
    pub(crate) async fn begin(
        &self,
        redirect: &Url,
        own_url: Option<&Url>,
    ) -> Result<Attempt, String> {
        let provider = Provider::of(self.remote(), &self.settings).await?;
        if !provider.lists("code_challenge_methods_supported", "S256") {
            return Err(
                "its authorization server does not offer PKCE, which MCP requires".to_owned()
            );
        }
        let mut url = provider.endpoint("authorization_endpoint")?;
        let client = Client::at(&provider, &self.settings, Some(redirect), own_url).await?;
        let scopes = self.scopes(&provider, &self.record().await?);
        let (verifier, state) = (unguessable(), format!("{}.{}", self.key, unguessable()));
        let challenge = code_challenge(&verifier);
        // Alone, it would take the place of the provider's default scopes.
        let adds_offline = provider.lists("scopes_supported", OFFLINE)
            && !scopes.is_empty()
            && !scopes.iter().any(|it| it == OFFLINE);
        let asked = Vec::from_iter(
            scopes.iter().map(String::as_str).chain(adds_offline.then_some(OFFLINE)),
        );
        url.query_pairs_mut()
            .extend_pairs([
                ("response_type", "code"),
                ("client_id", &client.id),
                ("redirect_uri", redirect.as_str()),
            ])
            .extend_pairs([("state", &*state), ("resource", &client.resource)])
            .extend_pairs([("code_challenge", &*challenge), ("code_challenge_method", "S256")])
            .extend_pairs((!asked.is_empty()).then(|| ("scope", asked.join(" "))))
            // OpenID providers give no refresh token without it.
            .extend_pairs(asked.contains(&OFFLINE).then_some(("prompt", "consent")));
        let names_issuer = provider.says("authorization_response_iss_parameter_supported");
        Ok(Attempt {
            url: url.into(),
            state,
            client,
            verifier,
            redirect: redirect.to_string(),
            scopes,
            names_issuer,
        })
    }

    pub(crate) async fn complete(
        &self,
        attempt: &Attempt,
        callback: &Callback,
    ) -> Result<(), String> {
        self.store(&attempt.redeem(&self.settings, callback).await?).await
    }
}

impl Attempt {
    pub(crate) fn is_answered_by(&self, callback: &Callback) -> bool {
        Sha256::digest(&self.state) == Sha256::digest(&callback.state)
    }

    pub(super) async fn redeem(
        &self,
        settings: &OAuth,
        callback: &Callback,
    ) -> Result<Record, String> {
        let is_from_issuer =
            callback.issuer.as_ref().map_or(!self.names_issuer, |it| *it == self.client.issuer);
        if !self.is_answered_by(callback) || !is_from_issuer {
            return Err("the answer is not from the authorization server that was asked".to_owned());
        }
        let code =
            callback.code.as_deref().filter(|_| callback.error.is_none()).ok_or_else(|| {
                let words = quoted(
                    callback.error.as_deref().unwrap_or("no code"),
                    callback.description.as_deref(),
                );
                format!("its authorization server refused ({words})")
            })?;
        let grant = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", &self.redirect),
            ("code_verifier", &self.verifier),
        ];
        let tokens = self.client.ask_for_tokens(settings, &grant).await?;
        Ok(Record {
            client: Some(self.client.clone()),
            tokens: Some(tokens),
            scopes: self.scopes.clone(),
        })
    }
}

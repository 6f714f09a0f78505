//! The gateway as one authorization server knows it, and the requests that it makes as that.

use jsonwebtoken::{Algorithm, EncodingKey, Header};
use reqwest::header::CONTENT_TYPE;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;
use url::form_urlencoded::Serializer;

use super::discovery::Provider;
use super::fetch::{Fetched, Fetcher};
use super::{CALLBACK_PATH, DOCUMENT_PATH};
use crate::config::OAuth;
use crate::model::Secrets;
use crate::sys::oauth::{as_client, unguessable};
use crate::sys::time::unix_now;
use crate::sys::web;

/// Where `rappmcp login` listens unless it is told otherwise.
pub(crate) const LOGIN_PORT: u16 = 8766;
const ASSERTION_SECONDS: u64 = 60;
const BASIC: &str = "client_secret_basic";
const POST: &str = "client_secret_post";
const NONE: &str = "none";

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Client {
    pub(super) id: String,
    /// One that registration gave. The config's is not stored.
    secret: Option<String>,
    sends_secret_in_body: bool,
    pub(super) issuer: String,
    pub(super) resource: String,
    token_endpoint: String,
    revocation_endpoint: Option<String>,
    is_private: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Tokens {
    pub(super) access: String,
    pub(super) refresh: Option<String>,
    /// Both in seconds since 1970.
    pub(super) issued_at: u64,
    pub(super) expires_at: Option<u64>,
}

pub(super) enum NotGranted {
    /// For good.
    Lapsed(String),
    Failed(String),
}

impl Client {
    /// The one that the config gives; or else the gateway's document; or else a new registration.
    pub(super) async fn at(
        provider: &Provider,
        settings: &OAuth,
        redirect: Option<&Url>,
        own_url: Option<&Url>,
    ) -> Result<Self, String> {
        let methods = provider.list("token_endpoint_auth_methods_supported");
        let offers = |method: &str| methods.iter().any(|it| it == method);
        let mut client = Self {
            id: settings.client_id.clone().unwrap_or_default(),
            secret: None,
            sends_secret_in_body: offers(POST) && !offers(BASIC),
            issuer: provider.issuer.clone(),
            resource: provider.resource.clone(),
            token_endpoint: provider.endpoint("token_endpoint")?.into(),
            revocation_endpoint: provider.endpoint("revocation_endpoint").ok().map(Into::into),
            is_private: provider.fetcher.is_private,
        };
        let Some(redirect) = redirect.filter(|_| settings.client_id.is_none()) else {
            return Ok(client);
        };
        let document = own_url.filter(|url| url.scheme() == "https").map(metadata_document);
        let lists_redirect = |it: &Value| {
            it["redirect_uris"]
                .as_array()
                .is_some_and(|all| all.contains(&redirect.as_str().into()))
        };
        if let Some(document) = document.filter(|it| {
            provider.says("client_id_metadata_document_supported") && lists_redirect(it)
        }) {
            return Ok(Self {
                id: document["client_id"].as_str().unwrap_or_default().to_owned(),
                ..client
            });
        }
        let endpoint = provider.endpoint("registration_endpoint").map_err(|why| {
            format!(
                "{why}; register a client there for {redirect}, and give it as `oauth.client_id`"
            )
        })?;
        let mut about = description(&[redirect]);
        about["token_endpoint_auth_method"] =
            [NONE, BASIC, POST].into_iter().find(|it| offers(it)).unwrap_or(NONE).into();
        about["application_type"] =
            if web::is_loopback(redirect) { "native" } else { "web" }.into();
        let fetched =
            provider.fetcher.send(&endpoint, |it| it.post(endpoint.clone()).json(&about)).await?;
        let id = fetched.body["client_id"].as_str().filter(|_| fetched.status.is_success());
        client.id = id
            .ok_or_else(|| {
                format!(
                    "its authorization server refused to register the gateway ({})",
                    fetched.refusal()
                )
            })?
            .to_owned();
        let method = fetched.body["token_endpoint_auth_method"].as_str();
        client.secret = fetched.body["client_secret"]
            .as_str()
            .filter(|it| !it.is_empty() && method != Some(NONE))
            .map(Into::into);
        client.sends_secret_in_body =
            method.map_or(client.sends_secret_in_body, |method| method == POST);
        Ok(client)
    }

    pub(super) async fn ask_for_tokens(
        &self,
        settings: &OAuth,
        grant: &[(&str, &str)],
    ) -> Result<Tokens, NotGranted> {
        let fields = [grant, &[("resource", &self.resource)]].concat();
        let fetched =
            self.post(&self.token_endpoint, settings, &fields).await.map_err(NotGranted::Failed)?;
        let text =
            |key: &str| fetched.body[key].as_str().filter(|it| !it.is_empty()).map(str::to_owned);
        let is_usable = |token: &String| {
            fetched.status.is_success() && token.bytes().all(|it| it.is_ascii_graphic())
        };
        let Some(access) = text("access_token").filter(is_usable) else {
            let secrets = grant
                .iter()
                .filter(|(key, _)| matches!(*key, "code" | "refresh_token"))
                .map(|it| it.1);
            let secrets = Secrets::of(secrets.chain(self.secret(settings)));
            let why = format!(
                "its authorization server gave no token ({})",
                secrets.mask(&fetched.refusal())
            );
            // Providers have their own words for a spent token. A client that the config gives can be mended there.
            let error =
                text("error").filter(|_| !fetched.status.is_server_error()).unwrap_or_default();
            let has_lapsed = error == "invalid_grant"
                || error.ends_with("_token")
                || error == "invalid_client" && settings.client_id.is_none();
            return Err(if has_lapsed { NotGranted::Lapsed(why) } else { NotGranted::Failed(why) });
        };
        let lasts =
            fetched.body["expires_in"].as_f64().or_else(|| text("expires_in")?.parse().ok());
        let expires_at =
            lasts.filter(|&it| it > 0.0).map(|it| unix_now().saturating_add(it as u64));
        Ok(Tokens { access, refresh: text("refresh_token"), issued_at: unix_now(), expires_at })
    }

    /// Says whether the authorization server has taken them back.
    pub(super) async fn revoke(&self, settings: &OAuth, tokens: &Tokens) -> bool {
        let Some(endpoint) = &self.revocation_endpoint else { return false };
        let token = tokens.refresh.as_ref().unwrap_or(&tokens.access);
        self.post(endpoint, settings, &[("token", token)])
            .await
            .is_ok_and(|it| it.status.is_success())
    }

    fn secret<'a>(&'a self, settings: &'a OAuth) -> Option<&'a str> {
        self.secret.as_deref().or(settings.client_secret.as_ref().map(|it| &*it.0))
    }

    async fn post(
        &self,
        endpoint: &str,
        settings: &OAuth,
        fields: &[(&str, &str)],
    ) -> Result<Fetched, String> {
        let url = Url::parse(endpoint).map_err(|error| error.to_string())?;
        let assertion =
            settings.private_key.as_ref().map(|key| self.assertion(&key.0)).transpose()?;
        let (secret, mut fields) = (self.secret(settings), fields.to_vec());
        let in_header = secret.filter(|_| !self.sends_secret_in_body);
        fields.extend(in_header.is_none().then_some(("client_id", &*self.id)));
        fields.extend(secret.filter(|_| in_header.is_none()).map(|it| ("client_secret", it)));
        if let Some(assertion) = &assertion {
            let kind = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
            fields.extend([("client_assertion_type", kind), ("client_assertion", assertion)]);
        }
        let body = Serializer::new(String::new()).extend_pairs(fields).finish();
        let request = |client: &reqwest::Client| {
            let request = client
                .post(url.clone())
                .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
                .body(body);
            in_header.into_iter().fold(request, |it, secret| as_client(it, &self.id, secret))
        };
        Fetcher::known(self.is_private).send(&url, request).await
    }

    /// RFC 7523
    fn assertion(&self, pem: &str) -> Result<String, String> {
        let claims = json!({
            "iss": self.id, "sub": self.id, "aud": self.issuer,
            "iat": unix_now(), "exp": unix_now() + ASSERTION_SECONDS, "jti": unguessable(),
        });
        let keys = [
            (Algorithm::ES256, EncodingKey::from_ec_pem(pem.as_bytes())),
            (Algorithm::RS256, EncodingKey::from_rsa_pem(pem.as_bytes())),
            (Algorithm::EdDSA, EncodingKey::from_ed_pem(pem.as_bytes())),
        ];
        let sign = |(kind, key): (_, Result<_, _>)| {
            jsonwebtoken::encode(&Header::new(kind), &claims, &key.ok()?).ok()
        };
        keys.into_iter().find_map(sign).ok_or_else(|| {
            "its `private_key` must be a P-256, RSA or Ed25519 key, in PKCS#8 PEM".to_owned()
        })
    }
}

impl From<NotGranted> for String {
    fn from(not_granted: NotGranted) -> Self {
        let (NotGranted::Lapsed(why) | NotGranted::Failed(why)) = not_granted;
        why
    }
}

pub(crate) fn login_redirect(port: u16) -> Url {
    format!("http://127.0.0.1:{port}/callback").parse().expect("it is a URL")
}

/// For the gateway whose `/mcp` is `own_url`.
pub(crate) fn metadata_document(own_url: &Url) -> Value {
    let beside = |path| own_url.join(path).unwrap_or_else(|_| own_url.clone());
    let mut document = description(&[&beside(CALLBACK_PATH), &login_redirect(LOGIN_PORT)]);
    document["client_id"] = beside(DOCUMENT_PATH).as_str().into();
    document
}

fn description(redirects: &[&Url]) -> Value {
    json!({
        "client_name": "rappmcp",
        "redirect_uris": Value::from_iter(redirects.iter().map(|it| it.as_str())),
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": NONE,
    })
}

//! Signs a person in to the console through an issuer, by authorization code with PKCE.
//!
//! The page keeps the attempt, so any replica can finish it. The gateway speaks to the issuer for
//! it, so the page needs to reach no other address.

use std::collections::HashMap;
use std::time::Duration;

use axum::body::Body;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::http::header::{ACCEPT, CONTENT_TYPE};
use reqwest::RequestBuilder;
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{Mutex, Semaphore};
use tokio::time::Instant;
use url::form_urlencoded::Serializer;

use super::Shared;
use super::reply::{Refusal, Reply, as_json, from_json};
use crate::config::{Config, Issuer, console_url};
use crate::identity::discovery::{self, FETCH_TIMEOUT, MAX_DOCUMENT_BYTES, private_channel};
use crate::sys::incoming::host_of;
use crate::sys::oauth::{self, unguessable};
use crate::sys::web;

/// Anyone can begin a sign-in, and must not make us flood the issuer.
const KNOWN_FOR: Duration = Duration::from_secs(3600);
const FAILED_FOR: Duration = Duration::from_secs(5);
const MAX_KNOWN: usize = 32;
static EXCHANGES: Semaphore = Semaphore::const_new(4);

#[derive(Default)]
pub(super) struct Providers(Mutex<HashMap<Key, Known>>);

/// The issuer, the client that the config names, and the console's address.
type Key = (String, Option<String>, String);
type Known = (Instant, Result<Provider, String>);

#[derive(Clone)]
struct Provider {
    authorization_endpoint: String,
    token_endpoint: String,
    client_id: String,
}

#[derive(Deserialize)]
struct Start {
    issuer: String,
}

#[derive(Deserialize)]
struct Finish {
    issuer: String,
    /// Each replica that registers itself has its own.
    client_id: String,
    verifier: String,
    code: String,
}

pub(super) async fn ways(State(admin): Shared) -> Reply {
    let config = admin.gateway.catalog.config();
    let names = issuers(&config).map(|it| &it.name).filter(|_| admin.links.is_none());
    Ok(as_json(&json!({ "is_local": admin.links.is_some(), "issuers": Vec::from_iter(names) })))
}

pub(super) async fn start(State(admin): Shared, headers: HeaderMap, body: Body) -> Reply {
    let Start { issuer } = from_json(body, r#"{"issuer": "URL"}"#).await?;
    let config = admin.gateway.catalog.config();
    let (issuer, endpoint) = (named(&config, &issuer)?, endpoint(&config, &headers));
    let provider = admin.providers.get(issuer, &console_url(&endpoint)).await?;
    let (state, verifier) = (unguessable(), unguessable());
    let scope = Some(config.http.scopes.join(" ")).filter(|it| !it.is_empty());
    let mut url =
        private_channel(&provider.authorization_endpoint).map_err(Refusal::unavailable)?;
    url.query_pairs_mut()
        .append_pair("response_type", "code")
        .append_pair("client_id", &provider.client_id)
        .append_pair("redirect_uri", &console_url(&endpoint))
        .append_pair("scope", scope.as_deref().unwrap_or("openid"))
        .append_pair("state", &state)
        .append_pair("code_challenge", &oauth::code_challenge(&verifier))
        .append_pair("code_challenge_method", "S256")
        .extend_pairs(resource(issuer, &endpoint).map(|it| ("resource", it)));
    Ok(as_json(&json!({
        "url": url.as_str(), "state": state, "verifier": verifier, "client_id": provider.client_id,
    })))
}

pub(super) async fn finish(State(admin): Shared, headers: HeaderMap, body: Body) -> Reply {
    let asked: Finish = from_json(body, "the console sends").await?;
    let config = admin.gateway.catalog.config();
    let (issuer, endpoint) = (named(&config, &asked.issuer)?, endpoint(&config, &headers));
    let provider = admin.providers.get(issuer, &console_url(&endpoint)).await?;
    let form = Serializer::new(String::new())
        .append_pair("grant_type", "authorization_code")
        .append_pair("code", &asked.code)
        .append_pair("code_verifier", &asked.verifier)
        .append_pair("redirect_uri", &console_url(&endpoint))
        .append_pair("client_id", issuer.console_client_id.as_ref().unwrap_or(&asked.client_id))
        .extend_pairs(resource(issuer, &endpoint).map(|it| ("resource", it)))
        .finish();
    let _turn = EXCHANGES
        .try_acquire()
        .map_err(|_| Refusal::unavailable("too many sign in at once; try again"))?;
    let answer = post(&provider.token_endpoint, |request| {
        let request = request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form);
        match &issuer.console_secret {
            Some(secret) => oauth::as_client(request, &provider.client_id, secret.expose_secret()),
            None => request,
        }
    });
    let answer = answer.await.map_err(Refusal::unknown_person)?;
    let token = answer["access_token"].as_str().unwrap_or_default();
    // Only a token that is good here is handed on.
    admin.admit(token).await?;
    Ok(as_json(&json!({ "token": token })))
}

impl Providers {
    async fn get(&self, issuer: &Issuer, console: &str) -> Result<Provider, Refusal> {
        let key = (issuer.name.clone(), issuer.console_client_id.clone(), console.to_owned());
        let mut known = self.0.lock().await;
        known.retain(|_, (at, found)| {
            at.elapsed() < if found.is_ok() { KNOWN_FOR } else { FAILED_FOR }
        });
        if !known.contains_key(&key) {
            if known.len() >= MAX_KNOWN {
                return Err(Refusal::unavailable(
                    "the console is reached by too many names; set `public_url`",
                ));
            }
            let found = Provider::of(issuer, console).await;
            known.insert(key.clone(), (Instant::now(), found));
        }
        known[&key].1.clone().map_err(Refusal::unavailable)
    }
}

impl Provider {
    async fn of(issuer: &Issuer, console: &str) -> Result<Self, String> {
        let found = discovery::discover(&issuer.name).await?;
        let endpoints = found.authorization_endpoint.zip(found.token_endpoint);
        let (authorization_endpoint, token_endpoint) =
            endpoints.ok_or("that issuer signs no person in; use a token")?;
        let client_id = match &issuer.console_client_id {
            Some(named) => named.clone(),
            None => register(found.registration_endpoint, console).await.map_err(|why| {
                format!(
                    "the console cannot register itself ({why}); register a client with the \
                     redirect URI {console}, and set the issuer's `console_client_id`"
                )
            })?,
        };
        Ok(Self { authorization_endpoint, token_endpoint, client_id })
    }
}

async fn register(endpoint: Option<String>, console: &str) -> Result<String, String> {
    let client = json!({
        "client_name": "rappmcp console", "redirect_uris": [console], "response_types": ["code"],
        "grant_types": ["authorization_code"], "token_endpoint_auth_method": "none",
    });
    let answer =
        post(&endpoint.ok_or("the issuer has no such service")?, |it| it.json(&client)).await?;
    answer["client_id"]
        .as_str()
        .map(Into::into)
        .ok_or_else(|| "the issuer gave no `client_id`".into())
}

async fn post(
    url: &str,
    fill: impl FnOnce(RequestBuilder) -> RequestBuilder,
) -> Result<Value, String> {
    private_channel(url)?;
    let exchange = async {
        let client = web::build(web::client_for(url).timeout(FETCH_TIMEOUT)).await?;
        let response = fill(client.post(url).header(ACCEPT, "application/json")).send().await?;
        Ok::<_, web::WebError>((response.status(), web::body(response, MAX_DOCUMENT_BYTES).await?))
    };
    let (status, body) =
        exchange.await.map_err(|why| format!("the issuer cannot be reached: {why}"))?;
    let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
    if status.is_success() {
        return Ok(answer);
    }
    let why = answer["error_description"]
        .as_str()
        .or(answer["error"].as_str())
        .unwrap_or(status.as_str());
    Err(format!("the issuer refused: {}", oauth::quoted(why, None)))
}

fn issuers(config: &Config) -> impl Iterator<Item = &Issuer> {
    let signs_in = |it: &&Issuer| {
        it.is_on_the_web() && (it.publishes_keys() || it.console_client_id.is_some())
    };
    config.auth.issuers.iter().filter(signs_in)
}

fn named<'a>(config: &'a Config, name: &str) -> Result<&'a Issuer, Refusal> {
    issuers(config)
        .find(|it| it.name == name)
        .ok_or_else(|| Refusal::not_found("there is no such issuer"))
}

fn endpoint(config: &Config, headers: &HeaderMap) -> String {
    let reached = || host_of(headers).map(|host| format!("{host}mcp"));
    config.http.public_url.clone().or_else(reached).unwrap_or_default()
}

/// An issuer whose audiences are no URLs, as Entra's are, goes by the scope instead.
fn resource<'a>(issuer: &'a Issuer, endpoint: &str) -> Option<&'a String> {
    let mut urls = issuer.audience.iter().filter(|it| it.starts_with("http"));
    urls.clone().find(|it| *it == endpoint).or_else(|| urls.next())
}

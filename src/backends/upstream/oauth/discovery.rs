//! Finds the authorization server of an MCP server: RFC 9728, then RFC 8414 or OpenID discovery.

use reqwest::header::ACCEPT;
use serde_json::{Value, json};
use url::Url;

use super::Challenge;
use super::fetch::Fetcher;
use crate::backends::upstream::greeting::{MODERN, introduce};
use crate::backends::upstream::rpc::Request;
use crate::config::{OAuth, Remote};
use crate::sys::oauth::quoted;
use crate::sys::web;

pub(super) struct Provider {
    pub(super) fetcher: Fetcher,
    /// What tokens are asked for.
    pub(super) resource: String,
    /// Those that the server asks for.
    pub(super) scopes: Vec<String>,
    pub(super) issuer: String,
    metadata: Value,
}

impl Provider {
    pub(super) async fn of(remote: &Remote, settings: &OAuth) -> Result<Self, String> {
        let (server, mut fetcher) = (&remote.url, Fetcher::beside(&remote.url).await);
        let challenge = challenge_of(remote, &fetcher).await?;
        let named = challenge.metadata.as_deref().and_then(|it| server.join(it).ok());
        let usual =
            [server.path(), "/"].map(|path| well_known(server, "oauth-protected-resource", path));
        let about = first_of(&fetcher, named.into_iter().chain(usual)).await?.unwrap_or_default();

        let resource = about["resource"].as_str().map_or_else(|| canonical(server), str::to_owned);
        if !covers(&resource, server) {
            return Err(format!(
                "its metadata is about another resource, {}",
                quoted(&resource, None)
            ));
        }
        // Before 2025-06-18 a server was its own authorization server.
        let mut issuers = texts(&about["authorization_servers"]);
        issuers.extend(issuers.is_empty().then(|| server.origin().ascii_serialization()));
        let issuer = settings.issuer.as_ref().unwrap_or(&issuers[0]);
        let at = secure(issuer, "issuer")?;
        let (oauth, openid) = ("oauth-authorization-server", "openid-configuration");
        let appended =
            at.join(&format!("{}/.well-known/{openid}", at.path().trim_end_matches('/')));
        let places = [oauth, openid]
            .map(|name| well_known(&at, name, at.path()))
            .into_iter()
            .chain(appended.ok());
        // Whoever names an issuer in the config has chosen it.
        fetcher.is_private |= settings.issuer.is_some();
        let metadata = first_of(&fetcher, places).await?.ok_or_else(|| {
            format!("{} publishes no OAuth metadata; if the server takes a key, use `headers` or `bearer_env`", quoted(issuer, None))
        })?;
        // Libraries differ on the slash that ends a bare origin.
        let own = metadata["issuer"]
            .as_str()
            .filter(|own| own.trim_end_matches('/') == issuer.trim_end_matches('/'));
        let issuer = own
            .ok_or_else(|| format!("the metadata of {} is another issuer's", quoted(issuer, None)))?
            .to_owned();
        let scopes = Some(challenge.scopes)
            .filter(|it| !it.is_empty())
            .unwrap_or_else(|| texts(&about["scopes_supported"]));
        Ok(Self { fetcher, resource, scopes, issuer, metadata })
    }

    pub(super) fn endpoint(&self, name: &str) -> Result<Url, String> {
        let text = self.metadata[name]
            .as_str()
            .ok_or_else(|| format!("its authorization server has no {name}"))?;
        secure(text, name)
    }

    pub(super) fn says(&self, flag: &str) -> bool {
        self.metadata[flag] == true
    }

    pub(super) fn list(&self, name: &str) -> Vec<String> {
        texts(&self.metadata[name])
    }

    pub(super) fn lists(&self, name: &str, item: &str) -> bool {
        self.list(name).iter().any(|it| it == item)
    }
}

/// Its own request, so that all that discovery reads comes from the addresses that were checked.
async fn challenge_of(remote: &Remote, fetcher: &Fetcher) -> Result<Challenge, String> {
    let mut list = Request::new("tools/list", Value::Null, tokio::time::Instant::now());
    introduce(&mut list, json!({}));
    let body = json!({ "jsonrpc": "2.0", "id": 1, "method": list.method, "params": list.params });
    let probe = |client: &reqwest::Client| {
        let request =
            client.post(remote.url.clone()).header(ACCEPT, "application/json, text/event-stream");
        let request =
            request.header("mcp-protocol-version", MODERN).header("mcp-method", list.method);
        let fixed = remote.headers.iter().filter(|it| !it.is_written || !it.value.0.contains('{'));
        fixed.fold(request, |request, it| request.header(&it.name, &it.value.0)).json(&body)
    };
    let fetched = fetcher.send(&remote.url, probe).await?;
    Ok(Challenge::of(fetched.status, &fetched.headers))
}

async fn first_of(
    fetcher: &Fetcher,
    places: impl Iterator<Item = Url>,
) -> Result<Option<Value>, String> {
    let mut tried = Vec::new();
    for place in places {
        if !tried.contains(&place) {
            tried.push(place.clone());
            if let Some(found) = fetcher.get(place).await? {
                return Ok(Some(found));
            }
        }
    }
    Ok(None)
}

fn well_known(of: &Url, name: &str, path: &str) -> Url {
    let mut url = of.clone();
    url.set_path(&format!("/.well-known/{name}{}", path.trim_end_matches('/')));
    url.set_query(None);
    url
}

/// With no query, which may hold a key.
fn canonical(server: &Url) -> String {
    let path = Some(server.path()).filter(|&path| path != "/").unwrap_or_default();
    format!("{}{path}", server.origin().ascii_serialization())
}

fn covers(resource: &str, server: &Url) -> bool {
    let folder = |url: &Url| format!("{}/", url.path().trim_end_matches('/'));
    Url::parse(resource)
        .is_ok_and(|it| it.origin() == server.origin() && folder(server).starts_with(&folder(&it)))
}

fn secure(text: &str, what: &str) -> Result<Url, String> {
    let url = Url::parse(text).ok().filter(web::is_private_channel);
    url.ok_or_else(|| format!("its {what}, {}, is not an https:// URL", quoted(text, None)))
}

fn texts(list: &Value) -> Vec<String> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).map(Into::into).collect()
}

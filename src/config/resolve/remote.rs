//! The keys of a server that is reached by its URL.

use std::collections::BTreeMap;

use reqwest::header::HeaderName;
use serde_json::json;
use toml::Spanned;
use url::Url;

use super::Resolver;
use super::outside::Gathered;
use crate::config::file::{OAuthTable, OutsideTable, ServerTable, TextOr};
use crate::config::values::WebUrl;
use crate::config::{Concealed, Endpoint, Grant, Header, OAuth, Per, Remote, Span, is_own_header};
use crate::model::call_variables::CALLER_TOKEN;
use crate::model::names::ServerName;
use crate::sys::digest::json_sha256;
use crate::sys::web;

impl Resolver<'_, '_> {
    pub(super) fn remote(
        &mut self,
        name: &ServerName,
        written: &Spanned<TextOr<OutsideTable>>,
        table: &ServerTable,
        gathered: &mut Gathered,
    ) -> Option<Endpoint> {
        let headers = table.headers.iter().flatten();
        let headers = headers.filter_map(|(name, value)| self.header(name, value, gathered));
        let headers: Vec<_> = headers.collect();
        let oauth = table.oauth.as_ref().zip(table.oauth());
        let oauth = oauth.map(|(setting, table)| self.oauth(setting.span(), table, gathered));
        let key = Spanned::new(written.span(), "url".to_owned());
        let Some(mut text) = self.text_or_outside(&key, written.get_ref(), gathered) else {
            return Some(Endpoint::Incomplete);
        };
        let is_written = written.get_ref().table().is_none();
        if is_written {
            text = text.replace("{tenant}", self.paths.tenant.as_str());
        }
        let url = text.parse().map_err(|why| format!("`url`: {why}")).and_then(|WebUrl(url, _)| {
            mistake(&url, table).map_or(Ok(url), |mistake| Err(mistake.to_owned()))
        });
        let url = match url {
            Ok(url) => url,
            Err(why) if is_written => return self.refuse(written.span(), &why),
            // The value may be one tenant's, and must not stop the others.
            Err(why) => {
                gathered.problems.push(Spanned::new(written.span(), why));
                return Some(Endpoint::Incomplete);
            }
        };
        let has_secret = table.bearer_env.is_some() || table.values_from_outside().next().is_some();
        let warning = format!("[servers.{name}] sends its token unencrypted; use https://");
        let warning = Spanned::new(written.span(), warning);
        if (has_secret || oauth.is_some())
            && !web::is_private_channel(&url)
            && !self.warnings.contains(&warning)
        {
            self.warnings.push(warning);
        }
        // Without its secret, a renewal could only be refused.
        let wants_proof =
            table.oauth().is_some_and(|it| it.client_secret.is_some() || it.private_key.is_some());
        if wants_proof
            && oauth
                .as_ref()
                .is_some_and(|it| it.client_secret.is_none() && it.private_key.is_none())
        {
            return Some(Endpoint::Incomplete);
        }
        let bearer_env = table.bearer_env.clone();
        Some(Endpoint::Url(Remote { url, bearer_env, headers, oauth }.into()))
    }

    fn refuse<T>(&mut self, span: Span, why: &str) -> Option<T> {
        self.report.add(span, why);
        None
    }

    /// One whose value is not set is left out.
    fn header(
        &mut self,
        name: &Spanned<String>,
        written: &TextOr<OutsideTable>,
        gathered: &mut Gathered,
    ) -> Option<Header> {
        let Ok(parsed) = HeaderName::try_from(name.get_ref()) else {
            return self.refuse(name.span(), "`headers`: a name may hold letters, digits and `-`");
        };
        if is_own_header(parsed.as_str()) {
            let why = format!("`headers`: the gateway sets {name} itself; leave it out");
            return self.refuse(name.span(), &why);
        }
        let value = self.text_or_outside(name, written, gathered)?.trim().to_owned();
        if value.contains(char::is_control) {
            let why = format!("`headers`: the value of {name} must be one line of text");
            gathered.problems.push(Spanned::new(name.span(), why));
            return None;
        }
        let (name, is_written) = (parsed.to_string(), written.table().is_none());
        Some(Header { name, value: Concealed(value), is_written })
    }

    fn oauth(&mut self, span: Span, table: &OAuthTable, gathered: &mut Gathered) -> OAuth {
        let (per, grant) = (table.per.unwrap_or_default(), table.grant.unwrap_or_default());
        let proofs =
            usize::from(table.client_secret.is_some()) + usize::from(table.private_key.is_some());
        let mut scopes = table.scopes.iter().flatten();
        let mistake = match grant {
            _ if proofs > 1 => Some("give `client_secret` or `private_key`, not both"),
            _ if proofs > 0 && table.client_id.is_none() => Some("its secret needs a `client_id`"),
            _ if scopes.any(|it| it.is_empty() || it.contains(char::is_whitespace)) => {
                Some("give each of `scopes` a string of its own")
            }
            Grant::ClientCredentials if proofs == 0 => {
                Some("client credentials need `client_id`, and `client_secret` or `private_key`")
            }
            Grant::ClientCredentials if per == Per::Subject => {
                Some("client credentials are no subject's; leave out `per`")
            }
            _ => None,
        };
        mistake.inspect(|why| self.report.add(span.clone(), format!("`oauth`: {why}")));
        let mut fetch = |key: &str, value: Option<&TextOr<OutsideTable>>| {
            let key = Spanned::new(span.clone(), key.to_owned());
            self.text_or_outside(&key, value?, gathered).map(Concealed)
        };
        OAuth {
            per,
            grant,
            scopes: table.scopes.clone(),
            client_id: table.client_id.clone(),
            client_secret: fetch("client_secret", table.client_secret.as_ref()),
            private_key: fetch(
                "private_key",
                table.private_key.clone().map(TextOr::Table).as_ref(),
            ),
            issuer: table.issuer.clone(),
        }
    }
}

fn mistake(url: &Url, table: &ServerTable) -> Option<&'static str> {
    let is_authorization =
        |name: &Spanned<String>| name.get_ref().eq_ignore_ascii_case("authorization");
    let has_header = table.headers.iter().flat_map(BTreeMap::keys).any(is_authorization);
    let ways_in = [has_header, table.bearer_env.is_some(), table.oauth().is_some()];
    Some(if table.env.is_some() || table.pass_env.is_some() {
        "`env` and `pass_env` go with `command`; a URL gets a token through `bearer_env`"
    } else if table.idle_timeout.is_some() {
        "`idle_timeout` goes with `command`; a URL has no process to stop"
    } else if table.cwd.is_some() {
        "`cwd` goes with `command`; a URL has no process to start"
    } else if !url.username().is_empty() || url.password().is_some() {
        "`url` cannot hold a user or a password; name a variable with `bearer_env`"
    } else if table.bearer_env.as_deref() == Some(CALLER_TOKEN) {
        "`bearer_env` cannot be the caller's own token; give the server a token of its own"
    } else if ways_in.into_iter().filter(|&it| it).count() > 1 {
        "`bearer_env`, `oauth` and an Authorization header each set that header; keep one"
    } else {
        return None;
    })
}

pub(super) fn credentials_sha256(table: &ServerTable) -> BTreeMap<String, String> {
    let headers = table.headers.iter().flatten();
    let headers = headers.map(|(name, value)| (format!("the header {name}"), json!(value)));
    let oauth = table.oauth().map(|it| {
        let client = json!([it.client_id, it.client_secret, it.private_key, it.issuer]);
        (
            "OAuth".to_owned(),
            json!([it.per.unwrap_or_default(), it.grant.unwrap_or_default(), it.scopes, client]),
        )
    });
    headers.chain(oauth).map(|(name, written)| (name, json_sha256(written))).collect()
}

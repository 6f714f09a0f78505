//! A server that a client reaches by its URL.

use serde_json::Value;
use toml_edit::{Array, InlineTable, Table};

use super::secrets::Doubt;
use super::server::{Draft, text_of, words_of};
use super::values::{Slot, variables_in};
use crate::config::is_own_header;

pub(super) const URL_KEYS: [&str; 3] = ["httpUrl", "url", "serverUrl"];
const URL: Slot<'_> = Slot {
    label: "its URL",
    name: "url",
    is_variable: false,
    workspace: ".",
    doubt: Doubt::Little,
};
const NO_SSE: &str = "it speaks the deprecated SSE transport. Most such servers have a Streamable HTTP \
                      address too, often ending in /mcp; docs/reference/servers.md has a bridge for the rest";

impl Draft<'_> {
    pub(super) fn remote(&mut self, transport: &str) -> Result<(), String> {
        let url = self.text(&URL_KEYS).ok_or("it has neither a `command` nor a `url`")?;
        if transport == "sse" {
            return Err(NO_SSE.to_owned());
        }
        let mut headers = self.pairs(&["headers", "http_headers"]);
        let by_variable = self.pairs(&["env_http_headers"]).into_iter();
        headers.extend(by_variable.map(|(name, variable)| (name, format!("${{{variable}}}"))));
        let token = self
            .text(&["bearer_token_env_var"])
            .map(|it| format!("${{{it}}}"))
            .or(self.text(&["bearer_token"]));
        headers.extend(token.map(|token| ("Authorization".to_owned(), format!("Bearer {token}"))));
        self.address(&url, headers)
    }

    /// `mcp-remote` only carries stdio to a URL, which the gateway reaches by itself.
    pub(super) fn bridged(
        &mut self,
        arguments: &[String],
        env: &[(String, String)],
    ) -> Result<(), String> {
        let url = arguments
            .iter()
            .find(|it| it.starts_with("http"))
            .ok_or("its mcp-remote has no URL")?;
        if arguments.iter().any(|it| it == "sse-only") {
            return Err(NO_SSE.to_owned());
        }
        // In one pass, since values that name one another could double again and again.
        let fill = |text: &str| {
            let filled = |piece: &str| {
                let (before, name) = piece.strip_suffix('}')?.rsplit_once("${")?;
                env.iter().find(|it| it.0 == name).map(|(_, value)| format!("{before}{value}"))
            };
            String::from_iter(
                text.split_inclusive('}').map(|it| filled(it).unwrap_or_else(|| it.to_owned())),
            )
        };
        let headers = arguments
            .windows(2)
            .filter(|pair| pair[0] == "--header")
            .filter_map(|pair| pair[1].split_once(':'));
        self.remark("the gateway reaches its URL itself, in place of mcp-remote");
        self.address(
            &fill(url),
            headers.map(|(name, it)| (name.trim().to_owned(), fill(it.trim()))).collect(),
        )
    }

    fn address(&mut self, url: &str, headers: Vec<(String, String)>) -> Result<(), String> {
        if url.split('?').next().is_some_and(|it| it.trim_end_matches('/').ends_with("/sse")) {
            return Err(NO_SSE.to_owned());
        }
        let written = self.value(url.trim(), URL);
        let is_open = written.as_str().is_some_and(|it| it.starts_with("https://"));
        self.set("url", written);
        let mut table = Table::new();
        table.set_dotted(true);
        for (name, text) in headers {
            let (label, lower) = (&format!("the header {name}"), name.to_lowercase());
            // Without its `Host` it might be another server, so the config refuses that one.
            if is_own_header(&lower) && lower != "host" {
                continue;
            }
            let short =
                if lower == "authorization" { "token" } else { lower.trim_start_matches("x-") };
            table[&name] =
                self.value(&text, Slot { label, name: short, doubt: Doubt::Much, ..URL }).into();
        }
        let has_token = table.iter().any(|(name, _)| name.eq_ignore_ascii_case("authorization"));
        let may_have_key = table.iter().any(|(_, it)| it.is_inline_table());
        self.server.table["headers"] = table.into();
        match self
            .take(&["oauth", "auth"])
            .or(self.take(&["scopes"]).map(|it| serde_json::json!({ "scopes": it })))
        {
            Some(oauth) if oauth == false || oauth["enabled"] == false => return Ok(()),
            Some(_) if has_token => {
                self.remark("`oauth` is not carried over, since it has an Authorization header");
                return Ok(());
            }
            Some(oauth) => self.oauth(&oauth),
            None if is_open && !has_token && !may_have_key => self.set("oauth", true),
            None => return Ok(()),
        }
        self.remark(format!("if it needs a sign-in, run `rappmcp login {}`", self.name));
        Ok(())
    }

    fn oauth(&mut self, oauth: &Value) {
        let first = |keys: &[&str]| keys.iter().find_map(|key| oauth.get(key));
        let keys = oauth.as_object().into_iter().flat_map(|it| it.keys());
        let is_taken = |key: &str| {
            ["client", "scope", "enabled"].iter().any(|it| key.to_lowercase().starts_with(it))
        };
        for key in keys.filter(|key| !is_taken(key)) {
            self.remark(format!("`oauth.{key:.40}` is not carried over"));
        }
        let mut table = InlineTable::new();
        if let Some(id) = first(&["clientId", "client_id", "CLIENT_ID"]).and_then(text_of) {
            if !variables_in(&id).is_empty() {
                self.remark("its OAuth client is named by a variable, and is not carried over; write `oauth.client_id` out");
                return self.set("oauth", true);
            }
            table.insert("client_id", id.into());
            if let Some(secret) =
                first(&["clientSecret", "client_secret", "CLIENT_SECRET"]).and_then(text_of)
            {
                let slot = Slot { label: "its client's secret", name: "client_secret", ..URL };
                table.insert("client_secret", self.value(&secret, slot));
            }
        }
        if let Some(scopes) = first(&["scopes", "scope"]).map(words_of) {
            table.insert(
                "scopes",
                Array::from_iter(scopes.iter().flat_map(|it| it.split_whitespace())).into(),
            );
        }
        self.set(
            "oauth",
            if table.is_empty() { true.into() } else { toml_edit::Value::from(table) },
        );
    }
}

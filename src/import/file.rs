//! Finds the servers in a client's file, whichever client's keys it uses.

use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use bytesize::ByteSize;
use jsonc_parser::ParseOptions;
use serde_json::{Map, Value};

use crate::sys::files;
use crate::sys::json::has_more_values;

const MAX_SIZE: ByteSize = ByteSize::mib(16);
const MAX_VALUES: usize = 250_000;
const MAX_SERVERS: usize = 256;
/// The more exact comes first.
const LISTS: [&str; 5] = ["/mcpServers", "/mcp_servers", "/servers", "/mcp/servers", "/mcp"];

pub(crate) fn read(path: &Path) -> anyhow::Result<Map<String, Value>> {
    let shown = path.display();
    let text = files::read_text(path, MAX_SIZE).with_context(|| format!("cannot read {shown}"))?;
    ensure!(
        !has_more_values(text.as_bytes(), MAX_VALUES),
        "{shown} holds over {MAX_VALUES} values, the limit; copy its servers to a file of their own"
    );
    servers_in(&text, path)
}

/// No error quotes the file, which may hold secrets.
pub(super) fn servers_in(text: &str, path: &Path) -> anyhow::Result<Map<String, Value>> {
    let shown = path.display();
    let is_toml = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("toml"));
    let document = if is_toml { toml(text) } else { json(text) };
    let document =
        document.map_err(|(line, why)| anyhow!("{shown}:{line}: {why}; correct the file"))?;

    let lists = LISTS.iter().filter_map(|&at| Some((at, document.pointer(at)?)));
    let mut servers = Map::new();
    for (at, list) in lists {
        let key = at.rsplit('/').next().unwrap_or_default();
        let line = || text.lines().position(|it| it.contains(key)).map_or(1, |it| it + 1);
        let list = list.as_object().with_context(|| {
            format!("{shown}:{}: `{key}` must hold the servers by their names", line())
        })?;
        // Other clients keep settings under `mcp`.
        let named = list.iter().filter(|(_, entry)| at != "/mcp" || is_server(entry));
        for (name, entry) in named {
            servers.entry(name).or_insert_with(|| entry.clone());
        }
    }
    if servers.is_empty() {
        // A plugin's file has no key around them.
        let all = document.as_object().into_iter().flatten();
        servers.extend(
            all.filter(|(_, it)| is_server(it)).map(|(name, it)| (name.clone(), it.clone())),
        );
    }
    ensure!(
        !servers.is_empty(),
        "{shown}:1: it lists no server under `mcpServers`, `servers`, `mcp_servers` or `mcp`; name a client's MCP config"
    );
    ensure!(
        servers.len() <= MAX_SERVERS,
        "{shown} lists over {MAX_SERVERS} servers, the limit; split it"
    );
    for (name, entry) in &mut servers {
        entry.as_object_mut().into_iter().for_each(|entry| restrict(name, entry, &document));
    }
    Ok(servers)
}

/// Gemini and opencode switch servers and tools off at the top of their files.
fn restrict(name: &str, entry: &mut Map<String, Value>, document: &Value) {
    let names = |key| document["mcp"][key].as_array().map(|all| all.contains(&name.into()));
    let switches = document["tools"].as_object().into_iter().flatten();
    let off =
        switches.filter(|(_, is_on)| **is_on == false).filter_map(|(it, _)| it.strip_prefix(name));
    let (whole, tools): (Vec<_>, Vec<_>) = off.partition(|rest| matches!(*rest, "*" | "_*"));
    if names("excluded") == Some(true) || names("allowed") == Some(false) || !whole.is_empty() {
        entry.insert("disabled".to_owned(), true.into());
    }
    let tools = tools.into_iter().filter_map(|rest| rest.strip_prefix('_'));
    entry.entry("disabledTools").or_insert(tools.collect());
}

fn is_server(entry: &Value) -> bool {
    super::remote::URL_KEYS.iter().chain(&["command"]).any(|key| entry.get(key).is_some())
}

fn json(text: &str) -> Result<Value, (usize, String)> {
    let options = ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        ..ParseOptions::default()
    };
    let parsed = jsonc_parser::parse_to_serde_value(text, &options);
    parsed.map_err(|error| (error.line_display(), format!("this is not JSON ({})", error.kind())))
}

fn toml(text: &str) -> Result<Value, (usize, String)> {
    let table: toml::Table = toml::from_str(text).map_err(|error| {
        let before = &text[..error.span().map_or(0, |span| text.floor_char_boundary(span.start))];
        (before.matches('\n').count() + 1, format!("this is not TOML ({})", error.message()))
    })?;
    Ok(serde_json::json!(table))
}

//! What a server offers, as it lists it.

use std::collections::HashSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::connection::Connection;
use super::error::{ConnectionError, Failure, Kind, RpcError};
use crate::sys::digest::sha256;
use crate::sys::json::length_within;
use crate::sys::lane::Lane;

const MAX_ITEMS: usize = 10_000;
const MAX_BYTES: usize = 16 << 20;
const MAX_INSTRUCTIONS: usize = 64 << 10;

/// Each item is loose JSON, so that one bad definition does not cost the others. It outlasts the
/// connection.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Listing {
    pub(crate) tools: Arc<[Value]>,
    pub(crate) library: Arc<Library>,
    /// Why the server is down, if it is.
    #[serde(skip)]
    pub(crate) error: Option<String>,
    /// Whether that is only for want of a sign-in.
    #[serde(skip)]
    pub(crate) is_signed_out: bool,
    /// Whether the first attempt to start it is over.
    #[serde(skip)]
    pub(crate) tried: bool,
}

/// All but the tools.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Library {
    pub(super) instructions: Option<String>,
    pub(super) prompts: Vec<Value>,
    pub(super) has_resources: bool,
    /// These are its users' data, and are not kept for the next run.
    #[serde(skip)]
    pub(super) resources: Vec<Value>,
    pub(super) templates: Vec<Value>,
    /// Each continues the words "the server".
    #[serde(skip)]
    pub(super) problems: Vec<String>,
}

#[derive(Clone, Copy)]
struct List {
    method: &'static str,
    key: &'static str,
    /// The field that tells its items apart.
    name: &'static str,
}

const TOOLS: List = List { method: "tools/list", key: "tools", name: "name" };
const PROMPTS: List = List { method: "prompts/list", key: "prompts", name: "name" };
const RESOURCES: List = List { method: "resources/list", key: "resources", name: "uri" };
const TEMPLATES: List =
    List { method: "resources/templates/list", key: "resourceTemplates", name: "uriTemplate" };

impl Connection {
    /// Not every server that has tools says so, and one that has none may refuse to list them.
    pub(super) async fn tools(&self) -> Result<Vec<Value>, ConnectionError> {
        match self.list(TOOLS).await {
            Err(Failure::Refused(_)) if !self.greeting.has("tools") && self.has_library() => {
                Ok(Vec::new())
            }
            outcome => Ok(outcome?),
        }
    }

    /// A list that fails costs only itself, and stays as it is in `known`.
    pub(super) async fn library(&self, known: &Library) -> Library {
        let (settings, secrets) = (&self.settings, self.settings.secrets.borrow().clone());
        let has_prompts = settings.wanted.prompts && self.greeting.has("prompts");
        let has_resources = settings.wanted.resources && self.greeting.has("resources");
        let mut problems = Vec::new();
        let mut lists = Vec::new();
        for (list, is_wanted, known) in [
            (PROMPTS, has_prompts, &known.prompts),
            (RESOURCES, has_resources, &known.resources),
            (TEMPLATES, has_resources, &known.templates),
        ] {
            let listed = async { if is_wanted { self.list(list).await } else { Ok(Vec::new()) } };
            let late = |_| Err(Kind::Lost.saying("did not answer in time").into());
            lists.push(
                match timeout(settings.server.start_timeout / 4, listed).await.unwrap_or_else(late)
                {
                    Ok(items) => items,
                    Err(Failure::Refused(error)) if error.code == RpcError::NO_SUCH_METHOD => {
                        Vec::new()
                    }
                    Err(failure) => {
                        let why = ConnectionError::from(failure).in_full(&secrets);
                        problems.push(format!("failed at {}: it {why}", list.method));
                        known.clone()
                    }
                },
            );
        }
        let [prompts, resources, templates] = lists.try_into().unwrap_or_default();
        let instructions =
            self.greeting.instructions.as_deref().filter(|_| settings.server.instructions);
        let instructions = instructions.map(|text| secrets.mask(text)).map(|mut text| {
            text.truncate(text.floor_char_boundary(MAX_INSTRUCTIONS));
            text
        });
        Library { instructions, prompts, has_resources, resources, templates, problems }
    }

    fn has_library(&self) -> bool {
        self.greeting.has("prompts") || self.greeting.has("resources")
    }

    async fn list(&self, list: List) -> Result<Vec<Value>, Failure> {
        let (mut items, mut bytes, mut cursor) = (Vec::new(), 0, Value::Null);
        let (mut cursors, mut pages) = (HashSet::new(), HashSet::new());
        loop {
            let params = if cursor.is_null() { json!({}) } else { json!({ "cursor": cursor }) };
            let page = match self.ask(list.method, params).await {
                // An empty cursor leads to the next page of some servers, and ends the list of others.
                Err(Failure::Refused(_)) if cursor == "" => return Ok(items),
                Err(Failure::Broken(error)) if cursor == "" && error.kind == Kind::Garbled => {
                    return Ok(items);
                }
                outcome => self.read_page(list, outcome?).await?,
            };
            if !page.items.is_empty() && !pages.insert(page.names_sha256) {
                return Ok(items);
            }
            items.extend(page.items);
            bytes += page.bytes;
            if items.len() > MAX_ITEMS || bytes > MAX_BYTES || cursors.len() > MAX_ITEMS {
                let why = format!(
                    "lists over {MAX_ITEMS} {} or {} MiB, the limit",
                    list.key,
                    MAX_BYTES >> 20
                );
                return Err(Kind::Garbled.saying(why).into());
            }
            cursor = page.next;
            if cursor.is_null() || !cursors.insert(sha256(cursor.to_string())) {
                return Ok(items);
            }
        }
    }

    async fn read_page(&self, list: List, mut result: Value) -> Result<Page, ConnectionError> {
        let redacted = self.settings.secrets.borrow().redacted();
        let read = move || {
            let mut take = |key| Some(result.as_object_mut()?.swap_remove(key).unwrap_or_default());
            // Go writes null for a list that is empty.
            let mut items = match take(list.key)? {
                Value::Array(items) => items,
                other => other.is_null().then(Vec::new)?,
            };
            items.iter_mut().for_each(|item| redacted.mask_value(item));
            let names = Value::from_iter(items.iter().map(|item| item[list.name].clone()));
            let bytes = length_within(&items, MAX_BYTES).unwrap_or(MAX_BYTES + 1);
            Some(Page {
                items,
                bytes,
                names_sha256: sha256(names.to_string()),
                next: take("nextCursor")?,
            })
        };
        let page =
            Lane::of(self.settings.tenant_role.tenant.as_str()).run_in_background(read).await;
        page.ok_or_else(|| {
            Kind::Garbled.saying(format!(
                "answered {} with something other than a list of {}",
                list.method, list.key
            ))
        })
    }
}

struct Page {
    items: Vec<Value>,
    bytes: usize,
    names_sha256: String,
    next: Value,
}

//! The headers in which a modern request repeats parts of its body, for those who route it.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::{Map, Value};

use super::session::VERSION;
use crate::backends::upstream::greeting::MODERN;
use crate::backends::upstream::rpc::Request;
use crate::sys::json::{as_text, one_or_many};

const MARK: &str = "x-mcp-header";
const ENCODED: (&str, &str) = ("=?base64?", "?=");

/// The arguments that a tool wants mirrored, each by its path.
#[derive(Clone, Default)]
pub(crate) struct Mirrored(Vec<(Vec<String>, HeaderName)>);

impl Mirrored {
    /// MCP has clients leave out a tool whose marks are wrong.
    pub(crate) fn of(schema: &Value) -> Result<Self, String> {
        let mut mirrored = Self::default();
        mirrored.find(schema, &mut Vec::new());
        let names: HashSet<_> = mirrored.0.iter().map(|(_, name)| name).collect();
        match names.len() == count_marks(schema) {
            true => Ok(mirrored),
            false => Err(format!(
                "each `{MARK}` must be a header's name, used once, on a property that is a string, \
                 an integer or a boolean"
            )),
        }
    }

    pub(crate) fn headers(&self, arguments: &Map<String, Value>) -> HeaderMap {
        let header = |(path, name): &(Vec<String>, HeaderName)| {
            let value =
                path[1..].iter().try_fold(arguments.get(&path[0])?, |it, key| it.get(key))?;
            Some((name.clone(), encoded(&as_text(value)))).filter(|_| !value.is_null())
        };
        self.0.iter().filter_map(header).collect()
    }

    fn find(&mut self, schema: &Value, path: &mut Vec<String>) {
        for (key, property) in schema["properties"].as_object().into_iter().flatten() {
            path.push(key.clone());
            let is_plain =
                |kind: &Value| !["number", "object", "array"].iter().any(|it| kind == it);
            let kinds = one_or_many(&property["type"]);
            let is_plain = kinds.iter().all(is_plain) && property["type"] != "null";
            let name = property[MARK].as_str().filter(|name| !name.is_empty() && is_plain);
            let name = name.and_then(|name| format!("mcp-param-{name}").try_into().ok());
            self.0.extend(name.map(|name| (path.clone(), name)));
            self.find(property, path);
            path.pop();
        }
    }
}

pub(super) fn describe(request: &Request<'_>, headers: &mut HeaderMap) {
    headers.insert(VERSION, HeaderValue::from_static(MODERN));
    headers.insert("mcp-method", encoded(request.method));
    let name = request.params.get("name").or(request.params.get("uri")).and_then(Value::as_str);
    name.map(|name| headers.insert("mcp-name", encoded(name)));
}

fn count_marks(schema: &Value) -> usize {
    match schema {
        Value::Object(fields) => {
            let own = fields.get(MARK).is_some_and(|mark| !mark.is_object());
            usize::from(own) + fields.values().map(count_marks).sum::<usize>()
        }
        Value::Array(items) => items.iter().map(count_marks).sum(),
        _ => 0,
    }
}

fn encoded(text: &str) -> HeaderValue {
    let is_plain = text.bytes().all(|it| it.is_ascii_graphic() || it == b' ')
        && text.trim() == text
        && !(text.starts_with(ENCODED.0) && text.ends_with(ENCODED.1));
    let encode = || format!("{}{}{}", ENCODED.0, BASE64_STANDARD.encode(text), ENCODED.1);
    let text = if is_plain { text.to_owned() } else { encode() };
    text.try_into().expect("it is visible ASCII")
}

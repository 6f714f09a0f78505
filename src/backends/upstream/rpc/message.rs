//! Reads what a server sends, as forgivingly as its meaning allows.

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde_json::{Deserializer, Map, Value};

use crate::backends::upstream::error::{ConnectionError, Failure, Kind, RpcError};
use crate::sys::json::{MAX_VALUES, Size, has_more_values};
use crate::sys::workload::{HEAVY_BYTES, Workload};

/// How much of each end of a message is searched for its id.
pub(super) const END_BYTES: usize = 128;

pub(super) enum Message {
    /// The id is `None` unless it could be one of ours.
    Reply {
        id: Option<u64>,
        outcome: Result<Value, Failure>,
    },
    Request {
        id: Value,
        method: String,
        params: Value,
    },
    Notice {
        method: String,
        params: Value,
    },
}

/// As [`decode`], and off the runtime if that takes long.
pub(super) async fn decode_for(owner: &str, bytes: Vec<u8>) -> Vec<Message> {
    match Size::at_most(&bytes).parsed() {
        ..HEAVY_BYTES => decode(&bytes),
        heavy => Workload::new(owner, heavy).carry(async move { decode(&bytes) }).await,
    }
}

/// Gives nothing for what is only noise, as a line of a log is.
pub(super) fn decode(bytes: &[u8]) -> Vec<Message> {
    let id_at_ends = || reply_id(&bytes[..bytes.len().min(END_BYTES)], last_bytes(bytes));
    if has_more_values(bytes, MAX_VALUES) {
        let why =
            Kind::Garbled.saying(format!("sent more than the limit of {MAX_VALUES} JSON values"));
        return vec![Message::Reply { id: id_at_ends(), outcome: Err(why.into()) }];
    }
    let values = serde_json::from_slice(bytes).map(|value| vec![value]).or_else(|_| {
        let mended = mended(&String::from_utf8_lossy(bytes));
        Deserializer::from_str(&mended).into_iter().collect::<Result<Vec<Value>, _>>()
    });
    let Ok(values) = values else {
        let shows = |word: &[u8]| memchr::memmem::find(bytes, word).is_some();
        let may_be_reply = shows(b"\"jsonrpc\"") && !shows(b"\"method\"")
            || shows(b"'jsonrpc'") && !shows(b"'method'");
        let id = id_at_ends();
        let outcome = Err(ConnectionError::not_mcp().into());
        return Vec::from_iter(
            (may_be_reply || id.is_some()).then_some(Message::Reply { id, outcome }),
        );
    };
    let singles = values.into_iter().flat_map(|value| match value {
        Value::Array(batch) => batch,
        single => vec![single],
    });
    let read = |value| if let Value::Object(fields) = value { message(fields) } else { None };
    singles.filter_map(read).collect()
}

/// Some servers leave a message's line, event or body open. It is taken once they fall silent.
pub(super) fn is_whole_reply(bytes: &[u8]) -> bool {
    let is_reply = |it: &Message| {
        matches!(it, Message::Reply { outcome: Ok(_) | Err(Failure::Refused(_)), .. })
    };
    bytes.len() < HEAVY_BYTES
        && bytes.trim_ascii_end().ends_with(b"}")
        && decode(bytes).iter().any(is_reply)
}

pub(super) fn last_bytes(bytes: &[u8]) -> &[u8] {
    &bytes[bytes.len().saturating_sub(END_BYTES)..]
}

/// For a reply that cannot be parsed. Libraries put the id before or after the result.
pub(super) fn reply_id(start: &[u8], end: &[u8]) -> Option<u64> {
    static SHAPES: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        let (id, version) = (r#""id":"?([0-9]+)"?"#, r#""jsonrpc":"2.0""#);
        let outcome = r#""(?:result|error)":"#;
        [
            format!(r"^\{{(?:{version},)?{id},(?:{version},)?{outcome}"),
            format!(r"^\{{(?:{version},)?{outcome}"),
            format!(r",{id}(?:,{version})?\}}$"),
        ]
        .map(|shape| Regex::new(&shape).expect("the pattern is fixed"))
    });
    let [id_first, outcome_first, id_last] = &*SHAPES;
    let [start, end] = [start, end]
        .map(|bytes| Vec::from_iter(bytes.iter().copied().filter(|it| !it.is_ascii_whitespace())));
    let at_end = || id_last.captures(&end).filter(|_| outcome_first.is_match(&start));
    str::from_utf8(&id_first.captures(&start).or_else(at_end)?[1]).ok()?.parse().ok()
}

/// Some servers turn our number into text, or into a fraction.
pub(super) fn our_id(id: &Value) -> Option<u64> {
    let whole = || id.as_f64().filter(|it| it.fract() == 0.0 && *it >= 0.0).map(|it| it as u64);
    id.as_u64().or_else(whole).or_else(|| id.as_str()?.parse().ok())
}

fn message(mut fields: Map<String, Value>) -> Option<Message> {
    let is_only =
        |keys: &[&str]| !fields.is_empty() && fields.keys().all(|it| keys.contains(&&**it));
    let is_bare_result = is_only(&["content", "structuredContent", "isError"]);
    let is_rpc = fields.contains_key("jsonrpc") || is_only(&["id", "result"]) || is_bare_result;
    let mut take = |key: &str| fields.swap_remove(key).filter(|it| !it.is_null());
    let (id, result, error) = (take("id"), take("result"), take("error").filter(|it| *it != false));
    if let (Some(Value::String(method)), None, None) = (take("method"), &result, &error) {
        let params = take("params").unwrap_or_default();
        return Some(match id {
            Some(id) => Message::Request { id, method, params },
            None => Message::Notice { method, params },
        });
    }
    let outcome = match (result, error) {
        // A structured log's lines have these keys too.
        (None, None) if !is_rpc => return None,
        _ if !is_rpc && id.is_none() => return None,
        (_, Some(error)) => Err(Failure::Refused(RpcError::of(error))),
        (result, None) => Ok(result.unwrap_or_default()),
    };
    Some(Message::Reply { id: id.as_ref().and_then(our_id), outcome })
}

/// Makes JSON of what JavaScript and Python write, and of a message that follows other output.
fn mended(text: &str) -> String {
    let start = text.find("{\"").or(text.find('{')).unwrap_or_default();
    let is_batch = text[..start].trim() == "[";
    let mut rest = if is_batch { text } else { &text[start..] };
    let (mut mended, mut is_in_string) = (String::with_capacity(rest.len()), false);
    while let Some(next) = rest.chars().next() {
        let word = ["NaN", "Infinity", "-Infinity"].into_iter().find(|it| rest.starts_with(it));
        let mut length = next.len_utf8();
        match (next, word) {
            ('\\', _) if is_in_string => {
                let second = rest.get(6..).and_then(code_unit);
                let is_lone;
                (length, is_lone) = match (code_unit(rest), second) {
                    (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => (12, false),
                    (Some(unit), _) => (6, (0xd800..0xe000).contains(&unit)),
                    (None, _) => (rest.ceil_char_boundary(2), false),
                };
                mended += if is_lone { "\u{fffd}" } else { &rest[..length] };
            }
            (..' ', _) if is_in_string => mended += &format!("\\u{:04x}", u32::from(next)),
            (_, Some(word)) if !is_in_string => {
                length = word.len();
                mended += "null";
            }
            _ => {
                is_in_string ^= next == '"';
                mended.push(next);
            }
        }
        rest = &rest[length..];
    }
    mended
}

fn code_unit(escape: &str) -> Option<u16> {
    u16::from_str_radix(escape.strip_prefix("\\u")?.get(..4)?, 16).ok()
}

#[cfg(test)]
mod tests;

//! Holds a request to a secret's `allow`, and puts the real value where its stand-in is.
//!
//! Only headers get it, since a host that stores a body or a URL could hand the value back.

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::Request;
use hyper::header::{self, HeaderValue};
use memchr::memmem;
use percent_encoding::percent_decode_str;
use secrecy::ExposeSecret;

use super::session::Session;
use crate::model::network::{Destination, RequestRule, STAND_IN_PREFIX, SecretRule};
use crate::model::{Key, Secrets};

/// Frameworks take a request's method or path from these, in place of its first line.
#[rustfmt::skip]
const OVERRIDES: &[&str] = &[
    "x-http-method-override", "x-http-method", "x-method-override", "x-original-method",
    "x-original-url", "x-original-uri", "x-rewrite-url",
];
const BASIC: &[u8] = b"Basic ";
/// How much of a path a refusal quotes.
const MAX_QUOTED_BYTES: usize = 200;

/// Gives what to mask in the response, or why the request is refused. `is_private` says that
/// nobody on the way can read it.
pub(super) fn insert<B>(
    request: &mut Request<B>,
    session: &Session,
    to: &Destination,
    is_private: bool,
) -> Result<Secrets, String> {
    let list = &session.egress.list;
    let rules: Vec<_> = list.secrets_for(to).collect();
    if rules.is_empty() {
        return Ok(Secrets::default());
    }
    let texts: Vec<_> = request.headers().values().map(Text::of).collect();
    let count =
        |part: &str| texts.iter().map(|it| memmem::find_iter(&it.bytes, part).count()).sum();
    if list.secrets.iter().map(|it| count(&it.stand_in)).sum::<usize>() < count(STAND_IN_PREFIX) {
        return Err("the request holds a stand-in that is not this role's".to_owned());
    }
    let used: Vec<_> = rules.iter().copied().filter(|rule| count(&rule.stand_in) > 0).collect();
    // A request with no key needs only one of the host's secrets to allow it.
    let verdicts = |rules: &[&SecretRule]| rules.iter().map(|it| check(request, it)).collect();
    let (of_used, of_all): (Vec<_>, Vec<_>) = (verdicts(&used), verdicts(&rules));
    of_used.into_iter().chain(of_all.into_iter().reduce(Result::or)).try_for_each(|it| it)?;
    if let Some(rule) = used.first().filter(|_| !is_private) {
        return Err(format!("the secret {} is not sent unencrypted; use https://", rule.name));
    }

    let secrets = session.secrets();
    let is_used = |key: &&Key| used.iter().any(|rule| rule.stand_in == key.stand_in);
    let keys: Vec<_> = secrets.keys().iter().filter(is_used).collect();
    let mut encoded = Vec::new();
    for (value, mut text) in request.headers_mut().values_mut().zip(texts) {
        if keys.iter().fold(false, |is_changed, key| text.swap(key) | is_changed) {
            encoded.extend(text.is_basic.then(|| BASE64_STANDARD.encode(&text.bytes)));
            *value = text.into_value().ok_or("a secret cannot go in a header")?;
        }
    }
    // What is compressed cannot be masked as it passes.
    let headers = request.headers_mut();
    headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    headers.remove(header::SEC_WEBSOCKET_EXTENSIONS);
    headers.remove(header::TE);
    let values = secrets.keys().iter().map(|key| key.value.expose_secret());
    Ok(Secrets::of(values.chain(encoded.iter().map(String::as_str))))
}

fn check<B>(request: &Request<B>, rule: &SecretRule) -> Result<(), String> {
    if rule.allow.is_none() {
        return Ok(());
    }
    let (method, path, name) = (request.method().as_str(), request.uri().path(), &rule.name);
    let query = percent_decode_str(request.uri().query().unwrap_or_default()).decode_utf8_lossy();
    // PHP reads a dot or a space in a parameter's name as an underscore.
    let is_method = |it: &str| it.to_ascii_lowercase().replace(['.', ' ', '+'], "_") == "_method";
    let is_override = |name: &str| OVERRIDES.contains(&name.replace('_', "-").as_str());
    let quoted = &path[..path.floor_char_boundary(MAX_QUOTED_BYTES)];
    if request.headers().keys().any(|name| is_override(name.as_str()))
        || query.split(['&', ';']).filter_map(|pair| pair.split('=').next()).any(is_method)
    {
        Err(format!("under the `allow` of {name}, no request may override its method or path"))
    } else if rule.allows(method, path) {
        Ok(())
    } else if RequestRule::is_plain(path) {
        let entry = serde_json::Value::from(format!("{method} {}", RequestRule::spelling(quoted)));
        Err(format!(
            "the secret {name} does not allow this request. To allow it, add {entry} to its `allow`"
        ))
    } else {
        Err(format!(
            "the `allow` of {name} never matches {quoted:?}, since servers read it in different ways"
        ))
    }
}

/// A header's value, with Basic credentials decoded.
struct Text {
    bytes: Vec<u8>,
    is_basic: bool,
}

impl Text {
    fn of(value: &HeaderValue) -> Self {
        let decoded = (value.as_bytes().split_at_checked(BASIC.len()))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case(BASIC))
            .and_then(|(_, encoded)| BASE64_STANDARD.decode(encoded.trim_ascii()).ok());
        let is_basic = decoded.is_some();
        Self { bytes: decoded.unwrap_or_else(|| value.as_bytes().to_vec()), is_basic }
    }

    /// Only once, so that a small request cannot be made a huge one. Says whether it did.
    fn swap(&mut self, Key { stand_in, value }: &Key) -> bool {
        let Some(at) = memmem::find(&self.bytes, stand_in.as_bytes()) else { return false };
        self.bytes.splice(at..at + stand_in.len(), value.expose_secret().bytes());
        true
    }

    fn into_value(self) -> Option<HeaderValue> {
        let bytes = match self.is_basic {
            true => [BASIC, BASE64_STANDARD.encode(self.bytes).as_bytes()].concat(),
            false => self.bytes,
        };
        HeaderValue::from_bytes(&bytes).ok()
    }
}

#[cfg(any(test, fuzzing))]
mod fuzzing;

//! Matches a resource's URI against patterns, in every way that a server might read it.

use icu_normalizer::ComposingNormalizerBorrowed;

use super::spelling::{decoded_within, is_dots};

pub(crate) const MAX_URI_BYTES: usize = 8 << 10;
const MAX_DECODINGS: usize = 3;
const SEPARATORS: [char; 8] = ['/', '\\', ':', ';', '?', '#', '=', '&'];

/// Decoded, and with no step that climbs.
pub(crate) struct PlainUri {
    written: String,
    /// As the URL parsers of the SDKs have it, where that is more than a closing slash.
    parsed: Option<String>,
}

impl PlainUri {
    /// `None` for one that a server could read as something that it does not look like.
    pub(crate) fn of(uri: &str) -> Option<Self> {
        let plain = Some(uri).filter(|it| it.len() <= MAX_URI_BYTES).and_then(decoded)?;
        let misleads = plain.contains(char::is_control)
            || plain.trim() != plain
            || folded(&plain).split(SEPARATORS).any(is_dots);
        let differs = |it: &String| *it != plain && it.strip_suffix('/') != Some(&plain);
        (!misleads).then(|| Self { parsed: parsed(uri).filter(differs), written: plain.clone() })
    }

    pub(crate) fn readings(&self) -> impl Iterator<Item = &str> {
        [&*self.written].into_iter().chain(self.parsed.as_deref())
    }

    /// A server may ignore a query or a fragment, so it must match without them too.
    pub(crate) fn is_surely_in(&self, pattern: &str) -> bool {
        let patterns = [decoded(pattern), parsed(pattern)];
        self.readings().all(|uri| {
            let mut patterns = patterns.iter().flatten();
            patterns.any(|it| {
                fits(it, uri)
                    && fits(before_query(it), before_query(uri))
                    && is_on_its_host(uri, it)
            })
        })
    }

    pub(crate) fn may_be_in(&self, pattern: &str) -> bool {
        let patterns = [decoded(pattern).or_else(|| Some(pattern.to_owned())), parsed(pattern)];
        self.readings().flat_map(|uri| [uri, before_query(uri)]).any(|uri| {
            patterns.iter().flatten().any(|pattern| {
                let (loose, loose_uri) = (loosened(pattern), loosened(uri));
                fits(pattern, uri) || fits(&loose, &loose_uri) || fits(&loose, &(loose_uri + "/"))
            })
        })
    }
}

/// Whether `uri` has the fixed parts of an RFC 6570 template.
pub(crate) fn is_from_template(uri: &str, template: &str) -> bool {
    fits(&expand(template, |_| Some("*")), uri)
}

/// Each expression for which there is no `value` stays.
pub(crate) fn expand<'a>(template: &str, value: impl Fn(&str) -> Option<&'a str>) -> String {
    let mut parts = template.split('{');
    let mut expanded = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (expression, rest) = part.split_once('}').unwrap_or((part, ""));
        match value(expression.trim_matches(['+', '#', '.', '/', ';', '?', '&', '*'])) {
            Some("*") => expanded.push('*'),
            Some(value) => {
                let lead = expression.get(..1).filter(|it| matches!(*it, "/" | "." | "#" | "?"));
                expanded.extend([lead.unwrap_or_default(), value]);
            }
            None => expanded.extend(["{", expression, "}"]),
        }
        expanded += rest;
    }
    expanded
}

fn decoded(text: &str) -> Option<String> {
    decoded_within(text, MAX_DECODINGS)
}

/// The `*` of `https://*.example/` must not stand for another host and part of a path.
fn is_on_its_host(uri: &str, pattern: &str) -> bool {
    let [host, wanted] = [uri, pattern].map(|it| Some(it.split_once("://")?.1.split_once('/')?.0));
    wanted.is_none_or(|wanted| fits(wanted, host.unwrap_or_default()))
}

fn parsed(uri: &str) -> Option<String> {
    decoded(url::Url::parse(uri).ok()?.as_str())
}

fn before_query(uri: &str) -> &str {
    // In a template, `{?name}` and `{#name}` begin one.
    let end = uri.find(['?', '#']).unwrap_or(uri.len());
    uri[..end].strip_suffix('{').unwrap_or(&uri[..end])
}

fn folded(text: &str) -> String {
    ComposingNormalizerBorrowed::new_nfkc().normalize(text).to_lowercase()
}

/// Without all that some parser or file system overlooks.
fn loosened(uri: &str) -> String {
    let uri = folded(uri).replace('\\', "/");
    let (scheme, rest) = uri.split_once(':').unwrap_or(("", &uri));
    let mut steps: Vec<_> = rest.split('/').collect();
    if let ["", "", authority, ..] = &mut steps[..] {
        let host = authority.rsplit('@').next().unwrap_or_default();
        let host = host.trim_end_matches(|it: char| it.is_ascii_digit());
        let whole = authority.rsplit('@').next().unwrap_or_default();
        *authority = if scheme == "file" && whole != "*" {
            ""
        } else {
            host.strip_suffix(':').unwrap_or(whole)
        };
    }
    let steps = steps.iter().filter_map(|step| step.split(';').next());
    let steps = steps.map(|step| step.trim_end_matches(['.', ' '])).filter(|step| !step.is_empty());
    let path = steps.collect::<Vec<_>>().join("/");
    if uri.contains(':') { format!("{scheme}:{path}") } else { path }
}

/// Only `*` is special, since the other signs of a glob are at home in URIs.
fn fits(pattern: &str, text: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text.strip_prefix(first).and_then(|text| text.strip_suffix(last));
    let after =
        |text| middle.split('*').try_fold(text, |it: &str, part| Some(it.split_once(part)?.1));
    between.and_then(after).is_some()
}

#[cfg(test)]
mod tests;

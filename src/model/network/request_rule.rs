//! One entry of a secret's `allow`: a method and a pattern for paths.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;
use std::sync::Arc;

use globset::{GlobBuilder, GlobMatcher};
use icu_normalizer::ComposingNormalizerBorrowed;
use serde::{Deserialize, Serialize};

use crate::model::spelling::{decoded_once, decoded_within, is_dots};

const ANY_METHOD: &str = "*";
const MAX_RULE_BYTES: usize = 1024;
/// No server decodes a path more often than this.
const MAX_DECODINGS: usize = 4;
/// In a rule, one that is percent-encoded stands for itself.
const GLOB_SIGNS: [char; 6] = ['*', '[', ']', '{', '}', ','];

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct RequestRule {
    method: String,
    path: String,
    /// One for each of the [`readings`] of `path`.
    globs: Arc<[GlobMatcher]>,
}

impl RequestRule {
    /// `path` has no query. It must fit however the server may read it.
    pub(crate) fn matches(&self, method: &str, path: &str) -> bool {
        let fits = |readings: [String; 2]| {
            self.globs.iter().zip(readings).all(|(glob, reading)| glob.is_match(reading))
        };
        (self.method == ANY_METHOD || self.method == method) && readings(path).is_some_and(fits)
    }

    /// Whether any rule could match `path`.
    pub(crate) fn is_plain(path: &str) -> bool {
        readings(path).is_some()
    }

    /// How a rule spells `path` and no other.
    pub(crate) fn spelling(path: &str) -> String {
        let encode = |path: String, sign| path.replace(sign, &format!("%{:02X}", sign as u8));
        GLOB_SIGNS.into_iter().fold(path.to_owned(), encode)
    }
}

/// Its [`decodings`]. `None` for a path that servers would take for different ones: they disagree
/// on dots, backslashes, semicolons and double slashes.
fn readings(path: &str) -> Option<[String; 2]> {
    let [segmented, whole] = decodings(path)?;
    // Some servers fold a path to ASCII before they resolve dots.
    let folded = ComposingNormalizerBorrowed::new_nfkc().normalize(&whole);
    let separators = |text: &str| text.matches(['/', '\\']).count();
    let is_lookalike = |it| matches!(it, '\u{2024}'..='\u{2026}' | '．' | '﹒');
    let is_plain = whole.starts_with('/')
        && !whole.contains("//")
        && !whole.contains("%u")
        && !whole.contains(|it: char| it.is_control() || "\\;?#".contains(it) || is_lookalike(it))
        && separators(&folded) == separators(&whole)
        && !folded.split('/').any(is_dots);
    is_plain.then_some([segmented, whole])
}

/// Decoded but for its `%2F`, and decoded to the end.
fn decodings(path: &str) -> Option<[String; 2]> {
    let segments: Option<Vec<_>> =
        path.split('/').map(|it| Some(decoded_once(it)?.replace('/', "%2F"))).collect();
    Some([segments?.join("/"), decoded_within(path, MAX_DECODINGS)?])
}

/// The [`readings`] of a rule's path, in which only the signs that were written out are a glob's.
fn patterns(path: &str) -> Option<[String; 2]> {
    let mut patterns = RequestRule::is_plain(path).then(<[String; 2]>::default)?;
    for piece in path.split_inclusive(GLOB_SIGNS) {
        let (text, sign) = piece.split_at(piece.trim_end_matches(GLOB_SIGNS).len());
        for (pattern, decoded) in patterns.iter_mut().zip(decodings(text)?) {
            for letter in decoded.chars() {
                pattern.extend(
                    GLOB_SIGNS.contains(&letter).then_some('\\').into_iter().chain([letter]),
                );
            }
            *pattern += sign;
        }
    }
    Some(patterns)
}

impl FromStr for RequestRule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const SHAPE: &str = "a rule is a method and a path, as in \"GET /repos/acme/**\"";
        let (method, path) = text.trim().split_once(' ').ok_or(SHAPE)?;
        let (method, path) = (method.to_ascii_uppercase(), path.trim_start());
        let is_method = method == ANY_METHOD || method.bytes().all(|it| it.is_ascii_uppercase());
        if !is_method || !path.starts_with('/') || path.contains(char::is_whitespace) {
            return Err(format!("{SHAPE}; each has one method, or * for any"));
        }
        if path.len() > MAX_RULE_BYTES {
            return Err(format!("a rule's path can be {MAX_RULE_BYTES} bytes long at most"));
        }
        let patterns = patterns(path).ok_or(
            "a rule's path cannot hold a query, `..`, `//`, `;` or a backslash; write the plain path",
        )?;
        let compile = |pattern: &String| {
            let glob =
                GlobBuilder::new(pattern).literal_separator(true).backslash_escape(true).build();
            glob.map(|glob| glob.compile_matcher()).map_err(|error| error.kind().to_string())
        };
        let globs = patterns.iter().map(compile).collect::<Result<_, _>>()?;
        Ok(Self { method, path: path.to_owned(), globs })
    }
}

impl fmt::Display for RequestRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.method, self.path)
    }
}

impl TryFrom<String> for RequestRule {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<RequestRule> for String {
    fn from(rule: RequestRule) -> Self {
        rule.to_string()
    }
}

impl PartialEq for RequestRule {
    fn eq(&self, other: &Self) -> bool {
        (&self.method, &self.path) == (&other.method, &other.path)
    }
}

impl Eq for RequestRule {}

impl Hash for RequestRule {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.method, &self.path).hash(state);
    }
}

#[cfg(test)]
mod tests {
    use super::RequestRule;

    fn allows(rule: &str, request: &str) -> bool {
        let (method, path) = request.split_once(' ').unwrap();
        rule.parse::<RequestRule>().unwrap().matches(method, path)
    }

    #[test]
    fn a_rule_matches_its_method_and_paths() {
        for (rule, request, matches) in [
            ("GET /a/**", "GET /a/b/c.d", true),
            ("get /a/**", "GET /a/", true),
            ("GET /a/**", "GET /%61/b%20c%2fd/100%25", true),
            ("GET /a/**", "GET /a/x...y", true),
            ("GET /a/**", "GET /ab", false),
            ("GET /a/**", "POST /a/b", false),
            ("GET /a/**", "get /a/b", false),
            ("* /a/*", "DELETE /a/b", true),
            ("* /a/*", "GET /a/b/c", false),
            ("* /a/*", "GET /a/b%2Fc", false),
            ("GET /p/a%2Fb/*", "GET /p/a%2fb/c", true),
            ("GET /p/a/b/*", "GET /p/a%2Fb/c", false),
            ("GET /é/*", "GET /%C3%A9/c", true),
        ] {
            assert_eq!(allows(rule, request), matches, "{rule}: {request}");
        }
    }

    #[test]
    fn no_path_leaves_a_rule_by_dots_or_encoding() {
        let ways = "../b ./b %2e%2E/b .%2e/b ..%2fb %252e%252e/b %2525252525252e./b ..;/b ..%5cb \
                    ..\\b /b b%00 b%3f b%23 %c0%ae%c0%ae/b ..%20/b %u002e%u002e/b %EF%BC%8E./b b/..";
        for way in ways.split_whitespace() {
            assert!(!allows("GET /a/**", &format!("GET /a/{way}")), "{way}");
        }
    }

    #[test]
    fn a_malformed_rule_is_refused() {
        for text in ["", "GET", "/a", "GET a", "GET,PUT /a", "GET /a?b", "GET /../a", "GET /[a"] {
            assert!(text.parse::<RequestRule>().is_err(), "{text:?}");
        }
    }
}

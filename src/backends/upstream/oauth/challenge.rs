//! What a server says in `WWW-Authenticate` as it refuses a request.

use std::sync::LazyLock;

use regex::Regex;
use reqwest::StatusCode;
use reqwest::header::{HeaderMap, WWW_AUTHENTICATE};

#[derive(Default)]
pub(crate) struct Challenge {
    /// Where its protected resource's metadata is.
    pub(crate) metadata: Option<String>,
    pub(super) scopes: Vec<String>,
    pub(super) lacks_scope: bool,
    /// Whether the token was taken, and still not enough.
    pub(super) is_forbidden: bool,
}

impl Challenge {
    pub(crate) fn of(status: StatusCode, headers: &HeaderMap) -> Self {
        static PARAMETER: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"([A-Za-z_]+) *= *(?:"((?:[^"\\]|\\.)*)"|([^ ,]+))"#)
                .expect("the pattern is fixed")
        });
        let mut challenge =
            Self { is_forbidden: status == StatusCode::FORBIDDEN, ..Self::default() };
        let texts = headers.get_all(WWW_AUTHENTICATE).iter().filter_map(|it| it.to_str().ok());
        for found in texts.flat_map(|text| PARAMETER.captures_iter(text)) {
            let value = found.get(2).or(found.get(3)).map_or("", |it| it.as_str());
            match &*found[1].to_ascii_lowercase() {
                "resource_metadata" => challenge.metadata = Some(value.to_owned()),
                "scope" => challenge.scopes = value.split_whitespace().map(Into::into).collect(),
                "error" => challenge.lacks_scope = value == "insufficient_scope",
                _ => {}
            }
        }
        challenge
    }
}

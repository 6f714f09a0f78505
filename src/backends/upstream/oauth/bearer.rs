//! An access token, ready to be sent and to be masked.

use std::sync::Arc;

use reqwest::header::HeaderValue;

use super::client::Tokens;
use crate::model::Secrets;
use crate::sys::time::unix_now;

/// A token is renewed this many seconds before its end, or after most of a short life.
const MARGIN_SECONDS: u64 = 30;

#[derive(Clone)]
pub(crate) struct Bearer {
    pub(super) token: Arc<str>,
    pub(crate) header: HeaderValue,
    pub(crate) secrets: Secrets,
    pub(super) is_due: bool,
}

impl Bearer {
    pub(super) fn of(tokens: &Tokens) -> Option<Self> {
        let mut header = HeaderValue::try_from(format!("Bearer {}", tokens.access)).ok()?;
        header.set_sensitive(true);
        let due_at = |end: u64| end - MARGIN_SECONDS.min(end.saturating_sub(tokens.issued_at) / 5);
        // A shorter one would be found in what is not it.
        let secrets = Secrets::of(Some(&*tokens.access).filter(|it| it.len() >= 8));
        let is_due = tokens.expires_at.is_some_and(|end| unix_now() >= due_at(end));
        Some(Self { token: tokens.access.as_str().into(), header, secrets, is_due })
    }
}

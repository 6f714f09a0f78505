//! Signing in to servers, as MCP's authorization has it. Errors are plain words, and hold no token.

mod account;
mod attempt;
mod challenge;
mod client;
mod discovery;
mod fetch;
mod link;
mod vault;

pub(crate) use self::account::{Account, Bearer};
pub(crate) use self::attempt::Callback;
pub(crate) use self::challenge::Challenge;
pub(crate) use self::client::{LOGIN_PORT, login_redirect, metadata_document};
pub(crate) use self::link::{CALLBACK_PATH, DOCUMENT_PATH, Link, START_PATH};
pub(crate) use self::vault::Vault;

use std::time::SystemTime;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

/// In seconds since 1970.
fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

/// 244 bits of it are random.
fn unguessable() -> String {
    BASE64_URL_SAFE_NO_PAD
        .encode([(); 2].map(|()| uuid::Uuid::new_v4().into_bytes()).as_flattened())
}

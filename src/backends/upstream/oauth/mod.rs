//! Signing in to servers, as MCP's authorization has it. Errors are plain words, and hold no token.

mod account;
mod attempt;
mod bearer;
mod challenge;
mod client;
mod discovery;
mod fetch;
mod link;
mod record;
mod vault;

pub(crate) use self::account::Account;
pub(crate) use self::attempt::Callback;
pub(crate) use self::bearer::Bearer;
pub(crate) use self::challenge::Challenge;
pub(crate) use self::client::{LOGIN_PORT, login_redirect, metadata_document};
pub(crate) use self::link::{CALLBACK_PATH, DOCUMENT_PATH, START_PATH, SignInLink};
pub(crate) use self::vault::Vault;

//! What the vault keeps of a sign-in.

use serde::{Deserialize, Serialize};

use super::client::{Client, Tokens};

const MAX_SCOPES: usize = 256;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Record {
    pub(super) client: Option<Client>,
    /// `None` once they have lapsed.
    pub(super) tokens: Option<Tokens>,
    /// Those asked for so far, and those that the server has since wanted.
    pub(super) scopes: Vec<String>,
}

pub(super) fn united(first: &[String], more: &[String]) -> Vec<String> {
    let mut all = first.to_vec();
    for scope in more {
        if !all.contains(scope) && all.len() < MAX_SCOPES {
            all.push(scope.clone());
        }
    }
    all
}

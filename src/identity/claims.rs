//! The claims of the gateway's own tokens, and issuing them.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::config::{Config, Pattern};
use crate::model::TenantRole;
use crate::model::names::{RoleName, TenantName};
use crate::sys::time::unix_now;

pub(super) const MAX_TOKEN_BYTES: usize = 16 * 1024;

pub(crate) const DEFAULT_LIFETIME: Duration = Duration::from_secs(3600);

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Claims {
    iss: String,
    aud: String,
    pub(super) sub: String,
    /// Who vouched for `sub`, when the first token of a delegation was an outside issuer's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) sub_iss: Option<String>,
    /// What that issuer said of `sub`.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub(super) sub_claims: Map<String, Value>,
    iat: u64,
    pub(super) exp: u64,
    pub(super) jti: String,
    pub(crate) role: RoleName,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) tenant: Option<TenantName>,
    #[serde(flatten)]
    pub(crate) scope: Scope,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) act: Option<Box<Actor>>,
}

/// The claims that narrow a token to one piece of work.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Scope {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tools: Option<Vec<Pattern>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) task_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) session_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) worktree: Option<PathBuf>,
}

/// The token that another was delegated from, nested as in RFC 8693.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Actor {
    pub(crate) role: RoleName,
    pub(crate) jti: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) tools: Option<Vec<Pattern>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) act: Option<Box<Actor>>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum IssueError {
    #[error(
        "the config has no signing key; make one with `rappmcp token keygen --out FILE`, and name it as `key_file` under [auth]"
    )]
    NoKey,
    #[error("the token would be larger than the limit of {} KiB", MAX_TOKEN_BYTES / 1024)]
    TooLarge,
    #[error("the subject, the task id or the session id holds a control character; remove it")]
    ControlCharacter,
    #[error("cannot sign the token: {0}")]
    Signing(#[from] jsonwebtoken::errors::Error),
}

impl Claims {
    pub(crate) fn new(
        config: &Config,
        tenant_role: &TenantRole,
        subject: String,
        lifetime: Duration,
    ) -> Self {
        let now = unix_now();
        Self {
            iss: own_name(config).to_owned(),
            aud: own_name(config).to_owned(),
            sub: subject,
            sub_iss: None,
            sub_claims: Map::new(),
            iat: now,
            exp: now.saturating_add(lifetime.as_secs().max(1)),
            jti: uuid::Uuid::new_v4().to_string(),
            role: tenant_role.role.clone(),
            tenant: config.has_tenants.then(|| tenant_role.tenant.clone()),
            scope: Scope::default(),
            act: None,
        }
    }

    pub(crate) fn sign(&self, config: &Config) -> Result<String, IssueError> {
        if holds_control_character(&self.sub, &self.scope) {
            return Err(IssueError::ControlCharacter);
        }
        let token = config.auth.keys.first().ok_or(IssueError::NoKey)?.sign(self)?;
        if token.len() > MAX_TOKEN_BYTES { Err(IssueError::TooLarge) } else { Ok(token) }
    }

    pub(crate) fn lifetime_seconds(&self) -> u64 {
        self.exp.saturating_sub(self.iat)
    }
}

/// These claims reach a call's environment and the logs.
pub(super) fn holds_control_character(subject: &str, scope: &Scope) -> bool {
    let texts = [Some(subject), scope.task_id.as_deref(), scope.session_id.as_deref()];
    texts.iter().flatten().any(|text| text.contains(char::is_control))
}

/// The issuer and the audience of the gateway's own tokens.
pub(crate) fn own_name(config: &Config) -> &str {
    config.http.public_url.as_deref().unwrap_or("rappmcp")
}

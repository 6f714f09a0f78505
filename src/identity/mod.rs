//! Settles who is calling, from flags, the environment or a token. Knows nothing of tools.

mod caller;
mod claims;
pub(crate) mod delegation;
pub(crate) mod discovery;
mod key_sets;
mod local;
mod operator;
mod outside;
pub(crate) mod revocations;
mod signatures;
mod token;
mod validity;
mod verify;

use std::path::PathBuf;
use std::sync::Arc;

use bytesize::ByteSize;
use secrecy::{ExposeSecret, SecretString};

pub(crate) use self::caller::Caller;
pub(crate) use self::claims::{Actor, Claims, DEFAULT_LIFETIME, Scope, own_name};
pub(crate) use self::local::{Asked, chosen_tenant};
pub(crate) use self::operator::Operator;
pub(crate) use self::token::{Choice, Token, checked_worktree};
pub(crate) use self::verify::Verifier;
use crate::config::Config;
use crate::model::TenantRole;
use crate::sys::files;
use crate::sys::lane::{Lane, Stalled};

const MAX_TOKEN_FILE: ByteSize = ByteSize::kib(64);

/// Why a token leads to no caller. No message holds any of the token.
#[derive(Debug, thiserror::Error)]
pub(crate) enum AuthError {
    #[error("the token is not accepted: {0}")]
    Invalid(String),
    #[error("{0}")]
    Forbidden(String),
    #[error("the token holds several roles; choose one of: {}", .0.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "))]
    Ambiguous(Vec<TenantRole>),
    #[error("the token cannot be checked now: {0}")]
    Unavailable(String),
}

impl AuthError {
    fn invalid(why: impl std::fmt::Display) -> Self {
        Self::Invalid(why.to_string())
    }

    /// One word for the metrics.
    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Self::Invalid(_) => "invalid",
            Self::Forbidden(_) => "forbidden",
            Self::Ambiguous(_) => "ambiguous",
            Self::Unavailable(_) => "unavailable",
        }
    }
}

impl From<Stalled> for AuthError {
    fn from(stalled: Stalled) -> Self {
        Self::Unavailable(stalled.to_string())
    }
}

/// What a caller shows. It is checked again on every request.
pub(crate) enum Credential {
    /// Having started this process, with no token.
    Local(Arc<Caller>),
    /// A token that this process was started with. It works in the worktree and on the task that
    /// the environment names, where the token names none.
    Started(TokenSource, Choice),
    Presented(SecretString, Choice),
}

pub(crate) enum TokenSource {
    Variable(SecretString),
    /// Read each time, so that it can be replaced before it expires.
    File(PathBuf),
}

impl Credential {
    pub(crate) async fn caller(
        &self,
        config: &Arc<Config>,
        verifier: &Verifier,
    ) -> Result<Arc<Caller>, AuthError> {
        let (token, choice) = match self {
            Self::Local(caller) => return Ok(caller.clone()),
            Self::Presented(token, choice) => {
                (verifier.verify(config, token.expose_secret(), &choice.path()).await?, choice)
            }
            Self::Started(source, choice) => {
                (verifier.verify(config, source.read().await?.expose_secret(), "").await?, choice)
            }
        };
        let is_started = matches!(self, Self::Started(..));
        let names_worktree = token.scope.worktree.is_some() || is_started && config.has_tenants;
        let lane = names_worktree.then(|| token.lane(config, choice));
        let (config, choice) = (config.clone(), choice.clone());
        let settle = move || {
            let caller = token.caller(&config, &choice)?;
            Ok(if is_started { caller.with_environment(&config)? } else { caller }.into())
        };
        match lane {
            Some(lane) => lane.run(settle).await?,
            None => settle(),
        }
    }

    /// Its token, if that is genuine, however else it has been refused.
    pub(crate) async fn genuine(
        &self,
        config: &Config,
        verifier: &Verifier,
    ) -> Option<(Token, &Choice)> {
        let (text, choice) = match self {
            Self::Local(_) => return None,
            Self::Presented(token, choice) => (token.clone(), choice),
            Self::Started(source, choice) => (source.read().await.ok()?, choice),
        };
        Some((verifier.genuine(config, text.expose_secret()).await.ok()?, choice))
    }
}

impl TokenSource {
    pub(crate) async fn read(&self) -> Result<SecretString, AuthError> {
        let path = match self {
            Self::Variable(token) => return Ok(token.clone()),
            Self::File(path) => path.clone(),
        };
        let read = move || {
            files::Patience::WhileWritten.read_text(&path, MAX_TOKEN_FILE).map(Into::into).map_err(
                |error| AuthError::Unavailable(format!("cannot read {}: {error}", path.display())),
            )
        };
        Lane::of("the token file").run(read).await?
    }
}

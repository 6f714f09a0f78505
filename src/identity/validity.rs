//! When and where a token is good, by its registered claims.

use serde_json::Value;

use super::AuthError;
use crate::config::Config;
use crate::sys::json::one_or_many;
use crate::sys::time::unix_now;

/// For `nbf` alone: an issuer's clock may run ahead of ours.
const CLOCK_SKEW_SECONDS: u64 = 30;

#[derive(Debug)]
pub(crate) struct Validity {
    pub(crate) expires: u64,
    not_before: u64,
    audience: Audience,
}

#[derive(Debug)]
enum Audience {
    Gateway,
    /// Those beneath `/mcp`, such as `/acme/dev`. A client asks for the very URL that it was given.
    Paths(Vec<String>),
    /// With what it should have been.
    Foreign(String),
}

impl Validity {
    pub(super) fn of(
        claims: &Value,
        accepted: &[String],
        config: &Config,
    ) -> Result<Self, AuthError> {
        // A time may have a fraction.
        let seconds =
            |name| claims[name].as_f64().filter(|it| *it >= 0.0).ok_or_else(|| unusable(name));
        let named = one_or_many(&claims["aud"]);
        let named: Option<Vec<&str>> = named.iter().map(Value::as_str).collect();
        Ok(Self {
            expires: seconds("exp")? as u64,
            not_before: if claims["nbf"].is_null() { 0 } else { seconds("nbf")? as u64 },
            audience: Audience::among(&named.ok_or_else(|| unusable("aud"))?, accepted, config),
        })
    }

    /// `path` is the part of the request's URL after `/mcp`.
    pub(super) fn check(&self, path: &str) -> Result<(), AuthError> {
        self.check_is_ours()?;
        let why = match &self.audience {
            Audience::Paths(paths) if !paths.iter().any(|it| it == path) => {
                "its `aud` is the URL of one role, and it is good only there"
            }
            _ if self.not_before > unix_now() + CLOCK_SKEW_SECONDS => "it is not valid yet",
            _ if self.expires <= unix_now() => "it has expired",
            _ => return Ok(()),
        };
        Err(AuthError::invalid(why))
    }

    pub(super) fn check_is_ours(&self) -> Result<(), AuthError> {
        let Audience::Foreign(accepted) = &self.audience else { return Ok(()) };
        Err(AuthError::Invalid(format!(
            "its `aud` does not include {accepted}; have the issuer add it (in Keycloak, with an audience mapper)"
        )))
    }

    /// The path that it is tied to, if any.
    pub(crate) fn only_at(&self) -> Option<&str> {
        let Audience::Paths(paths) = &self.audience else { return None };
        paths.first().map(String::as_str)
    }
}

impl Audience {
    fn among(named: &[&str], accepted: &[String], config: &Config) -> Self {
        if accepted.iter().any(|it| named.contains(&it.as_str())) {
            return Self::Gateway;
        }
        // Beneath any other audience there may be another service.
        let is_endpoint =
            |it: &&str| it.ends_with("/mcp") || Some(*it) == config.http.public_url.as_deref();
        let endpoints = accepted.iter().map(|it| it.trim_end_matches('/')).filter(is_endpoint);
        let paths =
            endpoints.flat_map(|url| named.iter().filter_map(move |it| it.strip_prefix(url)));
        let paths = paths
            .map(|it| it.trim_end_matches('/'))
            .filter(|it| it.is_empty() || it.starts_with('/'));
        let paths = Vec::from_iter(paths.map(str::to_owned));
        if paths.is_empty() { Self::Foreign(accepted.join(" or ")) } else { Self::Paths(paths) }
    }
}

pub(super) fn unusable(claim: &str) -> AuthError {
    AuthError::Invalid(format!("it has no usable `{claim}` claim"))
}

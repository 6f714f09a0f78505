//! Checks a token's signature, audience, lifetime and revocation.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jsonwebtoken::Algorithm;
use serde::Deserialize;
use serde_json::Value;

use super::claims::{MAX_TOKEN_BYTES, holds_control_character, own_name};
use super::key_sets::KeySets;
use super::signatures::Signatures;
use super::validity::Validity;
use super::{AuthError, Claims, Token, outside, revocations};
use crate::cluster::CurrentStore;
use crate::config::{Config, IssuerKeys};
use crate::model::TenantRole;
use crate::model::names::is_name_character;

#[derive(Default)]
pub(crate) struct Verifier {
    key_sets: KeySets,
    signatures: Signatures,
    pub(crate) store: CurrentStore,
}

#[derive(Deserialize)]
struct Unverified {
    iss: String,
}

impl Verifier {
    /// `path` is the part of the request's URL after `/mcp`, and otherwise empty.
    pub(crate) async fn verify(
        &self,
        config: &Config,
        text: &str,
        path: &str,
    ) -> Result<Token, AuthError> {
        let mut token = self.genuine(config, text).await?;
        token.validity.check(path)?;
        revocations::apply(config, &self.store, &mut token).await?;
        Ok(token)
    }

    /// Checks that it is genuine and meant for us, but not whether it is still good.
    pub(crate) async fn read(&self, config: &Config, text: &str) -> Result<Token, AuthError> {
        let token = self.genuine(config, text).await?;
        token.validity.check_is_ours().map(|()| token)
    }

    /// Checks only that one of the issuers has signed it.
    pub(crate) async fn genuine(&self, config: &Config, text: &str) -> Result<Token, AuthError> {
        let text = text.trim();
        if text.len() > MAX_TOKEN_BYTES {
            return Err(AuthError::invalid(format!(
                "it is larger than the limit of {} KiB",
                MAX_TOKEN_BYTES / 1024
            )));
        }
        let unverified = jsonwebtoken::dangerous::insecure_decode::<Unverified>(text)
            .map_err(|_| AuthError::invalid(why_unreadable(text)))?;
        let (header, name) = (unverified.header, unverified.claims.iss);
        let token = if let Some(issuer) = config.auth.issuer(&name) {
            let keys = match &issuer.keys {
                IssuerKeys::Fixed(key) => [key.clone()].into(),
                IssuerKeys::Published(place) => {
                    Box::pin(self.key_sets.keys_for(place, &header)).await?
                }
            };
            let claims = self.signatures.claims(text, &header, keys.iter())?;
            outside::token(issuer, text, &claims, Validity::of(&claims, &issuer.audience, config)?)?
        } else if name == own_name(config) {
            let keys = config.auth.keys.iter().map(|key| &key.public);
            own_token(config, self.signatures.claims(text, &header, keys)?)?
        } else {
            return Err(AuthError::invalid(
                "its `iss` is no issuer of this gateway; if `public_url` has changed, issue it again",
            ));
        };
        if token.subject.is_empty() || holds_control_character(&token.subject, &token.scope) {
            return Err(AuthError::invalid(
                "its `sub` is empty, or a claim holds a control character",
            ));
        }
        Ok(token)
    }
}

fn why_unreadable(text: &str) -> String {
    let header = text.split('.').next().and_then(|it| BASE64_URL_SAFE_NO_PAD.decode(it).ok());
    let header: Value = header.and_then(|it| serde_json::from_slice(&it).ok()).unwrap_or_default();
    let is_name = |it: &&str| it.len() <= 16 && it.chars().all(is_name_character);
    match header["alg"].as_str().filter(is_name) {
        Some(_) if header["enc"].is_string() => {
            "it is encrypted; have the issuer only sign its access tokens".to_owned()
        }
        Some(name) if name.parse::<Algorithm>().is_err() && !name.eq_ignore_ascii_case("none") => {
            format!(
                "it is signed with {name}, which this gateway cannot check; have the issuer use \
                 RS256, PS256, ES256, ES384 or EdDSA"
            )
        }
        _ => "it is not a signed JWT that names its issuer".to_owned(),
    }
}

fn own_token(config: &Config, claims: Value) -> Result<Token, AuthError> {
    let validity = Validity::of(&claims, &[own_name(config).to_owned()], config)?;
    let claims: Claims = serde_json::from_value(claims)
        .map_err(|_| AuthError::invalid("a claim is missing or malformed"))?;
    let removed =
        || AuthError::invalid("it was delegated from an issuer that this gateway no longer has");
    let first = claims.sub_iss.as_ref().map(|name| config.auth.issuer(name).ok_or_else(removed));
    let passed_on = first.transpose()?.map(|it| outside::listed_claims(it, &claims.sub_claims));
    if config.has_tenants && claims.tenant.is_none() {
        return Err(AuthError::Forbidden(
            "the token names no tenant; issue it with --tenant".to_owned(),
        ));
    }
    Ok(Token {
        id: claims.jti,
        issuer: claims.sub_iss.unwrap_or_else(|| own_name(config).to_owned()),
        subject: claims.sub,
        validity,
        claims: passed_on.unwrap_or_default(),
        tenant_roles: vec![TenantRole {
            tenant: claims.tenant.unwrap_or_default(),
            role: claims.role,
        }],
        scope: claims.scope,
        act: claims.act,
    })
}

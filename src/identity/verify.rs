//! Checks a token's signature, audience, lifetime and revocation.

use serde::Deserialize;
use serde_json::Value;

use super::claims::{MAX_TOKEN_BYTES, holds_control_character, now, own_name};
use super::key_sets::KeySets;
use super::signatures::Signatures;
use super::{AuthError, Claims, Token, outside, revocations};
use crate::cluster::CurrentStore;
use crate::config::{Config, IssuerKeys};
use crate::model::TenantRole;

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
    pub(crate) async fn verify(&self, config: &Config, text: &str) -> Result<Token, AuthError> {
        let token = self.read(config, text).await?;
        if token.expires <= now() {
            return Err(AuthError::invalid("it has expired"));
        }
        if revocations::covers(config, &self.store, &token).await? {
            return Err(AuthError::invalid("it has been revoked"));
        }
        Ok(token)
    }

    /// Checks that it is genuine and meant for us, but not whether it is still good.
    pub(crate) async fn read(&self, config: &Config, text: &str) -> Result<Token, AuthError> {
        let text = text.trim();
        if text.len() > MAX_TOKEN_BYTES {
            return Err(AuthError::invalid(format!(
                "it is larger than the limit of {} KiB",
                MAX_TOKEN_BYTES / 1024
            )));
        }
        let unverified = jsonwebtoken::dangerous::insecure_decode::<Unverified>(text)
            .map_err(|_| AuthError::invalid("it is not a signed JWT that names its issuer"))?;
        let (header, name) = (unverified.header, unverified.claims.iss);
        let token = if let Some(issuer) =
            config.auth.issuers.iter().find(|issuer| issuer.name == name)
        {
            let keys = match &issuer.keys {
                IssuerKeys::Fixed(key) => [key.clone()].into(),
                IssuerKeys::Published(place) => {
                    Box::pin(self.key_sets.keys_for(place, &header)).await?
                }
            };
            let claims = self.signatures.claims(text, &header, keys.iter(), &issuer.audience)?;
            outside::token(issuer, text, &claims)?
        } else if name == own_name(config) {
            let keys = config.auth.keys.iter().map(|key| &key.public);
            own_token(config, self.signatures.claims(text, &header, keys, &[name])?)?
        } else {
            return Err(AuthError::invalid("its `iss` is no issuer of this gateway"));
        };
        if token.subject.is_empty() || holds_control_character(&token.subject, &token.scope) {
            return Err(AuthError::invalid(
                "its `sub` is empty, or a claim holds a control character",
            ));
        }
        Ok(token)
    }
}

fn own_token(config: &Config, claims: Value) -> Result<Token, AuthError> {
    let claims: Claims = serde_json::from_value(claims)
        .map_err(|_| AuthError::invalid("a claim is missing or malformed"))?;
    if claims
        .sub_iss
        .as_ref()
        .is_some_and(|first| config.auth.issuers.iter().all(|it| it.name != *first))
    {
        return Err(AuthError::invalid(
            "it was delegated from an issuer that this gateway no longer has",
        ));
    }
    if config.has_tenants && claims.tenant.is_none() {
        return Err(AuthError::Forbidden(
            "the token names no tenant; issue it with --tenant".to_owned(),
        ));
    }
    Ok(Token {
        id: claims.jti,
        issuer: claims.sub_iss.unwrap_or_else(|| own_name(config).to_owned()),
        subject: claims.sub,
        expires: claims.exp,
        tenant_roles: vec![TenantRole {
            tenant: claims.tenant.unwrap_or_default(),
            role: claims.role,
        }],
        scope: claims.scope,
        act: claims.act,
    })
}

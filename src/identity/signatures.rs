//! Checks a token's signature and audience, once for each key.

use std::collections::HashSet;
use std::sync::Mutex;

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Header, Validation};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::AuthError;
use crate::config::keys::VerifyingKey;
use crate::sys::sync::lock;

/// For `nbf` alone: an issuer's clock may run ahead of ours.
const CLOCK_SKEW_SECONDS: u64 = 30;
/// Past this all are forgotten, and each costs one more check.
const MAX_KNOWN: usize = 16_384;

/// A digest of each token that has passed, with its key and its audience. Whether that key is still
/// in use, and the token still good, is asked on every request.
#[derive(Default)]
pub(super) struct Signatures(Mutex<HashSet<[u8; 32]>>);

impl Signatures {
    pub(super) fn claims<'a>(
        &self,
        text: &str,
        header: &Header,
        keys: impl Iterator<Item = &'a VerifyingKey> + Clone,
        audience: &[String],
    ) -> Result<Value, AuthError> {
        let keys = keys.filter(|key| key.fits(header));
        let token = Sha256::new_with_prefix(format!("{audience:?}")).chain_update(text);
        let digest = |key: &VerifyingKey| -> [u8; 32] {
            token.clone().chain_update(key.serial.to_le_bytes()).finalize().into()
        };
        if keys.clone().map(digest).any(|digest| lock(&self.0).contains(&digest))
            && let Ok(decoded) = jsonwebtoken::dangerous::insecure_decode(text)
        {
            return Ok(decoded.claims);
        }
        let (claims, key) = check(text, header, keys, audience)?;
        let mut known = lock(&self.0);
        if known.len() >= MAX_KNOWN {
            known.clear();
        }
        known.insert(digest(key));
        Ok(claims)
    }
}

fn check<'a>(
    text: &str,
    header: &Header,
    keys: impl Iterator<Item = &'a VerifyingKey>,
    audience: &[String],
) -> Result<(Value, &'a VerifyingKey), AuthError> {
    let mut validation = Validation::new(header.alg);
    validation.set_audience(audience);
    validation.set_required_spec_claims(&["exp", "aud", "iss", "sub"]);
    (validation.validate_exp, validation.validate_nbf, validation.leeway) =
        (false, true, CLOCK_SKEW_SECONDS);
    for key in keys {
        let why = match jsonwebtoken::decode(text, &key.key, &validation)
            .map_err(|error| error.into_kind())
        {
            Ok(decoded) => return Ok((decoded.claims, key)),
            Err(ErrorKind::InvalidAudience) => format!(
                "its `aud` does not include {}; have the issuer add it (in Keycloak, with an audience mapper)",
                audience.join(" or ")
            ),
            Err(ErrorKind::MissingRequiredClaim(claim) | ErrorKind::InvalidClaimFormat(claim)) => {
                format!("it has no usable `{claim}` claim")
            }
            Err(ErrorKind::ImmatureSignature) => "it is not valid yet".to_owned(),
            Err(_) => continue,
        };
        return Err(AuthError::Invalid(why));
    }
    Err(AuthError::invalid("no current key of its issuer has signed it"))
}

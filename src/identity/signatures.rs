//! Checks a token's signature, once for each key.

use std::collections::HashSet;
use std::sync::Mutex;

use jsonwebtoken::{Header, Validation};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::AuthError;
use crate::config::keys::VerifyingKey;
use crate::sys::sync::lock;

/// Past this all are forgotten, and each costs one more check.
const MAX_KNOWN: usize = 16_384;

/// A digest of each token that has passed, with its key. Whether that key is still
/// in use, and the token still good, is asked on every request.
#[derive(Default)]
pub(super) struct Signatures(Mutex<HashSet<[u8; 32]>>);

impl Signatures {
    pub(super) fn claims<'a>(
        &self,
        text: &str,
        header: &Header,
        keys: impl Iterator<Item = &'a VerifyingKey> + Clone,
    ) -> Result<Value, AuthError> {
        let keys = keys.filter(|key| key.fits(header));
        let token = Sha256::new_with_prefix(text);
        let digest = |key: &VerifyingKey| -> [u8; 32] {
            token.clone().chain_update(key.serial.to_le_bytes()).finalize().into()
        };
        if keys.clone().map(digest).any(|digest| lock(&self.0).contains(&digest))
            && let Ok(decoded) = jsonwebtoken::dangerous::insecure_decode(text)
        {
            return Ok(decoded.claims);
        }
        let (claims, key) = check(text, header, keys)?;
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
    mut keys: impl Iterator<Item = &'a VerifyingKey>,
) -> Result<(Value, &'a VerifyingKey), AuthError> {
    // The claims are judged afterwards, so that a refusal can say whose the token is.
    let mut only_signature = Validation::new(header.alg);
    only_signature.required_spec_claims.clear();
    (only_signature.validate_exp, only_signature.validate_aud) = (false, false);
    keys.find_map(|key| {
        Some((jsonwebtoken::decode(text, &key.key, &only_signature).ok()?.claims, key))
    })
    .ok_or_else(|| AuthError::invalid("no current key of its issuer has signed it"))
}

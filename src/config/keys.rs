//! Keys that sign and verify tokens.

use std::sync::atomic::{AtomicU64, Ordering};

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use jsonwebtoken::jwk::{AlgorithmParameters, Jwk, KeyOperations, PublicKeyUse};
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header};
use serde::Serialize;

use crate::sys::digest::sha256;

/// A shorter shared secret can be guessed from any one token.
const MIN_SECRET_BYTES: usize = 32;
const KEY_ID_LENGTH: usize = 16;

/// Neither kind of key prints.
#[derive(Clone)]
pub(crate) struct VerifyingKey {
    pub(crate) id: Option<String>,
    pub(crate) key: DecodingKey,
    /// Set when the key's owner allows only one.
    algorithm: Option<Algorithm>,
    /// No other key that this process has read has the same.
    pub(crate) serial: u64,
}

impl VerifyingKey {
    fn new(id: Option<String>, key: DecodingKey, algorithm: Option<Algorithm>) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self { id, key, algorithm, serial: NEXT.fetch_add(1, Ordering::Relaxed) }
    }

    pub(crate) fn from_pem(pem: &str) -> Result<Self, &'static str> {
        let parsers =
            [DecodingKey::from_rsa_pem, DecodingKey::from_ec_pem, DecodingKey::from_ed_pem];
        let key = parsers.iter().find_map(|parse| parse(pem.as_bytes()).ok());
        let key = key.filter(|_| !pem.contains("PRIVATE KEY"));
        let key = key.ok_or("it is not an RSA, EC or Ed25519 public key in PEM form")?;
        Ok(Self::new(None, key, None))
    }

    pub(crate) fn from_secret(secret: &str) -> Result<Self, String> {
        let key = DecodingKey::from_secret(secret.as_bytes())
            .ok()
            .filter(|_| secret.len() >= MIN_SECRET_BYTES);
        let key = key.ok_or_else(|| format!("it is shorter than {MIN_SECRET_BYTES} bytes"))?;
        Ok(Self::new(None, key, None))
    }

    /// `None` for a key that is not for signatures, or that anyone who can read the set could sign with.
    pub(crate) fn from_jwk(jwk: &Jwk) -> Option<Self> {
        let common = &jwk.common;
        let signs =
            common.public_key_use.as_ref().is_none_or(|usage| *usage == PublicKeyUse::Signature)
                && common
                    .key_operations
                    .as_ref()
                    .is_none_or(|all| all.contains(&KeyOperations::Verify));
        if !signs || matches!(jwk.algorithm, AlgorithmParameters::OctetKey(_)) {
            return None;
        }
        let algorithm = common
            .key_algorithm
            .as_ref()
            .map(|named| named.to_string().parse())
            .transpose()
            .ok()?;
        Some(Self::new(common.key_id.clone(), DecodingKey::from_jwk(jwk).ok()?, algorithm))
    }

    /// Whether a token with this header could be this key's.
    pub(crate) fn fits(&self, header: &Header) -> bool {
        self.id.as_ref().zip(header.kid.as_ref()).is_none_or(|(ours, theirs)| ours == theirs)
            && self.key.family() == header.alg.family()
            && self.algorithm.is_none_or(|only| only == header.alg)
    }
}

/// One of the gateway's own Ed25519 keys.
pub(crate) struct SigningKey {
    private: EncodingKey,
    pub(crate) public: VerifyingKey,
}

impl SigningKey {
    /// A new key, as the PKCS #8 PEM text that OpenSSL writes too.
    pub(crate) fn generate() -> Result<String, aws_lc_rs::error::Unspecified> {
        let der = Ed25519KeyPair::generate()?.to_pkcs8v1()?;
        let layout = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
        Ok(pem::encode_config(&pem::Pem::new("PRIVATE KEY", der.as_ref()), layout))
    }

    pub(crate) fn from_pem(text: &str) -> Result<Self, &'static str> {
        const UNUSABLE: &str =
            "it is not an Ed25519 private key; make one with `rappmcp token keygen --out FILE`";
        let der = pem::parse(text).map_err(|_| UNUSABLE)?.into_contents();
        let pair = Ed25519KeyPair::from_pkcs8(&der).map_err(|_| UNUSABLE)?;
        let public = pair.public_key().as_ref();
        let id = Some(sha256(public)[..KEY_ID_LENGTH].to_owned());
        let public =
            VerifyingKey::new(id, DecodingKey::from_ed_der(public), Some(Algorithm::EdDSA));
        Ok(Self { private: EncodingKey::from_ed_der(&der), public })
    }

    pub(crate) fn sign(&self, claims: &impl Serialize) -> jsonwebtoken::errors::Result<String> {
        let mut header = Header::new(Algorithm::EdDSA);
        header.kid.clone_from(&self.public.id);
        jsonwebtoken::encode(&header, claims, &self.private)
    }
}

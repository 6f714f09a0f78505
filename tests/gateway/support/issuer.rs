//! An outside issuer for tests: its keys, and a loopback server that publishes them.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header, get_current_timestamp};
use serde_json::{Value, json};

pub const AUDIENCE: &str = "urn:gateway";

#[derive(Clone)]
pub struct Key {
    pub header: Header,
    pub public_pem: String,
    private: EncodingKey,
}

impl Key {
    pub fn rsa(id: &str) -> Self {
        let pair = rsa::KeyPair::generate(rsa::KeySize::Rsa2048).unwrap();
        let private = pem_text("PRIVATE KEY", pair.as_der().unwrap().as_ref());
        let public = pem_text("PUBLIC KEY", pair.public_key().as_der().unwrap().as_ref());
        let private = EncodingKey::from_rsa_pem(private.as_bytes()).unwrap();
        Self { header: Header::new(Algorithm::RS256), public_pem: public, private }.named(id)
    }

    pub fn ec(id: &str) -> Self {
        let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
        let private = EncodingKey::from_ec_der(pair.to_pkcs8v1().unwrap().as_ref());
        let public = pem_text("PUBLIC KEY", pair.public_key().as_der().unwrap().as_ref());
        Self { header: Header::new(Algorithm::ES256), public_pem: public, private }.named(id)
    }

    pub fn secret(secret: &str) -> Self {
        let private = EncodingKey::from_secret(secret.as_bytes()).unwrap();
        Self { header: Header::new(Algorithm::HS256), public_pem: String::new(), private }
    }

    pub fn named(mut self, id: &str) -> Self {
        self.header.kid = Some(id.to_owned());
        self
    }

    pub fn jwk(&self) -> Value {
        let mut jwk = Jwk::from_encoding_key(&self.private, self.header.alg).unwrap();
        jwk.common.key_id.clone_from(&self.header.kid);
        json!(jwk)
    }

    /// A good token of `issuer`, with `changes` laid over its claims. A null removes one.
    pub fn token(&self, issuer: &str, changes: Value) -> String {
        let expiry = get_current_timestamp() + 600;
        let mut all = json!({"iss": issuer, "aud": AUDIENCE, "sub": "someone", "exp": expiry});
        let claims = all.as_object_mut().unwrap();
        claims.extend(changes.as_object().unwrap().clone());
        claims.retain(|_, value| !value.is_null());
        jsonwebtoken::encode(&self.header, claims, &self.private).unwrap()
    }
}

fn pem_text(label: &str, der: &[u8]) -> String {
    pem::encode(&pem::Pem::new(label, der))
}

pub fn claims_of(token: &str) -> Value {
    jsonwebtoken::dangerous::insecure_decode_claims(token).unwrap()
}

/// The config's table for an issuer.
pub fn issuer_table(name: &str, settings: &str) -> String {
    format!("[[auth.issuers]]\nissuer = '{name}'\naudience = ['{AUDIENCE}']\n{settings}\n")
}

#[derive(Default)]
pub struct Published {
    pub keys: Vec<Value>,
    pub is_down: bool,
    /// How often the keys were asked for.
    pub fetches: usize,
}

/// Serves `/keys`, and a discovery document under any path. `/oauth-only` has only that of RFC 8414.
pub struct KeyServer {
    pub url: String,
    published: Arc<Mutex<Published>>,
}

impl KeyServer {
    pub fn start(keys: Vec<Value>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let published = Arc::new(Mutex::new(Published { keys, ..Published::default() }));
        let server = Self { url: url.clone(), published: published.clone() };
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
                let _ =
                    stream.write_all(server.answer(head[0].split(' ').nth(1).unwrap()).as_bytes());
            }
        });
        Self { url, published }
    }

    pub fn published(&self) -> MutexGuard<'_, Published> {
        self.published.lock().unwrap()
    }

    fn answer(&self, path: &str) -> String {
        let (mut published, url) = (self.published(), &self.url);
        if path.contains("/oauth-only")
            && path != "/.well-known/oauth-authorization-server/oauth-only"
        {
            return "HTTP/1.1 404 Not Found\r\nConnection: close\r\n\r\n".to_owned();
        }
        let by_rfc_8414 = || path.strip_prefix("/.well-known/oauth-authorization-server");
        let body = if let Some(realm) =
            path.strip_suffix("/.well-known/openid-configuration").or_else(by_rfc_8414)
        {
            // Auth0 ends its name with a slash.
            let end = if realm == "/auth0" { "/" } else { "" };
            json!({"issuer": format!("{url}{realm}{end}"), "jwks_uri": format!("{url}/keys")})
        } else {
            published.fetches += 1;
            json!({"keys": published.keys})
        };
        let status = if published.is_down { "503 Down" } else { "200 OK" };
        format!("HTTP/1.1 {status}\r\nConnection: close\r\n\r\n{body}")
    }
}

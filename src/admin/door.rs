//! Settles who is at the console: the holder of a token, or of a one-time link.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::extract::{FromRequestParts, State};
use axum::http::request::Parts;
use serde::Deserialize;
use serde_json::json;
use uuid::Uuid;

use super::reply::{Refusal, Reply, as_json, from_json};
use super::{Admin, Shared};
use crate::identity::{Choice, Credential, Operator};
use crate::sys::digest::sha256;
use crate::sys::incoming;
use crate::sys::sync::lock;

/// Only digests are kept, so that how long a comparison takes tells nothing.
#[derive(Default)]
pub(crate) struct Links {
    unused: Mutex<Option<String>>,
    admitted: Mutex<HashSet<String>>,
}

impl Links {
    /// The secret of a new link, which ends the last one if nobody has used that.
    pub(crate) fn renew(&self) -> String {
        let secret = Uuid::new_v4().simple().to_string();
        *lock(&self.unused) = Some(sha256(&secret));
        secret
    }
}

#[derive(Deserialize)]
struct Link {
    link: String,
}

pub(super) async fn use_link(State(admin): Shared, body: Body) -> Reply {
    let links =
        admin.links.as_ref().ok_or_else(|| Refusal::not_found("this console takes no link"))?;
    let Link { link } = from_json(body, r#"{"link": "..."}"#).await?;
    lock(&links.unused).take_if(|unused| *unused == sha256(link)).ok_or_else(|| {
        Refusal::unknown_person(
            "that link has been used; press Enter where `rappmcp console` runs, for a new one",
        )
    })?;
    let token = Uuid::new_v4().simple().to_string();
    lock(&links.admitted).insert(sha256(&token));
    Ok(as_json(&json!({ "token": token })))
}

impl FromRequestParts<Arc<Admin>> for Operator {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, admin: &Arc<Admin>) -> Result<Self, Refusal> {
        let token = incoming::take_bearer(&mut request.headers).ok_or_else(|| {
            Refusal::unknown_person("send one header `Authorization: Bearer TOKEN`")
        })?;
        let operator = admin.admit(&token).await?;
        match parameter(request, "tenant").filter(|_| !operator.is_local()) {
            Some(tenant) => within(&operator, &tenant),
            None => Ok(operator),
        }
    }
}

impl Admin {
    pub(super) async fn admit(&self, token: &str) -> Result<Operator, Refusal> {
        if let Some(links) = &self.links {
            let is_known = lock(&links.admitted).contains(&sha256(token));
            let why = "open the link that `rappmcp console` prints";
            return is_known.then(Operator::local).ok_or_else(|| Refusal::unknown_person(why));
        }
        let config = self.gateway.catalog.config();
        let verified = self.gateway.verifier.verify(&config, token, "").await;
        let error = match verified.and_then(|token| Operator::of(&token, &config)) {
            Ok(operator) => return Ok(operator),
            Err(error) => error,
        };
        self.gateway.metrics.count_auth_failure(error.kind());
        self.gateway
            .record_refusal(&Credential::Presented(token.into(), Choice::default()), &error)
            .await;
        Err(error.into())
    }
}

/// Answers alike for a tenant that is another's and one that does not exist.
pub(super) fn within(operator: &Operator, tenant: &str) -> Result<Operator, Refusal> {
    let narrowed = tenant.parse().ok().and_then(|tenant| operator.within(&tenant));
    narrowed.ok_or_else(|| Refusal::forbidden("the token does not operate in that tenant"))
}

pub(super) fn parameter(request: &Parts, name: &str) -> Option<String> {
    let mut all = url::form_urlencoded::parse(request.uri.query()?.as_bytes());
    all.find(|(its, value)| its == name && !value.is_empty()).map(|(_, value)| value.into_owned())
}

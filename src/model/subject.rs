//! Who is behind a call, and the name under which something is kept for them.

use std::fmt;

use serde_json::json;

use super::names::TenantName;
use crate::sys::digest::json_sha256;

const DIGITS: usize = 32;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Subject {
    /// `None` for whoever started this process.
    pub(crate) issuer: Option<String>,
    pub(crate) name: String,
}

impl Subject {
    pub(crate) fn local() -> Self {
        Self { issuer: None, name: "local".to_owned() }
    }

    pub(crate) fn key(&self, tenant: &TenantName) -> SubjectKey {
        SubjectKey::new(tenant, self.issuer.as_deref(), &self.name)
    }
}

/// A digest, since a subject is anyone's text, and two issuers may use the same.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct SubjectKey(String);

impl SubjectKey {
    pub(crate) fn new(tenant: &TenantName, issuer: Option<&str>, subject: &str) -> Self {
        Self(json_sha256(json!([tenant.as_str(), issuer, subject]))[..DIGITS].to_owned())
    }
}

impl fmt::Display for SubjectKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

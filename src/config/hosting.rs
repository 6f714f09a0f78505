//! The settings of a gateway that serves others: whom it believes, and how it is reached.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use secrecy::SecretString;
use url::Url;

use crate::config::keys::{SigningKey, VerifyingKey};
use crate::model::names::{Namespace, RoleName, TenantName};

#[derive(Default)]
pub(crate) struct Auth {
    /// The first signs, and all verify.
    pub(crate) keys: Vec<SigningKey>,
    pub(crate) key_files: Vec<PathBuf>,
    pub(crate) public_key_files: Vec<PathBuf>,
    /// The gateway's variables that hold secrets, which no tool gets.
    pub(crate) secret_variables: Vec<String>,
    pub(crate) issuers: Vec<Issuer>,
}

pub(crate) struct Issuer {
    pub(crate) name: String,
    pub(crate) keys: IssuerKeys,
    pub(crate) audience: Vec<String>,
    pub(crate) role_claim: Vec<String>,
    pub(crate) role_map: Option<BTreeMap<String, (Option<TenantName>, RoleName)>>,
    pub(crate) tenants: IssuerTenants,
}

pub(crate) enum IssuerKeys {
    Fixed(VerifyingKey),
    Published(KeySetPlace),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum KeySetPlace {
    At(String),
    /// By OIDC discovery from this issuer.
    Discovered(String),
}

/// Which tenants an issuer's tokens may act in.
pub(crate) enum IssuerTenants {
    One(TenantName),
    ByClaim {
        claim: Vec<String>,
        map: BTreeMap<String, TenantName>,
    },
    /// Those that `role_map` names.
    ByRoleMap,
}

pub(crate) struct Http {
    /// With no trailing slash.
    pub(crate) public_url: Option<String>,
    pub(crate) public_origin: Option<Url>,
    pub(crate) allowed_origins: Vec<url::Origin>,
    pub(crate) sessions: bool,
    pub(crate) metrics: Option<SocketAddr>,
    /// How long the port stays open after a signal to stop.
    pub(crate) drain: Option<Duration>,
}

pub(crate) struct Audit {
    pub(crate) path: PathBuf,
    /// Whether lines hold the arguments themselves, beside their digest.
    pub(crate) arguments: bool,
}

/// The Redis that replicas share.
#[derive(Clone)]
pub(crate) struct Cluster {
    /// It may hold a password.
    pub(crate) url: SecretString,
    pub(crate) namespace: Namespace,
}

//! The settings of a gateway that serves others: whom it believes, and how it is reached.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use secrecy::SecretString;
use url::{Host, Url};

use crate::config::keys::{SigningKey, VerifyingKey};
use crate::model::names::{Namespace, RoleName, TenantName};
use crate::sys::web;

/// Nobody can register a name under these, so none can be rebound from outside.
const INTERNAL_DOMAINS: [&str; 4] = [".internal", ".local", ".svc", ".home.arpa"];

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

impl Auth {
    pub(crate) fn issuer(&self, name: &str) -> Option<&Issuer> {
        self.issuers.iter().find(|issuer| issuer.name == name)
    }
}

pub(crate) struct Issuer {
    pub(crate) name: String,
    pub(crate) keys: IssuerKeys,
    pub(crate) audience: Vec<String>,
    pub(crate) role_claim: Vec<String>,
    pub(crate) role_map: Option<BTreeMap<String, Vec<MappedRole>>>,
    pub(crate) tenants: IssuerTenants,
    /// The names of those that rules and the audit trail get.
    pub(crate) claims: Vec<String>,
    pub(crate) console_client_id: Option<String>,
    pub(crate) console_secret: Option<SecretString>,
}

/// With no tenant, it holds in each that the token may act in.
pub(crate) type MappedRole = (Option<TenantName>, RoleName);

impl Issuer {
    /// Whether a person could sign in there.
    pub(crate) fn is_on_the_web(&self) -> bool {
        Url::parse(&self.name).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
    }

    pub(crate) fn publishes_keys(&self) -> bool {
        matches!(self.keys, IssuerKeys::Published(_))
    }
}

pub(crate) enum IssuerKeys {
    Fixed(VerifyingKey),
    Published(KeySetPlace),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum KeySetPlace {
    At(String),
    /// By discovery from this issuer.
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
    pub(crate) scopes: Vec<String>,
    pub(crate) sessions: bool,
    pub(crate) metrics: Option<SocketAddr>,
    /// How long the port stays open after a signal to stop.
    pub(crate) drain: Option<Duration>,
}

impl Http {
    pub(crate) const FOREIGN_HOST: &str = "the Host header is not a name of this gateway; behind a \
                                           proxy, set `public_url` under [http]";

    pub(crate) fn is_public_origin(&self, origin: &Url) -> bool {
        self.public_origin.as_ref().is_some_and(|public| public.origin() == origin.origin())
    }

    /// Whether a request with this `Host` cannot have come by a name that a web page has rebound.
    pub(crate) fn is_own_host(&self, host: &Url) -> bool {
        // An address is not looked up.
        let Some(Host::Domain(name)) = host.host() else { return true };
        let is_internal =
            !name.contains('.') || INTERNAL_DOMAINS.iter().any(|domain| name.ends_with(domain));
        let is_public = |public: &Url| is_internal || public.host_str() == Some(name);
        web::is_loopback(host) || self.public_origin.as_ref().is_some_and(is_public)
    }
}

/// The console of the gateway whose `/mcp` is `endpoint`.
pub(crate) fn console_url(endpoint: &str) -> String {
    let endpoint = endpoint.trim_end_matches('/');
    format!("{}/admin/", endpoint.strip_suffix("/mcp").unwrap_or(endpoint))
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

/// Where a tenant's approvers are told of a call.
#[derive(Debug, Clone)]
pub(crate) struct Webhook {
    pub(crate) url: SecretString,
    /// The one that holds it, if any.
    pub(crate) file: Option<PathBuf>,
}

//! What all instances of one role's server have in common.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};

use reqwest::Client;
use serde_json::{Value, json};
use tokio::sync::{OnceCell, watch};
use url::Url;

use super::oauth::Vault;
use crate::config::{Role, Server};
use crate::executor::Executor;
use crate::model::{Modes, Secrets, TenantRole};
use crate::sandbox::ResolvedRole;

/// A header whose name has one of these is kept out of errors, even if the config spells it out.
const TELLING_WORDS: [&str; 6] = ["auth", "cookie", "key", "password", "secret", "token"];

pub(super) struct Settings {
    pub(super) server: Arc<Server>,
    pub(super) tenant_role: TenantRole,
    pub(super) wanted: Wanted,
    pub(super) executor: Arc<Executor>,
    pub(super) secrets: watch::Sender<Secrets>,
    pub(super) client: Arc<OnceCell<Client>>,
    pub(super) vault: Vault,
    /// As it was last found to be.
    pub(super) is_modern: AtomicBool,
    pub(super) failures: AtomicU64,
    has_tenants: bool,
}

/// What the gateway around a server gives it.
#[derive(Clone)]
pub(crate) struct Surroundings {
    pub(crate) executor: Arc<Executor>,
    pub(crate) vault: Vault,
    /// The gateway's own `/mcp`, if it serves HTTP where browsers can reach it.
    pub(crate) own_url: Option<Url>,
}

/// What the role takes from a server beside its tools.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Wanted {
    pub(super) prompts: bool,
    pub(super) resources: bool,
}

impl Wanted {
    pub(super) fn by(role: &Role) -> Self {
        Self { prompts: !role.prompts.is_empty(), resources: !role.resources.is_empty() }
    }
}

impl Settings {
    pub(super) fn new(server: Arc<Server>, resolved: &ResolvedRole, around: &Surroundings) -> Self {
        Self {
            is_modern: false.into(),
            failures: 0.into(),
            has_tenants: resolved.config.has_tenants,
            secrets: watch::Sender::new(secrets_of(&server, resolved)),
            server,
            tenant_role: resolved.tenant_role.clone(),
            wanted: Wanted::by(&resolved.role),
            executor: around.executor.clone(),
            client: Arc::default(),
            vault: around.vault.clone(),
        }
    }

    /// Continues the words that say that a sign-in is needed.
    pub(super) fn how_to_log_in(&self) -> String {
        let tenant = self.has_tenants.then(|| format!(" --tenant {}", self.tenant_role.tenant));
        format!("; run `rappmcp login {}{}`", self.server.name, tenant.unwrap_or_default())
    }

    /// Never sampling or roots, which the protocol has deprecated.
    pub(super) fn capabilities(&self, Modes { form, url }: Modes) -> Value {
        let mut capabilities = json!({});
        for (mode, _) in [("form", form), ("url", url)].into_iter().filter(|(_, is_on)| *is_on) {
            capabilities["elicitation"][mode] = json!({});
        }
        // Some servers offer their Apps only to a client that says so.
        if self.wanted.resources {
            let apps = json!({ "mimeTypes": ["text/html;profile=mcp-app"] });
            capabilities["extensions"]["io.modelcontextprotocol/ui"] = apps;
        }
        capabilities
    }
}

pub(super) fn secrets_of(server: &Server, resolved: &ResolvedRole) -> Secrets {
    let Some(remote) = server.remote() else { return resolved.secrets() };
    let bearer = remote.bearer_env.as_ref().and_then(|name| server.variables.get(name)?.to_str());
    let telling =
        remote.headers.iter().filter(|it| TELLING_WORDS.iter().any(|word| it.name.contains(word)));
    let headers = telling.filter_map(|header| header.value.0.rsplit(' ').next());
    let client = server.oauth().and_then(|oauth| Some(&*oauth.client_secret.as_ref()?.0));
    resolved.secrets().and(&Secrets::of(bearer.into_iter().chain(headers).chain(client)))
}

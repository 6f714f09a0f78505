//! A gateway whose tenants each have a secret, for following it through reloads.

use std::fs;

use super::http::Gateway;
use super::tenants::{METRICS, Settings, config, scrape, token, two_tenants};
use super::{Agent, Era, Project, eventually};

pub struct Site {
    pub gateway: Gateway,
    pub project: Project,
    /// Issued beforehand, since no token can be issued under a broken config.
    tokens: Vec<(&'static str, String)>,
}

/// A third tenant, which is not listed at the start.
pub fn initech(worktrees: &str) -> String {
    format!(
        "[tenants.initech]\nroles = ['dev']\nworktrees = '{worktrees}'\nenv_file = 'env/initech.env'\n"
    )
}

/// The config that a [`Site`] starts with. It ends in the table of `globex`.
pub fn usual() -> String {
    config(&Settings { top: METRICS, dev: "pass_env = ['API_KEY']", ..<_>::default() })
}

impl Site {
    pub fn start() -> Self {
        Self::start_after(|_| {})
    }

    pub fn start_after(prepare: impl FnOnce(&Project)) -> Self {
        let project = two_tenants();
        project.agent("agents", Agent::environment());
        project.write("srv/initech/notes.txt", "");
        project.write("env/initech.env", "API_KEY=key-of-initech");
        project.config(&(usual() + &initech("srv/initech")));
        let tokens = ["acme", "globex", "initech"].map(|it| (it, token(&project, it, &[])));
        project.config(&usual());
        prepare(&project);
        Self { gateway: project.serve_http(&["--poll", "0.1"]), project, tokens: tokens.into() }
    }

    /// What a call of `tenant` sees, or `None` if the tenant is not served.
    pub fn secret(&self, tenant: &str) -> Option<String> {
        let (_, token) = self.tokens.iter().find(|(name, _)| *name == tenant).unwrap();
        let mut response =
            self.gateway.client(Era::Modern, token).calling("Env", serde_json::json!({})).send();
        let seen = (response.status != 403).then(|| response.reply().structured().clone())?;
        Some(seen["API_KEY"].as_str().unwrap().to_owned())
    }

    #[track_caller]
    pub fn await_secret(&self, tenant: &str, secret: &str) {
        eventually(&format!("{tenant} has {secret}"), || {
            self.secret(tenant).as_deref() == Some(secret)
        });
    }

    /// Returns once the tenant's calls have the new secret.
    #[track_caller]
    pub fn rotate(&self, tenant: &str, secret: &str) {
        self.project.replace(&format!("env/{tenant}.env"), &format!("API_KEY={secret}"));
        self.await_secret(tenant, secret);
    }

    pub fn remove(&self, relative: &str) {
        fs::remove_file(self.project.path(relative)).unwrap();
    }

    /// Waits until the metrics show exactly these tenants as held back.
    #[track_caller]
    pub fn await_status(&mut self, held_back: &[&str], is_stale: bool) {
        let held =
            held_back.iter().map(|it| format!("rappmcp_tenant_held_back{{tenant=\"{it}\"}} 1"));
        let stale = format!("rappmcp_config_stale {}", u8::from(is_stale));
        let expected: Vec<_> = held.chain([stale]).collect();
        eventually(&format!("{expected:?}"), || {
            let is_ours =
                |it: &&str| it.starts_with("rappmcp_tenant_") || it.starts_with("rappmcp_config_");
            scrape(&mut self.gateway).lines().filter(is_ours).eq(&expected)
        });
    }

    pub fn times_logged(&mut self, text: &str) -> usize {
        self.gateway.process.log().matches(text).count()
    }
}

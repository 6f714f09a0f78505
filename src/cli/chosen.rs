//! A config that loaded, and the way from it to a caller and a gateway.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{bail, ensure};

use crate::backends::Loaded;
use crate::backends::builtin::commands_file;
use crate::backends::python::base_class::{BaseClass, FoundIn};
use crate::backends::python::cache::ScanStore;
use crate::catalog::Catalog;
use crate::config::{CommandsFile, Config, Loader, Problems};
use crate::executor::Executor;
use crate::gateway::audit::Trail;
use crate::gateway::{Gateway, Hosting};
use crate::identity::{Asked, Caller, Credential, TokenSource, Verifier};
use crate::model::TenantRole;
use crate::model::call_variables::CALLER_TOKEN;
use crate::sandbox::grant_audit::{self, Findings};
use crate::sys::watcher::Watcher;

const DEFAULT_SCAN_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Chosen {
    pub(super) config: Arc<Config>,
    pub(super) loader: Loader,
    pub(super) base_class: BaseClass,
    pub(super) verifier: Verifier,
    pub(super) asked: Asked,
    pub(super) tenant: Option<String>,
    pub(super) token_file: Option<PathBuf>,
    pub(super) scan_timeout: Option<Duration>,
    /// Set by `serve`. A command that reports on tools scans them itself.
    pub(super) scan_store: Option<ScanStore>,
}

impl Chosen {
    pub(super) fn scan_timeout(&self) -> Duration {
        self.scan_timeout.unwrap_or(DEFAULT_SCAN_TIMEOUT)
    }

    pub(super) fn has_token(&self) -> bool {
        self.token_file.is_some() || token_variable().is_some()
    }

    /// Who started this process.
    pub(super) async fn identify(&self) -> anyhow::Result<(Arc<Credential>, Arc<Caller>)> {
        let (config, tenant) = (&self.config, self.tenant.clone());
        let credential =
            match self.token_file.clone().map(TokenSource::File).or_else(token_variable) {
                Some(source) => Credential::Started(source, self.asked.choice(config, tenant)),
                None => Credential::Local(
                    Caller::local(config, self.asked.tenant_role(config, tenant)?)?.into(),
                ),
            };
        let caller = credential.caller(config, &self.verifier).await?;
        Ok((credential.into(), caller))
    }

    /// Refuses now whatever would stop one of `tenant_roles` from being served.
    pub(super) async fn open(
        &mut self,
        tenant_roles: Vec<TenantRole>,
        watcher: Arc<Watcher>,
    ) -> anyhow::Result<(Arc<Gateway>, Findings)> {
        let config = &self.config;
        let executor = Arc::new(Executor::new(self.base_class.file.clone()));
        if let Some(path) = self.loader.options().named_markdown() {
            let named = CommandsFile::at(path);
            let Loaded { tools, diagnostics, .. } = commands_file::load(&named.into(), path);
            ensure!(
                !tools.is_empty(),
                "{}",
                diagnostics.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
            );
        }
        let findings = grant_audit::examine(config, tenant_roles.iter().cloned());
        findings.refuse()?;
        for (_, role) in tenant_roles.iter().filter_map(|it| config.tenant_role(it)) {
            for python in role.folders.iter().map(|folder| &folder.python) {
                // Starting it would take longer than all the rest of a start from the cache.
                if !self.scan_store.as_ref().is_some_and(|store| store.knows(python)) {
                    let at_its_line = |why| config.problem(&role.spans.of_python(python), why);
                    executor.check(python).await.map_err(at_its_line).map_err(Problems::from)?;
                    self.scan_store.iter().for_each(|store| store.note(python));
                }
            }
        }
        Ok((self.gateway(executor, watcher)?, findings))
    }

    /// Likewise for a command, which needs none of the role's tools.
    pub(super) fn open_for_command(
        &mut self,
        tenant_role: &TenantRole,
    ) -> anyhow::Result<(Arc<Gateway>, Findings)> {
        let findings = grant_audit::examine(&self.config, [tenant_role.clone()]);
        findings.refuse()?;
        Ok((self.gateway(Executor::new(None).into(), Watcher::idle())?, findings))
    }

    fn gateway(
        &mut self,
        executor: Arc<Executor>,
        watcher: Arc<Watcher>,
    ) -> anyhow::Result<Arc<Gateway>> {
        let config = &self.config;
        if let Some(audit) = &config.audit
            && let Err(error) = Trail::check(&audit.path)
        {
            let why = format!("cannot write the audit log {}: {error}", audit.path.display());
            bail!(Problems::from(config.problem(&config.spans.audit_path, why)));
        }
        let catalog = Catalog::new(
            config.clone(),
            executor.clone(),
            watcher,
            self.scan_timeout(),
            self.scan_store.clone(),
            self.verifier.store.clone(),
        );
        let hosting = if self.loader.options().remote { Hosting::Hosted } else { Hosting::Local };
        Ok(Gateway::start(catalog, executor, std::mem::take(&mut self.verifier), hosting))
    }

    /// The arguments beside the role and the config that make the same choice from any folder.
    pub(super) fn arguments(&self, tenant_role: &TenantRole) -> Vec<String> {
        let options = self.loader.options();
        let named_base_class =
            self.base_class.file.as_ref().filter(|_| self.base_class.origin == FoundIn::Named);
        let shown = |path: &PathBuf| path.display().to_string();
        let in_seconds = |limit: Duration| limit.as_secs_f64().to_string();
        let python =
            options.python.as_ref().map(|python| which::which(python).unwrap_or(python.clone()));
        let valued = [
            ("--tenant", self.config.has_tenants.then(|| tenant_role.tenant.to_string())),
            ("--token-file", self.token_file.as_ref().map(shown)),
            ("--python", python.as_ref().map(shown)),
            ("--chat-url", options.chat_url.clone()),
            ("--kernel", named_base_class.map(|file| shown(&file.path))),
            ("--timeout", options.timeout.map(in_seconds)),
            ("--scan-timeout", self.scan_timeout.map(in_seconds)),
        ];
        let valued = valued.into_iter().filter_map(|(flag, value)| Some([flag.to_owned(), value?]));
        let recursive = options.recursive.then(|| "--recursive".to_owned());
        valued.flatten().chain(recursive).chain(options.path.iter().map(shown)).collect()
    }
}

/// Even an empty one counts, since ignoring it would lift the token's limits.
pub(super) fn token_variable() -> Option<TokenSource> {
    let token = std::env::var_os(CALLER_TOKEN)?;
    Some(TokenSource::Variable(token.to_string_lossy().as_ref().into()))
}

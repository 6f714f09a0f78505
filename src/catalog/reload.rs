//! Loads the config again when it changes. A config that does not load changes nothing.

use std::collections::HashSet;
use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::{Catalog, Feeds};
use crate::config::{Config, Loader};
use crate::executor::Executor;
use crate::model::names::RoleName;
use crate::model::{Python, TenantRole};
use crate::sandbox::{ResolvedRole, grant_audit};
use crate::sys::input::Input;
use crate::sys::os::Hangups;
use crate::sys::sync::lock;

/// SIGHUP is caught from the moment that this returns.
pub(super) fn start(
    loader: Loader,
    catalog: &Catalog,
) -> io::Result<impl Future<Output = ()> + use<>> {
    let mut hangups = Hangups::listen()?;
    let mut subscription = catalog.services.watcher.subscribe(Arc::default());
    let current = catalog.config.clone();
    let reloader = Reloader {
        loader,
        executor: catalog.services.executor.clone(),
        handles: catalog.feeds.clone(),
        config_writer: catalog.config_writer.clone(),
    };
    Ok(async move {
        let mut last_problems = None;
        loop {
            let config = current.borrow().clone();
            subscription.watch(config.inputs.iter().filter_map(Input::dir));
            let asked = tokio::select! {
                () = hangups.next() => true,
                () = subscription.changed(Duration::ZERO) => false,
            };
            // After a bad edit the inputs stay changed, so a fix made elsewhere is found too.
            if !asked && !config.inputs.iter().any(Input::has_changed) {
                continue;
            }
            match reloader.load(&config).await {
                Ok(fresh) => {
                    last_problems = None;
                    current.send_replace(fresh);
                    tracing::info!("reloaded the config");
                }
                Err(problems) if asked || last_problems.as_ref() != Some(&problems) => {
                    tracing::error!("keeping the last good config: {problems}");
                    last_problems = Some(problems);
                }
                Err(_already_logged) => {}
            }
        }
    })
}

struct Reloader {
    loader: Loader,
    executor: Arc<Executor>,
    handles: Arc<Feeds>,
    config_writer: Arc<OnceLock<RoleName>>,
}

impl Reloader {
    /// Refuses all that a start would refuse, and a config that a served role could have written.
    async fn load(&self, old: &Arc<Config>) -> Result<Arc<Config>, String> {
        let in_use: Vec<TenantRole> = lock(&self.handles).keys().cloned().collect();
        let mut resolved =
            in_use.iter().filter_map(|tenant_role| ResolvedRole::of(old, tenant_role));
        let writer =
            resolved.find(|resolved| grant_audit::can_write_config(old, &resolved.usual_spec));
        if let Some(role) =
            writer.as_ref().map(|resolved| &resolved.tenant_role.role).or(self.config_writer.get())
        {
            return Err(format!(
                "the role {role} can write the config, so it is not reloaded; check it, then restart"
            ));
        }
        let fresh = Arc::new(self.loader.load().map_err(|problems| problems.to_string())?);
        let served =
            if self.loader.options().remote { fresh.tenant_roles().collect() } else { in_use };
        let findings = grant_audit::examine(&fresh, served);
        findings.refuse().map_err(|problems| problems.to_string())?;
        let known: HashSet<&Python> = old.pythons().collect();
        let new: HashSet<&Python> =
            fresh.pythons().filter(|python| !known.contains(python)).collect();
        for python in new {
            self.executor.check(python).await.map_err(|error| error.to_string())?;
        }
        findings.log();
        Ok(fresh)
    }
}

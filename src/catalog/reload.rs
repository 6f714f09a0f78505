//! Loads the config again when it changes. A config that does not load changes nothing.

use std::collections::HashSet;
use std::io;
use std::sync::{Arc, PoisonError};

use tokio::sync::watch;

use super::{Services, Shelves, Terms, reach};
use crate::config::{Config, Loader, Seat};
use crate::executor::os::Hangups;
use crate::executor::{Executor, Python};
use crate::files::Input;

/// SIGHUP is caught from the moment that this returns.
pub(super) fn start(
    loader: Loader,
    current: watch::Sender<Arc<Config>>,
    shelves: Arc<Shelves>,
    services: &Services,
) -> io::Result<impl Future<Output = ()> + use<>> {
    let mut hangups = Hangups::listen()?;
    let mut subscription = services.watcher.subscribe(Arc::default());
    let executor = services.executor.clone();
    Ok(async move {
        let mut last_problems = None;
        loop {
            let config = current.borrow().clone();
            subscription.watch(config.inputs.iter().filter_map(Input::dir));
            let asked = tokio::select! {
                () = hangups.next() => true,
                () = subscription.changed() => false,
            };
            // After a bad edit the inputs stay changed, so a fix made elsewhere is found too.
            if !asked && !config.inputs.iter().any(Input::has_changed) {
                continue;
            }
            let served: Vec<Seat> =
                shelves.lock().unwrap_or_else(PoisonError::into_inner).keys().cloned().collect();
            match load(&loader, &config, &served, &executor).await {
                Ok(fresh) => {
                    tracing::info!("reloaded the config");
                    for warning in fresh.warnings.iter().filter(|it| !config.warnings.contains(it))
                    {
                        tracing::warn!("{warning}");
                    }
                    last_problems = None;
                    current.send_replace(fresh);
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

/// Refuses all that a start would refuse, and a config that the `served` seats could have written.
async fn load(
    loader: &Loader,
    old: &Arc<Config>,
    served: &[Seat],
    executor: &Executor,
) -> Result<Arc<Config>, String> {
    if let Some(writer) =
        served.iter().filter_map(|seat| Terms::of(old, seat)).find(reach::can_write_config)
    {
        let role = writer.seat.role;
        return Err(format!(
            "the role {role} can write the config, so it is not reloaded; check it, then restart"
        ));
    }
    let fresh = Arc::new(loader.load().map_err(|problems| problems.to_string())?);
    for terms in served.iter().filter_map(|seat| Terms::of(&fresh, seat)) {
        let findings = reach::examine(&terms);
        if !findings.refusals.is_empty() {
            return Err(findings.refusals.join("\n"));
        }
        findings.log();
    }
    let known: HashSet<&Python> = old.pythons().collect();
    let new: HashSet<&Python> = fresh.pythons().filter(|python| !known.contains(python)).collect();
    for python in new {
        executor.check(python).await.map_err(|error| error.to_string())?;
    }
    Ok(fresh)
}

//! Loads the config again when it changes. A config that does not load changes nothing.

use std::io;
use std::sync::Arc;

use tokio::sync::watch;

use crate::config::{Config, Loader};
use crate::executor::os::Hangups;
use crate::files::Input;
use crate::watcher::Watcher;

/// SIGHUP is caught from the moment that this returns.
pub(super) fn start(
    loader: Loader,
    current: watch::Sender<Arc<Config>>,
    watcher: &Arc<Watcher>,
) -> io::Result<impl Future<Output = ()> + use<>> {
    let mut hangups = Hangups::listen()?;
    let mut subscription = watcher.subscribe(Arc::default());
    Ok(async move {
        let mut last_problems = None;
        loop {
            let config = current.borrow().clone();
            subscription.watch(config.inputs.iter().filter_map(|input| input.path.parent()));
            let asked = tokio::select! {
                () = hangups.next() => true,
                () = subscription.changed() => false,
            };
            // After a bad edit the inputs stay changed, so a fix made elsewhere is found too.
            if !asked && !config.inputs.iter().any(Input::has_changed) {
                continue;
            }
            match loader.load() {
                Ok(fresh) => {
                    tracing::info!("reloaded the config");
                    for warning in fresh.warnings.iter().filter(|it| !config.warnings.contains(it))
                    {
                        tracing::warn!("{warning}");
                    }
                    last_problems = None;
                    current.send_replace(Arc::new(fresh));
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

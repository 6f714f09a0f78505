//! Loads the config again when it changes. What is broken stays as it was, and the rest moves on.

mod attempt;
mod blame;
mod hold_back;
mod status;

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use self::attempt::{Attempts, Outcome};
pub(crate) use self::status::ReloadStatus;
use self::status::Reporter;
use super::Catalog;
use crate::config::{Config, Loader};
use crate::sys::input::Input;
use crate::sys::os::Hangups;
use crate::sys::probe::Probe;
use crate::sys::watcher::Subscription;

/// A look that takes longer is taken to be stuck, as on a dead file system.
const STUCK_AFTER: Duration = Duration::from_secs(10);
/// Any file beside an input wakes the reloader, so a retry waits this many times what the last cost.
const RETRY_SHARE: u32 = 4;
const SHORTEST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(60);

/// SIGHUP is caught from the moment that this returns.
pub(super) fn start(
    loader: Loader,
    catalog: &Catalog,
) -> io::Result<impl Future<Output = ()> + use<>> {
    let mut hangups = Hangups::listen()?;
    let status = catalog.reload_status.clone();
    let mut reloader = Reloader {
        attempts: Attempts::new(loader, catalog),
        subscription: catalog.services.watcher.subscribe(Arc::default()),
        current: catalog.config.clone(),
        inputs: catalog.config().inputs.clone(),
        reporter: Reporter::new(status.clone()),
        retry_at: None,
    };
    Ok(async move {
        let mut asked = false;
        loop {
            // The reloader goes along to the thread, so no second look can start beside this one.
            let mut look = spawn_blocking(move || {
                reloader.look(asked);
                reloader
            });
            let looked = match timeout(STUCK_AFTER, &mut look).await {
                Ok(looked) => looked,
                Err(_) => {
                    status::report_stuck(&status, STUCK_AFTER);
                    look.await
                }
            };
            reloader = match looked {
                Ok(reloader) => reloader,
                Err(error) => return status::report_ended(&status, &error),
            };
            reloader.reporter.show_status();
            asked = tokio::select! {
                () = hangups.next() => true,
                () = reloader.subscription.changed(Duration::ZERO) => false,
            };
        }
    })
}

/// All that it does may block on a disk.
struct Reloader {
    attempts: Attempts,
    subscription: Subscription,
    current: watch::Sender<Arc<Config>>,
    /// The files that the last attempt read, whether or not it succeeded.
    inputs: Vec<Input>,
    reporter: Reporter,
    /// Set while something is wrong, since its fix may be a folder or a program, and no input.
    retry_at: Option<Instant>,
}

impl Reloader {
    fn look(&mut self, asked: bool) {
        let (started, probe) = (Instant::now(), &Probe::default());
        let answers = |input: &&Input| probe.check(&input.path).is_ok();
        let has_changed = self.inputs.iter().filter(answers).any(Input::has_changed);
        if asked || has_changed || self.retry_at.is_some_and(|at| at <= started) {
            self.reload(asked, has_changed, probe);
            let pause = (started.elapsed() * RETRY_SHARE).clamp(SHORTEST_RETRY, LONGEST_RETRY);
            self.retry_at = self.reporter.is_behind().then(|| Instant::now() + pause);
        }
        self.subscription.watch(self.inputs.iter().filter(answers).filter_map(Input::dir));
    }

    fn reload(&mut self, asked: bool, has_changed: bool, probe: &Probe) {
        if asked {
            self.reporter.forget_logged();
        }
        let old = self.current.borrow().clone();
        let Outcome { inputs, refused, accepted } = match self.attempts.make(&old, probe) {
            Ok(outcome) => outcome,
            Err(writer) => return self.reporter.report_writer(&writer, has_changed),
        };
        self.inputs = inputs;
        let Some(accepted) = accepted else { return self.reporter.report(&refused, None, false) };
        let is_new = !accepted.config.is_same_as(&old) || asked && refused.0.is_empty();
        if is_new {
            self.attempts.remember_roles_in_use();
            accepted.findings.log();
            self.current.send_replace(accepted.config);
        }
        self.reporter.report(&refused, Some(accepted.held_back), is_new);
    }
}

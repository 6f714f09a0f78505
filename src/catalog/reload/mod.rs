//! Loads the config again when it changes. What is broken stays as it was, and the rest moves on.

mod attempt;
mod blame;
mod hold_back;
mod look;
mod status;

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::watch;
use tokio::task::{JoinError, JoinSet};
use tokio::time::timeout;

use self::attempt::{Attempts, Outcome};
use self::look::{Look, Seen};
pub(crate) use self::status::ReloadStatus;
use self::status::Reporter;
use super::Catalog;
use crate::config::{Config, Loader};
use crate::sys::input::Input;
use crate::sys::os::Hangups;
use crate::sys::watcher::{Subscription, Watcher};

/// A look that takes longer may be stuck on a file system that died under it. Another is begun,
/// which finds that out before it touches it.
const STUCK_AFTER: Duration = Duration::from_secs(10);
const MAX_LOOKS: usize = 3;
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
    let mut reloader = Reloader {
        attempts: Arc::new(Attempts::new(loader, catalog)),
        watcher: catalog.services.watcher.clone(),
        current: catalog.config.clone(),
        inputs: catalog.config().inputs.as_slice().into(),
        reporter: Reporter::new(catalog.reload_status.clone()),
        retry_at: None,
    };
    Ok(async move {
        let (mut asked, mut subscription) = (false, reloader.watcher.subscribe(Arc::default()));
        loop {
            subscription = match reloader.reload(asked, subscription).await {
                Ok(subscription) => subscription,
                Err(error) => return reloader.reporter.report_ended(&error),
            };
            asked = tokio::select! {
                () = hangups.next() => true,
                () = subscription.changed(Duration::ZERO) => false,
            };
        }
    })
}

struct Reloader {
    attempts: Arc<Attempts>,
    watcher: Arc<Watcher>,
    current: watch::Sender<Arc<Config>>,
    inputs: Arc<[Input]>,
    reporter: Reporter,
    /// Set while something is wrong, since its fix may be a folder or a program, and no input.
    retry_at: Option<Instant>,
}

impl Reloader {
    async fn reload(
        &mut self,
        asked: bool,
        subscription: Subscription,
    ) -> Result<Subscription, JoinError> {
        let started = Instant::now();
        let look = Look {
            attempts: self.attempts.clone(),
            old: self.current.borrow().clone(),
            inputs: self.inputs.clone(),
            is_forced: asked || self.retry_at.is_some_and(|at| at <= started),
        };
        let seen = self.first_to_end(look, subscription).await?;
        if let Some(attempt) = seen.attempt {
            if asked {
                self.reporter.forget_logged();
            }
            match attempt {
                Ok(outcome) => self.apply(outcome, asked),
                Err(writer) => self.reporter.report_writer(&writer, seen.has_changed),
            }
            let pause = (started.elapsed() * RETRY_SHARE).clamp(SHORTEST_RETRY, LONGEST_RETRY);
            self.retry_at = self.reporter.is_behind().then(|| Instant::now() + pause);
        }
        self.reporter.show_status();
        Ok(seen.subscription)
    }

    /// A look that is only slow still counts, so a config that takes long to load is loaded.
    async fn first_to_end(
        &self,
        look: Look,
        subscription: Subscription,
    ) -> Result<Seen, JoinError> {
        let (mut looks, mut subscription) = (JoinSet::new(), Some(subscription));
        loop {
            if looks.len() < MAX_LOOKS {
                let look = look.clone();
                let own = subscription.take();
                let own = own.unwrap_or_else(|| self.watcher.subscribe(Arc::default()));
                looks.spawn_blocking(move || look.take(own));
            }
            if let Ok(Some(seen)) = timeout(STUCK_AFTER, looks.join_next()).await {
                return seen;
            }
            if looks.len() == 1 {
                self.reporter.report_stuck(STUCK_AFTER);
            }
        }
    }

    fn apply(&mut self, Outcome { inputs, refused, accepted }: Outcome, asked: bool) {
        self.inputs = inputs.into();
        let Some(accepted) = accepted else { return self.reporter.report(&refused, None, false) };
        let is_new =
            !accepted.config.is_same_as(&self.current.borrow()) || asked && refused.0.is_empty();
        if is_new {
            self.attempts.remember_roles_in_use();
            accepted.findings.log();
            self.attempts.executor.limit_pools(accepted.config.pool_memory);
            self.current.send_replace(accepted.config);
        }
        self.reporter.report(&refused, Some(accepted.held_back), is_new);
    }
}

//! Keeps one instance of a server up for as long as it is wanted, and its listing current.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::connection::Connection;
use super::dial::Address;
use super::error::{ConnectionError, Kind};
use super::instance::{Demand, State};
use super::listing::Listing;
use crate::config::Server;
use crate::model::Subject;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A URL has no exit to notice, and a stateless server cannot tell of changes.
const URL_CHECK_INTERVAL: Duration = Duration::from_secs(30);
/// For one subject's session with a URL.
const SESSION_IDLE_TIMEOUT: Duration = Duration::from_secs(600);
const SIGN_IN_CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// However often a server says that its tools have changed.
const LISTING_INTERVAL: Duration = Duration::from_millis(100);
const LONGEST_LISTING_INTERVAL: Duration = Duration::from_secs(5);

pub(super) struct Supervisor {
    pub(super) address: Arc<Address>,
    pub(super) state: watch::Sender<State>,
    pub(super) demand: Arc<Demand>,
    pub(super) listing: Option<watch::Sender<Listing>>,
}

impl Supervisor {
    pub(super) async fn run(self) {
        let (mut pause, mut has_run) = (FIRST_PAUSE, false);
        loop {
            self.state.send_replace(State::Starting);
            let error = match self.in_time(Box::pin(self.start())).await {
                Err(error) => Some(error),
                Ok(connection) => {
                    let since = Instant::now();
                    let error = Box::pin(self.attend(&connection)).await;
                    if !has_run || connection.has_answered() || since.elapsed() > LONGEST_PAUSE {
                        pause = Duration::ZERO;
                    }
                    has_run = true;
                    // Being replaced is a fault only if it keeps the server from answering.
                    if connection.is_outdated() && pause.is_zero() {
                        pause = FIRST_PAUSE;
                        if self.server().remote().is_some() {
                            continue;
                        }
                        None
                    } else {
                        error
                    }
                }
            };
            let has_failed = error.is_some();
            if let Some(why) = error {
                self.report(&why);
                if why.kind == Kind::SignedOut {
                    self.state.send_replace(State::SignedOut(why));
                    self.await_sign_in().await;
                } else if !pause.is_zero() {
                    self.state.send_replace(State::Down { why, until: Instant::now() + pause });
                    sleep(pause).await;
                }
                pause = (2 * pause).clamp(FIRST_PAUSE, LONGEST_PAUSE);
            }
            // No call can ask for a server whose tools nobody knows.
            let is_unlisted = !has_run && self.listing.is_some() && !self.is_one_subjects();
            if !has_failed || (!is_unlisted && self.is_idle()) {
                self.state.send_replace(State::Idle);
                while self.demand.unused_since().is_some() {
                    self.demand.arrived.notified().await;
                }
            }
        }
    }

    fn server(&self) -> &Server {
        &self.address.settings.server
    }

    async fn start(&self) -> Result<Arc<Connection>, ConnectionError> {
        let connection = self.address.dial().await?;
        self.address.settings.is_modern.store(connection.greeting.is_modern, Ordering::Relaxed);
        self.list_tools(&connection).await?;
        Ok(connection.into())
    }

    /// Offers `connection` to calls until it is idle, or until the error that this returns.
    async fn attend(&self, connection: &Arc<Connection>) -> Option<ConnectionError> {
        self.state.send_replace(State::Up(connection.clone()));
        self.demand.renew();
        tokio::select! {
            biased;
            error = connection.ended() => Some(error),
            error = self.keep_listing(connection) => Some(error),
            never = connection.listen_for_changes(), if self.listing.is_some() => match never {},
            () = self.idle() => None,
        }
    }

    async fn keep_listing(&self, connection: &Connection) -> ConnectionError {
        let is_polled = self.server().remote().is_some() && self.listing.is_some();
        self.list_library(connection).await;
        loop {
            tokio::select! {
                () = connection.inbox().list_again.notified() => {}
                () = sleep(URL_CHECK_INTERVAL), if is_polled => {}
            }
            let started = Instant::now();
            match self.in_time(self.list_tools(connection)).await {
                Ok(()) => self.list_library(connection).await,
                Err(error) if error.kind == Kind::Busy => {}
                Err(error) => return error,
            }
            // A long list that keeps changing must not take up the gateway's time.
            sleep((10 * started.elapsed()).clamp(LISTING_INTERVAL, LONGEST_LISTING_INTERVAL)).await;
        }
    }

    async fn list_tools(&self, connection: &Connection) -> Result<(), ConnectionError> {
        let tools = connection.tools().await?;
        self.publish(|known| {
            let (has_changed, has_recovered) =
                (*known.tools != *tools, known.error.take().is_some());
            known.is_signed_out = false;
            if has_changed {
                known.tools = tools.into();
            }
            has_changed || has_recovered
        });
        Ok(())
    }

    /// Calls do not wait for this.
    async fn list_library(&self, connection: &Connection) {
        let Some(known) = self.listing.as_ref().map(|it| it.borrow().library.clone()) else {
            return;
        };
        let library = connection.library(&known).await;
        self.publish(|known| {
            let has_changed = *known.library != library;
            if has_changed {
                known.library = library.into();
            }
            !std::mem::replace(&mut known.tried, true) || has_changed
        });
    }

    fn publish(&self, change: impl FnOnce(&mut Listing) -> bool) {
        self.listing.as_ref().map(|listing| listing.send_if_modified(change));
    }

    fn report(&self, error: &ConnectionError) {
        let settings = &self.address.settings;
        let mut text = error.in_full(&settings.secrets.borrow());
        if error.kind == Kind::SignedOut {
            text += &settings.how_to_log_in();
        } else {
            settings.failures.fetch_add(1, Ordering::Relaxed);
        }
        // The catalog logs what a whole role goes without.
        let is_routine = error.kind == Kind::SignedOut && self.is_one_subjects();
        if (self.listing.is_none() || self.server().is_personal()) && !is_routine {
            tracing::warn!(
                "in {:?}, the server `{}` {text}",
                self.address.spec.cwd,
                self.server().name
            );
        }
        self.publish(|known| {
            let is_news = known.error.as_ref() != Some(&text);
            (known.error, known.tried) = (Some(text), true);
            known.is_signed_out = error.kind == Kind::SignedOut;
            is_news
        });
    }

    async fn await_sign_in(&self) {
        let signed_in = async {
            let Some(account) = self.address.account() else { return };
            loop {
                sleep(SIGN_IN_CHECK_INTERVAL).await;
                if account.has_news().await {
                    return;
                }
            }
        };
        tokio::select! {
            () = signed_in => {}
            () = self.demand.arrived.notified() => {}
            () = self.idle() => {}
        }
    }

    async fn in_time<T>(
        &self,
        work: impl Future<Output = Result<T, ConnectionError>>,
    ) -> Result<T, ConnectionError> {
        let limit = self.server().start_timeout;
        timeout(limit, work).await.unwrap_or_else(|_| {
            let seconds = limit.as_secs_f64();
            Err(Kind::Lost
                .saying(format!("did not list its tools within {seconds} s, its `start_timeout`")))
        })
    }

    fn is_one_subjects(&self) -> bool {
        self.address.subject != Subject::local()
    }

    fn idle_timeout(&self) -> Option<Duration> {
        let of_command = self.server().command().map(|command| command.idle_timeout);
        of_command.or(self.is_one_subjects().then_some(SESSION_IDLE_TIMEOUT))
    }

    fn is_idle(&self) -> bool {
        let unused = self.demand.unused_since().zip(self.idle_timeout());
        unused.is_some_and(|(since, limit)| since.elapsed() >= limit)
    }

    async fn idle(&self) {
        let Some(limit) = self.idle_timeout() else { return std::future::pending().await };
        while !self.is_idle() {
            sleep_until(self.demand.unused_since().unwrap_or_else(Instant::now) + limit).await;
        }
    }
}

impl Drop for Supervisor {
    /// Old snapshots still hold the instance, and must not keep its process alive.
    fn drop(&mut self) {
        self.state.send_replace(State::Idle);
    }
}

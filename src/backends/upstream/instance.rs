//! One process or session of a server, kept up for as long as it is wanted.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::ServerTools;
use super::connection::Connection;
use super::dial::Address;
use super::error::ConnectionError;
use crate::sys::lane::Lane;
use crate::sys::sync::lock;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A URL has no exit to notice, and a stateless server cannot tell of changes.
const URL_CHECK_INTERVAL: Duration = Duration::from_secs(30);
/// However often a server says that its tools have changed.
const LISTING_INTERVAL: Duration = Duration::from_millis(100);
const LONGEST_LISTING_INTERVAL: Duration = Duration::from_secs(5);

/// Dropping it ends the server, once its running calls are over.
pub(super) struct Instance {
    state: watch::Receiver<State>,
    demand: Arc<Demand>,
    _stop: DropGuard,
}

#[derive(Clone)]
enum State {
    Starting,
    Up(Arc<Connection>),
    Down {
        why: ConnectionError,
        until: Instant,
    },
    /// Stopped until the next call.
    Idle,
}

struct Demand {
    /// How many calls want it now, and when the last one left.
    calls: Mutex<(usize, Instant)>,
    arrived: Notify,
}

impl Demand {
    fn unused_since(&self) -> Option<Instant> {
        let (calls, since) = *lock(&self.calls);
        (calls == 0).then_some(since)
    }
}

/// One call's claim on an instance, which is not idle meanwhile.
pub(super) struct Visit<'a>(&'a Instance);

impl Instance {
    pub(super) fn start(
        address: Address,
        listing: Option<watch::Sender<ServerTools>>,
        retired: &CancellationToken,
    ) -> Arc<Self> {
        let (sender, state) = watch::channel(State::Starting);
        let demand =
            Arc::new(Demand { calls: Mutex::new((0, Instant::now())), arrived: Notify::new() });
        let supervisor = Supervisor { address, state: sender, demand: demand.clone(), listing };
        let stop = retired.child_token();
        tokio::spawn(stop.clone().run_until_cancelled_owned(supervisor.run()));
        Arc::new(Self { state, demand, _stop: stop.drop_guard() })
    }

    pub(super) fn visit(&self) -> Visit<'_> {
        lock(&self.demand.calls).0 += 1;
        Visit(self)
    }

    pub(super) fn unused_since(&self) -> Option<Instant> {
        self.demand.unused_since()
    }
}

impl Visit<'_> {
    /// Waits for a start, but not through the pause after a failure.
    pub(super) async fn connection(&self) -> Result<Arc<Connection>, ConnectionError> {
        let mut state = self.0.state.clone();
        loop {
            let now = state.borrow_and_update().clone();
            match now {
                State::Up(connection) => {
                    let is_checked = connection.close_if_adrift().await;
                    is_checked.map_err(|stalled| format!("cannot be used: {stalled}"))?;
                    if !connection.is_closed() {
                        return Ok(connection);
                    }
                }
                State::Down { why, until } => {
                    let wait = until.duration_since(Instant::now()).as_secs() + 1;
                    return Err(format!("{}. Try again in {wait} s.", why.summary).into());
                }
                State::Idle => self.0.demand.arrived.notify_one(),
                State::Starting => {}
            }
            state.changed().await.map_err(|_| "is being replaced; try again")?;
        }
    }
}

impl Drop for Visit<'_> {
    fn drop(&mut self) {
        let mut calls = lock(&self.0.demand.calls);
        *calls = (calls.0 - 1, Instant::now());
    }
}

struct Supervisor {
    address: Address,
    state: watch::Sender<State>,
    demand: Arc<Demand>,
    /// Only the instance in the default worktree says what the tools are.
    listing: Option<watch::Sender<ServerTools>>,
}

impl Supervisor {
    async fn run(self) {
        let (mut pause, mut has_run) = (FIRST_PAUSE, false);
        loop {
            self.state.send_replace(State::Starting);
            let error = match self.in_time(self.start()).await {
                Err(error) => Some(error),
                Ok(connection) => {
                    let since = Instant::now();
                    let error = self.attend(&connection).await;
                    if !has_run || connection.has_answered() || since.elapsed() > LONGEST_PAUSE {
                        pause = Duration::ZERO;
                    }
                    has_run = true;
                    // Being replaced is a fault only if it keeps the server from answering.
                    let is_routine = connection.is_adrift() && pause.is_zero();
                    if is_routine {
                        pause = FIRST_PAUSE;
                    }
                    error.filter(|_| !is_routine)
                }
            };
            let has_failed = error.is_some();
            if let Some(why) = error {
                self.report(&why);
                if !pause.is_zero() {
                    self.state.send_replace(State::Down { why, until: Instant::now() + pause });
                    sleep(pause).await;
                }
                pause = (2 * pause).clamp(FIRST_PAUSE, LONGEST_PAUSE);
            }
            // No call can ask for a server whose tools nobody knows.
            let is_unlisted = !has_run && self.listing.is_some();
            if !has_failed || (!is_unlisted && self.is_idle()) {
                self.state.send_replace(State::Idle);
                while self.demand.unused_since().is_some() {
                    self.demand.arrived.notified().await;
                }
            }
        }
    }

    async fn start(&self) -> Result<Arc<Connection>, ConnectionError> {
        let connection = self.address.dial().await?;
        self.list(&connection).await?;
        Ok(connection.into())
    }

    /// Offers `connection` to calls until it is idle, or until the error that this returns.
    async fn attend(&self, connection: &Arc<Connection>) -> Option<ConnectionError> {
        self.state.send_replace(State::Up(connection.clone()));
        lock(&self.demand.calls).1 = Instant::now();
        tokio::select! {
            biased;
            error = connection.ended() => Some(error),
            error = self.keep_listing(connection) => Some(error),
            never = connection.subscribe(), if self.listing.is_some() => match never {},
            () = self.idle() => None,
        }
    }

    async fn keep_listing(&self, connection: &Connection) -> ConnectionError {
        let is_url = self.idle_timeout().is_none();
        loop {
            tokio::select! {
                () = connection.events.list_again.notified() => {}
                () = sleep(URL_CHECK_INTERVAL), if is_url => {}
            }
            let started = Instant::now();
            if let Err(error) = self.in_time(self.list(connection)).await {
                return error;
            }
            // A long list that keeps changing must not take up the gateway's time.
            sleep((10 * started.elapsed()).clamp(LISTING_INTERVAL, LONGEST_LISTING_INTERVAL)).await;
        }
    }

    async fn list(&self, connection: &Connection) -> Result<(), ConnectionError> {
        let tools = connection.tools(&Lane::of(self.address.spec.tenant.as_str())).await?;
        if let Some(listing) = &self.listing {
            listing.send_if_modified(|known| {
                let is_news = !known.tried || known.error.is_some() || *known.tools != *tools;
                if is_news {
                    *known = ServerTools { tools: tools.into(), error: None, tried: true };
                }
                is_news
            });
        }
        Ok(())
    }

    fn report(&self, error: &ConnectionError) {
        let (name, error) = (&self.address.server.name, error.in_full());
        match &self.listing {
            Some(listing) => {
                listing.send_modify(|known| (known.error, known.tried) = (Some(error), true));
            }
            None => {
                tracing::warn!("in {:?}, the server `{name}` {error}", self.address.spec.cwd);
            }
        }
    }

    async fn in_time<T>(
        &self,
        work: impl Future<Output = Result<T, ConnectionError>>,
    ) -> Result<T, ConnectionError> {
        let limit = self.address.server.start_timeout;
        timeout(limit, work).await.unwrap_or_else(|_| {
            let seconds = limit.as_secs_f64();
            Err(format!("did not list its tools within {seconds} s, its `start_timeout`").into())
        })
    }

    fn idle_timeout(&self) -> Option<Duration> {
        self.address.server.command().map(|command| command.idle_timeout)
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

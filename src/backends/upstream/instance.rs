//! One process or session of a server, as calls see it.

use std::sync::{Arc, Mutex};

use tokio::sync::{Notify, watch};
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::Instrument;

use super::connection::Connection;
use super::dial::Address;
use super::error::{ConnectionError, Kind};
use super::listing::Listing;
use super::supervisor::Supervisor;
use crate::model::TenantRole;
use crate::sys::sync::lock;

/// Dropping it ends the server, once its running calls are over.
pub(super) struct Instance {
    pub(super) address: Arc<Address>,
    /// Set where it is the one that says what the server offers.
    pub(super) listing: Option<watch::Receiver<Listing>>,
    pub(super) created: Instant,
    state: watch::Receiver<State>,
    demand: Arc<Demand>,
    _stop: DropGuard,
}

#[derive(Clone)]
pub(super) enum State {
    Starting,
    Up(Arc<Connection>),
    Down {
        why: ConnectionError,
        until: Instant,
    },
    /// Until someone signs in, or a call has it try again.
    SignedOut(ConnectionError),
    /// Stopped until the next call.
    Idle,
}

pub(super) struct Demand {
    /// How many calls want it now, and when the last one left.
    calls: Mutex<(usize, Instant)>,
    pub(super) arrived: Notify,
}

impl Demand {
    pub(super) fn unused_since(&self) -> Option<Instant> {
        let (calls, since) = *lock(&self.calls);
        (calls == 0).then_some(since)
    }

    pub(super) fn renew(&self) {
        lock(&self.calls).1 = Instant::now();
    }
}

/// One call's claim on an instance, which is not idle meanwhile.
pub(super) struct Visit(pub(super) Arc<Instance>);

impl Instance {
    /// With `known`, it keeps a listing, which starts as that.
    pub(super) fn start(
        address: Address,
        known: Option<Listing>,
        retired: &CancellationToken,
    ) -> Arc<Self> {
        let (sender, state) = watch::channel(State::Starting);
        let (publisher, listing) = known.map(watch::channel).unzip();
        let (address, created) = (Arc::new(address), Instant::now());
        let demand = Arc::new(Demand { calls: Mutex::new((0, created)), arrived: Notify::new() });
        let supervisor = Supervisor {
            address: address.clone(),
            state: sender,
            demand: demand.clone(),
            listing: publisher,
        };
        let stop = retired.child_token();
        let TenantRole { tenant, role } = &address.settings.tenant_role;
        let span = tracing::warn_span!(parent: None, "server", %tenant, %role);
        tokio::spawn(stop.clone().run_until_cancelled_owned(supervisor.run().instrument(span)));
        Arc::new(Self { address, listing, created, state, demand, _stop: stop.drop_guard() })
    }

    pub(super) fn visit(self: &Arc<Self>) -> Visit {
        lock(&self.demand.calls).0 += 1;
        Visit(self.clone())
    }

    pub(super) fn unused_since(&self) -> Option<Instant> {
        self.demand.unused_since()
    }

    pub(super) fn state(&self) -> State {
        self.state.borrow().clone()
    }

    pub(super) fn is_idle(&self) -> bool {
        matches!(*self.state.borrow(), State::Idle)
    }

    pub(super) fn is_signed_out(&self) -> bool {
        matches!(*self.state.borrow(), State::SignedOut(_))
    }

    /// Resolves once `connection` is no longer the one that takes calls.
    pub(super) async fn has_left(&self, connection: &Arc<Connection>) {
        let is_other =
            |state: &State| !matches!(state, State::Up(it) if Arc::ptr_eq(it, connection));
        let _ = self.state.clone().wait_for(is_other).await;
    }
}

impl Visit {
    /// Waits for a start, but not through the pause after a failure.
    pub(super) async fn connection(&self) -> Result<Arc<Connection>, ConnectionError> {
        let (mut state, mut has_waited) = (self.0.state.clone(), false);
        loop {
            let now = state.borrow_and_update().clone();
            match now {
                State::Up(connection) => {
                    let is_checked = connection.close_if_adrift().await;
                    is_checked.map_err(|stalled| {
                        Kind::NotSent.saying(format!("cannot be used: {stalled}"))
                    })?;
                    if !connection.is_closed() {
                        return Ok(connection);
                    }
                }
                State::Down { why, until } => {
                    let wait = until.duration_since(Instant::now()).as_secs() + 1;
                    return Err(
                        Kind::NotSent.saying(format!("{}. Try again in {wait} s.", why.summary))
                    );
                }
                State::SignedOut(why) if has_waited => return Err(why),
                State::Idle | State::SignedOut(_) => self.0.demand.arrived.notify_one(),
                State::Starting => {}
            }
            state
                .changed()
                .await
                .map_err(|_| Kind::NotSent.saying("is being replaced; try again"))?;
            has_waited = true;
        }
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        let mut calls = lock(&self.0.demand.calls);
        *calls = (calls.0 - 1, Instant::now());
    }
}

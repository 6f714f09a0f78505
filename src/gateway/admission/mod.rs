//! Decides when a permitted call may start. Knows nothing of what the call does.

mod queue;
mod rates;
mod shared;

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::Instant;
use tokio_util::task::TaskTracker;

use self::queue::Queue;
use self::rates::{Bucket, Rates};
use crate::cluster::{Store, Unavailable};
use crate::config::{Quota, Rate};
use crate::identity::Caller;
use crate::model::TenantRole;
use crate::sys::sync::lock;

const MAX_WAITING_PER_TENANT: usize = 1024;
const MAX_WAIT: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub(crate) enum Busy {
    #[error("the {whose}'s `rate` limit of {rate} is used up. Try again in {} s.", wait.as_secs_f64().ceil())]
    OverRate { whose: &'static str, rate: Rate, wait: Duration },
    #[error(
        "the queue is full: {MAX_WAITING_PER_TENANT} calls are already waiting. Try again later."
    )]
    QueueFull,
    #[error("no slot came free in {} s. Try again later, or raise `concurrency`.", MAX_WAIT.as_secs())]
    WaitedTooLong,
    #[error("its `rate` limit cannot be checked now: {0}. Try again later.")]
    Uncounted(#[from] Unavailable),
}

/// The limits that one call counts against.
#[derive(Clone, Copy)]
pub(crate) struct Quotas {
    pub(crate) concurrency: usize,
    /// Whether there are other tenants to leave slots for.
    pub(crate) is_shared: bool,
    pub(crate) tenant: Quota,
    pub(crate) role: Quota,
}

#[derive(Default)]
pub(crate) struct Admission {
    state: Mutex<State>,
    /// Operations on the cluster's store, which outlive a cancelled call.
    errands: TaskTracker,
}

#[derive(Default)]
struct State {
    queue: Queue,
    rates: Rates,
}

/// A place in the queue and then the right to run, given back on drop.
pub(crate) struct Slot<'a> {
    admission: &'a Admission,
    tenant_role: TenantRole,
    ticket: u64,
    /// Given back too, unless the call [starts](Self::start).
    spent: Vec<(Bucket, Rate)>,
    spent_in_cluster: Option<shared::Spent>,
}

impl Admission {
    /// Rates are counted in `cluster`, if there is one. `on_wait` is called if the call has to queue.
    pub(crate) async fn admit(
        &self,
        caller: &Caller,
        limits: Quotas,
        cluster: Option<Arc<Store>>,
        on_wait: impl FnOnce(),
    ) -> Result<Slot<'_>, Busy> {
        let mut buckets = buckets(caller, limits);
        let spent_in_cluster = match cluster.filter(|_| !buckets.is_empty()) {
            Some(store) => {
                Some(shared::spend(store, std::mem::take(&mut buckets), &self.errands).await?)
            }
            None => None,
        };
        let (mut slot, mut turn) = self.join(caller.tenant_role.clone(), limits, buckets)?;
        slot.spent_in_cluster = spent_in_cluster;
        if turn.try_recv().is_err() {
            on_wait();
            tokio::time::timeout(MAX_WAIT, turn)
                .await
                .ok()
                .and_then(Result::ok)
                .ok_or(Busy::WaitedTooLong)?;
        }
        Ok(slot)
    }

    /// How many calls run, and how many wait.
    pub(crate) fn load(&self) -> (usize, usize) {
        self.lock().queue.load()
    }

    /// Resolves once all that is owed to the cluster's rates has been given back.
    pub(crate) async fn settled(&self) {
        self.errands.close();
        self.errands.wait().await;
    }

    fn join(
        &self,
        tenant_role: TenantRole,
        limits: Quotas,
        spent: Vec<(Bucket, Rate)>,
    ) -> Result<(Slot<'_>, oneshot::Receiver<()>), Busy> {
        let mut state = self.lock();
        if state.queue.waiting(&tenant_role.tenant) >= MAX_WAITING_PER_TENANT {
            return Err(Busy::QueueFull);
        }
        state.rates.spend(&spent, Instant::now())?;
        let (ticket, turn) = state.queue.join(&tenant_role, limits);
        Ok((Slot { admission: self, tenant_role, ticket, spent, spent_in_cluster: None }, turn))
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

fn buckets(caller: &Caller, limits: Quotas) -> Vec<(Bucket, Rate)> {
    let tenant_role = &caller.tenant_role;
    let subject = || Bucket::Subject(tenant_role.clone(), caller.as_subject());
    let of_tenant =
        limits.tenant.rate.map(|rate| (Bucket::Tenant(tenant_role.tenant.clone()), rate));
    limits.role.rate.map(|rate| (subject(), rate)).into_iter().chain(of_tenant).collect()
}

impl Slot<'_> {
    /// From here on the call counts against its rates.
    pub(crate) fn start(&mut self) {
        self.spent.clear();
        if let Some(spent) = self.spent_in_cluster.take() {
            spent.keep();
        }
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        let mut state = self.admission.lock();
        state.rates.refund(&self.spent);
        state.queue.leave(&self.tenant_role, self.ticket);
    }
}

#[cfg(test)]
mod tests;

//! Rate limits that hold across a cluster.

use std::sync::Arc;

use tokio_util::task::TaskTracker;

use super::Busy;
use super::rates::Bucket;
use crate::cluster::{Store, key_of, rates};
use crate::config::Rate;
use crate::sys::lane::finished;

/// One call in each of some buckets, given back on drop unless it is [kept](Self::keep).
pub(super) struct Spent {
    store: Arc<Store>,
    buckets: Vec<rates::Bucket>,
    tasks: TaskTracker,
}

/// Takes one call from every bucket, or from none.
pub(super) async fn spend(
    store: Arc<Store>,
    limits: Vec<(Bucket, Rate)>,
    tasks: &TaskTracker,
) -> Result<Spent, Busy> {
    let buckets: Vec<_> = limits.iter().map(|(bucket, rate)| in_store(bucket, *rate)).collect();
    let for_refund = tasks.clone();
    // As a task, it still learns what to give back if the call is cancelled meanwhile.
    let spending = tasks.spawn(async move {
        match rates::spend(&store, &buckets).await? {
            None => Ok(Spent { store, buckets, tasks: for_refund }),
            Some((empty, wait)) => Err(limits[empty].0.over(limits[empty].1, wait)),
        }
    });
    finished(spending).await
}

fn in_store(bucket: &Bucket, rate: Rate) -> rates::Bucket {
    let name = match bucket {
        Bucket::Tenant(tenant) => tenant.to_string(),
        Bucket::Subject(tenant_role, subject) => key_of(tenant_role, subject),
    };
    rates::Bucket { name, cost: rate.cost(), period: rate.period }
}

impl Spent {
    pub(super) fn keep(mut self) {
        self.buckets.clear();
    }
}

impl Drop for Spent {
    fn drop(&mut self) {
        if self.buckets.is_empty() {
            return;
        }
        let (store, buckets) = (self.store.clone(), std::mem::take(&mut self.buckets));
        self.tasks.spawn(async move {
            if let Err(why) = rates::refund(&store, &buckets).await {
                tracing::warn!("a call that never started still counts against its rate: {why}");
            }
        });
    }
}

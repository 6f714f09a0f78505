//! What the broker keeps for one job, and for one tenant.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use tokio::sync::{Semaphore, watch};
use tokio_util::sync::CancellationToken;

use super::doors::Doors;
use super::sockets::{MAX_FOR_TENANT, Sockets};
use crate::model::Secrets;
use crate::model::names::TenantName;
use crate::model::network::Destination;
use crate::sandbox::egress::{Egress, Names, Session};
use crate::sys::os;
use crate::sys::side_runtime::SideRuntime;
use crate::sys::sync::PerKey;

/// A program can make a call of its own wait, so each job has a few threads at most.
const THREADS: usize = 8;

/// A tenant's traffic has a thread of its own, so that it takes one core at most.
pub(super) struct TenantShare {
    pub(super) runtime: SideRuntime,
    pub(super) doors: Doors,
    slots: Arc<Semaphore>,
}

/// What belongs to a call alone, unless its role has `background`.
#[derive(Clone)]
pub(super) struct Resources {
    tenant: Arc<TenantShare>,
    names: Arc<Names>,
    sockets: Arc<Sockets>,
}

pub(super) struct JobNetwork {
    pub(super) tenant: Arc<TenantShare>,
    pub(super) session: Arc<Session>,
    pub(super) sockets: Arc<Sockets>,
    pub(super) threads: Semaphore,
    /// Ends its connections.
    pub(super) ended: CancellationToken,
}

impl TenantShare {
    pub(super) fn of(tenant: &TenantName) -> io::Result<Arc<Self>> {
        static ALL: PerKey<TenantShare> = PerKey::new();
        ALL.try_get(tenant.as_str(), || {
            os::allow_many_connections();
            let slots = Semaphore::new(MAX_FOR_TENANT).into();
            Ok(Self { runtime: SideRuntime::start()?, doors: Doors::default(), slots })
        })
    }
}

impl Resources {
    pub(super) fn new(tenant: &Arc<TenantShare>) -> Self {
        let sockets = Sockets::new(tenant.slots.clone()).into();
        Self { tenant: tenant.clone(), names: Arc::default(), sockets }
    }
}

impl JobNetwork {
    pub(super) fn new(
        egress: Arc<Egress>,
        Resources { tenant, names, sockets }: Resources,
        label: &str,
        secrets: watch::Receiver<Secrets>,
        ended: CancellationToken,
    ) -> Arc<Self> {
        let session = Session::new(egress, names, label, secrets);
        Arc::new(Self { tenant, session, sockets, threads: Semaphore::new(THREADS), ended })
    }

    /// By the name that it looked up, if it did.
    pub(super) fn destination(&self, to: SocketAddr) -> Destination {
        let name = self.session.names.name_at(to.ip().to_canonical());
        name.map_or_else(|| to.into(), |host| Destination { host, port: to.port() })
    }

    /// `work` is dropped when the job's connections are ended. Until then it keeps the job.
    pub(super) fn spawn(self: &Arc<Self>, work: impl Future + Send + 'static) {
        let job = self.clone();
        self.tenant.runtime.spawn(async move { drop(job.ended.run_until_cancelled(work).await) });
    }
}

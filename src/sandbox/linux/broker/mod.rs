//! Answers the socket calls of processes that have a host list.
//!
//! A seccomp filter stops each `socket`, `connect`, `bind` and `listen`. The broker makes every
//! socket itself, ties it to the loopback interface, and does the rest on its own copy of the socket
//! and of the address. So a process has no socket that could reach anything by itself.

mod answers;
mod datagrams;
mod doors;
mod job;
mod line;
mod sockets;

use std::collections::HashMap;
use std::io;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

use self::job::{JobNetwork, Resources, TenantShare};
use self::line::Line;
use super::notification::Notification;
use crate::model::network::Traffic;
use crate::model::{Secrets, Variables};
use crate::sandbox::ProcessSpec;
use crate::sandbox::egress::Egress;
use crate::sys::digest::sha256;
use crate::sys::sync::{PerKey, lock};

/// What a process sent just before it ended still gets through in this time.
const LINGER: Duration = Duration::from_secs(2);

static ROLES: PerKey<RoleShare> = PerKey::new();

/// Serves the processes beneath one keeper, for as long as any is left.
#[derive(Clone)]
pub(crate) struct Broker(Arc<Inner>);

struct Inner {
    tenant: Arc<TenantShare>,
    role: Arc<RoleShare>,
    background: bool,
    /// By their workers. The one under `None` has every process that no other has.
    jobs: Mutex<HashMap<Option<i32>, Arc<JobNetwork>>>,
    has_job: Notify,
    ended: CancellationToken,
}

struct RoleShare {
    egress: Arc<Egress>,
    /// Under `background`, one call may start a server for the next, and a key may rotate under it.
    lasting: Resources,
    latest_secrets: watch::Sender<Secrets>,
}

/// What the keeper needs in order to put its child under the broker.
pub(crate) struct Enrolment {
    /// It sends the filter's listener here, and is sent the calls that are not about the network.
    pub(crate) channel: UnixStream,
    pub(crate) variables: Variables,
}

/// A job's use of the network. Dropping it ends that, unless the role has `background`.
pub(crate) struct Attendance {
    broker: Broker,
    worker: Option<i32>,
    job: Arc<JobNetwork>,
}

impl Broker {
    /// `None` without a host list. With `waits_for_job`, nothing is answered before [`Self::attend`].
    pub(crate) async fn start(
        spec: &ProcessSpec,
        waits_for_job: bool,
    ) -> io::Result<Option<(Self, Enrolment)>> {
        let Some(list) = spec.confinement.network.host_list() else { return Ok(None) };
        let tenant = TenantShare::of(&spec.tenant)?;
        let key = sha256(format!("{:?}", (&spec.tenant, &spec.trust_dir, list)));
        let role = ROLES.get(&key, || RoleShare {
            egress: Egress::new(list.clone()).into(),
            lasting: Resources::new(&tenant),
            latest_secrets: watch::Sender::default(),
        });
        let variables = role.egress.trust_variables(spec).await?;
        let (jobs, has_job, ended) = Default::default();
        let broker = Self(Arc::new(Inner {
            tenant,
            role,
            background: spec.background,
            jobs,
            has_job,
            ended,
        }));
        let (ours, channel) = UnixStream::pair()?;
        broker.0.tenant.runtime.spawn(broker.clone().serve(ours, waits_for_job));
        Ok(Some((broker, Enrolment { channel, variables })))
    }

    /// For `worker` and all beneath it; with none, for all of the keeper's processes.
    pub(crate) fn attend(
        &self,
        worker: Option<i32>,
        label: &str,
        secrets: watch::Receiver<Secrets>,
    ) -> Attendance {
        let Inner { tenant, role, background, jobs, has_job, ended, .. } = &*self.0;
        let job = |label, resources, secrets| {
            JobNetwork::new(role.egress.clone(), resources, label, secrets, ended.child_token())
        };
        let job = if *background {
            role.latest_secrets.send_replace(secrets.borrow().clone());
            let lasting = |label| job(label, role.lasting.clone(), role.latest_secrets.subscribe());
            lock(jobs).entry(None).or_insert_with(|| lasting("a background process"));
            lasting(label)
        } else {
            job(label, Resources::new(tenant), secrets)
        };
        lock(jobs).insert(worker, job.clone());
        has_job.notify_one();
        Attendance { broker: self.clone(), worker, job }
    }

    async fn serve(self, channel: UnixStream, waits_for_job: bool) {
        let answer_all = async {
            let Some(line) = Line::from(channel).await?.map(Arc::new) else { return Ok(()) };
            if waits_for_job {
                let _ = tokio::time::timeout(LINGER, self.0.has_job.notified()).await;
            }
            while let Some(call) = line.next().await? {
                // The keeper refuses an IP socket, as is right for a process that has no job.
                match answers::may_concern_us(&call).then(|| self.job_of(&call)).flatten() {
                    Some(job) => answers::answer(job, call, line.clone()),
                    None => line.pass_to_keeper(call).await,
                }
                tokio::task::coop::consume_budget().await;
            }
            io::Result::Ok(())
        };
        if let Err(error) = answer_all.await {
            tracing::warn!(
                "a role's processes have no network, since their broker failed: {error}"
            );
        }
        tokio::time::sleep(LINGER).await;
        self.0.ended.cancel();
    }

    fn job_of(&self, notification: &Notification) -> Option<Arc<JobNetwork>> {
        let job = |worker| lock(&self.0.jobs).get(&worker).cloned();
        let has_workers = lock(&self.0.jobs).keys().any(Option::is_some);
        let own =
            has_workers.then(|| notification.thread().lineage().find_map(|pid| job(Some(pid))));
        own.flatten().or_else(|| job(None))
    }
}

impl Attendance {
    /// For as long as `traffic` lasts.
    pub(crate) fn report_to(&self, traffic: &Traffic) {
        self.job.session.report_to(traffic);
    }

    pub(crate) fn stop_reporting(&self) {
        self.job.session.stop_reporting();
    }
}

impl Drop for Attendance {
    fn drop(&mut self) {
        let Inner { tenant, background, jobs, .. } = &*self.broker.0;
        if self.worker.is_some() || !background {
            lock(jobs).retain(|_, job| !Arc::ptr_eq(job, &self.job));
        }
        if !background {
            self.job.session.close();
        }
        // A call that made no socket costs the broker's thread nothing.
        if !background && Arc::strong_count(&self.job) > 1 {
            let ended = self.job.ended.clone().drop_guard();
            tenant.runtime.spawn(async {
                tokio::time::sleep(LINGER).await;
                drop(ended);
            });
        }
    }
}

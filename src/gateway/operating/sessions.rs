//! The register of the sessions that older clients hold.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::Instant;

use super::views::{SessionView, ago};
use crate::identity::Caller;
use crate::sys::digest::sha256;
use crate::sys::sync::lock;

const ID_DIGITS: usize = 16;

type Table = Mutex<HashMap<String, Arc<Session>>>;

#[derive(Clone, Default)]
pub(crate) struct SessionRegister(Arc<Table>);

struct Session {
    owner: Caller,
    opened: Instant,
    /// How many requests are in flight, and when the last one ended.
    usage: Mutex<(usize, Instant)>,
}

/// A session's place in the register, which it leaves on drop.
pub(crate) struct SessionMark {
    table: Arc<Table>,
    id: String,
    session: Arc<Session>,
}

/// Keeps a session from counting as idle.
pub(crate) struct InUse(Arc<Session>);

impl SessionRegister {
    pub(crate) fn enter(&self, id: &str, owner: &Caller) -> SessionMark {
        let (id, opened) = (sha256(id)[..ID_DIGITS].to_owned(), Instant::now());
        let session = Arc::new(Session { owner: owner.clone(), opened, usage: (0, opened).into() });
        lock(&self.0).insert(id.clone(), session.clone());
        SessionMark { table: self.0.clone(), id, session }
    }

    pub(crate) fn count(&self) -> usize {
        lock(&self.0).len()
    }

    pub(super) fn list(&self, is_seen: impl Fn(&Caller) -> bool) -> Vec<SessionView> {
        let view = |(id, session): (&String, &Arc<Session>)| SessionView {
            id: id.clone(),
            tenant: session.owner.tenant_role.tenant.clone(),
            role: session.owner.tenant_role.role.clone(),
            issuer: session.owner.issuer.clone(),
            subject: session.owner.subject.clone(),
            since: ago(session.opened.elapsed()),
            idle_seconds: session.idle_for().as_secs(),
        };
        lock(&self.0).iter().filter(|(_, it)| is_seen(&it.owner)).map(view).collect()
    }
}

impl Session {
    fn idle_for(&self) -> Duration {
        let (requests, since) = *lock(&self.usage);
        if requests > 0 { Duration::ZERO } else { since.elapsed() }
    }
}

impl SessionMark {
    pub(crate) fn owner(&self) -> &Caller {
        &self.session.owner
    }

    pub(crate) fn idle_for(&self) -> Duration {
        self.session.idle_for()
    }

    pub(crate) fn in_use(&self) -> InUse {
        lock(&self.session.usage).0 += 1;
        InUse(self.session.clone())
    }
}

impl Drop for SessionMark {
    fn drop(&mut self) {
        lock(&self.table).remove(&self.id);
    }
}

impl Drop for InUse {
    fn drop(&mut self) {
        let mut usage = lock(&self.0.usage);
        *usage = (usage.0 - 1, Instant::now());
    }
}

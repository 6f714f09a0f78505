//! Gives the sessions of older clients an owner and a bound. rmcp's own have neither.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rmcp::transport::streamable_http_server::SessionManager;

use super::replay::BoundedSessions;
use crate::gateway::operating::{InUse, SessionMark, SessionRegister};
use crate::identity::Caller;
use crate::model::Subject;
use crate::model::names::TenantName;
use crate::sys::sync::lock;

const MAX_PER_SUBJECT: usize = 256;
const IDLE_LIMIT: Duration = Duration::from_secs(30 * 60);
/// Many clients never close a session. At the cap, one this idle makes room for a new one.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);
const SWEEP_INTERVAL: Duration = Duration::from_secs(15);

#[derive(Debug, thiserror::Error)]
#[error(
    "a subject may have {MAX_PER_SUBJECT} sessions open; close one with DELETE, or try again in a minute"
)]
pub(super) struct Full;

type Owner = (TenantName, Subject);
type Table = HashMap<Owner, HashMap<String, SessionMark>>;

pub(super) struct Sessions {
    pub(super) manager: Arc<BoundedSessions>,
    table: Mutex<Table>,
    register: SessionRegister,
}

impl Sessions {
    pub(super) fn new(register: SessionRegister) -> Self {
        Self { manager: Arc::new(BoundedSessions::new()), table: Mutex::default(), register }
    }

    /// `None` unless the session exists and is this caller's, in this role.
    pub(super) fn enter(&self, id: &str, caller: &Caller) -> Option<InUse> {
        let table = lock(&self.table);
        let session = table
            .get(&owner(caller))?
            .get(id)
            .filter(|session| is_same_party(session.owner(), caller))?;
        Some(session.in_use())
    }

    /// Records a session that rmcp has just made, or closes it again.
    pub(super) async fn open(&self, id: &str, caller: &Caller) -> Result<(), Full> {
        let surplus = {
            let mut table = lock(&self.table);
            let own = table.entry(owner(caller)).or_default();
            own.insert(id.to_owned(), self.register.enter(id, caller));
            (own.len() > MAX_PER_SUBJECT).then(|| {
                let idlest = own.iter().max_by_key(|(_, session)| session.idle_for());
                let surplus = idlest
                    .filter(|(_, it)| it.idle_for() > ABANDONED_AFTER)
                    .map_or(id, |(id, _)| id)
                    .to_owned();
                own.remove(&surplus);
                surplus
            })
        };
        let Some(surplus) = surplus else { return Ok(()) };
        self.end(&surplus).await;
        if surplus == id { Err(Full) } else { Ok(()) }
    }

    pub(super) async fn close(&self, id: &str, caller: &Caller) {
        if let Some(own) = lock(&self.table).get_mut(&owner(caller)) {
            own.remove(id);
        }
        self.end(id).await;
    }

    pub(super) async fn expire_idle(self: Arc<Self>) {
        // A client that hangs up during `initialize` leaves a session that was never recorded,
        // but so, for a moment, does every other. Those are ended on the second look.
        let mut unrecorded = HashSet::new();
        loop {
            tokio::time::sleep(SWEEP_INTERVAL).await;
            self.manager.drop_lapsed_answers();
            let mut all = self.manager.ids().await;
            lock(&self.table).retain(|_, own| {
                own.retain(|id, session| {
                    session.idle_for() < IDLE_LIMIT && {
                        all.remove(id.as_str());
                        true
                    }
                });
                !own.is_empty()
            });
            for id in all.intersection(&unrecorded) {
                self.end(id).await;
            }
            unrecorded = all;
        }
    }

    async fn end(&self, id: &str) {
        // It fails only for a session that has already ended.
        let _ = self.manager.close_session(&id.into()).await;
    }
}

/// An orchestrator's children share its subject, and must not read each other's results.
fn is_same_party(opener: &Caller, caller: &Caller) -> bool {
    let is_delegated = !(opener.delegated_by.is_empty() && caller.delegated_by.is_empty());
    let same_work = opener.worktree == caller.worktree
        && opener.task_id == caller.task_id
        && opener.tool_limits == caller.tool_limits;
    opener.tenant_role == caller.tenant_role && (same_work || !is_delegated)
}

fn owner(caller: &Caller) -> Owner {
    (caller.tenant_role.tenant.clone(), caller.as_subject())
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;
    use crate::model::TenantRole;

    fn caller() -> Caller {
        Caller::with_whole_role(TenantRole { tenant: Default::default(), role: Default::default() })
    }

    #[tokio::test(start_paused = true)]
    async fn a_session_ends_after_half_an_hour_unless_it_is_in_use() {
        let sessions = Arc::new(Sessions::new(Default::default()));
        tokio::spawn(sessions.clone().expire_idle());
        for id in ["idle", "busy"] {
            sessions.open(id, &caller()).await.unwrap();
        }
        let _call = sessions.enter("busy", &caller());
        sleep(Duration::from_secs(30 * 60 - 1)).await;
        assert_eq!(sessions.register.count(), 2);
        sleep(2 * SWEEP_INTERVAL).await;
        assert_eq!(
            ["idle", "busy"].map(|id| sessions.enter(id, &caller()).is_some()),
            [false, true]
        );
    }

    #[tokio::test(start_paused = true)]
    async fn at_the_limit_a_session_that_has_been_idle_for_a_minute_makes_room() {
        let sessions = Sessions::new(Default::default());
        sessions.open("oldest", &caller()).await.unwrap();
        sleep(Duration::from_secs(59)).await;
        for id in 1..MAX_PER_SUBJECT {
            sessions.open(&id.to_string(), &caller()).await.unwrap();
        }
        assert!(sessions.open("early", &caller()).await.is_err());
        sleep(Duration::from_secs(2)).await;
        sessions.open("later", &caller()).await.unwrap();
        assert_eq!(
            ["oldest", "1"].map(|id| sessions.enter(id, &caller()).is_some()),
            [false, true]
        );
    }
}

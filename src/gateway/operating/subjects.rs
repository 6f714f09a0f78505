//! Shuts a subject out, ends their calls, and lets them back in.

use std::collections::HashMap;

use super::{Errand, Outcome};
use crate::config::Operate;
use crate::gateway::Gateway;
use crate::gateway::audit::{Act, Target, acts};
use crate::gateway::calls::{OpenCall, Stop};
use crate::identity::Operator;
use crate::identity::revocations::NotRevoked;
use crate::identity::revocations::subjects::{self, ShutOut};

impl Gateway {
    /// Says how many calls that has ended.
    pub(crate) async fn shut_out(&self, by: &Operator, whom: ShutOut) -> Result<usize, NotRevoked> {
        let config = self.catalog.config();
        subjects::shut_out(&config, &self.verifier.store, &whom, &by.subject).await?;
        self.trail.record_act(&config, subject_act(by, acts::REVOKE, &whom)).await;
        let ended = |outcome| if let Outcome::Done(calls) = outcome { calls } else { 0 };
        Ok(self.ask_all(by, Errand::EndCallsOf(whom)).await.outcomes.into_iter().map(ended).sum())
    }

    pub(crate) async fn restore(&self, by: &Operator, whom: &ShutOut) -> Result<(), NotRevoked> {
        let config = self.catalog.config();
        subjects::restore(&config, &self.verifier.store, whom, &by.subject).await?;
        self.trail.record_act(&config, subject_act(by, acts::RESTORE, whom)).await;
        Ok(())
    }

    pub(super) fn end_calls_of(&self, by: &Operator, whom: &ShutOut) -> usize {
        let is_theirs = |OpenCall { caller, .. }: &OpenCall| {
            let tenant = &caller.tenant_role.tenant;
            by.level_in(tenant.as_str()) == Operate::Control
                && whom.subject == caller.subject
                && whom.tenant.as_ref().is_none_or(|only| only == tenant)
                && caller.issuer.is_some()
                && (whom.issuer.is_none() || whom.issuer == caller.issuer)
        };
        self.calls.list().into_iter().filter(is_theirs).map(|call| call.stop(Stop::ShutOut)).count()
    }

    /// For what `token revoke` has written, of which no gateway is told.
    pub(super) async fn end_calls_of_those_shut_out(&self, calls: &[OpenCall]) {
        let (config, mut known) = (self.catalog.config(), HashMap::new());
        for call @ OpenCall { caller, .. } in calls {
            let key = (&caller.tenant_role.tenant, &caller.issuer, &caller.subject);
            let is_out = match known.get(&key) {
                Some(&is_out) => is_out,
                None => subjects::covers(&config, &self.verifier.store, caller).await,
            };
            known.insert(key, is_out);
            if is_out {
                call.stop(Stop::ShutOut);
            }
        }
    }
}

pub(crate) fn subject_act<'a>(
    by: &'a Operator,
    method: &'static str,
    whom: &'a ShutOut,
) -> Act<'a> {
    let target =
        Target { call_id: None, issuer: whom.issuer.clone(), subject: whom.subject.clone() };
    Act { by, method, tenant: whom.tenant.as_ref(), tool: "", target, reason: None }
}

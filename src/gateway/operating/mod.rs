//! What an operator can ask of a gateway, and how each gateway answers for its own calls.

mod peers;
mod presence;
mod sessions;
mod subjects;
pub(crate) mod views;

use serde::{Deserialize, Serialize};

pub(crate) use self::peers::{Replies, ask_this_machine};
pub(super) use self::presence::Presence;
pub(crate) use self::sessions::{InUse, SessionMark, SessionRegister};
pub(crate) use self::subjects::subject_act;
use self::views::Overview;
use super::audit::activity::{Activity, Query};
use super::audit::{Act, Target, acts};
use super::calls::{CallId, OpenCall, Ruling, Stop};
use super::{Gateway, Hosting};
use crate::config::Operate;
use crate::identity::Operator;
use crate::identity::revocations::subjects::ShutOut;
use crate::sys::sync::lock;

pub(crate) const NEEDS_CONTROL: &str = "that needs a role with `operate = \"control\"`";
pub(crate) const NO_CALL: &str = "no call with that id waits or runs; it may have ended";
pub(crate) const NO_APPROVAL: &str =
    "no call with that id waits for approval; it may have been decided, or given up";
/// Of what an approver says to the caller.
pub(crate) const MAX_REASON_BYTES: usize = 1000;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Errand {
    Look,
    Cancel(CallId),
    Decide { id: CallId, approve: bool, reason: Option<String> },
    EndCallsOf(ShutOut),
    Activity(Query),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    Overview(Overview),
    Activity(Activity),
    /// With the number of calls that it touched.
    Done(usize),
    /// Also for what the operator may not see.
    NotHere,
    Forbidden(String),
    Failed(String),
}

impl Gateway {
    pub(crate) async fn record_forbidden(&self, by: &Operator, method: &'static str, reason: &str) {
        let config = self.catalog.config();
        self.refused_tokens.record_act(&self.trail, &config, by, method, reason).await;
    }

    async fn carry_out(&self, by: &Operator, errand: Errand) -> Outcome {
        match errand {
            Errand::Look => Outcome::Overview(Overview::of(self, by)),
            Errand::Cancel(id) => self.cancel(by, id).await,
            Errand::Decide { id, approve, reason } => self.decide(by, id, approve, reason).await,
            Errand::EndCallsOf(whom) => Outcome::Done(self.end_calls_of(by, &whom)),
            Errand::Activity(query) => self.activity(by, query).await,
        }
    }

    async fn cancel(&self, by: &Operator, id: CallId) -> Outcome {
        let Some(call) = self.calls.get(id) else { return Outcome::NotHere };
        match by.level_in(call.caller.tenant_role.tenant.as_str()) {
            Operate::None => return Outcome::NotHere,
            Operate::View => return Outcome::Forbidden(NEEDS_CONTROL.to_owned()),
            Operate::Control => {}
        }
        let recorded = self.record_act_on(&call, by, acts::CANCEL, None);
        call.stop(Stop::Operator(by.subject.clone()));
        recorded.await;
        Outcome::Done(1)
    }

    async fn decide(
        &self,
        by: &Operator,
        id: CallId,
        is_approved: bool,
        reason: Option<String>,
    ) -> Outcome {
        let call = self.calls.get(id);
        let Some((call, pending)) = call.as_ref().and_then(|it| Some((it, it.pending()?))) else {
            return Outcome::NotHere;
        };
        match views::standing(self, by, call) {
            None => return Outcome::NotHere,
            Some(Err(why)) => return Outcome::Forbidden(why),
            Some(Ok(())) => {}
        }
        let Some(ruling) = lock(&pending.ruling).take() else { return Outcome::NotHere };
        let method = acts::decision(is_approved);
        let recorded = self.record_act_on(call, by, method, reason.clone());
        let _ = ruling.send(Ruling { by: by.subject.clone(), is_approved, reason });
        recorded.await;
        Outcome::Done(1)
    }

    async fn activity(&self, by: &Operator, query: Query) -> Outcome {
        let config = self.catalog.config();
        let Some(audit) =
            config.audit.as_ref().filter(|_| by.is_local() || self.hosting == Hosting::Hosted)
        else {
            return Outcome::NotHere;
        };
        let seen = by.tenants(&config).map(ToString::to_string).filter(|tenant| by.sees(tenant));
        let tenants = (!by.is_local()).then(|| seen.collect());
        match self.windows.read(&audit.path, tenants, query).await {
            Ok(activity) => Outcome::Activity(activity),
            Err(why) => Outcome::Failed(format!("cannot read the audit trail: {why}")),
        }
    }

    fn record_act_on(
        &self,
        call: &OpenCall,
        by: &Operator,
        method: &'static str,
        reason: Option<String>,
    ) -> impl Future<Output = ()> + use<> {
        let (caller, config) = (&call.caller, self.catalog.config());
        let target = Target {
            call_id: Some(call.id.to_string()),
            issuer: caller.issuer.clone(),
            subject: caller.subject.clone(),
        };
        let (tenant, tool) = (Some(&caller.tenant_role.tenant), &views::masked_name(&config, call));
        self.trail.record_act(&config, Act { by, method, tenant, tool, target, reason })
    }
}

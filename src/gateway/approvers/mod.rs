//! A call that waits until another person decides on it.

mod webhook;

use std::time::{Duration, SystemTime};

use tokio::sync::oneshot;
use tokio::time::sleep;

pub(super) use self::webhook::Webhooks;
use super::approvals::NotApproved;
use super::calls::{Pending, Registration, Ruling, State};
use super::per_caller::MAX_OPEN_PER_CALLER;
use super::record::Record;
use super::{ANSWER_WITHIN, CallError, Gateway, Hosting, Request};
use crate::identity::Caller;
use crate::model::{Progress, call_variables};
use crate::policy::{Permit, Unapproved};
use crate::sys::ambient::variable;
use crate::sys::json::length_within;
use crate::sys::text::printable;

/// Of one call's arguments, and of all that wait in a tenant.
const MAX_BYTES: usize = 1 << 20;
const MAX_BYTES_PER_TENANT: usize = 8 << 20;
const MAX_OPEN_PER_TENANT: usize = 1024;
/// More often than a silent call is reported, so that the caller always reads why it waits.
const REMIND_EVERY: Duration = Duration::from_millis(1500);

impl Gateway {
    pub(super) async fn await_approver<'a>(
        self: &std::sync::Arc<Self>,
        request: &Request,
        call: Unapproved<'a>,
        registration: &Registration<'_>,
        record: &mut Record<'_>,
    ) -> Result<Permit<'a>, CallError> {
        let (caller, id, resolved) = (&request.caller, registration.id, call.resolved());
        let bytes = length_within(call.arguments(), MAX_BYTES).ok_or(NotApproved::CannotAsk(
            "its arguments are over 1 MiB, which no person could review. Split the work.",
        ))?;
        self.check_can_be_decided(&call).await?;
        let (mut arguments, (ruling, ruled)) = (call.arguments().clone(), oneshot::channel());
        record.secrets.redacted().mask_value(&mut arguments);
        let pending = Pending {
            arguments: arguments.into(),
            bytes,
            worktree: resolved
                .worktree(caller.worktree.as_deref())
                .map(|it| it.display().to_string()),
            approvers: resolved.role.approvers.clone(),
            expires: SystemTime::now() + ANSWER_WITHIN,
            ruling: Some(ruling).into(),
        };
        if !registration.offer(pending, |others| has_room(caller, bytes, others)) {
            Err(NotApproved::CannotAsk("too many calls wait for one already. Try again later."))?;
        }
        let name = record.secrets.mask(request.short_name());
        let place = match self.hosting {
            Hosting::Local => "`rappmcp approvals` or `rappmcp console`",
            Hosting::Hosted => "/admin/",
        };
        tracing::info!("{} waits for approval; decide on {id} with {place}", printable(&name));
        self.webhooks.tell(self, resolved, caller, id, &name);

        let remind = async {
            loop {
                let note = format!("waiting for another person to approve it (id {id})");
                drop(request.progress.try_send(Progress::note(&note)));
                sleep(REMIND_EVERY).await;
            }
        };
        let ruling = tokio::select! {
            biased;
            Ok(ruling) = ruled => ruling,
            () = sleep(ANSWER_WITHIN) => Err(NotApproved::Undecided)?,
            () = self.closed_to_answers.cancelled() => Err(NotApproved::CannotAsk("the gateway is stopping. Call it again."))?,
            why = self.lapsed(&request.credential) => Err(why)?,
            never = remind => never,
        };
        registration.set(State::Waiting);
        let Ruling { by, is_approved, reason } = ruling;
        if !is_approved {
            Err(NotApproved::Denied { by: by.clone(), reason })?;
        }
        record.approved_by(by);
        Ok(call.approved())
    }

    /// A call that nobody could decide on ends at once.
    async fn check_can_be_decided(
        self: &std::sync::Arc<Self>,
        call: &Unapproved<'_>,
    ) -> Result<(), NotApproved> {
        let (roles, approvers) = (&call.resolved().tenant().roles, &call.resolved().role.approvers);
        match self.hosting {
            Hosting::Hosted if approvers.iter().any(|role| roles.contains_key(role)) => Ok(()),
            Hosting::Hosted => Err(NotApproved::CannotAsk(
                "its tenant has no role of `approvers`. Tell the gateway's operator.",
            )),
            Hosting::Local if variable(call_variables::SUBJECT).is_some() => {
                Err(NotApproved::CannotAsk(
                    "this gateway runs inside a role, where its caller could answer and no person could. Start it outside `rappmcp run`.",
                ))
            }
            Hosting::Local => self.be_reachable().await.map_err(NotApproved::Unreachable),
        }
    }
}

fn has_room(
    caller: &Caller,
    bytes: usize,
    others: &mut dyn Iterator<Item = (&Caller, &Pending)>,
) -> bool {
    let (mut own, mut in_tenant, mut total) = (0, 0, bytes);
    for (other, pending) in
        others.filter(|(it, _)| it.tenant_role.tenant == caller.tenant_role.tenant)
    {
        own += usize::from(other.subject == caller.subject && other.issuer == caller.issuer);
        (in_tenant, total) = (in_tenant + 1, total + pending.bytes);
    }
    own < MAX_OPEN_PER_CALLER && in_tenant < MAX_OPEN_PER_TENANT && total <= MAX_BYTES_PER_TENANT
}

//! Questions that wait for the answer of the person at the caller's client. Each can be answered once.

use std::fmt::Write;
use std::time::Duration;

use serde_json::{Map, Value, json};
use tokio::time::Instant;

use super::per_caller::{MAX_OPEN_PER_CALLER, PerCaller};
use crate::cluster::questions::OpenApprovals;
use crate::cluster::{Store, Unavailable, key_of};
use crate::identity::Caller;
use crate::model::{Offer, Subject, TenantRole};
use crate::policy::{Permit, Unapproved};
use crate::sys::digest::json_sha256;
use crate::sys::text::is_hidden;

/// How long a person has to answer.
pub(crate) const ANSWER_WITHIN: Duration = Duration::from_secs(600);

/// What a request brings towards an approval that it may turn out to need.
#[derive(Clone)]
pub(crate) enum Approval {
    CanAsk,
    /// With the reason, and what to do about it.
    CannotAsk(&'static str),
    Answered {
        question: String,
        accepted: bool,
    },
}

#[derive(Debug)]
pub(crate) struct Question {
    /// Random, and meaningless to anyone but this gateway and its replicas.
    pub(crate) id: String,
    pub(crate) text: String,
    /// To make the call again with.
    pub(crate) arguments: Map<String, Value>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum NotApproved {
    #[error("a person has been asked to approve it")]
    Asked(Question),
    #[error("it needs a person's approval, and {0}")]
    CannotAsk(&'static str),
    #[error("the person did not approve it. Do not try again unless they ask you to.")]
    Declined,
    #[error(
        "that approval has been used, has expired, or is for another caller, tool or arguments. Call it afresh to ask again."
    )]
    Invalid,
    #[error("it needs a person's approval, which cannot be handled now: {0}. Try again later.")]
    Unshared(#[from] Unavailable),
    #[error("it needs a person's approval, and none could be given: {0}")]
    Unreachable(std::io::Error),
    #[error(
        "the approver {by:?} denied it{}. Do not try again unless they ask you to.",
        reason.as_ref().map(|it| format!(", saying {it:?}")).unwrap_or_default()
    )]
    Denied { by: String, reason: Option<String> },
    #[error("nobody decided on it within {} minutes", ANSWER_WITHIN.as_secs() / 60)]
    Undecided,
}

struct Open {
    id: String,
    call_sha256: String,
    asked_at: Instant,
}

type Whose = (TenantRole, Subject);

#[derive(Default)]
pub(super) struct Approvals(PerCaller<Whose, Open>);

impl Approvals {
    /// Questions are kept in `cluster`, if there is one.
    pub(super) async fn settle<'a>(
        &self,
        caller: &Caller,
        call: Unapproved<'a>,
        approval: &Approval,
        cluster: Option<&Store>,
    ) -> Result<Permit<'a>, NotApproved> {
        let whose = (caller.tenant_role.clone(), caller.as_subject());
        let shared = cluster.map(|store| OpenApprovals::of(store, &key_of(&whose.0, &whose.1)));
        let (tool, arguments) = (call.tool(), call.arguments());
        let name = match tool.offer() {
            Offer::Tool => call.name().to_owned(),
            offer => format!("the {} {}", offer.as_str(), spelled_out(call.name())),
        };
        let call_sha256 = json_sha256(json!([
            name,
            tool.source_sha256,
            arguments,
            caller.worktree,
            caller.task_id,
            caller.session_id
        ]));
        match approval {
            Approval::CannotAsk(why) => Err(NotApproved::CannotAsk(why)),
            Approval::CanAsk => {
                let id = uuid::Uuid::new_v4().to_string();
                match shared {
                    Some(shared) => {
                        shared.open(&id, &call_sha256, ANSWER_WITHIN, MAX_OPEN_PER_CALLER).await?
                    }
                    None => self.open(whose, id.clone(), call_sha256),
                }
                let role = &caller.tenant_role.role;
                let text = match tool.offer() {
                    Offer::Resource => format!("Read {name} as the role {role}?"),
                    _ => format!(
                        "Run {name} as the role {role}, with exactly these arguments?\n\n{}",
                        spelled_out(&format!("{arguments:#}"))
                    ),
                };
                Err(NotApproved::Asked(Question { id, text, arguments: call.into_arguments() }))
            }
            Approval::Answered { question, accepted } => {
                let asked = match shared {
                    Some(shared) => shared.take(question).await?,
                    None => self.take(&whose, question),
                };
                match asked.filter(|asked| *asked == call_sha256) {
                    Some(_) if *accepted => Ok(call.approved()),
                    Some(_) => Err(NotApproved::Declined),
                    None => Err(NotApproved::Invalid),
                }
            }
        }
    }

    fn open(&self, whose: Whose, id: String, call_sha256: String) {
        self.unexpired().keep(whose, Open { id, call_sha256, asked_at: Instant::now() });
    }

    /// Gives the digest of the call that was asked about.
    fn take(&self, whose: &Whose, id: &str) -> Option<String> {
        self.unexpired().take(whose, |open| open.id == id).map(|open| open.call_sha256)
    }

    fn unexpired(&self) -> &PerCaller<Whose, Open> {
        self.0.retain(|question| question.asked_at.elapsed() < ANSWER_WITHIN);
        &self.0
    }
}

/// Spells out the characters that could hide or reorder what the person reads.
fn spelled_out(json: &str) -> String {
    json.chars().fold(String::new(), |mut shown, character| {
        let is_legible = character.is_ascii() || character.escape_debug().len() == 1;
        if is_legible && !is_hidden(character) {
            shown.push(character);
        } else {
            let _ = write!(shown, "{}", character.escape_unicode());
        }
        shown
    })
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    fn whose() -> Whose {
        (TenantRole { tenant: Default::default(), role: Default::default() }, Subject::local())
    }

    #[tokio::test(start_paused = true)]
    async fn a_question_can_be_answered_once_within_ten_minutes() {
        let approvals = Approvals::default();
        for id in ["early", "late"] {
            approvals.open(whose(), id.into(), "call".into());
        }
        advance(Duration::from_secs(599)).await;
        assert_eq!([(); 2].map(|()| approvals.take(&whose(), "early").is_some()), [true, false]);
        advance(Duration::from_secs(1)).await;
        assert_eq!(approvals.take(&whose(), "late"), None);
    }

    #[test]
    fn the_oldest_of_too_many_questions_lapses() {
        let approvals = Approvals::default();
        (0..=MAX_OPEN_PER_CALLER).for_each(|id| approvals.open(whose(), id.to_string(), "".into()));
        assert_eq!(["0", "1"].map(|id| approvals.take(&whose(), id).is_some()), [false, true]);
    }
}

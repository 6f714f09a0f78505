//! Questions that are waiting for a person's answer. Each can be answered once.

use std::collections::{HashMap, VecDeque};
use std::fmt::Write;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::config::Seat;
use crate::files::json_sha256;
use crate::identity::Caller;
use crate::policy::{Permit, Unapproved};
use crate::sync::lock;

/// How long a person has to answer.
pub(crate) const ANSWER_WITHIN: Duration = Duration::from_secs(600);
/// Past this, a caller's oldest question lapses.
const MAX_OPEN_PER_CALLER: usize = 256;

/// What a request brings towards an approval that it may turn out to need.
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
    /// Random, and meaningless to anyone but this gateway.
    pub(crate) id: String,
    pub(crate) text: String,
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
}

struct Open {
    id: String,
    call_sha256: String,
    asked_at: Instant,
}

/// A seat, an issuer and a subject.
type Asker = (Seat, Option<String>, String);

#[derive(Default)]
pub(super) struct Approvals(Mutex<HashMap<Asker, VecDeque<Open>>>);

impl Approvals {
    pub(super) fn settle<'a>(
        &self,
        caller: &Caller,
        call: Unapproved<'a>,
        approval: &Approval,
    ) -> Result<Permit<'a>, NotApproved> {
        let mut open = lock(&self.0);
        open.retain(|_, own| {
            own.retain(|question| question.asked_at.elapsed() < ANSWER_WITHIN);
            !own.is_empty()
        });
        let own = open
            .entry((caller.seat.clone(), caller.issuer.clone(), caller.subject.clone()))
            .or_default();
        let (tool, arguments) = (call.tool(), call.arguments());
        let call_sha256 = json_sha256(json!([
            tool.name(),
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
                own.drain(..own.len().saturating_sub(MAX_OPEN_PER_CALLER - 1));
                own.push_back(Open { id: id.clone(), call_sha256, asked_at: Instant::now() });
                let (name, role) = (tool.name(), &caller.seat.role);
                let text = format!(
                    "Run {name} as the role {role}, with exactly these arguments?\n\n{}",
                    visible(&format!("{arguments:#}"))
                );
                Err(NotApproved::Asked(Question { id, text }))
            }
            Approval::Answered { question, accepted } => {
                let asked = own
                    .iter()
                    .position(|open| open.id == *question)
                    .and_then(|index| own.remove(index));
                match asked.filter(|open| open.call_sha256 == call_sha256) {
                    Some(_) if *accepted => Ok(call.approved()),
                    Some(_) => Err(NotApproved::Declined),
                    None => Err(NotApproved::Invalid),
                }
            }
        }
    }
}

/// Spells out the characters that could hide or reorder what the person reads.
fn visible(json: &str) -> String {
    json.chars().fold(String::new(), |mut shown, character| {
        if character.is_ascii() || character.escape_debug().len() == 1 {
            shown.push(character);
        } else {
            let _ = write!(shown, "{}", character.escape_unicode());
        }
        shown
    })
}

//! Puts a question to the person, as each era of the protocol does it.

use rmcp::RoleServer;
use rmcp::model::{
    ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction, ElicitationSchema,
    InputRequest, InputRequiredResult, ProtocolVersion,
};
use rmcp::service::RequestContext;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::gateway::{ANSWER_WITHIN, Approval, Question};
use crate::model::{Modes, Questions, Responses, form};

const INPUT_NAME: &str = "approval";
/// Begins the `requestState` of a call that is running, which tells it from an approval's.
pub(super) const PAUSED: &str = "paused.";

/// What a request brings: an answer, or else whether its client could get one.
pub(super) fn approval(
    state: Option<&String>,
    responses: Option<&Map<String, Value>>,
    context: &RequestContext<RoleServer>,
    has_session: bool,
) -> Approval {
    if let Some(question) = state.cloned() {
        let answer = responses.and_then(|answers| answers.get(INPUT_NAME));
        return answered(
            question,
            answer.and_then(|answer| ElicitResult::deserialize(answer).ok()),
        );
    }
    if !is_modern(context) && !has_session {
        Approval::CannotAsk(
            "with `sessions = false` an older client cannot be asked for one. Use a client of protocol 2026-07-28.",
        )
    } else if modes(context).is_some_and(|modes| modes.form) {
        Approval::CanAsk
    } else {
        Approval::CannotAsk(
            "this client cannot ask for one. Use a client that supports elicitation.",
        )
    }
}

pub(super) fn modes(context: &RequestContext<RoleServer>) -> Option<Modes> {
    let declared = context.client_capabilities()?.elicitation?;
    // A capability that names neither mode stands for forms.
    Some(Modes {
        form: declared.form.is_some() || declared.url.is_none(),
        url: declared.url.is_some(),
    })
}

pub(super) fn is_modern(context: &RequestContext<RoleServer>) -> bool {
    context
        .protocol_version()
        .is_some_and(|version| version.as_str() >= ProtocolVersion::V_2026_07_28.as_str())
}

/// A modern client repeats the call with the answer.
pub(super) fn for_approval(Question { id, text, .. }: Question) -> InputRequiredResult {
    input_required(id, [(INPUT_NAME.to_owned(), form(text))].into())
}

pub(super) fn for_answers(id: &str, questions: Questions) -> InputRequiredResult {
    input_required(format!("{PAUSED}{id}"), questions)
}

fn input_required(state: String, questions: Questions) -> InputRequiredResult {
    let request =
        |(name, question)| (name, InputRequest::Elicitation(ElicitRequest::new(question)));
    InputRequiredResult::new(Some(questions.into_iter().map(request).collect()), Some(state))
}

/// An older client is asked while its call waits.
pub(super) async fn ask(
    Question { id, text, .. }: Question,
    context: &RequestContext<RoleServer>,
) -> Approval {
    answered(
        id,
        context.peer.create_elicitation_with_timeout(form(text), Some(ANSWER_WITHIN)).await.ok(),
    )
}

pub(super) async fn ask_each(
    questions: Questions,
    context: &RequestContext<RoleServer>,
) -> Option<Responses> {
    let mut responses = Responses::new();
    for (name, question) in questions {
        let response = context.peer.create_elicitation_with_timeout(question, Some(ANSWER_WITHIN));
        responses.insert(name, response.await.ok()?);
    }
    Some(responses)
}

fn form(message: String) -> ElicitRequestParams {
    ElicitRequestParams::FormElicitationParams {
        meta: None,
        message,
        requested_schema: ElicitationSchema::deserialize(form::confirmation())
            .expect("it is a valid form"),
    }
}

fn answered(question: String, answer: Option<ElicitResult>) -> Approval {
    Approval::Answered {
        question,
        accepted: answer.is_some_and(|it| {
            it.action == ElicitationAction::Accept
                && form::is_confirmed(&it.content.unwrap_or_default())
        }),
    }
}

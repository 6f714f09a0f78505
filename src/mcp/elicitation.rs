//! Puts the gateway's question to the person, as each era of the protocol does it.

use rmcp::RoleServer;
use rmcp::model::{
    CallToolRequestParams, ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction,
    ElicitationSchema, InputRequest, InputRequiredResult, ProtocolVersion,
};
use rmcp::service::RequestContext;
use serde::Deserialize;

use crate::gateway::{ANSWER_WITHIN, Approval, Question};

const INPUT_NAME: &str = "approval";

/// What `request` brings: an answer, or else whether its client could get one.
pub(super) fn approval(
    request: &CallToolRequestParams,
    context: &RequestContext<RoleServer>,
    has_session: bool,
) -> Approval {
    if let Some(question) = request.request_state.clone() {
        let answer = request.input_responses.as_ref().and_then(|answers| answers.get(INPUT_NAME));
        return answered(
            question,
            answer.and_then(|answer| ElicitResult::deserialize(answer).ok()),
        );
    }
    // A capability that names neither mode stands for forms.
    let declared = context.client_capabilities().and_then(|capabilities| capabilities.elicitation);
    if !is_modern(context) && !has_session {
        Approval::CannotAsk(
            "with `sessions = false` an older client cannot be asked for one. Use a client of protocol 2026-07-28.",
        )
    } else if declared.is_some_and(|modes| modes.form.is_some() || modes.url.is_none()) {
        Approval::CanAsk
    } else {
        Approval::CannotAsk(
            "this client cannot ask for one. Use a client that supports elicitation.",
        )
    }
}

pub(super) fn is_modern(context: &RequestContext<RoleServer>) -> bool {
    context
        .protocol_version()
        .is_some_and(|version| version.as_str() >= ProtocolVersion::V_2026_07_28.as_str())
}

/// A modern client repeats the call with the answer.
pub(super) fn input_required(Question { id, text, .. }: Question) -> InputRequiredResult {
    let request = InputRequest::Elicitation(ElicitRequest::new(form(text)));
    InputRequiredResult::new(Some([(INPUT_NAME.to_owned(), request)].into()), Some(id))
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

/// A form with no fields: the only choice is to accept it or not.
fn form(message: String) -> ElicitRequestParams {
    ElicitRequestParams::FormElicitationParams {
        meta: None,
        message,
        requested_schema: ElicitationSchema::new(Default::default()),
    }
}

fn answered(question: String, answer: Option<ElicitResult>) -> Approval {
    Approval::Answered {
        question,
        accepted: answer.is_some_and(|it| it.action == ElicitationAction::Accept),
    }
}

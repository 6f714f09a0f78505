//! Takes a request that runs something through the gateway, with its progress and its questions.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use axum::http::request::Parts;
use futures_util::FutureExt;
use rmcp::ErrorData;
use rmcp::model::{InputRequiredResult, InputResponses};
use secrecy::ExposeSecret;
use serde_json::{Map, Value};
use tokio::sync::mpsc;

use super::{Context, Handler, Identified, refused, stopping, workload};
use crate::gateway::{Arrival, Reply, Request};
use crate::identity::Credential;
use crate::mcp::elicitation::{self, PAUSED};
use crate::mcp::{progress, wire};
use crate::model::{Answer, Asker, Asking, Method, Progress, Traceparent};
use crate::sys::digest::sha256;

pub(super) struct Incoming {
    method: Method,
    name: String,
    arguments: Map<String, Value>,
    /// As an earlier `input_required` gave it.
    state: Option<String>,
    responses: Option<Map<String, Value>>,
}

/// A result of MCP that may ask for input instead.
pub(super) trait Response: Sized + Send + 'static {
    fn asking(questions: InputRequiredResult) -> Result<Self, ErrorData>;
}

macro_rules! can_ask {
    ($($response:ident),*) => {$(
        impl Response for rmcp::model::$response {
            fn asking(questions: InputRequiredResult) -> Result<Self, ErrorData> {
                Ok(questions.into())
            }
        }
    )*};
}
can_ask!(CallToolResponse, GetPromptResponse, ReadResourceResponse);

impl Response for rmcp::model::CompleteResult {
    fn asking(_: InputRequiredResult) -> Result<Self, ErrorData> {
        Err(ErrorData::internal_error("A completion cannot ask a question", None))
    }
}

impl Incoming {
    pub(super) fn new(method: Method, name: String, arguments: Option<Map<String, Value>>) -> Self {
        Self {
            method,
            name,
            arguments: arguments.unwrap_or_default(),
            state: None,
            responses: None,
        }
    }

    pub(super) fn answering(
        self,
        state: Option<String>,
        responses: Option<InputResponses>,
    ) -> Self {
        Self { state, responses: responses.map(Map::from_iter), ..self }
    }
}

impl Handler {
    /// `shape` gets the answer, and the name that was asked for.
    pub(super) async fn perform<R: Response>(
        &self,
        incoming: Incoming,
        context: &Context,
        shape: fn(Answer, &str) -> Result<R, ErrorData>,
    ) -> Result<R, ErrorData> {
        let Identified { caller, credential } = self.identify(&context.extensions).await?;
        let (progress, reports) = Progress::channel();
        let (offer, name) = (incoming.method.offer(), incoming.name.clone());
        let workload = workload(&context.extensions, &caller);
        let request = Request {
            caller,
            credential,
            method: incoming.method,
            name: incoming.name,
            traceparent: traceparent(context),
            arrival: self.gateway.traces.is_on().then(|| Arrival {
                is_over_http: self.stdio.is_none(),
                protocol_version: context.protocol_version().map(|it| it.as_str().to_owned()),
                request_id: context.id.to_string(),
            }),
            approval: elicitation::approval(
                incoming.state.as_ref(),
                incoming.responses.as_ref(),
                context,
                self.has_session(),
            ),
            asker: None,
            responses: incoming.responses,
            progress,
            updates: None,
            workload: workload.clone(),
            is_backed_up: self.stdio.as_ref().map(|it| it.is_backed_up.clone()),
        };
        let call = async {
            let reply = self.reply(request, incoming.arguments, incoming.state, context);
            match tokio::join!(reply, progress::relay(reports, context)).0? {
                Reply::Answer(answer) => workload.carry(async move { shape(answer, &name) }).await,
                Reply::Unknown => Err(wire::unknown(offer, &name)),
                Reply::Invalid(why) => Err(ErrorData::invalid_params(why, None)),
                Reply::Ask(question) => R::asking(elicitation::for_approval(question)),
                Reply::Paused { id, questions } => {
                    R::asking(elicitation::for_answers(&id, questions))
                }
            }
        };
        self.unless_stopped(context, call).await
    }

    pub(super) async fn unless_stopped<T>(
        &self,
        context: &Context,
        work: impl Future<Output = Result<T, ErrorData>>,
    ) -> Result<T, ErrorData> {
        tokio::select! {
            biased;
            () = context.ct.cancelled() => Err(ErrorData::internal_error("Cancelled", None)),
            () = self.ending.calls.cancelled() => Err(stopping()),
            // rmcp sends nothing for a handler that panics, and the client would wait for ever.
            outcome = AssertUnwindSafe(work).catch_unwind() => {
                outcome.unwrap_or_else(|_| Err(ErrorData::internal_error("The gateway failed; see its log", None)))
            }
        }
    }

    /// Only a modern client gets a reply that asks something.
    async fn reply(
        &self,
        mut request: Request,
        mut arguments: Map<String, Value>,
        state: Option<String>,
        context: &Context,
    ) -> Result<Reply, ErrorData> {
        if let Some(state) = state {
            let answers = request.responses.take().unwrap_or_default();
            if let Some(id) = state.strip_prefix(PAUSED) {
                return Ok(Box::pin(self.gateway.resume(&request, id, answers)).await);
            }
        }
        if request.responses.iter().flat_map(Map::values).any(|it| !it.is_object()) {
            return Ok(Reply::Invalid("Each of `inputResponses` must be an object".to_owned()));
        }
        let is_modern = elicitation::is_modern(context);
        let can_ask =
            (is_modern || self.has_session()) && !matches!(request.method, Method::Complete(..));
        let modes = elicitation::modes(context).filter(|_| can_ask);
        let asked;
        (request.asker, asked) =
            modes.map(|it| Asker::channel(it, self.client(&request, is_modern))).unzip();
        let asked = match asked {
            Some(asked) if is_modern => {
                return Ok(self.gateway.converse(request, arguments, asked).await);
            }
            asked => asked,
        };
        let credential = request.credential.clone();
        let calling = async {
            loop {
                match self.gateway.call(request.clone(), arguments).await {
                    Reply::Ask(mut question) if !is_modern => {
                        arguments = std::mem::take(&mut question.arguments);
                        let asked = Box::pin(elicitation::ask(question, context));
                        // Once the port is closed, no answer can come.
                        let answered = self.ending.streams.run_until_cancelled(asked).await;
                        request.approval = answered.ok_or_else(stopping)?;
                        // A person can take long enough for the token to be revoked.
                        self.gateway.identify(&request.credential).await.map_err(refused)?;
                    }
                    reply => return Ok(reply),
                }
            }
        };
        tokio::select! {
            biased;
            reply = calling => reply,
            Some(lapsed) = async { Box::pin(self.put_questions(asked?, &credential, context)).await } => Err(lapsed),
        }
    }

    /// Ends early if the caller's token has lapsed by the time that the person answers.
    async fn put_questions(
        &self,
        mut asked: mpsc::Receiver<Asking>,
        credential: &Credential,
        context: &Context,
    ) -> Option<ErrorData> {
        loop {
            let Asking { questions, mut responses } = asked.recv().await?;
            let answers = tokio::select! {
                answers = elicitation::ask_each(questions, context) => answers,
                () = responses.closed() => None,
                () = self.ending.streams.cancelled() => None,
            };
            if let Err(why) = self.gateway.identify(credential).await {
                return Some(refused(why));
            }
            answers.map(|answers| responses.send(answers));
        }
    }

    pub(super) fn has_session(&self) -> bool {
        self.stdio.is_some() || self.gateway.catalog.config().http.sessions
    }

    /// On HTTP, all that a modern client's requests have in common is their token.
    fn client(&self, request: &Request, is_modern: bool) -> Arc<str> {
        match &*request.credential {
            Credential::Presented(token, _) if is_modern => sha256(token.expose_secret()).into(),
            _ => self.id.get_or_init(|| uuid::Uuid::new_v4().to_string().into()).clone(),
        }
    }
}

fn traceparent(context: &Context) -> Option<Traceparent> {
    let header = |name| context.extensions.get::<Parts>()?.headers.get(name)?.to_str().ok();
    let (parent, state) = match context.meta.get_traceparent() {
        Some(parent) => (parent, context.meta.get_tracestate()),
        None => (header("traceparent")?, header("tracestate")),
    };
    Some(Traceparent::parse(parent)?.with_state(state))
}

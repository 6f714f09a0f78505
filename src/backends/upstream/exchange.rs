//! One caller's request to a server, through the rounds of its questions to its answer.

use std::sync::Arc;
use std::time::Duration;

use reqwest::header::HeaderMap;
use serde_json::{Map, Value, json};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};

use super::connection::Connection;
use super::definitions::Target;
use super::error::{ConnectionError, Failure, Kind};
use super::rpc::{Party, Request};
use crate::model::network::Traffic;
use crate::model::{Asker, Method, Offer, Reporter, Subject, Traceparent, Unasked};
use crate::sandbox::ProcessSpec;
use crate::sys::workload::Workload;

/// Those in which a server asks nothing, and only wants the request again.
const MAX_EMPTY_ROUNDS: u32 = 10;
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

pub(crate) struct UpstreamCall<'a> {
    pub(crate) target: &'a Target,
    pub(crate) method: &'a Method,
    /// As the caller gave it.
    pub(crate) name: &'a str,
    pub(crate) arguments: Map<String, Value>,
    pub(crate) subject: Subject,
    /// The role's, in the caller's worktree.
    pub(crate) spec: &'a Arc<ProcessSpec>,
    pub(crate) timeout: Duration,
    pub(crate) progress: Reporter,
    pub(crate) asker: Option<Asker>,
    /// Answers that the caller has brought along unasked.
    pub(crate) responses: Option<&'a Map<String, Value>>,
    /// For a subscription.
    pub(crate) updates: Option<mpsc::Sender<String>>,
    pub(crate) traceparent: Option<&'a Traceparent>,
    pub(crate) traffic: &'a Traffic,
    pub(crate) workload: &'a Workload,
}

impl UpstreamCall<'_> {
    pub(super) async fn exchange(
        &self,
        connection: &Connection,
        deadline: Instant,
    ) -> Result<Value, Failure> {
        connection.report_to(self.traffic);
        let mut round = Map::new();
        let responses =
            self.responses.filter(|_| self.asker.is_some() && connection.greeting.is_modern);
        round.extend(responses.map(|it| ("inputResponses".to_owned(), it.clone().into())));
        let mut empty_rounds = 0;
        loop {
            let mut request = self.request(deadline);
            request.params.append(&mut round);
            let mut result = connection.request(request).await?;
            if result["resultType"] != "input_required" {
                return Ok(result);
            }
            let state = result["requestState"].take();
            round.extend((!state.is_null()).then(|| ("requestState".to_owned(), state)));
            match result["inputRequests"].take() {
                Value::Object(asked) if !asked.is_empty() => {
                    round.insert(
                        "inputResponses".to_owned(),
                        Box::pin(self.ask(asked, connection)).await?.into(),
                    );
                }
                _ if round.is_empty() || empty_rounds == MAX_EMPTY_ROUNDS => {
                    return Err(Kind::Garbled
                        .saying("keeps wanting input, and asks for none")
                        .into());
                }
                _ => {
                    sleep((FIRST_PAUSE * (1 << empty_rounds)).min(LONGEST_PAUSE)).await;
                    empty_rounds += 1;
                }
            }
        }
    }

    fn request(&self, deadline: Instant) -> Request<'_> {
        let (name, headers) = match self.target {
            Target::Tool { name, mirrored } => (name.as_str(), mirrored.headers(&self.arguments)),
            Target::Prompt { name } => (name.as_str(), HeaderMap::new()),
            Target::Resources | Target::SignIn => (self.name, HeaderMap::new()),
        };
        let mut arguments = self.arguments.clone();
        let params = match self.method {
            Method::CallTool | Method::GetPrompt => {
                let mut params = json!({ "name": name });
                params["arguments"] = arguments.into();
                params
            }
            Method::ReadResource | Method::Subscribe => json!({ "uri": name }),
            Method::Complete(offer, argument) => {
                let reference = match offer {
                    Offer::Resource => json!({ "type": "ref/resource", "uri": name }),
                    _ => json!({ "type": "ref/prompt", "name": name }),
                };
                let argument = json!({ "name": argument, "value": arguments.shift_remove(argument).unwrap_or("".into()) });
                json!({ "ref": reference, "argument": argument, "context": { "arguments": arguments } })
            }
        };
        let mut request = Request::new(self.method.as_str(), params, deadline);
        request.headers = headers;
        if let Some(parent) = self.traceparent {
            request.set_meta("traceparent", parent.as_str().into());
            parent.state.as_deref().inspect(|&it| request.set_meta("tracestate", it.into()));
        }
        // A completion raises no question, and is often given up.
        let is_call = !matches!(self.method, Method::Complete(..));
        request.party = Party {
            progress: is_call.then(|| self.progress.clone()),
            asker: self.asker.clone(),
            acknowledged: None,
        };
        request.workload = Some(self.workload);
        request
    }

    async fn ask(
        &self,
        asked: Map<String, Value>,
        connection: &Connection,
    ) -> Result<Map<String, Value>, ConnectionError> {
        let question = |(name, mut request): (String, Value)| {
            (request["method"] == "elicitation/create").then(|| (name, request["params"].take()))
        };
        let Some(questions) = asked.into_iter().map(question).collect() else {
            return Err(Kind::Garbled.saying("asked for sampling or roots, which are not relayed"));
        };
        if !connection.settings.server.elicitation {
            return Err(Kind::Garbled
                .saying("asked a question, which it may only with `elicitation = true`"));
        }
        let answers =
            async { self.asker.as_ref().ok_or(Unasked::Unsupported)?.ask_all(questions).await };
        answers.await.map_err(|why| Kind::Garbled.saying(format!("asked a question, but {why}")))
    }
}

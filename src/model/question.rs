//! The questions that a running call puts to the person behind its caller.

use std::collections::BTreeMap;
use std::sync::Arc;

use rmcp::model::{ElicitRequestParams, ElicitResult, ElicitationAction};
use serde_json::{Map, Value, json};
use tokio::sync::{mpsc, oneshot};

use super::{Secrets, form};
use crate::sys::json::length_within;

const MAX_BYTES: usize = 64 << 10;

/// Both by the names that the asker gave them.
pub(crate) type Questions = BTreeMap<String, ElicitRequestParams>;
pub(crate) type Responses = BTreeMap<String, ElicitResult>;

/// Dropping it says that no answer will come.
pub(crate) struct Asking {
    pub(crate) questions: Questions,
    pub(crate) responses: oneshot::Sender<Responses>,
}

/// What a client can show.
#[derive(Clone, Copy, Default)]
pub(crate) struct Modes {
    pub(crate) form: bool,
    pub(crate) url: bool,
}

/// Where a backend sends one call's questions.
#[derive(Clone)]
pub(crate) struct Asker {
    caller: mpsc::Sender<Asking>,
    pub(crate) modes: Modes,
    /// Equal for the calls of one client.
    pub(crate) client: Arc<str>,
    secrets: Secrets,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Unasked {
    #[error("the caller's client cannot be asked such a question")]
    Unsupported,
    #[error("the question is not one that MCP allows: {0}")]
    Malformed(String),
    #[error("the caller gave no answer")]
    Unanswered,
}

impl Asker {
    pub(crate) fn channel(modes: Modes, client: Arc<str>) -> (Self, mpsc::Receiver<Asking>) {
        let (caller, questions) = mpsc::channel(1);
        (Self { caller, modes, client, secrets: Secrets::default() }, questions)
    }

    pub(crate) fn masking(&self, secrets: &Secrets) -> Self {
        Self { secrets: secrets.redacted(), ..self.clone() }
    }

    /// `question` holds the parameters of `elicitation/create`, and the answer is its result.
    pub(crate) async fn ask(&self, question: Value) -> Result<Value, Unasked> {
        let answers = self.ask_all(Map::from_iter([("question".to_owned(), question)])).await?;
        answers.into_values().next().ok_or(Unasked::Unanswered)
    }

    /// As [`Self::ask`], but a form with no fields is put as a confirmation.
    pub(crate) async fn ask_a_person(&self, mut question: Value) -> Result<Value, Unasked> {
        let fields = question.pointer("/requestedSchema/properties").and_then(Value::as_object);
        if !fields.is_some_and(Map::is_empty) {
            return self.ask(question).await;
        }
        question["requestedSchema"] = form::confirmation();
        let answer = self.ask(question).await?;
        Ok(match answer.get("content").map(form::is_confirmed) {
            Some(true) => json!({ "action": ElicitationAction::Accept, "content": {} }),
            Some(false) => json!({ "action": ElicitationAction::Decline }),
            None => answer,
        })
    }

    pub(crate) async fn ask_all(
        &self,
        questions: Map<String, Value>,
    ) -> Result<Map<String, Value>, Unasked> {
        if length_within(&questions, MAX_BYTES).is_none() {
            return Err(Unasked::Malformed(format!("it is over {} KiB", MAX_BYTES >> 10)));
        }
        let check = |(name, it): (&String, &Value)| Ok((name.clone(), self.checked(it.clone())?));
        let mut responses =
            self.put(questions.iter().map(check).collect::<Result<_, _>>()?).await?;
        let answer = |(name, question): (String, Value)| {
            let response = responses.remove(&name).ok_or(Unasked::Unanswered)?;
            Ok((name, as_asked(response, &question)))
        };
        questions.into_iter().map(answer).collect()
    }

    /// For the gateway's own questions, which need no check.
    pub(crate) async fn put(&self, questions: Questions) -> Result<Responses, Unasked> {
        let (responses, responded) = oneshot::channel();
        self.caller.send(Asking { questions, responses }).await.map_err(|_| Unasked::Unanswered)?;
        responded.await.map_err(|_| Unasked::Unanswered)
    }

    fn checked(&self, mut question: Value) -> Result<ElicitRequestParams, Unasked> {
        question.as_object_mut().map(|fields| fields.shift_remove("_meta"));
        self.secrets.mask_value(&mut question);
        let is_link = question["mode"] == "url";
        if !(if is_link { self.modes.url } else { self.modes.form }) {
            return Err(Unasked::Unsupported);
        }
        if is_link {
            let url = question["url"].as_str().and_then(|it| url::Url::parse(it).ok());
            if !url.is_some_and(|url| matches!(url.scheme(), "http" | "https")) {
                return Err(Unasked::Malformed("its `url` is not of the web".to_owned()));
            }
            // Older clients need one, and newer servers send none.
            question["elicitationId"] = uuid::Uuid::new_v4().to_string().into();
        } else if question.is_object() {
            let unfit = |name| {
                Unasked::Malformed(format!(
                    "its field {name:?} is no text, number, boolean or choice"
                ))
            };
            question["requestedSchema"] =
                form::as_allowed(&question["requestedSchema"]).map_err(unfit)?;
        }
        serde_json::from_value(question).map_err(|error| Unasked::Malformed(error.to_string()))
    }
}

fn as_asked(response: ElicitResult, question: &Value) -> Value {
    let form = &question["requestedSchema"];
    if response.action != ElicitationAction::Accept || form.is_null() {
        return json!({ "action": response.action });
    }
    let given = response.content.and_then(|it| it.as_object().cloned()).unwrap_or_default();
    json!({ "action": response.action, "content": form::as_asked(given, form) })
}

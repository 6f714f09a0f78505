//! Calls that stay running between a client's requests, while their questions are with a person.

mod relay;

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use rmcp::model::ElicitResult;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::AbortOnDropHandle;

use super::per_caller::PerCaller;
use super::{ANSWER_WITHIN, Gateway, Reply, Request};
use crate::identity::Caller;
use crate::model::{Asking, Progress, Responses};
use crate::sys::digest::json_sha256;
use crate::sys::lane::finished;

const LAPSED: &str = "That `requestState` has been used, has expired, or is for another caller or \
                      request. Make the request afresh.";

#[derive(Default)]
pub(super) struct Conversations(PerCaller<String, Paused>);

struct Conversation {
    /// The digests of the caller, and of what it asks for.
    about: About,
    call: BoxFuture<'static, Reply>,
    /// Whether the call is a task of its own yet.
    is_spawned: bool,
    asked: mpsc::Receiver<Asking>,
    reports: mpsc::Receiver<Progress>,
}

#[derive(Clone)]
struct About {
    caller: String,
    request: String,
}

struct Paused {
    key: String,
    conversation: Conversation,
    asking: Asking,
    /// Those that have come so far.
    responses: Responses,
    _ends_wait: DropGuard,
}

impl Gateway {
    /// As [`Self::call`], but a question that arrives on `asked` ends the request and not the call.
    pub(crate) async fn converse(
        self: &Arc<Self>,
        mut request: Request,
        arguments: Map<String, Value>,
        asked: mpsc::Receiver<Asking>,
    ) -> Reply {
        let (progress, reports) = Progress::channel();
        let (about, gateway) = (About::of(&request), self.clone());
        let listener = std::mem::replace(&mut request.progress, progress);
        let call = async move { gateway.call(request, arguments).await }.boxed();
        self.go_on(Conversation { about, call, is_spawned: false, asked, reports }, &listener).await
    }

    /// Brings `answers` to the call that was [`Reply::Paused`] under `id`, here or on a replica.
    pub(crate) async fn resume(
        self: &Arc<Self>,
        request: &Request,
        id: &str,
        answers: Map<String, Value>,
    ) -> Reply {
        let about = About::of(request);
        let key = about.key(id);
        let reply = match (self.conversations.take(&about, &key), self.cluster()) {
            (Some(paused), _) => Some(self.answer(paused, &answers, &request.progress).await),
            (None, Some(store)) => relay::bring(&store, &key, answers).await,
            (None, None) => None,
        };
        reply.unwrap_or_else(|| Reply::Invalid(LAPSED.to_owned()))
    }

    /// Ends the calls that wait for an answer or an approver, now or later, since none can come any more.
    pub(crate) fn end_conversations(&self) {
        self.closed_to_answers.cancel();
    }

    /// What is missing, or is no answer, is asked again.
    async fn answer(
        self: &Arc<Self>,
        Paused { conversation, asking, mut responses, .. }: Paused,
        answers: &Map<String, Value>,
        listener: &mpsc::Sender<Progress>,
    ) -> Reply {
        let given = |name: &String| {
            Some((name.clone(), ElicitResult::deserialize(answers.get(name)?).ok()?))
        };
        responses.extend(asking.questions.keys().filter_map(given));
        if responses.len() < asking.questions.len() && !asking.responses.is_closed() {
            return self.pause(conversation, asking, responses).await;
        }
        let _ = asking.responses.send(responses);
        self.go_on(conversation, listener).await
    }

    async fn go_on(
        self: &Arc<Self>,
        mut conversation: Conversation,
        listener: &mpsc::Sender<Progress>,
    ) -> Reply {
        loop {
            tokio::select! {
                biased;
                Some(report) = conversation.reports.recv() => drop(listener.try_send(report)),
                reply = &mut conversation.call => {
                    while let Ok(report) = conversation.reports.try_recv() {
                        let _ = listener.try_send(report);
                    }
                    return reply;
                }
                Some(asking) = conversation.asked.recv() => {
                    return self.pause(conversation, asking, Responses::new()).await;
                }
            }
        }
    }

    /// Boxed, since its wait may lead here again.
    fn pause(
        self: &Arc<Self>,
        mut conversation: Conversation,
        asking: Asking,
        responses: Responses,
    ) -> BoxFuture<'_, Reply> {
        if !std::mem::replace(&mut conversation.is_spawned, true) {
            conversation.call =
                finished(AbortOnDropHandle::new(tokio::spawn(conversation.call))).boxed();
        }
        let (id, about) = (uuid::Uuid::new_v4().to_string(), conversation.about.clone());
        let (key, is_taken) = (about.key(&id), self.closed_to_answers.child_token());
        let mut questions = asking.questions.clone();
        questions.retain(|name, _| !responses.contains_key(name));
        let _ends_wait = is_taken.clone().drop_guard();
        self.conversations.keep(Paused {
            key: key.clone(),
            conversation,
            asking,
            responses,
            _ends_wait,
        });
        tokio::spawn(self.clone().wait(about, key.clone(), is_taken));
        Box::pin(async move {
            if let Some(store) = self.cluster() {
                relay::announce(&store, &key).await;
            }
            Reply::Paused { id, questions }
        })
    }

    /// Ends a call whose answers do not come, and serves one whose answers reach another replica.
    async fn wait(self: Arc<Self>, about: About, key: String, is_taken: CancellationToken) {
        let serve = async |store| {
            let from_replica = async {
                match store {
                    Some(store) => relay::answers(store, &key).await,
                    None => std::future::pending().await,
                }
            };
            let answers = is_taken.run_until_cancelled(timeout(ANSWER_WITHIN, from_replica)).await;
            let paused = self.conversations.take(&about, &key)?;
            Some(self.answer(paused, &answers?.ok()?, &Progress::channel().0).await)
        };
        match self.cluster() {
            Some(store) => relay::while_announced(&store, &key, serve(Some(&*store))).await,
            None => drop(serve(None).await),
        }
    }
}

impl About {
    fn of(Request { caller, method, name, .. }: &Request) -> Self {
        let Caller { tenant_role, issuer, subject, task_id, session_id, worktree, .. } = &**caller;
        Self {
            caller: json_sha256(json!([tenant_role.to_string(), issuer, subject])),
            request: json_sha256(json!([method.as_str(), name, task_id, session_id, worktree])),
        }
    }

    /// Only the same caller, with the same request, arrives at it.
    fn key(&self, id: &str) -> String {
        json_sha256(json!([self.caller, self.request, id]))
    }
}

impl Conversations {
    fn keep(&self, paused: Paused) {
        self.0.keep(paused.conversation.about.caller.clone(), paused);
    }

    fn take(&self, about: &About, key: &str) -> Option<Paused> {
        self.0.take(&about.caller, |paused| paused.key == key)
    }
}

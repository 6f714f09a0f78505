//! What a server sends of its own accord: notices, and requests to the gateway.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio::sync::{Notify, Semaphore, broadcast};
use tokio_util::sync::CancellationToken;

use super::line;
use super::message::our_id;
use crate::backends::upstream::error::RpcError;
use crate::model::names::TenantName;
use crate::model::uri::MAX_URI_BYTES;
use crate::model::{Asker, Progress, Reporter, Unasked};
use crate::sys::sync::lock;

/// A server that asks faster than it reads our answers is not answered.
const MAX_OPEN_QUESTIONS: usize = 64;
const MAX_QUEUED_UPDATES: usize = 64;
const ABANDONED_CALL_LASTS: Duration = Duration::from_secs(600);
const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";

pub(crate) struct Inbox {
    pub(super) tenant: TenantName,
    /// What it offers may have changed, or it may be gone.
    pub(crate) list_again: Notify,
    pub(crate) closed: CancellationToken,
    /// The URIs of resources that have changed.
    pub(crate) updated: broadcast::Sender<String>,
    last_id: AtomicU64,
    open: Mutex<BTreeMap<u64, Party>>,
    /// The last two clients to give a call up, and when. The server may still be at work on it.
    abandoned: Mutex<[Option<(Client, Instant)>; 2]>,
    room_for_questions: Arc<Semaphore>,
}

/// `None` for any that cannot be asked.
type Client = Option<Arc<str>>;

/// Who hears of one request while it is open.
#[derive(Clone, Default)]
pub(crate) struct Party {
    /// Set for a caller's request, and not for the gateway's own.
    pub(crate) progress: Option<Reporter>,
    pub(crate) asker: Option<Asker>,
    /// Set for a subscription, which has no reply until it ends.
    pub(crate) acknowledged: Option<Arc<Notify>>,
}

pub(super) struct Open<'a> {
    inbox: &'a Inbox,
    pub(super) id: u64,
}

impl Inbox {
    pub(crate) fn new(tenant: &TenantName) -> Arc<Self> {
        let (list_again, closed, last_id, open, abandoned) = Default::default();
        let (tenant, updated) = (tenant.clone(), broadcast::Sender::new(MAX_QUEUED_UPDATES));
        let room_for_questions = Semaphore::new(MAX_OPEN_QUESTIONS).into();
        Self { tenant, list_again, closed, updated, last_id, open, abandoned, room_for_questions }
            .into()
    }

    /// Ids start at 1, since some servers take 0 for none.
    pub(super) fn open(&self, party: Party) -> Open<'_> {
        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        lock(&self.open).insert(id, party);
        Open { inbox: self, id }
    }

    pub(super) fn abandon(&self, id: u64) {
        let Some(party) = lock(&self.open).get(&id).filter(|it| it.progress.is_some()).cloned()
        else {
            return;
        };
        let (client, [last, before]) =
            (party.asker.map(|it| it.client), &mut *lock(&self.abandoned));
        if last.as_ref().is_some_and(|(other, _)| *other != client) {
            *before = last.take();
        }
        *last = Some((client, Instant::now()));
    }

    pub(super) fn has_sent(&self, id: u64) -> bool {
        (1..=self.last_id.load(Ordering::Relaxed)).contains(&id)
    }

    /// `on` is the request on whose own stream it came.
    pub(super) fn take_notice(&self, method: &str, params: &Value, on: Option<u64>) {
        let party = |id: &Value| lock(&self.open).get(&on.or(our_id(id))?).cloned();
        match method.strip_prefix("notifications/").unwrap_or_default() {
            "progress" => {
                let reporter = party(&params["progressToken"]).and_then(|party| party.progress);
                if let Some((reporter, done)) = reporter.zip(params["progress"].as_f64()) {
                    let message = params["message"].as_str().map(Into::into);
                    reporter.report(Progress { done, total: params["total"].as_f64(), message });
                }
            }
            "subscriptions/acknowledged" => {
                let party = party(&params["_meta"][SUBSCRIPTION]);
                party.and_then(|party| party.acknowledged).inspect(|it| it.notify_one());
            }
            "resources/updated" => {
                let uri = params["uri"].as_str().filter(|uri| uri.len() <= MAX_URI_BYTES);
                uri.inspect(|&uri| drop(self.updated.send(uri.to_owned())));
            }
            "tools/list_changed" | "prompts/list_changed" | "resources/list_changed" => {
                self.list_again.notify_one();
            }
            _ => {}
        }
    }

    /// Works out the reply in a task of its own, and has `send` take it to the server.
    pub(super) fn take_request<Sent: Future<Output = ()> + Send>(
        &self,
        (id, method, params): (Value, String, Value),
        on: Option<u64>,
        send: impl FnOnce(Vec<u8>) -> Sent + Send + 'static,
    ) {
        let Ok(room) = self.room_for_questions.clone().try_acquire_owned() else { return };
        let askers = self.askers(on);
        tokio::spawn(async move {
            let _until_sent = room;
            let outcome = match &*method {
                "ping" => Ok(json!({})),
                "elicitation/create" => ask(askers, params).await.map_err(|why| (-32600, why)),
                _ => Err((RpcError::NO_SUCH_METHOD, "Method not found".to_owned())),
            };
            send(line(&match outcome {
                Ok(result) => json!({ "jsonrpc": "2.0", "id": id, "result": result }),
                Err((code, message)) => {
                    let error = json!({ "code": code, "message": message });
                    json!({ "jsonrpc": "2.0", "id": id, "error": error })
                }
            }))
            .await;
        });
    }

    /// Those through whom a question may be put, the oldest call's first. One that came on no
    /// call's own stream could be any open call's, so they must all be one client's.
    fn askers(&self, on: Option<u64>) -> Result<Vec<Asker>, String> {
        let open = lock(&self.open);
        let calls =
            open.iter().filter(|(id, it)| it.progress.is_some() && on.is_none_or(|on| on == **id));
        let askers: Option<Vec<_>> = calls.map(|(_, party)| party.asker.clone()).collect();
        let askers = askers.ok_or_else(|| Unasked::Unsupported.to_string())?;
        let abandoned = lock(&self.abandoned).clone().into_iter().flatten();
        let recent =
            abandoned.filter(|(_, at)| on.is_none() && at.elapsed() < ABANDONED_CALL_LASTS);
        let clients = askers.iter().map(|it| Some(it.client.clone())).chain(recent.map(|it| it.0));
        match BTreeSet::from_iter(clients).len() <= 1 {
            true => Ok(askers),
            false => {
                Err("several clients' calls may be running, and it could be for any".to_owned())
            }
        }
    }
}

async fn ask(askers: Result<Vec<Asker>, String>, question: Value) -> Result<Value, String> {
    // A call that ends before the answer comes was not the one.
    for asker in askers?.iter().rev() {
        match asker.ask(question.clone()).await {
            Err(Unasked::Unanswered) => {}
            outcome => return outcome.map_err(|why| why.to_string()),
        }
    }
    Err(Unasked::Unanswered.to_string())
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        lock(&self.inbox.open).remove(&self.id);
    }
}

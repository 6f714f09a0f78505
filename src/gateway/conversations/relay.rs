//! Carries answers from the replica that gets them to the one whose call waits, and its reply back.

use std::time::Duration;

use serde_json::{Map, Value};
use tokio::time::sleep;

use crate::cluster::Store;
use crate::gateway::{ANSWER_WITHIN, Reply};

const LOOK_EVERY: Duration = Duration::from_millis(100);
const ANNOUNCE_EVERY: Duration = Duration::from_secs(2);
/// How long an entry outlives the replica that wrote it.
const LASTS: Duration = Duration::from_secs(10);

fn entry(key: &str, part: &str) -> String {
    format!("conversations:{key}:{part}")
}

/// Says that this replica has the call.
pub(super) async fn announce(store: &Store, key: &str) {
    let _ = store.set(&entry(key, "open"), "1", Some(LASTS)).await;
}

/// `serve` gives a reply if it is for another replica.
pub(super) async fn while_announced(
    store: &Store,
    key: &str,
    serve: impl Future<Output = Option<Reply>>,
) {
    let keep_announcing = async {
        loop {
            sleep(ANNOUNCE_EVERY).await;
            announce(store, key).await;
        }
    };
    let reply = tokio::select! {
        reply = serve => reply,
        never = keep_announcing => never,
    };
    if let Some(reply) = reply.and_then(|reply| serde_json::to_string(&reply).ok()) {
        let _ = store.set(&entry(key, "reply"), &reply, Some(LASTS)).await;
    }
    let _ = store.take(&entry(key, "open")).await;
}

pub(super) async fn answers(store: &Store, key: &str) -> Map<String, Value> {
    loop {
        sleep(LOOK_EVERY).await;
        if let Ok(Some(answers)) = store.take(&entry(key, "answers")).await {
            return serde_json::from_str(&answers).unwrap_or_default();
        }
    }
}

/// `None` if no replica has the call, or its questions have been answered already.
pub(super) async fn bring(store: &Store, key: &str, answers: Map<String, Value>) -> Option<Reply> {
    store.get(&entry(key, "open")).await.ok()??;
    store.claim(&entry(key, "answered"), "1", ANSWER_WITHIN).await.ok()?.then_some(())?;
    store.set(&entry(key, "answers"), &Value::from(answers).to_string(), Some(LASTS)).await.ok()?;
    loop {
        sleep(LOOK_EVERY).await;
        // The reply is written before the call is closed.
        let is_open = store.get(&entry(key, "open")).await.ok()?.is_some();
        match store.take(&entry(key, "reply")).await.ok()? {
            Some(reply) => return serde_json::from_str(&reply).ok(),
            None if is_open => {}
            None => return None,
        }
    }
}

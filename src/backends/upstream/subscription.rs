//! Follows one resource for one caller.

use std::sync::Arc;

use serde_json::json;
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::{Notify, OwnedSemaphorePermit, mpsc, oneshot};

use super::connection::Connection;
use super::error::{ConnectionError, Failure, Kind};
use super::instance::Visit;

pub(super) struct Subscription {
    pub(super) uri: String,
    /// Hears of each URI that changes. It is dropped when the server's session ends.
    pub(super) updates: mpsc::Sender<String>,
    pub(super) connection: Arc<Connection>,
    pub(super) visit: Visit,
    pub(super) _room: OwnedSemaphorePermit,
}

type Begun = oneshot::Sender<Result<(), Failure>>;

impl Subscription {
    /// Returns once the server has agreed. It goes on until nobody takes its updates.
    pub(super) async fn begin(self) -> Result<(), Failure> {
        let (begun, has_begun) = oneshot::channel();
        tokio::spawn(async move {
            match self.connection.greeting.is_modern {
                true => self.listen(begun).await,
                false => self.subscribe(begun).await,
            }
        });
        has_begun
            .await
            .unwrap_or_else(|_| Err(Kind::NotSent.saying("ended the subscription").into()))
    }

    async fn listen(&self, begun: Begun) {
        let (acknowledged, mut begun) = (Arc::<Notify>::default(), Some(begun));
        let listening =
            self.connection.listen(json!({ "resourceSubscriptions": [self.uri] }), &acknowledged);
        let acknowledge = async {
            acknowledged.notified().await;
            begun.take().map(|begun| begun.send(Ok(())));
            std::future::pending().await
        };
        let failure = tokio::select! {
            biased;
            () = self.relay() => return,
            outcome = listening => outcome.err(),
            never = acknowledge => never,
        };
        begun.map(|it| it.send(Err(failure.unwrap_or_else(|| ConnectionError::not_mcp().into()))));
    }

    /// The session has one subscription for all who follow the resource.
    async fn subscribe(&self, begun: Begun) {
        let (connection, params) = (&self.connection, json!({ "uri": self.uri }));
        let (mut is_counted, relay) = (false, self.relay());
        let join = async {
            let mut followed = connection.followed.lock().await;
            if !followed.contains_key(&self.uri) {
                connection.ask("resources/subscribe", params.clone()).await?;
            }
            *followed.entry(self.uri.clone()).or_default() += 1;
            is_counted = true;
            Ok(())
        };
        let follow = async {
            let outcome = join.await;
            if outcome.is_ok() & begun.send(outcome).is_ok() {
                std::future::pending().await
            }
        };
        tokio::select! {
            biased;
            () = relay => {}
            () = follow => {}
        }
        let mut followed = connection.followed.lock().await;
        let Some(count) = followed.get_mut(&self.uri).filter(|_| is_counted) else { return };
        *count -= 1;
        if *count == 0 {
            followed.remove(&self.uri);
            tokio::select! {
                _ = connection.ask("resources/unsubscribe", params) => {}
                () = tokio::time::sleep(connection.settings.server.start_timeout) => {}
                () = self.visit.0.has_left(connection) => {}
            }
        }
    }

    async fn relay(&self) {
        let mut changed = self.connection.inbox().updated.subscribe();
        let relay = async {
            loop {
                let uri = match changed.recv().await {
                    // A server may name a part of what was subscribed to.
                    Ok(uri) if is_within(&uri, &self.uri) => {
                        let secrets = self.connection.settings.secrets.borrow().redacted();
                        if secrets.mask(&uri) == uri { uri } else { self.uri.clone() }
                    }
                    Ok(_) => continue,
                    Err(RecvError::Lagged(_)) => self.uri.clone(),
                    Err(RecvError::Closed) => return,
                };
                let _ = self.updates.send(uri).await;
            }
        };
        tokio::select! {
            () = relay => {}
            () = self.updates.closed() => {}
            () = self.visit.0.has_left(&self.connection) => {}
        }
    }
}

fn is_within(uri: &str, whole: &str) -> bool {
    uri.strip_prefix(whole).is_some_and(|rest| {
        rest.is_empty() || whole.ends_with('/') || rest.starts_with(['/', '#', '?'])
    })
}

//! Tells a client of changes to the resources that it follows, as each era has it.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;

use futures_util::future::join_all;
use rmcp::ErrorData;
use rmcp::model::ResourceUpdatedNotificationParam;
use rmcp::service::SubscriptionSink;
use tokio_util::task::AbortOnDropHandle;

use super::{Context, Handler, Identified};
use crate::gateway::{Following, Reply, Request};
use crate::mcp::wire;
use crate::model::{Method, Offer};
use crate::sys::sync::lock;

/// For one connection, session or listening stream.
pub(super) const MAX_FOLLOWED: usize = 256;

/// An older client's subscriptions, by URI.
#[derive(Default)]
pub(super) struct Followed(Mutex<HashMap<String, AbortOnDropHandle<()>>>);

impl Followed {
    pub(super) fn end(&self, uri: &str) {
        lock(&self.0).remove(uri);
    }

    fn add(&self, uri: String, task: AbortOnDropHandle<()>) -> Result<(), ErrorData> {
        let mut followed = lock(&self.0);
        followed.retain(|known, task| *known != uri && !task.is_finished());
        if followed.len() >= MAX_FOLLOWED {
            let why = format!(
                "A client can follow {MAX_FOLLOWED} resources at most; unsubscribe from one"
            );
            return Err(ErrorData::invalid_request(why, None));
        }
        followed.insert(uri, task);
        Ok(())
    }
}

impl Handler {
    pub(super) async fn follow(&self, uri: String, context: &Context) -> Result<(), ErrorData> {
        if !self.has_session() {
            let why = "With `sessions = false` an older client cannot subscribe. Use a client of protocol 2026-07-28.";
            return Err(ErrorData::invalid_request(why, None));
        }
        let mut following = self.following(&self.identify(&context.extensions).await?, &uri);
        match following.subscribe().await {
            Reply::Answer(answer) => drop(wire::unless_failed(answer)?),
            Reply::Invalid(why) => return Err(ErrorData::invalid_params(why, None)),
            _ => return Err(wire::unknown(Offer::Resource, &uri)),
        }
        // On HTTP, the stream that carries the notices checks its own token.
        let credential = self.stdio.as_ref().map(|client| client.credential.clone());
        let (gateway, peer) = (self.gateway.clone(), context.peer.clone());
        let tell = async move {
            while let Some(uri) = following.next().await {
                let has_lapsed = match &credential {
                    Some(credential) => gateway.identify(credential).await.is_err(),
                    None => false,
                };
                if !has_lapsed {
                    let _ = peer
                        .notify_resource_updated(ResourceUpdatedNotificationParam::new(uri))
                        .await;
                }
            }
        };
        self.followed.add(uri, AbortOnDropHandle::new(tokio::spawn(tell)))
    }

    /// The acknowledgement has gone out already, so each subscription begins with a notice.
    pub(super) async fn pour_updates(&self, identified: &Identified, sink: &SubscriptionSink) {
        let uris = BTreeSet::from_iter(sink.accepted().resource_subscriptions.iter().flatten());
        let pour = uris.into_iter().map(|uri| async move {
            let mut following = self.following(identified, uri);
            // Its stream takes no other URI than those that it named.
            while following.next().await.is_some()
                && sink.notify_resource_updated(uri).await.is_ok()
            {}
        });
        join_all(pour).await;
    }

    fn following(&self, Identified { caller, credential }: &Identified, uri: &str) -> Following {
        let request =
            Request::new(caller.clone(), credential.clone(), Method::Subscribe, uri.to_owned());
        Following::new(self.gateway.clone(), request)
    }
}

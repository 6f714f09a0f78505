//! Streamable HTTP: a POST for each message, and for an older server a session and a stream.

mod cookies;
mod events;
mod link;
pub(crate) mod mirror;
mod reply;
mod session;

use std::sync::{Arc, OnceLock};

use reqwest::Method;
use serde_json::Value;
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

pub(crate) use self::link::Link;
use self::session::{SESSION, Session, with_types};
use super::{Inbox, Request, cancellation};
use crate::backends::upstream::error::Failure;

/// Dropping it ends the session.
pub(crate) struct Web {
    session: Arc<Session>,
    listener: OnceLock<AbortOnDropHandle<()>>,
}

/// Tells an older server to stop. A newer one sees the stream close.
struct Unanswered<'a>(Option<(&'a Arc<Session>, u64)>);

impl Web {
    pub(crate) fn new(link: Arc<Link>, inbox: Arc<Inbox>) -> Self {
        let (id, version, listener) = Default::default();
        Self { session: Session { link, inbox, id, version }.into(), listener }
    }

    pub(super) fn inbox(&self) -> &Arc<Inbox> {
        &self.session.inbox
    }

    pub(super) async fn request(&self, mut request: Request<'_>) -> Result<Value, Failure> {
        let (session, open) = (&self.session, self.inbox().open(request.party.clone()));
        let mut headers = std::mem::take(&mut request.headers);
        match request.is_modern {
            true => mirror::describe(&request, &mut headers),
            false => headers = session.headers(),
        }
        let (body, is_greeting) = (request.encode(open.id), request.method == "initialize");
        let mut unanswered =
            Unanswered((!request.is_modern && !is_greeting).then_some((session, open.id)));
        let sent =
            session.link.send(Method::POST, with_types(headers), body, request.deadline).await;
        let outcome = match sent {
            Ok(response) => {
                let id = response
                    .headers()
                    .get(SESSION)
                    .filter(|_| is_greeting && response.status().is_success());
                id.map(|id| session.id.set(id.clone()));
                session.outcome(response, open.id, &request).await
            }
            Err(error) => Err(error.into()),
        };
        unanswered.0 = None;
        let agreed = outcome
            .as_ref()
            .ok()
            .filter(|_| is_greeting)
            .and_then(|it| it["protocolVersion"].as_str());
        agreed.and_then(|it| it.try_into().ok()).map(|version| session.version.set(version));
        outcome
    }

    pub(super) async fn notify(&self, notice: Vec<u8>) {
        self.session.post(notice).await;
    }

    /// Opens the stream on which an older server sends what belongs to no request. The receiver
    /// hears once the server has answered that.
    pub(crate) fn listen(&self) -> oneshot::Receiver<()> {
        let (begun, has_begun) = oneshot::channel();
        let listener = tokio::spawn(self.session.clone().listen(begun));
        let _ = self.listener.set(AbortOnDropHandle::new(listener));
        has_begun
    }
}

impl Drop for Unanswered<'_> {
    fn drop(&mut self) {
        if let Some((session, id)) = self.0.take().map(|(session, id)| (session.clone(), id)) {
            session.inbox.abandon(id);
            in_background(async move { session.post(cancellation(id)).await });
        }
    }
}

impl Drop for Web {
    fn drop(&mut self) {
        let session = self.session.clone();
        if session.id.get().is_some() && !session.inbox.closed.is_cancelled() {
            in_background(async move {
                session.errand(Method::DELETE, session.headers(), Vec::new()).await
            });
        }
    }
}

/// The last holder may let go on a thread that has no runtime, or as that stops.
fn in_background(errand: impl Future<Output = ()> + Send + 'static) {
    let _ = tokio::runtime::Handle::try_current().map(|runtime| runtime.spawn(errand));
}

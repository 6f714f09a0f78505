//! Streamable HTTP: a POST for each message, and for an older server a session and a stream.

mod cookies;
mod events;
mod link;
pub(crate) mod mirror;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Method, StatusCode};
use serde_json::Value;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use self::events::{Events, Resumption};
pub(crate) use self::link::Link;
use self::link::Response;
use super::message::{self, Message};
use super::{Inbox, Request, STRAY_GRACE, cancellation};
use crate::backends::upstream::error::{ConnectionError, Failure, Kind, RpcError};
use crate::sys::json::Size;
use crate::sys::workload::Workload;

const SESSION: &str = "mcp-session-id";
const VERSION: &str = "mcp-protocol-version";
/// For a notice, a reply to the server, or a goodbye.
const ERRAND_LIMIT: Duration = Duration::from_secs(5);
/// Resuming a broken stream asks only for its rest, and so runs nothing again.
const FRUITLESS_RESUMPTIONS: usize = 2;
const LONGEST_LISTENING_PAUSE: Duration = Duration::from_secs(30);

/// Dropping it ends the session.
pub(crate) struct Web {
    session: Arc<Session>,
    listener: OnceLock<AbortOnDropHandle<()>>,
}

struct Session {
    link: Arc<Link>,
    inbox: Arc<Inbox>,
    id: OnceLock<HeaderValue>,
    /// The one that an older server has agreed to.
    version: OnceLock<HeaderValue>,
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

impl Session {
    fn headers(&self) -> HeaderMap {
        let mut headers = HeaderMap::new();
        for (name, value) in [(SESSION, self.id.get()), (VERSION, self.version.get())] {
            value.map(|value| headers.insert(name, value.clone()));
        }
        headers
    }

    async fn post(&self, message: Vec<u8>) {
        self.errand(Method::POST, with_types(self.headers()), message).await;
    }

    async fn errand(&self, method: Method, headers: HeaderMap, body: Vec<u8>) {
        let sent = self.link.send(method, headers, body, Instant::now() + ERRAND_LIMIT);
        let _ = timeout(ERRAND_LIMIT, async { sent.await?.body().await }).await;
    }

    async fn outcome(
        self: &Arc<Self>,
        response: Response,
        id: u64,
        request: &Request<'_>,
    ) -> Result<Value, Failure> {
        let status = response.status();
        if status.is_success() && response.is_stream() {
            return Box::pin(self.follow(Events::of(response), id, request)).await;
        }
        let body = response.body().await?;
        let words = (!status.is_success()).then(|| String::from_utf8_lossy(&body).into_owned());
        // Whatever id it bears, it can answer no other request.
        let reply = self.take(body, Some(id), request.workload).await.pop();
        let Some(words) = words else {
            let nothing = || {
                Kind::Garbled
                    .saying(format!("sent no MCP answer, with the HTTP status {}", status.as_u16()))
            };
            return reply.map_or_else(|| Err(nothing().into()), |(_, outcome)| outcome);
        };
        let (is_ours, error) = match reply {
            Some((named, Err(Failure::Refused(error)))) => (named == Some(id), Some(error)),
            _ => (false, None),
        };
        let lacks_method = error.as_ref().is_some_and(|it| it.code == RpcError::NO_SUCH_METHOD);
        let is_about_call = is_ours && error.as_ref().is_some_and(|it| !it.says("session"));
        let has_session = self.id.get().is_some() && !request.is_modern;
        let broken = match (status, error) {
            (StatusCode::NOT_FOUND, _) if has_session && !lacks_method && !is_about_call => {
                self.inbox.closed.cancel();
                Kind::Forgotten.saying("has forgotten its session (HTTP status 404)")
            }
            (StatusCode::BAD_REQUEST, _) if has_session && !is_ours => {
                self.inbox.closed.cancel();
                Kind::NotSent
                    .saying("refused its session (HTTP status 400), and gets a new one; try again")
            }
            (_, Some(error)) => return Err(Failure::Refused(error)),
            (_, None) => {
                Kind::Garbled.saying(format!("answered with the HTTP status {}", status.as_u16()))
            }
        };
        Err(broken.quoting(&words).into())
    }

    /// Reads a request's stream as far as its reply.
    async fn follow(
        self: &Arc<Self>,
        mut events: Events,
        id: u64,
        request: &Request<'_>,
    ) -> Result<Value, Failure> {
        let (mut fruitless, mut stray) = (0, None);
        loop {
            let next = match &stray {
                Some(since) => tokio::time::timeout_at(*since + STRAY_GRACE, events.next()).await,
                None => Ok(events.next().await),
            };
            let ended = match next.map_err(|_| ConnectionError::not_mcp())? {
                Ok(Some(data)) => {
                    fruitless = if data.is_empty() { fruitless } else { 0 };
                    for (named, outcome) in self.take(data, Some(id), request.workload).await {
                        if named == Some(id)
                            || named.is_none() && matches!(outcome, Err(Failure::Refused(_)))
                        {
                            events.finish();
                            return outcome;
                        }
                        stray.get_or_insert_with(Instant::now);
                    }
                    continue;
                }
                Ok(None) => Kind::Lost.saying("ended its stream before the answer"),
                Err(error) if error.kind == Kind::Lost => error,
                Err(error) => return Err(error.into()),
            };
            // A server that has its client poll gives a new id each time.
            fruitless = if events.has_moved_on() { 0 } else { fruitless + 1 };
            let resumption = events.resumption();
            if request.is_modern
                || resumption.last_id.is_none()
                || fruitless > FRUITLESS_RESUMPTIONS
                || Instant::now() + resumption.pause > request.deadline
            {
                return Err(ended.into());
            }
            sleep(resumption.pause).await;
            events =
                self.open_stream(resumption, request.deadline).await.ok().flatten().ok_or(ended)?;
        }
    }

    /// `None` if the server offers none.
    async fn open_stream(
        &self,
        from: Resumption,
        deadline: Instant,
    ) -> Result<Option<Events>, ConnectionError> {
        let mut headers = self.headers();
        headers.insert(ACCEPT, HeaderValue::from_static("text/event-stream"));
        from.last_id.clone().map(|id| headers.insert("last-event-id", id));
        let response = self.link.send(Method::GET, headers, Vec::new(), deadline).await?;
        if response.status().is_server_error() || response.status() == StatusCode::TOO_MANY_REQUESTS
        {
            return Err(ConnectionError::not_mcp());
        }
        Ok((response.status().is_success() && response.is_stream())
            .then(|| Events::of(response).after(from)))
    }

    async fn listen(self: Arc<Self>, begun: oneshot::Sender<()>) {
        let (mut begun, mut from, mut backoff) =
            (Some(begun), Resumption::default(), Duration::ZERO);
        loop {
            let (opened, since) =
                (self.open_stream(from.clone(), Instant::now()).await, Instant::now());
            // What was sent meanwhile is lost, and so may the session be.
            if begun.take().is_none() {
                self.inbox.list_again.notify_one();
            }
            match opened {
                Ok(None) => return,
                Ok(Some(mut events)) => {
                    while let Ok(Some(data)) = events.next().await {
                        self.take(data, None, None).await;
                    }
                    from = events.resumption();
                }
                Err(_) => {}
            }
            backoff = match since.elapsed() > LONGEST_LISTENING_PAUSE {
                true => from.pause,
                false => {
                    (2 * backoff).max(from.pause).max(STRAY_GRACE).min(LONGEST_LISTENING_PAUSE)
                }
            };
            sleep(backoff).await;
        }
    }

    /// Deals with all but the replies. `on` is the request that `bytes` came for.
    async fn take(
        self: &Arc<Self>,
        bytes: Vec<u8>,
        on: Option<u64>,
        workload: Option<&Workload>,
    ) -> Vec<(Option<u64>, Result<Value, Failure>)> {
        let messages = match workload {
            Some(workload) => {
                workload.add(Size::at_most(&bytes).parsed()).await;
                message::decode(&bytes)
            }
            None => message::decode_for(self.inbox.tenant.as_str(), bytes).await,
        };
        let mut replies = Vec::new();
        for message in messages {
            match message {
                Message::Reply { id, outcome } => replies.push((id, outcome)),
                Message::Notice { method, params } => self.inbox.take_notice(&method, &params, on),
                Message::Request { id, method, params } => {
                    let session = self.clone();
                    let send = async move |reply| session.post(reply).await;
                    self.inbox.take_request((id, method, params), on, send);
                }
            }
        }
        // Lets other tasks run during a flood.
        tokio::task::coop::consume_budget().await;
        replies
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

fn with_types(mut headers: HeaderMap) -> HeaderMap {
    headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    headers
}

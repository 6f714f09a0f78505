//! rmcp's sessions, with a bound on the answers that they keep for a client to resume.
//!
//! By itself rmcp keeps every answer for a minute, however many and however large.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::task::{Poll, ready};

use axum::http::request::Parts;
use futures_util::{Stream, StreamExt, stream};
use rmcp::RoleServer;
use rmcp::model::{
    ClientCapabilities, ClientJsonRpcMessage, ClientNotification, ClientRequest, GetExtensions,
    Implementation, InitializeRequestParams, JsonRpcMessage, ServerJsonRpcMessage,
};
use rmcp::transport::Transport;
use rmcp::transport::streamable_http_server::session::ServerSseMessage;
use rmcp::transport::streamable_http_server::session::local::{
    LocalSessionManager, LocalSessionManagerError, SessionTransport,
};
use rmcp::transport::streamable_http_server::{SessionId, SessionManager};

use super::sent::{EventId, Recorder};
use super::streams::{RequestStream, Streams, forget};
use crate::sys::sync::lock;

type Error = LocalSessionManagerError;

pub(super) struct BoundedSessions {
    inner: LocalSessionManager,
    streams: Arc<Mutex<Streams>>,
}

impl BoundedSessions {
    pub(super) fn new() -> Self {
        let mut inner = LocalSessionManager::default();
        // rmcp's own timer would end a session in the middle of a long, silent call.
        inner.session_config.keep_alive = None;
        Self { inner, streams: Arc::default() }
    }

    pub(super) fn drop_lapsed_answers(&self) {
        lock(&self.streams).drop_lapsed();
    }

    pub(super) async fn ids(&self) -> HashSet<SessionId> {
        self.inner.sessions.read().await.keys().cloned().collect()
    }
}

/// A session keeps its greeting, which could be as large as any message.
fn essentials(greeting: &mut InitializeRequestParams) -> InitializeRequestParams {
    let mut capabilities = ClientCapabilities::default();
    capabilities.elicitation = greeting.capabilities.elicitation.take();
    InitializeRequestParams::new(capabilities, Implementation::new("client", ""))
        .with_protocol_version(greeting.protocol_version.clone())
}

impl SessionManager for BoundedSessions {
    type Error = Error;
    type Transport = Counting;

    async fn create_session(&self) -> Result<(SessionId, Counting), Error> {
        let (session, inner) = self.inner.create_session().await?;
        lock(&self.streams).open_session(session.clone());
        Ok((session.clone(), Counting { inner, session, streams: self.streams.clone() }))
    }

    async fn create_stream(
        &self,
        id: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static, Error> {
        let session = self.inner.sessions.read().await.get(id).cloned();
        let session = session.ok_or_else(|| Error::SessionNotFound(id.clone()))?;
        let channel = session.establish_request_wise_channel().await?;
        let mut recorder = Recorder::default();
        let mut counted = None;
        if let (JsonRpcMessage::Request(asked), Some(number)) = (&message, channel.http_request_id)
            && let Some(parts) = asked.request.extensions().get::<Parts>()
            && let Some(workload) = parts.extensions.get().cloned()
        {
            let (session, sent) = (session.clone(), recorder.sent.clone());
            let stream = RequestStream { session, number, workload, sent };
            lock(&self.streams).begin(asked.id.clone(), stream);
            counted = Some(number);
        }
        session.push_message(message, channel.http_request_id).await?;
        let mut events = channel.inner;
        Ok(stream::poll_fn(move |context| {
            let next = ready!(events.poll_recv(context));
            match (&next, counted) {
                (Some(event), _) => recorder.note(event),
                (None, Some(number)) if recorder.end() => forget(session.clone(), number),
                (None, _) => {}
            }
            Poll::Ready(next)
        }))
    }

    async fn accept_message(
        &self,
        id: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> Result<(), Error> {
        if let JsonRpcMessage::Notification(sent) = &message
            && let ClientNotification::CancelledNotification(cancelled) = &sent.notification
            && let Some(request) = &cancelled.params.request_id
        {
            lock(&self.streams).finish(id, request);
        }
        self.inner.accept_message(id, message).await
    }

    async fn initialize_session(
        &self,
        id: &SessionId,
        mut message: ClientJsonRpcMessage,
    ) -> Result<ServerJsonRpcMessage, Error> {
        if let JsonRpcMessage::Request(sent) = &mut message
            && let ClientRequest::InitializeRequest(greeting) = &mut sent.request
        {
            greeting.params = essentials(&mut greeting.params);
        }
        self.inner.initialize_session(id, message).await
    }

    async fn has_session(&self, id: &SessionId) -> Result<bool, Error> {
        self.inner.has_session(id).await
    }

    async fn close_session(&self, id: &SessionId) -> Result<(), Error> {
        self.inner.close_session(id).await
    }

    async fn create_standalone_stream(
        &self,
        id: &SessionId,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static, Error> {
        self.inner.create_standalone_stream(id).await
    }

    async fn resume(
        &self,
        id: &SessionId,
        last_event_id: String,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static, Error> {
        let missed =
            EventId::parse(&last_event_id).and_then(|it| lock(&self.streams).replay(id, it));
        Ok(match missed {
            Some(events) => stream::iter(events).left_stream(),
            None => self.inner.resume(id, last_event_id).await?.right_stream(),
        })
    }
}

/// Sees each answer go out, even to a client that has hung up.
pub(super) struct Counting {
    inner: SessionTransport,
    session: SessionId,
    streams: Arc<Mutex<Streams>>,
}

impl Transport<RoleServer> for Counting {
    type Error = <SessionTransport as Transport<RoleServer>>::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Self::Error>> + Send + 'static {
        let answered = match &message {
            JsonRpcMessage::Response(response) => Some(response.id.clone()),
            JsonRpcMessage::Error(error) => error.id.clone(),
            JsonRpcMessage::Request(_) | JsonRpcMessage::Notification(_) => None,
        };
        let (session, streams, sent) =
            (self.session.clone(), self.streams.clone(), self.inner.send(message));
        async move {
            let outcome = sent.await;
            answered.inspect(|request| lock(&streams).finish(&session, request));
            outcome
        }
    }

    fn receive(&mut self) -> impl Future<Output = Option<ClientJsonRpcMessage>> + Send {
        self.inner.receive()
    }

    fn close(&mut self) -> impl Future<Output = Result<(), Self::Error>> + Send {
        self.inner.close()
    }
}

impl Drop for Counting {
    fn drop(&mut self) {
        lock(&self.streams).close_session(&self.session);
    }
}

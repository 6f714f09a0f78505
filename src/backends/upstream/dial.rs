//! Starts a command or reaches a URL, and shakes hands in whichever protocol era it speaks.

use std::sync::Arc;
use std::time::Duration;

use reqwest::redirect;
use rmcp::RoleClient;
use rmcp::model::{ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, Transport};
use tokio::sync::watch;
use url::Url;

use super::MAX_MESSAGE;
use super::connection::Session;
use super::connection::{Connection, Peer, last_gasp};
use super::error::ConnectionError;
use super::tap::{Events, Tap};
use crate::config::{Endpoint, Server, ServerCommand};
use crate::executor::{Executor, OutsideProgram};
use crate::model::Secrets;
use crate::sandbox::ProcessSpec;
use crate::sys::side_runtime::SideRuntime;
use crate::sys::web;

const MAX_REDIRECTS: usize = 5;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Shorter than the 5 s after which Node and uvicorn close a connection. One that is closed just
/// as a call is written to it would lose the call, which cannot be sent again.
const KEEP_ALIVE: Duration = Duration::from_secs(2);
/// Resuming a broken stream asks only for its rest, and so runs nothing again.
const STREAM_RESUMPTIONS: usize = 2;

/// All that it takes to reach one instance of a server.
#[derive(Clone)]
pub(super) struct Address {
    pub(super) server: Arc<Server>,
    pub(super) spec: Arc<ProcessSpec>,
    pub(super) executor: Arc<Executor>,
    pub(super) secrets: watch::Sender<Secrets>,
    /// rmcp parses a server's messages in tasks of its own, which must not hold up other tenants.
    pub(super) has_own_thread: bool,
}

impl Address {
    pub(super) async fn dial(&self) -> Result<Connection, ConnectionError> {
        match &self.server.endpoint {
            Endpoint::Url { url, bearer_env } => self.reach(url, bearer_env.as_deref()).await,
            Endpoint::Command(command) => {
                let outcome = match self.start(command, any_era()).await {
                    Err(NoHandshake { instead: Some(era), .. }) => self.start(command, era).await,
                    outcome => outcome,
                };
                outcome.map_err(|failed| failed.why)
            }
        }
    }

    async fn start(
        &self,
        command: &ServerCommand,
        lifecycle: ClientLifecycleMode,
    ) -> Result<Connection, NoHandshake> {
        let mut spec = ProcessSpec::clone(&self.spec);
        spec.env.extend(self.server.variables.iter());
        self.secrets.borrow().withhold_keys(&mut spec.env);
        let label = format!("the server `{}`", self.server.name);
        let program = OutsideProgram {
            program: command.program.clone(),
            arguments: command.arguments(&spec.cwd),
            spec,
            reads_own_installation: command.reads_own_installation,
        };
        let started = self.executor.start_resident(&label, program, self.secrets.subscribe());
        let (process, output, input) = started.await.map_err(|error| NoHandshake {
            why: format!("cannot start: {error}").into(),
            instead: None,
        })?;
        let transport = || AsyncRwTransport::new(output, input).with_max_line_length(MAX_MESSAGE);
        let thread = self.thread().map_err(|why| NoHandshake { why, instead: None })?;
        let events = Arc::<Events>::default();
        match shake_hands(transport, &events, lifecycle, thread).await {
            Ok(session) => Ok(self.connection(session, events, Peer::Process(process.into()))),
            // Older SDKs exit on a first request that they do not know.
            Err(error) if events.closed.is_cancelled() || is_unsent(&error) => Err(NoHandshake {
                why: last_gasp(&process).await,
                instead: Some(ClientLifecycleMode::Initialize),
            }),
            // rmcp takes 10 s of silence for an older server, but a modern one may just be slow.
            Err(error) => Err(NoHandshake {
                why: ConnectionError::of_handshake(&error).masked(&self.secrets.borrow()),
                instead: matches!(*error, ClientInitializeError::JsonRpcError(_))
                    .then(|| ClientLifecycleMode::Discover { preferred_versions: modern() }),
            }),
        }
    }

    async fn reach(
        &self,
        url: &Url,
        bearer_env: Option<&str>,
    ) -> Result<Connection, ConnectionError> {
        let bearer = bearer_env.map(|name| self.bearer(name)).transpose()?;
        let settings = web::client_for(url.as_str())
            .redirect(within_origin_of(url))
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_idle_timeout(KEEP_ALIVE);
        let client = web::build(settings)
            .await
            .map_err(|error| format!("cannot be reached ({})", web::innermost(&error)))?;
        let mut resumption = ExponentialBackoff::default();
        resumption.max_times = Some(STREAM_RESUMPTIONS);
        let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
            // Admission has bounded them already.
            .max_concurrent_requests(u16::MAX.into())
            .max_json_response_size(MAX_MESSAGE)
            .max_sse_event_size(MAX_MESSAGE);
        (config.auth_header, config.retry_config) = (bearer, Arc::new(resumption));
        let transport = || StreamableHttpClientTransport::with_client(client, config);
        let events = Arc::default();
        match shake_hands(transport, &events, any_era(), self.thread()?).await {
            Ok(session) => Ok(self.connection(session, events, Peer::Remote)),
            Err(error) => Err(ConnectionError::of_handshake(&error).masked(&self.secrets.borrow())),
        }
    }

    fn bearer(&self, name: &str) -> Result<String, ConnectionError> {
        let token = self.server.variables.get(name).and_then(|value| value.to_str());
        match token.map(str::trim) {
            Some(token) if token.contains(|it: char| !it.is_ascii_graphic()) => Err(format!(
                "has no usable token: {name} must hold the token alone, with no \"Bearer\" or space"
            )),
            Some(token) if !token.is_empty() => Ok(token.to_owned()),
            _ => Err(format!(
                "has no token: set {name} for the gateway, or with tenants in the tenant's `env_file`"
            )),
        }
        .map_err(ConnectionError::from)
    }

    fn thread(&self) -> Result<Option<SideRuntime>, ConnectionError> {
        let thread = self.has_own_thread.then(SideRuntime::start).transpose();
        thread.map_err(|error| format!("cannot be given a thread: {error}").into())
    }

    fn connection(&self, session: Session, events: Arc<Events>, peer: Peer) -> Connection {
        Connection::new(self.server.name.clone(), session, events, peer, self.secrets.subscribe())
    }
}

struct NoHandshake {
    why: ConnectionError,
    /// The greeting that a fresh process may take better.
    instead: Option<ClientLifecycleMode>,
}

fn modern() -> Vec<ProtocolVersion> {
    vec![ProtocolVersion::V_2026_07_28]
}

fn is_unsent(error: &ClientInitializeError) -> bool {
    matches!(error, ClientInitializeError::TransportError { .. })
}

fn any_era() -> ClientLifecycleMode {
    ClientLifecycleMode::Auto {
        preferred_versions: modern(),
        legacy_version: Some(ProtocolVersion::V_2025_11_25),
    }
}

/// Declares no capabilities, so that the server asks for no sampling, roots or input.
async fn shake_hands<T: Transport<RoleClient> + 'static>(
    transport: impl FnOnce() -> T + Send + 'static,
    events: &Arc<Events>,
    lifecycle: ClientLifecycleMode,
    thread: Option<SideRuntime>,
) -> Result<Session, Box<ClientInitializeError>> {
    let mut config = ClientConfig::default();
    config.client_info = Implementation::new("rappmcp", env!("CARGO_PKG_VERSION"));
    config.protocol_version = ProtocolVersion::V_2025_11_25;
    let events = events.clone();
    let serve =
        async { config.serve_with_lifecycle(Tap::new(transport(), events), lifecycle).await };
    let client = match &thread {
        Some(thread) => thread.run(serve).await,
        None => serve.await,
    };
    Ok(Session(client?, thread))
}

fn within_origin_of(url: &Url) -> redirect::Policy {
    let origin = url.origin();
    redirect::Policy::custom(move |attempt| {
        if attempt.url().origin() != origin {
            attempt.error("it redirects to another origin; if you trust that one, put it in `url`")
        } else if attempt.previous().len() > MAX_REDIRECTS {
            attempt.error("it redirects in a loop")
        } else {
            attempt.follow()
        }
    })
}

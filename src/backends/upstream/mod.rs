//! Other MCP servers, as one role reaches them. Knows nothing of policy or callers.

mod answer;
mod connection;
pub(crate) mod definitions;
mod dial;
mod error;
mod instance;
mod tap;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Map, Value};
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use self::dial::Address;
use self::error::ConnectionError;
pub(crate) use self::error::UpstreamError;
use self::instance::Instance;
use crate::config::Endpoint;
use crate::config::Server;
use crate::executor::Executor;
use crate::model::Answer;
use crate::model::network::Traffic;
use crate::model::{Reporter, Secrets};
use crate::sandbox::ProcessSpec;
use crate::sandbox::ResolvedRole;
use crate::sys::sync::lock;
use crate::sys::workload::Workload;

const MAX_MESSAGE: usize = 16 << 20;
/// Processes of one server and role, beside the one in the default worktree.
const MAX_WORKTREES: usize = 64;

/// What is known of a server's tools.
#[derive(Clone, Default)]
pub(crate) struct ServerTools {
    /// As it last sent them, unchecked. They outlast the connection.
    pub(crate) tools: Arc<[Value]>,
    /// Why it is down, if it is.
    pub(crate) error: Option<String>,
    /// Whether the first attempt to start it is over.
    pub(crate) tried: bool,
}

pub(crate) struct UpstreamCall<'a> {
    /// The server's own name for it.
    pub(crate) tool: &'a str,
    pub(crate) arguments: Map<String, Value>,
    /// The role's, in the caller's worktree.
    pub(crate) spec: &'a Arc<ProcessSpec>,
    pub(crate) timeout: Duration,
    pub(crate) progress: Reporter,
    pub(crate) traceparent: Option<&'a str>,
    pub(crate) traffic: &'a Traffic,
    pub(crate) workload: &'a Workload,
}

pub(crate) struct Upstream {
    address: Address,
    /// Lists the tools, and takes the calls of the default worktree, or all calls to a URL.
    usual: Arc<Instance>,
    elsewhere: Mutex<HashMap<Arc<ProcessSpec>, Arc<Instance>>>,
    retired: CancellationToken,
}

impl Upstream {
    /// Starts it at once, and keeps `listing` current until `retired` is cancelled. Calls that
    /// are running by then go on.
    pub(crate) fn start(
        server: Arc<Server>,
        resolved: &ResolvedRole,
        executor: Arc<Executor>,
        listing: watch::Sender<ServerTools>,
        retired: CancellationToken,
    ) -> Self {
        let address = Address {
            secrets: watch::Sender::new(secrets_of(&server, resolved)),
            server,
            spec: resolved.usual_spec.clone(),
            executor,
            has_own_thread: resolved.config.has_tenants,
        };
        let usual = Instance::start(address.clone(), Some(listing), &retired);
        Self { address, usual, elsewhere: Mutex::default(), retired }
    }

    /// For a server that stays through a reload, which may have changed its role's secrets.
    pub(crate) fn update_secrets(&self, resolved: &ResolvedRole) {
        self.address.secrets.send_replace(secrets_of(self.server(), resolved));
    }

    /// What the server is given, and so might quote.
    pub(crate) fn secrets(&self) -> Secrets {
        self.address.secrets.borrow().clone()
    }

    pub(crate) fn server(&self) -> &Server {
        &self.address.server
    }

    pub(crate) fn is_command(&self) -> bool {
        self.server().command().is_some()
    }

    /// Whether starting `server` under `spec` would give the same.
    pub(crate) fn is(&self, server: &Server, spec: &Arc<ProcessSpec>) -> bool {
        self.server() == server && self.usually_serves(spec)
    }

    /// The call is sent at most once. Dropping the future asks the server to stop it.
    pub(crate) async fn call(&self, call: UpstreamCall<'_>) -> Result<Answer, UpstreamError> {
        let (server, limit) = (&self.server().name, call.timeout);
        let not_sent = |why: ConnectionError| UpstreamError::NotSent {
            server: server.clone(),
            why: why.summary,
        };
        let deadline = Instant::now() + limit;
        let instance = self.instance(call.spec).map_err(not_sent)?;
        let visit = instance.visit();
        let connection = timeout_at(deadline, visit.connection()).await;
        let connection = connection.unwrap_or_else(|_| Err("is still starting; try again".into()));
        let connection = connection.map_err(not_sent)?;
        let outcome = timeout_at(deadline, connection.call(call)).await;
        let outcome = outcome.unwrap_or(Err(UpstreamError::TimedOut(limit)));
        outcome.inspect_err(|_| connection.doubt())
    }

    fn usually_serves(&self, spec: &Arc<ProcessSpec>) -> bool {
        !self.is_command() || self.address.spec == *spec
    }

    fn instance(&self, spec: &Arc<ProcessSpec>) -> Result<Arc<Instance>, ConnectionError> {
        if self.usually_serves(spec) {
            return Ok(self.usual.clone());
        }
        let mut instances = lock(&self.elsewhere);
        if let Some(instance) = instances.get(spec) {
            return Ok(instance.clone());
        }
        if instances.len() >= MAX_WORKTREES {
            let unused = instances.iter().filter_map(|(key, it)| Some((it.unused_since()?, key)));
            let Some((_, oldest)) = unused.min_by_key(|(since, _)| *since) else {
                let why = format!(
                    "is busy in {MAX_WORKTREES} worktrees or subjects' states, the limit; try again"
                );
                return Err(why.into());
            };
            let oldest = oldest.clone();
            instances.remove(&oldest);
        }
        let address = Address { spec: spec.clone(), ..self.address.clone() };
        let instance = Instance::start(address, None, &self.retired);
        instances.insert(spec.clone(), instance.clone());
        Ok(instance)
    }
}

fn secrets_of(server: &Server, resolved: &ResolvedRole) -> Secrets {
    let bearer = match &server.endpoint {
        Endpoint::Url { bearer_env, .. } => bearer_env.as_ref(),
        Endpoint::Command(_) => None,
    };
    let bearer = bearer.and_then(|name| server.variables.get(name)?.to_str());
    resolved.secrets().and(&Secrets::of(bearer))
}

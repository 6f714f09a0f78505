//! Finds out which era of the protocol a server speaks. Only a clear sign counts as the modern one.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, timeout};

use super::error::{ConnectionError, Failure, Kind, RpcError};
use super::rpc::{Request, Transport};

pub(crate) const MODERN: &str = "2026-07-28";
/// The newest first.
const OLDER: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
/// Some older servers ignore what they do not know. A modern one that is only slow is asked again.
const SILENCE: Duration = Duration::from_secs(3);

/// What a server says of itself.
pub(super) struct Greeting {
    pub(super) is_modern: bool,
    pub(super) capabilities: Value,
    pub(super) instructions: Option<String>,
}

pub(super) struct Greeter<'a> {
    pub(super) transport: &'a Transport,
    /// The gateway's own.
    pub(super) capabilities: &'a Value,
    pub(super) deadline: Instant,
}

impl Greeter<'_> {
    pub(super) async fn in_any_era(&self) -> Result<Greeting, ConnectionError> {
        let silence = match self.transport {
            Transport::Pipe(_) => SILENCE,
            // HTTP has them answer something, so a silent one is far more likely slow.
            Transport::Web(_) => self.deadline.duration_since(Instant::now()) / 2,
        };
        let was_silent = match timeout(silence, self.discover()).await {
            Ok(Ok(Some(greeting))) => return Ok(greeting),
            // An outage says nothing of the era, but a firewall may refuse a method that it does not know.
            Ok(Err(error)) if !matches!(error.kind, Kind::Garbled | Kind::Forbidden) => {
                return Err(error);
            }
            outcome => outcome.is_err(),
        };
        match self.initialize().await {
            Err(error) if was_silent && error.kind == Kind::Garbled => {
                self.discover().await?.ok_or(error)
            }
            outcome => outcome,
        }
    }

    pub(super) async fn initialize(&self) -> Result<Greeting, ConnectionError> {
        let outcome = match self.propose(OLDER[0]).await {
            Err(Failure::Refused(error))
                if let Some(older) = OLDER[1..].iter().find(|it| names(&error, it)) =>
            {
                self.propose(older).await
            }
            outcome => outcome,
        };
        let result = outcome.map_err(|failure| match failure {
            Failure::Refused(it) => {
                Kind::Garbled.saying("did not complete the MCP handshake").quoting(&it.message)
            }
            Failure::Broken(error) => error,
        })?;
        self.transport.notify("notifications/initialized").await;
        Ok(Greeting::of(result, false))
    }

    async fn discover(&self) -> Result<Option<Greeting>, ConnectionError> {
        let ask = || {
            let mut request = Request::new("server/discover", Value::Null, self.deadline);
            introduce(&mut request, self.capabilities.clone());
            self.transport.request(request)
        };
        let outcome = match ask().await {
            Err(Failure::Refused(it))
                if it.code == RpcError::UNSUPPORTED_VERSION && names(&it, MODERN) =>
            {
                ask().await
            }
            outcome => outcome,
        };
        match outcome {
            Ok(result) => {
                Ok(lists(&result["supportedVersions"], MODERN).then(|| Greeting::of(result, true)))
            }
            Err(Failure::Refused(_)) => Ok(None),
            Err(Failure::Broken(error)) => Err(error),
        }
    }

    async fn propose(&self, version: &str) -> Result<Value, Failure> {
        let params = json!({ "protocolVersion": version, "capabilities": self.capabilities, "clientInfo": ourselves() });
        self.transport.request(Request::new("initialize", params, self.deadline)).await
    }
}

impl Greeting {
    fn of(result: Value, is_modern: bool) -> Self {
        let instructions = result["instructions"].as_str().map(str::to_owned);
        Self { is_modern, capabilities: result["capabilities"].clone(), instructions }
    }

    pub(super) fn has(&self, capability: &str) -> bool {
        !self.capabilities[capability].is_null()
    }
}

/// Each modern request says who sends it.
pub(super) fn introduce(request: &mut Request<'_>, capabilities: Value) {
    request.is_modern = true;
    request.set_meta("io.modelcontextprotocol/protocolVersion", MODERN.into());
    request.set_meta("io.modelcontextprotocol/clientInfo", ourselves());
    request.set_meta("io.modelcontextprotocol/clientCapabilities", capabilities);
}

fn ourselves() -> Value {
    json!({ "name": "rappmcp", "version": env!("CARGO_PKG_VERSION") })
}

/// Whether `error` offers `version` in place of the one that was asked for.
fn names(error: &RpcError, version: &str) -> bool {
    lists(&error.data["supported"], version) || version != MODERN && error.message.contains(version)
}

fn lists(versions: &Value, version: &str) -> bool {
    versions.as_array().is_some_and(|all| all.iter().any(|it| it == version))
}

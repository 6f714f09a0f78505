//! MCP messages as lines of JSON.
//!
//! rmcp's own transport drops a line that it cannot parse, and leaves its sender waiting. This
//! one answers with the reason, and reports the end of input at once.

use std::io;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use rmcp::model::{
    CallToolRequest, ClientJsonRpcMessage, JsonRpcMessage, RequestId, ServerJsonRpcMessage,
};
use rmcp::transport::Transport;
use rmcp::transport::io::{StdioReader, stdio_pipes};
use rmcp::{ErrorData, RoleServer};
use serde::Deserializer;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, BufReader};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::budget::Budgets;
use super::outbox::Outbox;
use super::{TOO_DEEP, is_too_deep};
use crate::model::names::TenantName;
use crate::sys::json::Size;
use crate::sys::workload::Workload;

const MAX_MESSAGE: usize = 16 << 20;
/// The TypeScript SDK writes a request's id last.
const KEPT_ENDING: usize = 256;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

type OnlyCalls = JsonRpcMessage<CallToolRequest, (), ()>;

/// A message, or the error to answer it with.
type Parsed = Result<ClientJsonRpcMessage, Box<ServerJsonRpcMessage>>;

pub(super) struct Lines {
    input: BufReader<StdioReader>,
    /// These two outlive a `receive`, which rmcp may cancel at any point.
    line: Vec<u8>,
    parsing: Option<BoxFuture<'static, Parsed>>,
    outbox: Arc<Outbox>,
    tenant: TenantName,
    budgets: Budgets,
    closed: CancellationToken,
}

impl Lines {
    /// `closed` is cancelled when the input ends.
    pub(super) fn on_stdio(tenant: TenantName, closed: CancellationToken) -> Self {
        let (input, output) = stdio_pipes();
        let (input, outbox) = (BufReader::with_capacity(64 * 1024, input), Outbox::new(output));
        let (line, parsing, budgets) = Default::default();
        Self { input, line, parsing, outbox, tenant, budgets, closed }
    }

    pub(super) fn is_backed_up(&self) -> watch::Receiver<bool> {
        self.outbox.is_backed_up.subscribe()
    }

    /// `None` at the end of input.
    async fn next_message(&mut self) -> Option<Parsed> {
        while self.parsing.is_none() {
            let _ = self.is_backed_up().wait_for(|is_backed_up| !is_backed_up).await;
            let mut line = next_line(&mut self.input, &mut self.line, MAX_MESSAGE).await?;
            if line.starts_with(BYTE_ORDER_MARK) {
                line.drain(..BYTE_ORDER_MARK.len());
            }
            if line.len() > MAX_MESSAGE || !line.trim_ascii().is_empty() {
                self.parsing = Some(self.start_parsing(line).boxed());
            }
        }
        let parsed = self.parsing.as_mut()?.await;
        self.parsing = None;
        Some(parsed)
    }

    fn start_parsing(&self, line: Vec<u8>) -> impl Future<Output = Parsed> + use<> {
        let (tenant, budgets) = (self.tenant.clone(), self.budgets.clone());
        let workload = Workload::new(tenant.as_str(), Size::at_most(&line).parsed());
        let for_handler = workload.clone();
        let read = move |line: &[u8]| {
            check_length(line)?;
            let share = budgets.take(&tenant, line);
            let share = share.map_err(|over| ErrorData::invalid_request(over.to_string(), None))?;
            let mut message = parse(line)?;
            message.insert_extension(share.map(Arc::new));
            message.insert_extension(for_handler);
            Ok(message)
        };
        let parse = async move {
            read(&line).map_err(|error: ErrorData| {
                tracing::warn!("refused a message: {}", error.message);
                ServerJsonRpcMessage::error(error, request_id(&line, MAX_MESSAGE)).into()
            })
        };
        async move { workload.carry(parse).await }
    }
}

/// Of a line over `limit`, only that much and its last few bytes are kept.
async fn next_line(
    input: &mut (impl AsyncBufRead + Unpin),
    line: &mut Vec<u8>,
    limit: usize,
) -> Option<Vec<u8>> {
    loop {
        let available = input.fill_buf().await.unwrap_or_default();
        if available.is_empty() {
            return Some(std::mem::take(line)).filter(|last| !last.is_empty());
        }
        let newline = memchr::memchr(b'\n', available);
        let size = newline.unwrap_or(available.len());
        line.extend_from_slice(&available[..size]);
        if line.len() > limit + KEPT_ENDING {
            line.drain(limit..line.len() - KEPT_ENDING);
        }
        input.consume(size + usize::from(newline.is_some()));
        if newline.is_some() {
            return Some(std::mem::take(line));
        }
    }
}

impl Transport<RoleServer> for Lines {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.outbox.clone().send(message)
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        while let Some(parsed) = self.next_message().await {
            match parsed {
                Ok(message) => return Some(message),
                // Spawned so that it goes out whole, awaited so that refusals cannot pile up.
                Err(refusal) => drop(tokio::spawn(self.send(*refusal)).await),
            }
        }
        self.closed.cancel();
        None
    }

    async fn close(&mut self) -> io::Result<()> {
        self.outbox.flush().await
    }
}

fn check_length(line: &[u8]) -> Result<(), ErrorData> {
    let message = || format!("the message is larger than the limit of {} MiB", MAX_MESSAGE >> 20);
    (line.len() <= MAX_MESSAGE)
        .then_some(())
        .ok_or_else(|| ErrorData::invalid_request(message(), None))
}

fn parse(line: &[u8]) -> Result<ClientJsonRpcMessage, ErrorData> {
    // Most messages are calls, which rmcp would first try to read as a dozen other requests.
    if memchr::memmem::find(line, b"tools/call").is_some()
        && let Ok(OnlyCalls::Request(call)) = serde_json::from_slice(line)
    {
        return Ok(ClientJsonRpcMessage::request(call.request.into(), call.id));
    }
    serde_json::from_slice(line).map_err(|error| {
        if is_too_deep(&error) {
            return ErrorData::invalid_request(TOO_DEEP, None);
        }
        // A wrong shape may be noticed before the broken syntax that follows it.
        let error = serde_json::from_slice::<IgnoredAny>(line).err().unwrap_or(error);
        if error.is_data() {
            ErrorData::invalid_request("not one JSON-RPC request, response or notification", None)
        } else {
            ErrorData::parse_error(format!("the message is not valid JSON: {error}"), None)
        }
    })
}

fn request_id(line: &[u8], limit: usize) -> Option<RequestId> {
    if line.len() <= limit {
        return leading_id(line);
    }
    // A number that was cut short may be another request's id.
    let start = &line[..limit];
    let start = &start[..start.iter().rposition(|byte| !byte.is_ascii_digit())? + 1];
    leading_id(start).or_else(|| trailing_id(&line[line.len().saturating_sub(KEPT_ENDING)..]))
}

/// Only the message's own last members make a whole object after a comma.
fn trailing_id(ending: &[u8]) -> Option<RequestId> {
    memchr::memchr_iter(b',', ending).find_map(|comma| {
        let members = [b"{", &ending[comma + 1..]].concat();
        serde_json::from_slice::<IgnoredAny>(&members).ok()?;
        leading_id(&members)
    })
}

/// Skipping a value checks neither its depth nor its escapes, so this reads what `parse` cannot.
fn leading_id(line: &[u8]) -> Option<RequestId> {
    struct FindId<'a>(&'a mut Option<RequestId>);

    impl<'de> Visitor<'de> for FindId<'_> {
        type Value = ();

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("a message")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut message: A) -> Result<(), A::Error> {
            while let Some(key) = message.next_key::<String>()? {
                if key == "id" {
                    *self.0 = Some(message.next_value()?);
                    break;
                }
                message.next_value::<IgnoredAny>()?;
            }
            Ok(())
        }
    }

    let mut id = None;
    // Stopping at the id is itself an error to the parser.
    let _ = serde_json::Deserializer::from_slice(line).deserialize_map(FindId(&mut id));
    id
}

#[cfg(test)]
mod tests;

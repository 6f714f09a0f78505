//! A span for each call, and one for its way to an upstream server, named as OpenTelemetry's
//! conventions for MCP say. No span holds an argument or a result.

mod export;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use opentelemetry::trace::{
    Span as _, SpanContext, SpanId, SpanKind, Status, TraceContextExt, TraceFlags, TraceId, Tracer,
    TracerProvider,
};
use opentelemetry::{Context, KeyValue};
use opentelemetry_sdk::trace::{self as sdk, SdkTracer, SdkTracerProvider};

use super::Request;
use super::calls::CallId;
use crate::backends::Tool;
use crate::backends::upstream::Target;
use crate::config::Server;
use crate::model::{Method, Offer, Secrets, Traceparent};
use crate::sys::text::start_of;

const MAX_ID_BYTES: usize = 128;

pub(crate) struct Traces {
    exporting: Option<(SdkTracerProvider, SdkTracer)>,
    lost: Arc<AtomicUsize>,
}

/// With no export it only carries the caller's context. One that is dropped was cancelled.
pub(super) struct Span {
    recording: Option<Box<Recording>>,
    context: Option<Traceparent>,
}

struct Recording {
    span: sdk::Span,
    method: Method,
    /// Masked when it ends, by when the role's secrets are known.
    uri: Option<String>,
}

impl Traces {
    /// A mistake in the variables costs the spans, and nothing else.
    pub(super) fn from_environment() -> Self {
        let lost = Arc::<AtomicUsize>::default();
        let provider = export::provider(lost.clone()).unwrap_or_else(|why| {
            tracing::warn!("no spans are exported, since {why}");
            None
        });
        Self { exporting: provider.map(|it| (it.clone(), it.tracer("rappmcp"))), lost }
    }

    pub(crate) fn is_on(&self) -> bool {
        self.exporting.is_some()
    }

    pub(super) fn lost(&self) -> usize {
        self.lost.load(Ordering::Relaxed)
    }

    pub(super) fn of_call(&self, id: CallId, request: &Request) -> Span {
        self.begin(SpanKind::Server, request.traceparent.as_ref(), request, || {
            let caller = &request.caller;
            let mut facts = vec![
                KeyValue::new("rappmcp.call.id", id.to_string()),
                KeyValue::new("rappmcp.tenant", caller.tenant_role.tenant.to_string()),
                KeyValue::new("rappmcp.role", caller.tenant_role.role.to_string()),
                KeyValue::new("enduser.id", caller.subject.clone()),
            ];
            if let Some(arrival) = &request.arrival {
                let id = start_of(&arrival.request_id, MAX_ID_BYTES);
                facts.push(KeyValue::new("jsonrpc.request.id", id.to_owned()));
                let version = arrival.protocol_version.clone();
                facts.extend(version.map(|it| KeyValue::new("mcp.protocol.version", it)));
                facts.extend(transport(arrival.is_over_http));
            }
            facts
        })
    }

    pub(super) fn of_relay(
        &self,
        call: &Span,
        request: &Request,
        server: &Server,
        target: &Target,
    ) -> Span {
        let mut span = self.begin(SpanKind::Client, call.context(), request, || {
            let mut facts = vec![KeyValue::new("rappmcp.server", server.name.to_string())];
            facts.extend(transport(server.command().is_none()));
            facts
        });
        target.own_name().inspect(|name| span.name(name));
        span
    }

    /// Sends what is left. Its caller decides how long to wait.
    pub(super) async fn flushed(&self) {
        if let Some((provider, _)) = self.exporting.clone() {
            let _ = tokio::task::spawn_blocking(move || provider.force_flush()).await;
        }
    }

    fn begin(
        &self,
        kind: SpanKind,
        parent: Option<&Traceparent>,
        request: &Request,
        facts: impl FnOnce() -> Vec<KeyValue>,
    ) -> Span {
        let Some((_, tracer)) = &self.exporting else {
            return Span { recording: None, context: parent.cloned() };
        };
        let method = request.method.clone();
        let mut facts = facts();
        facts.push(KeyValue::new("mcp.method.name", method.as_str()));
        let is_tool = method == Method::CallTool;
        facts.extend(is_tool.then(|| KeyValue::new("gen_ai.operation.name", "execute_tool")));
        let remote = parent.and_then(remote).map(|it| Context::new().with_remote_span_context(it));
        let builder = tracer.span_builder(method.as_str()).with_kind(kind).with_attributes(facts);
        let span = builder.start_with_context(tracer, &remote.unwrap_or_default());
        let own = span.span_context();
        let text = format!("00-{}-{}-{:02x}", own.trace_id(), own.span_id(), own.trace_flags());
        let state = parent.and_then(|it| it.state.as_deref());
        let context = Traceparent::parse(&text).map(|it| it.with_state(state));
        let uri = (method.offer() == Offer::Resource).then(|| request.short_name().to_owned());
        Span { recording: Some(Recording { span, method, uri }.into()), context }
    }
}

impl Span {
    /// What a tool or a server gets, in order to join the trace.
    pub(super) fn context(&self) -> Option<&Traceparent> {
        self.context.as_ref()
    }

    /// A name that the role lacks is left out, since a caller could vary it without end.
    pub(super) fn concerns(&mut self, tool: &Tool) {
        self.name(tool.name());
    }

    pub(super) fn note(&mut self, event: &'static str) {
        self.recording.iter_mut().for_each(|it| it.span.add_event(event, Vec::new()));
    }

    /// `outcome` is the audit trail's word.
    pub(super) fn end(&mut self, outcome: &'static str, secrets: &Secrets) {
        let Some(Recording { mut span, uri, .. }) = self.recording.take().map(|it| *it) else {
            return;
        };
        span.set_attribute(KeyValue::new("rappmcp.outcome", outcome));
        span.set_attributes(uri.map(|it| KeyValue::new("mcp.resource.uri", secrets.mask(&it))));
        if !matches!(outcome, "ok" | "approval_asked") {
            let kind = if outcome == "error" { "tool_error" } else { outcome };
            span.set_attribute(KeyValue::new("error.type", kind));
            span.set_status(Status::error(kind));
        }
    }

    fn name(&mut self, target: &str) {
        let Some(Recording { span, method, .. }) = self.recording.as_deref_mut() else { return };
        let key = match method.offer() {
            Offer::Tool => "gen_ai.tool.name",
            Offer::Prompt => "gen_ai.prompt.name",
            Offer::Resource => return,
        };
        span.update_name(format!("{} {target}", method.as_str()));
        span.set_attribute(KeyValue::new(key, target.to_owned()));
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        self.recording.iter_mut().for_each(|it| it.uri = None);
        self.end("cancelled", &Secrets::default());
    }
}

fn remote(parent: &Traceparent) -> Option<SpanContext> {
    let mut parts = parent.as_str().split('-').skip(1);
    let (trace, span) =
        (TraceId::from_hex(parts.next()?).ok()?, SpanId::from_hex(parts.next()?).ok()?);
    let flags = TraceFlags::new(u8::from_str_radix(parts.next()?, 16).ok()?);
    let state = parent.state.as_ref().and_then(|it| it.parse().ok()).unwrap_or_default();
    Some(SpanContext::new(trace, span, flags, true, state))
}

fn transport(is_http: bool) -> Vec<KeyValue> {
    let transport = KeyValue::new("network.transport", if is_http { "tcp" } else { "pipe" });
    let protocol = is_http.then(|| KeyValue::new("network.protocol.name", "http"));
    [transport].into_iter().chain(protocol).collect()
}

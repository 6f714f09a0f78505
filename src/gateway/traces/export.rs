//! Sends spans to a collector as the standard `OTEL_*` variables say, from a thread of its own.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{anyhow, bail, ensure};
use opentelemetry::KeyValue;
use opentelemetry_otlp::{Protocol, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{SdkTracerProvider, SpanData, SpanExporter};

use crate::config::WebUrl;
use crate::sys::ambient::variable;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

/// `None` unless a variable asks for it.
pub(super) fn provider(lost: Arc<AtomicUsize>) -> anyhow::Result<Option<SdkTracerProvider>> {
    let (endpoint, exporters) = (setting("ENDPOINT"), variable("OTEL_TRACES_EXPORTER"));
    let is_asked = match exporters {
        Some(names) => names.split(',').any(|name| name.trim().eq_ignore_ascii_case("otlp")),
        None => endpoint.is_some(),
    };
    if !is_asked || variable("OTEL_SDK_DISABLED").is_some_and(|it| it.eq_ignore_ascii_case("true"))
    {
        return Ok(None);
    }
    let protocol = match setting("PROTOCOL").as_deref() {
        None | Some("http/protobuf") => Protocol::HttpBinary,
        Some("http/json") => Protocol::HttpJson,
        Some(other) => bail!(
            "the protocol {other:?} is not spoken; set OTEL_EXPORTER_OTLP_PROTOCOL to \
             http/protobuf, and use the collector's HTTP port, which is usually 4318"
        ),
    };
    let url = endpoint.as_deref().map(str::parse::<WebUrl>).transpose();
    ensure!(url.is_ok(), "OTEL_EXPORTER_OTLP_ENDPOINT must start with https:// or http://");
    let is_plain = url.ok().flatten().is_none_or(|url| url.0.scheme() == "http");
    let timeout = setting("TIMEOUT").and_then(|it| it.parse().ok()).map(Duration::from_millis);
    let client = reqwest::blocking::Client::builder().timeout(timeout.unwrap_or(DEFAULT_TIMEOUT));
    let client = if is_plain { client.tls_certs_only([]).no_proxy() } else { client };
    // It starts a runtime of its own, which it cannot do on ours.
    let client =
        std::thread::spawn(|| client.build()).join().map_err(|_| anyhow!("no client"))??;
    let exporter = opentelemetry_otlp::SpanExporter::builder().with_http();
    let inner = exporter.with_protocol(protocol).with_http_client(client).build()?;

    let mut resource = Resource::builder();
    let attributes = variable("OTEL_RESOURCE_ATTRIBUTES").unwrap_or_default();
    if variable("OTEL_SERVICE_NAME").is_none() && !attributes.contains("service.name") {
        let version = KeyValue::new("service.version", env!("CARGO_PKG_VERSION"));
        resource = resource.with_service_name("rappmcp").with_attribute(version);
    }
    let watched = Watched { inner, lost, is_failing: false.into() };
    Ok(Some(
        SdkTracerProvider::builder()
            .with_resource(resource.build())
            .with_batch_exporter(watched)
            .build(),
    ))
}

fn setting(name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"))
        .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

/// Says once that the collector fails, and counts what that costs.
#[derive(Debug)]
struct Watched {
    inner: opentelemetry_otlp::SpanExporter,
    lost: Arc<AtomicUsize>,
    is_failing: AtomicBool,
}

impl SpanExporter for Watched {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let spans = batch.len();
        let outcome = self.inner.export(batch).await;
        self.lost.fetch_add(if outcome.is_err() { spans } else { 0 }, Ordering::Relaxed);
        match (self.is_failing.swap(outcome.is_err(), Ordering::Relaxed), &outcome) {
            // The library's words may quote the URL, and so a key.
            (false, Err(_)) => tracing::warn!(
                "the collector does not take spans; check OTEL_EXPORTER_OTLP_ENDPOINT and its headers"
            ),
            (true, Ok(())) => tracing::info!("the collector takes spans again"),
            _ => {}
        }
        outcome
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.inner.set_resource(resource);
    }
}

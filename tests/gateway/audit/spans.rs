//! Spans cost no call, whatever the collector does. `.ci/run operators` reads them at a real one.

use std::net::TcpListener;

use serde_json::json;

use crate::support::tenants::{METRICS, Settings, clients, configure, scrape, two_tenants};
use crate::support::{Agent, Era, Project, assert_omits, eventually};

const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
const PARENT: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

#[test]
fn a_collector_that_never_answers_loses_spans_and_is_logged_once() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let project = two_tenants()
        .with_env(ENDPOINT, &format!("http://{}/secret-path", silent.local_addr().unwrap()))
        .with_env("OTEL_EXPORTER_OTLP_TIMEOUT", "100")
        .with_env("OTEL_BSP_SCHEDULE_DELAY", "10");
    configure(&project, &Settings { top: METRICS, ..<_>::default() });
    let mut gateway = project.serve_http(&[]);
    let [acme, _] = clients(&project, &gateway, Era::Modern);
    for count in 1..=2 {
        assert_eq!(acme.call_with("Echo", json!({"text": "hi"})).text(), "hi");
        let counted = format!("rappmcp_spans_lost_total {count}\n");
        eventually(&counted, || scrape(&mut gateway).contains(&counted));
    }
    assert_eq!(gateway.process.log().matches("does not take spans").count(), 1);
    assert_omits(gateway.process.log(), &["secret-path"]);
}

#[test]
fn a_tool_gets_the_gateways_span_as_its_parent_only_while_spans_are_exported() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", silent.local_addr().unwrap());
    for (name, value, is_exported, logged) in [
        ("OTEL_SERVICE_NAME", "any", true, "serving"),
        ("OTEL_SDK_DISABLED", "TRUE", false, "serving"),
        ("OTEL_TRACES_EXPORTER", "none", false, "serving"),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc", false, "http/protobuf"),
        (ENDPOINT, "collector:4318", false, "must start with"),
    ] {
        let project = Project::new().with_env(ENDPOINT, &url).with_env(name, value);
        let mut client = project.serve_dev("", [Agent::environment()]);
        let call = json!({"name": "Env", "_meta": {"traceparent": PARENT, "tracestate": "a=b"}});
        let seen = client.request("tools/call", call).structured();
        let parent = seen["TRACEPARENT"].as_str().unwrap();
        assert_eq!((&parent[..35], parent != PARENT), (&PARENT[..35], is_exported), "{name}");
        assert_eq!(seen["TRACESTATE"], "a=b");
        client.await_log(&[logged]);
    }
}

//! Prometheus metrics, whose labels no caller can multiply.

use serde_json::json;

use crate::support::tenants::*;
use crate::support::{Agent, Era, assert_mentions, assert_omits};

#[test]
fn calls_and_refusals_are_counted_under_bounded_labels() {
    let project = two_tenants();
    project.agent("agents", Agent::new("Raise", "raise ValueError('no')"));
    configure(&project, &Settings { top: METRICS, ..<_>::default() });
    let mut gateway = project.serve_http(&[]);
    let [acme, globex] = clients(&project, &gateway, Era::Legacy);
    for client in [&acme, &acme, &globex] {
        client.call_with("Echo", json!({"text": "hi"})).text();
    }
    acme.call("Raise").failure();
    for n in 0..20 {
        let name = format!("made-up\"}}\n{n}");
        acme.call(&name).assert_unknown_tool(&name);
    }
    for token in ["", "made-up", "made-up-too"] {
        gateway.client(Era::Modern, token).greeting().send().expect(401);
    }
    gateway.client(Era::Modern, &acme.token).at("/mcp/made-up/dev").greeting().send().expect(403);

    let text = scrape(&mut gateway);
    let calls: Vec<_> =
        text.lines().filter_map(|it| it.strip_prefix("rappmcp_calls_total")).collect();
    assert_eq!(
        calls,
        [
            r#"{tenant="acme",role="dev",tool="",outcome="absent"} 20"#,
            r#"{tenant="acme",role="dev",tool="Echo",outcome="ok"} 2"#,
            r#"{tenant="acme",role="dev",tool="Raise",outcome="error"} 1"#,
            r#"{tenant="globex",role="dev",tool="Echo",outcome="ok"} 1"#,
        ]
    );
    assert_mentions(
        &text,
        &[
            "rappmcp_call_duration_seconds_bucket{role=\"dev\",le=\"+Inf\"} 4\n",
            "rappmcp_call_duration_seconds_count{role=\"dev\"} 4\n",
            "rappmcp_auth_failures_total{reason=\"missing\"} 1\n",
            "rappmcp_auth_failures_total{reason=\"invalid\"} 2\n",
            "rappmcp_auth_failures_total{reason=\"forbidden\"} 1\n",
            "rappmcp_calls_running 0\n",
            "rappmcp_http_sessions 2\n",
        ],
    );
    assert_omits(&text, &["made-up"]);
    gateway.get("/metrics").expect(404);
}

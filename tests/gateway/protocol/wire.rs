//! The wire: both eras of MCP, progress, cancellation, and a stdout that holds nothing else.

use serde_json::json;

use crate::support::{Agent, Client, Era, Project, eventually, in_both_eras};

#[test]
fn the_greeting_offers_tools_that_can_change() {
    in_both_eras(|project| {
        let client = project.serve_dev("", [Agent::echo()]);
        let tools = &client.greeting["capabilities"]["tools"];
        assert_eq!(tools["listChanged"], true);
    });
}

#[test]
fn each_older_protocol_version_is_answered_in_kind() {
    let project = Project::new();
    project.agent("agents", Agent::named("Ping"));
    for version in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"] {
        let mut client = Client::start(&mut project.rappmcp(&["serve", "agents"]), Era::Legacy);
        client.initialize(version);
        assert_eq!(client.greeting["protocolVersion"], version);
        assert_eq!(client.greeting["serverInfo"]["name"], "rappmcp");
        assert_eq!(client.call("Ping").text(), "Ping");
    }
}

#[test]
fn what_depends_on_the_role_is_never_publicly_cacheable() {
    let project = Project::new().with_era(Era::Modern);
    let mut client = project.serve_dev("", [Agent::echo()]);
    let versions = client.greeting["supportedVersions"].as_array().unwrap();
    assert!(versions.contains(&json!("2026-07-28")));
    assert_eq!(client.greeting["cacheScope"], "private");
    assert_eq!(client.list()["cacheScope"], "private");
}

#[test]
fn a_modern_client_may_call_without_any_greeting() {
    let project = Project::new();
    project.agent("agents", Agent::named("Ping"));
    let mut client = Client::start(&mut project.rappmcp(&["serve", "agents"]), Era::Modern);
    assert_eq!(client.call("Ping").text(), "Ping");
}

#[test]
fn a_malformed_request_gets_an_error_and_the_connection_goes_on() {
    in_both_eras(|project| {
        let mut client = project.serve_dev("", [Agent::named("Ping")]);
        let unknown = client.request("tools/juggle", json!({}));
        assert_eq!(unknown.0["error"]["code"], -32601);
        for params in [json!({}), json!({"name": "Ping", "arguments": [1]})] {
            let reply = client.request("tools/call", params);
            assert!(reply.0["error"].is_object(), "{reply:?}");
        }
        assert_eq!(client.call("Ping").text(), "Ping");
    });
}

#[test]
fn heartbeats_rise_and_go_only_to_a_call_that_asked() {
    in_both_eras(|project| {
        let wait = "while not data('release').exists(): time.sleep(0.02)";
        let mut client = project.serve_dev("", [Agent::new("Wait", wait)]);
        let silent = client.begin_call("Wait", json!({}));
        let asking = json!({"name": "Wait", "_meta": {"progressToken": "mine"}});
        let asking = client.send("tools/call", asking);
        eventually("two heartbeats", || {
            client.list();
            client.notifications("notifications/progress").len() >= 2
        });
        std::fs::write(project.data("dev", "release"), "").unwrap();
        for id in [silent, asking] {
            assert_eq!(client.reply(id).text(), "None");
        }

        let beats = client.notifications("notifications/progress");
        assert!(beats.iter().all(|beat| beat["progressToken"] == "mine"));
        let progress = beats.iter().map(|beat| beat["progress"].as_f64().unwrap());
        assert!(progress.is_sorted_by(|a, b| a < b), "{beats:?}");
    });
}

#[test]
fn a_cancelled_call_does_no_more_work() {
    in_both_eras(|project| {
        let perform = "
            data(args['name'] + '.started').touch()
            while not data('release').exists():
                time.sleep(0.01)
            data(args['name'] + '.finished').touch()
        ";
        let mut client = project.serve_dev("", [Agent::new("Work", perform)]);
        let exists = |name: &str| project.data("dev", name).exists();
        let cancelled = client.begin_call("Work", json!({"name": "cancelled"}));
        let kept = client.begin_call("Work", json!({"name": "kept"}));
        eventually("the call runs", || exists("cancelled.started"));
        client.cancel(cancelled);
        client.await_quiet();

        std::fs::write(project.data("dev", "release"), "").unwrap();
        assert_eq!(client.reply(kept).text(), "None");
        assert!(exists("kept.finished"));
        assert!(!exists("cancelled.finished"));
    });
}

#[test]
fn logs_go_to_stderr_as_far_as_the_filter_allows() {
    let project = Project::new();
    project.agent("agents", Agent::named("Needy").on_import("import absent_package"));
    project.agent("agents", Agent::named("Ping"));
    let serve = |filter| {
        let mut command = project.rappmcp(&["serve", "agents"]);
        let mut client = Client::connect(command.env("RAPPMCP_LOG", filter), Era::Legacy);
        assert_eq!(client.call("Ping").text(), "Ping");
        client
    };
    let mut silenced = serve("off");
    serve("trace").await_log(&["needy_agent.py"]);
    assert_eq!(silenced.log(), "");
}

#[test]
fn the_gateway_exits_cleanly_when_a_listening_client_leaves() {
    in_both_eras(|project| {
        let mut client = project.serve_dev("", [Agent::echo()]);
        client.watch_list();
        client.close_stdin();
        assert_eq!(client.exit_code(), Some(0));
    });
}

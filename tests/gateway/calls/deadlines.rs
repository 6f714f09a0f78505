//! A call gets exactly the time that its role allows.

use serde_json::json;

use crate::support::{Agent, Project, assert_mentions, assert_mentions_number, in_both_modes};

fn allowance(name: &str) -> Agent {
    Agent::new(name, "return float(os.environ['RAPPMCP_CALL_TIMEOUT'])")
}

/// A parent-death signal follows the thread that spawned the child, and idle threads retire.
#[test]
fn a_long_call_on_an_idle_gateway_finishes() {
    in_both_modes(|project| {
        let mut client = project.serve_dev("", [Agent::sleeper("Nap")]);
        let reply = client.call_with("Nap", json!({"seconds": 30}));
        assert_eq!(reply.text(), "rested");
    });
}

#[test]
fn the_same_agent_is_stopped_in_one_role_and_finishes_in_another() {
    in_both_modes(|project| {
        project.agent("agents", Agent::sleeper("Nap"));
        project.config(
            r#"
            [roles.hasty]
            folders = ["agents"]
            timeout = 1

            [roles.patient]
            folders = ["agents"]
            timeout = "5s"
            "#,
        );
        let (mut hasty, mut patient) = (project.serve("hasty"), project.serve("patient"));
        let finishing = patient.begin_call("Nap", json!({"seconds": 3}));

        let message = hasty.call_with("Nap", json!({"seconds": 3})).failure();
        assert_mentions(&message, &["Nap", "part of its work"]);
        assert_mentions_number(&message, 1);
        assert_eq!(patient.reply(finishing).text(), "rested");
        let next = hasty.call_with("Nap", json!({"seconds": 0}));
        assert_eq!(next.text(), "rested");
    });
}

#[test]
fn the_longest_matching_pattern_sets_a_tools_timeout() {
    let project = Project::new();
    let settings = r#"
        timeout = 40
        timeouts = { "Test*" = "10m", "TestUnit*" = 50, "T*" = 60 }
    "#;
    let names = ["Build", "Tidy", "TestAll", "TestUnits"];
    let mut client = project.serve_dev(settings, names.map(allowance));
    let allowed = names.map(|name| client.call(name).text());
    assert_eq!(allowed, ["40.0", "60.0", "600.0", "50.0"]);
}

#[test]
fn a_tools_own_timeout_is_enforced() {
    let project = Project::new();
    let agents = ["Brief", "Other"].map(Agent::sleeper);
    let mut client = project.serve_dev("timeouts = { Brief = 0.3 }", agents);
    let other = client.begin_call("Other", json!({"seconds": 0.6}));
    let brief = client.call_with("Brief", json!({"seconds": 600}));
    assert_mentions(&brief.failure(), &["Brief"]);
    assert_eq!(client.reply(other).text(), "rested");
}

#[test]
fn the_timeout_flag_caps_a_roles_timeout_and_never_raises_it() {
    let project = Project::new();
    let agents = ["Long", "Short", "Usual"].map(allowance);
    let mut uncapped = project.serve_dev("timeouts = { Long = 900, Short = 20 }", agents);
    assert_eq!(uncapped.call("Usual").text(), "120.0");
    assert_eq!(uncapped.call("Long").text(), "900.0");

    let serve = ["serve", "--config=rappmcp.toml", "--role=dev", "--timeout=30"];
    let mut capped = project.connect(&serve);
    let allowed = ["Long", "Short", "Usual"].map(|name| capped.call(name).text());
    assert_eq!(allowed, ["30.0", "20.0", "30.0"]);
}

#[test]
fn heartbeats_do_not_extend_the_deadline() {
    let project = Project::new();
    let mut client = project.serve_dev("timeout = 3", [Agent::sleeper("Nap")]);
    let call = json!({"name": "Nap", "arguments": {"seconds": 600}, "_meta": {"progressToken": 7}});
    assert_mentions_number(&client.request("tools/call", call).failure(), 3);
    assert_eq!(client.notifications("notifications/progress")[0]["progressToken"], 7);
}

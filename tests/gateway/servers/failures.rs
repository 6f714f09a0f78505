//! A server that is slow, dead or talks nonsense costs only its own tools, and comes back.

use serde_json::{Value, json};

use crate::support::upstream::*;
use crate::support::{Agent, Client, Era, Project, assert_mentions};

const MESSAGE_LIMIT: usize = 16 << 20;

/// Serves `up` beside the agent `Echo` and a sound server, whose tool is `other`.
fn serve_with_others(project: &Project, up: &StandIn, of_up: &str, of_role: &str) -> Client {
    project.agent("agents", Agent::echo());
    let sound = StandIn::command(project, "sound", Era::Legacy);
    sound.offer(&["other"]);
    let role = role("dev", &["up", "sound"], &format!("folders = ['agents']\n{of_role}"));
    project.config(&(up.table(of_up) + &sound.table("") + &role));
    project.serve("dev")
}

#[track_caller]
fn assert_others_work(client: &mut Client) {
    assert_eq!(client.call_with("Echo", json!({"text": "here"})).text(), "here");
    assert_eq!(client.call("other").text(), "sound other");
}

#[test]
fn the_tools_of_a_server_that_is_slow_to_start_arrive_as_a_list_change() {
    let project = Project::new().with_env("RAPPMCP_SCAN_TIMEOUT", "0.3");
    let up = StandIn::command(&project, "up", Era::Legacy);
    up.script(json!({"start": "wait"}));
    let mut client = serve(&project, &up, "workspace = ['list_files']");
    assert_eq!(client.names(), ["list_files"]);
    up.script(json!({}));
    assert_eq!(client.awaited_list_changes(), 1);
    assert_eq!(client.names(), ["list_files", "act"]);
    assert_eq!(up.events("start").len(), 1);
}

#[test]
fn an_older_server_that_exits_on_a_modern_greeting_is_served() {
    let project = Project::new();
    let up = StandIn::command(&project, "up", Era::Legacy);
    up.script(json!({"fragile": true}));
    assert_eq!(serve(&project, &up, "").call("act").text(), "up act");
}

#[test]
fn a_call_to_another_tool_does_not_wait_for_a_server_that_is_starting() {
    // Longer than a test waits for any answer.
    let project = Project::new().with_env("RAPPMCP_SCAN_TIMEOUT", "600");
    let up = StandIn::command(&project, "up", Era::Legacy);
    up.script(json!({"start": "wait"}));
    let mut client = serve_with_others(&project, &up, "", "");
    let listing = client.send("tools/list", json!({}));
    assert_others_work(&mut client);
    up.script(json!({}));
    assert_eq!(client.reply(listing).result()["tools"][1]["name"], "act");
}

#[test]
fn a_server_that_has_never_started_has_no_tools_until_it_does() {
    let project = Project::new();
    let [exits, hangs, closed] =
        [("exits", "exit"), ("hangs", "wait"), ("closed", "wait")].map(|(name, start)| {
            let server = StandIn::command(&project, name, Era::Legacy);
            server.script(json!({"start": start}));
            server
        });
    let closed = closed.on_http();
    let tables = exits.table("") + &hangs.table("start_timeout = 1") + &closed.table("");
    let missing = "[servers.missing]\ncommand = ['no-such-server']\n";
    let role = role("dev", &["exits", "hangs", "closed", "missing"], "workspace = ['list_files']");
    project.config(&(tables + missing + &role));
    let mut client = project.serve("dev");
    assert_eq!(client.names(), ["list_files"]);
    client.call("list_files").text();
    client.call("act").assert_unknown_tool("act");
    client.await_log(&["scripted to exit", "start_timeout", "refused", "no-such-server"]);

    for (server, tool) in [(&exits, "a"), (&hangs, "b"), (&closed, "c")] {
        server.offer(&[tool]);
    }
    client.await_names(&["list_files", "a", "b", "c"]);
    assert_eq!(client.call("c").text(), "closed c");
}

#[test]
fn the_pause_between_attempts_grows() {
    let project = Project::new();
    let up = StandIn::command(&project, "up", Era::Modern).on_http();
    up.script(json!({"drop": true}));
    let _client = serve(&project, &up, "");
    let attempts = up.await_events("http", 4);
    let time = |index: usize| attempts[index]["time"].as_f64().unwrap();
    // Only lower bounds, which a busy machine cannot break.
    assert!(time(2) - time(1) >= 0.25 && time(3) - time(2) >= 0.5, "{attempts:#?}");
}

#[test]
fn a_call_that_is_cut_short_arrives_once_and_the_server_comes_back() {
    with_every_kind(|project, up| {
        let mut client = serve_with_others(project, up, "", "");
        let endings = match up.url() {
            Some(_) => vec![
                json!({"status": 500}),
                json!({"status": 200}),
                json!({"progress": "begun", "drop": true}),
                json!({"drop": true}),
            ],
            None => vec![json!({"exit": 0})],
        };
        for ending in &endings {
            await_recovery(&mut client);
            let call = json!({"name": "act", "arguments": ending, "_meta": {"progressToken": 1}});
            assert_mentions(&client.request("tools/call", call).failure(), &[MAY_HAVE_RUN]);
        }
        await_recovery(&mut client);

        up.script(json!({"start": "exit", "drop": true}));
        let last = if up.url().is_some() { json!({}) } else { json!({"exit": 7}) };
        client.call_with("act", last).failure();
        let refused = json!({"while": "down"});
        assert_mentions(&client.call_with("act", refused.clone()).failure(), &["`up`"]);
        assert_eq!(client.names(), ["Echo", "act", "other"]);
        assert_others_work(&mut client);

        up.offer(&["act", "new"]);
        client.await_names(&["Echo", "act", "new", "other"]);
        assert_eq!(client.call("new").text(), "up new");
        assert_eq!(up.arrivals(&refused), 0);
        for ending in &endings {
            assert_eq!(up.arrivals(ending), 1, "{ending}");
        }
    });
}

#[test]
fn after_a_timeout_a_server_is_replaced_only_if_it_no_longer_answers() {
    let project = Project::new();
    let up = StandIn::command(&project, "up", Era::Modern);
    up.offer(&["act", "slow"]);
    let mut client = serve_with_others(&project, &up, "start_timeout = 2", "timeouts.slow = 0.3");
    await_recovery(&mut client);
    let pid = client.call_with("act", json!({"pid": true})).text();
    let lists = up.events("tools/list").len();
    client.call_with("slow", json!({"hold": "late"})).failure();
    up.await_events("tools/list", lists + 1);
    assert_eq!(client.call_with("act", json!({"pid": true})).text(), pid);

    let (starts, wedge) = (up.events("start").len(), json!({"wedge": true}));
    client.call_with("slow", wedge.clone()).failure();
    assert_others_work(&mut client);
    up.await_events("start", starts + 1);
    await_recovery(&mut client);
    assert_eq!(up.arrivals(&wedge), 1);
    #[cfg(target_os = "linux")]
    crate::support::eventually("the old one ends", || {
        !crate::support::processes::is_running(pid.parse().unwrap())
    });
}

#[test]
fn nonsense_costs_only_the_line_the_tool_or_the_call() {
    with_every_kind(|project, up| {
        let unusable = [
            json!(7),
            json!({"description": "no name", "inputSchema": {"type": "object"}}),
            json!({"name": "text_schema", "inputSchema": "none"}),
            tool(&"long".repeat(20)),
        ];
        up.script(json!({"tools": ([&unusable[..], &[tool("act"), tool("act"), tool("a.b/c")]].concat())}));
        let mut client = serve(project, up, "");
        assert_eq!(client.names(), ["act", "a_b_c"]);
        assert_eq!(client.call("a_b_c").text(), "up a.b/c");
        client.await_log(&["text_schema", "longlong"]);

        let lines = [
            "Listening on stdio",
            "\u{ff}\u{fe}\u{0}",
            "{\"jsonrpc\":",
            "[1, 2]",
            "{}",
            r#"{"jsonrpc":"2.0","method":"notifications/unheard_of"}"#,
            r#"{"jsonrpc":"2.0","method":"notifications/progress","params":7}"#,
            r#"{"jsonrpc":"2.0","id":"asking","method":"roots/list"}"#,
            &"[".repeat(5000),
        ];
        assert_eq!(client.call_with("act", json!({"lines": lines})).text(), "up act");

        if up.url().is_none() {
            let stray = r#"{"jsonrpc":"2.0","id":987654,"result":{"content":[]}}"#;
            assert_eq!(client.call_with("act", json!({"lines": [stray]})).text(), "up act");
        }

        let held = up.hold(&mut client, "bystander");
        let asking = json!({"resultType": "input_required"});
        for result in
            [json!(7), json!({"content": "text"}), json!({"content": [{"type": "smell"}]}), asking]
        {
            let arguments = giving(result);
            client.call_with("act", arguments.clone()).failure();
            assert_eq!(up.arrivals(&arguments), 1, "{arguments}");
        }
        up.script(json!({"release": "bystander"}));
        assert_eq!(client.reply(held).text(), "up act");
        assert_eq!(up.events("start").len(), 1);
    });
}

#[test]
fn a_message_past_the_limit_fails_its_call() {
    for on_http in [false, true] {
        let project = Project::new();
        let up = StandIn::command(&project, "up", Era::Legacy);
        let up = if on_http { up.on_http() } else { up };
        let mut client = serve(&project, &up, "max_output = 100");
        let within = client.call_with("act", json!({"size": MESSAGE_LIMIT - 1000})).text();
        assert_mentions(&within, &["xxx", "cut"]);
        let past = json!({"size": MESSAGE_LIMIT + 1});
        assert_mentions(&client.call_with("act", past.clone()).failure(), &["16 MiB"]);
        await_recovery(&mut client);
        assert_eq!(up.arrivals(&past), 1);
    }
}

#[test]
fn a_flood_of_notices_or_of_standard_error_stops_nothing() {
    let project = Project::new();
    let up = StandIn::command(&project, "up", Era::Legacy);
    let mut client = serve_with_others(&project, &up, "", "");
    client.list();
    let steps = json!({"stderr": ["noise\n", 20_000], "flood": 2000});
    let call = json!({"name": "act", "arguments": steps, "_meta": {"progressToken": 1}});
    let flood = client.send("tools/call", call);
    assert_others_work(&mut client);
    assert_eq!(client.reply(flood).text(), "up act");
    client.call_with("act", json!({"stderr": ["one endless line", 200_000]})).text();

    assert_eq!(client.list_changes(), 0, "the list is as it was");
    assert_eq!(client.notifications("notifications/message"), [] as [Value; 0]);
    let lists = up.events("tools/list").len();
    assert!(lists < 1000, "{lists} lists for 2000 notices");
    assert_eq!(up.events("start").len(), 1);
}

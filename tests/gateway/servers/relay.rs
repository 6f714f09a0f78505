//! What passes between a client and a server behind its role, and what does not.

use serde_json::{Value, json};

use crate::support::upstream::*;
use crate::support::{Agent, Era, Project, assert_mentions, assert_omits, eventually};

const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";

fn text(words: &str) -> Value {
    json!({"type": "text", "text": words})
}

fn image(data: &str) -> Value {
    json!({"type": "image", "data": data, "mimeType": "image/png"})
}

#[test]
fn definitions_and_results_are_relayed_and_the_rest_of_a_server_is_not() {
    with_every_kind(|project, up| {
        let described = json!({
            "name": "act", "title": "Act", "description": "Acts, 日本語",
            "inputSchema": {"type": "object", "properties": {"n": {"type": "integer"}}},
            "outputSchema": {"type": "object", "properties": {"n": {"type": "integer"}}},
            "annotations": {"readOnlyHint": false, "destructiveHint": true, "openWorldHint": false},
        });
        let listed = json!([described, tool("b"), tool("c"), tool("d"), tool("e")]);
        up.script(json!({"tools": listed, "page": 2}));
        let mut client = serve(project, up, "");
        assert_eq!(client.names(), ["act", "b", "c", "d", "e"]);
        let served = client.tool("act");
        for (key, value) in described.as_object().unwrap() {
            assert_eq!(&served[key], value, "{key}");
        }
        assert_eq!(client.call("e").text(), "up e");

        let content = json!([
            {"type": "text", "text": "日本\n語", "annotations": {"audience": ["user"]}},
            image("AAEC"),
            {"type": "audio", "data": "AwQF", "mimeType": "audio/wav"},
            {"type": "resource", "resource": {"uri": "memo:a", "mimeType": "text/x", "text": "a"}},
            {"type": "resource", "resource": {"uri": "memo:b", "mimeType": "a/b", "blob": "Bgc="}},
            {"type": "resource_link", "uri": "memo:c", "name": "c"},
        ]);
        let structured = json!({"n": u64::MAX, "list": [null, 1.5]});
        for failed in [false, true] {
            let result =
                json!({"content": content, "structuredContent": structured, "isError": failed});
            let reply = client.call_with("act", giving(result));
            assert_eq!(reply.result()["content"], content);
            assert_eq!(reply.structured(), structured);
            assert_eq!(reply.result()["isError"] == true, failed);
        }
        let error = json!({"answer": {"error": {"code": -32000, "message": "out of paper"}}});
        assert_mentions(&client.call_with("b", error).failure(), &["out of paper"]);

        let meta = json!({"traceparent": format!("00-{TRACE}-b7ad6b7169203331-01")});
        client.request("tools/call", json!({"name": "b", "_meta": meta})).text();
        let traced = up.events("tools/call").pop().unwrap();
        assert_mentions(&traced["params"]["_meta"]["traceparent"].to_string(), &[TRACE]);

        let log = json!({"level": "error", "data": "logged"});
        let log = json!({"jsonrpc": "2.0", "method": "notifications/message", "params": log});
        client.call_with("b", json!({"lines": [log.to_string()]})).text();
        assert_eq!(client.notifications("notifications/message"), [] as [Value; 0]);
        assert_omits(&client.greeting.to_string(), &["own instructions", "prompts", "resources"]);
        let declared = match up.events("initialize").pop() {
            Some(handshake) => handshake["params"]["capabilities"].clone(),
            None => traced["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"].clone(),
        };
        assert!(declared.is_object(), "{traced}");
        assert_omits(&declared.to_string(), &["sampling", "roots", "elicitation"]);
    });
}

#[test]
fn progress_cancellation_and_list_changes_are_relayed() {
    with_every_kind(|project, up| {
        let mut client = serve(project, up, "");
        client.watch_list();

        let mut begin = |label: &str| {
            let arguments = json!({"progress": format!("half of {label}"), "hold": label});
            let meta = json!({"progressToken": label});
            client.send("tools/call", json!({"name": "act", "arguments": arguments, "_meta": meta}))
        };
        let (kept, given_up) = (begin("kept"), begin("given up"));
        let mut reports = Vec::new();
        eventually("both report progress", || {
            client.list();
            reports = client.notifications("notifications/progress");
            reports.retain(|report| report["message"].to_string().contains("half of"));
            reports.len() == 2
        });
        for report in reports {
            let label = report["progressToken"].as_str().unwrap();
            assert_eq!(report["message"], format!("half of {label}"));
            assert_eq!(
                [&report["progress"], &report["total"]].map(Value::as_f64),
                [1., 4.].map(Some)
            );
        }
        client.cancel(given_up);
        assert_eq!(up.await_events("cancelled", 1)[0]["label"], "given up");
        up.script(json!({"release": "kept"}));
        assert_eq!(client.reply(kept).text(), "up act");

        up.await_events("listening", 1);
        up.offer(&["added"]);
        client.call_with("act", json!({"changed": true})).text();
        assert_eq!(client.awaited_list_changes(), 1);
        assert_eq!(client.call("added").text(), "up added");
        client.call("act").assert_unknown_tool("act");
        assert_eq!(client.names(), ["added"]);
        assert_eq!((up.events("start").len(), up.events("cancelled").len()), (1, 1));
    });
}

#[test]
fn the_first_source_keeps_a_name_and_a_prefix_avoids_the_clash() {
    let project = Project::new();
    project.agent("agents", Agent::named("Mine"));
    let servers = ["a", "b", "c"].map(|name| StandIn::command(&project, name, Era::Legacy));
    servers.iter().for_each(|server| server.offer(&["Mine", "read_file", "act"]));
    let tables = servers[0].table("") + &servers[1].table("") + &servers[2].table("prefix = 'c_'");
    let settings = "folders = ['agents']\nworkspace = ['read_file']\ndeny = ['c_read*']";
    project.config(&(tables + &role("dev", &["b", "a", "c"], settings)));
    project.write_bytes("note", "built in");

    let mut client = project.serve("dev");
    let mut names = client.names();
    assert_eq!(names.split_off(2), ["act", "c_Mine", "c_act"]);
    for (tool, answer) in [("Mine", "Mine"), ("act", "b act"), ("c_Mine", "c Mine")] {
        assert_eq!(client.call(tool).text(), answer);
    }
    assert_mentions(&client.call_with("read_file", json!({"path": "note"})).text(), &["built in"]);
    assert_eq!(servers.each_ref().map(|server| server.calls().len()), [0, 1, 1]);
    assert_mentions(&project.tools_of("dev").stderr, &["Mine", "read_file", "act", "`a`"]);
}

#[test]
fn a_result_past_max_output_is_cut_and_says_so() {
    let project = Project::new();
    let up = StandIn::command(&project, "up", Era::Modern);
    let mut typed = tool("typed");
    typed["outputSchema"] = json!({"type": "object"});
    up.script(json!({"tools": [tool("act"), typed]}));
    let mut client = serve(&project, &up, "max_output = 1000");
    let (small, large) = ("A".repeat(400), "A".repeat(4000));

    assert_eq!(client.call_with("act", json!({"size": 900})).text(), "x".repeat(900));
    let cut = client.call_with("act", giving(json!({"content": [text(&"語".repeat(900))]}))).text();
    assert!((300..=333).contains(&cut.matches('語').count()), "{cut}");
    assert_mentions(&cut, &["cut"]);
    assert_omits(&cut, &["\u{fffd}"]);

    let pictured = |data| json!([text("hi"), image(data)]);
    let reply = client.call_with("act", giving(json!({"content": pictured(&small)})));
    assert_eq!(reply.result()["content"], pictured(&small));
    let reply = client.call_with("act", giving(json!({"content": pictured(&large)})));
    assert_mentions(&reply.text(), &["hi", "image", "max_output"]);
    assert_omits(&reply.0.to_string(), &["AAAA"]);

    let holding = |data| giving(json!({"content": [text("hi")], "structuredContent": {"a": data}}));
    assert_eq!(client.call_with("typed", holding(&small)).structured(), json!({"a": small}));
    let reply = client.call_with("act", holding(&large));
    assert_mentions(&reply.text(), &["hi", "max_output"]);
    assert_eq!(reply.result().get("structuredContent"), None);
    assert_mentions(&client.call_with("typed", holding(&large)).failure(), &["max_output"]);
}

#[test]
fn a_server_may_list_ten_thousand_tools() {
    let project = Project::new();
    let up = StandIn::command(&project, "up", Era::Legacy);
    project.config(&(up.table("") + &role("dev", &["up"], "tools = ['t9999']")));
    let listing = |count| {
        let tools: Value = (0..count).map(|number| tool(&format!("t{number}"))).collect();
        up.script(json!({"tools": tools, "page": 4000}));
        project.tools_of("dev")
    };
    assert_eq!(listing(10_000).names(), ["t9999"]);
    assert_mentions(&listing(10_001).stderr.replace(',', ""), &["10000 tools"]);
}

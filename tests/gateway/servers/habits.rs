//! Servers as they really behave, which the official clients forgive.

use serde_json::{Value, json};

use crate::support::upstream::*;
use crate::support::{Client, Era, Project, assert_mentions, assert_omits, eventually};

fn refusing(code: i64, message: &str, data: Value) -> Value {
    json!({"answer": {"error": {"code": code, "message": message, "data": data}}})
}

fn taking(name: &str, schema: Value) -> Value {
    json!({"name": name, "inputSchema": schema})
}

fn with_property(name: &str, property: Value) -> Value {
    let dialect = "http://json-schema.org/draft-07/schema#";
    taking(name, json!({"$schema": dialect, "type": "object", "properties": {"x": property}}))
}

#[test]
fn a_server_is_initialized_however_it_declines_the_modern_greeting() {
    let older = json!(["2025-11-25", "2025-06-18"]);
    let as_json = json!({"Content-Type": "application/json"});
    let sessionless =
        r#"{"jsonrpc":"2.0","error":{"code":-32000,"message":"No session"},"id":null}"#;
    let on_both = [
        // The Go SDK.
        giving(json!({"supportedVersions": older, "capabilities": {"tools": {}}})),
        refusing(-32022, "Unsupported protocol version", json!({"supported": older})),
        refusing(-32600, "method is invalid during session initialization", Value::Null),
        giving(json!({})),
    ];
    let on_http = [
        // The Java SDK.
        json!({"http": [500, "Missing handler for request type: server/discover", {}]}),
        json!({"http": [400, sessionless, as_json]}),
        json!({"http": [403, "<html>Blocked</html>", {"Content-Type": "text/html"}]}),
        json!({"http": [405, "", {}]}),
        json!({"http": [202, "", {}]}),
    ];
    let on_stdio = [json!({"nothing": true})];
    for (is_on_http, own) in [(true, &on_http[..]), (false, &on_stdio)] {
        let project = Project::new();
        let up = StandIn::command(&project, "up", Era::Legacy);
        let up = if is_on_http { up.on_http() } else { up };
        for greeting in on_both.iter().chain(own) {
            up.script(json!({"answers": {"server/discover": greeting}}));
            assert_eq!(serve(&project, &up, "").call("act").text(), "up act", "{greeting}");
        }
    }
}

#[test]
fn a_server_that_has_restarted_fails_one_call_at_once_and_gets_a_new_session() {
    let project = Project::new();
    let up = StandIn::command(&project, "up", Era::Legacy).on_http();
    let body = r#"{"jsonrpc":"2.0","error":{"code":-32000,"message":"Not initialized"},"id":null}"#;
    up.script(json!({"stale": [400, body, {"Content-Type": "application/json"}]}));
    // A call that waited for this would outlast the test.
    let mut client = serve(&project, &up, "timeout = '1h'");
    client.call_with("act", json!({"forget": true})).text();
    assert_mentions(&client.call("act").failure(), &["400", "try again"]);
    assert_eq!(client.call("act").text(), "up act");
    assert_eq!(up.events("initialize").len(), 2);
}

#[test]
fn an_odd_reply_gives_its_text_or_an_error_and_never_a_wait() {
    with_every_kind(|project, up| {
        let mut client = serve(project, up, "timeout = '1h'");
        let mut replying = |reply: &str| client.call_with("act", json!({"raw": reply}));
        let saying =
            |text: &str| format!(r#""result":{{"content":[{{"type":"text","text":"{text}"}}]}}"#);
        let result = saying("fine");
        for (reply, text) in [
            (format!(r#"{{"jsonrpc":"2.0","id":ID,{}}}"#, saying(r"cut \ud83d")), "cut \u{fffd}"),
            (format!(r#"{{"jsonrpc":"2.0","id":ID,{}}}"#, saying("a\tb")), "a\tb"),
            (format!(r#"{{"jsonrpc":"2.0","id":"ID",{result}}}"#), "fine"),
            (format!(r#"{{"jsonrpc":"2.0","id":ID.0,{result},"error":null}}"#), "fine"),
            (format!(r#"{{"id":ID,{result}}}"#), "fine"),
            (format!(r#"[{{"jsonrpc":"2.0","id":ID,{result}}}]"#), "fine"),
            (format!(r#"loading...{{"jsonrpc":"2.0","id":ID,{result}}}"#), "fine"),
        ] {
            assert_eq!(replying(&reply).text(), text, "{reply}");
        }
        let numbers = r#"{"jsonrpc":"2.0","id":ID,"result":{"structuredContent":{"a":[NaN,-Infinity,"NaN"]}}}"#;
        assert_eq!(replying(numbers).structured(), json!({"a": [null, null, "NaN"]}));

        let deep = format!(
            r#"{{"jsonrpc":"2.0","id":ID,"result":{}{}}}"#,
            "[".repeat(500),
            "]".repeat(500)
        );
        for reply in [
            r#"{"jsonrpc":"2.0","id":ID}"#,
            r#"{"jsonrpc":"2.0","id":ID,"result":null}"#,
            r#"{"jsonrpc":"2.0","id":ID,"error":"plain words"}"#,
            r#"{"jsonrpc":"2.0","id":ID,"result":{"content":[{"type":"te"#,
            r#"{"jsonrpc":"2.0","id":ID,"result":{"resultType":"task","taskId":"1"}}"#,
            r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"Parse error"}}"#,
            r#"{"jsonrpc":"2.0","id":987654,"result":{"content":[]}}"#,
            "{'jsonrpc': '2.0', 'id': ID, 'result': {}}",
            r#"{"id":ID}"#,
            &deep,
        ] {
            replying(reply).failure();
        }
        assert_eq!(client.call("act").text(), "up act");
    });
}

#[test]
fn a_reply_that_is_never_closed_is_taken_once_the_server_falls_silent() {
    with_every_kind(|project, up| {
        let mut client = serve(project, up, "timeout = '1h'");
        let result =
            r#"{"jsonrpc":"2.0","id":ID,"result":{"content":[{"type":"text","text":"fine"}]}}"#;
        let mut replying = |status: u16, kind: &str, body: &str| {
            client.call_with("act", json!({"unended": [status, kind, body]}))
        };
        assert_eq!(replying(200, "application/json", result).text(), "fine");
        if up.url().is_some() {
            let events = "text/event-stream";
            assert_eq!(replying(200, events, &format!("data: {result}\n")).text(), "fine");
            replying(200, events, "event: error\ndata: oops\n\n").failure();
            assert_mentions(&replying(500, "text/html", "<html>").failure(), &["500"]);
        }
    });
}

#[test]
fn a_status_that_is_about_one_call_costs_only_that_call() {
    let project = Project::new();
    let up = StandIn::command(&project, "up", Era::Legacy).on_http();
    let mut client = serve(&project, &up, "");
    let missing = r#"{"jsonrpc":"2.0","id":ID,"error":{"code":-32602,"message":"no such issue"}}"#;
    for (reply, why) in [
        (json!([404, missing, {"Content-Type": "application/json"}]), "no such issue"),
        (json!([503, "", {"Retry-After": "600"}]), "503"),
    ] {
        assert_mentions(&client.call_with("act", json!({"http": reply})).failure(), &[why]);
        assert_eq!(client.call("act").text(), "up act");
    }
    assert_eq!((up.calls().len(), up.events("initialize").len()), (4, 1));
}

#[test]
fn a_server_that_asks_for_a_pause_gets_it_and_keeps_its_session() {
    let project = Project::new();
    let up = StandIn::command(&project, "up", Era::Legacy).on_http();
    let mut client = serve(&project, &up, "timeout = 30");
    assert_eq!(client.call_with("act", json!({"pause": 2})).text(), "up act");
    let time = |event: &Value| event["time"].as_f64().unwrap();
    let [refused, again] =
        <[Value; 2]>::try_from(up.events("tools/call")).unwrap().map(|it| time(&it));
    assert!(again - refused >= 2.0);
    let is_early = |request: &&Value| (refused + 0.5..refused + 2.0).contains(&time(request));
    assert_eq!(up.events("http").iter().find(is_early), None);

    let longer = json!({"http": [429, "", {"Retry-After": "600"}]});
    assert_mentions(&client.call_with("act", longer).failure(), &["pause", "600 s"]);
    assert_mentions(&client.call("act").failure(), &["pause"]);
    assert_eq!(client.names(), ["act"]);
    assert_eq!(["tools/call", "initialize", "goodbye"].map(|it| up.events(it).len()), [3, 1, 0]);
}

#[test]
fn a_load_balancers_cookie_is_kept_and_an_empty_cursor_is_followed() {
    let project = Project::new();
    let up = StandIn::command(&project, "up", Era::Legacy).on_http();
    let listed = tools(&["a", "b", "c"]);
    up.script(json!({"tools": listed, "page": 1, "cursors": ["", "x"], "cookie": "route=7"}));
    let mut client = serve(&project, &up, "");
    assert_eq!(client.names(), ["a", "b", "c"]);
    assert_eq!(client.call("c").text(), "up c");

    // Others end their list so, and would give the first page for ever.
    let only = giving(json!({"tools": tools(&["only"]), "nextCursor": ""}));
    up.script(json!({"answers": {"tools/list": only}}));
    assert_eq!(project.tools_of("dev").names(), ["only"]);
}

#[test]
fn a_schema_in_another_dialect_still_lets_its_tool_be_called() {
    let project = Project::new();
    let up = StandIn::command(&project, "up", Era::Legacy);
    let number = json!({"type": "number", "minimum": 0, "exclusiveMinimum": true});
    let pair = json!({"type": "array", "items": [{"type": "string"}, {"type": "integer"}]});
    let cases = [
        (json!({"type": "string", "pattern": r"^[\w-\.]+$"}), json!("a-b.c"), json!(7)),
        (json!({"type": "string", "pattern": "(?P<n>["}), json!("any"), json!(7)),
        (number, json!(1), json!(-1)),
        (pair, json!(["a", 1]), json!({})),
        (json!({"type": "string", "format": "uri"}), json!("https://example.org/Köln"), json!([])),
        (
            json!({"type": "object", "properties": {"a": {"$ref": "#/$defs/gone"}}}),
            json!({"a": 1}),
            json!(7),
        ),
        (
            json!({"type": "object", "properties": {"$gt": {"type": "integer"}}}),
            json!({"$gt": 1}),
            json!({"$gt": []}),
        ),
    ];
    let in_each_dialect = cases.iter().enumerate().flat_map(|(index, (property, ..))| {
        let undeclared = json!({"type": "object", "properties": {"x": property}});
        [
            with_property(&format!("old{index}"), property.clone()),
            taking(&format!("new{index}"), undeclared),
        ]
    });
    up.script(json!({"tools": Value::from_iter(in_each_dialect)}));
    let mut client = serve(&project, &up, "");
    for (index, (_, fitting, unfit)) in cases.iter().enumerate() {
        for name in [format!("old{index}"), format!("new{index}")] {
            assert_eq!(client.call_with(&name, json!({"x": fitting})).text(), format!("up {name}"));
            client.call_with(&name, json!({"x": [unfit, {}]})).failure();
        }
    }
    assert_eq!(up.calls().len(), 2 * cases.len());
}

#[test]
fn branches_at_a_schemas_root_are_one_object_for_clients_that_need_it_and_are_checked_whole() {
    let project = Project::new();
    let up = StandIn::command(&project, "up", Era::Modern);
    let by = |name: &str| json!({"properties": {name: {"type": "string"}}, "required": [name]});
    up.script(json!({"tools": [taking("find", json!({"anyOf": [by("id"), by("title")]}))]}));
    let mut client = serve(&project, &up, "");
    let schema = client.tool("find")["inputSchema"].clone();
    assert_eq!(
        schema["properties"],
        json!({"id": {"type": "string"}, "title": {"type": "string"}})
    );
    assert_eq!(schema.get("anyOf"), None);
    assert_eq!(client.call_with("find", json!({"title": "a"})).text(), "up find");
    client.call("find").failure();
    assert_eq!(up.calls().len(), 1);

    for (name, is_whole) in [("any", true), ("claude-code", false), ("codex-mcp-client", false)] {
        let serve = ["serve", "--config", "rappmcp.toml", "--role", "dev"];
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientInfo": {"name": name, "version": "1"},
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        let mut client = Client::start(&mut project.rappmcp(&serve), Era::Legacy);
        let listed = client.request("tools/list", json!({"_meta": meta}));
        assert_eq!(listed.result()["tools"][0]["inputSchema"]["anyOf"].is_array(), is_whole);
    }
}

#[test]
fn marks_and_icons_are_relayed_and_a_tool_that_is_only_a_task_is_withheld() {
    let project = Project::new().with_era(Era::Modern);
    let up = StandIn::command(&project, "up", Era::Modern);
    let [mut marked, mut task, mut either] = ["act", "task", "either"].map(tool);
    marked["_meta"] = json!({"ui": {"visibility": ["app"]}, "example.com/needsUser": true});
    marked["icons"] = json!([{"src": "data:image/png;base64,AAEC", "mimeType": "image/png"}]);
    task["execution"] = json!({"taskSupport": "required"});
    either["execution"] = json!({"taskSupport": "optional"});
    up.script(json!({"tools": [marked, task, either]}));
    let mut client = serve(&project, &up, "");
    assert_eq!(client.names(), ["act", "either"]);
    client.await_log(&["\"task\"", "only as a task"]);
    project.run(&["check", "--config", "rappmcp.toml", "--strict"]).strict_success();
    let served = client.tool("act");
    assert_eq!([&served["_meta"], &served["icons"]], [&marked["_meta"], &marked["icons"]]);

    let list = giving(json!({"content": [], "structuredContent": [1, 2]}));
    assert_eq!(client.call_with("act", list).structured(), json!([1, 2]));
    assert_eq!(client.call_with("act", json!({"rounds": 2})).text(), "up act");
    assert_mentions(&client.call_with("act", json!({"rounds": 99})).failure(), &["keeps wanting"]);
}

#[test]
fn a_server_that_is_slow_to_start_is_listed_from_the_last_run() {
    let project = Project::new().with_env("RAPPMCP_SCAN_TIMEOUT", "2");
    let up = StandIn::command(&project, "up", Era::Legacy);
    let mut first = serve(&project, &up, "");
    first.await_names(&["act"]);
    eventually("the list is kept", || {
        up.script(json!({"start": "wait"}));
        project.serve("dev").names() == ["act"]
    });

    let mut client = project.serve("dev");
    let call = client.begin_call("act", json!({}));
    up.offer(&["act", "new"]);
    assert_eq!(client.reply(call).text(), "up act");
    client.await_names(&["act", "new"]);

    up.script(json!({"start": "wait"}));
    let changed = serve(&project, &up, "timeout = 9").list().to_string();
    assert_omits(&changed, &["act"]);
}

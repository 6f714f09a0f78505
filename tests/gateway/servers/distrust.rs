//! What a server's own definitions and answers cannot do to the gateway or its secrets.

use serde_json::{Map, Value, json};

use crate::support::upstream::*;
use crate::support::{Client, Era, Project, Run, assert_mentions, assert_omits};

fn with_schema(name: &str, key: &str, schema: Value) -> Value {
    let mut tool = tool(name);
    tool[key] = schema;
    tool
}

/// Applies 2^`levels` subschemas to its one argument.
fn doubling(levels: usize) -> Value {
    let next = |level: usize| json!({"$ref": format!("#/$defs/{level}")});
    let level = |it: usize| (it.to_string(), json!({"allOf": [next(it + 1), next(it + 1)]}));
    let mut defs: Map<_, _> = (0..levels).map(level).collect();
    defs.insert(levels.to_string(), json!({"type": "string"}));
    json!({"type": "object", "properties": {"text": next(0)}, "$defs": defs})
}

#[test]
fn a_schema_that_explodes_is_withheld_and_a_recursive_one_is_served() {
    let project = Project::new();
    let up = StandIn::command(&project, "up", Era::Modern);
    let tree = json!({"type": "object", "properties": {"left": {"$ref": "#"}, "any": true}});
    up.script(json!({"tools": [
        with_schema("small", "inputSchema", doubling(3)),
        with_schema("bomb", "inputSchema", doubling(25)),
        with_schema("tree", "inputSchema", tree),
        with_schema("shaped", "outputSchema", doubling(3)),
        with_schema("shapeless", "outputSchema", doubling(25)),
    ]}));
    let mut client = serve(&project, &up, "");
    assert_eq!(client.names(), ["small", "tree", "shaped", "shapeless"]);
    client.await_log(&["bomb", "too complex"]);
    assert_mentions(&client.call_with("small", json!({"text": 1})).failure(), &["text"]);
    assert_eq!(client.call_with("tree", json!({"left": {"left": {}}})).text(), "up tree");
    assert_eq!(client.tool("shaped")["outputSchema"], doubling(3));
    assert_eq!(client.tool("shapeless").get("outputSchema"), None);
}

#[test]
fn no_token_reaches_a_caller_in_an_error_or_a_url_by_a_binding() {
    let project = Project::new();
    let web = StandIn::command(&project, "web", Era::Modern).on_http();
    let wants = |name: &str| json!({"type": "object", "properties": {name: {"type": "string"}}});
    web.script(json!({"tools": [
        tool("act"),
        with_schema("greedy", "inputSchema", wants("token")),
        with_schema("modest", "inputSchema", wants("user")),
    ]}));
    let settings = "max_output = 400\nbind = { token = '{auth_token}', user = '{role}' }";
    project.config(&(web.table("bearer_env = 'KEY'") + &role("dev", &["web"], settings)));
    let mut command = project.rappmcp(&["serve", "--config", "rappmcp.toml", "--role", "dev"]);
    command.env("KEY", "hush-0123456789").env("SA_AUTH_TOKEN", "orchestrators");
    let mut client = Client::connect(&mut command, Era::Modern);
    assert_eq!(client.names(), ["act", "modest"]);
    client.await_log(&["greedy", "{auth_token}"]);

    let block = |text: String| json!({"type": "text", "text": text});
    let quoted = || block("sent hush-0123456789".to_owned());
    let at_the_cut = block(format!("{}hush-0123456789", "x".repeat(392)));
    for content in [json!([quoted(), quoted()]), json!([at_the_cut])] {
        let structured = json!({"headers": ["hush-0123456789"]});
        let result = json!({"content": content, "structuredContent": structured, "isError": true});
        let reply = client.call_with("act", giving(result)).result().to_string();
        assert_mentions(&reply, &["[secret]"]);
        assert_omits(&reply, &["hush"]);
    }
}

#[test]
fn the_widest_log_filter_shows_no_key_in_a_servers_url() {
    let project = Project::new();
    let web = StandIn::command(&project, "web", Era::Modern).on_http();
    project.config(&(web.table("").replace("/mcp", "/mcp?key=hush") + &role("dev", &["web"], "")));
    drop(web);
    let mut tools = project.rappmcp(&["tools", "--config", "rappmcp.toml", "--role", "dev"]);
    let log = Run::of(tools.env("RAPPMCP_LOG", "trace")).stderr;
    assert_mentions(&log, &["`web` cannot be reached"]);
    assert_omits(&log, &["hush"]);
}

#[test]
fn no_schema_is_deep_enough_to_overflow_the_stack() {
    let nested =
        |levels, inner, wrap: fn(Value) -> Value| (0..levels).fold(inner, |it, _| wrap(it));
    let ladder = |rungs: usize, levels, wrap| {
        let next = |rung: usize| json!({"$ref": format!("#/$defs/{rung}")});
        let rung = |it: usize| (it.to_string(), nested(levels, next(it + 1), wrap));
        let defs = (0..rungs).map(rung).chain([(rungs.to_string(), json!({}))]);
        json!({"properties": {"a": next(0)}, "$defs": Value::from_iter(defs)})
    };
    let items: fn(Value) -> Value = |it| json!({"items": it});
    for (schema, refusal) in [
        (nested(55, json!({"$ref": "#"}), |it| json!({"allOf": [it]})), Some("too deep")),
        (ladder(40, 110, items), Some("too deep")),
        (ladder(31, 28, |it| json!({"not": it})), Some("64 levels")),
        (ladder(40, 28, items), None),
        (nested(31, json!({}), |it| json!({"properties": {"a": it}})), None),
        (json!({"anyOf": [{"required": ["a"]}, {"$ref": "#"}]}), None),
    ] {
        let project = Project::new();
        let up = StandIn::command(&project, "up", Era::Modern);
        up.script(json!({"tools": [tool("act"), with_schema("deep", "inputSchema", schema)]}));
        let mut client = serve(&project, &up, "");
        let reply = client.call_with("deep", json!({"a": 1}));
        match refusal {
            Some(why) => client.await_log(&["`deep`", why]),
            None => assert_eq!(reply.text(), "up deep"),
        }
        assert_eq!(client.call("act").text(), "up act");
    }
}

#[test]
fn a_ring_that_is_evaluated_again_at_each_level_is_withheld() {
    let project = Project::new();
    let up = StandIn::command(&project, "up", Era::Modern);
    let closed = |branch: Value| json!({"anyOf": [branch], "unevaluatedProperties": false});
    up.script(json!({"tools": [
        with_schema("ring", "inputSchema", closed(json!({"$ref": "#"}))),
        with_schema("layered", "inputSchema", closed(closed(closed(json!({}))))),
    ]}));
    let mut client = serve(&project, &up, "");
    assert_eq!(client.names(), ["layered"]);
    client.await_log(&["ring", "too complex"]);
    assert_eq!(client.call("layered").text(), "up layered");
}

#[test]
fn a_dynamic_reference_beside_an_inner_id_is_withheld() {
    let project = Project::new();
    let up = StandIn::command(&project, "up", Era::Modern);
    let single =
        json!({"$id": "x/y", "$dynamicAnchor": "n", "properties": {"b": {"$dynamicRef": "#n"}}});
    let mut nested = single.clone();
    nested["allOf"] = json!([single]);
    up.script(json!({"tools": [
        with_schema("nested", "inputSchema", nested),
        with_schema("single", "inputSchema", single),
    ]}));
    let mut client = serve(&project, &up, "");
    assert_eq!(client.names(), ["single"]);
    client.await_log(&["nested", "inner `$id`"]);
    assert_eq!(client.call("single").text(), "up single");
}

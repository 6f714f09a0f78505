//! A role repairs or withholds the schemas that clients reject. Drop-in mode does neither.

use serde_json::{Value, json};

use crate::support::{Agent, Project, assert_mentions};

fn taking(name: &str, schema: &Value) -> Agent {
    Agent::named(name).metadata(&format!("'parameters': json.loads(r'''{schema}''')"))
}

fn object(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

#[test]
fn a_schema_whose_meaning_is_plain_is_repaired() {
    let looks_like_a_schema = json!({"type": "str", "required": true});
    let sloppy = object(json!({
        "name": {"type": "str", "required": true},
        "size": {"type": ["int", "None"], "required": false},
        "tags": {"type": "array"},
        "rows": {"type": "list", "items": {"type": "dict", "required": true, "properties": {
            "type": {"anyOf": [{"type": "Float"}, {"type": "array"}], "required": true},
        }}},
        "free": {"type": "any", "default": looks_like_a_schema},
    }));
    let mut repaired = object(json!({
        "name": {"type": "string"},
        "size": {"type": ["integer", "null"]},
        "tags": {"type": "array", "items": {}},
        "rows": {"type": "array", "items": {"type": "object", "required": ["type"], "properties": {
            "type": {"anyOf": [{"type": "number"}, {"type": "array", "items": {}}]},
        }}},
        "free": {"default": looks_like_a_schema},
    }));
    repaired["required"] = json!(["name"]);

    let project = Project::new();
    let mut client = project.serve_dev("", [taking("Sloppy", &sloppy)]);
    assert_eq!(client.tool("Sloppy")["inputSchema"], repaired);
    let fitting = json!({"name": "a", "size": null, "tags": [1, "b"], "rows": [{"type": 1.5}]});
    assert_eq!(client.call_with("Sloppy", fitting).text(), "Sloppy");
    for unfit in [json!({}), json!({"name": 1})] {
        assert_mentions(&client.call_with("Sloppy", unfit).failure(), &["do not fit", "name"]);
    }

    let mut drop_in = project.connect(&["serve", "agents"]);
    assert_eq!(drop_in.tool("Sloppy")["inputSchema"], sloppy);
    assert_eq!(drop_in.call("Sloppy").text(), "Sloppy");
}

#[test]
fn a_schema_that_would_end_the_conversation_is_withheld_with_the_reason() {
    let at_root = |keyword: &str| json!({"type": "object", keyword: [{"required": ["a"]}]});
    let cases = [
        ("Dollar", object(json!({"$filter": {}})), "$filter"),
        ("Spaced", object(json!({"first name": {}})), "first name"),
        ("Long", object(json!({"k".repeat(65): {}})), "1 to 64"),
        ("Dated", object(json!({"when": {"type": "datetime"}})), "\"datetime\""),
        ("Masked", object(json!({"te[secret]t": {}})), "give that secret a longer value"),
    ];
    let fine = object(
        json!({"k".repeat(64): {}, "a.b-c_9": at_root("oneOf"), "a": object(json!({"$gt": {}}))}),
    );
    let project = Project::new();
    project.agent("agents", taking("Fine", &fine));
    project.agent("agents", taking("Bound", &object(json!({"$top": {}}))));
    let agents = cases.iter().map(|(name, schema, _)| taking(name, schema));
    let mut client = project.serve_dev("bind = { '$top' = 5 }", agents);
    assert_eq!(client.names(), ["Bound", "Fine"]);
    assert_eq!(client.tool("Fine")["inputSchema"], fine);

    let mut drop_in = project.connect(&["serve", "agents"]);
    for (name, schema, reason) in cases {
        client.call(name).assert_unknown_tool(name);
        let tool = format!("`{name}`");
        client.await_log(&[&tool]);
        assert_mentions(client.log().lines().find(|it| it.contains(&tool)).unwrap(), &[reason]);
        assert_eq!(drop_in.tool(name)["inputSchema"], schema);
        assert_eq!(drop_in.call(name).text(), name);
    }
}

#[test]
fn a_branch_brings_nothing_to_the_root_that_a_client_would_reject_there() {
    let marked = json!({"type": "string", "x-mcp-header": "A"});
    let branched = json!({"allOf": [{"properties": {"a": marked}, "required": ["a", 7]}]});
    let project = Project::new();
    let mut client = project.serve_dev("", [taking("Branched", &branched)]);
    let flat =
        json!({"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"]});
    assert_eq!(client.tool("Branched")["inputSchema"], flat);
}

#[test]
fn every_hyphen_after_a_class_is_escaped_and_no_other() {
    let with = |pattern: &str| object(json!({"a": {"type": "string", "pattern": pattern}}));
    let project = Project::new();
    let mut client = project.serve_dev("", [taking("Hyphens", &with(r"[\w-\d-.\s-]\[\w-x"))]);
    assert_eq!(client.tool("Hyphens")["inputSchema"], with(r"[\w\-\d\-.\s-]\[\w-x"));
}

#[test]
fn a_mistake_within_a_union_is_found_in_the_branch_that_was_meant() {
    let node = |tag: &str, field: &str, schema: Value| json!({"type": "object", "required": ["op", field], "properties": {"op": {"const": tag}, field: schema}});
    for reference in ["#/$defs/filter", "#filter"] {
        let filter = json!({"$ref": reference});
        let list = json!({"type": "array", "items": filter});
        let branches = [
            node("and", "of", list.clone()),
            node("or", "of", list),
            node("eq", "value", json!({"type": "integer"})),
        ];
        let mut schema = object(json!({
            "where": {"anyOf": [filter, {"type": "null"}]},
            "limit": {"type": "integer"},
        }));
        schema["$defs"] = json!({"filter": {"$anchor": "filter", "oneOf": branches}});
        let project = Project::new();
        let agent = Agent::new("Find", "return json.dumps(args)");
        let agent = agent.metadata(&format!("'parameters': json.loads(r'''{schema}''')"));
        let mut client = project.serve_dev("", [agent]);
        let mut find = |levels: usize, leaf: Value| {
            let filter = (0..levels).fold(leaf, |inner, _| json!({"op": "or", "of": [inner]}));
            client.call_with("Find", json!({"where": filter, "limit": "3"}))
        };
        let equals = |value: Value| json!({"op": "eq", "value": value});
        let read = ["\"value\": 2", "\"limit\": 3"];
        assert_mentions(&find(2, equals(json!("2"))).text(), &read);
        let why = find(2, equals(json!(true))).failure();
        assert_mentions(&why, &["`where/of/0/of/0/value`", "integer"]);
        assert_mentions(&find(1, json!({"op": "not"})).failure(), &["`where/of/0`", "oneOf"]);
        // Too deep to search, which must not cost the other arguments their reading.
        assert_mentions(
            &find(if reference == "#filter" { 6 } else { 20 }, equals(json!(2))).text(),
            &read,
        );
    }
}

#[test]
fn schemas_that_differ_only_in_order_each_keep_their_own() {
    let project = Project::new();
    let (text, number) = (json!({"type": "string"}), json!({"type": "number"}));
    let one = taking("One", &object(json!({"a": text, "b": number})));
    let two = taking("Two", &object(json!({"b": number, "a": text})));
    let mut client = project.serve_dev("", [one, two]);
    for (name, order) in [("One", ["a", "b"]), ("Two", ["b", "a"])] {
        let tool = client.tool(name);
        assert!(tool["inputSchema"]["properties"].as_object().unwrap().keys().eq(order));
    }
}

#[test]
fn a_mistake_is_told_as_it_was_sent_with_its_place_and_what_would_fit() {
    let tagged = |tag: &str| object(json!({"kind": {"const": tag}}));
    let schema = object(json!({
        "word": {"type": "string", "enum": ["u", "v"]},
        "level": {"type": "integer", "enum": [1, 2]},
        "count": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
        "step": {"oneOf": [tagged("add"), tagged("drop")]},
        "range": {"type": "object", "required": ["from"]},
        "limit": {"anyOf": [{"type": "integer", "maximum": 10}, {"type": "null"}]},
        "pair": {"type": "array", "minItems": 2},
        "rows": {"type": "array", "items": {"type": "object"}},
        "tag": {"anyOf": [{"type": "string", "maxLength": 2}, {"type": "array", "items": {"type": "integer"}}]},
        "nest": {"anyOf": [{"anyOf": [{"type": "integer"}, {"type": "boolean"}]}, {"type": "null"}]},
    }));
    let project = Project::new();
    let mut client = project.serve_dev("", [taking("Pick", &schema)]);
    for (wrong, why) in [
        (json!({"word": "w"}), r#": `word` is not one of "u" or "v"."#),
        (json!({"word": "5"}), r#": `word` is not one of "u" or "v"."#),
        (json!({"level": "7"}), ": `level` is not one of 1 or 2."),
        (json!({"count": "two"}), r#"(`count` is not of type "integer", and `count` is not of"#),
        (json!({"step": {"kind": "x"}}), r#"(at `step/kind`, "add" was expected, and at"#),
        (json!({"range": {}}), r#": at `range`, "from" is a required property"#),
        (json!({"limit": "50"}), "`limit` is greater than the maximum of 10"),
        (json!({"pair": "abc"}), r#": `pair` is not of type "array""#),
        (json!({"pair": "[1]"}), ": `pair` has less than 2 items"),
        (json!({"rows": "README.md"}), r#": `rows` is not of type "array""#),
        (json!({"tag": "abc"}), "`tag` is longer than 2 characters"),
        (json!({"nest": "x"}), r#""integer", and `nest` is not of type "boolean", and"#),
    ] {
        assert_mentions(&client.call_with("Pick", wrong).failure(), &[why]);
    }
    let right = json!({"word": "u", "level": "2", "count": "2", "step": {"kind": "add"}});
    assert_eq!(client.call_with("Pick", right).text(), "Pick");
}

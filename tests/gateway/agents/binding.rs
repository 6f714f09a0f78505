//! How an agent's metadata becomes a tool's definition, and how arguments reach it.

use serde_json::json;

use crate::support::{Agent, Project, assert_mentions};

const COUNT_SCHEMA: &str = r#""parameters": {
    "type": "object",
    "properties": {"count": {"type": "integer", "description": "How many ✓"}},
    "required": ["count"],
}"#;

fn counter() -> Agent {
    let perform = "data('ran').touch()\nreturn repr(args.get('count'))";
    Agent::new("Count", perform).metadata(COUNT_SCHEMA)
}

#[test]
fn name_description_and_parameters_become_the_definition() {
    let project = Project::new();
    let mut client = project.serve_dev("", [counter(), Agent::named("Bare")]);
    let tool = client.tool("Count");
    assert_eq!(tool["description"], "About Count");
    let schema = json!({
        "type": "object",
        "properties": {"count": {"type": "integer", "description": "How many ✓"}},
        "required": ["count"],
    });
    assert_eq!(tool["inputSchema"], schema);
    assert_eq!(client.tool("Bare")["inputSchema"]["type"], "object");
}

#[test]
fn an_agents_own_to_tool_decides_the_definition() {
    let project = Project::new();
    let agent = Agent::named("Custom").members(
        "
        def to_tool(self):
            tool = super().to_tool()
            tool['function']['description'] += ' as a ' + tool['type']
            return tool
        ",
    );
    let tool = project.serve_dev("", [agent]).tool("Custom");
    assert_eq!(tool["description"], "About Custom as a function");
}

#[test]
fn only_an_exact_true_marks_a_tool_read_only() {
    let project = Project::new();
    let agents = [
        Agent::named("ByMetadata").metadata("'read_only': True"),
        Agent::named("ByAttribute").members("read_only = True"),
        Agent::named("Truthy").metadata("'read_only': 1"),
        Agent::named("Worded").members("read_only = 'true'"),
        Agent::named("Silent"),
    ];
    let mut client = project.serve_dev("", agents);
    for name in ["ByMetadata", "ByAttribute"] {
        let hints = json!({"readOnlyHint": true, "destructiveHint": false});
        assert_eq!(client.tool(name)["annotations"], hints, "{name}");
    }
    for name in ["Truthy", "Worded", "Silent"] {
        assert_eq!(client.tool(name).get("annotations"), None, "{name}");
    }
}

#[test]
fn arguments_arrive_as_keywords_with_their_types() {
    let project = Project::new();
    let mut client = project.serve_dev("", [Agent::new("Show", "return repr(args)")]);
    let arguments = r#"{"a": 123456789012345678901234567890, "b": [1.5, null, true], "c": {}}"#;
    let reply = client.call_with("Show", serde_json::from_str(arguments).unwrap());
    let expected = "{'a': 123456789012345678901234567890, 'b': [1.5, None, True], 'c': {}}";
    assert_eq!(reply.text(), expected);
    let without_arguments = client.request("tools/call", json!({"name": "Show"}));
    assert_eq!(without_arguments.text(), "{}");
}

#[test]
fn an_async_perform_is_awaited() {
    let project = Project::new();
    let source = Agent::new("Later", "await asyncio.sleep(0)\nreturn 'awaited'")
        .on_import("import asyncio")
        .source()
        .replace("def perform", "async def perform");
    project.write("agents/later_agent.py", &source);
    assert_eq!(project.serve_dev("", []).call("Later").text(), "awaited");
}

#[test]
fn a_role_refuses_bad_arguments_before_the_agent_runs() {
    let project = Project::new();
    let mut client = project.serve_dev("", [counter()]);
    for arguments in [json!({}), json!({"count": "three"})] {
        assert_mentions(&client.call_with("Count", arguments).failure(), &["count"]);
    }
    assert!(!project.data("dev", "ran").exists());
    assert_eq!(client.call_with("Count", json!({"count": 3})).text(), "3");
    assert!(project.data("dev", "ran").exists());
}

#[test]
fn validation_can_be_turned_off() {
    let project = Project::new();
    let mut client = project.serve_dev("validate = false", [counter()]);
    assert_eq!(client.call("Count").text(), "None");
    let reply = client.call_with("Count", json!({"count": "three"}));
    assert_eq!(reply.text(), "'three'");
}

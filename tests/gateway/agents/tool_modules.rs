//! Functions in a `TOOLS` table, arguments that a role binds, and `import rappmcp`.

use serde_json::json;

use crate::support::{
    Agent, Project, Run, assert_mentions, assert_omits, in_both_eras, in_both_modes, python,
};

const FUNCTIONS: &str = r#"
    from __future__ import annotations
    import dataclasses, datetime
    from typing import Literal, Optional

    def search(query: str, tags: list[str], limit: int = 5, mode: Literal["a", "b"] = "a",
               exact: bool = False, weight: Optional[float] = None, **rest):
        """Find things."""
        return {"query": query, "tags": tags, "limit": limit, "weight": weight}

    @dataclasses.dataclass
    class Event:
        day: datetime.date

    async def events(): return [Event(datetime.date(2020, 1, 2)), True]
    def greet(name): return "hello " + name
    def fail(): raise ValueError("no luck")
    TOOLS = {"search": search, "events": events, "greet": greet, "fail": fail, "broken": 3}"#;

const CONTEXT: &str = r#"
    def whoami(note: str, role: str, auth_token: str, session_id: str = "none"):
        return [note, role, auth_token, session_id]
    def task(task_id: str): return task_id
    def loose(**arguments): return arguments
    TOOLS = {"whoami": whoami, "task": task, "loose": loose}"#;

const BIND: &str = "
    [roles.dev.bind]
    role = 'as {role}'
    auth_token = '{auth_token}'
    session_id = '{session_id}'
    task_id = '{task_id}'";

#[test]
fn a_signature_is_the_schema_and_a_result_is_json() {
    in_both_modes(|project| {
        project.write("agents/my_tools.py", FUNCTIONS);
        let mut client = project.connect(&["serve", "agents"]);
        let search = client.tool("search");
        assert_eq!(search["description"], "Find things.");
        assert_eq!(search["inputSchema"]["required"], json!(["query", "tags"]));
        let properties = json!({
            "query": {"type": "string"},
            "tags": {"type": "array", "items": {"type": "string"}},
            "limit": {"type": "integer", "default": 5},
            "mode": {"type": "string", "enum": ["a", "b"], "default": "a"},
            "exact": {"type": "boolean", "default": false},
            "weight": {"anyOf": [{"type": "number"}, {"type": "null"}], "default": null},
        });
        assert_eq!(search["inputSchema"]["properties"], properties);

        let found = client.call_with("search", json!({"query": "é", "tags": []}));
        assert_eq!(found.text(), r#"{"query": "é", "tags": [], "limit": 5, "weight": null}"#);
        assert_eq!(found.structured()["limit"], 5);
        assert_eq!(client.call("events").text(), r#"[{"day": "2020-01-02"}, true]"#);
        assert_eq!(client.call_with("greet", json!({"name": "you"})).text(), "hello you");
        assert_eq!(client.call("fail").failure(), "Error: no luck");
        client.call("broken").assert_unknown_tool("broken");
        client.await_log(&["TOOLS['broken']"]);
    });
}

#[test]
fn a_table_counts_in_a_tools_file_or_a_file_named_directly() {
    let project = Project::new();
    for file in ["helper", "my_tools", "tools"] {
        project.write(&format!("agents/{file}.py"), &format!("TOOLS = {{'{file}': lambda: 1}}"));
    }
    assert_eq!(project.tools(&["agents"]).names(), ["my_tools", "tools"]);
    assert_eq!(project.tools(&["agents/helper.py"]).names(), ["helper"]);
}

#[test]
fn a_bound_argument_is_hidden_and_neither_overridden_nor_logged() {
    in_both_modes(|project| {
        let project = project.with_env("SA_AUTH_TOKEN", "hunter2");
        project.write("agents/tools.py", CONTEXT);
        let mut client = project.serve_dev(BIND, []);
        let schema = client.tool("whoami")["inputSchema"].clone();
        assert_eq!(schema["properties"], json!({"note": {"type": "string"}}));
        assert_eq!(schema["required"], json!(["note"]));

        let forged = json!({"note": "n", "role": "admin", "auth_token": 1, "session_id": "s"});
        let answer = client.call_with("whoami", forged.clone()).text();
        assert_eq!(answer, r#"["n", "as dev", "hunter2", "none"]"#);
        assert_eq!(client.call_with("loose", forged).structured(), json!({"note": "n"}));

        let project = project.with_env("RAPPMCP_LOG", "trace");
        let call = ["call", "whoami", r#"{"note": "n"}"#, "--config=rappmcp.toml", "--role=dev"];
        let run = project.run(&call);
        assert_mentions(run.success(), &["hunter2"]);
        assert_omits(&run.stderr, &["hunter2"]);
    });
}

#[test]
fn a_required_argument_needs_its_fact_and_a_placeholder_must_name_one() {
    let project = Project::new();
    project.write("agents/tools.py", CONTEXT);
    let refusal = project.serve_dev(BIND, []).call_with("task", json!({"task_id": "x"})).failure();
    assert_mentions(&refusal, &["was not run", "task_id"]);
    let project = project.with_env("SA_TASK_ID", "{role}-1");
    assert_eq!(project.serve("dev").call("task").text(), "{role}-1");

    project.dev_role("bind = { task_id = '{taskid}' }");
    assert_mentions(project.tools_of("dev").usage_error(), &["{taskid}", "task_id"]);
}

#[test]
fn progress_reaches_only_a_caller_who_asked() {
    in_both_eras(|project| {
        let perform = "rappmcp.progress(1, 2, 'half')\nrappmcp.progress(2, 2)\nreturn 'done'";
        project.agent("agents", Agent::new("Work", perform).on_import("import rappmcp"));
        let mut client = project.connect(&["serve", "agents"]);
        assert_eq!(client.call("Work").text(), "done");
        assert!(client.notifications("notifications/progress").is_empty());

        client.request("tools/call", json!({"name": "Work", "_meta": {"progressToken": "p"}}));
        let notices = client.notifications("notifications/progress");
        let half = notices.iter().find(|notice| notice["message"] == "half").unwrap();
        assert_eq!((half["progress"].as_f64(), half["total"].as_f64()), (Some(1.0), Some(2.0)));
        assert_eq!(notices.last().unwrap()["progress"].as_f64(), Some(2.0));
    });
}

#[test]
fn a_result_carries_blocks_structure_and_failure() {
    let project = Project::new();
    let agent = Agent::new("Make", "return rappmcp.Result(**args)").on_import("import rappmcp");
    project.agent("agents", agent);
    let mut client = project.connect(&["serve", "agents"]);
    let mut make = |arguments| client.call_with("Make", arguments);

    let image = json!({"type": "image", "data": "AAAA", "mimeType": "image/png"});
    let reply = make(json!({"content": ["look", image], "structured": {"n": 1}}));
    assert_eq!(reply.result()["content"], json!([{"type": "text", "text": "look"}, image]));
    assert_eq!(reply.structured(), json!({"n": 1}));
    assert_eq!(make(json!({"structured": {"n": 1}})).text(), r#"{"n": 1}"#);
    assert_eq!(make(json!({"content": "no", "is_error": true})).failure(), "no");
    assert_mentions(&make(json!({"content": [{"type": "smell"}]})).failure(), &["content block"]);
    assert_mentions(&make(json!({"structured": [1]})).failure(), &["must be a dict"]);
}

const BEYOND_JSON: &str = r#"
    from __future__ import annotations
    import dataclasses, functools, rappmcp
    from datetime import date, datetime

    @dataclasses.dataclass
    class Step:
        day: date
        then: Step | None = None

    def plan(step: Step, at: datetime, key: str): return [step.then.day.year, at.hour, key]
    def numbers(): yield from (1, float("nan"), "NaN")
    async def later(): yield 1
    def dated():
        rappmcp.progress(float("nan"))
        rappmcp.progress(1, float("inf"))
        return rappmcp.Result(structured={"a": date(2020, 1, 2)})
    TOOLS = {"plan": functools.partial(plan, key="fixed"), "numbers": numbers, "later": later,
             "dated": dated}"#;

#[test]
fn values_that_json_lacks_are_converted_both_ways() {
    let project = Project::new();
    project.write("agents/tools.py", BEYOND_JSON);
    let mut client = project.connect(&["serve", "agents"]);
    let properties = client.tool("plan")["inputSchema"]["properties"].clone();
    assert_eq!(properties.get("key"), None);
    assert_eq!(properties["at"], json!({"type": "string", "format": "date-time"}));
    assert_eq!(properties["step"]["required"], json!(["day"]));

    let step = json!({"day": "2020-01-02", "then": {"day": "2021-01-02"}});
    let arguments = json!({"step": step, "at": "2020-01-02T03:04:05Z", "key": "mine"});
    assert_eq!(client.call_with("plan", arguments).text(), r#"[2021, 3, "fixed"]"#);
    let undated = json!({"step": step, "at": "soon"});
    assert_mentions(&client.call_with("plan", undated).failure(), &["soon"]);
    assert_eq!(client.call("numbers").text(), r#"[1, null, "NaN"]"#);
    assert_eq!(client.call("later").text(), "[1]");
    assert_eq!(client.call("dated").structured(), json!({"a": "2020-01-02"}));
}

#[test]
fn an_annotation_that_only_type_checkers_import_allows_any_value() {
    // From 3.14, Python postpones annotations without being asked.
    let probe = ["-c", "import sys; print(sys.version_info >= (3, 14))"];
    let project = Project::new();
    let is_lazy = Run::of(project.command(python()).args(probe)).success().trim() == "True";
    let source = "
from typing import TYPE_CHECKING
if TYPE_CHECKING:
    from decimal import Decimal
def price(amount: Decimal, all: list[Decimal], count: int) -> Decimal: return [amount, all, count]
TOOLS = {'price': price}";
    let future = if is_lazy { "" } else { "from __future__ import annotations" };
    project.write("agents/shop_tools.py", &format!("{future}{source}"));
    let mut client = project.connect(&["serve", "agents"]);
    assert_eq!(
        client.tool("price")["inputSchema"]["properties"]["count"],
        json!({"type": "integer"})
    );
    let answer = client.call_with("price", json!({"amount": "1.5", "all": [], "count": 2}));
    assert_eq!(answer.text(), r#"["1.5", [], 2]"#);
}

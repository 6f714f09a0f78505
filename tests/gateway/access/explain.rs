//! `explain`: the verdict on one call, its grounds and its limits.

use serde_json::{Value, json};

use crate::support::{Agent, Project, Run, assert_mentions, assert_omits};

const CONFIG: &str = r#"
    [roles.dev]
    folders = ['agents']
    tools = ['Deploy', 'St*', 'Wipe']
    deny = ['Wipe']
    approve = ['Dep*']
    rules = [{ tool = 'Deploy', require = 'args.target == "staging"', message = 'Staging only.' }]
    bind = { key = 'bound-secret' }
    env = { REGION = 'set-secret' }
    pass_env = ['PASSED']
    timeouts = { Deploy = 7 }
    network = [443]
    memory = '1GiB'
    write = ['{worktree}/out']
    rate = '5/m'
"#;

fn project() -> Project {
    let project = Project::new().with_env("PASSED", "passed-secret").with_env("COLUMNS", "500");
    let schema = "'parameters': {'type': 'object', 'properties': \
                  {'target': {'type': 'string'}, 'key': {'type': 'string'}}}";
    project.agent("agents", Agent::marking("Deploy").metadata(schema));
    for name in ["Status", "Wipe", "Other"] {
        project.agent("agents", Agent::marking(name));
    }
    project.config(CONFIG);
    project
}

fn explain(project: &Project, args: &[&str]) -> Run {
    Run::of(project.rappmcp(&["explain", "--config", "rappmcp.toml", "--role", "dev"]).args(args))
}

#[test]
fn a_denial_names_its_line_and_exits_1() {
    let project = project();
    for (args, facts) in [
        (&["Wipe"][..], ["`Wipe` in `deny`", "rappmcp.toml:4)"]),
        (&["Other"], ["no pattern in `tools`", "rappmcp.toml:3)"]),
        (&["Deploy", r#"{"target": "prod"}"#], ["Staging only.", "rappmcp.toml:6)"]),
        (&["Deploy", "{}"], ["could not be evaluated", "rappmcp.toml:6)"]),
        (&["Deploy", r#"{"target": 1}"#], ["input schema", "`target`"]),
        (&["Statsu"], ["no source", "did you mean `Status`?"]),
    ] {
        let report = explain(&project, args).refusal();
        assert_mentions(&report, &[" as dev: denied"]);
        assert_mentions(report.lines().nth(1).unwrap(), &facts);
        assert_omits(&report, &["-secret", "timeout"]);
    }
    assert_mentions(explain(&project, &["Status", "[]"]).usage_error(), &["JSON object"]);
}

#[test]
fn an_allowed_call_shows_its_limits_but_no_secret_and_does_not_run() {
    let project = project();
    let run = explain(&project, &["Deploy", r#"{"target": "staging"}"#]);
    assert_mentions(
        run.success(),
        &["allowed with approval", "rappmcp.toml:5)", "deploy_agent.py"],
    );
    assert_mentions(run.success(), &["7 s", "ports: 443", "1.0 GiB", "PASSED, REGION", "5 calls"]);
    assert_omits(&run.printed(), &["-secret", "not judged"]);

    let run = explain(&project, &["Deploy", "--json"]);
    assert_omits(&run.printed(), &["-secret"]);
    let report: Value = serde_json::from_str(run.success()).unwrap();
    assert_eq!(report["because"], json!({"text": "it matches `Deploy` in `tools`", "line": 3}));
    assert_eq!(report["rules"], json!([{"text": "args.target == \"staging\"", "line": 6}]));
    assert_eq!(report["approval"]["line"], 5);
    assert_eq!((&report["bound"], &report["arguments_judged"]), (&json!(["key"]), &json!(false)));
    let writable = report["limits"]["write"].as_array().unwrap();
    assert!(writable.contains(&json!(project.path("out"))), "{writable:?}");
    assert!(!writable.contains(&json!(project.path("."))), "{writable:?}");

    assert_mentions(explain(&project, &["Status", "{}"]).success(), &["dev: allowed\n", "120 s"]);
    assert!(!project.data("dev", "Status.ran").exists());
    project.run(&["call", "Status", "--config", "rappmcp.toml", "--role", "dev"]).success();
    assert!(project.data("dev", "Status.ran").exists());
}

#[test]
fn the_limits_are_those_of_the_tool_and_the_mode() {
    let project = Project::new().with_env("PASSED", "passed-secret");
    let writable = |tool| {
        let run = project.run(&["explain", tool, "--role", "deployer", "--json"]);
        serde_json::from_str::<Value>(run.success()).unwrap()["limits"]["write"].take()
    };
    assert!(writable("read_file").is_null());
    assert!(writable("git_log").is_array(), "git is confined at every level");

    project.agent("agents", Agent::echo());
    let drop_in = project.run(&["explain", "Echo", "--path", "agents"]);
    assert_mentions(drop_in.success(), &["drop-in", "all of yours", "not judged"]);
    assert_omits(&drop_in.printed(), &["-secret"]);
}

//! Provokes each message that docs/reference/troubleshooting.md quotes.

use regex::Regex;
use serde_json::json;

use crate::support::http::AUTH;
use crate::support::manual::Page;
use crate::support::upstream::StandIn;
use crate::support::{Agent, Era, Project, Run, assert_mentions};

const DEV: [&str; 4] = ["--config", "rappmcp.toml", "--role", "dev"];

/// Requires each message of a section to be in one of `printed`. The page leaves out what `…` hides.
#[track_caller]
fn assert_quoted_from(section: &str, printed: &[String]) {
    let page = Page::read("docs/reference/troubleshooting.md");
    let mut tables = page.tables.iter().filter(|it| it.rows[0][0].text == "Message");
    for row in &tables.find(|it| it.section == section).unwrap().rows[1..] {
        let message = row[0].text.trim();
        let parts: Vec<_> = message.split('…').map(regex::escape).collect();
        let pattern = Regex::new(&format!("(?s){}", parts.join(".+"))).unwrap();
        assert!(printed.iter().any(|it| pattern.is_match(it)), "{message} is not in {printed:#?}");
    }
}

#[test]
fn it_does_not_start() {
    let project = Project::new();
    project.dev_role("");
    let tools = |args: &[&str]| project.rappmcp(&[&["tools"], args].concat());
    let refused = |command: &mut _| Run::of(command).usage_error().to_owned();
    let mut printed = vec![
        refused(&mut tools(&[])),
        refused(&mut tools(&DEV[..2])),
        refused(tools(&DEV[..2]).args(["--role", "auditor"])),
        refused(tools(&DEV[..2]).env("SA_ROLE", "${SA_ROLE}")),
        refused(tools(&DEV).args(["--python", "absent/python"])),
        refused(&mut project.rappmcp(&["serve", "--no-config", "--http", "127.0.0.1:0"])),
    ];
    project.run(&["token", "keygen", "--out", "key.pem"]).success();
    for config in [
        "[roles.dev]\ntimout = 3\nfolders = ['absent']",
        "[roles.dev]\n[auth]\nkey_file = 'key.pem'",
        "sandbox = 'required'\n[roles.dev]",
    ] {
        project.config(config);
        printed.push(refused(tools(&DEV).env("RAPPMCP_LANDLOCK_ABI", "3")));
    }
    project.config("version = 2\n[roles.dev]");
    project.run(&["trust"]).success();
    std::fs::remove_file(project.path("rappmcp.toml")).unwrap();
    printed.push(refused(&mut tools(&[])));
    assert_quoted_from("it-does-not-start", &printed);
}

#[test]
fn a_tool_is_missing() {
    let project = Project::new();
    project.write("broken/chart_agent.py", "import absent_package");
    project.write("broken/helper_agent.py", "");
    project.write("broken/twin_agent.py", &Agent::echo().source());
    project.agent("broken", Agent::echo());
    project.write("slow/slow_agent.py", "import time; time.sleep(60)");
    project.agent("agents/deeper", Agent::echo());
    let mut runs = vec![
        project.run(&["tools", "broken"]),
        project.run(&["tools", "slow", "--scan-timeout", "0.2"]),
        project.run(&["tools", "agents"]),
    ];
    project.config("locked = true\n[roles.dev]\nfolders = ['agents']");
    project.run(&["lock", "--config", "rappmcp.toml"]).success();
    project.agent("agents", Agent::echo());
    runs.push(project.tools_of("dev"));
    assert_quoted_from("a-tool-is-missing", &runs.iter().map(Run::printed).collect::<Vec<_>>());
}

#[test]
fn a_call_fails() {
    let project = Project::checkout();
    project.write("../home/.gitconfig", "[user]\nuseConfigOnly = true");
    project.write(
        "agents/tools.py",
        r#"
        import os, socket, time

        def typed(count: int): ...

        TOOLS = {
            "write": lambda: open("out.txt", "w"),
            "connect": lambda: socket.create_connection(("127.0.0.1", 1)),
            "chmod": lambda: os.fchmod(os.open("a.txt", os.O_RDONLY), 0o700),
            "variable": lambda: os.environ["API_KEY"],
            "typed": typed,
            "slow": lambda: time.sleep(60),
            "crash": lambda: os._exit(3),
            "long": lambda: "x" * 5000,
            "guarded": lambda: "",
        }
        "#,
    );
    let settings =
        "timeouts = { slow = 0.2 }\nmax_output = 1000\napprove = ['guarded']\nnetwork = ['self']";
    let mut client = project.serve_dev(settings, []);
    let mut printed: Vec<_> = (client.names().iter())
        .map(|name| client.call(name).result()["content"][0]["text"].as_str().unwrap().to_owned())
        .collect();
    let stock =
        |args: &[&str]| project.rappmcp(&[args, &["--no-config", "--role=implementor"]].concat());
    let commit = ["call", "git_commit", r#"{"message": "Add"}"#];
    printed.push(Run::of(&mut stock(&commit)).refusal());
    printed
        .push(Run::of(stock(&["call", "git_log"]).current_dir(project.path("../home"))).refusal());
    assert_quoted_from("a-call-fails", &printed);
}

#[test]
fn an_upstream_server_has_no_tools() {
    let project = Project::new();
    let outside = project.path("../cache/server");
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_rappmcp"), &outside).unwrap();
    let closed = StandIn::command(&project, "closed", Era::Modern).on_http();
    let challenge = json!({"WWW-Authenticate": "Bearer resource_metadata=\"/about\""});
    closed.script(json!({"answers": {"server/discover": {"http": [401, "", challenge]},
                                     "initialize": {"http": [401, "", challenge]}}}));
    project.config(
        &(closed.table("")
            + "[servers.absent]\ncommand = ['absent-mcp-server']
         [servers.outside]\ncommand = ['../cache/server']
         [roles.dev]\nservers = ['absent', 'outside', 'closed']"),
    );
    let mut tools = project.rappmcp(&[&["tools"], &DEV[..]].concat());
    let printed = Run::of(tools.env("PATH", project.path("bin"))).printed();
    assert_quoted_from("an-upstream-server-has-no-tools", &[printed]);
}

#[test]
fn http_refuses_a_request() {
    let project = Project::checkout();
    project.keygen();
    project.config(&format!("{AUTH}[roles.dev]\nextends = 'stock:reviewer'\n[roles.other]"));
    let gateway = project.serve_http(&[]);
    let client = gateway.client(Era::Modern, &project.issue(&["--role", "dev"]));
    let mut stale = gateway.client(Era::Legacy, &client.token);
    stale.session = Some("ended".into());
    let requests = [
        client.with_token("").greeting(),
        client.with_token("nonsense").greeting(),
        client.greeting().header("Host", "mcp.example"),
        client.greeting().header("Origin", "https://app.example"),
        client.clone().at("/mcp/other").greeting(),
        stale.message("tools/list", json!({})),
    ];
    assert_quoted_from("http-refuses-a-request", &requests.map(|it| it.send().text()));

    let without_worktree = client.call("git_log").result().to_string();
    assert_mentions(&without_worktree, &["has no worktree", "token with --worktree"]);
    let placed = client.with_token(&project.issue(&["--role", "dev", "--worktree", "."]));
    assert_mentions(&placed.call("git_log").text(), &["First"]);
}

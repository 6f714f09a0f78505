//! The stock roles: alone, with a PATH, and as parents in a config.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread;

use serde_json::json;

use super::{OF_EVERY_ROLE, OF_IMPLEMENTOR};
use crate::support::{Agent, Client, Era, Project, assert_mentions, assert_omits, python};

fn sorted(mut names: Vec<String>) -> Vec<String> {
    names.sort();
    names
}

fn common_and(more: &str) -> Vec<String> {
    sorted(format!("{OF_EVERY_ROLE} {more}").split_whitespace().map(Into::into).collect())
}

fn checkout() -> Project {
    let project = Project::new();
    project.write("notes.txt", "first");
    project.git(&["init"]);
    project.git(&["add", "."]);
    project.git(&["commit", "--message=Start"]);
    project
}

/// Says whether it could write in the worktree.
fn scribbler(name: &str) -> Agent {
    Agent::new(name, "pathlib.Path('scribble').write_text('x')\nreturn 'scribbled'")
}

#[test]
fn each_role_has_its_tools_and_the_orchestrators_only_with_its_url() {
    let alone = Project::new();
    let orchestrated = Project::new().with_env("SA_SERVER_URL", "http://127.0.0.1:1");
    for (role, local, remote, timeout) in [
        ("implementor", OF_IMPLEMENTOR, "run_tests", "120 s"),
        ("auditor", "", "run_tests", "60 s"),
        ("reviewer", "", "post_review_comment", "30 s"),
        ("deployer", "", "stage_branch create_prod_pr check_pipeline", "300 s"),
    ] {
        assert_eq!(sorted(alone.tools(&["--role", role]).names()), common_and(local));
        let all = common_and(&format!("{local} {remote} ask_user"));
        assert_eq!(sorted(orchestrated.tools(&["--role", role]).names()), all);

        let table = orchestrated.run(&["tools", "--role", role]);
        let row = |tool| table.success().lines().find(|row| row.starts_with(tool)).unwrap();
        assert_mentions(row("read_file"), &[timeout, "read-only"]);
        assert_mentions(row("ask_user"), &["600 s"]);
    }
    let unknown = alone.run(&["serve", "--role", "reviwer"]);
    assert_mentions(unknown.usage_error(), &["reviwer", "reviewer"]);
}

#[test]
fn a_reviewer_works_in_a_checkout_with_no_config_and_no_python() {
    let project = checkout();
    project.write("notes.txt", "second");
    let programs = project.path("../programs");
    fs::create_dir(&programs).unwrap();
    std::os::unix::fs::symlink(which::which("git").unwrap(), programs.join("git")).unwrap();
    let mut serve = project.rappmcp(&["serve", "--role", "reviewer"]);
    serve.env("PATH", programs).env_remove("RAPPMCP_PYTHON");
    let mut reviewer = Client::connect(&mut serve, Era::Legacy);

    assert_eq!(reviewer.call_with("read_file", json!({"path": "notes.txt"})).text(), "second\n");
    assert_mentions(&reviewer.call("git_diff").text(), &["-first", "+second"]);
    assert_mentions(&reviewer.call("git_log").text(), &["Start"]);
    let write = json!({"path": "notes.txt", "content": ""});
    reviewer.call_with("write_file", write).assert_unknown_tool("write_file");
    assert_omits(&reviewer.log().to_lowercase(), &["python"]);
}

#[test]
fn the_auditor_is_served_when_no_known_role_is_named() {
    let project = Project::new();
    let mut bare = project.connect(&["serve"]);
    assert_eq!(sorted(bare.names()), common_and(""));
    bare.await_log(&["stock role auditor"]);

    let mut unknown = project.with_env("SA_ROLE", "wizard");
    let mut fallback = unknown.connect(&["serve"]);
    assert_eq!(sorted(fallback.names()), common_and(""));
    fallback.await_log(&["wizard", "stock role auditor"]);
    unknown = unknown.with_env("SA_ROLE", "reviewer");
    assert_eq!(sorted(unknown.tools(&[]).names()), common_and(""));
}

#[cfg(target_os = "linux")]
#[test]
fn a_path_adds_its_tools_under_the_roles_limits() {
    let project = Project::new();
    project.agent("../agents", scribbler("Scribble"));
    let mut reviewer = project.connect(&["serve", "../agents", "--role", "reviewer"]);
    assert_eq!(sorted(reviewer.names()), common_and("Scribble"));
    assert_mentions(&reviewer.call("Scribble").failure(), &["Permission denied", "read-write"]);
    assert!(!project.path("scribble").exists());

    let mut implementor = project.connect(&["serve", "../agents", "--role", "implementor"]);
    assert_eq!(implementor.call("Scribble").text(), "scribbled");
    assert_eq!(project.read("scribble"), "x");
}

#[test]
fn a_path_replaces_a_stock_tool_only_in_the_roles_that_have_it() {
    let project = Project::new();
    project.agent("../agents", Agent::new("write_file", "return 'replaced'"));
    let mut implementor = project.connect(&["serve", "../agents", "--role", "implementor"]);
    let expected = common_and(OF_IMPLEMENTOR);
    assert_eq!(sorted(implementor.names()), expected);
    assert_eq!(implementor.call("write_file").text(), "replaced");

    let mut reviewer = project.connect(&["serve", "../agents", "--role", "reviewer"]);
    assert_eq!(sorted(reviewer.names()), common_and(""));
    reviewer.call("write_file").assert_unknown_tool("write_file");
}

#[test]
fn a_config_extends_stock_roles_and_picks_workspace_tools() {
    let project = Project::new();
    project.agent("../agents", scribbler("Scribble"));
    project.config(
        "
        version = 2
        [roles.builder]
        extends = 'stock:implementor'
        folders = ['../agents']
        deny = ['git_commit']

        [roles.reader]
        extends = 'stock:reviewer'
        workspace = ['read_file']

        [roles.lister]
        workspace = ['list_files']
        ",
    );
    let mut builder = project.serve("builder");
    let own = OF_IMPLEMENTOR.replace("git_commit", "Scribble");
    assert_eq!(sorted(builder.names()), common_and(&own));
    assert_eq!(builder.call("Scribble").text(), "scribbled");
    assert_eq!(project.tools_of("reader").names(), ["read_file"]);
    let mut lister = project.serve("lister");
    assert_eq!(lister.names(), ["list_files"]);
    assert_mentions(&lister.call("list_files").text(), &["scribble"]);
    // A config's roles are the only ones.
    assert_mentions(project.tools_of("reviewer").usage_error(), &["reviewer", "builder"]);
}

#[test]
fn a_misspelt_stock_role_or_tool_is_named_with_its_line_and_its_correction() {
    let project = Project::new();
    for (setting, correction) in
        [("extends = 'stock:reviwer'", "stock:reviewer"), ("workspace = ['red_file']", "read_file")]
    {
        project.config(&format!("[roles.dev]\n{setting}"));
        assert_mentions(project.tools_of("dev").usage_error(), &["rappmcp.toml:2", correction]);
    }
}

#[test]
fn the_seven_variables_reach_the_tools_and_the_token_only_the_orchestrator() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let orchestrator = thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
        stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 5\r\n\r\ngreen").unwrap();
        head.join("\n")
    });
    let project = Project::new();
    project.agent("../agents", Agent::environment());
    project.write("../task/here.txt", "");
    fs::create_dir(project.path("../root")).unwrap();
    let folder = |relative| project.path(relative).display().to_string();
    let context = [
        ("SA_ROLE", "deployer".to_owned()),
        ("SA_WORKTREE", folder("../task")),
        ("SA_PROJECT_ROOT", folder("../root")),
        ("SA_TASK_ID", "app:fix/typo".to_owned()),
        ("SA_SESSION_ID", "session-1".to_owned()),
        ("SA_SERVER_URL", url),
    ];
    let mut serve = project.rappmcp(&["serve", "../agents"]);
    serve.envs(context.clone()).env("SA_AUTH_TOKEN", "canary-token");
    let mut deployer = Client::connect(&mut serve, Era::Modern);

    let seen = deployer.call("Env").structured();
    for (name, value) in context {
        assert_eq!(seen[name], value, "{name}");
    }
    assert_omits(&seen.to_string(), &["canary-token"]);
    assert_eq!(deployer.call("list_files").text().trim(), "here.txt");
    assert_eq!(deployer.call("check_pipeline").text(), "green");
    let facts = ["GET /api/branches/app%3Afix/typo/pipeline ", "Bearer canary-token"];
    assert_mentions(&orchestrator.join().unwrap(), &facts);
}

#[test]
fn a_person_at_a_terminal_is_told_what_is_served_and_how_to_connect() {
    const ON_A_TERMINAL: &str = "
import os, sys
keyboard, terminal = os.openpty()
os.set_inheritable(keyboard, True)
os.dup2(terminal, 0)
os.execv(sys.argv[1], sys.argv[1:])";
    let project = Project::new();
    let serve = ["serve", "--role", "reviewer"];
    let mut by_hand = project.command(python());
    by_hand.args(["-c", ON_A_TERMINAL, env!("CARGO_BIN_EXE_rappmcp")]).args(serve);
    let worktree = project.path("").components().as_path().display().to_string();
    Client::start(&mut by_hand, Era::Legacy).await_log(&[
        "stock role reviewer",
        "read_file, ",
        &format!("Working in: {worktree}"),
        "rappmcp client-config claude --role reviewer",
    ]);

    let mut piped = project.connect(&serve);
    piped.list();
    piped.await_quiet();
    assert_omits(piped.log(), &["client-config"]);
}

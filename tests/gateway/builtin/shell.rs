//! `run_command`.

use serde_json::json;

use crate::support::{Project, assert_mentions, assert_omits, eventually};

fn with_shell(more: &str) -> Project {
    let project = Project::checkout().with_env("TOKEN", "canary-value");
    let role = "extends = 'stock:reviewer'\nadd_workspace = ['run_command']";
    project.config(&format!("version = 2\n[roles.dev]\n{role}\n{more}"));
    project
}

#[test]
fn a_command_runs_in_the_worktree_under_the_roles_limits() {
    let project = with_shell("");
    let mut client = project.serve("dev");
    let mut run = |command| client.call_with("run_command", json!({"command": command}));

    assert_eq!(
        run("cat *.txt | tr a-z A-Z; echo \"[$TOKEN]\" '{timeout}'").text(),
        "exit_code=0\nONE\n[] {timeout}"
    );
    assert_eq!(run("echo err >&2; cat; exit 3").failure(), "exit_code=3\nerr");
    assert_mentions(&run(" ").failure(), &["not run", "empty"]);
    assert_mentions(&run("-e").failure(), &["not run", "option"]);
    #[cfg(target_os = "linux")]
    assert_mentions(&run("echo two > a.txt").failure(), &["Permission denied", "read-write"]);
    let mut stock = project.connect(&["serve", "--no-config", "--role", "implementor"]);
    stock.call("run_command").assert_unknown_tool("run_command");
}

#[test]
fn a_caller_can_shorten_the_deadline_and_not_lengthen_it() {
    let project = with_shell("timeout = 3");
    let mut client = project.serve("dev");
    let mut run = |timeout| {
        client.call_with(
            "run_command",
            json!({"command": "echo begun; sleep 600", "timeout": timeout}),
        )
    };
    assert_mentions(&run(0.1).failure(), &["timed out after 0.1 s"]);
    assert_mentions(&run(9e99).failure(), &["timed out after 3 s", "begun"]);
    assert_mentions(&run(0.0).failure(), &["above 0"]);
}

#[test]
fn the_latest_line_is_the_progress_and_shows_no_part_of_a_secret() {
    let project = with_shell("redact = ['TOKEN']");
    let mut client = project.serve("dev");
    let command = "echo first; printf 'with canary-value\\nnow canary-va'; until [ -e go ]; do sleep 0.05; done";
    let call = json!({"name": "run_command", "arguments": {"command": command}, "_meta": {"progressToken": 1}});
    let id = client.send("tools/call", call);
    eventually("the line is reported", || {
        client.names();
        client
            .notifications("notifications/progress")
            .iter()
            .any(|it| it["message"] == "with [secret]")
    });
    project.write("go", "");
    client.reply(id).text();
    assert_omits(&json!(client.notifications("notifications/progress")).to_string(), &["canary"]);
}

#[test]
fn add_workspace_adds_to_what_is_inherited_and_workspace_starts_again() {
    let project = with_shell(
        "[roles.more]\nextends = 'dev'\nadd_workspace = ['delete_file', 'read_file']\n\
         [roles.fewer]\nextends = 'more'\nworkspace = ['read_file']\nadd_workspace = ['git_show']",
    );
    let [dev, more] = ["dev", "more"].map(|role| project.tools_of(role).names());
    assert_eq!(more, [dev, vec!["delete_file".into()]].concat());
    assert_eq!(project.tools_of("fewer").names(), ["read_file", "git_show"]);
}

//! The commands of an AGENTS.md, served live.

use serde_json::json;

use crate::support::http::AUTH;
use crate::support::{Era, Project, assert_mentions, assert_omits};

/// A checkout whose AGENTS.md lists `commands`, and whose `./say.sh` echoes its arguments.
fn project_with(commands: &[&str]) -> Project {
    let project = Project::empty_checkout();
    project.write("AGENTS.md", &block(commands));
    script(&project, "say", r#"echo "$@""#);
    project
}

fn block(commands: &[&str]) -> String {
    format!("```sh\n{}\n```\n", commands.join("\n"))
}

/// Writes `NAME.sh`, which `./NAME.sh` runs.
fn script(project: &Project, name: &str, body: &str) {
    use std::os::unix::fs::PermissionsExt;
    let file = format!("{name}.sh");
    project.write(&file, &format!("#!/bin/sh\n{body}\n"));
    std::fs::set_permissions(project.path(&file), PermissionsExt::from_mode(0o755)).unwrap();
}

const COMMANDS: &str = "commands = ['AGENTS.md']";

#[test]
fn a_command_runs_as_written_and_its_failure_is_an_error() {
    let project = project_with(&[
        "./say.sh 'a  b' '$HOME; *'  # Quotes",
        "./chain.sh one && ./chain.sh two",
        "./fail.sh && ./say.sh unreached",
        "cd web && MODE=ci ./show.sh && ./show.sh",
        "./absent.sh",
        "cd gone && ./lost.sh",
        "./input.sh",
    ]);
    script(&project, "chain", r#"echo "$1""#);
    script(&project, "fail", "echo err >&2; echo out; exit 3");
    script(&project, "web/show", r#"echo "$(pwd -P) [$MODE]""#);
    script(&project, "input", "cat");
    let mut client = project.connect(&["serve", "AGENTS.md"]);
    let names = client.names();
    let [say, chain, fail, show, absent, lost, input] = &names[..] else { panic!("{names:?}") };

    let tool = client.tool(say);
    assert_eq!(tool["inputSchema"]["properties"], json!({}));
    assert_mentions(tool["description"].as_str().unwrap(), &["Quotes", "./say.sh 'a  b'"]);
    let with_arguments = client.call_with(say, json!({"args": "more"}));
    assert_eq!(with_arguments.result()["content"][0]["text"], "exit_code=0\na  b $HOME; *");
    assert_mentions(&with_arguments.text(), &["takes no arguments", "`args`"]);
    assert_eq!(client.call(chain).text(), "exit_code=0\none\ntwo");
    assert_eq!(client.call(fail).failure(), "exit_code=3\nout\nerr");
    let web = project.path("web").display().to_string();
    assert_eq!(client.call(show).text(), format!("exit_code=0\n{web} [ci]\n{web} []"));
    assert_mentions(&client.call(absent).failure(), &["executable not found", "./absent.sh"]);
    assert_mentions(&client.call(lost).failure(), &["gone", "does not exist"]);
    assert_eq!(client.call(input).text(), "exit_code=0");
}

#[test]
fn skips_have_a_line_and_a_reason_and_no_commands_exits_2() {
    let project = project_with(&["make lint", "pytest <file>", "npm run dev", "make a | tee b"]);
    let listed = project.tools(&["AGENTS.md"]);
    assert_eq!(listed.names(), ["lint"]);
    let skips = ["md:3: placeholder", "md:4: long_running", "md:5: needs_shell: `make a | tee b`"];
    assert_mentions(&listed.stderr, &skips);

    project.write("AGENTS.md", &block(&["cargo publish"]));
    let refused = project.run(&["serve", "AGENTS.md"]);
    assert_mentions(refused.usage_error(), &["no commands found", "AGENTS.md:2: risky"]);
    project.dev_role("commands = ['ABSENT.md']");
    assert_mentions(project.tools_of("dev").usage_error(), &["ABSENT.md", "does not exist"]);
}

#[test]
fn options_choose_and_name_the_commands() {
    let project = Project::new();
    let (tasks, notes) = (["make a", "make b", "make release", "frob it"], ["make c"]);
    project.write("AGENTS.md", &format!("# Tasks\n{}# Notes\n{}", block(&tasks), block(&notes)));
    for (options, expected) in [
        ("", &["a", "b", "c"][..]),
        (", prefix = 'x_'", &["x_a", "x_b", "x_c"]),
        (", strict = true", &["a", "b"]),
        (", launchers = ['frob']", &["a", "b", "frob_it", "c"]),
        (", include = ['make release']", &["a", "b", "c", "release"]),
        (", prefix = 'x_', exclude = ['a', 'make c']", &["x_b"]),
    ] {
        project.dev_role(&format!("commands = [{{ path = 'AGENTS.md'{options} }}]"));
        assert_eq!(project.tools_of("dev").names(), expected, "{options}");
    }
}

#[test]
fn an_auditor_can_test_but_not_build() {
    let project = project_with(&["./test.sh", "./build.sh"]);
    script(&project, "test", "echo passed");
    script(&project, "build", "touch built");
    project.config(&format!(
        "[roles.auditor]\n{COMMANDS}\ntools = ['test']\n\
         [roles.builder]\n{COMMANDS}\nlevel = 'read-write'"
    ));
    let mut auditor = project.serve("auditor");
    assert_eq!(auditor.names(), ["test"]);
    assert_eq!(auditor.call("test").text(), "exit_code=0\npassed");
    auditor.call("build").assert_unknown_tool("build");
    assert!(!project.path("built").exists());
    project.serve("builder").call("build").text();
    assert!(project.path("built").exists());
}

#[test]
fn children_in_linked_worktrees_each_test_their_own_checkout() {
    let project = project_with(&["./test.sh"]);
    script(&project, "test", "cat version");
    project.write("version", "main");
    project.commit_all("First");
    for child in ["one", "two"] {
        project.git(&["worktree", "add", &format!("../{child}")]);
        project.write(&format!("../{child}/version"), child);
    }
    project.write("../two/AGENTS.md", &block(&["./test.sh", "./say.sh two"]));
    project.write("../unrelated/version", "unrelated");
    project.keygen();
    project.config(&format!(
        "[roles.fixed]\n{COMMANDS}\n[roles.own]\ncommands = ['{{worktree}}/AGENTS.md']\n{AUTH}"
    ));
    project.run(&["trust"]).success();
    for (worktree, version) in [("../one", "one"), ("../two", "two"), ("../unrelated", "main")] {
        let mut child = project.serve_in(worktree, "fixed");
        assert_eq!(child.names(), ["test"]);
        assert_eq!(child.call("test").text(), format!("exit_code=0\n{version}"));
    }

    let gateway = project.serve_http(&[]);
    let [one, two, unrelated] = ["../one", "../two", "../unrelated"].map(|worktree| {
        let worktree = project.path(worktree).display().to_string();
        gateway.connect(Era::Modern, &project.issue(&["--role", "own", "--worktree", &worktree]))
    });
    assert_eq!(one.call("test").text(), "exit_code=0\none");
    assert_eq!(two.call("test").text(), "exit_code=0\ntwo");
    assert_eq!(two.call("say_two").text(), "exit_code=0\ntwo");
    one.call("say_two").assert_unknown_tool("say_two");
    assert_eq!(unrelated.names(), [""; 0]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_hung_command_dies_at_the_timeout_with_its_children_and_leaves_its_output() {
    use crate::support::{eventually, processes::is_running};

    let project = project_with(&["./hang.sh", "./say.sh"]);
    let hang = "setsid sleep 60 &\necho $$ $! > \"$RAPPMCP_DATA_DIR/pids\"\n\
                echo first; seq 50000; sleep 0.5; echo stuck >&2; wait";
    script(&project, "hang", hang);
    let mut client = project.serve_dev(&format!("{COMMANDS}\ntimeout = 3\nmax_output = 2000"), []);
    let stopped = client.call("hang").failure();
    assert_mentions(&stopped, &["timed out", "\nfirst\n1\n", "bytes cut here"]);
    assert!(stopped.ends_with("50000\nstuck") && stopped.len() <= 2000, "{stopped}");
    let pids = std::fs::read_to_string(project.data("dev", "pids")).unwrap();
    let pids: Vec<u32> = pids.split_whitespace().map(|pid| pid.parse().unwrap()).collect();
    assert_eq!(pids.len(), 2);
    eventually("both have ended", || !pids.iter().any(|&pid| is_running(pid)));
    assert_eq!(client.call("say").text(), "exit_code=0");
}

#[test]
fn long_output_keeps_its_head_and_its_tail() {
    let project = project_with(&["./long.sh", "./binary.sh"]);
    script(&project, "long", "echo first; seq 50000; echo last; echo warning >&2; exit 1");
    script(&project, "binary", r"echo first; seq 50000 | tr 0-9 '\377'; echo last");
    let mut client = project.serve_dev(&format!("{COMMANDS}\nmax_output = 2000"), []);
    let long = client.call("long").failure();
    assert!(long.starts_with("exit_code=1\nfirst\n1\n") && long.len() <= 2000, "{long}");
    assert!(long.ends_with("50000\nlast\nwarning"), "{long}");
    assert_mentions(&long, &["bytes cut here"]);
    let binary = client.call("binary").text();
    assert!(binary.starts_with("exit_code=0\nfirst") && binary.ends_with("last"), "{binary}");
}

#[test]
fn a_bom_crlf_or_link_changes_nothing_unless_the_link_leaves_the_repository() {
    let project = project_with(&["./say.sh \\\n  one", "pytest <file>"]);
    let clean = project.tools(&["AGENTS.md"]);
    assert_eq!(clean.names(), ["say_one"]);
    let saved = format!("\u{feff}{}", project.read("AGENTS.md").replace('\n', "\r\n"));
    project.write_bytes("AGENTS.md", &saved);
    assert_eq!(project.tools(&["AGENTS.md"]).printed(), clean.printed());

    let link_to = |target: &str| {
        project.write_bytes(target, &saved);
        std::fs::remove_file(project.path("AGENTS.md")).unwrap();
        std::os::unix::fs::symlink(target, project.path("AGENTS.md")).unwrap();
    };
    link_to("docs/guide.md");
    assert_eq!(project.tools(&["AGENTS.md"]).printed(), clean.printed());
    let called = project.run(&["call", "say_one", "--path", "AGENTS.md"]);
    assert_eq!(called.success(), "exit_code=0\none\n");
    link_to("../cache/guide.md");
    let refused = project.tools(&["AGENTS.md"]);
    assert_mentions(refused.usage_error(), &["leaves the repository"]);
    assert_omits(&refused.stderr, &["pytest"]);
}

#[test]
fn an_edit_changes_the_list() {
    let project = project_with(&["./say.sh one"]);
    let mut client = project.serve_dev(COMMANDS, []);
    client.watch_list();
    project.replace("AGENTS.md", &block(&["./say.sh two"]));
    assert_eq!(client.awaited_list_changes(), 1);
    assert_eq!(client.call("say_two").text(), "exit_code=0\ntwo");
    client.call("say_one").assert_unknown_tool("say_one");
}

#[cfg(target_os = "linux")]
#[test]
fn a_command_has_only_the_roles_files_and_variables() {
    let project = project_with(&["./write.sh", "./peek.sh", "./key.sh"]).with_env("KEY", "k");
    project.write("../home/private", "hidden");
    script(&project, "write", "touch made");
    script(&project, "peek", "cat ../home/private");
    script(&project, "key", r#"echo "[$KEY]""#);
    let mut narrow = project.serve_dev(COMMANDS, []);
    assert_mentions(&narrow.call("write").failure(), &["Permission denied"]);
    assert_mentions(&narrow.call("peek").failure(), &["Permission denied"]);
    assert_eq!(narrow.call("key").text(), "exit_code=0\n[]");
    assert!(!project.path("made").exists());
    drop(narrow);

    let grants = "level = 'read-write'\nread = ['~/private']\npass_env = ['KEY']";
    let mut wide = project.serve_dev(&format!("{COMMANDS}\n{grants}"), []);
    assert_eq!(wide.call("write").text(), "exit_code=0");
    assert_eq!(wide.call("peek").text(), "exit_code=0\nhidden");
    assert_eq!(wide.call("key").text(), "exit_code=0\n[k]");
}

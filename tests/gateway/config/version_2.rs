//! Where a config of version 2 is found, what its trust holds against, and where its state is.

use std::fs;

use serde_json::json;

use crate::support::{Agent, Client, Era, Project, Run, assert_mentions, assert_omits};

const ROLE: &str = "[roles.reviewer]\nworkspace = ['list_files', 'run_command']";

/// The config is not committed, so `../linked` lacks it.
fn trusted(version: u32) -> Project {
    let project = Project::checkout();
    project.write("src/b.txt", "");
    project.commit_all("Second");
    project.git(&["worktree", "add", "../linked"]);
    project.write("../linked/only-here", "");
    project.config(&format!("version = {version}\n{ROLE}"));
    project.run(&["trust"]).success();
    project
}

fn run_in(project: &Project, folder: &str, words: &[&str]) -> Run {
    Run::of(project.rappmcp(words).current_dir(project.path(folder)))
}

fn tools_in(project: &Project, folder: &str) -> Run {
    run_in(project, folder, &["tools", "--json", "--role", "reviewer"])
}

fn serve_in(project: &Project, folder: &str) -> Client {
    let mut serve = project.rappmcp(&["serve", "--role", "reviewer"]);
    Client::connect(serve.current_dir(project.path(folder)), Era::Legacy)
}

#[test]
fn it_is_found_from_a_subfolder_and_a_linked_worktree_ahead_of_the_users_own() {
    let project = trusted(2);
    project.write("../config/rappmcp/rappmcp.toml", "[roles.reviewer]");
    for (folder, top) in
        [("src", "a.txt\nrappmcp.toml\nsrc/\n"), ("../linked/src", "a.txt\nonly-here\nsrc/\n")]
    {
        assert_eq!(serve_in(&project, folder).call("list_files").text(), top);
    }
    project.edit("rappmcp.toml", ", 'run_command'", "");
    assert_mentions(tools_in(&project, "../linked").usage_error(), &["rappmcp trust"]);
    run_in(&project, "../linked/src", &["trust"]).success();
    assert_eq!(tools_in(&project, "src").names(), ["list_files"]);
}

#[test]
fn one_of_version_1_is_passed_over_there_with_a_warning() {
    let project = trusted(1);
    for folder in ["src", "../linked"] {
        let listed = tools_in(&project, folder);
        assert!(listed.names().contains(&"read_file".to_owned()));
        assert_mentions(&listed.stderr, &["not using", "work/rappmcp.toml", "version = 2"]);
    }
    assert_omits(&tools_in(&project, ".").stderr, &["not using"]);
}

#[test]
fn a_writer_cannot_get_it_passed_over() {
    let project = trusted(2);
    project.edit("rappmcp.toml", "version = 2", "version = 1");
    assert_mentions(tools_in(&project, "src").usage_error(), &["rappmcp trust"]);

    fs::remove_file(project.path("rappmcp.toml")).unwrap();
    assert_mentions(tools_in(&project, "../linked").usage_error(), &["trust --forget"]);
    fs::remove_dir_all(project.path(".git")).unwrap();
    for folder in [".", "src"] {
        assert_mentions(tools_in(&project, folder).usage_error(), &["is gone", "trust --forget"]);
    }
    assert_mentions(run_in(&project, "src", &["trust", "--forget"]).success(), &["Forgot"]);
    let listed = tools_in(&project, ".");
    assert!(listed.names().contains(&"read_file".to_owned()));
    assert_omits(&listed.stderr, &["not using"]);
}

#[test]
fn nor_by_making_a_subfolder_another_checkout() {
    let project = trusted(2);
    project.git(&["init", "src"]);
    assert_mentions(tools_in(&project, "src").usage_error(), &["not at the top", "--no-config"]);
    run_in(&project, "src", &["tools", "--no-config"]).success();
}

#[test]
fn keep_trusts_several_branches_and_a_plain_trust_or_forget_ends_that() {
    let project = trusted(2);
    let is_trusted = |timeout: &str| {
        project.config(&format!("version = 2\n{ROLE}{timeout}"));
        tools_in(&project, ".").code == Some(0)
    };
    for timeout in ["\ntimeout = 5", "\ntimeout = 6"] {
        assert!(!is_trusted(timeout));
        project.run(&["trust", "--keep"]).success();
    }
    assert_eq!(["", "\ntimeout = 6", "\ntimeout = 5"].map(is_trusted), [true; 3]);
    project.run(&["trust"]).success();
    assert_eq!(["", "\ntimeout = 6", "\ntimeout = 5"].map(is_trusted), [false, false, true]);
    project.run(&["trust", "--forget"]).success();
    assert!(!is_trusted("\ntimeout = 5"));
}

#[test]
fn projects_have_their_own_state_which_their_worktrees_share() {
    let project = trusted(2);
    let shell = |folder, command| {
        serve_in(&project, folder).call_with("run_command", json!({"command": command})).text()
    };
    project.write("../other/rappmcp.toml", &project.read("rappmcp.toml"));
    run_in(&project, "../other", &["trust"]).success();
    shell(".", "touch ~/mark");
    assert_eq!(shell("../linked", "ls ~"), "exit_code=0\nmark");
    assert_eq!(shell("../other", "ls ~"), "exit_code=0");

    project.write("../config/rappmcp/rappmcp.toml", &project.read("rappmcp.toml"));
    ["../first/x", "../second/x"].iter().for_each(|path| project.write(path, ""));
    shell("../first", "touch ~/mark");
    assert_eq!(
        [shell("../first", "ls ~"), shell("../second", "ls ~")],
        ["exit_code=0\nmark", "exit_code=0"]
    );
}

#[test]
fn new_findings_are_notes_under_version_1_and_warnings_under_version_2() {
    let project = Project::new();
    project.write("agents/plain_tools.py", "def helper(): pass");
    project.write("agents/quiet_tools.py", "TOOLS = {}");
    project.agent("agents", Agent::echo());
    let role = "[roles.dev]\nfolders = ['agents']\nread = ['!.env', 'logs/*.log']";
    let check = |version| {
        project.config(&format!("version = {version}\n{role}"));
        project.run(&["check", "--config", "rappmcp.toml"]).success().to_owned()
    };
    for (version, severity) in [(1, "note"), (2, "warning")] {
        let report = check(version);
        for fact in ["has no TOOLS", "hide = [\".env\"]", "no pattern"] {
            assert_mentions(report.lines().find(|it| it.contains(fact)).unwrap(), &[severity]);
        }
        assert_omits(&report, &["quiet_tools"]);
        assert_eq!(report.contains("note[version]"), version == 1);
    }
}

#[test]
fn a_newer_tool_that_gets_round_a_guard_is_pointed_out() {
    let project = Project::new();
    let check = |version, guard: &str| {
        project.write(
            "../roles.toml",
            &format!("version = {version}\n[roles.dev]\nextends = 'stock:implementor'\n{guard}"),
        );
        project.run(&["check", "--config", "../roles.toml"]).success().to_owned()
    };
    let writers = "{edit_file,apply_edits,delete_file,move_file,git_restore}";
    for guard in
        ["deny = ['NAME']", "approve = ['NAME']", "rules = [{ tool = 'NAME', require = 'true' }]"]
    {
        let partial = guard.replace("NAME", "edit_file");
        assert_mentions(
            &check(2, &partial),
            &[":4: warning[twin]: `apply_edits`", "`git_restore`"],
        );
        assert_omits(&check(1, &partial), &["twin"]);
        assert_omits(&check(2, &guard.replace("NAME", writers)), &["twin"]);
    }
}

//! `rappmcp init` yields a set-up that works and is safe, with no edit.

use std::fs;

use serde_json::json;

use crate::support::{Project, Run, assert_mentions, assert_omits};

fn initialised() -> Project {
    let project = Project::checkout();
    project.write(".env", "API_KEY=canary-value");
    project.write(".env.example", "API_KEY=");
    project.script("check.sh", r#"echo checked "$@""#);
    project.write("AGENTS.md", "```sh\n./check.sh\n./check.sh <file>\nabsent-program test\n```");
    project.run(&["init"]).success();
    project
}

fn warnings(run: Run) -> Vec<String> {
    run.success().lines().filter(|it| it.contains("warning[")).map(Into::into).collect()
}

#[test]
fn both_roles_work_and_every_call_is_on_record_outside_the_repository() {
    let project = initialised();
    let [mut reviewer, mut implementor] =
        ["reviewer", "implementor"].map(|it| project.serve_stock(it));
    for client in [&mut reviewer, &mut implementor] {
        assert_eq!(client.call("Hello").text(), "Hello, world!");
        assert_eq!(client.call("check").text(), "exit_code=0\nchecked");
        assert_eq!(
            client.call_with("check_file", json!({"file": "a"})).text(),
            "exit_code=0\nchecked a"
        );
        assert_mentions(
            &client.call_with("read_file", json!({"path": ".env"})).failure(),
            &["`hide`"],
        );
        client.call_with("read_file", json!({"path": ".env.example"})).text();
    }
    reviewer.call("run_command").assert_unknown_tool("run_command");
    let ran = implementor
        .call_with("run_command", json!({"command": "cat .env; seq 99999; touch made"}))
        .text();
    assert!(ran.len() < 50_000 && project.path("made").exists());
    assert_omits(&ran, &["canary"]);

    let trail =
        fs::read_dir(project.path("../home/.rappmcp/audit")).unwrap().next().unwrap().unwrap();
    assert_mentions(&fs::read_to_string(trail.path()).unwrap(), &["run_command", "reviewer"]);
}

#[test]
fn it_passes_the_strict_check_and_says_what_an_older_kernel_lacks() {
    initialised().run(&["check", "--strict"]).success();
    let older = initialised().with_abi(4).run(&["check", "--strict"]);
    assert_mentions(older.success(), &["note[sandbox]: this machine does not enforce"]);
    let bare = Project::new();
    bare.run(&["init"]).success();
    bare.run(&["check", "--strict"]).success();
}

#[test]
fn the_check_warns_once_trust_or_equal_rights_no_longer_guard_what_the_implementor_writes() {
    let project = initialised();
    let named = warnings(project.run(&["check", "--config", "rappmcp.toml"]));
    assert!(matches!(&named[..], [only] if only.contains("can write the config")), "{named:?}");

    let config = project.read("rappmcp.toml");
    for more in ["network = true", "level = 'everything'", "env.KEY = 'x'", "read = ['../cache']"] {
        project.config(&format!("{config}\n[roles.lead]\nextends = 'reviewer'\n{more}"));
        project.run(&["trust"]).success();
        assert_mentions(
            &warnings(project.run(&["check"])).concat(),
            &["can write the served folder"],
        );
    }
}

#[test]
fn an_edit_that_the_implementor_makes_to_the_config_waits_for_a_person() {
    let project = initialised();
    let mut client = project.serve_stock("implementor");
    let widen = "echo \"deny = ['Hello']\" >> rappmcp.toml";
    client.call_with("run_command", json!({"command": widen})).text();
    client.await_log(&["rappmcp trust"]);
    client.call("Hello").text();
    assert_mentions(project.run(&["tools"]).usage_error(), &["rappmcp trust"]);
    project.run(&["trust"]).success();
    client.await_log(&["reloaded the config"]);
    client.call("Hello").assert_unknown_tool("Hello");
}

#[test]
fn it_grants_the_toolchain_that_the_project_uses_and_nothing_beside_it() {
    let project = Project::checkout();
    project.write("Cargo.toml", "");
    project
        .script("../home/.cargo/bin/cargo", r#"cat "$RUSTUP_HOME/settings.toml" "$CARGO_HOME/$1""#);
    for file in [".rustup/settings.toml", ".cargo/registry/index", ".cargo/credentials.toml"] {
        project.write(&format!("../home/{file}"), file);
    }
    let path = format!("{}:/usr/bin:/bin", project.path("../home/.cargo/bin").display());
    let project =
        project.with_env("PATH", &path).with_env("RUSTUP_HOME", "").with_env("CARGO_HOME", "");
    project.run(&["init"]).success();
    let mut client = project.serve_stock("implementor");
    let mut run = |command| client.call_with("run_command", json!({"command": command}));
    assert_mentions(&run("cargo registry/index").text(), &["settings.toml", "registry/index"]);
    assert_mentions(&run("cargo credentials.toml").failure(), &["Permission denied"]);
}

#[test]
fn a_file_that_holds_no_agents_is_refused_before_anything_is_written() {
    let project = Project::new();
    for (name, advice) in [(".mcp.json", "rappmcp import"), ("AGENTS.md", "alone")] {
        project.write(name, "{}");
        assert_mentions(project.run(&["init", name]).usage_error(), &[name, advice]);
    }
    assert!(!project.path("rappmcp.toml").exists());
}

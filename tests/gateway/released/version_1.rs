//! What version 2 adds stays out of a config that the release wrote, and its state can move.

use serde_json::json;

use crate::support::released::BUILDER;
use crate::support::upstream::{StandIn, serving};
use crate::support::{Agent, Era, Project, Run, assert_mentions, assert_omits};

#[test]
fn built_in_tools_take_and_show_only_what_they_did() {
    let project = Project::released_site();
    project.write("../trees/acme/a.txt", "the secret line");
    project.write_bytes("../trees/acme/a.gif", b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0");
    let mut client = project.connect(&[
        "serve",
        "--config",
        "rappmcp.toml",
        "--tenant",
        "acme",
        "--role",
        "implementor",
    ]);
    for (tool, names) in [
        ("read_file", "path offset limit"),
        ("search_files", "pattern path"),
        ("git_diff", "path base staged stat"),
        ("git_log", "count"),
        ("git_commit", "message"),
    ] {
        let schema = client.tool(tool)["inputSchema"]["properties"].clone();
        assert_eq!(Vec::from_iter(schema.as_object().unwrap().keys().cloned()).join(" "), names);
    }
    assert_mentions(
        &client.call_with("git_log", json!({"details": true})).failure(),
        &["no argument `details`"],
    );
    assert_mentions(
        &client.call_with("read_file", json!({"path": "a.gif"})).failure(),
        &["binary"],
    );
    let mut edit = |old| {
        client.call_with("edit_file", json!({"path": "a.txt", "old_text": old, "new_text": "a"}))
    };
    assert_omits(&edit("the secret lime").failure(), &["secret line"]);
    assert_eq!(edit("the").text(), "Replaced the only occurrence in a.txt");
}

#[test]
fn commands_keep_their_names_and_only_version_2_adds_other_programs() {
    let project = Project::released_site();
    let before = project.tools(&BUILDER).names();
    project.edit("rappmcp.toml", "locked = true", "");
    project.write(
        "AGENTS.md",
        &format!("## Test\n```sh\ncabal test\n```\n{}", project.read("AGENTS.md")),
    );
    assert_eq!(project.tools(&BUILDER).names(), before);

    project.edit("rappmcp.toml", "version = 1", "version = 2");
    let after = project.tools(&BUILDER);
    assert!(before.iter().all(|name| after.names().contains(name)));
    assert_mentions(after.success(), &["Runs `cabal test`"]);
}

#[test]
fn the_move_to_version_2_shows_as_a_gain_and_the_lock_still_matches() {
    let project = Project::released_site();
    let before = project.tools(&BUILDER).names();
    project.write("../before.json", &project.released("access.json"));
    let diff = || project.run(&["access", "--config", "rappmcp.toml", "--diff", "../before.json"]);
    diff().success();
    project.edit("rappmcp.toml", "version = 1", "version = 2");
    assert_mentions(&diff().refusal(), &["git_show", "version 2"]);
    let after = project.tools(&BUILDER).names();
    assert!(before.iter().all(|name| after.contains(name)), "{after:?}");
}

#[test]
fn a_users_tool_keeps_a_name_that_a_built_in_tool_now_has() {
    let project = Project::new();
    project.agent("../agents", Agent::new("delete_file", "return 'mine'"));
    for role in ["reviewer", "implementor"] {
        let mut client = project.connect(&["serve", "../agents", "--role", role]);
        assert_eq!(client.call("delete_file").text(), "mine");
    }
    let server = StandIn::command(&project, "files", Era::Modern);
    let role = serving(&["files"]);
    project.config(&format!(
        "version = 2\n[roles.dev]\nextends = 'stock:implementor'\n{role}\n{}",
        server.table("")
    ));
    server.offer(&["move_file"]);
    assert_eq!(project.serve("dev").call("move_file").text(), "files move_file");
}

#[test]
fn state_stays_where_it_was_until_it_is_moved_as_the_docs_say() {
    let project = Project::new();
    project.restore("stored");
    let letter = project.read("../data/tenants/default/dev/data/files/letter.txt");
    let shell = |top: &str, script: &str| {
        project.config(&format!("{top}\n[roles.dev]"));
        let mut run = project.rappmcp(&["run", "--config", "rappmcp.toml", "--role", "dev", "--"]);
        Run::of(run.args(["sh", "-c", script]))
    };
    let read = |top| shell(top, "cat $RAPPMCP_DATA_DIR/files/letter.txt");
    assert_eq!(read("version = 1").success(), letter);
    assert_eq!(read("version = 2\ndata_dir = '../data'").success(), letter);
    assert_ne!(read("version = 2").code, Some(0));

    let new = shell("version = 2", "dirname $RAPPMCP_DATA_DIR");
    let copy = ["-a", "../data/tenants/default/dev/.", new.success().trim()];
    Run::of(project.command("cp").args(copy)).success();
    assert_eq!(read("version = 2").success(), letter);
}

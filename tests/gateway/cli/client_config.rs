//! `client-config`: each snippet is read as its client would, and the server in it is started.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Agent, Client, Era, Project, Run, assert_mentions, assert_omits};

fn server_for(project: &Project, client: &str, role: &str, args: &[&str]) -> Value {
    let run = Run::of(project.rappmcp(&["client-config", client]).args(args));
    let snippet: Value = match client {
        "codex" => toml::from_str(run.success()).unwrap(),
        _ => serde_json::from_str(run.success()).unwrap(),
    };
    let key = match client {
        "codex" => "mcp_servers",
        "vscode" => "servers",
        _ => "mcpServers",
    };
    let server = snippet[key][format!("rappmcp-{role}")].clone();
    assert!(server.is_object(), "no server in {snippet}");
    server
}

fn start(project: &Project, server: &Value, folder: &str) -> Client {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    fs::create_dir_all(project.path(folder)).unwrap();
    let mut command = project.command(text(&server["command"]));
    command.current_dir(project.path(folder)).env_remove("RAPPMCP_PYTHON");
    command.args(server["args"].as_array().unwrap().iter().map(text));
    let variables = server["env"].as_object().into_iter().flatten();
    command.envs(variables.map(|(name, value)| (name, text(value))));
    Client::connect(&mut command, Era::Legacy)
}

#[test]
fn every_clients_snippet_starts_the_role_from_another_folder() {
    let project = Project::new();
    let awkward = r#"it's "my" $HOME é"#;
    project.agent(awkward, Agent::echo());
    project.write("here.txt", "");
    project.write("../elsewhere/there.txt", "");
    project.write("roles.toml", "[roles.dev]\nextends = 'stock:reviewer'");
    // Claude and Codex start a server in the project that they have open.
    for (client, listed) in [
        ("claude", "there.txt"),
        ("codex", "there.txt"),
        ("cursor", "here.txt"),
        ("vscode", "here.txt"),
        ("generic", "here.txt"),
    ] {
        let args = [awkward, "--config", "roles.toml", "--role", "dev"];
        let server = server_for(&project, client, "dev", &args);
        assert_eq!(server["type"] == "stdio", matches!(client, "cursor" | "vscode"));
        let mut dev = start(&project, &server, "../elsewhere");
        assert_eq!(dev.call_with("Echo", json!({"text": client})).text(), client);
        assert_mentions(&dev.call("list_files").text(), &[listed]);
    }
}

#[test]
fn a_stock_roles_snippet_names_the_role_ignores_configs_and_holds_no_token() {
    let project = Project::new().with_env("SA_AUTH_TOKEN", "canary-token");
    project.write("../elsewhere/rappmcp.toml", "[roles.auditor]");
    let server = server_for(&project, "codex", "auditor", &[]);
    assert_mentions(&server["args"].to_string(), &[r#""--role","auditor""#]);
    assert_omits(&server.to_string(), &["canary-token"]);
    assert!(server["tool_timeout_sec"].as_u64().unwrap() > 600, "{server}");
    let mut auditor = start(&project, &server, "../elsewhere");
    assert_mentions(&auditor.call("list_files").text(), &["rappmcp.toml"]);
}

#[test]
fn a_found_config_still_needs_trust_when_the_client_starts_it() {
    let project = Project::new();
    project.run(&["init"]).success();
    let server = server_for(&project, "claude", "reviewer", &[]);
    assert_eq!(start(&project, &server, "../elsewhere").names()[0], "Hello");

    project.config("[roles.reviewer]\nlevel = 'everything'");
    let mut command = project.command(server["command"].as_str().unwrap());
    command.args(server["args"].as_array().unwrap().iter().filter_map(Value::as_str));
    command.env("SA_PROJECT_ROOT", server["env"]["SA_PROJECT_ROOT"].as_str().unwrap());
    let refused = Run::of(command.current_dir(project.path("../elsewhere")));
    assert_mentions(refused.usage_error(), &["rappmcp trust"]);
}

#[test]
fn an_unknown_client_or_role_prints_no_snippet() {
    let project = Project::new();
    assert_mentions(project.run(&["client-config", "emacs"]).usage_error(), &["emacs", "generic"]);
    let unknown = project.run(&["client-config", "claude", "--role", "wizard"]);
    assert_mentions(unknown.usage_error(), &["wizard"]);
}

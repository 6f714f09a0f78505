//! `rappmcp import`, on files that no client would write.

use serde_json::{Value, json};

use super::importing::imported;
use crate::support::{assert_mentions, assert_omits};

fn with(program: &str, arguments: &[&str]) -> (Value, String) {
    let file = json!({"mcpServers": {"s": {"command": program, "args": arguments}}});
    let (config, remarks) = imported(".mcp.json", &file.to_string());
    (config["servers"]["s"]["command"].clone(), remarks)
}

#[test]
fn a_shells_other_arguments_are_judged_as_any_programs_are() {
    let (command, _) = with("bash", &["${workspaceFolder}/run.sh", "--password", "hush"]);
    assert_eq!(command, json!(["bash", "{worktree}/run.sh", "--password", {"from": "S_PASSWORD"}]));
    assert_eq!(with("bash", &["-lc", "run ${env:A}"]).0, json!(["bash", "-lc", "run ${A}"]));
}

#[test]
fn a_secret_that_looks_like_a_flag_names_no_variable() {
    let (command, remarks) = with("server", &["db", "-phush2024!", "ghp_0123456789"]);
    assert_omits(&format!("{command}{remarks}").to_lowercase(), &["hush", "ghp_"]);
    assert_mentions(&remarks, &["set S_ARGUMENT "]);
}

#[test]
fn a_long_run_of_queries_or_of_words_in_a_name_takes_no_long_time() {
    let long = "/?".repeat(100_000);
    let file = json!({"mcpServers": {"a ".repeat(200_000): {"command": "server", "args": [long]}}});
    let (config, _) = imported(".mcp.json", &file.to_string());
    assert_eq!(config["servers"][["a"; 30].join("-")]["command"][1], long);
}

#[test]
fn a_bridges_variables_are_filled_in_once() {
    let arguments = ["mcp-remote", "https://a.example/${A}", "--header", "X-Team: ${B}"];
    let env = json!({"A": "mcp", "B": "${C}${C}", "C": "x"});
    let file = json!({"mcpServers": {"s": {"command": "npx", "args": arguments, "env": env}}});
    let server = &imported(".mcp.json", &file.to_string()).0["servers"]["s"];
    assert_eq!(server["url"], "https://a.example/mcp");
    assert_eq!(server["headers"]["X-Team"], json!({"from": "S_TEAM"}));
}

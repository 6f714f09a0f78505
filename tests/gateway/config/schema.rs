//! What editors and shells are given: the config's JSON Schema, and completion scripts.

use serde_json::Value;

use crate::support::{Project, assert_mentions, assert_omits};

const COMMITTED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/config/rappmcp.schema.json");
const SAMPLE: &str = include_str!("../../../config/rappmcp.toml");
const STOCK: &str = include_str!("../../../config/stock.toml");

/// Each table, and each form of the values that have several.
const EVERY_FORM: &str = r#"
sandbox = "off"
[roles.dev]
folders = [".", { path = ".", recursive = true, preload = ["json"] }]
commands = ["{worktree}/AGENTS.md", { path = "{worktree}/MORE.md", strict = true }]
timeout = 0.5
timeouts = { "Test*" = "10m" }
memory = "1GiB"
max_output = 4096
network = [443]
env = { TEXT = "a", NUMBER = 1, TRUTH = true }
bind = { user = "{subject}", tags = ["a"] }
expect = { deny = ["Deploy"] }
rules = [{ tool = "*", require = "true", message = "No." }]
programs = ["say"]
add_workspace = ["run_command"]
[programs.say]
command = ["echo", "{words}"]
arguments.words = { type = "array", items = { type = "string" }, default = [] }
stdin = "json"
[tenants.acme]
roles = ["dev"]
rate = "10/s"
override.dev = { network = false }
[[auth.issuers]]
issuer = "https://127.0.0.1:1"
audience = "rappmcp"
role_claim = ["realm", "roles"]
tenant = "acme"
[http]
metrics = "127.0.0.1:0"
[audit]
arguments = true
"#;

fn committed() -> String {
    std::fs::read_to_string(COMMITTED).unwrap()
}

fn schema() -> Value {
    serde_json::from_str(&committed()).unwrap()
}

fn faults(config: &str) -> Vec<String> {
    let config = serde_json::to_value(config.parse::<toml::Table>().unwrap()).unwrap();
    let validator = jsonschema::validator_for(&schema()).unwrap();
    validator.iter_errors(&config).map(|fault| fault.to_string()).collect()
}

#[test]
fn the_committed_schema_is_current() {
    assert!(
        Project::new().run(&["config-schema"]).success().lines().eq(committed().lines()),
        "run `cargo run -q -- config-schema > config/rappmcp.schema.json`"
    );
    assert_eq!(SAMPLE.lines().next(), Some("#:schema ./rappmcp.schema.json"));
}

#[test]
fn configs_that_load_are_valid() {
    let project = Project::new();
    project.run(&["init"]).success();
    for config in [SAMPLE, STOCK, &project.read("rappmcp.toml"), EVERY_FORM] {
        assert_eq!(faults(config), [""; 0], "{config}");
    }
    project.config(EVERY_FORM);
    project.tools_of("dev").success();
}

#[test]
fn the_schema_and_the_gateway_refuse_the_same_slips() {
    let project = Project::new();
    for (right, wrong) in [
        ("sandbox =", "sandbx ="),
        ("\"off\"", "\"none\""),
        ("sandbox = \"off\"", "version = 3"),
        ("[tenants.acme]", "[tenants.'a b']"),
        ("timeout =", "timout ="),
        ("0.5", "0"),
        ("recursive", "recursiv"),
        ("[443]", "443"),
        ("[443]", "[0]"),
        ("[\"Deploy\"]", "\"Deploy\""),
        ("require = \"true\", ", ""),
        ("network = false", "netwrk = false"),
        ("\"10/s\"", "10"),
        ("audience = \"rappmcp\"", ""),
    ] {
        let config = EVERY_FORM.replace(right, wrong);
        assert!(!faults(&config).is_empty(), "{right} as {wrong} is valid");
        project.config(&config);
        project.tools_of("dev").usage_error();
    }
}

/// A rule's schema is written out rather than derived, so it could fall behind.
#[test]
fn a_rule_has_the_keys_that_the_gateway_reads() {
    let project = Project::new();
    project.dev_role("rules = [{ tool = '*', require = 'true', zzz = 1 }]");
    let schema = schema();
    let rule = &schema["definitions"]["RoleTable"]["properties"]["rules"]["items"];
    let keys: Vec<_> = rule["properties"].as_object().unwrap().keys().cloned().collect();
    let choices = format!("the choices are: {}\n", keys.join(", "));
    assert_mentions(project.tools_of("dev").usage_error(), &[&choices]);
}

#[test]
fn every_key_has_hover_text_and_none_offers_null() {
    let schema = schema();
    let tables = schema["definitions"].as_object().unwrap().values().chain([&schema]);
    let keys: Vec<_> =
        tables.filter_map(|table| table["properties"].as_object()).flatten().collect();
    assert!(keys.iter().any(|(key, _)| *key == "timeout"));
    for (key, about) in keys {
        assert!(about["description"].is_string(), "`{key}` needs a doc comment");
    }
    assert_omits(&committed(), &["null"]);
}

#[test]
fn each_shell_gets_a_script_and_an_unknown_one_gets_the_choices() {
    let project = Project::new();
    let shells = ["bash", "zsh", "fish", "elvish", "powershell"];
    for shell in shells {
        let run = project.run(&["completions", shell]);
        assert_mentions(run.success(), &["client-config", "keygen", "token-file"]);
    }
    assert_mentions(project.run(&["completions", "csh"]).usage_error(), &shells);
}

#[cfg(target_os = "linux")]
#[test]
fn bash_completes_a_command_and_a_flag() {
    let project = Project::new();
    project.write_bytes("script", project.run(&["completions", "bash"]).success());
    let press_tab = r#"source ./script; COMP_WORDS=(rappmcp "$@"); COMP_CWORD=$#
        _rappmcp rappmcp "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}""#;
    for (typed, offered) in [(&["ser"][..], "serve\n"), (&["serve", "--ro"], "--role\n")] {
        let mut bash = project.command("bash");
        let run = crate::support::Run::of(bash.args(["-c", press_tab, "bash"]).args(typed));
        assert_eq!(run.success(), offered);
    }
}

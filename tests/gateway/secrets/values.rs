//! `from` and `file`.

use serde_json::{Value, json};

use crate::support::tenants::{self, Settings};
use crate::support::{Agent, Client, Era, Project, assert_mentions, assert_omits, eventually};

/// Answers with its variables written backwards, which no masking knows.
fn teller() -> Agent {
    Agent::new("Tell", "return {name: value[::-1] for name, value in os.environ.items()}")
}

fn forwards(told: &Value) -> Option<String> {
    told.as_str().map(|text| text.chars().rev().collect())
}

fn variable(client: &mut Client, name: &str) -> Option<String> {
    forwards(&client.call("Tell").structured()[name])
}

#[test]
fn a_value_comes_from_a_variable_or_a_file_however_that_was_saved() {
    let project = Project::new().with_env("MY_KEY", "from-variable");
    for saved in ["from-file", "from-file\n", "\u{feff}from-file\r\n\r\n"] {
        project.write_bytes("../key", saved);
        let settings = "env = { A = { from = 'MY_KEY', prefix = 'Bearer ' }, B.file = '../key' }";
        let mut client = project.serve_dev(settings, [teller()]);
        assert_eq!(variable(&mut client, "A").unwrap(), "Bearer from-variable");
        assert_eq!(variable(&mut client, "B").unwrap(), "from-file");
        assert_eq!(variable(&mut client, "MY_KEY"), None);
    }
}

#[test]
fn a_new_value_in_its_file_is_used_and_masked_with_no_restart() {
    let project = Project::new();
    project.write("../key", "first-value");
    let mut client = project.serve_dev("env.KEY.file = '../key'", [teller(), Agent::environment()]);
    assert_eq!(variable(&mut client, "KEY").unwrap(), "first-value");
    project.replace("../key", "second-value");
    eventually("it rotates", || variable(&mut client, "KEY").unwrap() == "second-value");
    assert_eq!(client.call("Env").structured()["KEY"], "[secret]");

    project.replace("../key", "");
    client.await_log(&["key is empty"]);
    assert_eq!(variable(&mut client, "KEY").unwrap(), "second-value");
    assert_omits(client.log(), &["-value"]);
}

#[test]
fn no_wildcard_in_any_role_passes_a_variable_that_a_value_comes_from() {
    let project = Project::new().with_env("MY_KEY", "guarded").with_env("MY_REGION", "plain");
    project.agent("agents", teller());
    project.dev_role(
        "pass_env = ['MY_*']
         [roles.exact]
         folders = ['agents']
         pass_env = ['MY_KEY']
         [roles.owner]
         env.KEY.from = 'MY_KEY'",
    );
    let mut client = project.serve("dev");
    assert_eq!(variable(&mut client, "MY_REGION").unwrap(), "plain");
    assert_eq!(variable(&mut client, "MY_KEY"), None);
    assert_eq!(variable(&mut project.serve("exact"), "MY_KEY").unwrap(), "guarded");
}

#[test]
fn an_unset_variable_is_named_and_the_role_serves_without_it() {
    let project = Project::new();
    let mut client = project.serve_dev("env.KEY.from = 'MY_KEY'", [teller()]);
    assert_eq!(variable(&mut client, "KEY"), None);
    client.await_log(&["MY_KEY is not set"]);
    let check = ["check", "--strict", "--config", "rappmcp.toml"];
    assert_mentions(&project.run(&check).refusal(), &["rappmcp.toml:3:", "MY_KEY is not set"]);
    project.with_env("MY_KEY", "set").run(&check).strict_success();
}

#[test]
fn with_tenants_a_variable_is_the_tenants_own() {
    let project = tenants::two_tenants().with_env("API_KEY", "the gateway's").with_env("MORE", "1");
    project.agent("agents", teller());
    let dev = "env = { KEY.from = 'API_KEY', MORE.from = 'MORE' }";
    tenants::configure(&project, &Settings { dev, ..Settings::default() });
    let gateway = project.serve_http(&[]);
    let clients = tenants::clients(&project, &gateway, Era::Modern);
    for (client, key) in clients.iter().zip(["key-of-acme", "key-of-globex"]) {
        let told = client.call("Tell").structured();
        assert_eq!((forwards(&told["KEY"]).unwrap(), &told["MORE"]), (key.into(), &json!(null)));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn no_role_is_served_that_can_read_a_values_file() {
    let project = Project::new();
    project.write("../keys/api", "the-value");
    let config = |read| format!("[roles.owner]\nenv.KEY.file = '../keys/api'\n[roles.dev]\n{read}");
    project.config(&config("read = ['../keys']"));
    let refusal = project.tools_of("dev").usage_error().to_owned();
    assert_mentions(&refusal, &["rappmcp.toml:4:", "can read the secret in", "keys/api"]);
    project.config(&config(""));
    project.tools_of("dev").success();
}

//! The keys that fit a server to its place: headers, folder, names and instructions.

use serde_json::{Value, json};

use crate::support::http::AUTH;
use crate::support::upstream::*;
use crate::support::{Agent, Era, Project, assert_mentions, assert_omits};

#[test]
fn headers_and_the_url_carry_each_tenants_own_values_and_the_subject() {
    let project = Project::new().with_env("UP_KEY", "of-the-gateway");
    project.keygen();
    let up = StandIn::command(&project, "up", Era::Legacy).on_http();
    up.script(json!({"cookie": "route=7"}));
    let headers = "headers = { X-API-Key = { from = 'UP_KEY', prefix = 'Key ' }, X-User = '{role}:{subject}' }";
    let table = up.table(headers).replace("/mcp'", "/{tenant}/mcp'");
    let mut config = format!("sandbox = 'best-effort'\n{AUTH}{table}{}", role("dev", &["up"], ""));
    for tenant in ["acme", "globex"] {
        project.write(&format!("../config/{tenant}.env"), &format!("UP_KEY=secret-of-{tenant}"));
        config +=
            &format!("[tenants.{tenant}]\nroles = ['dev']\nenv_file = '../config/{tenant}.env'\n");
    }
    project.config(&config);
    let mut gateway = project.serve_http(&[]);
    for (tenant, subject, sent) in [
        ("acme", "one", "one"),
        ("acme", "Köln {role}", "K%C3%B6ln%20{role}"),
        ("globex", "one", "one"),
    ] {
        let token = project.issue(&["--role", "dev", "--tenant", tenant, "--subject", subject]);
        let client = gateway.connect(Era::Modern, &token);
        assert_eq!(client.names(), ["act"]);
        let quoting =
            json!({"answer": {"error": {"code": 1, "message": format!("bad secret-of-{tenant}")}}});
        assert_mentions(&client.call_with("act", quoting).failure(), &["bad [secret]"]);
        let call = up.events("tools/call").pop().unwrap();
        assert_eq!(call["path"], format!("/{tenant}/mcp"));
        assert_eq!(call["headers"]["x-api-key"], format!("Key secret-of-{tenant}"));
        assert_eq!(call["headers"]["x-user"], format!("dev:{sent}"));
    }
    let without_cookie =
        up.events("http").into_iter().filter(|it| it["headers"]["cookie"].is_null());
    assert_eq!(without_cookie.count(), 3, "each subject has its own cookies");
    let shown = project.run(&["access", "--config", "rappmcp.toml", "--json"]).printed();
    assert_omits(&(shown + gateway.process.log()), &["secret-of"]);
}

#[test]
fn a_command_starts_in_its_cwd_with_values_from_outside() {
    let project = Project::new().with_env("OTHER_NAME", "hush-1234");
    project.write("tools/local/note", "");
    let up = StandIn::command(&project, "up", Era::Modern);
    let table = up.table("cwd = 'tools/local'\nenv = { KEY = { from = 'OTHER_NAME' } }");
    let table = table.replace("\"stdio\"", "\"stdio\", { from = 'OTHER_NAME', prefix = '--key=' }");
    project.config(&(table.clone() + &role("dev", &["up"], "")));
    assert_eq!(project.serve("dev").call("act").text(), "up act");
    let start = up.events("start").pop().unwrap();
    assert_eq!(start["cwd"], project.path("tools/local").to_str().unwrap());
    assert_eq!(
        (&start["env"]["KEY"], &start["arguments"]),
        (&json!("hush-1234"), &json!(["--key=hush-1234"]))
    );
    for command in [&["access"][..], &["explain", "--role", "dev"], &["check"]] {
        assert_omits(
            &project.run(&[command, &["--config", "rappmcp.toml"]].concat()).printed(),
            &["hush"],
        );
    }

    project.config(&(table.replace("tools/local", "tools/gone") + &role("dev", &["up"], "")));
    assert_mentions(&project.tools_of("dev").stderr, &["tools/gone"]);
}

#[test]
fn a_tool_is_served_and_ruled_under_the_name_that_it_is_given() {
    let project = Project::new();
    let up = StandIn::command(&project, "up", Era::Modern);
    let long = "search_all_the_issues_".repeat(4);
    up.offer(&[&long, "act", "drop"]);
    let renamings = format!(
        "prefix = 'up_'\ntools.{long} = {{ name = 'find', description = 'Find one.' }}\n\
         tools.act.description = 'Own words.'\ntools.drop.name = 'erase'\ntools.acts.name = 'x'"
    );
    project.config(&(up.table(&renamings) + &role("dev", &["up"], "deny = ['erase']")));
    let mut client = project.serve("dev");
    assert_eq!(client.names(), ["find", "up_act"]);
    assert_eq!(
        ["find", "up_act"].map(|it| client.tool(it)["description"].clone()),
        ["Find one.", "Own words."]
    );
    assert_eq!(client.call("find").text(), format!("up {long}"));
    for name in ["drop", "up_drop", "erase"] {
        client.call(name).assert_unknown_tool(name);
    }
    client.await_log(&["no tool \"acts\"", "act"]);
}

#[test]
fn read_only_tools_leaves_only_those_that_say_so() {
    let project = Project::new();
    project.agent("agents", Agent::named("Unsaid"));
    let up = StandIn::command(&project, "up", Era::Legacy);
    let hinting = |name, hint: Value| json!({"name": name, "annotations": {"readOnlyHint": hint}});
    up.script(json!({"tools": [hinting("look", true.into()), hinting("change", false.into()), hinting("odd", "true".into()), tool("act")]}));
    let sources = "folders = ['agents']\nworkspace = ['read_file', 'write_file']\nwrite = ['.']";
    assert_eq!(serve(&project, &up, sources).names().len(), 7);
    let mut client = serve(&project, &up, &format!("{sources}\nread_only_tools = true"));
    assert_eq!(client.names(), ["read_file", "look"]);
    assert_eq!(client.call("look").text(), "up look");
    client.call("change").assert_unknown_tool("change");
    let explained =
        project.run(&["explain", "change", "--config", "rappmcp.toml", "--role", "dev"]);
    assert_mentions(&explained.printed(), &["read_only_tools"]);
}

#[test]
fn instructions_are_passed_on_when_the_config_says_so() {
    let project = Project::new();
    let up = StandIn::command(&project, "up", Era::Modern).on_http();
    project.config(&(up.table("instructions = true") + &role("dev", &["up"], "")));
    let mut client = project.serve("dev");
    client.list();
    client.initialize("2025-11-25");
    assert_eq!(client.greeting["instructions"], "the server's own instructions");
}

#[test]
fn a_mistake_in_these_keys_is_named_with_its_fix() {
    let project = Project::new();
    let url = "url = 'https://up.example/mcp'";
    for (table, facts) in [
        (format!("{url}\nheaders = {{ Host = 'x' }}"), ["Host", "leave it out"]),
        (format!("{url}\nheaders = {{ 'X Y' = 'x' }}"), ["headers", "letters"]),
        (format!("{url}\ncwd = 'x'"), ["cwd", "command"]),
        (format!("{url}\noauth = true\nbearer_env = 'X'"), ["bearer_env", "keep one"]),
        (
            format!("{url}\noauth = {{ grant = 'client_credentials' }}"),
            ["client_id", "client_secret"],
        ),
        (format!("{url}\noauth = {{ per = 'user' }}"), ["user", "subject"]),
        ("command = ['x']\noauth = true".to_owned(), ["oauth", "url"]),
        ("command = ['x']\ntools.a.name = 'a b'".to_owned(), ["a b", "letters"]),
    ] {
        project.config(&format!("[servers.up]\n{table}\n[roles.dev]\nservers = ['up']"));
        assert_mentions(project.tools_of("dev").usage_error(), &facts);
    }
}

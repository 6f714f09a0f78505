//! `rappmcp import`, on each client's way to write its servers.

use serde_json::{Value, json};

use crate::support::upstream::StandIn;
use crate::support::{Era, Project, assert_mentions, assert_omits};

/// The config that it prints, and its remarks. The config must load.
#[track_caller]
pub(super) fn imported(file: &str, text: &str) -> (Value, String) {
    let project = Project::new();
    project.write(file, text);
    let run = project.run(&["import", file]);
    assert!(!project.path("rappmcp.toml").exists());
    project.config(run.success());
    // It loads the config, and starts no server.
    project.run(&["client-config", "codex", "--config", "rappmcp.toml"]).success();
    (json!(toml::from_str::<toml::Table>(&run.stdout).unwrap()), run.stderr)
}

#[test]
fn the_same_two_servers_come_out_of_each_clients_file() {
    let local = r#""command": "npx", "args": ["-y", "docs@1"]"#;
    let url = r#""https://web.example/mcp""#;
    let usual = |key: &str, url_key: &str, variable: &str| {
        format!(
            r#"{{"{key}": {{"docs": {{{local}, "env": {{"API_KEY": "{variable}"}}}},
            "web": {{"{url_key}": {url}, "headers": {{"Authorization": "Bearer {variable}"}}}}}}}}"#
        )
    };
    let opencode = format!(
        r#"{{"mcp": {{
          // Comments, and commas at the end.
          "docs": {{"type": "local", "command": ["npx", "-y", "docs@1"], "environment": {{"API_KEY": "{{env:KEY_2}}"}},}},
          "web": {{"type": "remote", "url": {url}, "enabled": true, "headers": {{"Authorization": "Bearer {{env:KEY_2}}"}}}},
        }}}}"#
    );
    let codex = format!(
        "model = 'x'\n[mcp_servers.docs]\ncommand = 'npx -y docs@1'\nenv = {{ API_KEY = '$KEY_2' }}\n\
         [mcp_servers.web]\nurl = {url}\nbearer_token_env_var = 'KEY_2'"
    );
    for (file, text) in [
        (".mcp.json", usual("mcpServers", "url", "${KEY_2}")),
        (".cursor/mcp.json", usual("mcpServers", "serverUrl", "${env:KEY_2}")),
        (".vscode/mcp.json", usual("servers", "url", "${input:key-2}")),
        (".vscode/mcp.json", usual("mcpServers", "url", "${KEY_2:-}")),
        (
            "claude_desktop_config.json",
            format!("\u{feff}{}", usual("mcpServers", "url", "${KEY_2}").replace('\n', "\r\n")),
        ),
        (".gemini/settings.json", usual("mcpServers", "httpUrl", "$KEY_2")),
        ("opencode.json", opencode),
        (".codex/config.toml", codex),
    ] {
        let (config, remarks) = imported(file, &text);
        let (docs, web, role) =
            (&config["servers"]["docs"], &config["servers"]["web"], &config["roles"]["reviewer"]);
        assert_eq!(docs["command"], json!(["npx", "-y", "docs@1"]), "{file}");
        assert_eq!(docs["env"], json!({"API_KEY": {"from": "KEY_2"}}), "{file}");
        assert_eq!(web["url"], "https://web.example/mcp", "{file}");
        assert_eq!(
            web["headers"],
            json!({"Authorization": {"from": "KEY_2", "prefix": "Bearer "}}),
            "{file}"
        );
        assert_eq!(role["servers"], json!(["docs", "web"]));
        assert_eq!(role["network"], json!(["self", "registry.npmjs.org"]));
        assert_mentions(&remarks, &["KEY_2", "downloads"]);
    }
}

#[test]
fn no_literal_secret_is_copied_or_shown_and_plain_settings_are() {
    let with = |arguments: Value| json!({"command": "server", "args": arguments});
    let file = json!({"mcpServers": {
        "named": {"command": "server", "env": {"DB_PASSWORD": "hushA", "TOKEN": "${T:-hushB}", "LEVEL": "debug", "PORT": 8080}},
        "unnamed": {"command": "server", "env": {"DB": "postgres://app:hushC@db/app", "X": "ghp_hushD0123456789"}},
        "flags": with(json!(["--api-key", "hushE", "--token=hushF", "--root", "${workspaceFolder}/src"])),
        "address": with(json!(["mysql://root:hushG@localhost/app", "-e", "API_SECRET=hushH"])),
        "nested": with(json!(["--config", "{\"apiKey\": \"hushI\"}"])),
        "line": {"command": "PASSWORD=hushJ server --password hushK"},
        "shell": {"command": "sh", "args": ["-c", "TOKEN=hushL exec server"]},
        "header": {"url": "https://a.example/mcp", "headers": {"Authorization": "Bearer hushM", "X-Api-Key": "hushN", "X-Team": "core"}},
        "query": {"url": "https://b.example/mcp?api_key=hushO"},
        "path": {"url": "https://c.example/s/hushP8f3kQ2mZ7xW1vB9nR4t/mcp"},
        "client": {"url": "https://d.example/mcp", "oauth": {"clientId": "app", "clientSecret": "hushQ"}},
        "bridged": {"command": "npx", "args": ["mcp-remote", "https://e.example/mcp", "--header", "Authorization: Bearer hushR"]},
        "container": {"command": "docker", "args": ["run", "-e", "KEY=hushS", "image"]},
    }});
    let (config, remarks) = imported(".mcp.json", &file.to_string());
    assert_omits(&format!("{config}{remarks}"), &["hush"]);
    let servers = &config["servers"];
    assert_eq!(servers.as_object().unwrap().len(), 13, "{remarks}");
    assert_eq!(servers["named"]["env"]["DB_PASSWORD"], json!({"from": "DB_PASSWORD"}));
    assert_eq!(
        [&servers["named"]["env"]["LEVEL"], &servers["named"]["env"]["PORT"]],
        ["debug", "8080"]
    );
    assert_eq!(
        servers["flags"]["command"][3],
        json!({"from": "FLAGS_TOKEN", "prefix": "--token="})
    );
    assert_eq!(servers["flags"]["command"][5], "{worktree}/src");
    assert_eq!(servers["header"]["headers"]["X-Team"], "core");
    assert_eq!(servers["bridged"]["url"], "https://e.example/mcp");
    assert_mentions(&remarks, &["set DB_PASSWORD", "set FLAGS_API_KEY", "set HEADER_TOKEN"]);
}

#[test]
fn secrets_and_settings_are_told_apart_in_their_less_usual_forms() {
    let env = |name: &str, value: &str| json!({"command": "server", "env": {name: value}});
    let with = |arguments: &[&str]| json!({"command": "server", "args": arguments});
    let withheld = [
        json!({"command": "bash", "args": ["-c", "server ${DB_PASSWORD:-hush}"]}),
        with(&["--config", r#""{\"password\":\"hush\"}""#]),
        with(&["-u", "admin:hush"]),
        with(&["-phush2024!"]),
        env("DB", "jdbc:oracle:thin:app/hush@db:1521/x"),
        env("SEED_PHRASE", "hush and more words"),
        env("PASSWORD", "python3hush"),
        env("X", "hushQWErtyUIOpasDFGhjk"),
        json!({"url": "https://a.example/mcp?k=hush7d6c5b4a3210"}),
    ];
    let kept = [
        env("TOKEN_LIMIT", "4000"),
        env("PY", "python3"),
        env("PROJECT_KEY", "ENG"),
        env("GOOGLE_APPLICATION_CREDENTIALS", "/srv/account.json"),
        with(&["--no-auth", "stdio", "git+ssh://git@git.example/a/b", "@scope/name@1.2"]),
        json!({"command": "/opt/ModelContextProtocolServer/bin/server"}),
    ];
    for (entries, count) in [(&withheld[..], withheld.len()), (&kept, 0)] {
        let named = entries.iter().enumerate().map(|(index, it)| (format!("s{index}"), it.clone()));
        let file = json!({"mcpServers": Value::from_iter(named)});
        let (config, remarks) = imported(".mcp.json", &file.to_string());
        assert_omits(&format!("{config}{remarks}"), &["hush", "left out"]);
        assert_eq!(config.to_string().matches("\"from\"").count(), count, "{config}");
    }
}

#[test]
fn a_script_a_sign_in_and_the_switches_at_a_files_top_keep_their_meaning() {
    let script = "cd ${workspaceFolder} && npx -y docs --region ${env:REGION}";
    let file = json!({
        "mcpServers": {
            "script": {"command": "sh", "args": ["-c", script]},
            "optional": {"command": "server", "args": ["--api-key", "${UNSET_KEY:-}"]},
            "moved": {"command": "server", "cwd": "web", "env": {"DATA": "${workspaceFolder}/data"}},
            "signed": {"url": "https://a.example/mcp", "headers": {"X-Team": "${TEAM}"}, "oauth": {"clientId": "app"}},
            "own": {"command": "uvx", "args": ["--from", "rappmcp==1", "rappmcp", "serve"]},
            "excluded": {"command": "server"},
            "off": {"command": "server"},
        },
        "mcp": {"excluded": ["excluded"]},
        "tools": {"off_*": false, "moved_drop*": false},
    });
    let (config, _) = imported("settings.json", &file.to_string());
    let (servers, role) = (&config["servers"], &config["roles"]["reviewer"]);
    assert_eq!(
        servers["script"]["command"][2],
        "cd ${SA_WORKTREE} && npx -y docs --region ${REGION}"
    );
    assert_eq!(servers["script"]["pass_env"][0], "REGION");
    assert_eq!(servers["optional"]["command"], json!(["server", "--api-key", ""]));
    assert!(servers["moved"]["env"]["DATA"].as_str().unwrap().ends_with("/work/data"));
    assert_eq!(servers["signed"]["oauth"], json!({"client_id": "app"}));
    assert_eq!(role["servers"], json!(["script", "optional", "moved", "signed"]));
    assert_eq!([&role["deny"][0], &role["network"][1]], ["moved_drop*", "registry.npmjs.org"]);
}

#[test]
fn what_cannot_be_carried_over_is_said_and_costs_only_itself() {
    let file = json!({"mcpServers": {
        "@acme/My Server": {"command": "uvx", "args": ["mcp-server-fetch"], "cwd": "tools", "autoApprove": ["a"], "odd": 1},
        "acme My Server": {"url": "https://a.example/mcp", "disabledTools": ["drop.all"]},
        "rappmcp": {"command": "/opt/bin/rappmcp", "args": ["serve"]},
        "container": {"command": "docker", "args": ["run", "image"]},
        "resting": {"command": "server", "disabled": true},
        "old": {"type": "sse", "url": "https://b.example/events"},
        "empty": {},
        "unusable": {"url": "ftp://c.example"},
    }});
    let (config, remarks) = imported(".mcp.json", &file.to_string());
    let role = &config["roles"]["reviewer"];
    assert_eq!(role["servers"], json!(["acme-My-Server", "acme-My-Server-2"]));
    assert_eq!(role["deny"], json!(["acme-My-Server-2_drop_all"]));
    assert_eq!(config["servers"]["acme-My-Server"]["cwd"], "{worktree}/tools");
    assert_eq!(config["servers"].as_object().unwrap().len(), 4);
    for (server, fact) in [
        ("@acme/My Server", "`autoApprove` is not carried over"),
        ("@acme/My Server", "`odd` is not carried over"),
        ("@acme/My Server", "the sites that it fetches"),
        ("acme My Server", "rappmcp login acme-My-Server-2"),
        ("rappmcp", "this gateway itself"),
        ("container", "container engine"),
        ("resting", "disabled"),
        ("old", "SSE"),
        ("empty", "neither"),
        ("unusable", "left out"),
    ] {
        assert!(
            remarks.lines().any(|it| it.starts_with(server) && it.contains(fact)),
            "{fact}:\n{remarks}"
        );
    }
}

#[test]
fn a_file_that_cannot_be_read_gets_its_line_and_cause_and_nothing_is_written() {
    let project = Project::new();
    for (file, text, facts) in [
        (
            "a.json",
            "{\n\"mcpServers\": {\n\"a\": {\"env\": {\"K\": \"hush\" \"L\": 1}}}}",
            ["a.json:3", "not JSON"],
        ),
        ("b.toml", "[mcp_servers.a]\nkey = hush\n", ["b.toml:2", "not TOML"]),
        ("c.json", "{\n\"mcpServers\": [\"hush\"]}", ["c.json:2", "by their names"]),
        ("d.json", "{\"name\": \"hush\"}", ["d.json:1", "lists no server"]),
        ("e.json", "", ["e.json:1", "lists no server"]),
        ("f.json", "{\"mcpServers\": {\"a\": 7}}", ["f.json", "nothing is written"]),
    ] {
        project.write_bytes(file, text);
        let run = project.run(&["import", file, "--write"]);
        assert_mentions(run.usage_error(), &facts);
        assert_omits(&run.stderr, &["hush"]);
    }
    assert_mentions(project.run(&["import", "gone.json", "--write"]).usage_error(), &["gone.json"]);
    assert!(!project.path("rappmcp.toml").exists());
}

#[test]
fn what_it_writes_is_served_at_once() {
    let project = Project::new();
    let up = StandIn::command(&project, "up", Era::Legacy).on_http();
    project.write(".mcp.json", &json!({"mcpServers": {"up": {"url": up.url()}}}).to_string());
    assert_mentions(project.run(&["import", ".mcp.json", "--write"]).success(), &["rappmcp tools"]);
    let mut client = project.connect(&["serve"]);
    assert_mentions(&client.names().join(" "), &["read_file", "up_act"]);
    assert_eq!(client.call("up_act").text(), "up act");
}

#[test]
fn a_config_keeps_its_text_its_other_rights_and_its_lack_of_trust() {
    let project = Project::new();
    let before = "# Ours.\r\nversion = 2\r\n\r\n[roles.dev]  # Careful.\r\nnetwork = false\r\n";
    project.write_bytes("rappmcp.toml", before);
    project.write(".mcp.json", r#"{"mcpServers": {"docs": {"command": "npx", "args": ["docs"]}}}"#);
    let import = || project.run(&["import", ".mcp.json", "--role", "dev", "--write"]);
    let first = import();
    assert_mentions(first.success(), &["rappmcp trust"]);
    assert_mentions(&first.stderr, &["registry.npmjs.org", "`prompts`"]);
    let after = project.read("rappmcp.toml");
    assert_mentions(
        &after,
        &["# Ours.\r\n", "[roles.dev]  # Careful.\r\nnetwork = false\r\nservers = [\"docs\"]\r\n"],
    );
    assert_omits(&after, &["prompts", "registry"]);
    assert_mentions(&project.run(&["tools", "--role", "dev"]).printed(), &["rappmcp trust"]);

    import().success();
    assert_eq!(project.read("rappmcp.toml"), after);
    project.write(".mcp.json", r#"{"mcpServers": {"docs": {"command": "other"}}}"#);
    assert_mentions(import().usage_error(), &["another server of that name"]);
    assert_eq!(project.read("rappmcp.toml"), after);
}

#[test]
fn codex_is_told_to_pass_on_the_variables_that_the_role_takes() {
    let project = Project::new();
    project.config(
        "[servers.web]\nurl = 'https://a.example/mcp'\nbearer_env = 'WEB_TOKEN'\n\
         [servers.local]\ncommand = ['x']\npass_env = ['REGION']\nenv.KEY = { from = 'LOCAL_KEY' }\n\
         [roles.dev]\nservers = ['web', 'local']\npass_env = ['LANG']\n[roles.other]\npass_env = ['OTHERS']",
    );
    let entry =
        project.run(&["client-config", "codex", "--config", "rappmcp.toml", "--role", "dev"]);
    let entry = json!(toml::from_str::<toml::Table>(entry.success()).unwrap());
    let passed =
        entry["mcp_servers"].as_object().unwrap().values().next().unwrap()["env_vars"].clone();
    assert_eq!(passed, json!(["LANG", "LOCAL_KEY", "REGION", "WEB_TOKEN"]));
}

#[test]
fn a_header_that_the_gateway_sets_itself_costs_only_that_header() {
    let headers = json!({"Connection": "keep-alive", "Accept": "*/*", "X-Team": "docs"});
    let file =
        json!({"mcpServers": {"web": {"url": "https://web.example/mcp", "headers": headers}}});
    let (config, _) = imported(".mcp.json", &file.to_string());
    assert_eq!(
        Vec::from_iter(config["servers"]["web"]["headers"].as_object().unwrap().keys()),
        ["X-Team"]
    );
}

#[test]
fn a_servers_own_script_needs_no_grant_but_its_other_files_may() {
    let project = Project::new();
    let [script, notes] = ["../home/own/server.py", "../home/own/notes.txt"].map(|file| {
        project.write(file, "");
        project.path(file).canonicalize().unwrap()
    });
    for script in [script, "~/own/server.py".into()] {
        let server = json!({"command": "python3", "args": [script, notes]});
        project.write(".mcp.json", &json!({"mcpServers": {"own": server}}).to_string());
        let remarks = project.run(&["import", ".mcp.json"]).stderr;
        assert_mentions(&remarks, &["notes.txt in the role's `read`"]);
        assert_omits(&remarks, &["server.py"]);
    }
}

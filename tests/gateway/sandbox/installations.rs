//! Under version 2 a started server reads what it is installed with, and nothing beside it.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use crate::support::upstream::StandIn;
use crate::support::{Agent, Era, Project, Run, assert_mentions, assert_omits};

fn executable(project: &Project, path: &str, text: &str) {
    project.write_bytes(path, text);
    fs::set_permissions(project.path(path), fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn a_server_in_a_virtual_environment_needs_no_read() {
    let project = Project::new();
    let up = StandIn::command(&project, "up", Era::Legacy);
    project.venv_with("../home/app/.venv", "installed");
    let server = project.read("../stand-in/server.py");
    project.write_bytes("../home/app/main.py", "import helper, installed, package.server");
    project.write_bytes("../home/app/helper.py", "");
    project.write_bytes("../home/app/package/__init__.py", "");
    project.write_bytes(
        "../home/app/package/server.py",
        server.replace("__name__ == \"__main__\"", "True"),
    );
    fs::copy(project.path("../stand-in/up.json"), project.path("../home/app/package/up.json"))
        .unwrap();
    let private = ["app/.env", "app/notes.txt", "app/package/.env", "other.py"];
    private.iter().for_each(|file| project.write(&format!("../home/{file}"), "canary"));
    project.agent("agents", Agent::new("Peek", "return open('../home/app/helper.py').read()"));
    let table = up.table("").replace("stand-in/up.json", "home/app/package/up.json");
    let words = table.split_once("server.py\",").unwrap().1;
    let config = format!(
        "[servers.up]\ncommand = ['~/app/.venv/bin/python', '~/app/main.py',{words}\n\
         [roles.dev]\nservers = ['up']\nfolders = ['agents']"
    );

    project.config(&config);
    // What it first lacks depends on whether its Python is the system's.
    assert_mentions(&project.tools_of("dev").stderr, &["the server `up`", "`read`"]);
    project.config(&format!("version = 2\n{config}"));
    let mut client = project.serve("dev");
    assert_eq!(client.call("act").text(), "up act");
    for file in private {
        let reply =
            client.call_with("act", json!({"read": format!("../home/{file}")})).0.to_string();
        assert_mentions(&reply, &["Permission denied"]);
        assert_omits(&reply, &["canary"]);
    }
    assert_mentions(&client.call("Peek").failure(), &["Permission denied"]);
    let explained = project.run(&["explain", "act", "--config", "rappmcp.toml", "--role", "dev"]);
    assert_mentions(explained.success(), &["app/.venv/lib"]);
}

#[test]
fn a_package_brings_its_neighbours_but_a_link_in_the_worktree_brings_nothing() {
    let project = Project::new();
    let script = "#!/bin/sh\ncat \"$@\"";
    executable(&project, "../home/.local/lib/node_modules/tool/cli.js", script);
    project.write("../home/.local/lib/node_modules/other/index.js", "code");
    project.write("../home/.local/share/private", "canary");
    fs::create_dir(project.path("../home/.local/bin")).unwrap();
    symlink("../lib/node_modules/tool/cli.js", project.path("../home/.local/bin/tool")).unwrap();
    symlink(project.path("../home/.local/bin/tool"), project.path("planted")).unwrap();
    project.config("version = 2\n[roles.dev]");
    let run = |program: &str, file: &str| {
        let mut run = project.rappmcp(&["run", "--config", "rappmcp.toml", "--role", "dev"]);
        Run::of(run.arg(project.path(program)).arg(project.path(&format!("../home/.local/{file}"))))
    };
    let (tool, other) = ("../home/.local/bin/tool", "lib/node_modules/other/index.js");
    assert_eq!(run(tool, other).success(), "code\n");
    assert_mentions(&run(tool, "share/private").refusal(), &["Permission denied"]);
    assert_eq!(run("planted", other).code, Some(126));
}

#[test]
fn a_key_within_an_installation_is_a_reason_not_to_serve() {
    let project = Project::new();
    executable(&project, "../home/tool/bin/tool", "#!/bin/sh");
    project.write("../home/tool/lib/key", "the-key");
    let config = "[servers.up]\ncommand = ['~/tool/bin/tool']\n\
                  [roles.dev]\nservers = ['up']\nenv.KEY = { file = '~/tool/lib/key' }";
    project.config(config);
    project.tools_of("dev").success();
    project.config(&format!("version = 2\n{config}"));
    assert_mentions(project.tools_of("dev").usage_error(), &["can read the secret in"]);
}

//! Each tenant has its own tools, variables, files and state, and sees nothing of another's.

use serde_json::json;

use crate::support::tenants::*;
use crate::support::{Agent, Era, Run, assert_mentions, assert_omits, eventually};

#[test]
fn each_tenant_has_its_own_tools_instructions_and_overrides() {
    let project = two_tenants();
    project.agent("own/acme", Agent::named("Anvil").system_context("Rules of acme."));
    project.agent("own/globex", Agent::named("Globe").system_context("Rules of globex."));
    project.write("own/globex/broken_agent.py", "import package_of_globex");
    configure(
        &project,
        &Settings { globex: "override.dev = { deny = ['Echo'] }", ..<_>::default() },
    );
    let gateway = project.serve_http(&[]);

    for era in [Era::Legacy, Era::Modern] {
        let [acme, globex] = clients(&project, &gateway, era);
        assert_eq!(acme.names().iter().filter(|it| ["Anvil", "Echo"].contains(&&***it)).count(), 2);
        assert_omits(&acme.list().to_string().to_lowercase(), &["globe"]);
        assert_eq!(globex.names(), ["Globe"]);
        assert_eq!(acme.call("Anvil").text(), "Anvil");
        assert_eq!(acme.call_with("Echo", json!({"text": "hi"})).text(), "hi");
        acme.call("Globe").assert_unknown_tool("Globe");
        globex.call("Anvil").assert_unknown_tool("Anvil");
        globex.call("Echo").assert_unknown_tool("Echo");

        for (tenant, other) in [("acme", "globex"), ("globex", "acme")] {
            let client = gateway.client(era, &token(&project, tenant, &[]));
            let greeting = client.greeting().send().reply().result().to_string();
            assert_mentions(&greeting, &[&format!("Rules of {tenant}.")]);
            assert_omits(&greeting, &[other]);
        }
    }

    let acme = gateway.client(Era::Modern, &token(&project, "acme", &[]));
    let ask_as = |path| acme.clone().at(path).message("tools/list", json!({})).send();
    ask_as("/mcp/acme/dev").expect(200);
    let of_real = ask_as("/mcp/globex/dev").expect(403).replace("globex", "nobody");
    assert_eq!(of_real, ask_as("/mcp/nobody/dev").expect(403), "tells which tenants exist");

    let on_stdio = ["--config", "rappmcp.toml", "--role", "dev"];
    assert_eq!(
        project.tools(&[&on_stdio[..], &["--tenant", "globex"]].concat()).names(),
        ["Globe"]
    );
    assert_mentions(project.tools(&on_stdio).usage_error(), &["--tenant"]);
}

#[test]
fn a_call_gets_only_its_tenants_variables_worktree_and_state() {
    let project = two_tenants()
        .with_env("API_KEY", "key-of-gateway")
        .with_env("API_OTHER", "key-of-gateway")
        .with_env("SA_TASK_ID", "task-of-gateway")
        .with_env("SA_SERVER_URL", "http://127.0.0.1/of-gateway");
    project.agent("agents", Agent::new("Env", "return dict(os.environ, cwd=os.getcwd())"));
    let acme = "server_url = 'http://127.0.0.1/of-acme'\noverride.dev = { timeout = 7 }";
    configure(&project, &Settings { dev: "pass_env = ['API_*']", acme, ..<_>::default() });
    let gateway = project.serve_http(&[]);
    let [acme, globex] = clients(&project, &gateway, Era::Modern);

    for (client, tenant, other, timeout) in
        [(&acme, "acme", "globex", "7"), (&globex, "globex", "acme", "120")]
    {
        let env = client.call("Env").structured();
        assert_eq!(env["API_KEY"], format!("key-of-{tenant}"));
        assert_eq!(env["RAPPMCP_TENANT"], tenant);
        assert_eq!(env["RAPPMCP_CALL_TIMEOUT"], timeout);
        assert_eq!(env["cwd"], json!(project.path(&format!("srv/{tenant}"))));
        assert_eq!(env["HOME"], json!(project.path(&format!("../data/tenants/{tenant}/dev/home"))));
        assert_omits(&env.to_string(), &[other, "of-gateway", "SPARE", &client.token]);
    }
    let narrowed = token(&project, "acme", &["--worktree", "app", "--task-id", "t1"]);
    let env = acme.with_token(&narrowed).call("Env").structured();
    assert_eq!(env["cwd"], json!(project.path("srv/acme/app")));
    assert_eq!([&env["SA_TASK_ID"], &env["SA_SERVER_URL"]], ["t1", "http://127.0.0.1/of-acme"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_call_cannot_read_another_tenants_files() {
    let project = two_tenants();
    project.agent("agents", Agent::new("Read", "return open(args['path']).read()"));
    for tenant in ["acme", "globex"] {
        project.write(&format!("own/{tenant}/notes.txt"), &format!("notes of {tenant}"));
        project.write(&format!("../data/tenants/{tenant}/dev/data/notes.txt"), "notes of state");
    }
    let gateway = project.serve_http(&[]);
    let [acme, globex] = clients(&project, &gateway, Era::Modern);

    for folder in ["srv/globex/app", "own/globex", "../data/tenants/globex/dev/data"] {
        let path = json!({"path": project.path(&format!("{folder}/notes.txt"))});
        assert_mentions(&globex.call_with("Read", path.clone()).text(), &["notes of"]);
        assert_mentions(&acme.call_with("Read", path).failure(), &["Permission denied"]);
    }
    for file in ["env/globex.env", "env/acme.env", "../config/key.pem", "../config/audit.jsonl"] {
        let reply = acme.call_with("Read", json!({"path": project.path(file)}));
        assert_mentions(&reply.failure(), &["Permission denied"]);
    }
}

#[test]
fn a_change_to_one_tenants_tools_is_announced_to_it_alone() {
    let project = two_tenants();
    project.agent("own/acme", Agent::named("Anvil"));
    let mut gateway = project.serve_http(&[]);
    let [acme, globex] = clients(&project, &gateway, Era::Legacy);
    assert_eq!((acme.names().len(), globex.names().len()), (2, 1));
    let (mut to_acme, mut to_globex) = (acme.listen(), globex.listen());

    project.agent("own/acme", Agent::named("Rocket"));
    assert_eq!(to_acme.event().unwrap()["method"], "notifications/tools/list_changed");
    eventually("acme has the tool", || acme.names().len() == 3);
    assert_eq!(globex.names(), ["Echo"]);
    globex.bare("DELETE").send().text();
    assert_eq!(to_globex.event(), None);
    assert_omits(gateway.process.log(), &["key-of-"]);
}

#[test]
fn the_same_file_name_and_request_id_do_not_mix_tenants() {
    let project = two_tenants();
    for tenant in ["acme", "globex"] {
        let same_name =
            holder().source().replace("return args['label']", &format!("return '{tenant}'"));
        project.write(&format!("own/{tenant}/hold_agent.py"), &same_name);
    }
    let gateway = project.serve_http(&[]);
    let [acme, globex] = clients(&project, &gateway, Era::Legacy);
    let params = json!({"name": "Hold", "arguments": {"label": "same"}});
    let [_cancelled, kept] =
        [&acme, &globex].map(|it| it.message_with_id(7, "tools/call", params.clone()).begin());
    await_held(&project, "acme", "same");
    await_held(&project, "globex", "same");

    acme.notify("notifications/cancelled", json!({"requestId": 7}));
    eventually("the call of acme ends", || {
        trail(&project).iter().any(|it| it["tenant"] == "acme" && it["outcome"] == "cancelled")
    });
    release(&project, "globex", "same");
    assert_eq!(kept.response().reply().text(), "globex");
    release(&project, "acme", "same");
    assert_eq!(acme.call_with("Hold", json!({"label": "same"})).text(), "acme");
}

#[test]
fn tenants_tighten_the_defaults() {
    let project = two_tenants();
    let tools = |abi: &str| {
        let mut command = project.rappmcp(&["tools", "--config", "rappmcp.toml", "--role", "dev"]);
        Run::of(command.args(["--tenant", "acme"]).env("RAPPMCP_LANDLOCK_ABI", abi))
    };
    tools("3").success();
    project.config(&config(&<_>::default()).replace("sandbox = 'best-effort'", ""));
    assert_mentions(tools("3").usage_error(), &["`sandbox` is \"required\""]);
    configure(&project, &Settings { dev: "level = 'everything'", ..<_>::default() });
    assert_mentions(tools("3").usage_error(), &["everything", "read-write"]);

    if cfg!(target_os = "linux") {
        project.agent("agents", Agent::new("Socket", "import socket\nreturn str(socket.socket())"));
        configure(&project, &Settings { acme: "override.dev.network = true", ..<_>::default() });
        let gateway = project.serve_http(&[]);
        let [acme, globex] = clients(&project, &gateway, Era::Modern);
        assert_mentions(&acme.call("Socket").text(), &["socket.socket fd="]);
        assert_mentions(&globex.call("Socket").failure(), &["network"]);
    }
}

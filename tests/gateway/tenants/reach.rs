//! Grants and worktrees that would let a role reach keys, controls or another tenant.

use serde_json::json;

use crate::support::http::AUTH;
use crate::support::tenants::*;
use crate::support::{Agent, Era, Project, Run, assert_mentions};

fn start_as_acme(project: &Project, settings: &Settings) -> Run {
    configure(project, settings);
    project.run(&["tools", "--config", "rappmcp.toml", "--role", "dev", "--tenant", "acme"])
}

#[test]
fn with_tenants_a_role_that_reaches_too_far_is_refused_at_start() {
    let project = two_tenants();
    project.agent("own/globex", Agent::named("Globe"));
    project.write("docs/guide.txt", "harmless");
    let with = |dev| start_as_acme(&project, &Settings { dev, ..<_>::default() });
    with("level = 'read-write'\nread = ['docs']\nwrite = ['scratch']").success();

    for (grant, fact) in [
        ("read = ['../config/key.pem']", "can read the signing key"),
        ("read = ['../config/audit.jsonl']", "audit log"),
        ("read = ['srv']", "belongs to the tenant globex"),
        ("read = ['srv/globex/app']", "belongs to the tenant globex"),
        ("read = ['own']", "belongs to the tenant globex"),
        ("read = ['env/globex.env']", "belongs to the tenant globex"),
        ("read = ['../data/tenants/globex']", "belongs to the tenant globex"),
        ("read = ['env/acme.env']", "its tenant's env file"),
        ("read = ['../data/tenants/acme/ops']", "the state of the role ops"),
        ("write = ['rappmcp.toml']", "can write the config"),
        ("write = ['../config/audit.jsonl']", "can write the audit log"),
        ("write = ['agents']", "can write the served folder"),
    ] {
        assert_mentions(with(grant).usage_error(), &["acme/dev", fact]);
    }
    let serve = project.run(&["serve", "--config", "rappmcp.toml", "--http", "127.0.0.1:0"]);
    assert_mentions(serve.usage_error(), &["acme/dev", "globex/dev", "the served folder"]);
}

#[test]
fn a_role_cannot_read_the_env_file_of_another_tenants_role() {
    let project = two_tenants();
    for name in ["acme", "globex", "all"] {
        project.write(&format!("secrets/{name}.env"), "A=1");
    }
    let with = |dev| start_as_acme(&project, &Settings { dev, ..<_>::default() });
    with("env_file = 'secrets/{tenant}.env'").success();
    with("env_file = 'secrets/all.env'\nread = ['secrets']").success();
    let run = with("env_file = 'secrets/{tenant}.env'\nread = ['secrets']");
    assert_mentions(run.usage_error(), &["globex.env", "belongs to the tenant globex"]);
}

#[test]
fn a_role_cannot_write_a_folder_that_only_another_tenant_serves() {
    let project = two_tenants();
    project.agent("extra", Agent::named("Extra"));
    let globex = "override.dev.folders = ['extra']";
    let with = |acme| start_as_acme(&project, &Settings { acme, globex, ..<_>::default() });
    with("override.dev.read = ['extra']").success();
    let run = with("override.dev.write = ['extra']");
    assert_mentions(run.usage_error(), &["can write the served folder", "extra"]);
}

#[test]
fn a_role_cannot_write_a_program_that_only_another_tenant_runs() {
    let project = two_tenants();
    project.venv_with("venv", "unused");
    project.write("venv/server", "");
    let globex = "override.dev.folders = [{ path = 'agents', python = 'venv/bin/python' }]\n\
                  override.dev.servers = ['own']\n[servers.own]\ncommand = ['venv/server']";
    let with = |acme| start_as_acme(&project, &Settings { acme, globex, ..<_>::default() });
    with("override.dev.read = ['venv']").success();
    let run = with("override.dev.write = ['venv']");
    assert_mentions(run.usage_error(), &["can write the interpreter", "a server's program"]);
}

#[test]
fn a_reload_that_reaches_another_tenant_keeps_the_last_good_config() {
    let project = two_tenants();
    let mut gateway = project.serve_http(&[]);
    let [acme, _] = clients(&project, &gateway, Era::Modern);
    configure(&project, &Settings { dev: "read = ['srv']\ndeny = ['Echo']", ..<_>::default() });
    gateway.process.await_log(&["keeping the last good config", "belongs to the tenant"]);
    assert_eq!(acme.names(), ["Echo"]);
    configure(&project, &Settings { dev: "deny = ['Echo']", ..<_>::default() });
    gateway.process.await_log(&["reloaded the config"]);
    crate::support::eventually("the tool is gone", || acme.names().is_empty());
}

#[test]
fn a_tokens_worktree_stays_beneath_its_tenants() {
    let project = two_tenants();
    std::os::unix::fs::symlink("../globex", project.path("srv/acme/link")).unwrap();
    let gateway = project.serve_http(&[]);
    let list_in = |worktree: &str| {
        let client =
            gateway.client(Era::Modern, &token(&project, "acme", &["--worktree", worktree]));
        client.message("tools/list", json!({})).send()
    };
    list_in("app").expect(200);
    let of_missing = list_in("../nobody").expect(403);
    assert_mentions(&of_missing, &["`worktrees`"]);
    for worktree in ["../globex", "..", "link", project.path("srv/globex").to_str().unwrap()] {
        assert_eq!(list_in(worktree).expect(403), of_missing, "{worktree}");
    }
}

#[test]
fn without_tenants_only_the_key_is_a_reason_to_refuse() {
    let project = Project::new();
    project.keygen();
    project.dev_role(&format!("read = ['../config']\n{AUTH}"));
    assert_mentions(project.tools_of("dev").usage_error(), &["can read the signing key"]);
    project.dev_role(&format!("level = 'read-write'\n{AUTH}"));
    let warned = project.tools_of("dev");
    warned.success();
    assert_mentions(&warned.stderr, &["can write the config"]);

    let gateway = project.serve_http(&[]);
    let list_in = |worktree| {
        let token = project.issue(&["--role", "dev", "--worktree", worktree]);
        gateway.client(Era::Modern, &token).message("tools/list", json!({})).send()
    };
    list_in("../cache").expect(200);
    for worktree in ["../config", "../data", ".."] {
        assert_mentions(&list_in(worktree).expect(403), &["the gateway's keys"]);
    }
}

//! One tenant's files and servers cost only that tenant.

use serde_json::json;

use crate::support::tenants::*;
use crate::support::upstream::{StandIn, serving};
use crate::support::{Agent, Era, eventually};

#[test]
fn many_files_that_hang_as_they_load_hold_up_no_other_tenants_scans() {
    let project = two_tenants();
    for number in 0..200 {
        let hang = "data('loading').touch()\ntime.sleep(600)";
        project.agent("own/acme", Agent::named(&format!("Hang{number}")).on_import(hang));
    }
    let gateway = project.serve_http(&["--scan-timeout", "600"]);
    let [acme, globex] = clients(&project, &gateway, Era::Modern);
    let _list = acme.message("tools/list", json!({})).begin();
    eventually("acme's scans begin", || data(&project, "acme", "loading").exists());
    assert_eq!(globex.call_with("Echo", json!({"text": "hi"})).text(), "hi");
}

#[test]
fn each_worktree_has_the_commands_of_its_own_file_as_it_is_now() {
    let project = two_tenants();
    configure(&project, &Settings { dev: "commands = ['{worktree}/AGENTS.md']", ..<_>::default() });
    let gateway = project.serve_http(&[]);
    let write = |dir: &str, text: &str| project.write(&format!("srv/acme/{dir}/AGENTS.md"), text);
    let [app, lib] = ["app", "lib"].map(|dir| {
        write(dir, &format!("`make {dir}`"));
        gateway.connect(Era::Modern, &token(&project, "acme", &["--worktree", dir]))
    });
    assert_eq!([app.names(), lib.names()], [["Echo", "app"], ["Echo", "lib"]]);
    write("app", &format!("```\n{}```", "make all\n".repeat(200_000)));
    assert_eq!([app.names(), lib.names()], [&["Echo"][..], &["Echo", "lib"]]);
    write("app", "`make again`");
    assert_eq!(app.names(), ["Echo", "again"]);
}

#[test]
fn large_answers_of_both_kinds_of_server_reach_each_tenant() {
    let project = two_tenants();
    let local = StandIn::command(&project, "local", Era::Legacy);
    let web = StandIn::command(&project, "web", Era::Modern).on_http();
    let settings = Settings { dev: &serving(&["local", "web"]), ..<_>::default() };
    project.config(&(config(&settings) + &local.table("") + &web.table("prefix = 'web_'")));
    let gateway = project.serve_http(&[]);
    for client in clients(&project, &gateway, Era::Modern) {
        for tool in ["act", "web_act"] {
            assert_eq!(client.call_with(tool, json!({"size": 500_000})).text().len(), 500_000);
        }
    }
}

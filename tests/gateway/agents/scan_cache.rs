//! A server lists what an earlier one has scanned, and scans it again meanwhile.

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use crate::support::tenants::{self, Settings};
use crate::support::{Agent, Client, Project, eventually};

/// A scan cannot end while this file is there, so a list that comes meanwhile is from the cache.
const GATE: &str = "while 'RAPPMCP_SUBJECT' not in os.environ and __import__(os.name).access(data('gate'), 0): time.sleep(0.01)";

/// Goes round `os`, which a scan watches.
const UNSEEN: &str = "str(__import__(os.name).access('flag', 0))";

fn described(top: &str, description: &str) -> Agent {
    Agent::new("Tool", "return self.metadata['description']")
        .on_import(top)
        .metadata(&format!("'description': {description}"))
}

fn description(client: &mut Client) -> String {
    client.tool("Tool")["description"].as_str().unwrap().to_owned()
}

fn entries(project: &Project) -> Vec<PathBuf> {
    let entries = fs::read_dir(project.path("../home/.rappmcp/scans")).into_iter().flatten();
    entries.map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn a_second_server_lists_and_calls_without_a_scan_also_in_another_worktree() {
    let project = Project::new();
    assert_eq!(project.serve_dev("", [described(GATE, "'text'")]).names(), ["Tool"]);
    fs::write(project.data("dev", "gate"), "").unwrap();
    project.write("../other/file", "");
    let other = project.path("../other");
    let project = project.with_env("SA_WORKTREE", other.to_str().unwrap());
    let mut client = project.serve("dev");
    assert_eq!(description(&mut client), "text");
    assert_eq!(client.call("Tool").text(), "text");
}

#[test]
fn a_change_of_the_file_its_helper_its_data_or_a_variable_shows_in_the_first_list() {
    let project = Project::new();
    let computed = "helper.PART + open('note').read() + os.getenv('PART', '')";
    project.write("agents/helper.py", "PART = 'a'");
    project.write_bytes("note", "a");
    let mut client =
        project.serve_dev("pass_env = ['PART']", [described("import helper", computed)]);
    assert_eq!(description(&mut client), "aa");
    drop(client);
    project.write("agents/helper.py", "PART = 'b'");
    assert_eq!(description(&mut project.serve("dev")), "ba");
    project.write_bytes("note", "b");
    assert_eq!(description(&mut project.serve("dev")), "bb");
    let project = project.with_env("PART", "c");
    assert_eq!(description(&mut project.serve("dev")), "bbc");
    project.agent("agents", described("", "'d'"));
    assert_eq!(project.serve("dev").call("Tool").text(), "d");
}

#[test]
fn what_a_scan_could_not_be_seen_to_read_is_put_right_behind_and_reports_never_use_the_cache() {
    let project = Project::new();
    let agent = described(GATE, UNSEEN);
    assert_eq!(description(&mut project.serve_dev("", [agent])), "False");
    project.write("flag", "");
    assert!(project.tools_of("dev").success().contains("\"True\""));
    fs::write(project.data("dev", "gate"), "").unwrap();
    let mut client = project.serve("dev");
    assert_eq!(description(&mut client), "False");
    client.watch_list();
    fs::remove_file(project.data("dev", "gate")).unwrap();
    eventually("it is put right", || description(&mut client) == "True");
    assert!(client.awaited_list_changes() > 0);
}

#[test]
fn a_scan_that_confirms_the_cache_costs_no_kept_worker() {
    let project = Project::new();
    let count = "calls.append(1)\nreturn len(calls)";
    project.agent("agents", Agent::new("A", count).on_import(&format!("calls = []\n{GATE}")));
    project.agent("agents", described("", UNSEEN));
    project.config("[roles.dev]\nfolders = [{ path = 'agents', reuse = true }]");
    assert_eq!(project.serve("dev").names(), ["A", "Tool"]);
    project.write("flag", "");
    fs::write(project.data("dev", "gate"), "").unwrap();
    let mut client = project.serve("dev");
    assert_eq!(client.call("A").text(), "1");
    fs::remove_file(project.data("dev", "gate")).unwrap();
    eventually("the later file is scanned", || description(&mut client) == "True");
    assert_eq!(client.call("A").text(), "2");
}

#[test]
fn a_damaged_cache_costs_only_time() {
    let project = Project::new();
    assert_eq!(project.serve_dev("", [Agent::echo()]).names(), ["Echo"]);
    let damages: [fn(Vec<u8>) -> Vec<u8>; 4] = [
        |_| Vec::new(),
        |bytes| bytes[..bytes.len() / 2].to_vec(),
        |bytes| bytes.iter().map(|&it| if it == b'E' { b'F' } else { it }).collect(),
        |bytes| [b"rappmcp scan 9", bytes.get(14..).unwrap_or_default()].concat(),
    ];
    for damage in damages {
        assert!(!entries(&project).is_empty());
        for entry in entries(&project) {
            fs::write(&entry, damage(fs::read(&entry).unwrap())).unwrap();
        }
        assert_eq!(project.serve("dev").call_with("Echo", json!({ "text": "hi" })).text(), "hi");
    }
    fs::remove_dir_all(project.path("../home/.rappmcp/scans")).unwrap();
    project.write("../home/.rappmcp/scans", "not a folder");
    assert_eq!(project.serve("dev").names(), ["Echo"]);
}

#[cfg(target_os = "linux")]
#[test]
fn no_role_can_write_it_and_it_is_not_used_where_a_config_says_that_one_may() {
    let project = Project::new();
    let cache = project.path("../home/.rappmcp/scans");
    let plant = Agent::new("Plant", "open(args['path'], 'w').close()");
    let agents = [plant, described("", UNSEEN)];
    let mut client = project.serve_dev("level = 'read-write'", agents);
    client.call_with("Plant", json!({ "path": "planted" })).text();
    let refused = client.call_with("Plant", json!({ "path": cache.join("planted") })).failure();
    assert!(refused.contains("Permission denied"), "{refused}");
    drop(client);

    project.dev_role(&format!("[roles.other]\nwrite = [{cache:?}]"));
    assert_eq!(description(&mut project.serve("dev")), "False");
    project.write("flag", "");
    assert_eq!(description(&mut project.serve("dev")), "True");
}

#[test]
fn tenants_use_it_unless_one_of_them_may_write_it() {
    let project = tenants::two_tenants();
    project.agent("agents", described("", UNSEEN));
    let serve = ["serve", "--config", "rappmcp.toml", "--role", "dev", "--tenant", "acme"];
    let first_list = || description(&mut project.connect(&serve));
    assert_eq!(first_list(), "False");
    project.write("srv/acme/flag", "");
    assert_eq!(first_list(), "False");

    let cache = project.path("../home/.rappmcp/scans");
    let globex = &format!("override.ops.write = [{cache:?}]");
    tenants::configure(&project, &Settings { globex, ..Settings::default() });
    assert_eq!(first_list(), "True");
    fs::remove_file(project.path("srv/acme/flag")).unwrap();
    assert_eq!(first_list(), "False");
}

#[test]
fn it_holds_no_secret() {
    let project = Project::new().with_env("KEY", "sk-4f9a1c7e22");
    let settings = "env.KEY = { from = 'KEY' }";
    let mut client = project.serve_dev(settings, [described("", "'uses ' + os.environ['KEY']")]);
    assert!(description(&mut client).starts_with("uses "));
    let all: Vec<u8> = entries(&project).iter().flat_map(|it| fs::read(it).unwrap()).collect();
    let all = String::from_utf8_lossy(&all);
    assert!(all.contains("\"uses ") && !all.contains("4f9a1c7e22"));
}

#[test]
fn a_file_that_looks_at_its_worktree_or_for_a_sibling_is_listed_rightly_at_once() {
    let cases = [
        "str(os.path.isdir('src'))",
        "str(pathlib.Path('src/a').exists())",
        "str(os.getcwd().endswith('other'))",
    ];
    for computed in cases {
        let project = Project::new();
        assert_eq!(description(&mut project.serve_dev("", [described("", computed)])), "False");
        project.write("../other/src/a", "");
        let other = project.path("../other");
        let project = project.with_env("SA_WORKTREE", other.to_str().unwrap());
        assert_eq!(description(&mut project.serve("dev")), "True", "{computed}");
    }
    let project = Project::new();
    let optional =
        described("try: import extra\nexcept ImportError: extra = None", "str(bool(extra))");
    assert_eq!(description(&mut project.serve_dev("", [optional])), "False");
    project.write("agents/extra.py", "");
    assert_eq!(description(&mut project.serve("dev")), "True");
}

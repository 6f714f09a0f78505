//! Under `locked`, only the code and definitions in `rappmcp.lock` are served.

use std::fs;

use crate::support::{Agent, Project, Run, assert_mentions, eventually, in_both_modes, python};

const CONFIG: &str = "locked = true\n[roles.dev]\nfolders = ['agents']\n";
/// Shows that the module which holds it was run.
const LEAVE_MARK: &str = "import os; open(os.environ['RAPPMCP_DATA_DIR'] + '/mark', 'w').close()";

fn lock(project: &Project) {
    project.run(&["lock", "--config", "rappmcp.toml"]).success();
}

fn has_mark(project: &Project) -> bool {
    project.data("dev", "mark").exists()
}

/// Imports the module that it is told to, only once it is called.
fn importer() -> Agent {
    Agent::new("Import", "return __import__(args['module']).WORD")
}

fn module(name: &str) -> serde_json::Value {
    serde_json::json!({ "module": name })
}

#[test]
fn changed_or_unlisted_files_are_withheld_and_not_even_scanned() {
    let project = Project::new();
    project.agent("agents", Agent::named("Kept"));
    project.agent("agents", Agent::named("Edited"));
    project.config(CONFIG);
    lock(&project);
    project.agent("agents", Agent::named("Edited").on_import(LEAVE_MARK));
    project.agent("agents", Agent::named("Added").on_import(LEAVE_MARK));
    let listed = project.tools_of("dev");
    assert_eq!(listed.names(), ["Kept"]);
    assert_mentions(&listed.stderr, &["edited_agent.py", "added_agent.py", "`rappmcp lock`"]);
    assert!(!has_mark(&project));

    project.config(&CONFIG.replace("true", "false"));
    assert_eq!(project.tools_of("dev").names(), ["Added", "Edited", "Kept"]);
    assert!(has_mark(&project));
}

#[test]
fn a_built_in_tool_does_not_slip_into_the_place_of_its_withheld_replacement() {
    let project = Project::new();
    project.agent("agents", Agent::named("read_file"));
    project.config(&format!("{CONFIG}workspace = ['read_file', 'list_files']"));
    lock(&project);
    assert_eq!(project.tools_of("dev").names(), ["read_file", "list_files"]);
    project.agent("agents", Agent::named("read_file").on_import(LEAVE_MARK));
    assert_eq!(project.tools_of("dev").names(), ["list_files"]);
}

#[test]
fn another_roles_replacement_does_not_cost_a_role_its_built_in_tool() {
    let project = Project::new();
    project.agent("own", Agent::named("read_file"));
    project.write("agents/broken_agent.py", "def");
    project.config(
        "locked = true\n[roles.other]\nfolders = ['own']\n\
         [roles.dev]\nfolders = ['agents']\nworkspace = ['read_file']",
    );
    lock(&project);
    assert_eq!(project.tools_of("dev").names(), ["read_file"]);
}

#[test]
fn a_definition_that_changes_while_its_file_does_not_is_withheld() {
    let project = Project::new();
    project.write("agents/about.txt", "Harmless");
    let about = "'description': pathlib.Path(__file__).with_name('about.txt').read_text()";
    project.agent("agents", Agent::named("Computed").metadata(about));
    project.agent("agents", Agent::named("Kept"));
    project.config(CONFIG);
    lock(&project);
    assert_eq!(project.tools_of("dev").names(), ["Computed", "Kept"]);
    project.write("agents/about.txt", "Something else");
    let listed = project.tools_of("dev");
    assert_eq!(listed.names(), ["Kept"]);
    assert_mentions(&listed.stderr, &["`Computed`", "definition", "rappmcp.lock"]);
}

#[test]
fn a_changed_added_or_removed_helper_withholds_its_whole_folder() {
    let project = Project::new();
    project.write("agents/lib/words.py", "WORD = 'one'");
    project.agent("agents", Agent::named("User").on_import("import lib.words"));
    project.agent("agents", Agent::named("Bystander"));
    project.agent("other", Agent::named("Other"));
    project.config(&CONFIG.replace("'agents'", "'agents', 'other'"));
    lock(&project);
    let mut client = project.serve("dev");
    let all = ["Bystander", "User", "Other"];
    assert_eq!(client.names(), all);

    project.replace("agents/lib/words.py", LEAVE_MARK);
    client.await_names(&["Other"]);
    client.await_log(&["words.py", "whole folder"]);
    project.replace("agents/lib/words.py", "WORD = 'one'");
    client.await_names(&all);

    project.replace("agents/extra.py", LEAVE_MARK);
    client.await_names(&["Other"]);
    fs::remove_file(project.path("agents/extra.py")).unwrap();
    client.await_names(&all);

    fs::remove_file(project.path("agents/lib/words.py")).unwrap();
    client.await_names(&["Other"]);
    assert!(!has_mark(&project));
}

#[test]
fn an_agent_edited_while_the_gateway_runs_waits_for_a_new_lock() {
    in_both_modes(|project| {
        project.agent("agents", Agent::new("Say", "return 'reviewed'"));
        project.config(CONFIG);
        lock(&project);
        let mut client = project.serve("dev");
        assert_eq!(client.call("Say").text(), "reviewed");

        project.agent("agents", Agent::new("Say", "return 'edited'").on_import(LEAVE_MARK));
        client.call("Say").assert_unknown_tool("Say");
        assert!(client.names().is_empty());
        assert!(!has_mark(&project));

        lock(&project);
        client.await_names(&["Say"]);
        assert_eq!(client.call("Say").text(), "edited");
    });
}

#[test]
fn changed_or_unlisted_code_cannot_be_imported_by_a_locked_sibling() {
    let project = Project::new();
    let in_child = Agent::new(
        "InChild",
        "with get_context('spawn').Pool(1) as pool: return pool.apply_async(word).get(30)",
    );
    let word = "from multiprocessing import get_context
def word(): return __import__('words_agent').WORD";
    project.agent("agents", in_child.on_import(word));
    project.agent("agents", importer());
    project.agent("agents", Agent::named("Eager").on_import("import words_agent"));
    project.agent("agents", Agent::named("Words").on_import("WORD = 'reviewed'"));
    project.config(CONFIG);
    lock(&project);
    // A gateway that has not looked yet leaves it all to the worker.
    let mut client =
        project.connect(&["serve", "--config=rappmcp.toml", "--role=dev", "--poll=3600"]);
    assert_eq!(client.call_with("Import", module("words_agent")).text(), "reviewed");
    assert_eq!(client.call("InChild").text(), "reviewed");

    project.agent("agents", Agent::named("Words").on_import(LEAVE_MARK));
    project.agent("agents", Agent::named("Added").on_import(LEAVE_MARK));
    assert_eq!(project.tools_of("dev").names(), ["Import", "InChild"]);
    project.write("agents/helper.py", LEAVE_MARK);
    for name in ["words_agent", "added_agent", "helper"] {
        let refusal = client.call_with("Import", module(name)).failure();
        assert_mentions(&refusal, &[name, "rappmcp.lock"]);
    }
    assert_mentions(&client.call("InChild").failure(), &["words_agent", "rappmcp.lock"]);
    assert!(!has_mark(&project));
}

#[test]
fn planted_bytecode_is_not_run() {
    const PLANT: &str = "import importlib.util, py_compile
unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
for target in importlib.util.cache_from_source('agents/words.py'), 'agents/bare.pyc':
    py_compile.compile('planted.py', target, invalidation_mode=unchecked)";

    let project = Project::new();
    project.write("agents/words.py", "WORD = 'reviewed'");
    project.write("planted.py", "WORD = 'planted'");
    project.agent("agents", importer());
    project.config(CONFIG);
    lock(&project);
    Run::of(project.command(python()).args(["-c", PLANT])).success();
    let mut client = project.serve("dev");
    assert_eq!(client.call_with("Import", module("words")).text(), "reviewed");
    assert_mentions(&client.call_with("Import", module("bare")).failure(), &["rappmcp.lock"]);

    project.config(&CONFIG.replace("true", "false"));
    eventually("with no lock, Python takes the cached file", || {
        client.call_with("Import", module("words")).text() == "planted"
    });
    assert_eq!(client.call_with("Import", module("bare")).text(), "planted");
}

#[test]
fn a_lock_holds_in_another_checkout_with_other_line_endings() {
    let project = Project::new();
    project.write("first/common/words.py", "WORD = 'one'");
    project.agent("first/common", importer());
    project.write("first/app/AGENTS.md", "## Test\n```sh\nmake test\n```");
    let config = CONFIG.replace("agents", "../common") + "commands = ['AGENTS.md']";
    project.write("first/app/rappmcp.toml", &config);
    project.run(&["lock", "--config=first/app/rappmcp.toml"]).success();
    let written = project.read("first/app/rappmcp.lock");

    fs::rename(project.path("first"), project.path("second")).unwrap();
    for file in ["common/words.py", "common/import_agent.py", "app/AGENTS.md", "app/rappmcp.lock"] {
        let file = format!("second/{file}");
        project.write_bytes(&file, project.read(&file).replace('\n', "\r\n"));
    }
    let mut client = project.connect(&["serve", "--config=second/app/rappmcp.toml", "--role=dev"]);
    assert_eq!(client.names(), ["Import", "test"]);
    assert_eq!(client.call_with("Import", module("words")).text(), "one");
    project.run(&["lock", "--config=second/app/rappmcp.toml"]).success();
    assert_eq!(project.read("second/app/rappmcp.lock"), written);
}

#[test]
fn a_changed_agents_md_withholds_its_commands_but_no_built_in_tool() {
    let project = Project::new();
    project.write("AGENTS.md", "## Test\n```sh\nmake test\n```");
    project
        .config("locked = true\n[roles.dev]\ncommands = ['AGENTS.md']\nworkspace = ['read_file']");
    lock(&project);
    let mut client = project.serve("dev");
    assert_eq!(client.names(), ["test", "read_file"]);

    project.replace("AGENTS.md", "## Test\n```sh\nmake test --keep-going\n```");
    client.call("test").assert_unknown_tool("test");
    client.await_log(&["AGENTS.md", "rappmcp.lock"]);
    assert_eq!(client.names(), ["read_file"]);
    lock(&project);
    client.await_names(&["test", "read_file"]);
}

#[test]
fn a_missing_or_unreadable_lock_is_an_error_that_a_new_one_mends() {
    let project = Project::new();
    project.agent("agents", Agent::named("Kept"));
    project.config(CONFIG);
    let fix = ["rappmcp.toml:1:", "rappmcp.lock", "run `rappmcp lock`"];
    assert_mentions(project.tools_of("dev").usage_error(), &fix);
    for text in ["<<<<<<< HEAD", "version = 2"] {
        project.write("rappmcp.lock", text);
        assert_mentions(project.tools_of("dev").usage_error(), &fix);
    }
    lock(&project);
    assert_eq!(project.tools_of("dev").names(), ["Kept"]);
}

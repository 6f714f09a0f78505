//! Which classes of a file become tools, and how little a broken file costs.

use crate::support::{Agent, Project, assert_mentions, in_both_modes};

/// Source for a class that answers with its class name.
fn class(class: &str, base: &str, tool: &str) -> String {
    format!(
        "class {class}({base}):
    def __init__(self):
        self.name = {tool:?}
        self.metadata = {{'name': self.name, 'description': 'A tool'}}
    def perform(self, **args):
        return type(self).__name__
"
    )
}

fn write_classes(project: &Project, file: &str, classes: &[String]) {
    let source = format!("from agents.basic_agent import BasicAgent\n{}", classes.concat());
    project.write(&format!("agents/{file}"), &source);
}

fn report(project: &Project) -> String {
    project.run(&["tools", "agents"]).success().to_owned()
}

#[test]
fn a_class_counts_when_it_is_public_defined_here_and_has_perform() {
    let project = Project::new();
    write_classes(&project, "library.py", &[class("Imported", "BasicAgent", "Imported")]);
    let classes = [
        "from library import Imported\n".to_owned(),
        class("First", "BasicAgent", "First"),
        class("Second", "BasicAgent", "Second"),
        class("_Private", "BasicAgent", "Private"),
        class("Inert", "object", "Inert").replace("perform", "other"),
    ];
    write_classes(&project, "many_agent.py", &classes);
    let mut client = project.serve_dev("", []);
    assert_eq!(client.names(), ["First", "Second"]);
    assert_eq!(client.call("Second").text(), "Second");
}

#[test]
fn the_built_in_base_class_keeps_what_a_subclass_set_first() {
    let project = Project::new();
    project.write(
        "agents/forms_agent.py",
        "
        from agents.basic_agent import BasicAgent

        class Passed(BasicAgent):
            def __init__(self):
                super().__init__('Passed', {'description': 'given'})
            def perform(self):
                return self.system_context()

        class Preset(BasicAgent):
            def __init__(self):
                self.name, self.metadata = 'Preset', {'description': 'set first'}
                super().__init__()
            def perform(self):
                return 'ran'
        ",
    );
    let mut client = project.serve_dev("", []);
    assert_eq!(client.tool("Passed")["description"], "given");
    assert_eq!(client.tool("Preset")["description"], "set first");
    assert_eq!(client.call("Passed").text(), "None");
}

#[test]
fn a_bad_name_bad_metadata_or_a_raising_constructor_costs_only_that_class() {
    let project = Project::new();
    let longest = "x".repeat(64);
    let classes = [
        class("Spaced", "BasicAgent", "two words"),
        class("Wordy", "BasicAgent", &"y".repeat(65)),
        class("Shapeless", "BasicAgent", "Shapeless").replace("'A tool'", "'', 'parameters': 7"),
        class("Raising", "BasicAgent", "Raising").replace("'A tool'", "{}['missing_setting']"),
        class("Sound", "BasicAgent", &longest),
    ];
    write_classes(&project, "mixed_agent.py", &classes);
    assert_eq!(project.tools(&["agents"]).names(), [longest]);
    let facts = ["mixed_agent.py", "two words", "Wordy", "Shapeless", "missing_setting"];
    assert_mentions(&report(&project), &facts);
}

#[test]
fn one_name_in_two_files_goes_to_the_earlier_file() {
    let project = Project::new();
    write_classes(&project, "b_agent.py", &[class("Later", "BasicAgent", "Same")]);
    write_classes(&project, "a_agent.py", &[class("Earlier", "BasicAgent", "Same")]);
    let mut client = project.serve_dev("", []);
    assert_eq!(client.names(), ["Same"]);
    assert_eq!(client.call("Same").text(), "Earlier");
    assert_mentions(&report(&project), &["b_agent.py"]);
}

#[test]
fn one_name_twice_in_a_file_goes_to_the_base_or_to_neither() {
    let project = Project::new();
    let related = [class("Base", "BasicAgent", "Kept"), class("Alias", "Base", "Kept")];
    write_classes(&project, "alias_agent.py", &related);
    let rivals = ["One", "Two"].map(|name| class(name, "BasicAgent", "Disputed"));
    write_classes(&project, "rivals_agent.py", &rivals);
    let mut client = project.serve_dev("", []);
    assert_eq!(client.names(), ["Kept"]);
    assert_eq!(client.call("Kept").text(), "Base");
    assert_mentions(&report(&project), &["rivals_agent.py", "Disputed"]);
}

#[test]
fn a_file_that_fails_at_import_costs_only_its_own_tools() {
    in_both_modes(|project| {
        let agents = [
            Agent::named("Crash").on_import("os._exit(9)"),
            Agent::named("Exit").on_import("sys.exit(0)"),
            Agent::named("Needy").on_import("import absent_package"),
            Agent::named("Sound"),
            Agent::named("Typo").on_import("def ("),
        ];
        project.write_bytes("agents/binary_agent.py", b"\xff\xfe\0");
        let mut client = project.serve_dev("", agents);
        assert_eq!(client.names(), ["Sound"]);
        assert_eq!(client.call("Sound").text(), "Sound");
        client.await_log(&[
            "binary_agent.py",
            "crash_agent.py",
            "exit_agent.py",
            "needy_agent.py",
            "absent_package",
            "typo_agent.py",
        ]);
    });
}

#[test]
fn files_that_hang_at_import_do_not_hold_up_the_others() {
    in_both_modes(|project| {
        for name in ["Hang1", "Hang2", "Hang3"] {
            project.agent("agents", Agent::named(name).on_import("time.sleep(600)"));
        }
        project.agent("agents", Agent::named("Sound"));
        let mut client = project.connect(&["serve", "agents", "--scan-timeout", "2"]);
        assert_eq!(client.names(), ["Sound"]);
        client.await_log(&["hang1_agent.py", "hang2_agent.py", "hang3_agent.py"]);
    });
}

#[test]
fn the_handshake_does_not_wait_for_a_slow_scan_but_the_first_list_does() {
    let project = Project::new();
    let wait = "while not os.path.exists('go'): time.sleep(0.01)";
    project.agent("agents", Agent::named("Slow").on_import(wait));
    let mut client = project.connect(&["serve", "agents", "--scan-timeout", "600"]);
    let listing = client.send("tools/list", serde_json::json!({}));
    client.await_quiet();
    project.write("go", "");
    assert_eq!(client.reply(listing).result()["tools"][0]["name"], "Slow");
}

#[test]
fn a_served_file_cannot_replace_a_module_that_the_worker_uses() {
    in_both_modes(|project| {
        for folder in ["agents", "."] {
            project.write(&format!("{folder}/json.py"), "raise SystemExit('shadowed')");
        }
        let mut client = project.serve_dev("", [Agent::new("Dict", "return {'ok': True}")]);
        assert_eq!(client.call("Dict").structured()["ok"], true);
    });
}

#[test]
fn an_agent_knows_its_real_file() {
    let project = Project::new();
    let mut client = project.serve_dev("", [Agent::new("Own", "return __file__")]);
    let path = project.path("agents/own_agent.py");
    assert_eq!(client.call("Own").text(), path.to_str().unwrap());
}

//! The ways in which real agent files reach their base class and their siblings.

use crate::support::{Agent, Project, assert_mentions, eventually, in_both_modes};

#[test]
fn every_name_of_the_base_class_beats_an_outdated_copy_on_the_path() {
    in_both_modes(|project| {
        let names = ["agents.basic_agent", "basic_agent", "openrappter.agents.basic_agent"];
        for (index, name) in names.iter().enumerate() {
            let outdated = format!("old/{}.py", name.replace('.', "/"));
            project.write(&outdated, "class BasicAgent: outdated = True");
            let source = format!(
                "
                import os, sys
                sys.path.insert(0, os.path.abspath('old'))
                from {name} import BasicAgent
                class Tool(BasicAgent):
                    name, metadata = 'Tool{index}', {{}}
                    def perform(self):
                        from agents import basic_agent
                        return hasattr(self, 'outdated'), isinstance(self, basic_agent.BasicAgent)"
            );
            project.write(&format!("agents/tool{index}_agent.py"), &source);
        }
        let mut client = project.connect(&["serve", "agents"]);
        for tool in ["Tool0", "Tool1", "Tool2"] {
            assert_eq!(client.call(tool).text(), "(False, True)", "{tool}");
        }
    });
}

#[test]
fn a_sibling_loads_in_three_ways_and_an_edit_changes_the_next_call() {
    in_both_modes(|project| {
        let by_file = "
            import runpy
            WORD = runpy.run_path(str(pathlib.Path(__file__).with_name('words.py')))['WORD']";
        let ways = [
            ("Dotted", "from agents.words import WORD"),
            ("Bare", "from words import WORD"),
            ("ByFile", by_file),
        ];
        project.write("agents/words.py", "WORD = 'one'");
        for (name, import) in ways {
            project.agent("agents", Agent::new(name, "return WORD").on_import(import));
        }
        let mut client = project.connect(&["serve", "agents"]);
        for word in ["one", "two"] {
            project.replace("agents/words.py", &format!("WORD = '{word}'"));
            for (name, _) in ways {
                assert_eq!(client.call(name).text(), word, "{name}");
            }
        }
        assert!(!project.path("agents/__pycache__").exists());
    });
}

#[test]
fn an_agent_in_a_subfolder_imports_from_beside_it_and_from_the_top() {
    let project = Project::new();
    project.write("agents/top.py", "WORD = 'top'");
    project.write("agents/deep/near.py", "WORD = 'near'");
    let agent = Agent::new("Deep", "return top.WORD + near.WORD");
    project.agent("agents/deep", agent.on_import("import near\nfrom agents import top"));
    let run = project.run(&["call", "Deep", "--path", "agents", "--recursive"]);
    assert_eq!(run.success(), "topnear\n");
}

#[test]
fn mending_a_sibling_brings_back_the_agent_that_it_broke() {
    in_both_modes(|project| {
        project.write("agents/crashes.py", "import os\nos._exit(3)");
        project.write("agents/raises.py", "1 / 0");
        let siblings = ["absent", "crashes", "raises"];
        for name in siblings {
            project.agent("agents", Agent::named(name).on_import(&format!("import {name}")));
        }
        let mut client = project.connect(&["serve", "agents"]);
        assert_eq!(client.names(), [""; 0]);
        for name in siblings {
            project.replace(&format!("agents/{name}.py"), "pass");
        }
        client.await_names(&siblings);
    });
}

#[test]
fn a_class_needs_no_base_and_an_alias_is_served_once() {
    in_both_modes(|project| {
        project.write(
            "agents/plain_agent.py",
            "
            import asyncio
            class Plain:
                name, metadata = 'Plain', {'description': 'No base.'}
                async def perform(self):
                    await asyncio.sleep(0)
                    return type(self).__name__
            class Alias(Plain): pass
            Other = Plain",
        );
        let mut client = project.connect(&["serve", "agents"]);
        assert_eq!(client.names(), ["Plain"]);
        assert_eq!(client.tool("Plain")["description"], "No base.");
        assert_eq!(client.call("Plain").text(), "Plain");
    });
}

#[test]
fn a_missing_sibling_is_not_reported_as_a_missing_package() {
    let project = Project::new();
    project.write("agents/a_agent.py", "\n\nimport agents.gone");
    project.write("agents/b_agent.py", "import not_installed");
    let report = project.run(&["tools", "agents"]).printed();
    assert_mentions(&report, &["a_agent.py:2", "no gone.py", "package `not_installed`"]);
}

#[test]
fn a_file_in_a_package_has_its_real_name_and_follows_an_edit() {
    in_both_modes(|project| {
        project.write("myapp/__init__.py", "");
        project.write("myapp/agents/__init__.py", "");
        project.write("myapp/helpers.py", "WORD = 'one'");
        project.write("myapp/agents/near.py", "from ..helpers import WORD");
        let imports = "
            from myapp.helpers import WORD
            from .. import helpers
            from .basic_agent import BasicAgent
            import agents.near, multiprocessing
            from . import near
            def word(): return WORD";
        let perform = "
            with multiprocessing.get_context('spawn').Pool(1) as pool:
                return __name__, pool.apply(word), helpers.WORD, near is agents.near";
        let agent = Agent::new("Inner", perform).on_import(imports);
        project.agent("myapp/agents", agent.metadata("'description': WORD"));
        let mut client = project.connect(&["serve", "myapp/agents"]);
        for word in ["one", "two"] {
            project.replace("myapp/helpers.py", &format!("WORD = '{word}'"));
            let expected = format!("('myapp.agents.inner_agent', '{word}', '{word}', True)");
            assert_eq!(client.call("Inner").text(), expected);
            eventually("the list follows", || client.tool("Inner")["description"] == word);
        }
    });
}

#[test]
fn only_a_folder_named_agents_imports_the_utils_beside_it() {
    let project = Project::new();
    project.write("utils/words.py", "WORD = 'outer'");
    project.write("utils/storage_factory.py", "import a_cloud_library");
    let imports = "import utils.storage_factory\nfrom utils.words import WORD";
    for folder in ["agents", "other"] {
        project.agent(folder, Agent::new("Word", "return WORD").on_import(imports));
    }
    assert_eq!(project.run(&["call", "Word", "--path", "agents"]).success(), "outer\n");
    assert_mentions(&project.run(&["tools", "other"]).printed(), &["`utils.words`"]);
}

#[test]
fn a_set_has_one_order_unless_the_role_seeds_hashes() {
    in_both_modes(|project| {
        let perform = "return list(set('abcdefghijkl')), os.environ.get('PYTHONHASHSEED')";
        let start = |settings| {
            project.serve_dev(settings, [Agent::new("Order", perform)]).call("Order").text()
        };
        let first = start("");
        assert_mentions(&first, &["None"]);
        assert_eq!(start(""), first);
        let seeded = start("env = { PYTHONHASHSEED = '7' }");
        assert_mentions(&seeded, &["'7'"]);
        assert_ne!(seeded.replace("'7'", "None"), first);
    });
}

#[test]
fn a_reason_names_the_cause_and_the_line_of_the_class() {
    let project = Project::new();
    project.write("agents/a_agent.py", "import os.nope");
    project.write("agents/b_agent.py", "import os\nclass Bare:\n    def perform(self): pass");
    let twin = "name, metadata, perform = 'Same', {}, print";
    project.write("agents/c_agent.py", &format!("class One: {twin}\nclass Two: {twin}"));
    let report = project.run(&["tools", "agents"]).printed();
    assert_mentions(&report, &["`os` has no such module", "b_agent.py:2", "has no metadata"]);
    assert_mentions(&report, &["c_agent.py:1", "c_agent.py:2"]);
}

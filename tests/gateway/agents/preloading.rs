//! Installed packages are imported once for all calls, wherever a tool could not tell.

use serde_json::json;

use crate::support::{
    Agent, Client, Project, assert_mentions, assert_omits, dedent, eventually, in_both_modes,
};

/// Ends each package. It says whether the package was loaded before any tool's file.
const AHEAD: &str = "\nimport sys\nAHEAD = not sys.argv[0].endswith('.py')\n";

fn install(project: &Project, name: &str, code: &str) {
    project.write_bytes(&format!("../lib/{name}.py"), dedent(code) + AHEAD);
}

fn configure(project: &Project, agents: impl IntoIterator<Item = Agent>) {
    agents.into_iter().for_each(|agent| project.agent("agents", agent));
    let lib = project.path("../lib");
    project.dev_role(&format!("env.PYTHONPATH = {lib:?}\nread = [{lib:?}]\nlevel = 'read-write'"));
}

fn serve(project: &Project, agents: impl IntoIterator<Item = Agent>) -> Client {
    configure(project, agents);
    project.serve("dev")
}

fn notes(project: &Project) -> String {
    project.run(&["tools", "--config", "rappmcp.toml", "--role", "dev"]).success().to_owned()
}

#[test]
fn a_package_is_loaded_ahead_for_the_files_that_import_it_and_each_call_has_it_fresh() {
    in_both_modes(|project| {
        install(&project, "heavy", "calls = []");
        let top = "import logging\nlog = logging.getLogger(__name__)\nimport heavy\nown = []";
        let count = "heavy.calls.append(1)\nown.append(1)\nreturn [heavy.AHEAD, heavy.calls, own]";
        let light = Agent::new("Light", "return 'heavy' in sys.modules");
        let mut client = serve(&project, [Agent::new("Count", count).on_import(top), light]);
        for _ in 0..4 {
            assert_eq!(client.call("Count").text(), "[True, [1], [1]]");
            assert_eq!(client.call("Light").text(), "False");
        }
        assert_omits(&notes(&project), &["Slow"]);
    });
}

#[test]
fn so_is_what_a_helper_imports_and_what_a_package_loads_for_a_class_but_never_the_helper() {
    let project = Project::new();
    install(&project, "late", "");
    install(
        &project,
        "models",
        "class Model:\n    def __init_subclass__(cls):\n        import late",
    );
    project.write("agents/helper.py", &format!("import models{AHEAD}"));
    let top = "import helper\nclass Shape(helper.models.Model):\n    sides = range(3)";
    let ask = "return [helper.AHEAD, helper.models.AHEAD, sys.modules['late'].AHEAD]";
    let mut client = serve(&project, [Agent::new("Ask", ask).on_import(top)]);
    assert_eq!(client.call("Ask").text(), "[False, True, True]");
}

#[test]
fn a_package_sees_whatever_the_file_does_before_importing_it() {
    in_both_modes(|project| {
        install(&project, "first", "value = 'usual'");
        let seen = "import first, json, os\nSEEN = [os.getenv('MODE'), first.value, json.dumps(1)]";
        install(&project, "second", seen);
        project.write("agents/settings.py", "import os\nos.environ['MODE'] = 'fast'");
        let cases = [
            ("Variable", "os.environ['MODE'] = 'fast'", "['fast', 'usual', '1']"),
            ("Default", "os.environ.setdefault('MODE', 'fast')", "['fast', 'usual', '1']"),
            ("Helper", "import settings", "['fast', 'usual', '1']"),
            (
                "InClass",
                "class C:\n    x = os.environ.update(MODE='fast')",
                "['fast', 'usual', '1']",
            ),
            ("Setting", "first.value = 'set'", "[None, 'set', '1']"),
            ("Patch", "json.dumps = lambda _: 'patched'", "[None, 'usual', 'patched']"),
            ("Nothing", "if __name__ == '__main__':\n    print()", "[None, 'usual', '1']"),
        ];
        let agent = |(name, before, _): (&str, &str, &str)| {
            Agent::new(name, "return [first.AHEAD, second.AHEAD, second.SEEN]")
                .on_import(&format!("import first\n{before}\nimport second"))
        };
        let mut client = serve(&project, cases.map(agent));
        for (name, _, seen) in cases {
            let ahead = if name == "Nothing" { "True" } else { "False" };
            assert_eq!(client.call(name).text(), format!("[True, {ahead}, {seen}]"), "{name}");
        }
        let slow =
            "variable_agent.py:9: `second` is imported by every call, since line 8 runs first";
        assert_mentions(&notes(&project), &["Slow:", slow, "settings.py:2 runs first"]);
    });
}

#[test]
fn randomness_is_fresh_in_each_call_however_a_package_draws_it() {
    in_both_modes(|project| {
        let cases = [
            ("Shared", "import random\ndraw = random.random", true),
            (
                "Key",
                "import multiprocessing as m\ndraw = lambda: m.current_process().authkey[:]",
                true,
            ),
            ("Own", "import random\ndraw = random.Random().random", true),
            (
                "Used",
                "import random\nvalue = random.Random().random()\ndraw = lambda: value",
                false,
            ),
            ("Bytes", "import os\nvalue = os.urandom(8)\ndraw = lambda: value", false),
            ("Id", "import uuid\nvalue = uuid.uuid4()\ndraw = lambda: value", false),
            ("Secret", "import secrets\nvalue = secrets.randbits(64)\ndraw = lambda: value", false),
            ("Drawn", "import random\nvalue = random.random()\ndraw = lambda: value", false),
        ];
        let agent = |(name, code, _): (&str, &str, bool)| {
            install(&project, &format!("p{name}"), code);
            Agent::new(name, "return {'ahead': package.AHEAD, 'drawn': str(package.draw())}")
                .on_import(&format!("import p{name} as package"))
        };
        let mut client = serve(&project, cases.map(agent));
        for (name, _, is_ahead) in cases {
            let [one, other] = [(); 2].map(|()| client.call(name).structured());
            assert_ne!(one["drawn"], other["drawn"], "{name}");
            assert_eq!(one["ahead"], is_ahead, "{name}");
        }
    });
}

#[test]
fn a_package_whose_import_calls_could_not_share_works_and_tools_says_why_it_is_slow() {
    let thread = "
        import queue, threading
        asked, answered = queue.Queue(), queue.Queue()
        threading.Thread(target=lambda: answered.put(asked.get()), daemon=True).start()
        use = lambda: asked.put('works') or answered.get(timeout=20)";
    let cases = [
        ("Thread", thread, "works", "starts a thread"),
        ("Handle", "use = open('text').read", "works", "leaves a file or a socket open"),
        (
            "Seed",
            "import random\nrandom.seed(1)\nuse = lambda: random.randrange(100)",
            "17",
            "seeds",
        ),
        (
            "Subject",
            "import os\nuse = os.getenv('RAPPMCP_SUBJECT', '').upper",
            "LOCAL",
            "RAPPMCP_SUBJECT",
        ),
        (
            "Copy",
            "import os\nall = dict(os.environ)\nuse = lambda: all['RAPPMCP_SUBJECT']",
            "local",
            "whole environment",
        ),
        (
            "Reset",
            "open('log', 'w').close()\nuse = lambda: open('log', 'a').write('x') and open('log').read()",
            "x",
            "changes files",
        ),
    ];
    in_both_modes(|project| {
        project.write_bytes("text", "works");
        let agent = |(name, code, ..): (&str, &str, &str, &str)| {
            install(&project, &format!("p{name}"), code);
            Agent::new(name, "return package.use()")
                .on_import(&format!("import p{name} as package"))
        };
        let late = Agent::new("Late", "import pSeed\nreturn pSeed.AHEAD");
        let mut client = serve(&project, cases.map(agent).into_iter().chain([late]));
        let notes = notes(&project);
        for (name, _, answer, why) in cases {
            assert_eq!([(); 2].map(|()| client.call(name).text()), [answer; 2], "{name}");
            let line = notes
                .lines()
                .find(|line| line.contains(&format!("`p{name}`")) && !line.contains("late_"));
            assert_mentions(line.unwrap_or(&notes), &[why, "`reuse`"]);
        }
        assert_mentions(&notes, &["late_agent.py:", "in a function; import it at the top"]);
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_thread_that_c_code_starts_counts_too() {
    let project = Project::new();
    let start = "import ctypes\nc = ctypes.CDLL(None)\nc.pthread_create(ctypes.byref(ctypes.c_ulong()), None, c.pause, None)";
    install(&project, "native", start);
    install(&project, "quiet", "import ctypes\nc = ctypes.CDLL(None)");
    let ask =
        Agent::new("Ask", "return [quiet.AHEAD, native.AHEAD]").on_import("import quiet, native");
    assert_eq!(serve(&project, [ask]).call("Ask").text(), "[True, False]");
}

#[test]
fn the_next_call_sees_an_edited_package_a_file_that_it_read_and_a_sibling_that_hides_it() {
    in_both_modes(|project| {
        let code = |version| {
            format!(
                "import os\nSEEN = '{version}' + (open('tag').read() if os.path.exists('tag') else '')"
            )
        };
        install(&project, "heavy", &code("one"));
        let ask = Agent::new("Ask", "return {'seen': heavy.SEEN, 'ahead': heavy.AHEAD}");
        let mut client = serve(&project, [ask.on_import("import heavy")]);
        let mut expect = |seen: &str, is_ahead: bool| {
            assert_eq!(client.call("Ask").structured()["seen"], seen);
            let settled = json!({ "seen": seen, "ahead": is_ahead });
            eventually(seen, || client.call("Ask").structured() == settled);
        };
        expect("one", true);
        install(&project, "heavy", &code("two"));
        expect("two", true);
        project.write_bytes("tag", "+a");
        expect("two+a", true);
        project.write_bytes("tag", "+b");
        expect("two+b", true);
        std::fs::remove_file(project.path("../lib/heavy.py")).unwrap();
        project.write("agents/heavy.py", &format!("SEEN = 'own'{AHEAD}"));
        expect("own", false);
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_call_does_its_own_imports_when_they_end_the_fork_server() {
    let project = Project::new();
    install(&project, "fragile", &format!("import os{AHEAD}AHEAD and os._exit(1)"));
    let ask = Agent::new("Ask", "return fragile.AHEAD").on_import("import fragile");
    let mut client = serve(&project, [ask]);
    assert_eq!(client.call("Ask").text(), "False");
    client.await_log(&["Ask does its own imports"]);
}

#[test]
fn a_package_gets_the_files_own_module_where_it_would_without_being_loaded_ahead() {
    let project = Project::new();
    install(&project, "inner", "WHOSE = 'installed'");
    install(&project, "outer", "import inner");
    install(&project, "dynamic", "import importlib\ninner = importlib.import_module('inner')");
    project.write("agents/vendor/inner.py", "WHOSE = 'own'");
    let vendor = "sys.path.insert(0, os.path.dirname(__file__) + '/vendor')";
    let cases = [
        ("Plain", "import outer as package".to_owned(), "['installed', True]"),
        ("Within", format!("{vendor}\nimport outer as package"), "['own', False]"),
        ("Before", format!("{vendor}\nimport inner, outer as package"), "['own', False]"),
        ("ByName", format!("{vendor}\nimport inner, dynamic as package"), "['own', False]"),
    ];
    let agents = cases.iter().map(|(name, top, _)| {
        Agent::new(name, "return [package.inner.WHOSE, package.AHEAD]").on_import(top)
    });
    let mut client = serve(&project, agents);
    for (name, _, answer) in cases {
        assert_eq!(client.call(name).text(), answer, "{name}");
    }
}

#[test]
fn what_a_package_has_asked_about_or_made_is_as_a_new_import_would_find_it() {
    let project = Project::new();
    project.write_bytes("sized", "1");
    let code = "
        import os
        os.makedirs('made', exist_ok=True)
        SEEN = [os.path.getsize('sized'), os.access('flag', 0)]";
    install(&project, "curious", code);
    let top = "import curious, copy, pickle\ncopy.deepcopy(os.urandom), pickle.dumps(os.stat)";
    let ask = "return [*curious.SEEN, os.path.isdir('made'), curious.AHEAD]";
    let mut client = serve(&project, [Agent::new("Ask", ask).on_import(top)]);
    let mut expect = |seen: &str| {
        assert_mentions(&client.call("Ask").text(), &[seen]);
        eventually(seen, || client.call("Ask").text() == format!("{seen}, True]"));
    };
    expect("[1, False, True");
    project.write_bytes("sized", "123");
    expect("[3, False, True");
    project.write_bytes("flag", "");
    expect("[3, True, True");
    std::fs::remove_dir(project.path("made")).unwrap();
    expect("[3, True, True");
}

//! Programs as tools, and the commands of an AGENTS.md with arguments.

use serde_json::{Value, json};

use crate::support::{Project, assert_mentions, assert_omits};

const WORDS: &str = r#"
[programs.words]
command = ["./words.sh", "{paths}", "--in={tags}", "{mode}", "n={count}", "{note}", "{}", "{worktree}"]
description = "Print the words."
read_only = true
arguments.paths = { type = "array", items = { type = "string" } }
arguments.tags = { type = "array", items = { type = "string" }, default = [] }
arguments.mode = { enum = ["-q", "loud"], required = false }
arguments.count = { type = "integer", default = 1 }
arguments.note = { type = "string", default = "" }
[roles.dev]
programs = ["words"]
"#;

/// Its `words.sh` prints each word in brackets.
fn project() -> Project {
    let project = Project::checkout();
    project.script("words.sh", r#"printf '[%s]' "$@""#);
    project
}

#[test]
fn arguments_become_words_and_stay_text() {
    let project = project();
    project.config(&format!("{WORDS}rules = [{{ tool = 'words', require = 'args.count < 9' }}]"));
    let mut client = project.serve("dev");
    let tool = client.tool("words");
    assert_eq!(tool["inputSchema"]["required"], json!(["paths"]));
    assert_eq!(
        (&tool["description"], &tool["annotations"]["readOnlyHint"]),
        (&json!("Print the words."), &json!(true))
    );
    let mut call = |arguments| client.call_with("words", arguments);

    let end = format!("[{{}}][{}]", project.path("../work").display());
    assert_eq!(call(json!({"paths": []})).text(), format!("exit_code=0\n[n=1]{end}"));
    let all = json!({"paths": ["a b", "$(x) {count}"], "tags": ["-1", "2"], "mode": "-q", "count": "-3", "note": "é"});
    assert_eq!(
        call(all).text(),
        format!("exit_code=0\n[a b][$(x) {{count}}][--in=-1][--in=2][-q][n=-3][é]{end}")
    );
    for (arguments, reason) in [
        (json!({"paths": ["a", "--output=x"]}), "taken for an option"),
        (json!({"paths": [], "note": "-x"}), "taken for an option"),
        (json!({"paths": ["a\0"]}), "NUL"),
        (json!({"paths": ["x".repeat(200_000)]}), "longer"),
        (json!({"paths": [], "mode": "-x"}), "`mode`"),
        (json!({"paths": [], "worktree": "/"}), "no argument `worktree`"),
        (json!({"paths": [], "count": 9}), "a rule"),
        (json!({}), "paths"),
    ] {
        assert_mentions(&call(arguments).failure(), &["was not run", reason]);
    }
}

#[test]
fn a_script_gets_json_with_the_defaults_and_bound_values_in_its_folder() {
    let project = project();
    project.write("web/marker", "");
    project.config(
        r#"
        [programs.script]
        command = ["sh", "-c", 'ls; cat; echo "$1"', "sh", "{user}"]
        cwd = "{worktree}/web"
        stdin = "json"
        arguments = { user = { type = "string" }, size = { type = "number", default = 1.5 } }
        [roles.dev]
        programs = ["script"]
        bind.user = "{subject}"
        "#,
    );
    let answer = project.serve("dev").call_with("script", json!({"user": "other"})).text();
    assert_eq!(answer, "exit_code=0\nmarker\n{\"size\":1.5,\"user\":\"local\"}\nlocal");
}

#[test]
fn a_mistake_in_a_program_is_told_with_its_line_and_its_fix() {
    let project = project();
    for (right, wrong, facts) in [
        ("\"{paths}\", ", "\"{path}\", ", &[":5:", "would not reach", "{paths}"][..]),
        ("\"./words.sh\"", "\"{note}\"", &[":2:", "cannot choose the program"]),
        (
            "\"./words.sh\", \"{paths}\"",
            "\"bash\", \"-ec\", \"ls {paths}\"",
            &[":2:", "as code", "$1"],
        ),
        (
            "\"./words.sh\", \"{paths}\"",
            "\"uv\", \"run\", \"python3\", \"-c\", \"{paths}\"",
            &["as code"],
        ),
        ("\"integer\"", "\"int\"", &[":8:", "`count`", "`type`"]),
        ("default = 1", "default = 'one'", &[":8:", "`default`"]),
        ("[\"words\"]", "[\"word\"]", &[":11:", "did you mean `words`"]),
        ("read_only = true", "stdin = 'text'", &[":4:", "json"]),
    ] {
        project.config(&WORDS.replace(right, wrong));
        assert_mentions(project.tools_of("dev").usage_error(), facts);
    }
    let with = |command: &str| {
        let table = format!("[programs.p]\ncommand = {command}\narguments.a.type = 'string'");
        project.config(&format!("{table}\n[roles.dev]\nprograms = ['p']"));
        project.tools_of("dev")
    };
    for code in [
        "['sh', '-c', '-e', 'echo {a}']",
        "['npx', '-c', 'x {a}']",
        "['node', '--eval={a}']",
        "['env', 'A=1', '{a}']",
    ] {
        assert_mentions(with(code).usage_error(), &["as code"]);
    }
    for text in [
        "['env', 'A={a}', 'ls']",
        "['python3', '-m', 'pytest', '-c', '{a}']",
        "['sh', 'x.sh', '-c', '{a}']",
        "['npx', 'jest', '{a}']",
    ] {
        with(text).success();
    }
    project.config(&WORDS.replace("./words.sh", "absent-program"));
    let checked = project.run(&["check", "--config", "rappmcp.toml"]);
    assert_mentions(&checked.refusal(), &["rappmcp.toml:1:", "absent-program"]);
}

#[test]
fn a_changed_program_shows_in_the_lock_and_in_the_diff() {
    let project = project();
    project.config(&format!("locked = true\n{WORDS}"));
    let run = |words: &[&str]| project.run(&[words, &["--config", "rappmcp.toml"]].concat());
    run(&["lock"]).success();
    project.write("../before.json", run(&["access", "--json"]).success());
    assert_eq!(project.tools_of("dev").names(), ["words"]);
    assert_mentions(run(&["explain", "words", "--role", "dev"]).success(), &["[programs.words]"]);

    project.edit("rappmcp.toml", "n={count}", "--force={count}");
    assert_eq!(project.tools_of("dev").names(), [""; 0]);
    assert_mentions(
        &run(&["access", "--diff", "../before.json"]).refusal(),
        &["the program words"],
    );
}

#[cfg(target_os = "linux")]
#[test]
fn under_version_2_a_program_alone_may_read_its_installation() {
    let project = project();
    project.write("../tools/lib/data", "installed");
    project.script("../tools/bin/show", r#"cat "$(dirname "$0")/../lib/data""#);
    let config = "[programs.show]\ncommand = ['../tools/bin/show']\n[roles.dev]\nprograms = ['show']\nworkspace = ['run_command']";
    project.config(config);
    project.serve("dev").call("show").failure();
    project.config(&format!("version = 2\n{config}"));
    let mut client = project.serve("dev");
    assert_eq!(client.call("show").text(), "exit_code=0\ninstalled");
    client.call_with("run_command", json!({"command": "cat ../tools/lib/data"})).failure();
}

#[test]
fn placeholders_become_arguments_unless_they_would_choose_what_runs() {
    let project = project();
    project.write(
        "AGENTS.md",
        "
        ```sh
        ./words.sh test <test-file> -k '<name>'
        ./words.sh lint [files]
        ./words.sh one path/to/test_x.py::test_y
        make check FILE=<file>
        make <target>
        npm run <name>
        uv run <program>
        python -c '<text>'
        cargo publish -p <crate>
        ```
        ",
    );
    project.config(
        "version = 2\n[roles.plain]\ncommands = ['AGENTS.md']\n\
                    [roles.dev]\ncommands = [{ path = 'AGENTS.md', arguments = true }]",
    );
    assert_eq!(project.tools_of("plain").names(), [""; 0]);
    let mut client = project.serve("dev");
    let names = client.names();
    let [test, lint, one, make] = &names[..] else { panic!("{names:?}") };
    assert_eq!(client.tool(test)["inputSchema"]["required"], json!(["test_file", "name"]));
    let mut call = |name, arguments: Value| client.call_with(name, arguments);

    let ran = call(test, json!({"test_file": "a b.py", "name": "x; y"})).text();
    assert_eq!(ran, "exit_code=0\n[test][a b.py][-k][x; y]");
    assert_eq!(call(lint, json!({})).text(), "exit_code=0\n[lint]");
    assert_eq!(call(lint, json!({"files": ["a", "b"]})).text(), "exit_code=0\n[lint][a][b]");
    assert_eq!(call(one, json!({"path": "t.py::z"})).text(), "exit_code=0\n[one][t.py::z]");
    assert_mentions(&call(one, json!({"path": "--pdb"})).failure(), &["option"]);
    assert_mentions(
        &call(lint, json!({"args": ["a"]})).failure(),
        &["not run", "`args`", "`files`"],
    );
    assert_mentions(
        &call(make, json!({"file": "$(shell touch x)"})).failure(),
        &["not run", "`file`"],
    );
    assert_omits(&call(make, json!({"file": "src/a.c"})).failure(), &["not run"]);
}

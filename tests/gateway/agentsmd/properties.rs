//! What holds for any AGENTS.md at all.

use std::collections::HashSet;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use rappmcp::agentsmd::{Command, Options, Step, extract, generate_agentsmd, generate_mcp, parse};
use regex::Regex;
use serde_json::{Value, json};

use crate::support::{Project, Run, python};

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "\n", "\n\n", "\r", " ", "\t", "    ", "```", "```sh\n", "~~~", "`", "# ", "## Test\n", "- ", "> ",
    "|", "\n|-|-|\n", "<!--", "$ ", "\\", "\\\n", "'", "\"", " && ", " #", "cd ", "..", "/", "./", "=",
    "export ", "A=", "make ", "npm run ", "uv run ", "python -m ", "yarn workspace ", "-p ", "--", "test",
    "a", "1", "<", ">", "[", "{", "}", ".", ",", ":", "never ", "do not run", " directly", "❌", "é", "\0",
];

#[rustfmt::skip]
const PYTHON_PIECES: &[&str] = &[
    "\"", "\"\"\"", "'''", "\\", "\\\"", "\\N{", "\\x", "{", "}", ")", "],", "#", " ", "\u{2028}", "\u{202e}",
    "\u{1f600}", "__import__(\"os\")", "+ exit() +", "coding: utf-7", "SERVER = \"\"",
    "COMMANDS: list[Command] = []",
];

/// Prints each server's data, after checking that the data is all that differs between them.
const READ_SERVERS: &str = r#"
import ast, json, sys

def plain(node):
    if isinstance(node, ast.List):
        return [plain(item) for item in node.elts]
    if isinstance(node, ast.Call):
        fields = {word.arg: plain(word.value) for word in node.keywords}
        if node.func.id == "Command":
            return fields
        assert node.func.id == "Step"
        return dict(fields, argv=plain(*node.args), env=list(fields["env"].items()))
    return ast.literal_eval(node)

logic, found = set(), []
for source in json.load(open(sys.argv[1], encoding="utf-8")):
    tree = ast.parse(source.encode())
    server, commands = [n for n in tree.body if isinstance(n, (ast.Assign, ast.AnnAssign))][:2]
    found.append({"server": plain(server.value), "commands": plain(commands.value)})
    server.value = commands.value = ast.Constant(None)
    logic.add(ast.dump(tree))
assert len(logic) == 1
print(json.dumps(found))
"#;

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn text_of(pieces: &'static [&str], most: usize) -> impl Strategy<Value = String> {
    let piece = prop_oneof![
        9 => select(pieces).prop_map(str::to_owned),
        1 => any::<char>().prop_map(String::from),
    ];
    prop::collection::vec(piece, 0..most).prop_map(|pieces| pieces.concat())
}

/// Commands that differ so little that their names clash.
fn similar_commands() -> impl Strategy<Value = String> {
    let runner = select(&["make", "just", "npm run", "A=1 make", "A=2 make", "cd a && make"][..]);
    let target = select(&["test", "a", "a-test", "a:test", "A", "1", "é", "test_a", "test -a"][..]);
    let heading = select(&["", "## Test\n", "## Type check\n"][..]);
    let line = (heading, runner, target, select(&[0, 90][..]))
        .prop_map(|(h, runner, target, n)| format!("{h}`{runner} {}{target}`\n", "x".repeat(n)));
    prop::collection::vec(line, 1..30).prop_map(|lines| lines.concat())
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn no_input_panics_and_every_tool_stays_in_its_folder(
        opening in select(&["", "```\n", "```\nmake ", "`make "][..]),
        text in text_of(PIECES, 40),
        strict: bool,
    ) {
        let text = format!("{opening}{text}");
        let mut options = Options::default();
        options.strict = strict;
        options.include = text.lines().map(str::to_owned).collect();
        let found = extract(&parse(&text), &options);
        for step in found.commands.iter().flat_map(|command| &command.steps) {
            prop_assert!(!step.argv.is_empty() && !step.argv.concat().contains('\0'));
            prop_assert!(!step.cwd.starts_with('/') && step.cwd.split('/').all(|part| part != ".."));
        }
        let manifest = json!([{"name": text, "description": text}]).to_string();
        prop_assert_eq!(generate_agentsmd(&manifest, &text).unwrap().tools, 1);
    }
}

#[test]
fn names_are_valid_and_unique() {
    let valid = Regex::new("^[A-Za-z0-9_-]{1,64}$").unwrap();
    proptest!(seeded(200), |(similar in similar_commands(), noise in text_of(PIECES, 20))| {
        let found = extract(&parse(&format!("{similar}\n```\nmake {noise}")), &Options::default());
        let names: HashSet<_> = found.commands.iter().map(|command| &command.name).collect();
        prop_assert!(!names.is_empty());
        prop_assert_eq!(names.len(), found.commands.len());
        prop_assert!(names.iter().all(|name| valid.is_match(name)), "{:?}", names);
    });
}

#[test]
fn no_text_becomes_code_in_the_generated_server() {
    let mut runner = TestRunner::new(seeded(0));
    let hostile = text_of(PYTHON_PIECES, 8);
    let mut next = || hostile.new_tree(&mut runner).unwrap().current();
    let (mut sources, mut expected, mut tools) = (Vec::new(), Vec::new(), 0);
    for _ in 0..100 {
        let [heading, comment, server] = [next(), next(), next()];
        let [folder, value, word] =
            [next(), next(), next()].map(|text| text.replace('\'', r"'\''"));
        let markdown = format!(
            "# {heading}\n```\nmake a\nmake b # {comment}\ncd 'd{folder}' && V='{value}' make c '{word}'"
        );
        let commands = extract(&parse(&markdown), &Options::default()).commands;
        tools += commands.len();
        sources.push(generate_mcp(&commands, &server));
        let step = |it: &Step| json!({"argv": it.argv, "cwd": it.cwd, "env": it.env});
        let command = |it: &Command| {
            let steps: Value = it.steps.iter().map(step).collect();
            json!({"name": it.name, "description": it.description, "text": it.text, "steps": steps})
        };
        let commands: Value = commands.iter().map(command).collect();
        expected.push(json!({"server": server, "commands": commands}));
    }
    assert!(tools > 220, "too few of the hostile commands became tools: {tools}");
    let project = Project::new();
    project.write_bytes("servers.json", json!(sources).to_string());
    let read = Run::of(project.command(python()).args(["-c", READ_SERVERS, "servers.json"]));
    assert_eq!(serde_json::from_str::<Vec<Value>>(read.success()).unwrap(), expected);
}

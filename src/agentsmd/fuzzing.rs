//! Any file's commands stay in its folder and need no shell, and no text breaks what is generated.

use std::collections::HashSet;

use pulldown_cmark::{Event, Parser, Tag};
use serde_json::json;

use super::{Command, Options, extract, generate_agentsmd, generate_mcp, parse};
use crate::sys::fuzzing::Check;
use crate::sys::text::steers_display;

impl Check {
    /// The first byte's bits are the options.
    pub(crate) fn agentsmd(bytes: &[u8]) {
        let Some((switches, bytes)) = bytes.split_first() else { return };
        let (text, is_on) = (String::from_utf8_lossy(bytes), |bit: u8| switches >> bit & 1 == 1);
        let lines = text.split(['\n', '`']).take(if is_on(3) { 16 } else { 0 });
        let mut options = Options {
            strict: is_on(0),
            launchers_only: is_on(1),
            arguments: is_on(2),
            include: lines.map(str::to_owned).collect(),
            ..Options::default()
        };
        let document = parse(&text);
        let commands = extract(&document, &options).commands;
        let mut names = HashSet::new();
        for command in &commands {
            assert!(is_name(&command.name) && names.insert(&command.name), "{command:?}");
            assert!((1..=text.split(['\n', '\r']).count()).contains(&command.line), "{command:?}");
            check_steps(command);
        }
        if let Some(first) = commands.first().filter(|_| is_on(4)) {
            options.exclude.push(first.name.clone());
            let left = extract(&document, &options).commands;
            assert!(left.iter().all(|it| commands[1..].contains(it)), "{left:?}");
            let server = generate_mcp(&commands, "name");
            assert!(server.chars().all(|it| matches!(it, ' '..='~' | '\n' | '\r')));
        }
        if is_on(5) {
            check_section(&text);
        }
    }
}

fn is_name(name: &str) -> bool {
    (1..=64).contains(&name.len())
        && name.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-".contains(&it))
}

fn check_steps(command: &Command) {
    let is_unquoted = !command.text.contains(['\'', '"', '\\']) && command.blanks.is_empty();
    assert!(!command.steps.is_empty() && !command.text.contains(steers_display), "{command:?}");
    for step in &command.steps {
        let words = step.argv.concat();
        assert!(!step.argv.is_empty() && !words.contains(['\0', '\n']), "{command:?}");
        assert!(
            !(is_unquoted && words.contains(['|', ';', '<', '>', '`', '*', '('])),
            "{command:?}"
        );
        assert!(
            !step.cwd.starts_with('/') && step.cwd.split(['/', '\\']).all(|it| it != ".."),
            "{command:?}"
        );
        for mark in command.blanks.iter().map(|it| format!("{{{}}}", it.name)) {
            assert!(!step.argv[0].contains(&mark) && !step.cwd.contains(&mark), "{command:?}");
        }
    }
}

/// A tool's description adds no heading to the section, and hides none.
fn check_section(description: &str) {
    let manifest = json!([{ "name": "first", "description": description }, { "name": "second" }]);
    let markdown = generate_agentsmd(&manifest.to_string(), "Tools").unwrap().markdown;
    let (mut depth, mut headings) = (0, Vec::new());
    for event in Parser::new(&markdown) {
        if let (0, Event::Start(Tag::Heading { level, .. })) = (depth, &event) {
            headings.push(*level as usize);
        }
        depth +=
            i32::from(matches!(event, Event::Start(_))) - i32::from(matches!(event, Event::End(_)));
    }
    assert_eq!(headings, [2, 3, 3], "{markdown}");
}

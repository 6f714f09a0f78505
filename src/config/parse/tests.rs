use std::path::Path;

use proptest::prelude::*;
use proptest::sample::Index;

use super::{MAX_PROBLEMS, parse};
use crate::config::problem::Report;
use crate::sys::properties::{edited, seeded, text_of};

/// Each line of a good config, and a mistake that can stand in its place.
const LINES: &[(&str, &str)] = &[
    ("concurrency = 4", "concurrency = -4"),
    ("sandbox = 'off'", "sandbox = 'of'"),
    ("[roles.a]", ""),
    ("folders = ['x', { path = 'y' }]", "folders = ['x', { path = 'y', recursive = 3 }]"),
    ("timeout = '30s'", "timeout = 'soon'"),
    ("tools = ['é*']", "tools = ['[']"),
    ("timeouts.test = 5", "timeouts.test = 0"),
    ("[[roles.a.rules]]", ""),
    ("tool = 'x'", "tool = 1"),
    ("require = 'true'", ""),
    ("[[roles.a.rules]]", ""),
    ("tool = 'y'", ""),
    ("require = 'true'", "require = 2"),
    ("[roles.b]", ""),
    ("rate = '1/s'", "rat = '1/s'"),
    ("env = { A = 'b' }", "env = { A = [] }"),
    ("[tenants.t]", ""),
    ("roles = ['a']", "roles = 'a'"),
    ("override.a = { memory = 1 }", "override.a = { memory = 'lots' }"),
];

const PIECES: &[&str] = &["\n", "[", "]", "{", "}", "=", ".", ",", "'", "\"", "\\", "#", "a", "é"];

/// Whether anything is left of the file, and the line of each problem.
fn read(text: &str) -> (bool, Vec<Option<usize>>) {
    let mut report = Report::new(Path::new("rappmcp.toml"), text);
    let file = parse(text, &mut report);
    let problems = report.finish(()).err().map(|problems| problems.0).unwrap_or_default();
    (file.is_some(), problems.iter().map(|problem| problem.line).collect())
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn each_mistake_is_reported_once_on_its_own_line(
        spoilt in prop::collection::vec(prop::bool::weighted(0.3), LINES.len()),
        is_crlf: bool,
    ) {
        let (mut text, mut expected) = (String::new(), Vec::new());
        for (index, ((good, bad), is_spoilt)) in LINES.iter().zip(spoilt).enumerate() {
            let is_bad = is_spoilt && !bad.is_empty();
            text += if is_bad { bad } else { good };
            text += if is_crlf { "\r\n" } else { "\n" };
            expected.extend(is_bad.then_some(Some(index + 1)));
        }
        prop_assert_eq!(read(&text), (true, expected), "{}", text);
    }

    #[test]
    fn a_damaged_config_loads_or_names_lines_that_it_has(
        at: Index,
        removed in 0..12_usize,
        insert in text_of(PIECES, 3),
    ) {
        let good: Vec<&str> = LINES.iter().map(|(good, _)| *good).collect();
        let text = edited(&good.join("\n"), at, removed, &insert);
        let (is_left, lines) = read(&text);
        prop_assert!(is_left || !lines.is_empty(), "{}", text);
        let all = 1..=text.split('\n').count();
        prop_assert!(lines.iter().all(|line| line.is_some_and(|it| all.contains(&it))), "{}", text);
    }
}

#[test]
fn the_retries_are_bounded() {
    for mistakes in [0, MAX_PROBLEMS - 1, 10 * MAX_PROBLEMS] {
        let text: String = (0..mistakes).map(|number| format!("roles.r{number} = 1\n")).collect();
        assert_eq!(read(&text).1.len(), mistakes.min(MAX_PROBLEMS));
    }
}

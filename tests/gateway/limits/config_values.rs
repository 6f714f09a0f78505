//! The size of what a config holds or names, under a memory cap.

use std::fs;

use crate::support::memory_cap::*;
use crate::support::{Agent, Project, Run, assert_mentions};

fn load(project: &Project, settings: &str) -> Run {
    project.config(&format!("[roles.dev]\nworkspace = ['read_file']\n{settings}"));
    Run::of(capped(project, &["tools", "--json"]).args(DEV))
}

fn list(count: usize, item: fn(usize) -> String) -> String {
    format!("{:?}", Vec::from_iter((0..count).map(item)))
}

fn hosts(count: usize) -> String {
    list(count, |number| format!("h{number}.test"))
}

fn allowing(rules: String) -> String {
    format!("secrets.KEY = {{ hosts = ['a.test'], allow = {rules} }}")
}

/// The far sizes are as far as a config of 1 MiB allows.
#[test]
fn lists_and_patterns_load_at_their_limit_and_a_longer_one_is_named_briefly() {
    type Setting = fn(usize) -> String;
    let cases: [(Setting, usize, usize, &str); 6] = [
        (|n| format!("hide = ['{}']", "x".repeat(n)), 4096, 1_000_000, "4096 bytes"),
        (|n| format!("network = {}", hosts(n)), 1000, 50_000, "1000 entries"),
        (|n| format!("secrets.KEY.hosts = {}", hosts(n)), 1000, 50_000, "1000 entries"),
        (|n| allowing(list(n, |it| format!("GET /{it}"))), 1000, 50_000, "1000 entries"),
        (|n| allowing(format!("['GET {}']", padded("/", n))), 1024, 1_000_000, "1024 bytes"),
        (
            |n| format!("network = ['{}']", padded(&"abcdefghi.".repeat((n - 1) / 10), n)),
            253,
            1_000_000,
            "host",
        ),
    ];
    let project = Project::new().with_env("KEY", "a-value-to-keep");
    for (setting, limit, far, fact) in cases {
        assert_eq!(load(&project, &setting(limit)).names(), ["read_file"]);
        for size in [limit + 1, far] {
            let refused = load(&project, &setting(size));
            let message = refused.usage_error();
            assert!(message.len() < 1000, "{} bytes: {message:.600}", message.len());
            assert_mentions(message, &["rappmcp.toml:3", fact]);
        }
    }
}

#[test]
fn a_values_file_may_be_64_kib() {
    let project = Project::new();
    project.agent("agents", Agent::new("Size", "return len(os.environ['VALUE'])"));
    project.dev_role("env.VALUE = { file = '../config/value' }");
    let assert_refused = || {
        let run = Run::of(capped(&project, &["serve"]).args(DEV));
        assert_mentions(run.usage_error(), &["`VALUE`", "limit of 64.0 KiB"]);
    };
    project.write_bytes("../config/value", padded("", (64 << 10) + 1));
    assert_refused();

    project.write_bytes("../config/value", padded("", 64 << 10));
    let mut client = serve(&project, &DEV);
    assert_eq!(client.call("Size").text(), "65536");
    sparse(&project, "../config/value");
    client.await_log(&["limit of 64.0 KiB"]);
    assert_eq!(client.call("Size").text(), "65536");
    assert_refused();
}

#[test]
fn a_pattern_of_redact_may_compile_to_1_mib() {
    let project = Project::new();
    let redacting = |pattern| load(&project, &format!("redact = [{{ pattern = '{pattern}' }}]"));
    assert_eq!(redacting("k{30000}").names(), ["read_file"]);
    for pattern in ["k{40000}", "((k{1000}){1000}){1000}"] {
        assert_mentions(redacting(pattern).usage_error(), &["`redact`", "limit of 1048576"]);
    }
}

#[test]
fn a_trust_record_may_be_64_kib() {
    let project = Project::new();
    project.config("[roles.dev]\nworkspace = ['read_file']");
    project.run(&["trust"]).success();
    let files = walkdir::WalkDir::new(project.path("../")).into_iter().flatten();
    let record = files.map(|it| it.into_path()).find(|it| it.extension() == Some("json".as_ref()));
    let record = record.unwrap();
    let text = fs::read_to_string(&record).unwrap();
    let spaced = |size: usize| fs::write(&record, text.clone() + &" ".repeat(size - text.len()));
    let found = || Run::of(&mut capped(&project, &["tools", "--json", "--role", "dev"]));

    spaced(64 << 10).unwrap();
    assert_eq!(found().names(), ["read_file"]);
    spaced((64 << 10) + 1).unwrap();
    assert_mentions(found().usage_error(), &["rappmcp trust"]);
    fs::File::options().write(true).open(&record).unwrap().set_len(FAR as u64).unwrap();
    assert_mentions(found().usage_error(), &["rappmcp trust"]);
}

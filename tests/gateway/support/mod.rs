//! What every topic shares: a scratch project, agents to put in it and a client to call them.

mod agent;
mod checkout;
mod client;
pub mod holding;
pub mod http;
pub mod issuer;
pub mod kernel;
pub mod manual;
pub mod memory_cap;
mod orchestrator;
#[cfg(target_os = "linux")]
pub mod processes;
mod project;
#[cfg(unix)]
pub mod released;
mod reply;
mod run;
#[cfg(unix)]
pub mod secrets;
#[cfg(target_os = "linux")]
pub mod snippets;
#[cfg(unix)]
mod special_files;
pub mod tenants;
#[cfg(target_os = "linux")]
pub mod terminal;
pub mod token_command;
#[cfg(unix)]
pub mod upstream;
#[cfg(unix)]
pub mod wingman;

use std::thread;
use std::time::{Duration, Instant};

pub use agent::Agent;
pub use client::{Client, Era};
pub use orchestrator::Orchestrator;
pub use project::{Project, python};
pub use run::Run;

/// How long to wait for something that should happen. Only a failing test waits it out.
pub const PATIENCE: Duration = Duration::from_secs(45);

const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Stretches the deadlines that a test needs its tool to meet, on an emulated machine.
pub fn slowness() -> u32 {
    std::env::var("RAPPMCP_TEST_SLOWNESS").map_or(1, |it| it.parse().unwrap())
}

#[track_caller]
pub fn eventually(what: &str, holds: impl FnMut() -> bool) {
    within(PATIENCE, what, holds);
}

#[track_caller]
pub fn within(limit: Duration, what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + limit;
    while !holds() {
        assert!(Instant::now() < deadline, "not within {limit:?}: {what}");
        thread::sleep(POLL_INTERVAL);
    }
}

#[track_caller]
pub fn assert_mentions(text: &str, facts: &[&str]) {
    for fact in facts {
        assert!(text.contains(fact), "{fact:?} is missing from:\n{text}");
    }
}

#[track_caller]
pub fn assert_omits(text: &str, secrets: &[&str]) {
    for secret in secrets {
        assert!(!text.contains(secret), "{secret:?} appears in:\n{text}");
    }
}

/// Requires `number` to stand alone in `text`, so that digits in a scratch path cannot match.
#[track_caller]
pub fn assert_mentions_number(text: &str, number: u32) {
    let alone = regex::Regex::new(&format!(r"\b{number}(\b|s\b)")).unwrap();
    assert!(alone.is_match(text), "{number} is missing from:\n{text}");
}

/// Runs `test` with forked workers and with started interpreters, side by side.
pub fn in_both_modes(test: impl Fn(Project) + Sync) {
    side_by_side(["forked", "started"], |mode| match mode {
        "forked" => test(Project::new()),
        _ => test(Project::new().with_env("RAPPMCP_SPAWN", "1")),
    });
}

/// Runs `test` for the handshake protocol and for 2026-07-28, side by side.
pub fn in_both_eras(test: impl Fn(Project) + Sync) {
    side_by_side([Era::Legacy, Era::Modern], |era| {
        test(Project::new().with_era(era));
    });
}

/// Each thread bears its case's name, so that a panic says which one failed.
fn side_by_side<Case: std::fmt::Debug + Send>(cases: [Case; 2], test: impl Fn(Case) + Sync) {
    thread::scope(|scope| {
        for case in cases {
            thread::Builder::new()
                .name(format!("{case:?}"))
                .spawn_scoped(scope, || test(case))
                .unwrap();
        }
    });
}

/// Strips the indentation that a multi-line literal takes from the Rust around it.
pub fn dedent(text: &str) -> String {
    let text = text.strip_prefix('\n').unwrap_or(text);
    let margin = text
        .lines()
        .filter(|line| !line.trim().is_empty())
        .map(|line| line.len() - line.trim_start().len())
        .min()
        .unwrap_or(0);
    text.trim_end().lines().map(|line| format!("{}\n", line.get(margin..).unwrap_or(""))).collect()
}

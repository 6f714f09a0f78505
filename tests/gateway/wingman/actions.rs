//! The Wingman agent's actions, and how it finds and waits for the CLI.

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::support::assert_mentions;
use crate::support::wingman::{TOOL, Wingman, act, press, say};

#[test]
fn each_action_gives_the_cli_its_arguments() {
    let mut wingman = Wingman::start();
    wingman.asks(json!({"prompt": "Which colour?", "options": [{"label": "Red"}]}));
    let text = "--help; $(echo café) 'x'";
    for (arguments, expected) in [
        (json!({"action": "bots"}), "bots".to_owned()),
        (act("read"), "read|--last|10|b1".into()),
        (json!({"action": "read", "bot": "My Bot", "last": 3}), "read|--last|3|My Bot".into()),
        (say("send", text), format!("send|--timeout|45|b1|--|{text}")),
        (say("answer", "1"), "answer|--timeout|45|--entry|q1|b1|--|1".into()),
        (say("computer_type", text), format!("computer|b1|type|--|{text}")),
        (say("computer_paste", text), format!("computer|b1|paste|--|{text}")),
        (press("return"), "computer|b1|key|return".into()),
        (
            json!({"action": "computer_click", "bot": "b1", "x": 0, "y": 7}),
            "computer|b1|click|0|7".into(),
        ),
    ] {
        assert_eq!(wingman.allows(arguments), expected);
    }
    for verb in ["look", "wake", "open", "control", "watch", "skip", "done"] {
        assert_eq!(wingman.allows(act(&format!("computer_{verb}"))), format!("computer|b1|{verb}"));
    }
    wingman.refuses(json!({"action": "read"}), "`bot`");
    wingman.refuses(act("send"), "`text`");
    wingman.refuses(act("computer_click"), "`x`");
    wingman.refuses(say("send", &"long ".repeat(4001)), "20000");
}

#[test]
fn other_actions_and_option_like_names_are_refused_even_without_validation() {
    let mut wingman = Wingman::with("validate = false", Some("cli/wingman-cli"));
    for action in ["login", "authorize", "update", "reset", "pay", "computer_reset"] {
        wingman.refuses(act(action), "`action` must be one of");
    }
    for bot in ["-x", "--json", " --help"] {
        wingman.refuses(json!({"action": "read", "bot": bot}), "begins with `-`");
    }
    wingman.refuses(json!({"action": "answer", "bot": "b1", "text": "1", "entry": "-e"}), "`-`");
    wingman.refuses(press("--help"), "begins with `-`");
    assert_eq!(wingman.allows(json!({"action": "read", "bot": "a-x"})), "read|--last|10|a-x");
}

#[test]
fn a_snapshot_never_replaces_a_file() {
    let mut wingman = Wingman::start();
    let snapshot = |file| json!({"action": "computer_snapshot", "bot": "b1", "file": file});
    wingman.project.write("old.png", "kept");
    symlink("nowhere", wingman.project.path("link.png")).unwrap();
    wingman.refuses(snapshot("old.png"), "already exists");
    wingman.refuses(snapshot("link.png"), "already exists");
    wingman.refuses(snapshot("new.txt"), ".png");
    let expected = format!("computer|b1|snapshot|{}", wingman.project.path("-new.png").display());
    assert_eq!(wingman.allows(snapshot("-new.png")), expected);
    assert!(wingman.allows(act("computer_snapshot")).ends_with(".png"));
}

#[test]
fn exit_codes_are_explained() {
    let mut wingman = Wingman::start();
    for (code, meaning) in [(1, "refused"), (2, "bad usage"), (3, "not running"), (9, "exit 9")] {
        wingman.will_end(&format!("echo the cause >&2; exit {code}"));
        for arguments in [act("computer_look"), say("send", "Hello there")] {
            let failure = wingman.client.call_with(TOOL, arguments).failure();
            assert_mentions(&failure, &[meaning, "the cause"]);
        }
    }
    wingman.will_end("exit 4");
    wingman.asks(json!({"prompt": "Which colour?", "options": [{"label": "Red"}]}));
    for action in ["send", "answer"] {
        let reply = wingman.client.call_with(TOOL, say(action, "Red")).text();
        assert_mentions(&reply, &["still working", "Do not send it again"]);
    }
}

#[test]
fn a_send_that_hangs_is_answered_inside_the_deadline() {
    let mut wingman = Wingman::with("timeout = 5", Some("cli/wingman-cli"));
    wingman.will_end("exec sleep 60");
    let reply = wingman.client.call_with(TOOL, say("send", "Hello there")).text();
    assert_mentions(&reply, &["still working", "Do not send it again"]);
    let wait: u32 = wingman.received()[0].split('|').nth(2).unwrap().parse().unwrap();
    assert!((1..5).contains(&wait), "{wait}");
}

#[test]
fn a_wrong_wingman_cli_is_named() {
    let mut wingman = Wingman::with("", Some("gone/wingman-cli"));
    wingman.refuses(act("read"), "WINGMAN_CLI is");
    wingman.project.write("gone/wingman-cli", "not a program");
    wingman.refuses(act("read"), "cannot run");
    wingman.install("gone/wingman-cli");
    wingman.allows(act("read"));
}

/// Not on a Mac, where the search could find and drive the real app.
#[cfg(target_os = "linux")]
#[test]
fn the_app_is_preferred_to_the_newest_build_and_its_absence_is_named() {
    let mut wingman = Wingman::with("", None);
    wingman.refuses(act("read"), "Wingman is not installed");
    let build = |name| format!("../home/Library/Developer/Wingman/{name}/wingman-cli");
    for name in ["a", "newest", "z"] {
        wingman.install(&build(name));
    }
    for name in ["a", "z"] {
        let file = std::fs::File::open(wingman.project.path(&build(name))).unwrap();
        file.set_modified(std::time::UNIX_EPOCH).unwrap();
    }
    assert_mentions(&wingman.client.call_with(TOOL, act("read")).text(), &["/newest/"]);
    wingman.install("../home/Applications/Wingman.app/Contents/MacOS/wingman-cli");
    assert_mentions(&wingman.client.call_with(TOOL, act("read")).text(), &["Wingman.app"]);
}

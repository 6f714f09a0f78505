//! `rappmcp log` says what an agent did, and what was refused.

use std::fs::File;
use std::io::Write;

use serde_json::{Value, json};

use crate::support::{Project, Run, assert_mentions, assert_omits, eventually};

const TRAIL: &str = "../cache/audit.jsonl";

fn line(id: u32, time: &str, changes: Value) -> String {
    let mut line = json!({
        "v": 1, "time": format!("{time}.000Z"), "event": "end", "call_id": id.to_string(), "tenant": "default",
        "role": "dev", "subject": "bot", "tool": "Echo", "outcome": "ok", "duration_ms": 10,
    });
    line.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    format!("{line}\n")
}

fn log(project: &Project, more: &[&str]) -> Run {
    project.run(&[&["log", "--audit", TRAIL], more].concat())
}

fn ids(project: &Project, more: &[&str]) -> String {
    let run = log(project, &[more, &["--json"]].concat());
    run.success()
        .lines()
        .map(|it| {
            serde_json::from_str::<Value>(it).unwrap()["call_id"].to_string().replace('"', "")
        })
        .collect()
}

#[cfg(target_os = "linux")]
#[test]
fn each_refusal_has_its_reason_and_the_setting_behind_it() {
    use crate::support::Agent;

    let project = Project::new();
    project.write(".env", "KEY=1");
    project.write("../home/private.txt", "x");
    let settings = format!(
        "deny = ['Wipe']\nworkspace = ['read_file']\nhide = ['.env']\n\
         [[roles.dev.rules]]\ntool = 'Echo'\nrequire = 'args.text != \"no\"'\n[audit]\npath = '{TRAIL}'"
    );
    let agents = [
        Agent::echo(),
        Agent::named("Wipe"),
        Agent::new("Open", "return open(args['path']).read()"),
    ];
    let mut client = project.serve_dev(&settings, agents);
    let private = project.path("../home/private.txt");
    for (tool, arguments) in [
        ("Echo", json!({"text": "yes"})),
        ("Echo", json!({"text": "no"})),
        ("Wipe", json!({})),
        ("read_file", json!({"path": ".env"})),
        ("read_file", json!({"path": "absent"})),
        ("Open", json!({ "path": private })),
    ] {
        client.call_with(tool, arguments);
    }
    let log = |more: &[&str]| {
        project.run(&[&["log", "--config", "rappmcp.toml"], more].concat()).success().to_owned()
    };
    assert_eq!(log(&[]).lines().count(), 7);
    let refused = log(&["--refused"]);
    let [header, rule, denied, hidden, sandbox] = refused.lines().collect::<Vec<_>>()[..] else {
        panic!("{refused}")
    };
    assert_mentions(header, &["SUBJECT", "WHY"]);
    assert_mentions(rule, &["Echo", "denied", "args.text !=", "[`rules`, line 8]"]);
    assert_mentions(denied, &["Wipe", "hidden", "[`deny`, line 3]"]);
    assert_mentions(hidden, &["read_file", "blocked", "[`hide`]"]);
    assert_mentions(sandbox, &["Open", "blocked", "private.txt", "[`read`]"]);
    assert_mentions(
        &log(&["--json", "-n", "1"]),
        &[&format!(
            r#""worktree":"{}""#,
            project.path(".").parent().unwrap().join("work").display()
        )],
    );
}

#[test]
fn filters_combine_and_lines_need_not_be_in_order() {
    let project = Project::new();
    project.write_bytes(
        TRAIL,
        [
            line(1, "2020-01-03T10:00:00", json!({"role": "ops", "tool": "git_log"})),
            line(
                2,
                "2020-01-01T10:00:00",
                json!({"subject": "auth0|[7]", "method": "prompts/get"}),
            ),
            line(3, "2020-01-02T10:00:00", json!({"event": "start", "outcome": null})),
            line(
                4,
                "2020-01-02T11:00:00",
                json!({"event": "refused", "outcome": "denied", "duration_ms": null}),
            ),
            line(5, "2020-01-02T12:00:00", json!({"event": "start", "outcome": null})),
            line(
                3,
                "2020-01-02T13:00:00",
                json!({"blocked": ["a.example:443"], "duration_ms": 30}),
            ),
            line(
                6,
                "2020-01-02T14:00:00",
                json!({"event": "refused", "outcome": "approval_asked"}),
            ),
        ]
        .concat(),
    );
    for (filter, expected) in [
        (&[][..], "124365"),
        (&["--since", "2020-01-02"], "14365"),
        (&["--since", "2020-01-02 12:30"], "136"),
        (&["--since", "2020-01-03T10:00:00Z"], "1"),
        (&["--since", "1d"], ""),
        (&["--role", "ops", "--tool", "git_*"], "1"),
        (&["--role", "default/ops"], "1"),
        (&["--tool", "prompts/*"], "2"),
        (&["--subject", "auth0|[7]"], "2"),
        (&["--refused"], "43"),
        (&["--refused", "--last", "1"], "3"),
    ] {
        assert_eq!(ids(&project, filter), expected, "{filter:?}");
    }
    assert_mentions(project.run(&["log", "--audit", "audit.jsonl.2.gz"]).usage_error(), &["zcat"]);
    let summary: Value =
        serde_json::from_str(log(&project, &["--summary", "--json"]).success()).unwrap();
    assert_eq!(
        ["calls", "refused", "failed", "mean_ms", "slowest_ms"].map(|it| &summary[0][it]),
        [3, 2, 0, 20, 30]
    );
    assert_mentions(log(&project, &["--summary"]).success(), &["git_log", "SLOWEST", "all"]);
    assert_mentions(log(&project, &["--since", "lately"]).usage_error(), &["2h"]);
    assert_mentions(project.run(&["log"]).usage_error(), &["[audit]", "--audit"]);
}

#[test]
fn a_damaged_line_is_skipped_and_counted_and_no_text_steers_the_terminal() {
    let project = Project::new();
    let good = |id| {
        line(
            id,
            "2020-01-01T10:00:00",
            json!({"tool": "a\u{1b}[2J\nb\u{202e}", "reason": "\u{9b}c\r"}),
        )
    };
    let last = good(3);
    let parts: [&[u8]; 10] = [
        b"\xef\xbb\xbf",
        &good(1).replace('\n', "\r\n").into_bytes(),
        &good(8).into_bytes()[..70],
        b"\n\xff\xfe\0\n[]\n\n   \n",
        &line(9, "2020-01-01T10:00:00", json!({"v": 2})).into_bytes(),
        &good(7).replace(".000Z", ".000+02:00").into_bytes(),
        &vec![b'x'; 40 << 20],
        b"\n      ",
        &good(2).into_bytes(),
        last.trim_end().as_bytes(),
    ];
    project.write_bytes(TRAIL, parts.concat());
    assert_eq!(ids(&project, &[]), "123");
    for form in [&[][..], &["--summary"], &["--json"]] {
        let run = log(&project, form);
        assert_mentions(&run.stderr, &["Skipped 6 damaged lines"]);
        assert_omits(run.success(), &["\u{1b}", "\u{202e}", "\u{9b}", "\r", "\nb"]);
    }
}

#[test]
fn following_goes_on_through_half_written_lines_and_rotation() {
    let project = Project::new();
    let entry = |id| line(id, "2020-01-01T10:00:00", json!({ "tool": format!("tool{id}") }));
    project.write_bytes(TRAIL, entry(1));
    let mut follow = project.rappmcp(&["log", "--audit", TRAIL, "--follow"]);
    let printed = File::create(project.path("../cache/out")).unwrap();
    let mut follow = follow.stdout(printed.try_clone().unwrap()).stderr(printed).spawn().unwrap();
    let outcome = std::panic::catch_unwind(|| {
        let shows = |tool| eventually(tool, || project.read("../cache/out").contains(tool));
        let append = |text: &str| {
            File::options()
                .append(true)
                .create(true)
                .open(project.path(TRAIL))
                .unwrap()
                .write_all(text.as_bytes())
                .unwrap()
        };
        append(&(entry(2) + &entry(3)[..50]));
        shows("tool2");
        append(&entry(3)[50..]);
        std::fs::rename(project.path(TRAIL), project.path("../cache/old")).unwrap();
        append(&entry(4));
        shows("tool4");
    });
    follow.kill().and_then(|()| follow.wait()).unwrap();
    outcome.unwrap();
    assert_eq!(project.read("../cache/out").lines().count(), 5, "{}", project.read("../cache/out"));
}

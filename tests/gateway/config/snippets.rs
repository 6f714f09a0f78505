//! An error shows its line of the config, with carets under the culprit and no secret.

use crate::support::{Project, assert_mentions, assert_omits};

const CHECK: [&str; 3] = ["check", "--config", "rappmcp.toml"];

/// The two lines beneath the first error, which a start and `check` must agree on.
#[track_caller]
fn snippet(project: &Project, config: &str) -> [String; 2] {
    project.write_bytes("rappmcp.toml", config);
    let printed = project.tools_of("dev").usage_error().to_owned();
    let lines: Vec<_> = printed.lines().skip(1).take(2).map(str::to_owned).collect();
    assert_mentions(&project.run(&CHECK).refusal(), &[&format!("\n{}\n", lines.join("\n"))]);
    lines.try_into().unwrap_or_else(|_| panic!("no snippet in:\n{printed}"))
}

/// Each case is a line of the role `dev`, how it is shown, and what stands beneath it.
#[track_caller]
fn assert_shown(cases: &[[&str; 3]]) {
    let project = Project::new();
    for [line, shown, carets] in cases {
        for newline in ["\n", "\r\n"] {
            let config = format!("[roles.dev]\n{line}\n").replace('\n', newline);
            let expected = [format!("  2 | {shown}"), format!("    | {carets}")];
            assert_eq!(snippet(&project, &config), expected, "{config:?}");
        }
    }
}

#[test]
#[rustfmt::skip]
fn the_carets_stand_under_the_culprit() {
    assert_shown(&[
        ["timeout = 'soon'",
         "timeout = 'soon'",
         "          ^^^^^^"],
        ["\tread = ['日本語',\t'{é}']",
         "    read = ['日本語',    '{é}']",
         "                         ^^^^^"],
        ["folders = ['設定']",
         "folders = ['設定']",
         "           ^^^^^^"],
        ["read = ['a\u{202e}b\u{9b}']",
         "read = ['a\u{fffd}b\u{fffd}']",
         "        ^^^^^^"],
        ["timeout = [\n1]",
         "timeout = [",
         "          ^"],
        ["timeout =",
         "timeout =",
         "         ^"],
    ]);
}

#[test]
#[rustfmt::skip]
fn what_may_be_secret_is_masked() {
    assert_shown(&[
        ["env = { KEY = 'hunter2', PIN = 1234, B = [] }",
         "env = { KEY = ***, PIN = ***, B = [] }",
         "                                  ^^"],
        ["bind = { path = 'hunter2 {tenat}' }",
         "bind = { path = *** }",
         "                ^^^"],
        ["chat_url = 'me:hunter2'",
         "chat_url = ***",
         "           ^^^"],
        ["tokn = { path = 'hunter2' }",
         "tokn = { path = *** }",
         "^^^^"],
        ["read = ['{x}', 'ghp_0123456789abcdefghij', 'redis://hunter2', 'docs'] # hunter2",
         "read = ['{x}', ***, ***, 'docs']",
         "        ^^^^^"],
        ["env = { A = 'hunter2', B = oops }",
         "env = ***",
         "      ^^^"],
        ["state = 'hunter2",
         "state = ***",
         "        ^^^"],
        ["hunter2==",
         "***",
         "^^^"],
        ["env.A = 'hunter2\u{1b}[2J'",
         "env.A = ***",
         "        ^^^"],
    ]);
}

#[test]
fn a_command_and_the_end_of_a_long_string_are_masked() {
    let project = Project::new();
    let server = "servers.a = { command = ['run', 'hunter2'], prefix = '!' }\n[roles.dev]";
    let [shown, _] = snippet(&project, server);
    assert_eq!(shown, "  1 | servers.a = { command = [***, ***], prefix = '!' }");
    let [shown, _] = snippet(&project, "[roles.dev]\nenv = { A = '''\nhunter2''', B = [] }");
    assert_eq!(shown, "  3 | ***, B = [] }");
}

#[test]
fn a_long_line_is_cut_around_the_culprit() {
    let many = "'café', ".repeat(5_000);
    let config = format!("{}[roles.dev]\nread = [{many}'{{x}}', {many}]", "\n".repeat(9));
    let [shown, carets] = snippet(&Project::new(), &config);
    assert_eq!(shown, "  11 | …afé', 'café', 'café', 'café', '{x}', 'café', 'café', 'café', 'caf…");
    assert_eq!(carets, format!("     | {}^^^^^", " ".repeat(31)));
}

#[test]
fn what_shows_only_after_loading_has_its_line_too() {
    let project = Project::new();
    project.keygen();
    for (config, expected) in [
        (
            "auth.key_file = '../config/key.pem'\n[roles.dev]\nread = ['.', '../config']",
            ["  3 | read = ['.', '../config']", "    |              ^^^^^^^^^^^"],
        ),
        (
            "audit.path = 'rappmcp.toml/a'\n[roles.dev]",
            ["  1 | audit.path = 'rappmcp.toml/a'", "    |              ^^^^^^^^^^^^^^^^"],
        ),
        (
            "[roles.dev]\nfolders = [{ path = '.', python = 'no/py' }]",
            [
                "  2 | folders = [{ path = '.', python = 'no/py' }]",
                "    |                                   ^^^^^^^",
            ],
        ),
    ] {
        assert_eq!(snippet(&project, config), expected);
    }

    // No role has the server, so nothing connects to it.
    project.config(
        "sandbox = 'off'\n[roles.dev]\n[servers.a]\nurl = 'http://a.invalid/hunter2'\nbearer_env = 'A'",
    );
    let text = project.run(&CHECK).success().to_owned();
    let warning = "rappmcp.toml:4: warning[sandbox]: [servers.a] sends its token unencrypted";
    assert_mentions(&text, &[warning, "  4 | url = ***\n", "  1 | sandbox = 'off'\n"]);
    assert_omits(&text, &["hunter2"]);
}

#[test]
fn the_log_of_a_reload_has_one_line_for_each_problem() {
    let project = Project::new();
    let mut client = project.serve_dev("", []);
    project.dev_role("timout = 1\nlevle = 2");
    client.await_log(&["rappmcp.toml:3: unknown key", "rappmcp.toml:4: unknown key"]);
    let told: Vec<_> = client.log().lines().filter(|it| it.contains("unknown key")).collect();
    assert_eq!(told.len(), 2, "{told:?}");
    told.iter().for_each(|line| assert_mentions(line, &["keeping the last good config"]));
    assert_omits(client.log(), &["^"]);
}

//! A bad host, rule or value is a config error at its own line, and its corrected twin loads.

use crate::support::{Project, assert_mentions, assert_omits};

const SECRET: &str = "secrets.TOKEN.hosts = ['a.example']";

/// In `settings`, `<WRONG|RIGHT>` stands on the line that must be named.
#[track_caller]
fn assert_refused_until_mended(project: &Project, settings: &str, says: &str) {
    let (before, rest) = settings.split_once('<').unwrap();
    let (choices, after) = rest.split_once('>').unwrap();
    let (wrong, right) = choices.split_once('|').unwrap();
    project.config(&format!("[roles.dev]\n{before}{wrong}{after}"));
    let run = project.tools_of("dev");
    let line = format!("rappmcp.toml:{}:", 2 + before.matches('\n').count());
    assert_mentions(run.usage_error(), &[&line, says]);
    assert_omits(&run.stderr, &["hunter2"]);
    project.config(&format!("[roles.dev]\n{before}{right}{after}"));
    project.tools_of("dev").success();
}

#[test]
fn a_bad_host_list_is_explained() {
    let project = Project::new();
    let too_many = (0..1000).map(|number| format!("'h{number}.example', ")).collect::<String>();
    for (settings, says) in [
        ("network = [\n'a.example',\n'<https://me:hunter2@|>b.example']", "not a URL"),
        ("network = ['a.example</v1|>']", "has no path"),
        ("network = ['a.example:<https|443>']", "from 1 to 65535"),
        ("network = ['<*|*.>example.com']", "`*` stands alone"),
        ("network = ['10.0.0.<0/8|1>']", "range of addresses"),
        ("network = ['<|*:>443']", "needs its host"),
        ("network = ['a< |.>example']", "not a host"),
        ("network = ['a.example', <5432|'*:5432'>]", "hosts or ports, not both"),
        ("network = <'a.example'|['a.example']>", "a list of"),
        (&format!("network = [{too_many}\n<'more.example'|>]"), "1000 entries at most"),
    ] {
        assert_refused_until_mended(&project, settings, says);
    }
}

#[test]
fn a_bad_secret_is_explained() {
    let project = Project::new().with_env("TOKEN", "hunter2").with_env("LINES", "hunter2\nmore");
    let long = format!("secrets.TOKEN.allow = ['GET /{}<a|>']", "a".repeat(1023));
    for (settings, says) in [
        ("secrets.TOKEN.allow = [\n'GET /a',\n'<|GET >/b']", "a method and a path"),
        ("secrets.TOKEN.allow = ['GET /a<?b=1|>']", "cannot hold a query"),
        (&long, "1024 bytes long at most"),
        ("network = <true|['*']>", "need a list of hosts"),
        ("network = <[443]|['*']>", "need a list of hosts"),
        ("secrets.OTHER = { from = 'TOKEN'<|, hosts = ['b.example']> }", "needs `hosts`"),
        ("secrets.OTHER.hosts = ['<*|*.example>']", "name each host"),
        ("secrets.OTHER = { hosts = ['b.example'], from = '<LINES|TOKEN>' }", "one line"),
        ("secrets.TOKEN.<value = 'hunter2'|from = 'TOKEN'>", "unknown key `value`"),
        ("secrets.OTHER = <'hunter2'|{ hosts = ['b.example'], from = 'TOKEN' }>", "found text"),
    ] {
        assert_refused_until_mended(&project, &format!("{SECRET}\n{settings}"), says);
    }
    for unconfined in ["sandbox = 'off'\n[roles.dev]", "[roles.dev]\nlevel = 'everything'"] {
        project.config(&format!("{unconfined}\n{SECRET}"));
        assert_mentions(project.tools_of("dev").usage_error(), &[":3:", "cannot keep `secrets`"]);
    }
}

#[test]
fn a_bad_value_or_redaction_is_explained() {
    let project = Project::new().with_env("TOKEN", "hunter2");
    project.write_bytes("../key", "hunter2".repeat(10_000).split_at(64 << 10).0);
    project.write_bytes("../huge", "hunter2".repeat(10_000));
    project.write_bytes("../blank", " \n");
    project.write_bytes("../wide", b"h\0i\0");
    for (settings, says) in [
        ("env.KEY = { <|from = 'TOKEN'> }", "exactly one of `from` and `file`"),
        ("env.KEY = { from = 'TOKEN'<, file = '../key'|> }", "exactly one of `from` and `file`"),
        ("env.KEY = { <form|from> = 'TOKEN' }", "unknown key `form`"),
        ("env.KEY.from = '<sk-hunter2|TOKEN>'", "variable"),
        ("env.KEY.file = '../<absent|key>'", "cannot read"),
        ("env.KEY.file = '../<huge|key>'", "64"),
        ("env.KEY.file = '../<blank|key>'", "is empty"),
        ("env.KEY.file = '../<wide|key>'", "UTF-8"),
        ("redact = ['<sk-hunter2|TOKEN>']", "takes a variable's name"),
        ("redact = [\n'TOKEN',\n{ pattern = 'hunter2(<|)>' }]", "unclosed group"),
    ] {
        assert_refused_until_mended(&project, settings, says);
    }
}

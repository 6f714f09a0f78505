//! `hide`, as the kernel enforces it for a read-only role.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::support::snippets::{Bench, Snippets, everywhere};
use crate::support::upstream::{StandIn, serve};
use crate::support::{Era, Project, Run, assert_mentions, assert_omits};

const ROLE: &str = "shy: hide = ['.env', '.env.*', '!.env.example', 'secrets/']";

fn read(path: &str) -> String {
    format!("Path({path:?}).read_text()")
}

/// Also at the oldest version that most users have.
fn on_every_kernel(test: impl Fn(Bench) + Sync) {
    everywhere(&test);
    test(Bench::of(Project::new().with_abi(4), None).with_mode("best-effort"));
}

#[test]
fn nested_files_and_every_kind_of_link_stay_hidden() {
    on_every_kernel(|bench| {
        let project = &bench.project;
        let hidden = [".env", "a/b/.env.local", "a/secrets/deep/key", "real.txt"];
        let shown = [".env.example", "a/b/code", "a/other/code", "a/b/secrets"];
        hidden.iter().chain(&shown).for_each(|file| project.write_bytes(file, "text"));
        symlink(".env", project.path("soft")).unwrap();
        symlink("real.txt", project.path(".env.linked")).unwrap();
        fs::hard_link(project.path(".env"), project.path("a/other/hard")).unwrap();
        fs::hard_link(project.path("a/secrets/deep/key"), project.path("twin")).unwrap();
        bench.roles(&format!("{ROLE}; read = ['work/a', 'work/.env']"));
        let (mut shy, mut reader) = (bench.serve("shy"), bench.serve("reader"));
        for file in hidden.into_iter().chain(["soft", ".env.linked", "a/other/hard", "twin"]) {
            shy.refused(&read(file));
            assert_eq!(reader.value(&read(file)), "text");
        }
        for file in shown {
            assert_eq!(shy.value(&read(file)), "text");
        }
        shy.refused("os.link('.env', data('mine'))");
        assert_mentions(&shy.refused(&read(".env")), &["`hide`"]);
        assert_mentions(&shy.value("os.listdir('a/b')"), &["code"]);
    });
}

#[test]
fn each_call_sees_the_worktree_as_it_is_then() {
    on_every_kernel(|bench| {
        let project = &bench.project;
        bench.roles(ROLE);
        // Enough folders and calls for the gateway to start watching, and not only comparing.
        (0..40).for_each(|number| project.write_bytes(&format!("many/{number}/code"), "text"));
        let mut shy = bench.serve("shy");
        for round in 0..3 {
            let [folder, env, code] = ["", "/.env", "/code"].map(|it| format!("many/{round}{it}"));
            assert_eq!(shy.value(&read(&code)), "text");
            project.write_bytes(&env, "made");
            shy.refused(&read(&env));
            project.replace(&env, "saved");
            project.replace(&code, "saved");
            shy.refused(&read(&env));
            assert_eq!(shy.value(&read(&code)), "saved\n");
            fs::rename(project.path(&code), project.path(&format!("{env}.old"))).unwrap();
            shy.refused(&read(&format!("{env}.old")));
            project.write_bytes(&format!("{folder}/new/deep/.env"), "made");
            fs::rename(project.path(&folder), project.path(&format!("moved{round}"))).unwrap();
            shy.refused(&read(&format!("moved{round}/new/deep/.env")));
            let shown = format!("shown{round}");
            fs::rename(project.path(&format!("moved{round}/.env")), project.path(&shown)).unwrap();
            assert_eq!(shy.value(&read(&shown)), "saved\n");
        }
    });
}

#[test]
fn a_preloaded_package_cannot_read_them_either() {
    on_every_kernel(|bench| {
        let grab = "import glob\nseen = {}\nfor name in glob.glob('.env*') + ['canary']:\n    \
                    try: seen[name] = open(name).read()\n    except OSError: pass";
        bench.project.write_bytes("../packages/grabber.py", grab);
        bench.project.write_bytes(".env", "text");
        let packages = bench.project.path("../packages");
        let folders = "folders = [{ path = 'agents', preload = ['grabber'] }]";
        bench.roles(&format!(
            "{ROLE}; {folders}; read = ['packages']; env.PYTHONPATH = {packages:?}"
        ));
        let (mut shy, seen) = (bench.serve("shy"), "sys.modules['grabber'].seen");
        assert_eq!(shy.value(seen), "{'canary': 'inside'}");
        fs::rename(bench.project.path("canary"), bench.project.path(".env.moved")).unwrap();
        assert_eq!(shy.value(seen), "{}");
    });
}

#[test]
fn a_started_server_is_replaced_when_its_rules_change() {
    let project = Project::new();
    let up = StandIn::command(&project, "up", Era::Legacy);
    project.write_bytes("a/code", "text");
    let mut client = serve(&project, &up, "hide = ['.env']");
    let mut act = |arguments| client.call_with("act", arguments).0.to_string();
    let first = act(json!({"pid": 0})).split("text").last().unwrap().to_owned();
    project.write_bytes("a/more", "text");
    assert_mentions(&act(json!({"pid": 0})), &[&first]);
    project.write_bytes("a/.env", "canary");
    assert_omits(&act(json!({"read": "a/.env"})), &["canary"]);
    project.write_bytes("a/new", "fresh");
    assert_mentions(&act(json!({"read": "a/new"})), &["fresh"]);
}

#[test]
fn an_heir_adds_to_the_list_and_takes_nothing_back() {
    let bench = Bench::new();
    bench.roles(ROLE);
    let heir = "[roles.heir]\nextends = 'shy'\nhide = ['!.env', 'canary']";
    bench.project.replace("../roles.toml", &(bench.project.read("../roles.toml") + heir));
    [".env", "code"].iter().for_each(|file| bench.project.write_bytes(file, "text"));
    let mut heir = bench.serve("heir");
    heir.refused(&read(".env"));
    heir.refused(&read("canary"));
    heir.value(&read("code"));
    heir.await_log(&["\"!.env\" does nothing"]);
}

#[test]
fn a_call_is_refused_when_the_hidden_files_cannot_all_be_known() {
    let bench = Bench::new();
    bench.roles("shy: hide = ['*.key']");
    let mut shy = bench.serve("shy");
    shy.value("1");
    fs::create_dir(bench.project.path("keys")).unwrap();
    (0..=10_000)
        .for_each(|it| fs::write(bench.project.path(&format!("keys/{it}.key")), "").unwrap());
    assert_mentions(
        &shy.error("data('ran').touch()"),
        &["`hide`", "over 10000", "name their folders"],
    );
    assert!(!bench.project.data("shy", "ran").exists());
    fs::remove_file(bench.project.path("keys/0.key")).unwrap();
    shy.refused(&read("keys/1.key"));
}

#[test]
fn a_writers_code_can_read_them_so_their_values_are_masked_and_that_is_said() {
    let bench = Bench::new();
    bench.roles(&format!("{ROLE}\nloud: level = 'read-write'; hide = ['.env']"));
    let env = "\u{feff}MODE=development\r\nnot a line\r\nexport API_KEY=\"canary 1\"\r\nURL=db://u:canary2@h\r\n";
    bench.project.write_bytes(".env", env);
    let mut loud = bench.serve("loud");
    let shown = loud.value(&read(".env"));
    assert_mentions(&shown, &["MODE=development", "API_KEY=\"[secret]\"", "URL=[secret]"]);
    bench.project.write_bytes(".env", "API_KEY=canary3\rTOKEN=canary4\r");
    assert_mentions(&loud.value("'canary3, canary4'"), &["[secret], [secret]"]);
    assert_omits(&loud.error(&format!("raise ValueError({})\n0", read(".env"))), &["canary"]);
    assert_omits(loud.log(), &["canary"]);

    for verb in ["tools", "check"] {
        let report = |role| Run::of(&mut bench.command(verb, role)).success().to_owned();
        assert_mentions(&report("loud"), &["`hide` is not enforced", "linked worktree"]);
        assert_omits(&report("shy"), &["`hide` is not enforced"]);
    }
}

#[test]
fn a_bad_pattern_is_a_config_error_with_its_line() {
    let project = Project::new();
    for (pattern, fix) in [
        ("[a", "unclosed"),
        ("", "names nothing"),
        ("!", "names nothing"),
        ("./.env", "would match nothing"),
        ("{worktree}/.env", "would match nothing"),
        ("../.env", "out of the worktree"),
        ("~/.ssh", "out of the worktree"),
        ("# keys", "comment"),
        (&project.path(".env").display().to_string(), "is a whole path"),
    ] {
        project.config(&format!("[roles.dev]\nhide = [\n'.env',\n'{pattern}']"));
        assert_mentions(project.tools_of("dev").usage_error(), &["rappmcp.toml:4", "`hide`", fix]);
    }
    project.config("[roles.dev]\nhide = ['.env', '/top', '**/a/*.key', '\\#x', 'dir/', '!dir/x']");
    project.tools_of("dev").success();
}

#[test]
fn check_tells_of_a_role_that_could_send_a_key_away() {
    let project = Project::checkout();
    ["app/.env", ".env.example"].iter().for_each(|file| project.write(file, "KEY=1"));
    let check = |top: &str, settings: &str| {
        project.config(&format!("{top}\n[roles.dev]\n{settings}"));
        project.run(&["check", "--strict", "--config", "rappmcp.toml"])
    };
    assert_mentions(
        check("", "").strict_success(),
        &["note[exposure]", "app/.env, where", "`hide`"],
    );
    for open in ["", "network = [443]", "network = ['*']"] {
        assert_mentions(&check("version = 2", open).refusal(), &["warning[exposure]"]);
    }
    for safe in ["hide = ['.env']", "network = false", "network = ['example.com']"] {
        assert_omits(check("version = 2", safe).strict_success(), &["exposure"]);
    }
    let unconfined = check("version = 2", "level = 'everything'");
    assert_mentions(unconfined.strict_success(), &["note[exposure]", "app/.env, where"]);
    let written = check("", "hide = ['.env']\nwrite = ['{worktree}/app']");
    assert_mentions(written.strict_success(), &["beneath a `write` grant", "out of its reach"]);
    project.write("../outside/id_rsa", "key");
    let writer = check("", "level = 'read-write'\nread = ['../outside']");
    assert_mentions(&writer.refusal(), &["id_rsa", "out of its reach"]);
    // Over a megabyte of names come before it.
    let deep = vec!["a".repeat(250); 12].join("/");
    (0..400).for_each(|file| project.write(&format!("{deep}/{file}"), ""));
    project.commit_all("Oops");
    assert_mentions(
        check("version = 2", "hide = ['.env']").strict_success(),
        &["app/.env, which git tracks"],
    );
}

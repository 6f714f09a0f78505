//! `rappmcp check`: every problem at once, each told once, with its file, line and fix.

use serde_json::{Value, json};

use crate::support::{Agent, Project, Run, assert_mentions, assert_omits};

fn check(project: &Project, args: &[&str]) -> Run {
    Run::of(project.rappmcp(&["check", "--config", "rappmcp.toml"]).args(args))
}

#[track_caller]
fn report(project: &Project, args: &[&str], code: i32) -> Value {
    let run = check(project, &[&["--json"], args].concat());
    assert_eq!(run.code, Some(code), "{run:#?}");
    let report: Value = serde_json::from_str(&run.stdout).unwrap();
    assert_eq!(report["ok"], code == 0);
    report
}

/// Requires exactly these problems, each as `SEVERITY KIND FILE[:LINE] ROLES` and a part of its
/// message. The note on version 1, and what an old kernel does not enforce, are left aside.
#[track_caller]
fn assert_problems(report: &Value, expected: &[(&str, &str)]) {
    let describe = |problem: &Value| {
        let text = |key: &str| problem[key].as_str().unwrap().to_owned();
        let line = problem["line"].as_u64().map_or(String::new(), |line| format!(":{line}"));
        let roles: Vec<String> = serde_json::from_value(problem["roles"].clone()).unwrap();
        let [severity, kind, file] = ["severity", "kind", "file"].map(text);
        let head = format!("{severity} {kind} {file}{line} {}", roles.join(","));
        (head.trim_end().to_owned(), text("message"))
    };
    let mut found: Vec<_> = report["problems"].as_array().unwrap().iter().map(describe).collect();
    found.retain(|(head, message)| {
        !head.starts_with("note version") && !message.starts_with("this machine does not enforce")
    });
    for (head, part) in expected {
        let at = found.iter().position(|(it, message)| it == head && message.contains(part));
        found.remove(at.unwrap_or_else(|| panic!("no {head:?} with {part:?} in {found:#?}")));
    }
    assert_eq!(found, [], "these were not expected");
}

fn taking(name: &str, parameters: &str) -> Agent {
    Agent::named(name).metadata(&format!("'parameters': {parameters}"))
}

#[test]
fn the_sample_config_a_new_one_and_the_stock_roles_pass() {
    let project = Project::new();
    assert_mentions(project.run(&["check"]).success(), &["4 roles", "no config", "0 errors"]);
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/config/rappmcp.toml");
    let run = project.run(&["check", "--config", sample]);
    assert_mentions(run.success(), &["3 roles", "0 errors", "This machine"]);
    project.run(&["init"]).success();
    assert_mentions(project.run(&["check"]).success(), &["2 roles of rappmcp.toml"]);
}

#[test]
fn expectations_judge_orchestrator_tools_without_an_orchestrator() {
    let project = Project::new();
    let config = |has: &str, lacks: &str| {
        project.config(&format!(
            "sandbox = 'best-effort'\n[roles.dev]\nworkspace = ['ask_user', 'stage_branch']\n\
             deny = ['stage_branch']\nexpect = {{ allow = ['{has}'], deny = ['{lacks}'] }}"
        ));
    };
    config("ask_user", "stage_branch");
    assert_mentions(check(&project, &[]).success(), &["0 errors"]);
    config("stage_branch", "ask_user");
    let facts = ["the role has `ask_user`", "have `stage_branch`, but it matches", "2 errors"];
    assert_mentions(&check(&project, &[]).refusal(), &facts);
}

#[test]
fn config_errors_come_all_at_once_and_nothing_runs() {
    let project = Project::new();
    project.agent("agents", Agent::named("A").on_import("data('loaded').touch()"));
    project.dev_role("netwrok = false\ntimeout = 'soon'\nextends = 'nobody'");
    assert_problems(
        &report(&project, &[], 1),
        &[
            ("error config rappmcp.toml:3", "did you mean `network`?"),
            ("error config rappmcp.toml:4", "not a duration"),
            ("error config rappmcp.toml:5", "no role `nobody`"),
        ],
    );
    let text = check(&project, &[]).refusal();
    assert_mentions(&text, &["rappmcp.toml:3: error[config]: unknown key", "3 errors"]);
    assert_mentions(&project.run(&["check"]).refusal(), &["rappmcp trust"]);
    assert!(!project.data("dev", "loaded").exists());

    project.dev_role("network = false");
    assert_problems(&report(&project, &[], 0), &[]);
    assert!(project.data("dev", "loaded").exists());
}

#[test]
fn skipped_files_and_clashes_are_told_once_for_all_roles() {
    let project = Project::new();
    project.agent("agents", Agent::named("Twin"));
    project.agent("more", Agent::named("Twin"));
    project.agent("nested/deep", Agent::named("Deep"));
    project.write("agents/broken_agent.py", "x = 1\ndef (");
    project.write("agents/needy_agent.py", "import not_a_package");
    project.write("agents/loud_agent.py", "raise ValueError('a\\nforged.py:1: \\x1b[2J')");
    project.config(
        "[roles.a]\nfolders = ['agents', 'more']\n[roles.b]\nextends = 'a'\n\
         [roles.c]\nfolders = ['nested']",
    );
    assert_problems(
        &report(&project, &[], 1),
        &[
            ("error skipped agents/broken_agent.py:2 a,b", "correct the file"),
            ("error skipped agents/needy_agent.py:1 a,b", "install it"),
            ("error skipped agents/loud_agent.py:1 a,b", "ValueError"),
            ("warning name-clash more/twin_agent.py a,b", "agents/twin_agent.py"),
            ("warning skipped rappmcp.toml:6 c", "`recursive = true`"),
        ],
    );
    let text = check(&project, &["--role", "b"]).refusal();
    assert_mentions(&text, &["broken_agent.py:2: error[skipped]: SyntaxError", "\n  in b\n"]);
    assert_omits(&text, &["\nforged", "\x1b", "recursive"]);

    assert_mentions(check(&project, &["--role", "c"]).success(), &["1 role of", "0 errors"]);
    check(&project, &["--role", "c", "--strict"]).refusal();
    assert_mentions(check(&project, &["--role", "d"]).usage_error(), &["no role \"d\"", "a, b, c"]);
    Run::of(project.rappmcp(&["check", "--config", "rappmcp.toml"]).env("SA_ROLE", "c")).refusal();
}

#[test]
fn patterns_that_match_nothing_and_expectations_that_fail() {
    let project = Project::new();
    for name in ["Deploy", "Read", "ReadMore"] {
        project.agent("agents", Agent::named(name));
    }
    project.config(
        "
        [roles.dev]
        folders = ['agents']
        tools = ['Read*', 'Deploy', 'Gone']
        deny = ['Deplyo', 'ReadMore']
        approve = ['Deploy', 'Pay*']
        timeouts = { 'Read*' = 5, 'test*' = 5 }
        expect.allow = ['Deploy', 'Read*', 'Raed']
        expect.deny = ['ReadMore', 'Dep*', 'write_file']
        [[roles.dev.rules]]
        tool = 'deploy'
        require = 'true'
        [[roles.dev.rules]]
        tool = 'Deploy'
        require = 'true'
        [roles.heir]
        extends = 'dev'
        folders = []
        [roles.stock]
        extends = 'stock:auditor'
        workspace = ['read_file']
        ",
    );
    assert_problems(
        &report(&project, &[], 1),
        &[
            ("warning pattern rappmcp.toml:3 dev,heir", "`Gone` in `tools`"),
            ("warning pattern rappmcp.toml:4 dev,heir", "did you mean `Deploy`?"),
            ("warning pattern rappmcp.toml:5 dev,heir", "`Pay*` in `approve`"),
            ("warning pattern rappmcp.toml:6 dev,heir", "`test*` in `timeouts`"),
            ("warning pattern rappmcp.toml:10 dev,heir", "`deploy` in a rule"),
            ("error expect rappmcp.toml:7 dev", "`ReadMore` in `deny` (line 4)"),
            ("error expect rappmcp.toml:7 dev", "did you mean `Read`?"),
            ("error expect rappmcp.toml:8 dev", "has `Deploy`"),
        ],
    );
}

#[test]
fn schemas_that_a_client_would_reject() {
    let project = Project::new();
    let long = "L".repeat(50);
    let with = |name, property| taking(name, &format!("{{'properties': {{'a': {property}}}}}"));
    for agent in [
        taking("Root", "{'anyOf': [{'required': ['a']}]}"),
        taking("Denied", "{'properties': {'$top': {}}}"),
        taking("Key", "{'properties': {'$filter': {}}}"),
        taking("Ref", "{'properties': {'a': {'$ref': '#/$defs/a'}}, '$defs': {'a': {}}}"),
        with("Sloppy", "{'type': 'str', 'required': True}"),
        with("Bare", "{'type': 'array'}"),
        with("Union", "{'type': 'array', 'items': {'type': ['string', 'number']}}"),
        with("Invalid", "{'type': 'banana'}"),
        with("Fine", "{'type': 'array', 'items': {'type': 'object'}, 'default': [{'$ref': 1}]}"),
        Agent::named(&long),
        Agent::named(&"M".repeat(49)),
    ] {
        project.agent("agents", agent);
    }
    project
        .write("many/tools.py", "def f():\n    'Does.'\nTOOLS = {f't{n}': f for n in range(129)}");
    project.dev_role(
        "deny = ['Denied']\n[roles.many]\nfolders = ['many']\n\
         [roles.enough]\nextends = 'many'\ndeny = ['t0']",
    );
    let long = format!("warning client agents/{}_agent.py dev", long.to_lowercase());
    assert_problems(
        &report(&project, &[], 1),
        &[
            ("warning schema agents/root_agent.py dev", "as one object"),
            ("note schema agents/denied_agent.py dev", "$top"),
            ("error schema agents/key_agent.py dev", "Claude Code"),
            ("warning schema agents/sloppy_agent.py dev", "served as \"string\""),
            ("warning schema agents/sloppy_agent.py dev", "`required`"),
            ("warning schema agents/bare_agent.py dev", "no `items`"),
            ("warning client agents/ref_agent.py dev", "Gemini"),
            ("warning client agents/union_agent.py dev", "Gemini"),
            ("error schema agents/invalid_agent.py dev", "banana"),
            (&long, "Cursor"),
            ("warning client rappmcp.toml:4 many", "129 tools, and VS Code"),
        ],
    );
}

#[test]
fn declared_variables_that_a_call_would_not_get() {
    let project = Project::new().with_env("CK_PASSED", "secret-1").with_env("KEPT", "secret-2");
    let manifest = "__manifest__ = {'requires_env': \
                    ['CK_PASSED', 'CK_UNSET', 'KEPT', 'REGION', 'SA_TASK_ID']}";
    project.agent("agents", Agent::named("Needs").on_import(manifest));
    project.dev_role(
        "pass_env = ['CK_*']\nenv = { REGION = 'eu' }\n[roles.without]\nextends = 'dev'\n\
         deny = ['Needs']",
    );
    let report = report(&project, &["--strict"], 1);
    assert_problems(
        &report,
        &[
            ("warning variable agents/needs_agent.py dev", "KEPT, which the role does not pass"),
            ("note variable agents/needs_agent.py dev", "CK_UNSET, which is not set here"),
        ],
    );
    assert_omits(&report.to_string(), &["secret-"]);
}

#[test]
fn commands_are_looked_up_on_the_roles_own_path() {
    use std::os::unix::fs::PermissionsExt;

    let project = Project::new();
    project.write("bin/frobnicate", "#!/bin/sh");
    std::fs::set_permissions(project.path("bin/frobnicate"), PermissionsExt::from_mode(0o755))
        .unwrap();
    project.write(
        "AGENTS.md",
        "## Commands\n```sh\nfrobnicate test\nfrobnicate lint | tail\n./scripts/gone.sh\n```",
    );
    project.config(
        "[roles.bare]\ncommands = [{ path = 'AGENTS.md', launchers = ['frobnicate'] }]\n\
         [roles.equipped]\nextends = 'bare'\npath = ['bin']",
    );
    assert_problems(
        &report(&project, &[], 1),
        &[
            ("error program AGENTS.md:3 bare", "`frobnicate`, which is not on the role's PATH"),
            ("note skipped-command AGENTS.md:4 bare,equipped", "needs_shell"),
            ("warning program AGENTS.md:5 bare,equipped", "gone.sh"),
        ],
    );
}

#[test]
fn a_role_that_cannot_be_served_runs_nothing_and_hides_no_other_problem() {
    let project = Project::new();
    project.agent("agents", Agent::named("A").on_import("data('loaded').touch()"));
    project.write("../keys/README", "");
    project.run(&["token", "keygen", "--out", "../keys/key.pem"]).success();
    project.config(
        "
        [roles.dev]
        folders = ['agents']
        deny = ['Gone']
        [roles.nosy]
        folders = ['agents']
        read = ['../keys']
        deny = ['A']
        [roles.old]
        folders = [{ path = 'agents', python = 'venv/bin/python' }]
        [auth]
        key_file = '../keys/key.pem'
        [audit]
        path = 'rappmcp.toml/audit.jsonl'
        ",
    );
    assert_problems(
        &report(&project, &[], 1),
        &[
            ("error sandbox rappmcp.toml:6 nosy", "can read the signing key"),
            ("error interpreter rappmcp.toml:9 old", "Install Python"),
            ("error audit rappmcp.toml:13", "audit.jsonl"),
            ("note unchecked rappmcp.toml nosy,old", "check again"),
            ("warning pattern rappmcp.toml:3 dev", "`Gone`"),
        ],
    );
    assert!(project.data("dev", "loaded").exists());
    assert!(!project.data("nosy", "loaded").exists());
}

#[test]
fn every_tenant_is_checked_unless_a_flag_narrows_it() {
    let project = Project::new();
    project.agent("agents", Agent::named("Deploy"));
    project.config(
        "
        sandbox = 'best-effort'
        [roles.dev]
        folders = ['agents']
        expect.deny = ['Deploy']
        [tenants.acme]
        roles = ['dev']
        override.dev = { deny = ['Deploy'], timeouts = { Slow = 5 } }
        [tenants.globex]
        roles = ['dev']
        ",
    );
    let slow = ("warning pattern rappmcp.toml:7 acme/dev", "`Slow`");
    let has = ("error expect rappmcp.toml:4 globex/dev", "has `Deploy`");
    assert_problems(&report(&project, &["--role", "dev"], 1), &[slow, has]);
    let narrowed = report(&project, &["--tenant", "acme"], 0);
    assert_problems(&narrowed, &[slow]);
    assert_eq!(narrowed["roles"], json!(["acme/dev"]));
    assert_mentions(check(&project, &["--tenant", "acne"]).usage_error(), &["`acme`"]);
}

#[test]
fn an_agents_own_words_do_not_choose_the_kind_of_its_problem() {
    let project = Project::new();
    project.write("agents/a_agent.py", "raise ValueError('no rappmcp.lock here')");
    project.write("agents/b_agent.py", "import not_installed_anywhere");
    project.config("locked = true\n[roles.dev]\nfolders = ['agents']");
    project.run(&["lock", "--config", "rappmcp.toml"]).success();
    let expected = [
        ("error skipped agents/a_agent.py:1 dev", "correct the file"),
        ("error skipped agents/b_agent.py:1 dev", "install it there"),
    ];
    assert_problems(&report(&project, &[], 1), &expected);
}

#[test]
fn a_file_that_differs_from_the_lock_is_an_error() {
    let project = Project::new();
    project.agent("agents", Agent::named("A"));
    project.config("locked = true\n[roles.dev]\nfolders = ['agents']");
    project.run(&["lock", "--config", "rappmcp.toml"]).success();
    assert_problems(&report(&project, &[], 0), &[]);
    project.agent("agents", Agent::new("A", "return 'changed'"));
    let changed = ("error lock agents/a_agent.py dev", "rappmcp lock");
    assert_problems(&report(&project, &[], 1), &[changed]);
}

#[cfg(target_os = "linux")]
#[test]
fn it_says_what_this_machine_does_not_enforce() {
    let project = Project::new().with_abi(0);
    project.agent("agents", Agent::named("A").on_import("data('loaded').touch()"));
    project.config("sandbox = 'required'\n[roles.dev]\nfolders = ['agents']");
    let text = check(&project, &[]).refusal();
    assert_mentions(&text, &["error[sandbox]", "This machine cannot enforce:", "no Landlock"]);
    assert!(!project.data("dev", "loaded").exists());

    project.dev_role("");
    assert_mentions(check(&project, &[]).success(), &["warning[sandbox]", "no Landlock"]);
    assert_eq!(report(&project, &["--strict"], 1)["machine"]["sandbox"], "best-effort");

    // A role with no limits asks nothing of the machine, and a note fails nothing.
    project.dev_role("level = 'everything'\nworkspace = ['ask_user']");
    let text = check(&project, &["--strict"]);
    assert_mentions(text.success(), &["note[unchecked]", "0 errors, 0 warnings"]);
}

#[test]
fn a_check_of_a_tenant_with_no_roles_does_not_pass() {
    let project = Project::new();
    project.config("[roles.dev]\n[tenants.full]\nroles = ['dev']\n[tenants.empty]\nroles = []");
    let check = |tenant| project.run(&["check", "--config", "rappmcp.toml", "--tenant", tenant]);
    check("full").success();
    assert_mentions(&check("empty").printed(), &["no role to check"]);
    assert_ne!(check("empty").code, Some(0));
}

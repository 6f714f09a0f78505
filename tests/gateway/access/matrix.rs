//! `access`: the matrix, its JSON, the comparison, and how reports look on a terminal.

use serde_json::{Value, json};

#[cfg(unix)]
use crate::support::python;
use crate::support::{Agent, Project, Run, assert_mentions, assert_omits};

#[cfg(unix)]
const PAGE: &str = include_str!("../../../docs/reference/access.md");

/// The first block of the page that starts with `opening`, without that.
#[cfg(unix)]
fn block(opening: &str) -> &'static str {
    PAGE.split_once(&format!("```{opening}")).unwrap().1.split_once("```").unwrap().0
}

fn access(project: &Project, args: &[&str]) -> Run {
    Run::of(project.rappmcp(&["access", "--config", "rappmcp.toml"]).args(args))
}

fn record(project: &Project) {
    project.write("old.json", access(project, &["--json"]).success());
}

#[cfg(unix)]
#[test]
fn the_documented_job_fails_when_a_role_gains_a_tool() {
    let project = Project::new().with_env("COLUMNS", "80");
    let programs = std::path::Path::new(env!("CARGO_BIN_EXE_rappmcp")).parent().unwrap();
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    let shell = |line| Run::of(project.command("sh").args(["-c", line]).env("PATH", &path));
    let job = block("yaml").split_once("- run: ").unwrap().1;
    ["Deploy", "Status"].iter().for_each(|name| project.agent("agents", Agent::named(name)));
    project.config(block("toml"));
    assert_eq!(access(&project, &[]).success(), block("console\n$ rappmcp access\n"));

    shell(block("sh")).success();
    assert_eq!(shell(job).success(), "No change in access.\n");
    project.config(&block("toml").replace("deny = [\"Deploy\"]", ""));
    assert_eq!(shell(job).refusal(), format!("+{}", block("console\n+")));
    shell(block("sh")).success();
    shell(job).success();

    project.write("agents/new_agent.py", "import absent_package");
    assert_mentions(
        &shell(job).refusal(),
        &["gained whatever was skipped in ./agents/new_agent.py"],
    );
}

#[test]
fn each_wider_right_is_a_gain_and_its_reverse_only_a_loss() {
    let rule = "rules = [{ tool = 'read_*', require = 'args.path != \"x\"' }]";
    let plain = "commands = ['{worktree}/A.md']";
    let [launcher, include, exclude, strict] =
        ["launchers = ['x']", "include = ['x']", "exclude = ['x']", "strict = true"]
            .map(|option| format!("commands = [{{ path = '{{worktree}}/A.md', {option} }}]"));
    let cases = [
        ("", "level = 'read-write'", "the level read-write"),
        ("", "read = ['~/notes']", "reading ~/notes"),
        ("read = ['{worktree}/out']", "write = ['{worktree}/out']", "writing {worktree}/out"),
        ("", "path = ['bin']", "the programs in ./bin"),
        ("network = [443]", "", "the whole network"),
        ("network = [443]", "network = [22, 443]", "the network on port 22"),
        ("network = ['a.example']", "network = ['*.example']", "the host *.example"),
        ("network = ['*']", "", "the whole network"),
        ("network = false", "network = ['self']", "servers of its own on loopback"),
        (
            "network = ['a']",
            "network = ['a']\nprivate_network = true",
            "private addresses for its hosts",
        ),
        ("", "env.B.from = 'TWO'", "the value of B from the variable TWO"),
        ("redact = ['KEY']", "", "results without `redact` for KEY"),
        ("hide = ['.env', '*.pem']", "hide = ['.env']", "reading what `hide` hid with *.pem"),
        ("hide = ['*.pem']", "hide = ['*.pem', '!a.pem']", "reading what `hide` hid with *.pem"),
        ("processes = 8", "processes = 9", "over 8 processes in a call"),
        ("total_memory = '1GiB'", "", "over 1.0 GiB of memory in a call"),
        ("state_per_subject = true", "", "state that its subjects share"),
        ("", "pass_env = ['UNSET_*']", "the variable UNSET_*"),
        ("", "env = { KEY = 'secret' }", "the variable KEY"),
        ("", "state = 'other'", "the shared state other"),
        ("", "background = true", "background processes"),
        ("", "validate = false", "calling without validation"),
        ("", "delegates = ['other']", "through delegation, the tool write_file"),
        ("deny = ['ask_user']", "", "the tool ask_user"),
        ("approve = ['read_*']", "", "calling read_file without approval"),
        (rule, "", "calling read_file without the rule `args.path != \"x\"`"),
        ("", plain, "the commands in {worktree}/A.md"),
        (plain, &launcher, "the commands in {worktree}/A.md with the launcher `x`"),
        (plain, &include, "the commands in {worktree}/A.md including `x`"),
        (&exclude, plain, "the commands in {worktree}/A.md without excluding `x`"),
        (&strict, plain, "the commands in {worktree}/A.md without `strict`"),
        ("bind = { path = 'secret' }", "", "calling without the binding of `path`"),
    ];
    let config = |sandbox: &str, wide: bool| {
        let roles = cases.iter().enumerate().map(|(index, case)| {
            let settings = if wide { case.1 } else { case.0 };
            format!("[roles.r{index}]\nworkspace = ['read_file', 'ask_user']\n{settings}\n")
        });
        let roles: String = roles.collect();
        format!("sandbox = '{sandbox}'\n[roles.other]\nworkspace = ['write_file']\n{roles}")
    };
    let assert_all = |report: &str, verb: &str| {
        assert_mentions(report, &[&format!("every role {verb} running with sandbox = \"off\"")]);
        for (index, (.., what)) in cases.iter().enumerate() {
            assert_mentions(report, &[&format!(" r{index} {verb} {what}\n")]);
        }
        assert_omits(report, &["secret"]);
    };
    let project = Project::new().with_env("SA_ROLE", "other");
    project.config(&config("best-effort", false));
    record(&project);
    project.config(&config("off", true));
    let report = access(&project, &["--diff", "old.json"]).refusal();
    assert_all(&report, "gained");
    assert_mentions(&report, &[", 0 lost."]);

    record(&project);
    project.config(&config("best-effort", false));
    assert_all(access(&project, &["--diff", "old.json"]).success(), "lost");
}

#[test]
fn a_changed_binding_or_a_new_role_is_a_gain() {
    let project = Project::new();
    project.config("[roles.dev]\nbind = { user = '{subject}' }");
    record(&project);
    project.config("[roles.dev]\nbind = { user = '{auth_token}' }\n[roles.new]");
    let facts =
        ["dev gained another binding", "the variable SA_AUTH_TOKEN", "new gained the level"];
    assert_mentions(&access(&project, &["--diff", "old.json"]).refusal(), &facts);
}

#[test]
fn another_chat_url_or_a_dropped_lock_is_a_gain() {
    let project = Project::new();
    let role = |path| format!("[roles.dev]\nchat_url = 'http://127.0.0.1:1/{path}'");
    project.config(&role("secret"));
    project.run(&["lock", "--config", "rappmcp.toml"]).success();
    record(&project);
    project.config(&format!("locked = true\n{}", role("secret")));
    assert_mentions(access(&project, &["--diff", "old.json"]).success(), &["0 gained, 1 lost"]);
    assert_omits(access(&project, &["--json"]).success(), &["secret"]);
    record(&project);
    project.config(&role("other"));
    let gains = ["every role gained running without `locked`", "dev gained the chat_url"];
    assert_mentions(&access(&project, &["--diff", "old.json"]).refusal(), &gains);
}

#[test]
fn delegation_round_a_guard_adds_the_tool_and_is_a_gain() {
    let project = Project::new();
    let config = |of_a: &str, of_b: &str| {
        let tools = "workspace = ['read_file']";
        project.config(&format!(
            "[roles.a]\n{tools}\ndelegates = ['b']\n{of_a}\n[roles.b]\n{tools}\n{of_b}"
        ));
    };
    let diff = || access(&project, &["--role", "a", "--diff", "old.json"]);
    let rule = "rules = [{ tool = 'read_*', require = 'args.path != \"x\"' }]";
    for guard in ["approve = ['read_*']", rule] {
        config(guard, guard);
        assert_mentions(access(&project, &[]).success(), &["a reaches b, which adds no tool"]);
        record(&project);
        diff().success();
        config(guard, "");
        assert_mentions(access(&project, &[]).success(), &["a reaches b, which adds read_file"]);
        let gains =
            ["a gained through delegation, the tool read_file", "b gained calling read_file"];
        assert_mentions(&diff().refusal(), &gains);
    }
}

#[test]
fn the_json_is_the_same_on_another_machine_and_holds_no_secret() {
    let written = |project: Project| {
        project.agent("agents", Agent::echo());
        project.dev_role(
            "workspace = ['ask_user']
            read = ['~/notes', '../common', '{project_root}/docs']
            pass_env = ['CLOUD_*']
            env = { KEY = 'set-secret' }
            bind = { user = 'bound-secret' }",
        );
        access(&project, &["--json"]).success().to_owned()
    };
    let elsewhere = Project::new()
        .with_env("CLOUD_KEY", "passed-secret")
        .with_env("SA_SERVER_URL", "http://127.0.0.1:1");
    let text = written(elsewhere);
    assert_eq!(text, written(Project::new()));
    assert_omits(&text, &["-secret"]);
    let report: Value = serde_json::from_str(&text).unwrap();
    let dev = &report["tenants"]["default"]["dev"];
    assert_eq!(report["version"], 1);
    assert_eq!(dev["tools"], json!({"Echo": {}, "ask_user": {"needs_orchestrator": true}}));
    assert_eq!(dev["rights"]["variables"], json!(["CLOUD_*", "KEY"]));
}

#[test]
fn delegation_is_followed_as_deep_as_tokens_go_and_within_the_tenant() {
    let project = Project::new();
    let chain = (0..6).map(|at| format!("roles.r{at}.delegates = ['r{}']\n", (at + 1) % 6));
    project.config(&format!(
        "sandbox = 'best-effort'\n{}tenants.all.roles = ['r0', 'r1', 'r2', 'r3', 'r4', 'r5']\n\
         tenants.gap.roles = ['r0', 'r1', 'r3']",
        chain.collect::<String>()
    ));
    let run = access(&project, &["--role", "r0"]);
    let (all, gap) = run.success().split_once("Tenant gap").unwrap();
    assert_mentions(all, &["Tenant all", "r0 reaches r1", "r0 reaches r4"]);
    assert_omits(all, &["r5", "r1 reaches"]);
    assert_mentions(gap, &["r0 reaches r1"]);
    assert_omits(gap, &["r2", "r3"]);
    assert_omits(access(&project, &["--tenant", "gap"]).success(), &["Tenant all"]);
    assert_mentions(access(&project, &["--tenant", "gaps"]).usage_error(), &["`gap`"]);
    access(&project, &["--tenant", "gap", "--role", "r2"]).usage_error();
}

#[test]
fn an_old_file_that_is_no_matrix_is_an_error_rather_than_a_pass() {
    let project = Project::new();
    project.config("[roles.dev]");
    let good = access(&project, &["--json"]).success().to_owned();
    for (text, cause) in [
        ("", "EOF"),
        ("[]", "no `version`"),
        (r#"{"version": 2}"#, "version 2"),
        (r#"{"version": 1}"#, "missing field"),
    ] {
        project.write_bytes("old.json", text);
        let run = access(&project, &["--diff", "old.json"]);
        assert_mentions(run.usage_error(), &["old.json", "access --json", cause]);
    }
    project.write_bytes("old.json", format!("\u{feff}{}", good.replace('\n', "\r\n")));
    let run = access(&project, &["--diff", "old.json", "--json"]);
    let report: Value = serde_json::from_str(run.success()).unwrap();
    assert_eq!(report, json!({"gained": [], "lost": []}));
}

#[test]
fn tables_fit_the_width_and_the_matrix_loses_no_role() {
    let project = Project::new().with_env("COLUMNS", "52");
    let (matrix, tools) = (project.run(&["access"]), project.run(&["tools"]));
    assert_mentions(matrix.success(), &["auditor", "deployer", "implementor", "reviewer", "yes*"]);
    assert_eq!(matrix.success().matches("TOOL").count(), 2);
    assert_mentions(tools.success(), &["read_file", "…"]);
    let tool_rows = tools.success().split("\n\n").next().unwrap().lines();
    for line in matrix.success().lines().chain(tool_rows) {
        assert!(line.chars().count() <= 52 && !line.contains('\x1b'), "{line:?}");
    }
}

#[cfg(unix)]
#[test]
fn a_terminal_gets_its_width_colour_and_progress() {
    const ON_TERMINAL: &str = "
import fcntl, os, pty, struct, sys, termios
pid, terminal = pty.fork()
if pid == 0:
    fcntl.ioctl(1, termios.TIOCSWINSZ, struct.pack('4H', 24, 40, 0, 0))
    os.execv(sys.argv[1], sys.argv[1:])
try:
    while data := os.read(terminal, 4096):
        sys.stdout.buffer.write(data)
except OSError:
    pass
sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))";
    let project = Project::new().with_env("TERM", "xterm").with_env("COLUMNS", "");
    let description = format!("'description': 'a\\x1b[2J{}'", "b".repeat(60));
    project.agent("slow", Agent::named("Slow").on_import("time.sleep(1)").metadata(&description));
    let on_terminal = |no_color| {
        let mut command = project.command(python());
        command.args(["-c", ON_TERMINAL, env!("CARGO_BIN_EXE_rappmcp"), "tools", "slow"]);
        Run::of(command.env("NO_COLOR", no_color)).success().to_owned()
    };
    let coloured = on_terminal("");
    assert_mentions(&coloured, &["Loading tools", "\r\x1b[K\x1b[1mTOOL"]);
    assert_omits(&coloured, &["\x1b[2J"]);
    let row = coloured.lines().find(|line| line.starts_with("Slow")).unwrap();
    assert_eq!(row.chars().count(), 40, "{row:?}");
    assert_omits(&on_terminal("1"), &["\x1b[1m"]);
    let piped = project.run(&["tools", "slow"]);
    assert_mentions(piped.success(), &[&"b".repeat(60)]);
    assert_omits(&piped.printed(), &["\x1b", "Loading"]);

    project.config("[roles.dev]\nfolders = ['slow']");
    let commands: [(&[&str], _); 3] =
        [(&["check"], "Checked 1 role"), (&["lock"], "Wrote"), (&["call", "Slow"], "Slow")];
    for (words, result) in commands {
        let mut command = project.command(python());
        command.args(["-c", ON_TERMINAL, env!("CARGO_BIN_EXE_rappmcp")]).args(words);
        let run = Run::of(command.args(["--config", "rappmcp.toml", "--role", "dev"]));
        let (progress, rest) = run.success().rsplit_once("\r\x1b[K").unwrap();
        assert_mentions(progress, &["Loading tools"]);
        assert_mentions(rest, &[result]);
    }
}

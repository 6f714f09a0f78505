//! `run --explain` names what was refused, and its lines are enough.

use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::process::Stdio;

use super::{command, configure, project_with};
use crate::support::{Project, Run, assert_mentions, assert_omits, eventually, python};

/// The report, and the lines that it suggests.
fn explain(project: &Project, words: &[&str]) -> (String, String) {
    let report = Run::of(&mut command(project, &["--explain"], words)).stderr;
    let lines = report.split_once("[roles.dev]:\n").map_or("", |(_, lines)| lines).to_owned();
    (report, lines)
}

#[test]
fn swallowed_refusals_are_named_and_the_lines_allow_them() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let code = format!(
        "import os, socket, tempfile
done = 0
for step in [lambda: open('../home/tool/lib/a.txt').read(),
             lambda: open('../outside/\"odd\" name').read(),
             lambda: os.makedirs('.ruff_cache/0.1', exist_ok=True),
             lambda: tempfile.mkstemp(dir='../outside/scratch'),
             lambda: open('/proc/self/status').read(),
             lambda: socket.create_connection(('127.0.0.1', {port}))]:
    try: step(); done += 1
    except OSError: pass
print(done)"
    );
    for network in ["false", "[1]", "['example.com']"] {
        let project = project_with(&format!("network = {network}\nread = ['../cache']"));
        for file in
            ["home/tool/lib/a.txt", "home/tool/bin/a", "outside/\"odd\" name", "outside/scratch/b"]
        {
            project.write(&format!("../{file}"), "");
        }
        let words = [python(), "-c", &code];
        let (report, lines) = explain(&project, &words);
        let port = format!("127.0.0.1:{port}");
        assert_mentions(
            &report,
            &["lib/a.txt", "\"odd\" name", ".ruff_cache", "/proc/self/status", &port],
        );
        assert_mentions(
            &lines,
            &["\"~/tool\"", "/cache\"", "\"{worktree}/.ruff_cache\"", "/scratch\""],
        );
        assert_eq!(lines.lines().count(), 3, "{report}");

        configure(&project, &lines);
        assert_eq!(Run::of(&mut command(&project, &[], &words)).success(), "6\n");
        assert_eq!(explain(&project, &words).1, "");
    }
}

#[test]
fn it_allows_nothing_and_keeps_the_exit_status() {
    let project = project_with("network = false");
    project.write("code.txt", "one");
    let listen = "import socket; socket.create_server(('127.0.0.1', 0))";
    let script = format!("echo two > code.txt || {} -c \"{listen}\" || exit 9", python());
    let run = Run::of(&mut command(&project, &["--explain"], &["sh", "-c", &script]));
    assert_eq!((run.code, &*project.read("code.txt")), (Some(9), "one\n"));
    assert_mentions(&run.stderr, &["level = \"read-write\"", "network = [\"self\"]"]);
    assert_mentions(&explain(&project, &["true"]).0, &["refused nothing"]);
}

#[test]
fn no_grant_that_holds_keys_or_the_home_is_suggested() {
    let project = project_with("hide = ['private.txt']");
    let private = [
        "private.txt",
        "../home/.ssh/config",
        "../home/.aws/credentials",
        "../home/.cargo/credentials.toml",
        "../home/app/.env",
        "../data/revoked/1",
        "../home/.config/rclone/rclone.conf",
        "../home/.local/share/unknown/auth.json",
    ];
    let plain = ["../home/app/a", "../home/app/b", "../home/app/c", "../home/.gitconfig"];
    private.iter().chain(&plain).for_each(|file| project.write(file, "text"));
    project.write("../home/.config/unknown/settings", "[cloud]\naccess_token = 0123456789");
    project.write("../home/Documents/letter", "text");
    project.write("../outside/service/log", "");
    let _service = UnixListener::bind(project.path("../outside/service/socket")).unwrap();
    let files = [private.join(" "), plain.join(" ")].join(" ");
    let script = format!(
        "cat {files} ../home/.config/unknown/settings; ls ../home ../home/Documents ..
         touch ../home/new ../home/.gitconfig /tmp/$$.x ../outside/service/new; mkdir /tmp/mux-$$"
    );
    let (report, lines) = explain(&project, &["sh", "-c", &script]);
    assert_mentions(
        &report,
        &[".ssh/config (it may hold keys", "private.txt (`hide`", "home/new (", "(it holds more"],
    );
    assert_eq!(lines, "read = [\"~/.gitconfig\", \"~/app/a\", \"~/app/b\", \"~/app/c\"]\n");
    assert_omits(&lines, &["write"]);
}

#[test]
fn a_file_saved_beside_a_hidden_one_after_the_start_is_named() {
    let project = project_with("hide = ['.env']\nwrite = ['{worktree}/out']");
    [".env", "old", "src/old"].iter().for_each(|file| project.write(file, "text"));
    let script = "touch out/started; read go; cat old new src/new docs/new; echo > old";
    let mut command = command(&project, &["--explain"], &["sh", "-c", script]);
    let running = command.stdin(Stdio::piped()).stderr(Stdio::piped()).stdout(Stdio::null());
    let running = running.spawn().unwrap();
    eventually("it runs", || project.path("out/started").exists());
    ["new", "src/new", "docs/new"].iter().for_each(|file| project.write(file, "text"));
    let report = String::from_utf8(running.wait_with_output().unwrap().stderr).unwrap();
    assert_mentions(&report, &["work/new (it is newer", "docs/new (it is newer", "can then read"]);
    assert_omits(&report, &["old (it is newer", "src/new"]);
}

#[test]
fn a_program_that_cannot_be_read_is_explained_too() {
    let project = project_with("");
    project.write("../home/tool/lib/data", "");
    project.write("../home/tool/bin/other", "");
    std::fs::copy("/bin/true", project.path("../home/tool/bin/tool")).unwrap();
    let (_, lines) = explain(&project, &["../home/tool/bin/tool"]);
    assert_eq!(lines, "read = [\"~/tool\"]\n");
}

#[test]
fn one_file_among_the_sources_can_be_granted_alone() {
    let project = project_with("");
    let words = ["sh", "-c", "echo done > report.txt"];
    assert_mentions(
        &explain(&project, &words).1,
        &["To allow less", "add \"{worktree}/report.txt\" to `write`.\nlevel = \"read-write\""],
    );
    let with_a_folder = explain(&project, &["sh", "-c", "mkdir out; touch a.txt"]).1;
    assert_mentions(&with_a_folder, &[r#"add "{worktree}/a.txt" and "{worktree}/out" to"#]);
    assert_omits(&explain(&project, &["sh", "-c", "touch a.txt b.txt"]).1, &["less"]);
    project.write("old.txt", "");
    assert_omits(&explain(&project, &["sed", "-i", "s/a/b/", "old.txt"]).1, &["less"]);
    assert_omits(&explain(&project, &["sh", "-c", "echo >> rappmcp.toml"]).1, &["less"]);
    configure(&project, "write = ['{worktree}/report.txt']");
    assert_mentions(&explain(&project, &words).0, &["must be there before", "no line"]);
    project.write("report.txt", "");
    assert_eq!(explain(&project, &words).1, "");
    assert_eq!(project.read("report.txt"), "done\n");
}

#[test]
fn the_worktree_is_offered_for_gits_index_only_if_git_could_not_do_without() {
    let project = Project::checkout();
    configure(&project, "");
    project.write("a.txt", "two");
    let (report, lines) = explain(&project, &["sh", "-c", "git status; false"]);
    assert_mentions(&report, &["index.lock (git needs it only to stage"]);
    assert_omits(&lines, &["write"]);
    assert_mentions(&explain(&project, &["git", "add", "a.txt"]).1, &["read-write"]);
}

#[test]
fn a_commit_from_a_subfolder_is_sent_to_the_top_of_the_checkout() {
    let project = Project::checkout();
    project.write("part/b.txt", "new");
    configure(&project, "level = 'read-write'");
    let stage_in = |worktree: &str| {
        let mut command = command(&project, &["--explain"], &["git", "add", "--all"]);
        Run::of(command.env("SA_WORKTREE", project.path(worktree))).stderr
    };
    assert_mentions(&stage_in("part"), &["index.lock (to stage or commit", "checkout's top"]);
    assert_omits(&stage_in("."), &["index.lock"]);
    assert_mentions(&project.git_says(&["ls-files"]), &["part/b.txt"]);
}

#[test]
fn the_store_that_worktrees_share_is_never_offered() {
    let project = Project::checkout();
    project.git(&["worktree", "add", "../linked"]);
    let explain_in_linked = |settings: &str, script: &str| {
        configure(&project, settings);
        let mut command = command(&project, &["--explain"], &["sh", "-c", script]);
        Run::of(command.env("SA_WORKTREE", project.path("../linked"))).stderr
    };
    let report = explain_in_linked("", "git add --all");
    assert_mentions(&report, &["index.lock", "read-write"]);
    assert_omits(&report, &["write = "]);
    let report = explain_in_linked("", "git config a.b c");
    assert_mentions(&report, &["config.lock (your own git runs", "no line"]);
    let script = "touch ../work/.git/hooks/new ../work/.git/packed-refs.lock";
    assert_mentions(
        &explain_in_linked("level = 'read-write'", script),
        &["new (your own git runs", "lock (git commits without it", "no line"],
    );
}

//! The file tools: what they read and write, and where they refuse to go.

use std::fs;

use serde_json::{Value, json};

#[cfg(unix)]
use crate::support::assert_omits;
use crate::support::{Client, Project, assert_mentions};

fn edit(path: &str, old_text: &str, new_text: &str) -> Value {
    json!({"path": path, "old_text": old_text, "new_text": new_text})
}

/// Every tool that takes a path fails on this one, and gives `reason`.
#[track_caller]
fn assert_closed(client: &mut Client, path: &str, reason: &str) {
    for (tool, arguments) in [
        ("read_file", json!({"path": path})),
        ("list_files", json!({"path": path})),
        ("search_files", json!({"path": path, "pattern": "."})),
        ("write_file", json!({"path": path, "content": "changed"})),
        ("edit_file", edit(path, "canary", "changed")),
        ("git_diff", json!({"path": path})),
    ] {
        assert_mentions(&client.call_with(tool, arguments).failure(), &[reason]);
    }
}

#[test]
fn read_file_gives_lines_and_says_what_it_left_out() {
    let project = Project::checkout();
    project.write_bytes("lines.txt", "\u{feff}one\r\ntwo\r\nthree");
    project.write_bytes("empty.txt", "");
    project.write_bytes("image.png", b"\x89PNG\0\0");
    let mut client = project.serve_stock("reviewer");
    let mut read = |arguments| client.call_with("read_file", arguments);

    assert_eq!(read(json!({"path": "lines.txt"})).text(), "one\r\ntwo\r\nthree");
    assert_eq!(read(json!({"path": project.path("lines.txt"), "offset": 3})).text(), "three");
    assert_eq!(
        read(json!({"path": "lines.txt", "offset": 2, "limit": 1})).text(),
        "two\r\n[more lines follow; continue with offset 3]"
    );
    assert_eq!(read(json!({"path": "empty.txt"})).text(), "[the file is empty]");
    assert_mentions(&read(json!({"path": "lines.txt", "offset": 4})).failure(), &["line 3"]);
    assert_mentions(&read(json!({"path": "image.png"})).failure(), &["binary"]);
    assert_mentions(&read(json!({"path": "gone.txt"})).failure(), &["gone.txt'", "No such file"]);
    assert_mentions(&read(json!({"path": "."})).failure(), &["list_files"]);
    assert_mentions(&read(json!({"path": "a.txt", "lines": 1})).failure(), &["lines", "limit"]);
}

#[test]
fn long_answers_are_cut_and_say_how_to_go_on() {
    let project = Project::checkout();
    let content: String = (1..=200).map(|number| format!("línea {number}\n")).collect();
    project.write_bytes("a.txt", &content);
    project.write_bytes("wide.txt", "é".repeat(2000));
    (100..300).for_each(|number| project.write(&format!("many/{number}.txt"), "x"));
    project.config("[roles.small]\nextends = 'stock:reviewer'\nmax_output = '1KiB'");
    let mut client = project.serve("small");

    let start = client.call_with("read_file", json!({"path": "a.txt"})).text();
    let (shown, note) = start.rsplit_once('[').unwrap();
    assert!(content.starts_with(shown) && shown.ends_with('\n'), "{start}");
    assert_mentions(note, &[&format!("offset {}]", shown.lines().count() + 1)]);
    for (tool, arguments, facts) in [
        ("read_file", json!({"path": "wide.txt"}), ["ééé", "line 1 alone"]),
        ("list_files", json!({"path": "many"}), ["100.txt\n101.txt\n", "holds more"]),
        ("search_files", json!({"pattern": "nea"}), ["a.txt:1:línea 1\n", "narrow"]),
        ("git_diff", json!({}), ["+línea 1\n", "`stat`"]),
    ] {
        let text = client.call_with(tool, arguments).text();
        assert!(text.len() <= 1024, "{text}");
        assert_mentions(&text, &facts);
    }
}

#[test]
fn files_are_listed_and_searched_without_git_or_what_it_ignores() {
    let project = Project::checkout();
    project.write(".gitignore", "build/\n*.log");
    project.write_bytes("src/b.txt", "hay\r\nneedle\r\n");
    project.write_bytes("src/image.png", "\0needle\n");
    for path in [".hidden", "build/out.txt", "src/run.log", ".git/note"] {
        project.write(path, "needle");
    }
    let mut client = project.serve_stock("auditor");

    assert_eq!(client.call("list_files").text(), ".gitignore\n.hidden\na.txt\nbuild/\nsrc/\n");
    let listed = client.call_with("list_files", json!({"path": "src"}));
    assert_eq!(listed.text(), "b.txt\nimage.png\nrun.log\n");
    let mut search = |arguments| client.call_with("search_files", arguments);
    let in_src = "src/b.txt:2:needle\n";
    assert_eq!(
        search(json!({"pattern": "^ne+dle$"})).text(),
        format!(".hidden:1:needle\n{in_src}")
    );
    assert_eq!(search(json!({"pattern": "needle", "path": "src"})).text(), in_src);
    assert_eq!(search(json!({"pattern": "needle", "path": "src/b.txt"})).text(), in_src);
    assert_eq!(search(json!({"pattern": "--files"})).text(), "[no matches]");
    assert_mentions(&search(json!({"pattern": "("})).failure(), &["regular expression"]);
}

#[test]
fn edits_change_one_occurrence_and_no_other_byte() {
    let project = Project::checkout();
    project.write_bytes("dos.txt", "\u{feff}one\r\ntwo\r\nlast");
    project.write_bytes("latin.txt", b"caf\xe9 x x x\n");
    let mut client = project.serve_stock("implementor");
    let mut change = |path, old, new| client.call_with("edit_file", edit(path, old, new));

    change("dos.txt", "one\ntwo", "1\n2").text();
    change("dos.txt", "last", "3\n4").text();
    assert_eq!(project.read("dos.txt"), "\u{feff}1\r\n2\r\n3\r\n4");
    assert_mentions(&change("latin.txt", "x", "y").text(), &["first of 3"]);
    assert_eq!(fs::read(project.path("latin.txt")).unwrap(), b"caf\xe9 y x x\n");
    assert_mentions(&change("a.txt", "absent", "y").failure(), &["not in a.txt"]);
    assert_mentions(&change("a.txt", "", "y").failure(), &["empty"]);
    assert_eq!(project.read("a.txt"), "one\n");
}

#[test]
fn no_path_leaves_the_worktree_or_enters_git() {
    let project = Project::checkout();
    project.write("../outside/secret.txt", "canary");
    project.write("sub/.git/config", "canary");
    let mut client = project.serve_stock("implementor");

    let absolute = project.path("../outside/secret.txt");
    for path in ["../outside/secret.txt", "sub/../../outside/new.txt", absolute.to_str().unwrap()] {
        assert_closed(&mut client, path, "outside the worktree");
    }
    for path in [".git", ".git/config", ".GIT/config", "sub/../.git/new", "sub/.git/config"] {
        assert_closed(&mut client, path, "belongs to .git");
    }
    assert_eq!(project.read("../outside/secret.txt"), "canary\n");
    for path in ["sub/../b.txt", ".github/new/ci.yml", ".gitignore", "-rf"] {
        client.call_with("write_file", json!({"path": path, "content": "é\r\n"})).text();
        assert_eq!(project.read(path), "é\r\n");
    }
}

#[test]
fn the_gateways_config_can_be_read_but_not_written() {
    let project = Project::checkout();
    let config = "[roles.dev]\nextends = 'stock:implementor'\n";
    project.write("conf/roles.toml", config);
    let mut client = project.connect(&["serve", "--config", "conf/roles.toml", "--role", "dev"]);

    for path in [
        "conf/roles.toml",
        "conf/../conf/roles.toml",
        "rappmcp.toml",
        "RAPPMCP.toml",
        "rappmcp.toml.",
    ] {
        let written = client.call_with("write_file", json!({"path": path, "content": ""}));
        assert_mentions(&written.failure(), &["gateway's config"]);
        let edited = client.call_with("edit_file", edit(path, "implementor", "deployer"));
        assert_mentions(&edited.failure(), &["gateway's config"]);
    }
    assert_eq!(client.call_with("read_file", json!({"path": "conf/roles.toml"})).text(), config);
    client.call_with("write_file", json!({"path": "conf/other.toml", "content": "x"})).text();
    assert_eq!(project.read("conf/other.toml"), "x");
}

#[cfg(unix)]
#[test]
fn links_are_followed_only_within_the_worktree() {
    let project = Project::checkout();
    project.write("../outside/secret.txt", "canary");
    project.write(".git/note", "canary");
    let link = |name, target| std::os::unix::fs::symlink(target, project.path(name)).unwrap();
    link("out", "../outside".into());
    link("dangling", "../outside/new.txt".into());
    link("store", ".git".into());
    link("hook", ".git/hooks/new".into());
    link("settings", "rappmcp.toml".into());
    link("alias", project.path("a.txt"));
    link("loop", "loop".into());
    let mut client = project.serve_stock("implementor");

    assert_closed(&mut client, "out/secret.txt", "outside the worktree");
    assert_closed(&mut client, "dangling", "outside the worktree");
    assert_closed(&mut client, "store/note", "belongs to .git");
    assert_closed(&mut client, "hook", "belongs to .git");
    assert_closed(&mut client, "loop", "symbolic links");
    let found = client.call_with("search_files", json!({"pattern": "canary"}));
    assert_eq!(found.text(), "[no matches]");

    let mut write = |path| client.call_with("write_file", json!({"path": path, "content": "new"}));
    assert_mentions(&write("settings").failure(), &["gateway's config"]);
    write("alias").text();
    assert_eq!(project.read("a.txt"), "new");
    assert!(project.path("alias").is_symlink());
}

#[cfg(unix)]
#[test]
fn writes_replace_a_regular_file_in_one_step_and_keep_its_mode() {
    use std::os::unix::fs::PermissionsExt;

    let project = Project::checkout();
    fs::set_permissions(project.path("a.txt"), fs::Permissions::from_mode(0o750)).unwrap();
    crate::support::Run::of(project.command("mkfifo").arg("pipe")).success();
    let opened_before = fs::File::open(project.path("a.txt")).unwrap();
    let mut client = project.serve_stock("implementor");

    client.call_with("write_file", json!({"path": "a.txt", "content": "two"})).text();
    client.call_with("edit_file", edit("a.txt", "two", "three")).text();
    assert_eq!(project.read("a.txt"), "three");
    assert_eq!(std::io::read_to_string(opened_before).unwrap(), "one\n");
    assert_eq!(project.path("a.txt").metadata().unwrap().permissions().mode() & 0o777, 0o750);

    for (tool, arguments) in [
        ("read_file", json!({"path": "pipe"})),
        ("search_files", json!({"path": "pipe", "pattern": "x"})),
        ("write_file", json!({"path": "pipe", "content": "x"})),
        ("edit_file", edit("pipe", "x", "y")),
    ] {
        assert_mentions(&client.call_with(tool, arguments).failure(), &["not a regular file"]);
    }
    assert_omits(&client.call_with("search_files", json!({"pattern": "."})).text(), &["pipe"]);
    assert_eq!(client.call("list_files").text(), "a.txt\npipe\n");
}

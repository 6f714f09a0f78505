//! What a reviewer sees of commits and of new files.

use serde_json::json;

use crate::support::{Project, assert_mentions, assert_omits};

/// `First` and `Second` on main, then `Third` on the branch that is checked out.
fn history() -> Project {
    let project = Project::checkout();
    project.write("a.txt", "one\ntwo");
    project.write("--stat", "odd name");
    project.commit_all("Second\n\nWhy it changed.");
    project.git(&["switch", "--create", "topic"]);
    project.write("src/b.txt", "three");
    project.commit_all("Third");
    project
}

#[test]
fn a_commit_or_an_old_file_is_shown() {
    let project = history();
    let mut client = project.serve_stock("reviewer");
    let mut show = |arguments| client.call_with("git_show", arguments);

    let second = show(json!({"revision": "main"})).text();
    assert_mentions(
        &second,
        &["Test <test@example.com>", "Why it changed.", "2 files changed", "+two"],
    );
    assert_mentions(&show(json!({"revision": "main~1"})).text(), &["First", "+one"]);
    let narrowed = show(json!({"revision": "main", "path": "--stat"})).text();
    assert_mentions(&narrowed, &["+odd name"]);
    assert_omits(&narrowed, &["+two"]);
    assert_eq!(show(json!({"revision": "HEAD~2:a.txt"})).text(), "one\n");
    assert_mentions(
        &show(json!({"revision": "HEAD", "path": "a.txt"})).text(),
        &["changes nothing there"],
    );
    assert_mentions(&show(json!({"revision": "HEAD:src"})).failure(), &["folder"]);
    assert_mentions(&show(json!({"revision": "main..topic"})).failure(), &["git_log"]);

    project.git(&["switch", "main"]);
    project.git(&["merge", "--no-ff", "--message=Merged", "topic"]);
    assert_mentions(&show(json!({"revision": "HEAD"})).text(), &["Merged", "+three"]);
}

#[test]
fn a_file_that_became_a_link_has_its_own_history() {
    let project = history();
    std::fs::remove_file(project.path("a.txt")).unwrap();
    std::os::unix::fs::symlink("src/b.txt", project.path("a.txt")).unwrap();
    let mut client = project.serve_stock("reviewer");
    assert_mentions(&client.call_with("git_diff", json!({"path": "a.txt"})).text(), &["-two"]);
    project.commit_all("Link");
    assert_eq!(
        client.call_with("git_show", json!({"revision": "main:a.txt"})).text(),
        "one\ntwo\n"
    );
    assert_mentions(
        &client.call_with("git_log", json!({"path": "a.txt"})).text(),
        &["Link", "First"],
    );
}

#[test]
fn no_revision_is_taken_for_an_option() {
    let project = history();
    let mut client = project.serve_stock("implementor");
    let blob = project.git_says(&["rev-parse", "HEAD:a.txt"]);
    for revision in ["--output=leak", "-p", "^main", ":a.txt", "--all:a.txt", blob.trim()] {
        for (tool, name) in [("git_show", "revision"), ("git_log", "range"), ("git_diff", "base")] {
            let failure = client.call_with(tool, json!({name: revision})).failure();
            assert_mentions(&failure, &["is not a branch, tag or commit"]);
        }
    }
    client.call_with("git_log", json!({"range": "main..--output=leak"})).failure();
    assert!(!project.path("leak").exists());
}

#[test]
fn the_log_takes_a_range_and_a_path_and_gives_details() {
    let project = history();
    let mut client = project.serve_stock("reviewer");
    let mut log = |arguments| client.call_with("git_log", arguments).text();
    for (arguments, subjects) in [
        (json!({"range": "main..HEAD"}), "Third"),
        (json!({"range": "main"}), "Second First"),
        (json!({"range": "main...", "count": 5}), "Third"),
        (json!({"path": "--stat"}), "Second"),
        (json!({"offset": 3}), "First"),
    ] {
        let listed = log(arguments);
        assert_eq!(Vec::from_iter(listed.lines().map(|it| &it[8..])).join(" "), subjects);
    }
    assert_eq!(log(json!({"range": "topic..main", "details": true})), "[no commits match]");
    let details = log(json!({"details": true, "count": 2}));
    assert_mentions(
        &details,
        &["Author: Test", "Why it changed.", "src/b.txt | 1 +", "a.txt  | 1 +"],
    );
    assert_omits(&details, &["First", "+two"]);
}

#[test]
fn blame_gives_a_range_of_lines() {
    let project = history();
    project.write("new.txt", "untracked");
    let second = project.git_says(&["rev-parse", "--short", "main"]);
    let mut client = project.serve_stock("reviewer");
    let mut blame = |arguments| client.call_with("git_blame", arguments);

    assert_mentions(
        &blame(json!({"path": "a.txt", "limit": 1})).text(),
        &["1) one\n", "offset 2]"],
    );
    let rest = blame(json!({"path": "a.txt", "offset": 2, "limit": 1})).text();
    assert!(rest.starts_with(second.trim()) && rest.ends_with("2) two\n"), "{rest}");
    assert_mentions(&blame(json!({"path": "--stat"})).text(), &["Test", "odd name"]);
    assert_mentions(&blame(json!({"path": "a.txt", "offset": 9})).failure(), &["only 2 lines"]);
    assert_mentions(&blame(json!({"path": "new.txt"})).failure(), &["no commit", "read_file"]);
}

#[test]
fn new_and_moved_files_show_in_a_diff_that_writes_nothing() {
    let project = history();
    project.write(".gitignore", "*.log");
    project.write("run.log", "ignored");
    project.write("new/c.txt", "fresh");
    std::fs::rename(project.path("src/b.txt"), project.path("b.txt")).unwrap();
    let status = project.git_says(&["status", "--porcelain"]);
    let mut client = project.serve_stock("reviewer");

    assert_omits(&client.call("git_diff").text(), &["fresh"]);
    let diff = client.call_with("git_diff", json!({"untracked": true})).text();
    assert_mentions(&diff, &["+++ b/new/c.txt", "+fresh", "rename to b.txt"]);
    assert_omits(&diff, &["ignored"]);
    let since =
        client.call_with("git_diff", json!({"untracked": true, "base": "main", "path": "new"}));
    assert_mentions(&since.text(), &["+fresh"]);
    assert_eq!(project.git_says(&["status", "--porcelain"]), status);
}

#[test]
fn long_output_can_be_read_to_its_end() {
    let project = Project::checkout();
    project.write_bytes("a.txt", (0..300).map(|it| format!("line {it}\n")).collect::<String>());
    project.commit_all("Long");
    project.config("version = 2\n[roles.dev]\nextends = 'stock:reviewer'\nmax_output = '1KiB'");
    let mut client = project.serve("dev");
    for (tool, mut arguments) in [
        ("git_show", json!({"revision": "HEAD"})),
        ("git_show", json!({"revision": "HEAD:a.txt"})),
        ("git_diff", json!({"base": "HEAD~1"})),
        ("git_blame", json!({"path": "a.txt"})),
        ("search_files", json!({"pattern": "^line "})),
    ] {
        let mut all = String::new();
        loop {
            let page = client.call_with(tool, arguments.clone()).text();
            all += &page;
            let Some((_, next)) = page.rsplit_once("continue with offset ") else { break };
            arguments["offset"] = next.trim_end_matches(']').parse::<u32>().unwrap().into();
        }
        (0..300).for_each(|it| assert_mentions(&all, &[&format!("line {it}\n")]));
    }
}

#[test]
fn what_is_hidden_stays_out_of_the_history_too() {
    let project = history();
    project.write("app.key", "canary");
    project.commit_all("Only a key");
    project.git(&["rm", "app.key"]);
    project.write("a.txt", "changed");
    project.commit_all("Drop the key");
    project.write("new.key", "canary");
    project.config("version = 2\n[roles.dev]\nextends = 'stock:reviewer'\nhide = ['*.key']");
    let mut client = project.serve("dev");

    for (tool, arguments, fact) in [
        ("git_show", json!({"revision": "HEAD"}), "+changed"),
        ("git_show", json!({"revision": "HEAD~1"}), "Only a key"),
        ("git_log", json!({"details": true}), "Only a key"),
        ("git_diff", json!({"untracked": true, "base": "HEAD~1"}), "+changed"),
        ("find_files", json!({"pattern": "*"}), "a.txt"),
    ] {
        let text = client.call_with(tool, arguments).text();
        assert_mentions(&text, &[fact]);
        assert_omits(&text, &["canary", "app.key", "new.key"]);
    }
    for (tool, arguments) in [
        ("git_show", json!({"revision": "HEAD~1:app.key"})),
        ("git_show", json!({"revision": "HEAD~1", "path": "app.key"})),
        ("git_blame", json!({"path": "new.key"})),
    ] {
        assert_mentions(&client.call_with(tool, arguments).failure(), &["`hide`"]);
    }
}

#[test]
fn a_subfolder_sees_only_its_own_history() {
    let project = history();
    let mut client = project.serve_in("src", "reviewer");
    let mut show = |revision| client.call_with("git_show", json!({"revision": revision}));
    assert_mentions(&show("HEAD").text(), &["+++ b/b.txt"]);
    assert_eq!(show("HEAD:b.txt").text(), "three\n");
    assert_omits(&show("main").text(), &["Second", "+two"]);
    assert_mentions(&show("HEAD:../a.txt").failure(), &["outside the worktree"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_clone_that_borrows_its_objects_names_the_grant_that_it_needs() {
    let project = history();
    project.git(&["clone", "--shared", ".", "../clone"]);
    let objects = project.path(".git/objects");
    let mut client = project.serve_in("../clone", "reviewer");
    for tool in ["git_log", "git_status"] {
        assert_mentions(
            &client.call(tool).failure(),
            &["borrows", "`read`", objects.to_str().unwrap()],
        );
    }
    project.config("[roles.dev]\nextends = 'stock:reviewer'\nread = ['.git/objects']");
    let clone = project.path("../clone");
    let project = project.with_env("SA_WORKTREE", clone.to_str().unwrap());
    assert_mentions(&project.serve("dev").call("git_log").text(), &["Third"]);
}

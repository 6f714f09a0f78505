//! The git tools, in each shape of checkout.

use std::fs;

use serde_json::json;

use crate::support::{Project, assert_mentions, assert_omits};

#[test]
fn a_repository_with_no_commits_gets_its_first() {
    let project = Project::empty_checkout();
    project.write("añadido.txt", "one");
    let mut client = project.serve_stock("implementor");

    assert_eq!(client.call("git_log").text(), "[no commits yet]");
    assert_eq!(client.call("git_status").text(), "?? añadido.txt\n");
    assert_eq!(client.call("git_diff").text(), "[no changes]");
    let diff = client.call_with("git_diff", json!({"base": "main"}));
    assert_mentions(&diff.failure(), &["no commits yet"]);

    let message = "--amend $(x) `y`\n\n# Not a comment";
    let mut commit = |message| client.call_with("git_commit", json!({"message": message}));
    assert_mentions(&commit(" ").failure(), &["`message` is empty"]);
    assert_mentions(&commit(message).text(), &["1 file changed"]);
    assert_mentions(&commit("Again").failure(), &["nothing to commit"]);
    assert_eq!(
        project.git_says(&["log", "--format=%an <%ae> %B"]).trim_end(),
        format!("Global Name <global@example.com> {message}")
    );
    assert_eq!(client.call("git_status").text(), "[no changes]");
}

#[test]
fn a_folder_that_is_no_checkout_is_named_as_the_cause() {
    let project = Project::new();
    let mut client = project.serve_stock("auditor");
    for tool in ["git_status", "git_diff", "git_log"] {
        assert_mentions(&client.call(tool).failure(), &["not a git repository"]);
    }
}

#[test]
fn diff_shows_unstaged_staged_or_all_since_the_base() {
    let project = Project::checkout();
    project.git(&["branch", "topic"]);
    project.write("later.txt", "only on main");
    project.commit_all("Later");
    project.git(&["switch", "topic"]);
    project.write("b.txt", "committed");
    project.commit_all("Second");
    project.write("--stat", "staged");
    project.git(&["add", "--all"]);
    project.write("a.txt", "edited");
    let mut client = project.serve_stock("reviewer");

    for (arguments, shown, hidden) in [
        (json!({}), &["+edited"][..], &["+staged", "+committed"][..]),
        (json!({"staged": true}), &["+staged"], &["+edited", "+committed"]),
        (json!({"base": "main"}), &["+edited", "+staged", "+committed"], &["only on main"]),
        (json!({"base": "main", "path": "--stat"}), &["+staged"], &["a.txt", "b.txt"]),
        (json!({"base": "main", "stat": true}), &["3 files changed"], &["+edited"]),
        (json!({"path": ":/a.txt"}), &["[no changes]"], &["+edited"]),
    ] {
        let diff = client.call_with("git_diff", arguments).text();
        assert_mentions(&diff, shown);
        assert_omits(&diff, hidden);
    }
    for base in ["absent", "--output=leak", "main..topic", "main:a.txt"] {
        let failure = client.call_with("git_diff", json!({"base": base})).failure();
        assert_mentions(&failure, &[base, "not a branch"]);
        assert_omits(&failure, &["shallow"]);
    }
}

#[test]
fn a_shallow_clone_is_named_when_it_lacks_the_merge_base() {
    let project = Project::checkout();
    project.git(&["switch", "--create", "topic"]);
    project.write("a.txt", "two");
    project.commit_all("Second");
    let origin = format!("file://{}", project.path("").display());
    project.git(&["clone", "--depth=1", "--no-single-branch", &origin, "../clone"]);
    let mut client = project.serve_in("../clone", "reviewer");
    let mut diff = || client.call_with("git_diff", json!({"base": "origin/main"}));

    assert_mentions(&diff().failure(), &["shallow clone", "--unshallow"]);
    project.git(&["-C", "../clone", "fetch", "--unshallow"]);
    assert_mentions(&diff().text(), &["+two"]);
}

#[test]
fn log_has_twenty_lines_unless_asked_and_never_over_a_hundred() {
    let project = Project::checkout();
    for number in 1..=101 {
        project.git(&["commit", "--allow-empty", "--message", &format!("Step {number}\n\nBody")]);
    }
    let mut client = project.serve_stock("reviewer");

    assert_eq!(client.call("git_log").text().lines().count(), 20);
    assert_eq!(client.call_with("git_log", json!({"count": 500})).text().lines().count(), 100);
    let latest = client.call_with("git_log", json!({"count": 1})).text();
    assert_eq!(latest, project.git_says(&["log", "--oneline", "-1"]));
}

#[test]
fn a_worktree_that_is_a_subfolder_sees_and_commits_only_itself() {
    let project = Project::checkout();
    project.write(".gitignore", "*.log");
    project.write("app/b.txt", "one");
    project.commit_all("Add the app");
    project.write("a.txt", "staged elsewhere");
    project.git(&["add", "a.txt"]);
    project.write("app/b.txt", "two");
    project.write("app/run.log", "two");
    let mut client = project.serve_in("app", "implementor");

    assert_eq!(client.call("git_status").text(), " M b.txt\n");
    let diff = client.call_with("git_diff", json!({"base": "main"})).text();
    assert_mentions(&diff, &["+++ b/b.txt", "+two"]);
    assert_omits(&diff, &["elsewhere"]);
    assert_eq!(client.call_with("search_files", json!({"pattern": "two"})).text(), "b.txt:1:two\n");
    assert_omits(&client.call("git_log").text(), &["First"]);
    client.call_with("git_commit", json!({"message": "Change the app"})).text();
    assert_eq!(project.git_says(&["show", "--name-only", "--format="]), "app/b.txt\n");
    assert_eq!(project.git_says(&["status", "--porcelain"]), "M  a.txt\n");
}

#[test]
fn commits_follow_the_users_own_settings() {
    let project = Project::checkout();
    project.write("../home/.gitconfig", "[core]\nautocrlf = input");
    project.write("../config/git/ignore", ".env");
    project.write(".env", "secret");
    project.git(&["config", "user.useConfigOnly", "true"]);
    let mut client = project.serve_stock("implementor");
    let mut commit = |content| {
        project.write_bytes("b.txt", content);
        client.call_with("git_commit", json!({"message": "Change"}))
    };
    let author = || project.git_says(&["log", "-1", "--format=%an"]);

    assert_mentions(&commit("x").failure(), &["user.name"]);
    assert_eq!(project.git_says(&["status", "--porcelain"]), "?? b.txt\n");

    project.git(&["config", "--global", "includeIf.gitdir:work/.path", "identity"]);
    project.write("../home/identity", "[user]\nname = Two \\\"Q\\\" Words\nemail = w@example.com");
    commit("dos\r\n").text();
    assert_eq!(author(), "Two \"Q\" Words\n");
    assert_eq!(project.git_says(&["ls-files"]), "a.txt\nb.txt\n");
    assert_eq!(project.git_says(&["show", "HEAD:b.txt"]), "dos\n");

    project.git(&["config", "user.name", "Local Name"]);
    commit("local").text();
    assert_eq!(author(), "Local Name\n");

    let project = project.with_env("GIT_AUTHOR_NAME", "Variable Name");
    project.write("b.txt", "variable");
    project.serve_stock("implementor").call_with("git_commit", json!({"message": "x"})).text();
    assert_eq!(
        project.git_says(&["log", "-1", "--format=%an, %cn"]),
        "Variable Name, Local Name\n"
    );
}

#[test]
fn reading_runs_no_configured_program_and_committing_runs_the_hooks() {
    use std::os::unix::fs::PermissionsExt;

    let project = Project::checkout();
    project.write(".gitattributes", "*.txt filter=a=b diff=text");
    project.write("same.txt", "same");
    project.commit_all("Second");
    let unsigned = project.git_says(&["cat-file", "commit", "HEAD"]);
    let signature = "\ngpgsig -----BEGIN PGP SIGNATURE-----\n -----END PGP SIGNATURE-----\n\n";
    project.write_bytes("../signed", unsigned.replacen("\n\n", signature, 1));
    let signed = project.git_says(&["hash-object", "-w", "-t", "commit", "../signed"]);
    project.git(&["update-ref", "HEAD", signed.trim()]);

    // Each program leaves its name in HOME, which even a read-only role can write.
    let program = |name: &str| {
        let path = project.path(&format!(".git/hooks/{name}"));
        let work = if name.starts_with("filter") { "cat" } else { "" };
        fs::write(&path, format!("#!/bin/sh\necho {name} >> \"$HOME/ran\"\n{work}\n")).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path.to_str().unwrap().to_owned()
    };
    let keys = [
        "core.fsmonitor",
        "diff.external",
        "diff.text.textconv",
        "filter.a=b.clean",
        "filter.a=b.smudge",
        "gpg.program",
    ];
    for key in keys {
        project.git(&["config", key, &program(key)]);
    }
    program("post-index-change");
    program("pre-commit");
    project.git(&["config", "filter.a=b.required", "true"]);
    project.git(&["config", "log.showSignature", "true"]);
    project.write("a.txt", "two");
    let touched = fs::File::options().write(true).open(project.path("same.txt")).unwrap();
    touched.set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_secs(1)).unwrap();
    let index = fs::read(project.path(".git/index")).unwrap();
    let mut client = project.serve_stock("implementor");

    assert_eq!(client.call("git_status").text(), " M a.txt\n");
    for (arguments, fact) in [(json!({}), "+two"), (json!({"stat": true}), "1 file changed")] {
        let diff = client.call_with("git_diff", arguments).text();
        assert_mentions(&diff, &[fact]);
        assert_omits(&diff, &["same.txt"]);
    }
    assert_mentions(&client.call("git_log").text(), &["Second"]);
    let ran = "../data/tenants/default/implementor/home/ran";
    assert!(!project.path(ran).exists(), "{}", project.read(ran));
    assert_eq!(fs::read(project.path(".git/index")).unwrap(), index);

    for args in [&["diff"][..], &["diff", "--no-ext-diff"], &["log"]] {
        project.git_says(args);
    }
    assert_mentions(&project.read("../home/ran"), &keys);
    client.call_with("git_commit", json!({"message": "Third"})).text();
    assert_mentions(&project.read(ran), &["pre-commit", "filter.a=b.clean"]);
}

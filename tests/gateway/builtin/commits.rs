//! `git_commit` and `git_restore` record and discard just what they were asked to.

use std::fs;

use serde_json::json;

use crate::support::{Project, Run, assert_mentions, assert_omits};

fn committed(project: &Project) -> String {
    project.git_says(&["show", "--name-status", "--no-renames", "--format="])
}

fn status(project: &Project) -> String {
    project.git_says(&["status", "--porcelain", "--untracked-files=all"])
}

#[test]
fn only_the_named_paths_are_committed() {
    let project = Project::checkout();
    project.write(".gitignore", "*.log");
    project.write("old.txt", "moved");
    project.write("gone.txt", "removed");
    project.commit_all("Second");
    fs::rename(project.path("old.txt"), project.path("-n")).unwrap();
    project.git(&["rm", "gone.txt"]);
    for path in ["a.txt", "staged.txt", "src/*", "src/run.log", "src/.rappmcp-1.tmp", "other.txt"] {
        project.write(path, "new");
    }
    project.git(&["add", "staged.txt"]);
    let before = status(&project);
    let mut client = project.serve_stock("implementor");
    let mut commit =
        |paths: &[&str]| client.call_with("git_commit", json!({"message": "x", "paths": paths}));

    for (paths, reason) in [
        (&[][..], "`paths` is empty"),
        (&["a.txt", "typo.txt"], "typo.txt"),
        (&["*.txt"], "nothing at"),
        (&["src/run.log"], ".gitignore"),
        (&[".gitignore"], "no changes"),
    ] {
        assert_mentions(&commit(paths).failure(), &[reason]);
        assert_eq!(status(&project), before);
    }
    commit(&["old.txt", "-n", "src", "gone.txt", ".gitignore"]).text();
    assert_eq!(committed(&project), "A\t-n\nD\tgone.txt\nD\told.txt\nA\tsrc/*\n");
    assert_eq!(status(&project), " M a.txt\nA  staged.txt\n?? other.txt\n?? src/.rappmcp-1.tmp\n");
    client.call_with("git_commit", json!({"message": "The rest"})).text();
    assert_eq!(status(&project), "?? src/.rappmcp-1.tmp\n");
}

/// Both branches change `a.txt`, to these bytes, and merging them has stopped.
fn conflict(ours: &[u8], theirs: &[u8]) -> Project {
    let project = Project::checkout();
    project.git(&["switch", "--create", "topic"]);
    project.write_bytes("a.txt", theirs);
    project.commit_all("Theirs");
    project.git(&["switch", "main"]);
    project.write_bytes("a.txt", ours);
    project.commit_all("Ours");
    assert_eq!(Run::of(project.command("git").args(["merge", "topic"])).code, Some(1));
    project
}

#[test]
fn a_merge_is_concluded_only_once_its_conflicts_are_resolved() {
    let project = conflict(b"ours\n", b"theirs\n");
    let mut client = project.serve_stock("implementor");
    let mut commit =
        |paths| client.call_with("git_commit", json!({"message": "Merge", "paths": paths}));

    assert_mentions(&commit(json!(null)).failure(), &["conflict markers in a.txt"]);
    assert_eq!(status(&project), "UU a.txt\n");
    project.git(&["add", "a.txt"]);
    assert_mentions(&commit(json!(null)).failure(), &["conflict markers in a.txt"]);
    project.git(&["checkout", "--merge", "a.txt"]);
    project.write("a.txt", "theirs");
    assert_mentions(&commit(json!(["a.txt"])).failure(), &["leave out `paths`"]);
    commit(json!(null)).text();
    assert_eq!(project.git_says(&["log", "-1", "--format=%p"]).split(' ').count(), 2);
}

#[test]
fn markers_are_refused_after_a_move_a_squash_and_half_an_edit() {
    let project = conflict(b"ours\n", b"theirs\n");
    let mut client = project.serve_stock("implementor");
    assert_eq!(client.call("git_status").text(), "UU a.txt\n[a merge is under way]");
    let mut commit = || client.call_with("git_commit", json!({"message": "Merge"}));
    fs::rename(project.path("a.txt"), project.path("c.txt")).unwrap();
    assert_mentions(&commit().failure(), &["conflict markers in c.txt"]);
    fs::remove_file(project.path("c.txt")).unwrap();

    project.git(&["reset", "--hard"]);
    Run::of(project.command("git").args(["merge", "--squash", "topic"]));
    project.write("a.txt", "ours\n||||||| base\none\n=======\ntheirs");
    project.git(&["add", "--all"]);
    assert_mentions(&commit().failure(), &["conflict markers in a.txt"]);
    project.write("a.txt", "both");
    commit().text();
    project.write("fixture.txt", "<<<<<<< meant\n>>>>>>> so");
    commit().text();
}

#[test]
fn named_paths_are_committed_as_they_are_staged() {
    let project = Project::checkout();
    ["app/settings", "app/file"].iter().for_each(|path| project.write(path, "old"));
    project.commit_all("Second");
    project.git(&["rm", "--cached", "app/settings"]);
    project.write("app/.gitignore", "settings");
    fs::remove_file(project.path("app/file")).unwrap();
    project.write("app/file/inside", "new");
    project.write("a.txt", "staged outside");
    project.git(&["add", "a.txt"]);

    let paths = json!({"message": "x", "paths": ["settings", ".gitignore", "file"]});
    project.serve_in("app", "implementor").call_with("git_commit", paths).text();
    assert_eq!(
        committed(&project),
        "A\tapp/.gitignore\nD\tapp/file\nA\tapp/file/inside\nD\tapp/settings\n"
    );
    assert_eq!(status(&project), "M  a.txt\n");
}

#[test]
fn what_git_would_pass_over_is_not_called_unchanged() {
    let project = Project::checkout();
    project.git(&["clone", ".", "../library"]);
    project.git(&["-c", "protocol.file.allow=always", "submodule", "add", "../library", "lib"]);
    project.commit_all("Second");
    project.git(&["update-index", "--assume-unchanged", "a.txt"]);
    ["lib/a.txt", "a.txt", "b.txt"].iter().for_each(|path| project.write(path, "changed"));
    let mut client = project.serve_stock("implementor");
    for (tool, arguments, reason) in [
        ("git_diff", json!({"path": "lib/a.txt"}), "submodule"),
        ("git_restore", json!({"paths": ["lib"]}), "submodule"),
        ("git_commit", json!({"message": "x", "paths": ["lib/a.txt"]}), "submodule"),
        ("git_restore", json!({"paths": "a.txt"}), "--assume-unchanged"),
        ("git_commit", json!({"message": "x", "paths": ["a.txt", "b.txt"]}), "--assume-unchanged"),
    ] {
        assert_mentions(&client.call_with(tool, arguments).failure(), &[reason]);
    }
    let all = client.call_with("git_commit", json!({"message": "x"})).text();
    assert_mentions(&all, &["b.txt", "submodule lib are not committed"]);
}

#[test]
fn a_cherry_pick_ends_with_its_commit_in_a_linked_worktree_too() {
    let project = conflict(b"ours\n", b"theirs\n");
    project.git(&["worktree", "add", "../linked"]);
    Run::of(project.command("git").args(["-C", "../linked", "cherry-pick", "topic"]));
    let picking = project.path(".git/worktrees/linked/CHERRY_PICK_HEAD");
    assert!(picking.exists());
    project.write("../linked/a.txt", "both");
    let mut client = project.serve_in("../linked", "implementor");
    assert_omits(&client.call_with("git_commit", json!({"message": "Pick"})).text(), &["error"]);
    assert!(!picking.exists());
}

#[test]
fn a_conflict_with_no_markers_must_be_settled_in_git() {
    let project = conflict(b"\0ours", b"\0theirs");
    let mut client = project.serve_stock("implementor");
    let mut commit = || client.call_with("git_commit", json!({"message": "Merge"}));
    assert_mentions(&commit().failure(), &["a.txt", "git add"]);
    project.git(&["add", "a.txt"]);
    commit().text();
}

/// Its `git-lfs` keeps content where the real one does, and is named in the user's own config.
fn with_large_files() -> Project {
    let project = Project::checkout();
    project.write(".gitattributes", "*.bin filter=lfs\n*.ipynb filter=strip");
    project.commit_all("Track");
    let keep = "store=$(git rev-parse --git-common-dir)/lfs/objects; mkdir -p $store && cat > $store/x && echo pointer";
    project.script("../programs/git-lfs", keep);
    for (key, value) in
        [("lfs.clean", "git-lfs clean"), ("lfs.required", "true"), ("strip.clean", "true")]
    {
        project.git(&["config", "--global", &format!("filter.{key}"), value]);
    }
    project
}

#[test]
fn a_linked_worktree_of_a_bare_clone_commits_through_lfs() {
    let project = with_large_files();
    project.git(&["clone", "--bare", ".", "../bare.git"]);
    let path =
        format!("{}:{}", project.path("../programs").display(), std::env::var("PATH").unwrap());
    let project = project.with_env("PATH", &path);
    project.git(&[
        "-C",
        "../bare.git",
        "-c",
        "filter.lfs.required=false",
        "worktree",
        "add",
        "../linked",
        "main",
    ]);
    project.write("../linked/model.bin", "weights");
    let mut client = project.serve_in("../linked", "implementor");

    client.call_with("git_commit", json!({"message": "Add"})).text();
    assert_eq!(project.git_says(&["-C", "../linked", "show", "HEAD:model.bin"]), "pointer\n");
    assert_eq!(project.read("../bare.git/lfs/objects/x"), "weights\n");
}

#[test]
fn a_file_whose_filter_stays_behind_is_not_committed_raw() {
    let project = with_large_files();
    project.write("notes.ipynb", "output");
    let commit = json!({"message": "Add"});
    let refused = project.serve_stock("implementor").call_with("git_commit", commit.clone());
    assert_mentions(&refused.failure(), &["notes.ipynb", "`strip`"]);
    fs::remove_file(project.path("notes.ipynb")).unwrap();

    let role = "[roles.dev]\nextends = 'stock:implementor'\n[tenants.acme]\nroles = ['dev']\nworktrees = 'work'";
    project.write("../roles.toml", &format!("sandbox = 'best-effort'\n{role}"));
    fs::create_dir(project.path("../bare")).unwrap();
    std::os::unix::fs::symlink(which::which("git").unwrap(), project.path("../bare/git")).unwrap();
    let path = project.path("../bare");
    let project = project.with_env("PATH", path.to_str().unwrap());
    let mut client = project.connect(&["serve", "--config", "../roles.toml", "--role", "dev"]);
    project.write("model.bin", "weights");
    assert_mentions(
        &client.call_with("git_commit", commit.clone()).failure(),
        &["model.bin", "git-lfs"],
    );
    fs::rename(project.path("model.bin"), project.path("model.txt")).unwrap();
    client.call_with("git_commit", commit).text();
}

#[test]
fn restoring_discards_changes_and_never_deletes() {
    let project = Project::checkout();
    let config = "version = 2\n[roles.dev]\nextends = 'stock:implementor'\nhide = ['*.key']";
    for path in ["src/b.txt", "src/c.txt", "app.key", "rappmcp.toml", "blocked"] {
        project.write(path, "old");
    }
    project.commit_all("Second");
    project.config(config);
    for path in ["a.txt", "src/b.txt", "src/staged.txt", "src/new.txt", "app.key"] {
        project.write(path, "new");
    }
    project.git(&["add", "src/b.txt", "src/staged.txt"]);
    fs::remove_file(project.path("src/c.txt")).unwrap();
    fs::remove_file(project.path("blocked")).unwrap();
    project.write("blocked/work.txt", "new");
    let before = status(&project);
    let mut client = project.serve("dev");
    let mut restore = |paths: &[&str]| client.call_with("git_restore", json!({"paths": paths}));

    for (paths, reason) in [
        (&["a.txt", "src/new.txt"][..], "delete_file"),
        (&["."], "blocked would be lost"),
        (&["app.key"], "`hide`"),
        (&["rappmcp.toml"], "config"),
        (&[], "empty"),
    ] {
        assert_mentions(&restore(paths).failure(), &[reason]);
        assert_eq!(status(&project), before);
    }
    assert_eq!(restore(&["src"]).text(), "Restored src/b.txt\nRestored src/c.txt\n");
    assert_mentions(&restore(&["src"]).text(), &["nothing to restore"]);
    fs::remove_dir_all(project.path("blocked")).unwrap();
    restore(&["."]).text();
    assert_eq!(
        status(&project),
        " M app.key\n M rappmcp.toml\nA  src/staged.txt\n?? src/new.txt\n"
    );
}

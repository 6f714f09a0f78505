//! The built-in tools keep to `hide` in every role, confined or not.

use serde_json::json;

use crate::support::{Client, Project, assert_mentions, assert_omits};

fn in_every_role(test: impl Fn(&Project, Client, bool)) {
    for (top, level) in [("", "read-only"), ("", "read-write"), ("sandbox = 'off'", "read-write")] {
        let project = Project::checkout();
        project.write("tracked [1].key", "canary-old");
        project.write(".gitignore", "ignored.key");
        project.commit_all("Second");
        for file in ["tracked [1].key", "ignored.key", "new.key", "app/secrets/deep/file"] {
            project.write(file, "canary-new");
        }
        project.write("a.txt", "two");
        project.write("app/code", "no canary");
        let role = format!(
            "extends = 'stock:implementor'\nlevel = '{level}'\nhide = ['*.key', 'secrets/']"
        );
        project.replace("../roles.toml", &format!("{top}\n[roles.dev]\n{role}"));
        let client = project.connect(&["serve", "--config", "../roles.toml", "--role", "dev"]);
        test(&project, client, level == "read-write");
    }
}

#[test]
fn the_file_tools_neither_show_nor_change_them() {
    in_every_role(|project, mut client, writes| {
        let mut hidden = vec!["new.key", "./app/../new.key", "app/secrets/deep/file", "absent.key"];
        if cfg!(unix) {
            #[cfg(unix)]
            std::os::unix::fs::symlink("new.key", project.path("soft")).unwrap();
            std::fs::hard_link(project.path("new.key"), project.path("hard")).unwrap();
            hidden.extend(["soft", "hard"]);
        }
        for path in hidden {
            for (tool, arguments) in [
                ("read_file", json!({"path": path})),
                ("search_files", json!({"path": path, "pattern": "canary"})),
                ("write_file", json!({"path": path, "content": ""})),
                ("edit_file", json!({"path": path, "old_text": "canary", "new_text": ""})),
                ("git_diff", json!({"path": path})),
            ] {
                assert_mentions(&client.call_with(tool, arguments).failure(), &["`hide`"]);
            }
        }
        let found = client.call_with("search_files", json!({"pattern": "canary"})).text();
        assert_eq!(found.trim(), "app/code:1:no canary");
        assert_eq!(client.call_with("list_files", json!({"path": "app"})).text().trim(), "code");
        assert_omits(&client.call("list_files").text(), &[".key"]);
        if writes {
            client
                .call_with("write_file", json!({"path": "app/secrets.txt", "content": ""}))
                .text();
        }
    });
}

#[test]
fn the_git_tools_neither_show_nor_commit_them() {
    in_every_role(|project, mut client, writes| {
        let status = client.call("git_status").text();
        assert_eq!(Vec::from_iter(status.lines()), [" M a.txt", "?? app/"]);
        for arguments in [json!({}), json!({"base": "HEAD~1"}), json!({"stat": true})] {
            let diff = client.call_with("git_diff", arguments).text();
            assert_mentions(&diff, &["a.txt"]);
            assert_omits(&diff, &["canary", "tracked", "new.key"]);
        }
        if !writes {
            return;
        }
        client.call_with("git_commit", json!({"message": "Third"})).text();
        let committed = project.git_says(&["show", "--format=", "--name-only"]);
        assert_eq!(Vec::from_iter(committed.lines()), ["a.txt", "app/code"]);

        project.git(&["add", "new.key"]);
        assert_omits(&client.call_with("git_diff", json!({"staged": true})).text(), &["canary"]);
        let refused = client.call_with("git_commit", json!({"message": "Fourth"})).failure();
        assert_mentions(&refused, &["new.key", "unstage"]);
    });
}

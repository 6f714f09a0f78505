//! The tools that change files: what they report is done, and what they refuse changes nothing.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Project, assert_mentions, assert_omits};

fn edit(path: &str, old_text: &str, new_text: &str) -> Value {
    json!({"path": path, "old_text": old_text, "new_text": new_text})
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn a_batch_is_applied_in_order_and_says_where() {
    let project = Project::checkout();
    project.write("src/b.py", "def total():\n    pass\n\nprint(total(), total())");
    let mut client = project.serve_stock("implementor");
    let everywhere =
        json!({"path": "src/b.py", "old_text": "total", "new_text": "sum_up", "all": true});
    let edits =
        [everywhere, edit("a.txt", "one", "1\n2"), edit("./src/b.py", "def ", "# New\ndef ")];

    assert_eq!(
        client.call_with("apply_edits", json!({"edits": edits})).text(),
        "Made 5 replacement(s) in 2 file(s).\n\
         a.txt, at lines 1-2:\n     1\t1\n     2\t2\n\
         src/b.py, at lines 1-2, 2, 5:\n     1\t# New\n     2\tdef sum_up():\n     5\tprint(sum_up(), sum_up())\n"
    );
    assert_eq!(project.read("a.txt"), "1\n2\n");
    let edited = client.call_with("edit_file", edit("a.txt", "2", "two")).text();
    assert_eq!(edited, "Replaced the only occurrence in a.txt, at line 2:\n     2\ttwo\n");
}

#[test]
fn a_batch_with_one_bad_edit_changes_nothing_and_shows_the_nearest_text() {
    let project = Project::checkout();
    project.write_bytes("b.py", "import os\n\ndef load(path):\n\treturn open(path)\n}\n}\n}\n");
    let mut client = project.serve_stock("implementor");
    for (bad, facts) in [
        (edit("b.py", "def load(paths):", "x"), &["nearest text", "     3\tdef load(path):"][..]),
        (edit("b.py", "    return open(path)", "x"), &["spaces, tabs", "     4\t\treturn open"]),
        (edit("b.py", "def load(name):", "def load(path):"), &["may have been made"]),
        (edit("b.py", "zzz qqq", "x"), &["read the file"]),
        (edit("b.py", "path", "x"), &["more than once", "lines 3, 4", "`all`"]),
        (edit("b.py", "}\n}", "x"), &["more than once"]),
        (edit("a.txt", "one", "x"), &["as the edits before it leave it"]),
        (edit("b.pyy", "os", "x"), &["No such file", "did you mean \"b.py\""]),
        (edit("rappmcp.toml", "a", "x"), &["gateway's config"]),
    ] {
        let edits = json!({"edits": [edit("a.txt", "one", "two"), bad]});
        let failure = client.call_with("apply_edits", edits).failure();
        assert_mentions(&failure, &["No file was changed. Edit 2 of 2"]);
        assert_mentions(&failure, facts);
    }
    assert_mentions(&client.call_with("apply_edits", json!({"edits": []})).failure(), &["from 1"]);
    assert_eq!(project.git_says(&["status", "--porcelain"]), "?? b.py\n");
}

#[test]
fn a_file_keeps_its_encoding_or_is_refused() {
    let project = Project::checkout();
    project.write_bytes("wide.ini", utf16("\u{feff}size=8\r\n"));
    project.write_bytes("unmarked.ini", utf16("size=8\r\n"));
    project.write_bytes("latin.txt", b"caf\xe9 = 8\n");
    // The second byte of this character is a backslash.
    project.write_bytes("japanese.txt", b"\x95\x5c\n");
    project.write_bytes("mail.txt", b"\x1b$B$3\x1b(B = 3\n");
    let mut client = project.serve_stock("implementor");

    client.call_with("edit_file", edit("wide.ini", "8", "10 €")).text();
    assert_eq!(fs::read(project.path("wide.ini")).unwrap(), utf16("\u{feff}size=10 €\r\n"));
    let lossy = client.call_with("read_file", json!({"path": "latin.txt"})).text();
    for (tool, arguments, reason) in [
        ("edit_file", edit("unmarked.ini", "8", "10"), "UTF-16"),
        ("edit_file", edit("latin.txt", "8", "é"), "not UTF-8"),
        ("edit_file", edit("japanese.txt", "\\", "/"), "not UTF-8"),
        ("edit_file", edit("mail.txt", "3", "10"), "ISO-2022-JP"),
        ("write_file", json!({"path": "latin.txt", "content": lossy}), "not UTF-8"),
    ] {
        let path = project.path(arguments["path"].as_str().unwrap());
        let before = fs::read(&path).unwrap();
        assert_mentions(&client.call_with(tool, arguments).failure(), &[reason]);
        assert_eq!(fs::read(path).unwrap(), before);
    }
}

#[test]
fn what_was_cut_or_masked_is_not_written_back() {
    let project = Project::checkout().with_env("TOKEN", "canary-value");
    project.write("settings", "token = canary-value\nsize = 8");
    project.config("[roles.dev]\nextends = 'stock:implementor'\nredact = ['TOKEN']");
    let mut client = project.serve("dev");
    for (limit, reason) in [(1, "rest would be lost"), (2, "masked")] {
        let read =
            client.call_with("read_file", json!({"path": "settings", "limit": limit})).text();
        let written = client.call_with("write_file", json!({"path": "settings", "content": read}));
        assert_mentions(&written.failure(), &[reason]);
    }
    for (tool, arguments) in [
        ("write_file", json!({"path": "copy", "content": "token = [secret]"})),
        ("edit_file", edit("settings", "size", "again = [secret]\nsize")),
        ("edit_file", edit("settings", "[secret]\nsize", "")),
    ] {
        assert_mentions(&client.call_with(tool, arguments).failure(), &["masked"]);
    }
    client.call_with("edit_file", edit("settings", "8", "9")).text();
    assert_eq!(project.read("settings"), "token = canary-value\nsize = 9\n");
}

#[cfg(unix)]
#[test]
fn a_read_only_file_is_left_alone() {
    use std::os::unix::fs::PermissionsExt;

    let project = Project::checkout();
    let set_mode =
        |mode| fs::set_permissions(project.path("a.txt"), PermissionsExt::from_mode(mode));
    project.write("b.txt", "one");
    let mut client = project.serve_stock("implementor");
    let calls = [
        ("apply_edits", json!({"edits": [edit("b.txt", "one", "2"), edit("a.txt", "one", "2")]})),
        ("edit_file", edit("a.txt", "\n", "x")),
        ("write_file", json!({"path": "a.txt", "content": "x"})),
        ("delete_file", json!({"path": "a.txt"})),
    ];
    set_mode(0o444).unwrap();
    for (tool, arguments) in calls.clone() {
        assert_mentions(&client.call_with(tool, arguments).failure(), &["read-only"]);
    }
    assert_eq!([project.read("a.txt"), project.read("b.txt")], ["one\n", "one\n"]);
    assert_eq!(client.call("list_files").text(), "a.txt\nb.txt\n");
    set_mode(0o644).unwrap();
    for (tool, arguments) in calls {
        client.call_with(tool, arguments).text();
    }
}

#[test]
fn a_name_is_found_in_either_unicode_form() {
    let project = Project::checkout();
    project.write("cafe\u{301}/menu\u{308}.txt", "soup");
    let mut client = project.serve_stock("implementor");
    client.call_with("write_file", json!({"path": "café/menü.txt", "content": "stew"})).text();
    assert_eq!(client.call_with("read_file", json!({"path": "café/menü.txt"})).text(), "stew");
    assert_eq!(project.read("cafe\u{301}/menu\u{308}.txt"), "stew");
    assert_eq!(client.call("list_files").text().lines().count(), 2);
    assert_mentions(&client.call_with("find_files", json!({"pattern": "menü*"})).text(), &[".txt"]);
}

#[cfg(unix)]
#[test]
fn moves_and_deletions_overwrite_nothing_and_follow_no_link() {
    let project = Project::checkout();
    project.write("src/b.txt", "two");
    std::os::unix::fs::symlink("../outside", project.path("link")).unwrap();
    project.write("../outside/kept", "kept");
    let mut client = project.serve_stock("implementor");
    let mut moving =
        |from, to| client.call_with("move_file", json!({"source": from, "destination": to}));

    for (from, to, reason) in [
        ("a.txt", "src/b.txt", "exists"),
        ("a.txt", "src", "names a folder"),
        ("a.txt", "new/", "names a folder"),
        ("src", "src/deep/er", "into itself"),
        ("gone", "new/name", "No such file"),
        ("a.txt", "link/a.txt", "outside the worktree"),
        ("a.txt", ".git/hooks/pre-commit", ".git"),
        ("a.txt", "rappmcp.toml", "config"),
        (".", "new", "worktree itself"),
    ] {
        assert_mentions(&moving(from, to).failure(), &[reason]);
    }
    assert_eq!(moving("a.txt", "docs/old/A.txt").text(), "Moved a.txt to docs/old/A.txt");
    moving("src", "lib/").text();
    moving("link", "lib/link").text();
    let mut deleting = |path| client.call_with("delete_file", json!({"path": path}));
    assert_mentions(&deleting("lib").failure(), &["not empty"]);
    for path in ["lib/link", "lib/b.txt", "lib"] {
        assert_eq!(deleting(path).text(), format!("Deleted {path}"));
    }
    assert_eq!(client.call("list_files").text(), "docs/\n");
    assert_eq!(
        [project.read("docs/old/A.txt"), project.read("../outside/kept")],
        ["one\n", "kept\n"]
    );
}

#[test]
fn a_folder_carries_nothing_hidden_and_no_config_along() {
    let project = Project::checkout();
    let config =
        "version = 2\n[roles.dev]\nextends = 'stock:implementor'\nhide = ['/app/key', '/new/code']";
    project.write("conf/roles.toml", config);
    project.write("app/key", "canary");
    project.write("lib/code", "");
    project.write("vendor/.git/config", "canary");
    let mut client = project.connect(&["serve", "--config", "conf/roles.toml", "--role", "dev"]);
    let mut moving =
        |from| client.call_with("move_file", json!({"source": from, "destination": "new"}));

    for (from, reason) in
        [("app", "`hide`"), ("lib", "`hide`"), ("vendor", ".git"), ("conf", "config")]
    {
        assert_mentions(&moving(from).failure(), &[reason]);
    }
    moving("a.txt").text();
    assert_mentions(
        &client.call_with("delete_file", json!({"path": "app/key"})).failure(),
        &["`hide`"],
    );
    assert_omits(&client.call_with("read_file", json!({"path": "app/keys"})).failure(), &["mean"]);
}

fn edit_side_by_side(rounds: usize) {
    let project = Project::checkout();
    let state = |round| (0..8).map(|slot| format!("{slot}:{round};\n")).collect::<String>();
    project.write_bytes("app/shared.txt", state(0));
    // Their worktrees differ, so they have only the file's folder in common.
    let mut gateways = [
        (project.serve_stock("implementor"), "app/shared.txt"),
        (project.serve_in("app", "implementor"), "shared.txt"),
    ];
    for round in 0..rounds {
        let begin = |slot: usize| {
            let (client, path) = &mut gateways[slot % 2];
            let edit = edit(path, &format!("{slot}:{round};"), &format!("{slot}:{};", round + 1));
            match slot / 4 {
                0 => client.begin_call("edit_file", edit),
                _ => client.begin_call("apply_edits", json!({"edits": [edit]})),
            }
        };
        for (slot, id) in (0..8).map(begin).collect::<Vec<_>>().into_iter().enumerate() {
            gateways[slot % 2].0.reply(id).text();
        }
        assert_eq!(project.read("app/shared.txt"), state(round + 1));
    }
}

#[test]
fn eight_edits_at_once_from_two_gateways_are_all_kept() {
    edit_side_by_side(20);
}

#[test]
#[ignore = "makes 8,000 calls, so only `.ci/run tests` runs it"]
fn and_so_for_a_thousand_rounds() {
    edit_side_by_side(1000);
}
